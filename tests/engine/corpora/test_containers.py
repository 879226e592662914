"""Zip files and workbooks."""

import zipfile
from datetime import date

import pytest
import xlsxwriter

from engine import CorpusSpec, Glossary
from engine.corpora import sheets
from engine.files import archives
from engine.studies.cases import Case, CaseFile
from engine.system.errors import Ambiguous, InputError

PAIRS = [("A cat.", "Eine Katze."), ('Yes, "we" eat.', "Ja, wir essen.")]
REVERSED = [pair[::-1] for pair in PAIRS]
ENGLISH, GERMAN = ("".join(f"{text}\n" for text in side) for side in zip(*PAIRS, strict=True))
TABLE = "".join(f"{source}\t{target}\n" for source, target in PAIRS)


@pytest.fixture
def pack(tmp_path):
    def pack(name, members, method=zipfile.ZIP_DEFLATED):
        with zipfile.ZipFile(tmp_path / name, "w", method) as archive:
            for member, content in members.items():
                archive.writestr(member, content)
        return tmp_path / name

    return pack


@pytest.fixture
def save(tmp_path):
    def save(sheets, corner=(0, 0)):
        with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"default_date_format": "yyyy-mm-dd"}) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for number, row in enumerate(rows):
                    sheet.write_row(corner[0] + number, corner[1], row)
                if name == "Hidden":
                    sheet.hide()
        return tmp_path / "a.xlsx"

    return save


@pytest.mark.parametrize("links", ["xml", "ids"])
def test_an_opus_zip_goes_in_the_order_of_its_name(read, pack, links):
    sides = {"Books.de-en.en": ENGLISH, "Books.de-en.de": GERMAN}
    pack("de-en.txt.zip", {"README": "About", "LICENSE": "Free", **sides, f"Books.de-en.{links}": "links"})
    pairs, report = read("de-en.txt.zip")
    assert (pairs, report.languages) == (REVERSED, ("de", "en"))
    assert "the order in its name. `languages=en,de" in report.notes[0].text
    assert read("de-en.txt.zip", languages=("English", "de"))[0] == PAIRS
    with pytest.raises(Ambiguous, match="has the languages de, en"):
        read("de-en.txt.zip", languages=("en", "fr"))


def test_opus_names_regions_and_rare_languages(read, pack):
    pack("a.zip", {"GNOME.kab-zh_CN.kab": ENGLISH, "GNOME.kab-zh_CN.zh_CN": GERMAN})
    assert read("a.zip")[0] == PAIRS
    assert read("a.zip", languages=("zh", "kab"))[0] == REVERSED


def test_a_manythings_zip_has_english_first(read, pack):
    pack("deu-eng.zip", {"_about.txt": "About\tit", "deu.txt": TABLE.replace("\n", "\tCC-BY 2.0 (France)\n")})
    pairs, report = read("deu-eng.zip")
    assert (pairs, report.languages) == (PAIRS, ("en", "de"))
    assert read("deu-eng.zip", languages=("de", "en"))[0] == REVERSED


def test_a_zip_made_on_a_mac(read, pack):
    pack("a.ZIP", {"data/": "", "data/pairs.tsv": TABLE, "data/.DS_Store": "x", "__MACOSX/data/._pairs.tsv": "x"})
    assert read("a.ZIP")[0] == PAIRS


def test_two_sides_need_an_order(read, pack):
    sides = {"train.de": GERMAN, "train.en": ENGLISH}
    pack("en-de.zip", sides)
    pack("a.zip", sides)
    assert read("en-de.zip")[0] == read("a.zip", languages=("en", "de"))[0] == PAIRS
    with pytest.raises(Ambiguous, match=r"train\.de, train\.en"):
        read("a.zip")


def test_several_corpora_are_listed_and_each_can_be_named(read, pack):
    pack("a.zip", {"train.en": ENGLISH, "train.de": GERMAN, "more/test.tsv": TABLE})
    with pytest.raises(Ambiguous, match=r"holds train\.en, train\.de, more/test\.tsv") as refusal:
        read("a.zip")
    assert [read("a.zip", **choice)[0] for choice in refusal.value.choices.values()] == [PAIRS, REVERSED, PAIRS]
    with pytest.raises(InputError, match=r"doesn't exist\. a\.zip holds train\.en"):
        read("a.zip/valid.tsv")


