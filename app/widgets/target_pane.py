"""The text box of a translation: it shows a completion in grey, and keeps the cursor out of inline tags."""

from PySide6.QtCore import QEvent, QMimeData, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QContextMenuEvent,
    QDropEvent,
    QFocusEvent,
    QInputMethodEvent,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QTextCharFormat,
    QTextCursor,
)
from PySide6.QtWidgets import QTextEdit

from app.widgets.text_pane import Mark, Offsets, TextPane
from app.widgets.theme import colours
from engine.documents.inline_tags import tag_around
from engine.text.spans import Span

_MODIFIERS = Qt.Key.Key_Control, Qt.Key.Key_Shift, Qt.Key.Key_Alt, Qt.Key.Key_Meta, Qt.Key.Key_AltGr


class TargetPane(TextPane):
    """The completion is in Qt's document, so that lines wrap around it, but never in `text`.

    It leaves the document before Qt gets any event that could edit it.
    """

    completion_taken = Signal()
    word_taken = Signal()
    completion_dismissed = Signal()
    composing_ended = Signal()

    def __init__(self, name: str, placeholder: str) -> None:
        super().__init__(name, placeholder)
        self.setUndoRedoEnabled(False)
        self.completion = ""
        self._grey: Span = (0, 0)  # in Qt's positions
        self._is_adjusting = False
        self._last_cursor = 0
        self.selectionChanged.connect(self._read)

    @property
    def is_composing(self) -> bool:
        """Whether an input method has text that it hasn't committed."""
        layout = self.textCursor().block().layout()
        return bool(layout and layout.preeditAreaText())

    def show_completion(self, text: str, replaces: int = 0) -> None:
        """At the cursor. The `replaces` characters after it are struck through."""
        self._remove_completion()
        cursor = self.textCursor()
        if not text or cursor.hasSelection() or self.is_composing:
            return
        index = self.cursor_index
        start = cursor.position()
        self._is_adjusting = True
        cursor.insertText(text)
        self._grey = start, start + Offsets(text).to_qt(len(text))
        self.completion = text
        cursor.setPosition(start)
        self.setTextCursor(cursor)
        self._is_adjusting = False
        struck = QTextCharFormat()
        struck.setFontStrikeOut(True)
        self.highlight("completion", [Mark((index, index + replaces), struck)] if replaces else [])
        self._paint_grey()

    def replace_text(self, text: str) -> None:
        if text != self.text:
            self._remove_completion()
            super().replace_text(text)

    def select(self, span: Span) -> None:
        self._remove_completion()
        super().select(span)

    def event(self, event: QEvent) -> bool:
        # Tab would move the focus before `keyPressEvent` saw it.
        is_press = event.type() == QEvent.Type.KeyPress and self.completion
        if is_press and isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Tab and not event.modifiers():
            self.completion_taken.emit()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.completion and event.matches(QKeySequence.StandardKey.MoveToNextWord):
            self.word_taken.emit()
        elif self.completion and event.key() == Qt.Key.Key_Escape:
            self._dismiss()
        elif event.key() not in _MODIFIERS:
            self._remove_completion()
            super().keyPressEvent(event)

    def inputMethodEvent(self, event: QInputMethodEvent) -> None:
        was_composing = self.is_composing
        self._remove_completion()
        super().inputMethodEvent(event)
        if was_composing and not self.is_composing:
            self.composing_ended.emit()

    def insertFromMimeData(self, source: QMimeData) -> None:
        self._remove_completion()
        super().insertFromMimeData(source)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._dismiss()
        super().mousePressEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        """A click on a tag selects it, so that it can be dragged or cut."""
        super().mouseReleaseEvent(event)
        index = self._index_at(event.position().toPoint())
        is_click = self.has_tags and index >= 0 and not self.textCursor().hasSelection()
        if is_click and (tag := tag_around(self.text, index)):
            self.select(tag)

    def dropEvent(self, event: QDropEvent) -> None:
        self._dismiss()
        super().dropEvent(event)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._dismiss()
        super().focusOutEvent(event)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        self._dismiss()
        super().contextMenuEvent(event)

    def _dismiss(self) -> None:
        self._remove_completion()
        self.completion_dismissed.emit()

    def _paint_grey(self) -> None:
        grey = QTextEdit.ExtraSelection()
        grey.cursor = self._grey_cursor()
        grey.format.setForeground(QColor(colours().faint))
        self._layers["grey"] = [grey]
        self._show_layers()

    def _grey_cursor(self) -> QTextCursor:
        cursor = QTextCursor(self.document())
        cursor.setPosition(self._grey[0])
        cursor.setPosition(self._grey[1], QTextCursor.MoveMode.KeepAnchor)
        return cursor

    def _remove_completion(self) -> None:
        if self.completion:
            self._is_adjusting = True
            self._grey_cursor().removeSelectedText()
            self._is_adjusting = False
            self._grey = (0, 0)
            self.completion = ""
            self._layers["grey"] = []
            self._layers["completion"] = []
            self._show_layers()

    def _to_qt(self, span: Span) -> Span:
        start, end = super()._to_qt(span)
        at, length = self._grey[0], self._grey[1] - self._grey[0]
        return start + length * (start >= at and start != end), end + length * (end > at)

    def _from_qt(self, position: int) -> int:
        start, end = self._grey
        return super()._from_qt(position - (min(position, end) - start if position > start else 0))

    def _read(self) -> None:
        cursor = self.textCursor()
        is_at_completion = self.completion and cursor.position() == cursor.anchor() == self._grey[0]
        if self._is_adjusting or is_at_completion:  # Qt tells of the cursor after the keystroke that it came of
            return
        self._remove_completion()  # something that sends no event, such as the Edit menu, moved the cursor
        before = self.text
        with self.quietly():
            super()._read()
        if self.has_tags and self.text == before:
            self._leave_tags()
        self._last_cursor = self.cursor_index
        if not self._is_quiet:
            self.changed.emit()

    def _leave_tags(self) -> None:
        """The cursor goes on in the direction it came from, and a selection takes in whole tags."""
        cursor = self.cursor_index
        anchor = self._from_qt(self.textCursor().anchor())
        at_cursor = tag_around(self.text, cursor)
        at_anchor = tag_around(self.text, anchor)
        if at_cursor or at_anchor:
            moved = at_cursor[cursor > self._last_cursor] if at_cursor else cursor
            fixed = at_anchor[anchor > cursor] if at_anchor else anchor
            with self.quietly():
                self.select((moved if anchor == cursor else fixed, moved))
