from pathlib import Path

import polib
import pytest

CATALOGUE = '# note\nmsgid "Tom has a dog."\nmsgstr ""\n'
COMPOUND_FILE = bytes.fromhex("d0cf11e0a1b11ae1") + bytes(600)


@pytest.mark.parametrize(
    ("source", "output", "flags"),
    [("a.po", "b.po", []), ("a.POT", "b.po", []), ("a.txt", "b", ["--format", "po"]), ("a", "b", ["--format", "POT"])],
)
def test_a_document_is_known_by_its_extensions_or_by_name(beamscope, source, output, flags):
    Path(source).write_text(CATALOGUE)
    assert not beamscope("translate", "-i", source, "-o", output, "--export", "c.tsv", *flags).out
    (entry,) = polib.pofile(Path(output).read_text("utf-8"))
    assert "Hund" in entry.msgstr and entry.fuzzy
    assert Path("c.tsv").read_text("utf-8-sig") == f"en\tde\tstatus\nTom has a dog.\t{entry.msgstr}\tneeds-review\n"


@pytest.mark.parametrize(
    ("output", "flags"), [("b.po", ["--format", "text"]), ("b.po", ["--json"]), ("b.po", ["--no-split"])]
)
def test_otherwise_it_is_read_line_by_line(beamscope, output, flags):
    Path("a.po").write_text("Tom has a dog.\n")
    beamscope("translate", "-i", "a.po", "-o", output, *flags)
    (line,) = Path(output).read_text("utf-8").splitlines()
    assert "Hund" in line


@pytest.mark.parametrize(
    ("source", "output", "data", "cause"),
    [
        ("a.pdf", "b.pdf", b"%PDF-1.4\n", "is a PDF"),
        ("a.po", "b.po", b"%PDF-1.4\n", "is a PDF"),
        ("a.doc", "b.doc", COMPOUND_FILE, "old .doc"),
        ("a.docx", "b.docx", COMPOUND_FILE + "EncryptedPackage".encode("utf-16le"), "password"),
        ("a.pptx", "b.pptx", b"PK\x03\x04", "PowerPoint"),
        ("a.json", "b.json", b"{}", "--format text"),
        ("a.po", "b.po", b'msgid "cut', "damaged"),
        ("a.po", "b.po", b'msgid "\xe9"\nmsgstr ""', "--encoding"),
    ],
    ids=range(8),
)
def test_a_file_that_cant_be_read_is_refused_before_the_model_is_opened(attempt, source, output, data, cause):
    Path(source).write_bytes(data)
    attempt("translate", "-m", "./absent", "-i", source, "-o", output).refused(source, cause)
    assert not Path(output).exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["-o", "b.po", "--format", "odt"], "Unknown format"),
        (["-o", "b.xlf"], "is PO, and b.xlf would be XLIFF"),
        (["-o", "b.po", "--export", "c.pdf"], ".tmx"),
        (["--format", "text", "--export", "c.tmx"], "is for documents"),
        (["-o", "a.po"], "would be lost"),
    ],
)
def test_flags_that_dont_fit_are_refused(attempt, flags, cause):
    Path("a.po").write_text(CATALOGUE)
    attempt("translate", "-m", "./absent", "-i", "a.po", *flags).refused(cause)


@pytest.mark.parametrize("name", ["a.md", "a.txt"])
def test_a_text_in_another_language_is_named_once(beamscope, name):
    Path(name).write_text("Der Zug nach Hamburg fährt heute leider nicht.\n\n" * 60, "utf-8")
    told = beamscope("translate", "-i", name, "-o", f"b{name}").err
    assert told.count("seems to be in German, but it is translated as English") == 1


@pytest.mark.parametrize("flags", [["-i", "a.html"], ["--format", "html"]])
def test_a_document_goes_to_standard_output(beamscope, flags):
    page = "<script>the_dog = 'is here'</script><p>Tom has a dog.</p>"
    Path("a.html").write_text(page)
    assert beamscope("translate", *flags, stdin=page).out == page.replace("has a dog", "hat einen Hund")


def test_a_persons_file_is_replaced_only_when_asked(attempt, beamscope):
    Path("a.md").write_text("Tom has a dog.")
    Path("b.md").write_text("Mine.")
    attempt("translate", "-m", "./absent", "-i", "a.md", "-o", "b.md").refused("b.md", "--overwrite")
    beamscope("translate", "-i", "a.md", "-o", "b.md", "--overwrite")
    assert "Hund" in Path("b.md").read_text()


def test_text_beyond_the_starter_and_hard_wrapped_text_get_a_word(beamscope):
    hard = "Quarterly amortisation schedules notwithstanding, the plaintiff alleged\nfiduciary negligence.\n"
    told = beamscope("translate", stdin=hard).err
    assert told.count("beyond the starter model") == told.count("--unwrap") == 1
    assert "--unwrap" not in beamscope("translate", "--unwrap", stdin=hard).err
    assert not beamscope("translate", stdin="Tom has a dog.\nI like tea.\n").err
