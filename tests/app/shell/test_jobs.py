"""A newcomer's jobs from start to end, by the keys that the manual names, and what the mouse does on the way."""

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QContextMenuEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from app.pages.translate.inspector.inspector import TABS
from tests.app.driving import enter, keys, rewrite, states, tab_to, translations, type_in

PAGE = "<p>The dog is old.</p><p>Tom has a <b>dog</b>.</p><p>We eat.</p>"


@pytest.fixture
def opened(window, tmp_path, monkeypatch):
    """The window, after Ctrl+O and the choice of PAGE."""
    (tmp_path / "page.html").write_text(PAGE)
    monkeypatch.setattr("PySide6.QtWidgets.QFileDialog.getOpenFileName", lambda *_: (str(tmp_path / "page.html"), ""))
    keys("Ctrl+O")
    window.settle()
    return window


def test_a_document_is_corrected_with_a_glossary_and_saved_by_keyboard_alone(opened, tmp_path, saving_to):
    target = opened.translate.editors.boxes.target
    keys("F6", "Ctrl+Right", "Ctrl+Shift+Right", "Ctrl+G")
    type_in("Dackel")
    keys("Return")
    opened.settle()
    assert target.hasFocus()
    assert translations(opened)[:2] == ["Der Dackel ist alt.", "Tom hat einen <1>Dackel</1>."]
    keys("Ctrl+Return", "Ctrl+Return", "Ctrl+A")
    type_in("Wir speisen.")
    keys("Ctrl+Return")
    assert states(opened) == ["confirmed"] * 3
    saved = saving_to(tmp_path / "saved.html")
    keys("Ctrl+S")
    opened.settle()
    assert saved.read_text() == "<p>Der Dackel ist alt.</p><p>Tom hat einen <b>Dackel</b>.</p><p>Wir speisen.</p>"


def test_why_a_word_was_chosen_is_found_by_keyboard_alone(window):
    why = window.translate.inspector.why
    type_in("Tom has a dog.")
    window.settle()
    keys("F6", "Home", "Ctrl+Right", "Ctrl+Right", "F7")
    type_in("eine")
    keys("Return")
    window.settle()
    odds = why.weighing.result
    assert (why.words.currentText(), odds.topic.foil.text) == ("einen", "eine")
    assert odds.log_prob > odds.foil_log_prob
    assert all(side.text.drawing for side in why.attribution.sides)

    tab_to(why.chooser.buttons["attribution"])
    keys("Right")
    window.settle()
    assert why.lens.isVisible() and why.lens.view.drawing
    keys("Right", "Right")
    window.settle()
    tab_to(why.patching.other)
    keys("Ctrl+A")
    type_in("Tom has a cat.")
    keys("Return")
    window.settle()
    assert why.patching.answer.result.changes
    keys("F11", "Esc")
    assert window.translate.editors.output.hasFocus() and window.translate.editors.isVisible()


def test_why_waits_for_a_persons_own_words_and_a_hidden_inspector(window):
    enter(window, "Tom has a dog. We eat.")
    keys("F9")
    rewrite(window, "Tom besitzt einen Dackel.")
    keys("Left", "Left", "F7")
    window.settle()
    assert window.translate.inspector.why.words.currentText() == "Dackel"
    keys("Esc", "End")
    window.settle()
    assert window.translate.inspector.why.words.currentText() == "Wir"


def test_every_tab_is_reached_through_the_view_menu(window):
    inspector = window.translate.inspector
    for name, info in TABS.items():
        keys("F9", "Alt+V", "I", info.title.partition("&")[2][0])
        assert getattr(inspector, name).isVisible() and inspector.bar.hasFocus()


def test_a_drag_selects_words_in_a_row_that_was_not_selected(opened):
    rows = opened.translate.editors.rows
    start = QPoint(rows.boxes.source.x() + 2, rows.in_sight[2][1].center().y())
    QTest.mousePress(rows.viewport(), Qt.MouseButton.LeftButton, pos=start)
    QTest.mouseMove(rows.viewport(), start + QPoint(300, 0))
    QTest.mouseRelease(rows.viewport(), Qt.MouseButton.LeftButton, pos=start + QPoint(300, 0))
    assert rows.boxes.source.textCursor().selectedText() == "We eat."


def test_a_right_click_offers_the_words_actions_and_the_works_undo(opened):
    target = opened.translate.editors.boxes.target
    rewrite(opened, "Alt ist er.")
    QApplication.sendEvent(target, QContextMenuEvent(QContextMenuEvent.Reason.Keyboard, QPoint(), QPoint()))
    menu = QApplication.activePopupWidget()
    actions = {action.text().partition("\t")[0]: action for action in menu.actions()}
    assert list(actions)[:3] == ["Other words for this one", "Why this word?", "Add to the glossary"]
    actions["&Undo"].trigger()
    menu.close()
    assert states(opened)[0] == "machine"


def test_saving_promises_no_wait_while_the_model_is_stopped(window):
    window.document.drafts.set_paused(True)
    window.translate.editors.source.replace_text("Tom has a dog. We eat. I am old.")
    keys("Ctrl+S")
    question = window.translate.files.question
    assert "has yet to translate" in question.text() and not question.informativeText()
    question.close()
