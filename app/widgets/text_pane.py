"""A text box that speaks in code points, and whose highlights never touch its text."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from PySide6.QtCore import QEvent, QMimeData, QPoint, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QContextMenuEvent,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QTextCharFormat,
    QTextCursor,
    QTextLayout,
)
from PySide6.QtWidgets import QPlainTextEdit, QTextEdit

from app.widgets.parts import explained, starts_right_to_left
from engine.documents.segments import find_change
from engine.text.spans import Span
from engine.text.tags import TAG

TEXT_MARGIN = 8
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
# Qt would wrap a line at a tag's slash, so a tag is shown with a fraction slash.
_SHOWN_TAG = re.compile("<(?:\u2044[0-9]+|[0-9]+\u2044)>")


class Mark(NamedTuple):
    span: Span
    style: QTextCharFormat
    tip: str = ""


def tip_at(marks: Iterable[Mark], character: int) -> str:
    return "\n".join(mark.tip for mark in marks if mark.tip and mark.span[0] <= character < mark.span[1])


class Offsets:
    """Qt counts UTF-16 units, and the engine code points. They differ by one after each emoji."""

    def __init__(self, text: str) -> None:
        self._astral = [] if text.isascii() else [found.start() for found in _ASTRAL.finditer(text)]
        self._astral_units = [index + before for before, index in enumerate(self._astral)]

    def to_qt(self, index: int) -> int:
        return index + bisect_left(self._astral, index)

    def from_qt(self, position: int) -> int:
        return position - bisect_left(self._astral_units, position)

    def format_range(self, span: Span, style: QTextCharFormat) -> QTextLayout.FormatRange:
        found = QTextLayout.FormatRange()
        found.start = self.to_qt(span[0])
        found.length = self.to_qt(span[1]) - found.start
        found.format = style
        return found


def with_unbreakable_tags(text: str) -> str:
    return TAG.sub(lambda tag: tag[0].replace("/", "\u2044"), text)


def inked(colour: str) -> QTextCharFormat:
    style = QTextCharFormat()
    style.setForeground(QColor(colour))
    return style


def background_format(colour: str | QColor) -> QTextCharFormat:
    style = QTextCharFormat()
    style.setBackground(QColor(colour))
    return style


def underlined(colour: str) -> QTextCharFormat:
    style = QTextCharFormat()
    style.setUnderlineStyle(QTextCharFormat.UnderlineStyle.WaveUnderline)
    style.setUnderlineColor(QColor(colour))
    return style


def dotted(colour: str) -> QTextCharFormat:
    style = underlined(colour)
    style.setUnderlineStyle(QTextCharFormat.UnderlineStyle.DotLine)
    return style


class TextPane(QPlainTextEdit):
    changed = Signal()  # the text or the cursor
    hovered = Signal(int)  # a character, or -1
    clicked = Signal(int)
    menu_requested = Signal(object)  # the context menu, to add to
    # While its own undoing is switched off, the keys for that are passed on.
    undo_requested = Signal()
    redo_requested = Signal()

    def __init__(self, name: str, placeholder: str) -> None:
        super().__init__(placeholderText=placeholder, tabChangesFocus=True)
        explained(self, name)
        self.document().setDocumentMargin(TEXT_MARGIN)
        self.setMinimumHeight(60)
        self.setMouseTracking(True)
        self.text = ""
        self.has_tags = False
        self._offsets = Offsets("")
        self._hovered = -1
        self._is_quiet = False
        self._layers: dict[str, list[QTextEdit.ExtraSelection]] = {}
        self.textChanged.connect(self._read)
        self.cursorPositionChanged.connect(self._read)

    @property
    def cursor_index(self) -> int:
        return self._from_qt(self.textCursor().position())

    @property
    def selection(self) -> Span:
        cursor = self.textCursor()
        return self._from_qt(cursor.selectionStart()), self._from_qt(cursor.selectionEnd())

    @property
    def is_on_first_line(self) -> bool:
        return not self.textCursor().movePosition(QTextCursor.MoveOperation.Up)

    @property
    def is_on_last_line(self) -> bool:
        return not self.textCursor().movePosition(QTextCursor.MoveOperation.Down)

    def move_cursor(self, index: int) -> None:
        self.select((index, index))

    def select(self, span: Span) -> None:
        self.setTextCursor(self._cursor_over(span))

    def visible_span(self) -> Span:
        corners = QPoint(0, 0), self.viewport().rect().bottomRight()
        start, end = (self._from_qt(self.cursorForPosition(corner).position()) for corner in corners)
        return start, end

    def point_below(self, index: int) -> QPoint:
        """On the screen."""
        return self.viewport().mapToGlobal(self.cursorRect(self._cursor_over((index, index))).bottomLeft())

    def text_height(self) -> int:
        """What it takes to show all of the text, at the present width."""
        document = self.document()
        blocks = (document.findBlockByNumber(number) for number in range(document.blockCount()))
        return round(sum(self.blockBoundingRect(block).height() for block in blocks)) + TEXT_MARGIN + 1

    def set_has_tags(self, has_tags: bool) -> None:
        """A change empties the box, since what it shows would now mean another text."""
        if has_tags != self.has_tags:
            with self.quietly():
                self.replace_text("")
            self.has_tags = has_tags

    def make_read_only(self, is_read_only: bool) -> None:
        """The cursor stays, and can be moved by key."""
        self.setReadOnly(is_read_only)
        self.setTextInteractionFlags(self.textInteractionFlags() | Qt.TextInteractionFlag.TextSelectableByKeyboard)

    def replace_text(self, text: str) -> None:
        """Replaces only what differs, so that the view stays where it is."""
        if text != self.text:
            start, old_end, new_end = find_change(self.text, text, 0)
            shown = with_unbreakable_tags(text) if self.has_tags else text
            # Qt would start a new line at a lone carriage return or a paragraph separator.
            new = shown[start:new_end].replace("\r", " ").replace("\u2029", " ")
            self._cursor_over((start, old_end)).insertText(new, QTextCharFormat())

    @contextmanager
    def quietly(self) -> Iterator[None]:
        """What is done inside is not the user's doing, so `changed` isn't sent."""
        was_quiet = self._is_quiet
        self._is_quiet = True
        try:
            yield
        finally:
            self._is_quiet = was_quiet

    def highlight(self, layer: str, marks: Iterable[Mark]) -> None:
        """Replaces the marks of this layer, and leaves the other layers' alone."""
        selections = []
        for span, style, _ in marks:
            selection = QTextEdit.ExtraSelection()
            selection.cursor = self._cursor_over(span)
            selection.format = style
            selections.append(selection)
        if selections or self._layers.get(layer) != []:
            self._layers[layer] = selections
            self._show_layers()

    def canInsertFromMimeData(self, source: QMimeData) -> bool:
        # A dropped file is for the window to open.
        return not any(url.isLocalFile() for url in source.urls()) and super().canInsertFromMimeData(source)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Undo) and not self.isUndoRedoEnabled():
            self.undo_requested.emit()
        elif event.matches(QKeySequence.StandardKey.Redo) and not self.isUndoRedoEnabled():
            self.redo_requested.emit()
        else:
            super().keyPressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        self._hover(self._index_at(event.position().toPoint()))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        index = self._index_at(event.position().toPoint())
        if index >= 0 and not self.textCursor().hasSelection():
            self.clicked.emit(index)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if event.reason() == QContextMenuEvent.Reason.Mouse and not self.textCursor().hasSelection():
            self.setTextCursor(self.cursorForPosition(event.pos()))
        menu = self.createStandardContextMenu()
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        passed_on = {"edit-undo": self.undo_requested, "edit-redo": self.redo_requested}  # by Qt's names
        for action in menu.actions():
            if action.objectName() in passed_on and not self.isUndoRedoEnabled():
                action.setEnabled(True)
                action.triggered.connect(passed_on[action.objectName()])
        self.menu_requested.emit(menu)
        menu.popup(event.globalPos())

    def leaveEvent(self, event: QEvent) -> None:
        self._hover(-1)

    def _show_layers(self) -> None:
        self.setExtraSelections([each for own in self._layers.values() for each in own])

    def _hover(self, index: int) -> None:
        if index != self._hovered:
            self._hovered = index
            self.hovered.emit(index)

    def _index_at(self, point: QPoint) -> int:
        cursor = self.cursorForPosition(point)  # the nearest gap between two characters
        gap = self.cursorRect(cursor)
        if abs(point.x() - gap.x()) > gap.height() or not gap.top() <= point.y() <= gap.bottom():
            return -1
        is_before = (point.x() < gap.x()) != (cursor.block().textDirection().name == "RightToLeft")
        return self._from_qt(cursor.position()) - is_before

    def _cursor_over(self, span: Span) -> QTextCursor:
        cursor = QTextCursor(self.document())
        last = self.document().characterCount() - 1
        start, end = self._to_qt(span)
        cursor.setPosition(min(start, last))
        cursor.setPosition(min(end, last), QTextCursor.MoveMode.KeepAnchor)
        return cursor

    def _to_qt(self, span: Span) -> Span:
        return self._offsets.to_qt(span[0]), self._offsets.to_qt(span[1])

    def _from_qt(self, position: int) -> int:
        return self._offsets.from_qt(position)

    def _read(self) -> None:
        # The raw text, since `toPlainText` turns no-break spaces into plain ones.
        text = self.document().toRawText().replace("\u2029", "\n")
        if self.has_tags:
            text = _SHOWN_TAG.sub(lambda tag: tag[0].replace("\u2044", "/"), text)
        if text != self.text:
            self.text = text
            self._offsets = Offsets(text)
            self._align()
        if not self._is_quiet:
            self.changed.emit()

    def _align(self) -> None:
        """Qt orders each line by its own direction, but aligns them all to one side. The first letter picks it."""
        option = self.document().defaultTextOption()
        side = Qt.AlignmentFlag.AlignRight if starts_right_to_left(self.text) else Qt.AlignmentFlag.AlignLeft
        if not option.alignment() & side:
            option.setAlignment(side | Qt.AlignmentFlag.AlignAbsolute)
            self.document().setDefaultTextOption(option)
