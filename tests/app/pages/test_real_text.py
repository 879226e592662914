"""A newcomer's first minutes: a pasted page, its checks, and the way to a better model."""

import threading

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication, QTextCharFormat
from PySide6.QtTest import QTest

import engine
from app.preferences import load_preferences
from engine.store.locate import describe
from engine.system.errors import ModelError
from tests.app.driving import click, enter, point_at, shown

MANUAL = """\
## Getting started

Thank you for buying the AquaPure™ filter 🎉. Please read these
instructions before you switch it on for the first time.

- Open the lid
    - Add 1,250 g of salt
    - The tank holds 10³ litres.
- A new cartridge costs €1,299.00.

You have {some} days to register at https://example.org/en/register or
by mail to the_help_desk@example.com.

Example Ltd
12 Mill Lane
Leeds LS1 4AB
"""
KEPT = [
    "## ",
    "AquaPure™",
    "🎉",
    "\n    - ",
    "1.250 g",
    "10³",
    "1.299,00 €",
    "{some}",
    "https://example.org/en/register",
    "the_help_desk@example.com",
    "\nExample Ltd\n12 Mill Lane\nLeeds LS1 4AB\n",
]
LOST_NUMBER = "The price is 48,213 or 9,771.25 or 3,118."


def underlined(pane, style=QTextCharFormat.UnderlineStyle.WaveUnderline):
    return [each.cursor.selectedText() for each in pane.extraSelections() if each.format.underlineStyle() == style]


def test_a_pasted_manual_comes_through_after_one_click(window, t5_small):
    page = window.translate
    window.library.models = [describe(t5_small)]
    QGuiApplication.clipboard().setText(MANUAL)
    page.editors.source.paste()
    window.settle()
    assert page.better_model.isVisible()
    click(next(pick.get for pick in page.better_model.picks if pick.get.text() == "Use t5-small"))
    window.settle()
    german = page.editors.output.text
    assert window.model.current.name == t5_small and not page.better_model.isVisible()
    assert [part for part in KEPT if part not in german] == [] and "⁇" not in german
    assert german.count("\n") == MANUAL.count("\n") - 2
    page.editors.headings.unwrap.click()
    window.settle()
    assert page.editors.output.text.count("\n") == MANUAL.count("\n")


def test_the_starter_is_not_doubted_on_everyday_sentences(window):
    enter(window, "I have never seen such a beautiful garden. Can we come back tomorrow?")
    assert not window.translate.better_model.isVisible()


def test_offline_the_offer_says_what_failed_and_the_starter_goes_on(new_window, qtbot, monkeypatch):
    half_way = threading.Event()

    def download(name, progress):
        while not half_way.wait(0.01):
            progress("Downloading", 1, 2)
        raise ModelError("The network is down.")

    monkeypatch.setattr("engine.store.hub.cached_folder", lambda name: None)
    monkeypatch.setattr("engine.store.hub.download", download)
    window = new_window()
    window.model.open("starter")
    enter(window, MANUAL)
    offer = window.translate.better_model
    pick = offer.picks[0]
    assert pick.get.text() == f"Get {pick.offer.name.partition('/')[2]}"
    click(pick.get)
    qtbot.waitUntil(lambda: offer.bar.isVisible() and offer.bar.value() == 500, timeout=60_000)
    half_way.set()
    window.settle()
    assert offer.message.text().endswith("The network is down.") and pick.get.isEnabled()
    assert not window.loading.notice.text
    enter(window, "Tom has a dog.")
    assert window.translate.editors.output.text == "Tom hat einen Hund."


def test_checks_are_underlined_listed_and_reached_by_key(window):
    page = window.translate
    text = f"Tom has a dog. {LOST_NUMBER} We eat. แมวนอน"
    enter(window, text)
    expected = engine.Translator(device="cpu").translate(text, window.model.options).checks()
    assert {"choice", "untranslated"} <= {check.kind for check in expected}
    assert page.editors.headings.to_check.text() == f"{len(expected)} to check"
    sides = (page.editors.source, "source_span"), (page.editors.output, "target_span")
    for pane, side in sides:
        assert underlined(pane) == [pane.text[slice(*span)] for each in expected if (span := getattr(each, side))]
    visited = []
    for _ in range(len(expected) + 1):
        window.activateWindow()
        page.side.checks.go_to_next()
        visited.append(page.side.checks.table.selected)
    assert visited == [*range(len(expected)), 0]
    assert page.side.checks.isVisible()
    assert [row[1] for row in shown(page.side.checks.table)] == [check.message for check in expected]
    assert window.document.sentence.source.text == LOST_NUMBER
    keys = {action.shortcut().toString() for menu in window.menus.actions() for action in menu.menu().actions()}
    assert {"F8", "Shift+F8"} <= keys


