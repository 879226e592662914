"""The keys that leave a row for another."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent

from app.widgets.text_pane import TextPane


def rows_moved_by(event: QKeyEvent, pane: TextPane, page: int, every: int) -> int:
    """0 if the key stays in `pane`. `page` and `every` count the rows that fill the view, and all of them."""
    key = Qt.Key(event.key())
    modifiers = event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier
    if modifiers == Qt.KeyboardModifier.ControlModifier:
        return {Qt.Key.Key_Home: -every, Qt.Key.Key_End: every, Qt.Key.Key_Up: -1, Qt.Key.Key_Down: 1}.get(key, 0)
    if modifiers:
        return 0
    match key:
        case Qt.Key.Key_Up:
            return -pane.is_on_first_line
        case Qt.Key.Key_Down:
            return pane.is_on_last_line
        case Qt.Key.Key_Return | Qt.Key.Key_Enter:
            return 1
        case Qt.Key.Key_PageUp:
            return -page
        case Qt.Key.Key_PageDown:
            return page
    return 0
