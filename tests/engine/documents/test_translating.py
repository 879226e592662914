import csv
import zipfile

import polib
import pytest
from lxml import etree

import engine
from engine.documents.exports import Bilingual, export_work
from engine.documents.finishing import write_translation
from engine.documents.work import Work
from engine.formats import opening
from engine.formats.base import Unit
from engine.system.errors import BeamscopeError, Cancelled, InputError
from engine.translation.results import Translation


class Capitals:
    """Stands in for a translator."""

    language = "deu"
    source_language = "en"
    name = "capitals"
    task = "translate"
    raw = True

    def translate_lines(self, lines, options, **_):
        self.lines = list(lines)
        return [Translation(line.upper(), (), line.upper()) for line in self.lines]


@pytest.fixture(scope="module")
def starter():
    return engine.Translator()


def catalogue(folder, *messages, language=""):
    po = polib.POFile()
    po.metadata = {"Language": language, "Content-Type": "text/plain; charset=UTF-8"}
    po.extend(each if isinstance(each, polib.POEntry) else polib.POEntry(msgid=each) for each in messages)
    po.save(folder / "in.po")
    return folder / "in.po"


def test_breaks_and_edge_spaces_survive_and_a_fence_ends_with_its_unit(tmp_path):
    source = catalogue(tmp_path, " one \n\n\ttwo\r\n", "see\n```sh\nls", "one")
    translator = Capitals()
    engine.translate_document(translator, source, tmp_path / "out.po")
    written = polib.pofile(tmp_path / "out.po")
    assert [entry.msgstr for entry in written] == [" ONE \n\n\tTWO\r\n", "SEE\n```sh\nls", "ONE"]
    assert written.metadata["Language"] == "de"
    assert translator.lines == ["one", "two", "see"]


def test_translations_into_another_language_are_kept_with_a_warning(tmp_path):
    source = catalogue(tmp_path, polib.POEntry(msgid="cat", msgstr="chat"), "dog", language="fr")
    (warning,) = engine.translate_document(Capitals(), source, tmp_path / "out.po").warnings
    assert "French, not German" in warning
    assert [entry.msgstr for entry in polib.pofile(tmp_path / "out.po")] == ["chat", "DOG"]


def test_a_model_translates_and_warns_by_unit(tmp_path, starter):
    source = catalogue(tmp_path, "Tom has a dog.\n", "The cat sleeps " * 120)
    translated = engine.translate_document(starter, source, tmp_path / "out.po", engine.SearchOptions(beam=1))
    assert "Hund" in polib.pofile(tmp_path / "out.po")[0].msgstr
    assert any(each.startswith("Unit 2 “The cat") and "too long" in each for each in translated.warnings)


def test_cancelling_leaves_the_earlier_output(tmp_path, starter):
    def cancel(*_):
        raise Cancelled

    source = catalogue(tmp_path, "Nobody has asked for this.")
    (tmp_path / "out.po").write_text("earlier")
    with pytest.raises(Cancelled):
        engine.translate_document(starter, source, tmp_path / "out.po", overwrite=True, progress=cancel)
    assert (tmp_path / "out.po").read_text() == "earlier"
    assert len(list(tmp_path.iterdir())) == 2


def test_the_original_is_never_overwritten(tmp_path):
    source = catalogue(tmp_path, "dog").rename(tmp_path / "in.csv")
    before = source.read_bytes()
    with pytest.raises(InputError, match="would be lost"):
        engine.translate_document(Capitals(), source, source, format="po")
    translated = engine.translate_document(Capitals(), source, tmp_path / "out.csv", format="po")
    for path in (source, tmp_path / "out.csv"):
        with pytest.raises(BeamscopeError, match="another name"):
            translated.export(path)
    assert source.read_bytes() == before


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "MAX_DOCUMENT_BYTES", 2**20)
    (tmp_path / "big.po").write_bytes(b"#" * (2**20 + 1))
    with pytest.raises(InputError, match="limit of 1 MiB"):
        opening.open_document(tmp_path / "big.po")


WORK = Bilingual(
    'a "b".docx',
    "en",
    "de",
    [Unit("1", "A <1>big</1> & old<2/>dog", "Ein <1>großer</1> & alter<2/>Hund"), Unit("2", "=1", "=1\x07", True)],
)


