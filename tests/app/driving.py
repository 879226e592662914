"""Using the window as a person does."""

from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication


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


def rewrite(window, text):
    """Types over the selected segment's translation."""
    boxes = window.translate.editors.boxes
    boxes.target.setFocus()
    boxes.target.select(boxes.bitext.selected[:2])
    boxes.target.insertPlainText(text)
    window.translate.editors.completion.dismiss()


def press(key, modifier=Qt.KeyboardModifier.NoModifier):
    popup = QApplication.activePopupWidget()
    QTest.keyClick((popup.focusWidget() or popup) if popup else QApplication.focusWidget(), key, modifier)


def keys(*sequences):
    """Such as "Ctrl+Return", to whatever has the focus."""
    for each in sequences:
        combination = QKeySequence(each)[0]
        press(combination.key(), combination.keyboardModifiers())


def type_in(text):
    for character in text:
        event = QKeyEvent(QEvent.Type.KeyPress, 0, Qt.KeyboardModifier.NoModifier, character)
        QApplication.sendEvent(QApplication.focusWidget(), event)


def states(window):
    work = window.document.work
    return [work.state_of(segment) for segment in work.segments]


def translations(window):
    work = window.document.work
    return [work.text_of(segment) for segment in work.segments]


def click_head(window, layer, head, button=Qt.MouseButton.LeftButton):
    grid = window.translate.inspector.attention.grid
    grid.grab()  # lays it out
    click(grid, grid.drawing.box(layer, head).center(), button)


def point_at(pane, index):
    """The middle of a character."""
    left, right = (pane.cursorRect(pane._cursor_over((i, i))).center() for i in (index, index + 1))
    return (left + right) / 2


def tab_around():
    """The controls that Tab reaches, until it is back where it began."""
    reached = []
    while QApplication.focusWidget() not in reached:
        reached.append(QApplication.focusWidget())
        press(Qt.Key.Key_Tab)
    assert QApplication.focusWidget() is reached[0], f"Tab is trapped in {QApplication.focusWidget()}"
    return reached


def tab_to(control):
    assert control in tab_around()
    while QApplication.focusWidget() is not control:
        press(Qt.Key.Key_Tab)


def trigger(menu_button, starting):
    next(action for action in menu_button.menu().actions() if action.text().startswith(starting)).trigger()
