"""The first screen is simple, and the rest is in reach."""

import pytest
from PySide6.QtCore import QPoint
from PySide6.QtGui import QColor
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QAbstractSpinBox, QApplication, QComboBox

from app.pages.translate.inspector.inspector import TABS
from app.shell.model_bar import SearchSettings
from app.widgets.text_pane import TEXT_MARGIN
from app.widgets.theme import DARK, LIGHT
from engine.translation.translator import Translator
from tests.app.driving import enter, keys, rewrite


def controls_outside_the_tabs(window):
    found = [each for kind in (QAbstractButton, QComboBox, QAbstractSpinBox) for each in window.findChildren(kind)]
    return {
        each.accessibleName()
        for each in found
        if each.isVisible() and not window.translate.inspector.isAncestorOf(each)
    }


def tab_names(window):
    tabs = window.translate.inspector.bar
    return [tabs.tabText(index) for index in range(tabs.count()) if tabs.isTabVisible(index)]


def left_of(widget):
    return widget.mapTo(widget.window(), QPoint()).x()


@pytest.fixture
def rows(window, tmp_path):
    (tmp_path / "page.html").write_text("<p>We eat.</p><p>Tom has a dog.</p><p>No.</p><p>I am old.</p><p>Yes.</p>")
    window.document.autosave.open_file(tmp_path / "page.html")
    window.settle()
    return window.translate.editors.rows


def test_a_typed_sentence_shows_few_controls_and_correcting_adds_its_own(window):
    first = {"Model", "Languages", "Search settings", "Examples", "Open…", "Copy", "Save…", "write", "inspect"}
    enter(window, "Tom has a dog. We eat.")
    assert controls_outside_the_tabs(window) == first
    assert tab_names(window) == ["Attention", "Model", "Search", "Why", "Compare"]
    assert window.minimumSizeHint().width() <= 1024
    rewrite(window, "Tom hat einen Dackel.")
    assert controls_outside_the_tabs(window) == first | {"Confirm", "text", "rows"}
    enter(window, "Tom has\na dog.")
    assert "Join wrapped lines" in controls_outside_the_tabs(window)


def test_a_tab_is_built_only_when_it_is_shown(new_window):
    window = new_window()
    inspector = window.translate.inspector
    assert not TABS.keys() & vars(inspector).keys()
    window.model.open("starter")
    window.settle()
    assert TABS.keys() & vars(inspector).keys() == {"attention"}


def test_a_document_opens_in_write_and_typed_text_in_inspect(window, rows):
    page = window.translate
    window.resize(1280, 720)
    QTest.qWait(50)
    assert page.side.isVisible() and not page.inspector.isVisible() and rows.height() > 0.6 * 720
    keys("F9")
    window.settle()
    assert not page.side.isVisible() and len(page.candidates.table.rows) == 4
    assert page.inspector.attention.head.height() > 720 / 2
    keys("F9")
    window.document.autosave.start_anew()
    assert page.inspector.isVisible()


def test_the_search_is_set_by_keys_and_its_button_says_how(window):
    search = window.model_bar.search
    keys("Ctrl+K")
    QTest.keyClicks(QApplication.focusWidget(), "2")
    for key in ("Tab", "Tab", "Tab", "Space"):
        keys(key)
    assert (window.model.options.beam, window.model.raw) == (2, True)
    assert search.text().startswith("Search: beam 2, raw")
    keys("Return")
    assert not search.sheet.isVisible() and window.translate.editors.source.hasFocus()


def test_samples_become_the_candidates(window):
    search = window.findChild(SearchSettings)
    search.open()
    assert not search.numbers["temperature"].isVisible()
    search.sample.click()
    search.numbers["temperature"].setValue(1.5)
    search.numbers["seed"].setValue(7)
    assert search.numbers["temperature"].isVisible() and search.text().startswith("Search: 4 samples")
    window.translate.editors.source.setPlainText("A dog runs.")
    window.settle()
    expected = Translator(window.model.current.choice.models).translate("A dog runs.", window.model.options)
    assert window.model.options.sampling == {"sample": True, "temperature": 1.5, "seed": 7}
    assert window.translate.editors.output.toPlainText() == expected.text
    assert len({each.text for each in expected.sentences[0].candidates}) > 1


def test_three_rows_show_on_a_small_screen_with_three_banners_and_the_memory(window, rows):
    page = window.translate
    keys("Ctrl+Return")
    window.settle()
    window.resize(1366, 690)
    for notice in (page.not_saved, page.no_glossary, page.files.activity.notice):
        notice.say("Something is wrong.")
    QTest.qWait(50)
    assert page.side.matches.isVisible() and window.height() == 690
    assert sum(rows.viewport().rect().contains(box) for _, box in rows.in_sight) >= 3


@pytest.mark.parametrize("width", [1280, 1900])
def test_the_translations_heading_stands_over_its_side(window, rows, width):
    page = window.translate
    window.resize(width, 800)
    QTest.qWait(50)
    assert left_of(page.editors.headings.target_title) == pytest.approx(left_of(rows.boxes.target) + TEXT_MARGIN, abs=2)
    keys("Ctrl+R", "F9")
    page.editors.source.parent().setSizes([600, 500])
    QTest.qWait(50)
    assert left_of(page.editors.headings.target_title) == pytest.approx(left_of(page.editors.output), abs=2)


def luminance(channels):
    """As WCAG 2 defines it."""
    linear = [each / 12.92 if each <= 0.04045 else ((each + 0.055) / 1.055) ** 2.4 for each in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


@pytest.mark.parametrize("ink", [LIGHT, DARK], ids=["light", "dark"])
def test_a_term_can_be_read_on_every_tint(ink):
    for tint, opacity in ((ink.good, 0.3), (ink.series[4], 0.14), (ink.series[3], 0.12), (ink.warning_fill, 1)):
        layers = zip(QColor(tint).getRgbF(), QColor(ink.surface).getRgbF(), strict=True)
        ground = luminance([opacity * over + (1 - opacity) * under for over, under in layers])
        darker, lighter = sorted([ground, luminance(QColor(ink.term).getRgbF())])
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5