def test_an_xliff_export_has_codes_and_states(tmp_path):
    export_work(WORK, tmp_path / "out.xlf")
    root = etree.parse(tmp_path / "out.xlf").getroot()
    assert root[0].get("original") == WORK.name
    first, second = root.iter("{*}target")
    assert [first.get("state"), second.get("state")] == ["needs-review-translation", "translated"]
    assert [(code.get("id"), code.text, code.tail) for code in first] == [
        ("1", "großer", " & alter"),
        ("2", None, "Hund"),
    ]


def test_a_tmx_export_is_read_as_a_corpus(tmp_path):
    export_work(Bilingual("a", "en", "de", [Unit("1", "A <1>big</1> & b", "<1>Groß & b")]), tmp_path / "out.tmx")
    assert list(engine.read_pairs(engine.CorpusSpec(files=[tmp_path / "out.tmx"]))) == [("A big & b", "Groß & b")]


@pytest.mark.parametrize(("name", "delimiter"), [("out.csv", ","), ("out.TSV", "\t")])
def test_a_table_has_plain_text_and_no_formula(tmp_path, name, delimiter):
    export_work(WORK, tmp_path / name)
    with (tmp_path / name).open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file, delimiter=delimiter))
    assert rows == [
        ["en", "de", "status"],
        ["A big & old dog", "Ein großer & alter Hund", "needs-review"],
        ["'=1", "'=1\x07", "confirmed"],
    ]


def test_every_real_document_exports_all_its_units_with_their_codes(tmp_path, shared_data):
    paths = sorted((shared_data / "documents").glob("*/*"))
    assert paths
    for path in paths:
        translated = engine.translate_document(Capitals(), path, tmp_path / path.name)
        translated.export(tmp_path / "units.xliff")
        original, exported = (opening.open_document(each).content.units() for each in (path, tmp_path / "units.xliff"))
        assert [unit.text for unit in exported] == [unit.text for unit in original], path.name
        assert all(unit.translation for unit in exported), path.name


def test_a_rule_of_the_file_that_a_translation_breaks_is_a_warning(tmp_path):
    source = catalogue(tmp_path, "dog", polib.POEntry(msgid="%d cats", flags=["c-format"]))
    (warning,) = engine.translate_document(Capitals(), source, tmp_path / "out.po").warnings
    assert warning.startswith("Unit 2 “%d cats”: A % starts no placeholder")


def test_an_export_has_the_codes_that_only_a_translation_has(tmp_path):
    export_work(Bilingual("a", "en", "de", [Unit("1", "a<1/>", "<2>b</2><1/>")]), tmp_path / "out.xlf")
    source, target = etree.parse(tmp_path / "out.xlf").iter("{*}source", "{*}target")
    assert [[code.get("id") for code in each] for each in (source, target)] == [["1"], ["2", "1"]]


@pytest.mark.parametrize(
    ("source", "output", "named"),
    [
        ("a.md", "a.docx", "Markdown.*Word"),
        ("a.srt", "a.vtt", "SRT.*WebVTT"),
        ("a.txt", "a.pdf", "plain text.*PDF"),
        ("a.html", "a.txt", "HTML.*plain text"),
        ("en.json", "de.json", "JSON format"),
        ("strings.xml", "de.xml", "XML format"),
        ("en.YML", "de.yml", "YAML format"),
    ],
)
def test_a_file_that_would_not_be_what_its_name_says_is_refused(tmp_path, source, output, named):
    (tmp_path / source).write_text("1\n00:00:01,000 --> 00:00:02,000\nHello\n")
    with pytest.raises(BeamscopeError, match=named):
        engine.translate_document(Capitals(), tmp_path / source, tmp_path / output)
    assert not (tmp_path / output).exists()


@pytest.mark.parametrize("name", ["a.zip", "a.docx", "a.txt"])
@pytest.mark.parametrize(
    ("part", "content", "kind"),
    [
        ("ppt/presentation.xml", "", "PowerPoint"),
        ("xl/workbook.xml", "", "Excel"),
        ("mimetype", "application/vnd.oasis.opendocument.text", "OpenDocument"),
        ("mimetype", "application/epub+zip", "EPUB"),
    ],
)
def test_an_office_file_is_refused_by_its_true_name(tmp_path, name, part, content, kind):
    with zipfile.ZipFile(tmp_path / name, "w") as file:
        file.writestr(part, content)
    with pytest.raises(InputError, match=f"in {kind} format"):
        engine.translate_document(Capitals(), tmp_path / name, tmp_path / f"de.{name}")


