"""Wrapped text with marks that is only drawn, not edited: alone, or in the cells of a table."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from PySide6.QtCore import QPoint, QPointF, QSize, Qt
from PySide6.QtGui import QColor, QFont, QPainter, QTextCharFormat, QTextLayout, QTextOption
from PySide6.QtWidgets import QAbstractItemView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from app.widgets.parts import starts_right_to_left
from app.widgets.tables import Column, Index, Table
from app.widgets.text_pane import TEXT_MARGIN, Mark, Offsets, tip_at
from app.widgets.theme import colours
from engine.memory.entry import Entry
from engine.text.spans import Span

_CHARACTERS_DRAWN = 1500  # of a cell


class LaidOutText:
    """Laid out as the box that edits it would."""

    def __init__(self, text: str, marks: Iterable[Mark], font: QFont, width: int) -> None:
        self._marks = list(marks)
        self._offsets = Offsets(text)
        self._layout = QTextLayout(text.replace("\n", "\u2028"), font)
        option = QTextOption()
        option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        if starts_right_to_left(text):
            option.setTextDirection(Qt.LayoutDirection.RightToLeft)
        self._layout.setTextOption(option)
        self._layout.setFormats([self._offsets.format_range(mark.span, mark.style) for mark in self._marks])
        self._layout.setCacheEnabled(True)
        self._layout.beginLayout()
        top = 0.0
        while (line := self._layout.createLine()).isValid():
            line.setLineWidth(width - 2 * TEXT_MARGIN)
            line.setPosition(QPointF(0, top))
            top += line.height()
        self._layout.endLayout()
        self.height = round(top) + 2 * TEXT_MARGIN + 1

    def paint(self, painter: QPainter, corner: QPoint) -> None:
        painter.setPen(QColor(colours().text))
        self._layout.draw(painter, QPointF(corner) + QPointF(TEXT_MARGIN, TEXT_MARGIN))

    def index_at(self, point: QPoint) -> int:
        """`point` is from the cell's corner."""
        lines = [self._layout.lineAt(number) for number in range(self._layout.lineCount())]
        line = next((each for each in lines if point.y() - TEXT_MARGIN < each.y() + each.height()), lines[-1])
        return self._offsets.from_qt(line.xToCursor(point.x() - TEXT_MARGIN))

    def tip_at(self, point: QPoint) -> str:
        return tip_at(self._marks, self.index_at(point))


class CellMark(NamedTuple):
    column: int
    span: Span
    style: Callable[[], QTextCharFormat]  # asked at each painting, since the theme may change


class MarkedRow(NamedTuple):
    texts: tuple[str, ...]
    marks: Sequence[CellMark] = ()
    entry: Entry | None = None  # the memory's, if the row shows one


class MarkedTable(Table):
    def __init__(self, name: str, columns: Sequence[Column]) -> None:
        super().__init__(name, columns)
        self.listed: Sequence[MarkedRow] = ()
        self.setItemDelegate(_MarkedCells(self))
        self.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.horizontalHeader().sectionResized.connect(self.resizeRowsToContents)

    @property
    def entry(self) -> Entry | None:
        """The selected row's."""
        return None if self.selected is None else self.listed[self.selected].entry

    def show_rows(self, rows: Sequence[MarkedRow], placeholder: str) -> None:
        self.placeholder = placeholder
        if rows != self.listed:
            self.listed = rows
            self.set_rows([row.texts for row in rows])
            self.resizeRowsToContents()
        self.viewport().update()


class _MarkedCells(QStyledItemDelegate):
    def __init__(self, table: MarkedTable) -> None:
        super().__init__(table)
        self._table = table

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(option.rect, QColor(colours().selection))
        self._cell(index).paint(painter, option.rect.topLeft())

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        """A column of short words is as wide as they need, and the others wrap."""
        width = option.fontMetrics.horizontalAdvance(index.data()[:40].partition("\n")[0] + "  ") + 8
        return QSize(width, self._cell(index).height)

    def _cell(self, index: Index) -> LaidOutText:
        table = self._table
        marks = table.listed[index.row()].marks if index.row() < len(table.listed) else ()
        own = (each for each in marks if each.column == index.column() and each.span[1] <= _CHARACTERS_DRAWN)
        shape = table.font(), table.columnWidth(index.column())
        return LaidOutText(index.data()[:_CHARACTERS_DRAWN], (Mark(each.span, each.style()) for each in own), *shape)
