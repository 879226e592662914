import gettext
import io
import shutil
import subprocess

import polib
import pytest

from engine.formats.base import Target
from engine.formats.po import Po
from engine.system.errors import InputError

HEADER = r"""msgid ""
msgstr ""
"Project-Id-Version: a "
"wrapped name\n"
"Language: \n"
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

"""
PLURAL = 'msgid "One file"\nmsgid_plural "%d files"\nmsgstr[0] ""\nmsgstr[1] ""\n'


def translated(data, language="de", change="«{}»".format, confirmed=False):
    po = Po(data if isinstance(data, bytes) else data.encode())
    wanted = [unit for unit in po.units() if unit.translation is None]
    return po.write({unit.id: Target(change(unit.text), confirmed) for unit in wanted}, language)


def test_only_the_messages_their_flags_and_the_labels_change():
    body = (
        '#: a.c:1\n#| msgid "Old"\nmsgctxt "menu"\nmsgid "Open"\nmsgstr ""\n\n'
        '#, c-format\nmsgid "Say \\"%s\\"\\n"\nmsgstr ""\n\n'
        '#, fuzzy\n#~ msgid "Gone"\n#~ msgstr "Weg"\n\n'
        'msgid "New"\nmsgstr ""\n\n'
        'msgid   "Kept"\nmsgstr "Be"\n  "halten"'
    )
    expected = (
        HEADER.replace("Language: ", "Language: de")
        .replace("CHARSET", "UTF-8")
        .replace("nplurals=INTEGER; plural=EXPRESSION;", "nplurals=2; plural=(n != 1);")
        + '#: a.c:1\n#, fuzzy\n#| msgid "Old"\nmsgctxt "menu"\nmsgid "Open"\nmsgstr "OPEN"\n\n'
        '#, fuzzy, c-format\nmsgid "Say \\"%s\\"\\n"\nmsgstr "SAY \\"%s\\"\\n"\n\n'
        '#, fuzzy\n#~ msgid "Gone"\n#~ msgstr "Weg"\n\n'
        '#, fuzzy\nmsgid "New"\nmsgstr "NEW"\n\n'
        'msgid   "Kept"\nmsgstr "Be"\n  "halten"'
    )
    for line_end in ("\n", "\r\n"):
        written = translated(
            (HEADER + body).replace("\n", line_end), change=lambda text: text.upper().replace("%S", "%s")
        )
        assert written.decode() == expected.replace("\n", line_end)


@pytest.mark.parametrize(
    ("language", "singular_for", "count"),
    [("de", [1], 2), ("ro", [1], 3), ("ar", [1], 6), ("ja", [], 1), ("ru", [], 3), ("pl-XX", [1], 3)],
)
def test_gettext_finds_a_form_for_every_number(language, singular_for, count):
    catalogue = polib.pofile(translated(HEADER + PLURAL, language, confirmed=True).decode())
    assert len(catalogue[0].msgstr_plural) == count
    compiled = gettext.GNUTranslations(io.BytesIO(catalogue.to_binary()))
    for number in range(120):
        expected = "«One file»" if number in singular_for else "«%d files»"
        assert compiled.ngettext("One file", "%d files", number) == expected


@pytest.mark.parametrize(
    ("forms", "language", "expected", "is_fuzzy"),
    [
        (["mine", ""], "de", ["mine", "«%d files»"], True),
        (["a", "b"], "de", ["a", "b"], False),
        (["a", "b"], "ro", ["a", "b"], False),
        (["a", "b"], "ja", ["a", "b"], False),
    ],
)
def test_forms_that_a_person_wrote_are_kept(forms, language, expected, is_fuzzy):
    plural = PLURAL.replace('""', '"{}"').format(*forms)
    entry = polib.pofile(translated(f'{HEADER}{plural}\nmsgid "New"\nmsgstr ""\n', language).decode())[0]
    assert list(entry.msgstr_plural.values()) == expected
    assert entry.fuzzy == is_fuzzy


