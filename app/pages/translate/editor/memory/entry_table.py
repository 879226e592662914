"""A table whose rows are about a memory's entries, with wrapped text in which words can be marked."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from PySide6.QtCore import QSize
from PySide6.QtGui import QColor, QPainter, QTextCharFormat
from PySide6.QtWidgets import QAbstractItemView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from app.pages.translate.editor.marks import Mark
from app.pages.translate.editor.row_drawing import Cell
from app.widgets.tables import Column, Index, Table
from app.widgets.theme import colours
from engine.memory.entry import Entry
from engine.text.spans import Span

_CHARACTERS_DRAWN = 1500


class Marked(NamedTuple):
    column: int
    span: Span
    style: Callable[[], QTextCharFormat]  # asked at each painting, since the theme may change


class Row(NamedTuple):
    entry: Entry | None
    texts: tuple[str, ...]
    marks: Sequence[Marked] = ()


class EntryTable(Table):
    def __init__(self, name: str, columns: Sequence[Column]) -> None:
        super().__init__(name, columns)
        self.listed: Sequence[Row] = ()
        self.setItemDelegate(_MarkedCells(self))
        self.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.horizontalHeader().sectionResized.connect(self.resizeRowsToContents)

    @property
    def entry(self) -> Entry | None:
        """The selected row's."""
        return None if self.selected is None else self.listed[self.selected].entry

    def show_rows(self, rows: Sequence[Row], placeholder: str) -> None:
        self.placeholder = placeholder
        if rows != self.listed:
            self.listed = rows
            self.set_rows([row.texts for row in rows])
            self.resizeRowsToContents()
        self.viewport().update()


class _MarkedCells(QStyledItemDelegate):
    def __init__(self, table: EntryTable) -> None:
        super().__init__(table)
        self._table = table

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(option.rect, QColor(colours().selection))
        self._cell(index).paint(painter, option.rect.topLeft())

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        """A column of short words is as wide as they need, and the others wrap."""
        width = option.fontMetrics.horizontalAdvance(index.data()[:40] + "  ") + 8
        return QSize(width, self._cell(index).height)

    def _cell(self, index: Index) -> Cell:
        table = self._table
        marks = table.listed[index.row()].marks if index.row() < len(table.listed) else ()
        own = (each for each in marks if each.column == index.column() and each.span[1] <= _CHARACTERS_DRAWN)
        shape = table.font(), table.columnWidth(index.column())
        return Cell(index.data()[:_CHARACTERS_DRAWN], (Mark(each.span, each.style()) for each in own), *shape)
