"""A file that can be read in several ways is settled by a choice from a menu."""

import zipfile

import pytest
import xlsxwriter

from app.widgets.corpus_picker import CorpusPicker
from engine import CorpusSpec

PAIRS = [("A cat.", "Eine Katze."), ("Yes, it is old.", "Ja, es ist alt.")]
EXCELS = 'A cat.\tEine Katze.\tUn chat.\n"Yes, it is old."\t"Ja, es ist alt."\tOui.\n'


@pytest.fixture
def window(new_window):
    return new_window()


@pytest.fixture
def picker(window, qtbot):
    picker = CorpusPicker(window.bridge, "Corpus")
    qtbot.addWidget(picker)
    picker.show()
    return picker


def choose(window, readings, words):
    window.settle()
    assert readings.isVisible()
    (action,) = [each for each in readings.choices.actions() if words in each.text()]
    action.trigger()
    window.settle()


def assert_settled(picker):
    assert list(picker.preview.rows) == PAIRS
    assert not picker.notice.text and not picker.readings.isVisible()


def test_quotes_and_then_columns(window, picker, tmp_path):
    (path := tmp_path / "a.txt").write_text(EXCELS)
    assert not picker.fields.quotes.isVisible()
    picker.set_files(path)
    window.settle()
    assert "Setting Quotes to CSV removes" in picker.notice.text and picker.fields.quotes.isVisible()
    choose(window, picker.readings, "Remove")
    choose(window, picker.readings, "1 ('A cat.') to 2")
    assert_settled(picker)
    assert (picker.spec().quotes, picker.spec().columns) == ("csv", ("1", "2"))


def test_a_sheet(window, picker, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        for name in ("Notes", "R&D"):
            sheet = book.add_worksheet(name)
            for number, pair in enumerate(PAIRS):
                sheet.write_row(number, 0, pair)
    picker.set_files(tmp_path / "a.xlsx")
    choose(window, picker.readings, "R&&D")
    assert_settled(picker)
    assert picker.spec().files == (tmp_path / "a.xlsx" / "R&D",)


def test_two_files_of_a_zip(window, picker, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for code, side in zip(("en", "de"), zip(*PAIRS, strict=True), strict=True):
            archive.writestr(f"train.{code}", "\n".join(side))
    picker.set_files(tmp_path / "a.zip")
    choose(window, picker.readings, "train.en to train.de")
    assert_settled(picker)


def test_another_file_keeps_only_the_options_that_were_typed(window, picker, qtbot, tmp_path):
    given = CorpusSpec(files=(tmp_path / "a", tmp_path / "b"), languages=("en", "th"), header=False, encoding="koi8-r")
    picker.set_spec(given)
    assert picker.spec() == given
    picker.swap()
    assert picker.spec() == given.model_copy(update={"files": given.files[::-1], "languages": ("th", "en")})
    qtbot.keyClicks(picker.fields.columns, "2,3")
    picker.set_files(tmp_path / "c.tsv")
    assert picker.spec() == CorpusSpec(files=(tmp_path / "c.tsv",), columns=("2", "3"))
    window.settle()
