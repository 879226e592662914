"""A document from opening to saving."""

from datetime import date

import docx
import polib
import pytest
from lxml import etree
from PySide6.QtWidgets import QApplication

from app.pages.translate.editor.marks import Marks
from engine.text.check import Check
from tests.app.driving import click, enter, keys, rewrite, states, translations, type_in


def open_file(window, path):
    window.document.autosave.open_file(path)
    window.settle()
    return window.translate.editors.rows


@pytest.fixture
def manual(tmp_path):
    document = docx.Document()
    document.add_heading("We eat.")
    paragraph = document.add_paragraph("Tom has a ")
    paragraph.add_run("dog").bold = True
    paragraph.add_run(". I am 31 years old.")
    document.add_table(1, 1).cell(0, 0).text = "We eat."
    document.save(tmp_path / "manual.docx")
    return tmp_path / "manual.docx"


def test_a_word_file_is_finished_by_keyboard_alone(window, manual, saving_to):
    original = manual.read_bytes()
    open_file(window, manual)
    assert translations(window)[1] == "Tom hat einen <1>Hund</1>."
    keys("Ctrl+A")
    type_in("Wir speisen.")
    keys("Ctrl+Return", "End", "Left", "Left", "Ctrl+Shift+Left")
    type_in("Dackel")
    keys("Esc", "Ctrl+Return", "Ctrl+Return")
    assert states(window) == ["confirmed"] * 4
    assert "Every segment is confirmed" in window.status.currentMessage()
    saved = saving_to(manual.with_name("out.docx"))
    keys("Ctrl+S")
    window.settle()
    found = docx.Document(saved)
    assert found.paragraphs[0].text == found.tables[0].cell(0, 0).text == "Wir speisen."
    assert [run.text for run in found.paragraphs[1].runs if run.bold] == ["Dackel"]
    assert found.paragraphs[1].text == f"Tom hat einen Dackel. {translations(window)[2]}"
    saving_to(manual)
    keys("Ctrl+S")
    window.settle()
    assert manual.read_bytes() == original and window.translate.files.activity.notice.text


def test_a_tag_can_be_moved_but_not_broken(window, manual):
    target = open_file(window, manual).boxes.target
    keys("Down")
    target.move_cursor(len("Tom hat einen "))
    keys("Right")
    assert target.cursor_index == len("Tom hat einen <1>")
    keys("Alt+Left")
    assert target.text == "Tom hat <1>einen Hund</1>."
    keys("Backspace", "Esc")
    assert target.text == "Tom hat einen Hund</1>."
    keys("Ctrl+Return")
    assert states(window)[1] == "edited" and "The tag <1> is missing" in window.status.currentMessage()
    keys("End", "Ctrl+,", "Esc", "Ctrl+Return")
    assert target.text == "Tom hat einen Hund</1>.<1>" and "before its start" in window.status.currentMessage()
    target.select((len(target.text) - 2, len(target.text)))
    type_in("!")
    assert target.text == "Tom hat einen Hund</1>.!"


def test_rows_are_filtered_by_state_and_by_check(window, manual):
    rows = open_file(window, manual)
    rows.boxes.go_to(2)
    rewrite(window, "Ich bin 13 Jahre alt.")
    window.settle()
    rows.boxes.go_to(0)
    keys("Ctrl+Return")
    found = {}
    for key in ("confirmed", "edited", "machine", "unconfirmed", "number", ""):
        rows.filter.choose(key)
        found[key] = [index for index, _ in rows.in_sight]
    assert found == {
        "confirmed": [0, 3],
        "edited": [2],
        "machine": [1],
        "unconfirmed": [1, 2],
        "number": [2],
        "": [0, 1, 2, 3][-len(found[""]) :],
    }
    assert [rows.status_of(index)[::2] for index in (1, 2)] == [("machine", ""), ("edited", "1 to check")]


def test_a_click_opens_a_row_at_that_place(window, manual):
    rows = open_file(window, manual)
    box = dict(rows.in_sight)[2]
    click(rows.viewport(), box.center() + (box.topRight() - box.topLeft()) / 3)
    type_in("!")
    assert translations(window)[2].endswith("alt.!")


def test_segments_of_two_paragraphs_stay_apart(window, manual):
    open_file(window, manual)
    keys("Ctrl+J")
    assert len(states(window)) == 4 and "another paragraph" in window.status.currentMessage()


def test_a_catalogue_keeps_its_translations_and_flags_the_unconfirmed(window, tmp_path, saving_to):
    path = tmp_path / "app.po"
    messages = {"Open. Now.": "Auf. Jetzt.", "We eat.": "", "Tom has a dog.": ""}
    path.write_text("".join(f'msgid "{source}"\nmsgstr "{target}"\n\n' for source, target in messages.items()))
    open_file(window, path)
    assert states(window) == ["confirmed", "machine", "machine"]
    keys("Down", "Ctrl+Return")
    saved = saving_to(tmp_path / "de.po")
    keys("Ctrl+S")
    window.settle()
    found = [(entry.msgstr, entry.fuzzy) for entry in polib.pofile(saved)]
    assert found == [("Auf. Jetzt.", False), ("Wir essen.", False), ("Tom hat einen Hund.", True)]
    exported = saving_to(tmp_path / "work.xlf")
    keys("Ctrl+Shift+E")
    window.settle()
    found = [each.get("state") for each in etree.parse(exported).iter("{*}target")]
    assert found == ["translated", "translated", "needs-review-translation"]


