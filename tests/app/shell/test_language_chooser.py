import shutil

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QPushButton

from app.shell.language_chooser import LanguageChooser
from app.widgets.parts import language_name
from engine.files.versions import write_stored
from engine.store.card import CARD_FILE, read_card
from engine.store.catalogue import known_languages
from resources import STARTER
from tests.app.driving import click, enter, shown

GERMAN = "Der Zug nach Hamburg fährt heute leider nicht, weil es stark geschneit hat."


def chooser_of(window):
    return next(each for each in window.findChildren(LanguageChooser) if each.isVisible())


def choose_in_bar(window, text):
    box = window.model_bar.language
    box.setCurrentIndex(box.findText(text))
    box.activated.emit(box.currentIndex())


@pytest.fixture
def many_targets(tmp_path):
    folder = shutil.copytree(STARTER, tmp_path / "many")
    changes = {"name": "many", "prompts": dict.fromkeys(["deu", "fra", "tha"], ""), "needs_target": True}
    write_stored(folder / CARD_FILE, read_card(folder).model_copy(update=changes))
    return str(folder)


def test_languages_are_searched_for_and_swapped(window):
    assert window.model_bar.language.currentText() == "English → German"
    choose_in_bar(window, "Other languages…")
    chooser = chooser_of(window)
    assert window.model_bar.language.currentText() == "English → German"
    assert shown(chooser.models)[0][1] == "installed"
    QTest.keyClicks(chooser.target.search, "tha")
    assert shown(chooser.models)[0][:2] == ["Helsinki-NLP/opus-mt-en-mul", "to download"]
    click(chooser.swap)
    assert (chooser.source.code, chooser.target.code) == ("th", "en")
    assert shown(chooser.models)[0][0] == "Helsinki-NLP/opus-mt-th-en"
    assert chooser.use.text() == "Download 300 MB and use"
    QTest.keyClicks(chooser.source.search, "no such tongue")
    assert not chooser.models.rows and not chooser.use.isEnabled()


def test_a_model_too_large_for_the_memory_cannot_be_chosen(window, monkeypatch):
    monkeypatch.setattr("engine.store.capacity._installed_megabytes", lambda: 2000)
    window.choose_languages()
    chooser = chooser_of(window)
    chooser.show_pair("th", "zh")
    assert "more memory than this computer has" in chooser.about.text()
    assert not chooser.use.isEnabled()


def test_many_targets_are_never_picked_from_in_silence(new_window, many_targets):
    window = new_window()
    notice = window.translate.arbitrary_target
    for _ in range(2):  # opening it again is no choice either
        window.model.open(many_targets)
        window.settle()
        assert "3 languages, and none was chosen" in notice.text
    assert window.preferences.language is None
    click(notice.findChildren(QPushButton)[-1])
    chooser = chooser_of(window)
    QTest.keyClicks(chooser.target.search, "Thai")
    QTest.keyClick(chooser.target.search, Qt.Key.Key_Return)
    window.settle()
    assert (window.model.current.choice.language, notice.text) == ("tha", "")
    assert window.model_bar.language.currentText() == "English → Thai"


def test_text_in_another_language_is_named_and_leads_to_its_models(window, qtbot):
    notice = window.translate.other_source
    enter(window, GERMAN)
    qtbot.waitUntil(notice.isVisible, timeout=60_000)
    assert notice.text == "This text seems to be in German, but it is translated as English."
    click(notice.findChildren(QPushButton)[-1])
    chooser = chooser_of(window)
    assert shown(chooser.models)[0][0] == "Helsinki-NLP/opus-mt-de-en"
    chooser.reject()
    enter(window, "The train to Hamburg does not run today, because it has snowed.")
    qtbot.waitUntil(notice.isHidden, timeout=60_000)


def test_the_top_bar_fits_with_the_longest_names_of_languages(window, tmp_path, qtbot):
    first, second = sorted(known_languages([]), key=lambda code: len(language_name(code)))[-2:]
    folder = shutil.copytree(STARTER, tmp_path / "long")
    changes = {"source_language": first, "prompts": {second: ""}}
    write_stored(folder / CARD_FILE, read_card(folder).model_copy(update=changes))
    window.model.open(str(folder))
    window.settle()
    qtbot.wait(20)
    assert window.model_bar.language.currentText() == f"{language_name(first)} → {language_name(second)}"
    assert window.minimumSizeHint().width() <= 1280
    assert window.page_bar.width() >= window.page_bar.sizeHint().width()