def test_each_form_that_a_catalogue_has_is_a_unit_of_its_own():
    russian = translated(HEADER + PLURAL.replace("One", "%d"), "ru")
    po = Po(russian)
    assert [unit.text for unit in po.units()] == ["%d file", "%d files", "%d files"]
    forms = ["%d файл", "%d файла", "%d файлов"]
    corrected = po.write({unit.id: Target(form, True) for unit, form in zip(po.units(), forms, strict=True)}, "ru")
    compiled = gettext.GNUTranslations(io.BytesIO(polib.pofile(corrected.decode()).to_binary()))
    assert [compiled.ngettext("%d file", "%d files", number) for number in (21, 3, 5)] == forms

    po = Po(corrected)
    assert po.write({unit.id: Target(unit.translation, True) for unit in po.units()}, "ru") == corrected


def test_a_form_of_a_half_translated_message_shows_and_can_be_corrected():
    po = Po((HEADER + PLURAL.replace('""', '"mine"', 1)).encode())
    singular, plural = po.units()
    assert (singular.translation, plural.translation) == ("mine", None)
    assert polib.pofile(po.write({singular.id: Target("better")}, "de").decode())[0].msgstr_plural == {
        0: "better",
        1: "",
    }


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
def test_a_translation_is_in_an_encoding_that_gettext_reads(encoding):
    text = 'msgid "Café"\nmsgstr ""\n'
    assert translated(text.encode(encoding)) == translated(text)


def test_a_catalogue_made_for_the_language_keeps_its_label_and_rule():
    header = HEADER.replace("Language: ", "Language: fr_CA").replace("INTEGER", "2").replace("EXPRESSION", "n>1")
    header = header.replace("CHARSET", "utf-8")
    assert translated(header + PLURAL, "fr").decode().startswith(header)


@pytest.mark.parametrize(
    ("charset", "word", "written_as"),
    [("ISO-8859-1", "ä", "ISO-8859-1"), ("ISO-8859-1", "€", "UTF-8"), ("ASCII", "ä", "UTF-8"), ("GBK", "猫", "GBK")],
)
def test_the_encoding_changes_only_if_it_must(charset, word, written_as):
    data = HEADER.replace("CHARSET", charset) + 'msgid "Cat"\nmsgstr ""\n'
    catalogue = polib.pofile(translated(data, change=lambda _: word).decode(written_as))
    assert catalogue.metadata["Content-Type"] == f"text/plain; charset={written_as}"
    assert catalogue[0].msgstr == word


def test_any_text_stays_text():
    text = 'a "b" \\n \\ \t\r\n\nmsgid "x" <1> ' + "long words " * 30 + "\\" * 99
    written = translated('msgid "caf\\303\\251 \\x41 <1>"\nmsgstr ""\n', change=lambda _: text.replace("<1>", "<1/>"))
    assert [entry.msgstr for entry in polib.pofile(written.decode())] == [text]
    assert Po(written).units()[0].text == "café A <1/>"


@pytest.mark.parametrize(
    ("message", "read_as", "translation", "written"),
    [
        ("_Open File…", "Open File…", "Datei öffnen…", "_Datei öffnen…"),
        ("Save &As", "Save As", "Das speichern als", "Das speichern &als"),
        ("_Open File…", "Open File…", "打开文件…", "打开文件(_O)…"),
        ("Sa&ve", "Save", "저장", "저장(&V)"),
        ("Clo_se %s", "Close %s", "%s zumachen", "%s _zumachen"),
        ("Sele_ct cells", "Select cells", "Select cells", "Sele_ct cells"),
        *((each, each, "x", "x") for each in ("Set file_name", "R&D", "Tom &amp; I", "The _id field is bad", "_Hi_")),
    ],
)
def test_the_mark_of_a_menus_key_is_hidden_and_put_back(message, read_as, translation, written):
    data = f'msgid "{message}"\nmsgstr ""\n'.encode()
    assert polib.pofile(translated(data, change={read_as: translation}.get).decode())[0].msgstr == written


def test_confirming_removes_the_flag():
    po = Po(b'#, fuzzy\nmsgid "a"\nmsgstr "b"\n\n#, c-format, fuzzy\nmsgid "c"\nmsgstr "d"\n')
    assert [(unit.translation, unit.confirmed) for unit in po.units()] == [("b", False), ("d", False)]
    written = po.write({unit.id: Target("x", confirmed=True) for unit in po.units()}, "")
    assert written.endswith(b'\n\nmsgid "a"\nmsgstr "x"\n\n#, c-format\nmsgid "c"\nmsgstr "x"\n')