def test_the_rows_in_sight_come_first_and_the_rest_can_be_stopped(window, tmp_path, qtbot):
    path = tmp_path / "long.md"
    path.write_text("".join(f"Tom has {count} dogs.\n\n" for count in range(3000)))
    editors = window.translate.editors
    with qtbot.waitSignal(window.document.autosave.changed, timeout=60_000):
        window.document.autosave.open_file(path)
    editors.rows.verticalScrollBar().setValue(2000)
    qtbot.waitUntil(lambda: all(translations(window)[index] for index, _ in editors.rows.in_sight), timeout=60_000)
    assert editors.rows.in_sight[0][0] == 2000
    editors.headings.progress.stop.click()
    window.settle()
    assert translations(window).count(None) > 2500 and editors.headings.progress.stop.text() == "Go on"
    assert len(editors.rows._cells) < 100


def test_the_title_names_the_document_and_recent_works_show_date_and_progress(window, tmp_path):
    (tmp_path / "menu.md").write_text("We eat.\n\nIt rains.")
    window.document.autosave.open_file(tmp_path / "menu.md")
    window.settle()
    keys("Ctrl+Return")
    assert window.windowTitle() == "menu.md — Beamscope"
    window.menus._recent.aboutToShow.emit()
    listed = window.menus._recent.actions()[0].text()
    assert listed.startswith("menu.md\tGerman  ·  1 of 2 confirmed  ·  ") and listed.endswith(str(date.today().year))
    keys("Ctrl+N")
    assert window.windowTitle() == "Beamscope"


def test_exact_matches_are_counted_filtered_out_and_confirmed_at_once(window, tmp_path, qtbot):
    for source, target in (("We eat.", "Mahlzeit!"), ("No.", "Nö.")):
        window.document.memory.change(lambda memory, pair=(source, target): memory.add(*pair, ("en", "de")))
    (tmp_path / "a.md").write_text("It rains.\n\nWe eat.\n\nTom has a dog.\n\nNo.")
    window.document.autosave.open_file(tmp_path / "a.md")
    window.settle()
    rows = window.translate.editors.rows
    rows.filter.choose("unmatched")
    assert list(rows.listed) == [0, 2]
    window.translate.side.context.counts.click()
    counts = QApplication.activeModalWidget()
    qtbot.waitUntil(counts.confirm.isEnabled)
    assert (counts.by_state.rows[-1], counts.by_match.rows[0]) == (("All", 4, 9, 1), ("100%", 2, 3, 3 / 9))
    counts.confirm.click()
    window.settle()
    assert states(window) == ["machine", "confirmed"] * 2 and translations(window)[1::2] == ["Mahlzeit!", "Nö."]
    window.document.undo()
    assert states(window) == ["machine"] * 4


def test_a_spelling_check_is_marked_unlike_the_others(window, monkeypatch):
    enter(window, "We eat.")
    checks = Check("spelling", "Unknown.", None, (0, 3)), Check("number", "Lost.", None, (4, 6))
    monkeypatch.setattr(window.translate.checks, "of", lambda segment: checks)
    marks = Marks(window.document, window.translate.checks).of_translation(window.document.segment)
    spelling, number = (mark.style for mark in marks if mark.tip in ("Unknown.", "Lost."))
    assert spelling.underlineStyle() != number.underlineStyle() and spelling.underlineColor() != number.underlineColor()


def test_the_side_panel_and_the_rows_say_what_the_document_knows_of_a_segment(window, tmp_path):
    files = {
        "a.po": ('#. On a button\nmsgctxt "verb"\nmsgid "Open"\nmsgstr ""\n', ["verb", "On a button"], "verb"),
        "a.vtt": ("WEBVTT\n\n00:01.000 --> 00:02.500\n<v Ann>We eat.\n", ["01.000", "02.500", "Ann", "characters"], ""),
        "a.html": ('<h1>We <a href="/menu">eat</a></h1>', ["A heading", "<1>: ", "/menu"], "heading"),
    }
    for name, (text, told, in_the_row) in files.items():
        (tmp_path / name).write_text(text)
        window.document.autosave.open_file(tmp_path / name)
        window.settle()
        notes = window.translate.side.context.notes
        assert notes.isVisible() and all(each in notes.text() for each in told), notes.text()
        assert window.translate.editors.rows.status_of(0).context == in_the_row


def test_a_cursor_before_the_first_segment_counts_as_its_start(window, qtlog):
    enter(window, "    We eat now.")
    window.translate.editors.show_as("rows")
    keys("Ctrl+B")
    assert [(each.start, each.source) for each in window.document.work.segments] == [(4, "We eat now.")]
    assert not [each.message for each in qtlog.records if "out of range" in each.message]