def test_any_text_file_is_read_by_lines_when_that_is_asked(tmp_path):
    (tmp_path / "en.json").write_text('{"a": "b"}\n')
    engine.translate_document(Capitals(), tmp_path / "en.json", tmp_path / "de.json", format="text")
    assert (tmp_path / "de.json").read_text() == '{"A": "B"}\n'


def test_an_output_is_replaced_only_until_a_person_has_edited_it(tmp_path):
    source, output, export = (tmp_path / name for name in ("a.md", "de.md", "de.xlf"))
    for text in ("one", "two"):
        source.write_text(text)
        translated = engine.translate_document(Capitals(), source, output)
        translated.export(export)
    assert output.read_text() == "TWO"
    for path in (output, export):
        path.write_text("mine")
    with pytest.raises(InputError, match="a person's work"):
        engine.translate_document(Capitals(), source, output)
    with pytest.raises(InputError, match="a person's work"):
        translated.export(export)
    assert output.read_text() == export.read_text() == "mine"
    engine.translate_document(Capitals(), source, output, overwrite=True)
    assert output.read_text() == "TWO"


def test_a_catalogue_is_merged_each_time_unless_it_is_another_languages(tmp_path):
    output = tmp_path / "de.po"
    catalogue(tmp_path, polib.POEntry(msgid="cat", msgstr="Katze", flags=["fuzzy"]), language="de").rename(output)
    for _ in range(2):
        engine.translate_document(Capitals(), catalogue(tmp_path, "dog", "cat"), output)
        assert [entry.msgstr for entry in polib.pofile(output)] == ["DOG", "Katze"]
    output.write_text(output.read_text().replace("Language: de", "Language: fr"))
    with pytest.raises(InputError, match="in fr, not de"):
        engine.translate_document(Capitals(), tmp_path / "in.po", output)


def test_the_starter_translates_what_is_seen_and_keeps_any_number_of_tags(tmp_path, starter):
    paragraphs = [
        "Tom has a <span hidden>secret </span>dog.",
        "The house is old<sup>1,2</sup> and big.<sup>3</sup> Tom is here.",
        "Tom has a " + "<b>" * 130 + "dog" + "</b>" * 130 + ".",
        "Tom has a <i>dog</i>. " * 1100,
    ]
    (tmp_path / "a.html").write_text("\n".join(f"<p>{each}</p>" for each in paragraphs))
    (warning,) = engine.translate_document(starter, tmp_path / "a.html", tmp_path / "de.html").warnings
    assert warning == "Line 1: Hidden text is in the copy: “secret”"
    hidden, cited, nested, many = (tmp_path / "de.html").read_text().splitlines()
    assert hidden == "<p>Tom hat einen<span hidden>secret </span> Hund.</p>"
    assert cited == "<p>Das Haus ist alt<sup>1,2</sup> und groß.<sup>3</sup> Tom ist hier.</p>"
    assert nested.count("<b>") == 130 and "Hund</b>" in nested
    assert many.count("Tom hat einen <i>Hund</i>.") == 1100


def test_a_text_that_was_edited_after_it_was_translated_is_not_replaced(tmp_path):
    source, output = tmp_path / "a.txt", tmp_path / "de.txt"
    output.write_text("A script's leftover.")
    for text in ("one", "two"):
        source.write_text(text)
        engine.translate_document(Capitals(), source, output)
    assert output.read_text() == "TWO\n"
    output.write_text("mine")
    with pytest.raises(InputError, match="was edited"):
        engine.translate_document(Capitals(), source, output)
    assert output.read_text() == "mine"
    engine.translate_document(Capitals(), source, output, overwrite=True)
    assert output.read_text() == "TWO\n"


def test_a_text_that_was_saved_from_the_editor_is_not_replaced(tmp_path):
    source, output = tmp_path / "a.txt", tmp_path / "de.txt"
    source.write_text("one")
    write_translation(Work.of_one_pair("one", "eins"), output, "de")
    with pytest.raises(InputError, match="was edited"):
        engine.translate_document(Capitals(), source, output)
    assert output.read_text() == "eins\n"


def test_a_document_with_no_text_says_so(tmp_path):
    (tmp_path / "scan.html").write_text('<img src="page.png">')
    translated = engine.translate_document(Capitals(), tmp_path / "scan.html", tmp_path / "de.html")
    assert translated.warnings == ["The document has no text to translate."]