@pytest.mark.parametrize(
    ("data", "line"),
    [(b"Plain text", 1), (b'msgid "a"\nmsgstr "b', 2), (b'\nmsgid "a"\n', 2), (b'msgid "a"\nmsgstr ""\nmsgstr ""', 3)],
)
def test_a_damaged_file_is_refused_with_its_line(data, line):
    with pytest.raises(InputError, match=f"damaged.*line {line} "):
        Po(data)


def read_independently(data):
    encoding = "utf-16" if data.startswith(b"\xff\xfe") else "cp1252" if b"windows-1252" in data else "utf-8-sig"
    # polib knows no domains, and wants a space after a comment's mark.
    return polib.pofile(data.decode(encoding).replace("\ndomain ", "\n# domain ").replace("\n#_", "\n# _"))


def test_real_catalogues_keep_their_translations_and_get_the_rest(shared_data):
    paths = sorted((shared_data / "documents" / "po").iterdir())
    assert paths
    for path in paths:
        data = path.read_bytes()
        assert Po(data).write({}, "de") == data
        for old, new in zip(read_independently(data), read_independently(translated(data)), strict=True):
            if old.msgstr or any(old.msgstr_plural.values()):
                assert (new.msgstr, new.msgstr_plural, new.flags) == (old.msgstr, old.msgstr_plural, old.flags)
            elif old.msgid_plural:
                assert new.fuzzy and new.msgstr_plural == {0: f"«{old.msgid}»", 1: f"«{old.msgid_plural}»"}
            else:
                assert new.fuzzy and new.msgstr == f"«{old.msgid}»"


needs_gettext = pytest.mark.skipif(not shutil.which("msgfmt"), reason="needs gettext's msgfmt")


def compiled(data):
    """None if gettext refuses it."""
    result = subprocess.run(["msgfmt", "--check", "-o", "-", "-"], input=data, capture_output=True, check=False)
    return None if result.returncode else gettext.GNUTranslations(io.BytesIO(result.stdout))


@needs_gettext
@pytest.mark.parametrize(
    ("spelled", "translation", "expected"),
    [
        (r"\na\n", "b", "\nb\n"),
        (r"a\n", "b\n\n", "b\n\n"),
        ("a", "\nb\x04c\n", "bc"),
        ("a \\\nb", "c", "c"),
        (r"\x0041\501", "c", "c"),
    ],
)
def test_gettext_compiles_a_translation_and_finds_it_by_the_same_source(spelled, translation, expected):
    data = f'{HEADER}msgid "{spelled}"\nmsgstr ""\n'.encode()
    written = translated(data, change=lambda _: translation, confirmed=True)
    assert compiled(written).gettext(Po(data).units()[0].text) == expected


@needs_gettext
@pytest.mark.parametrize(
    ("flag", "source", "translations"),
    [
        ("c-format", "%s has %d", ["%s: %i", "%d von %s", "%2$d von %1$s", "%s", "%s %ld", "%s %d %", "%s %5d %%"]),
        ("c-format", "%.*s at %m", ["%m: %.*s", "%s", "%2$.*1$s"]),
        ("python-format", "%(a)s has %(b)d", ["%(b)d %(a)s", "%(b)s %(a)d", "%(a)s %(c)d"]),
        ("python-format", "%s has %d", ["%d von %s", "%s: %d"]),
        ("no-c-format", "100% sure", ["100 %"]),
    ],
)
def test_placeholders_are_reported_exactly_where_gettext_refuses_them(flag, source, translations):
    po = Po(f'{HEADER}#, {flag}\nmsgid "{source}"\nmsgstr ""\n'.encode())
    for translation in translations:
        targets = {po.units()[0].id: Target(translation, confirmed=True)}
        assert bool(list(po.faults(targets))) == (compiled(po.write(targets, "de")) is None), translation


@pytest.mark.parametrize("flags", ["#,fuzzy c-format range: 1..6", "#! c-format, range: 1..6, fuzzy"])
def test_flags_in_any_spelling_that_gettext_reads(flags):
    po = Po(f'{flags}\nmsgid "a"\nmsgstr "b"\n'.encode())
    (unit,) = po.units()
    assert not unit.confirmed
    assert b"\n#, c-format, range: 1..6\nmsgid" in po.write({unit.id: Target("c", confirmed=True)}, "")