def test_a_zips_limits_are_checked_before_unpacking(read, pack, monkeypatch):
    pack("a.zip", {"a.tsv": "a\tb\n" * 5_000_000})
    monkeypatch.setattr(zipfile.ZipFile, "open", lambda *_: pytest.fail("it was unpacked"))
    with pytest.raises(InputError, match="limit of 500 times its size"):
        read("a.zip")
    monkeypatch.setattr(archives, "MAX_MEMBERS", 0)
    with pytest.raises(InputError, match="limit of 0 files"):
        read("a.zip")


@pytest.mark.parametrize("name", ["a.zip", "a.xlsx"])
def test_damage_is_named(read, pack, name):
    path = pack(name, {"a.tsv": "".join(f"cat {number}\tKatze\n" for number in range(100))})
    whole = path.read_bytes()
    for content in (b"", whole[:-30], whole[:50] + bytes(10) + whole[60:]):
        path.write_bytes(content)
        with pytest.raises(InputError, match="damaged"):
            read(name)


def test_what_a_zip_cant_give_is_named(read, pack):
    for members, method, message in (
        ({"README.md": "About"}, zipfile.ZIP_STORED, "holds no corpus"),
        ({"b.zip": "PK"}, zipfile.ZIP_STORED, "Unpack it"),
        ({"a.tsv": TABLE}, zipfile.ZIP_BZIP2, "Unpack it"),
    ):
        pack("a.zip", members, method)
        with pytest.raises(InputError, match=message):
            read("a.zip")


def test_a_sheet_is_a_table(read, save):
    rows = [["My pairs"], [], ["id", "English", "German"], *([7, *pair] for pair in PAIRS), [8, "Two\nlines", "Zwei"]]
    save({"Pairs": rows, "Empty": [], "Hidden": PAIRS}, corner=(2, 1))
    pairs, report = read("a.xlsx")
    assert (pairs, report.languages) == ([*PAIRS, ("Two lines", "Zwei")], ("en", "de"))
    assert "header on line 5" in report.notes[1].text
    assert read("a.xlsx", columns=("4", "3"))[0][:2] == REVERSED


def test_values_are_read_as_excel_shows_them(read, save):
    save({"Pairs": [*PAIRS, (42, 1.5), (True, date(2031, 5, 4))]})
    assert read("a.xlsx")[0][2:] == [("42", "1.5"), ("TRUE", "2031-05-04")]


def test_several_sheets_are_listed_and_each_can_be_named(read, save):
    save({"Train": PAIRS, "v1.csv": REVERSED})
    with pytest.raises(Ambiguous, match=r"sheets Train, v1\.csv.*a\.xlsx.Train") as refusal:
        read("a.xlsx")
    assert [read("a.xlsx", **choice)[0] for choice in refusal.value.choices.values()] == [PAIRS, REVERSED]
    with pytest.raises(InputError, match="no sheet 'Test', only Train"):
        read("a.xlsx/Test")


def test_a_remark_on_a_sheet_of_its_own_is_no_corpus(read, save):
    save({"Read me": [["Exported on Monday."], ["Ask Anna."]], "Train": PAIRS})
    pairs, report = read("a.xlsx")
    assert (pairs, report.format) == (PAIRS, "sheet 'Train'")


def test_a_workbooks_limits_are_checked_before_it_is_loaded(read, save, monkeypatch):
    monkeypatch.setattr("python_calamine.CalamineWorkbook", None)
    save({"Pairs": [*PAIRS, *[[]] * 5000, [*[None] * 16_000, "stray"]]})
    with pytest.raises(InputError, match="5,003 rows by 16,001 columns"):
        read("a.xlsx")
    monkeypatch.setattr(sheets, "MAX_WORKBOOK_BYTES", 1000)
    with pytest.raises(InputError, match="workbook's limit"):
        read("a.xlsx")


def test_glossaries_and_studies_read_them_too(save, pack):
    terms = [("output", "Ausgabe"), ("nut", "Mutter"), ("oil", "Öl"), ("Index", "Quelle")]
    opus = {f"a.de-en.{code}": "\n".join(pair[side] for pair in terms) for side, code in enumerate(("en", "de"))}
    for path in (save({"Terms": terms}), save({"Terms": terms}) / "Terms", pack("a.zip", opus)):
        assert [(entry.source, entry.target) for entry in Glossary.read(path, ("en", "de"))] == terms
    sentences = CorpusSpec(files=[save({"Sentences": [["sentence"], ["We eat."]]})])
    assert list(CaseFile(sentences)) == [Case(2, "We eat.")]
