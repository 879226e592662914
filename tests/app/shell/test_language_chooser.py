import shutil
from pathlib import Path

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QPushButton

from app.preferences import Preferences
from app.shell.language_chooser import LanguageChooser
from app.widgets.parts import language_name
from engine.files.versions import write_stored
from engine.store.capacity import Computer
from engine.store.card import CARD_FILE, read_card
from engine.store.catalogue import known_languages
from resources import STARTER
from tests.app.driving import click, click_row, enter, shown
from tests.builders import write_random_model

GERMAN = "Der Zug nach Hamburg fährt heute leider nicht, weil es stark geschneit hat."


@pytest.fixture(autouse=True)
def laptop(monkeypatch):
    """With nothing downloaded."""
    monkeypatch.setattr("engine.service.open_models.this_computer", lambda _: Computer(8_500, 2))
    monkeypatch.setattr("engine.store.hub.cached_names", list)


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
    assert ["starter", "", "installed"] in [row[:3] for row in shown(chooser.models)]
    QTest.keyClicks(chooser.target.search, "tha")
    rows = {row[0]: row[1] for row in shown(chooser.models)}
    assert next(iter(rows.items())) == ("xiaomi-research/MiLMMT-46-4B-v1.0", "best that fits, in Fast only")
    assert rows["facebook/nllb-200-distilled-600M"] == "best at typing speed"
    assert shown(chooser.models)[chooser.models.selected][1] == "best at typing speed"
    click_row(chooser.models, 0)
    assert chooser.use.text() == "Download 8.6 GB and use"
    assert "87.6 (github.com/" in chooser.about.text() and "not its real weights" in chooser.about.text()
    click(chooser.swap)
    assert (chooser.source.code, chooser.target.code) == ("th", "en")
    assert "Helsinki-NLP/opus-mt-th-en" in [row[0] for row in shown(chooser.models)]
    QTest.keyClicks(chooser.source.search, "no such tongue")
    assert not chooser.models.rows and not chooser.use.isEnabled()


def test_a_model_too_large_for_the_memory_cannot_be_chosen(window):
    window.choose_languages()
    chooser = chooser_of(window)
    chooser.show_pair("th", "zh-TW")
    assert chooser.target.code == "zh-Hant" and shown(chooser.models)[-1][1] == "too large"
    chooser.models.select(len(chooser.models.rows) - 1)
    chooser.models.picked.emit(0)
    assert "more memory than this computer has" in chooser.about.text()
    assert not chooser.use.isEnabled()


def test_the_first_launch_asks_for_two_languages_while_the_starter_answers(new_window, monkeypatch, many_targets):
    asked = []

    def download(name, progress):
        asked.append(name)
        return Path(many_targets)

    window = new_window()
    window.begin((), None, "")
    welcome = window.translate.better_model
    assert welcome.isVisible()
    enter(window, "Tom has a dog.")
    assert window.translate.editors.output.text == "Tom hat einen Hund." and welcome.isVisible()
    welcome.target.setCurrentIndex(welcome.target.findText("Thai"))
    welcome.target.activated.emit(0)
    assert [(pick.get.text(), pick.facts.text()) for pick in welcome.picks if pick.isVisible()] == [
        ("Get nllb-200-distilled-600M", "best at typing speed: 2.5 GB, licence cc-by-nc-4.0 (not for paid work)"),
        ("Get MiLMMT-46-4B-v1.0", "best that fits: 8.6 GB, licence gemma, about 5 s a sentence"),
    ]
    monkeypatch.setattr("engine.store.hub.download", download)
    monkeypatch.setattr("engine.store.hub.cached_folder", lambda _: Path(many_targets) if asked else None)
    click(welcome.picks[1].get)
    window.settle()
    assert asked == ["xiaomi-research/MiLMMT-46-4B-v1.0"]
    assert window.model_bar.language.currentText() == "English → Thai"
    assert welcome.isHidden() and window.preferences.welcomed


def test_the_question_comes_until_it_is_answered_and_not_with_a_named_model(new_window):
    preferences = Preferences()
    for models, is_asked in ((("starter",), False), ((), True), ((), False)):
        window = new_window(preferences)
        window.begin(models, None, "")
        window.settle()
        assert window.translate.better_model.isVisible() == is_asked
        if is_asked:
            click(window.translate.better_model.decline)
        window.close()


def test_two_installed_models_are_offered_in_a_row(window, tmp_path):
    for source, target in (("zne", "en"), ("en", "tzo")):
        folder = write_random_model(tmp_path / f"{source}-{target}", source_language=source, prompts={target: ""})
        window.library.add(str(folder))
    window.settle()
    window.choose_languages()
    chooser = chooser_of(window)
    chooser.show_pair("zne", "tzo")
    assert shown(chooser.models)[0][0] == "zne-en + en-tzo"
    click(chooser.use)
    window.settle()
    choice = window.model.current.choice
    assert (choice.via, choice.models) == (str(tmp_path / "zne-en"), (str(tmp_path / "en-tzo"),))
    assert (choice.source, choice.language) == ("zne", "tzo")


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
    assert "Helsinki-NLP/opus-mt-de-en" in [row[0] for row in shown(chooser.models)]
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