def test_checks_follow_the_candidate_that_is_shown(window):
    enter(window, "I am 31 years old.")
    sentence = window.document.sentence
    wrong = next(
        rank for rank, each in enumerate(sentence.candidates) if "31" not in each.text and "einunddrei" not in each.text
    )
    window.document.choose_candidate(wrong)
    window.settle()
    assert "number" in [finding.check.kind for finding in window.translate.checks.findings]
    window.document.choose_candidate(sentence.chosen)
    window.settle()
    assert "number" not in [finding.check.kind for finding in window.translate.checks.findings]


def test_checks_never_hold_up_typing(window, qtbot, monkeypatch):
    checking = threading.Event()
    typed = threading.Event()

    def slow_check(self, picks, progress):
        checking.set()
        while not typed.wait(0.001):
            progress("Checking", 0, 0)
        return [()] * len(picks)

    monkeypatch.setattr(engine.Translator, "check", slow_check)
    source = window.translate.editors.source
    source.insertPlainText("Tom has a dog.")
    qtbot.waitUntil(checking.is_set, timeout=30_000)
    source.insertPlainText(" We eat.")
    qtbot.waitUntil(lambda: window.translate.editors.output.text.endswith("Wir essen."), timeout=30_000)
    typed.set()


def test_the_views_say_where_the_model_read_something_else(window):
    page = window.translate
    text = "You have {some} messages."
    enter(window, text)
    assert page.inspector.read_as.read.text() == "The model read: You have Tom messages."
    assert "Tom" in page.inspector.read_as.written.text() and "{some}" in page.editors.output.text
    assert "{some}" in underlined(page.editors.source, QTextCharFormat.UnderlineStyle.DotLine)
    assert "▁Tom" in window.inspection.shown.columns
    QTest.mouseMove(page.editors.source.viewport(), point_at(page.editors.source, text.index("some")))
    window.settle()
    assert "reads “Tom” in its place" in page.editors.source.toolTip()
    assert page.editors.output.extraSelections()[-1].cursor.selectedText() == "{some}"


def test_raw_gives_the_model_alone_and_is_remembered(window):
    text = "  - It costs £39.50."
    enter(window, text)
    assert window.translate.editors.output.text == "  - Es kostet 39,50 £."
    QTest.keyClick(window.model_bar.search.raw, Qt.Key.Key_Space)
    window.settle()
    alone = engine.Translator(device="cpu", raw=True).translate(text, window.model.options)
    assert window.translate.editors.output.text == alone.text
    assert window.inspection.attention.source == alone.sentences[0].source
    assert not window.translate.checks.findings and not window.translate.inspector.read_as.read.text()
    window.close()
    assert load_preferences()[0].raw


def test_copied_text_says_that_there_is_nothing_to_inspect(window):
    enter(window, "2031")
    page = window.translate
    assert shown(page.candidates.table) == [["copied", "2031", "", "", ""]]
    assert "copied" in window.inspection.why_empty and not page.problems.notice.text


@pytest.mark.parametrize("model", ["starter", "google-t5/t5-small"])
def test_the_attention_view_opens_on_a_head_that_shows_the_alignment(window, from_hub, model):
    window.model.open(from_hub(model))
    enter(window, "My brother drinks cold milk every morning.")
    window.inspection.set_view(hide_special=True, merge_words=True)
    view = window.inspection.view
    words = window.inspection.shown
    peaks = dict(zip(words.rows, words.head(view.layer, view.head).argmax(1), strict=True))
    assert [words.columns[peaks[word]] for word in ("Bruder", "trinkt", "Milch")] == ["brother", "drinks", "milk"]
    window.inspection.set_view(layer=0, head=0)
    enter(window, "The old bridge was closed for a week.")
    assert (window.inspection.view.layer, window.inspection.view.head) == (0, 0)


def test_the_panes_grow_for_a_page_and_shrink_when_it_is_gone(window, qtbot):
    source = window.translate.editors.source
    usual = source.height()
    enter(window, "We eat.\n" * 40)
    qtbot.waitUntil(lambda: source.height() > 2 * usual)
    enter(window, "")
    qtbot.waitUntil(lambda: source.height() == usual)


def test_an_alternative_leaks_no_placeholder(window):
    enter(window, "You have {some} messages.")
    tab = window.translate.inspector.search.alternatives
    window.translate.inspect("search")
    window.inspection.set_view(token=window.document.candidate.tokens.pieces.index("▁Tom") + 1)
    word = tab.table.rows[1][0].lstrip("▁")
    tab.take(1)
    window.settle()
    german = window.translate.editors.output.text
    assert f"{{some}} {word}" in german and german.count("{some}") == 1 and "Tom" not in german