@pytest.mark.parametrize(
    ("label", "language", "expected"),
    [
        ("", "de-Latn", "de"),
        ("", "zh-Hant", "zh_TW"),
        ("", "sr-Latn", "sr@latin"),
        ("", "pt-br", "pt_BR"),
        ("sr_RS@latin", "sr-Latn", "sr_RS@latin"),
        ("sr@latin", "sr-Cyrl", "sr"),
        ("zh_CN", "zh-Hans", "zh_CN"),
        ("zh_CN", "zh-Hant", "zh_TW"),
        ("pt_PT", "pt-BR", "pt_BR"),
    ],
)
def test_the_language_is_named_as_gettext_names_it(label, language, expected):
    written = translated(HEADER.replace("Language: ", f"Language: {label}") + PLURAL, language)
    assert polib.pofile(written.decode()).metadata["Language"] == expected


def test_gettexts_names_of_code_pages():
    data = HEADER + 'msgid "表"\nmsgstr ""\n'
    assert Po(data.replace("CHARSET", "CP932").encode("cp932")).units()[0].text == "表"
    with pytest.raises(InputError, match=r"EUC-TW.*msgconv"):
        Po(data.replace("CHARSET", "EUC-TW").encode())


def test_a_rule_may_name_its_formula_first():
    header = HEADER.replace("nplurals=INTEGER; plural=EXPRESSION;", "plural=n>1; nplurals=2;")
    assert b"plural=n>1; nplurals=2;" in translated(header.replace("Language: ", "Language: fr") + PLURAL, "fr")


@pytest.mark.parametrize("language", ["fr", "es", "pt-BR", "he"])
@pytest.mark.parametrize(("label", "rule"), [("", "nplurals=2; plural=(n > 1);"), ("", ""), ("{}", "")])
def test_finished_plurals_are_untouched_whatever_the_header_lacks(language, label, rule):
    header = f'msgid ""\nmsgstr "Language: {label.format(language)}\\n"\n' + f'"Plural-Forms: {rule}\\n"\n' * bool(rule)
    finished = PLURAL.replace('""', '"%d x"')
    written = translated(f"{header}\n{finished}\n{PLURAL.replace('file', 'dog')}", language).decode()
    assert f"\n\n{finished}\n" in written
    assert "nplurals=2" in written and "msgstr[2]" not in written
    assert language != "fr" or "n > 1" in written


def test_a_catalogue_for_another_language_gets_the_new_ones_forms():
    header = HEADER.replace("Language: ", "Language: de")
    entry = polib.pofile(translated(header + PLURAL.replace('""', '"x"') + '\nmsgid "a"\nmsgstr ""', "ro").decode())[0]
    assert (len(entry.msgstr_plural), entry.fuzzy) == (3, True)


@needs_gettext
def test_merging_gives_what_msgmerge_gives(tmp_path):
    template = HEADER + (
        '#. Mind it\n#: new.c:1\n#, c-format\nmsgid "%s kept"\nmsgstr ""\n\nmsgctxt "b"\nmsgid "Open"\nmsgstr ""\n\n'
        f'msgid "Back"\nmsgstr ""\n\nmsgid "Draft"\nmsgstr ""\n\n{PLURAL}'
    )
    header = HEADER.replace("CHARSET", "ISO-8859-1").replace("INTEGER", "2").replace("EXPRESSION", "n != 1")
    old = f"# Ann, 2020\n{header}" + (
        '# mine\n#: old.c:9\nmsgid "%s kept"\nmsgstr "%s "\n"überall"\n\n'
        '# why\nmsgctxt "a"\nmsgid "Open"\nmsgstr "Auf"\n\n'
        '#, fuzzy\nmsgid "Draft"\nmsgstr "Entwurf"\n\nmsgid "One file"\nmsgstr "Eine"\n\nmsgid "Empty"\nmsgstr ""\n\n'
        '#~ msgid "Back"\n#~ msgstr "Zurück"\n\n#~ msgid "Gone"\n#~ msgstr "Weg"\n'
    )
    (tmp_path / "a.pot").write_text(template)
    (tmp_path / "de.po").write_text(old, encoding="latin-1")
    subprocess.run(["msgmerge", "-qN", "-o", "theirs.po", "de.po", "a.pot"], cwd=tmp_path, check=True)
    ours = polib.pofile(Po(template.encode()).merged(Po(old.encode("latin-1"))).decode())
    theirs = polib.pofile(tmp_path / "theirs.po")
    assert list(map(str, ours)) == list(map(str, theirs))
    assert ours.header == theirs.header == "Ann, 2020"
