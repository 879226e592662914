"""Using the window as a person does."""

from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest


def click(widget, point=None, button=Qt.MouseButton.LeftButton):
    point = widget.rect().center() if point is None else QPointF(point).toPoint()
    QTest.mouseClick(widget, button, pos=point)


def click_row(table, row, column=1):
    index = table.model().index(row, column)
    table.scrollTo(index)
    click(table.viewport(), table.visualRect(index).center())


def shown(table):
    model = table.model()
    return [[model.index(r, c).data() for c in range(model.columnCount())] for r in range(model.rowCount())]


def enter(window, text):
    window.translate.editors.source.replace_text(text)
    window.translate.editors.source.move_cursor(0)
    window.settle()


def click_head(window, layer, head, button=Qt.MouseButton.LeftButton):
    grid = window.translate.attention.grid
    grid.grab()  # lays it out
    click(grid, grid.drawing.box(layer, head).center(), button)


def point_at(pane, index):
    """The middle of a character."""
    left, right = (pane.cursorRect(pane._cursor_over((i, i))).center() for i in (index, index + 1))
    return (left + right) / 2


def trigger(menu_button, starting):
    next(action for action in menu_button.menu().actions() if action.text().startswith(starting)).trigger()
