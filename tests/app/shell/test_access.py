"""The window by keyboard alone, through a screen reader, and from right to left."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QAccessible
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QComboBox, QLineEdit, QToolButton

from app.pages.translate.inspector.inspector import TABS
from app.shell.main_window import PAGES
from app.widgets.tables import Column, Table
from tests.app.driving import enter, point_at, press, tab_around, tab_to


@pytest.mark.parametrize(("page", "tab"), [*(("translate", tab) for tab in (*TABS, "")), *((p, "") for p in PAGES[1:])])
def test_tab_reaches_every_control_and_each_has_a_name(window, page, tab):
    enter(window, "Tom has a dog.")
    if tab:
        window.translate.inspect(tab)
    elif page == "translate":
        window.translate.editors.show_as("rows")
        window.translate.show_mode("write")
    press(Qt.Key(Qt.Key.Key_1 + PAGES.index(page)), Qt.KeyboardModifier.ControlModifier)
    window.settle()
    assert getattr(window, page).isVisible()
    reached = tab_around()
    names = {each: QAccessible.queryAccessibleInterface(each).text(QAccessible.Text.Name) for each in reached}
    assert not [each for each, name in names.items() if not name]
    groups = {each.group() for each in reached if isinstance(each, QAbstractButton)} - {None}  # arrows move in these
    controls = [each for kind in (QAbstractButton, QComboBox, QLineEdit) for each in window.findChildren(kind)]
    usable = [each for each in controls if each.isVisible() and each.isEnabled()]
    assert not [
        each
        for each in usable
        if each not in reached
        and each.parent() not in reached
        and not (isinstance(each, QAbstractButton) and each.group() in groups)
        and not (type(each) is QToolButton and each.parent() is window.menuBar())
    ]


def test_the_main_job_needs_no_mouse(window):
    page = window.translate
    assert QApplication.focusWidget() is page.editors.source
    QTest.keyClicks(page.editors.source, "Tom has a dog.")
    window.settle()
    tab_to(page.candidates.table)
    press(Qt.Key.Key_Down)
    window.settle()
    assert window.document.candidate is window.document.sentence.candidates[1]
    tab_to(page.inspector.attention.grid)
    before = window.inspection.view
    press(Qt.Key.Key_Left if before.head else Qt.Key.Key_Right)
    assert window.inspection.view != before
    press(Qt.Key.Key_Space)
    window.settle()
    assert len(window.model.options.heads_off) == 1
    press(Qt.Key.Key_C, Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier)
    assert QApplication.clipboard().text() == page.editors.output.text != ""


def test_right_to_left_text_starts_at_the_right(window):
    source = window.translate.editors.source
    middle = source.viewport().width() / 2
    enter(window, "1. שלום עולם.")
    assert point_at(source, 0).x() > point_at(source, 3).x() > point_at(source, 4).x() > middle
    enter(window, "Hello שלום.")
    assert point_at(source, 0).x() < point_at(source, 1).x() < middle


@pytest.mark.parametrize(("text", "at_the_right"), [("مرحبا Tom!", True), ("Tom مرحبا!", False), ("12", False)])
def test_a_cell_follows_the_direction_of_its_text(qtbot, text, at_the_right):
    table = Table("Sentences", [Column("Text", stretches=True)])
    qtbot.addWidget(table)
    table.set_rows([(text,)])
    table.resize(600, 100)
    table.show()
    image = table.viewport().grab().toImage()
    inked = [x for x in range(image.width()) for y in range(18) if image.pixel(x, y) != image.pixel(300, y)]
    assert inked
    assert all((x > 300) == at_the_right for x in inked)
