"""One segment as a row: its number, its two sides and its state."""

from collections.abc import Iterable
from typing import NamedTuple

from PySide6.QtCore import QPoint, QPointF, QRect, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter, QTextLayout, QTextOption

from app.pages.translate.editor.marks import Mark, tip_at
from app.widgets.parts import is_right_to_left
from app.widgets.text_pane import TEXT_MARGIN, Offsets
from app.widgets.theme import colours

_GAP = 6


class Status(NamedTuple):
    state: str
    colour: str
    note: str = ""  # what to look at


class Columns:
    """Left edges and widths."""

    def __init__(self, width: int, metrics: QFontMetrics, rows: int) -> None:
        self.number = metrics.horizontalAdvance("0" * max(2, len(str(rows)))) + 3 * _GAP
        self.status = metrics.horizontalAdvance("source changed") + 3 * _GAP
        self.side = max(40, (width - self.number - self.status) // 2)
        self.width = width

    def side_box(self, side: int, top: int, height: int) -> QRect:
        return QRect(self.number + side * self.side, top, self.side, height)


class Cell:
    """A side's text, laid out as the box that edits it would."""

    def __init__(self, text: str, marks: Iterable[Mark], font: QFont, width: int) -> None:
        self._marks = list(marks)
        self._offsets = Offsets(text)
        self._layout = QTextLayout(text.replace("\n", "\u2028"), font)
        option = QTextOption()
        option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        if is_right_to_left(text):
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


def paint_margins(painter: QPainter, columns: Columns, box: QRect, number: int, status: Status, line: int) -> None:
    """All of a row but its two sides. `line` is the height of a line of theirs."""
    ink = colours()
    painter.setPen(QColor(ink.border))
    painter.drawLine(box.bottomLeft(), box.bottomRight())
    for edge in (columns.number + columns.side, columns.number + 2 * columns.side):
        painter.drawLine(edge, box.top(), edge, box.bottom())
    middle = Qt.AlignmentFlag.AlignVCenter
    painter.setPen(QColor(ink.muted))
    first_line = QRect(0, box.top() + TEXT_MARGIN, columns.number - _GAP, line)
    painter.drawText(first_line, Qt.AlignmentFlag.AlignRight | middle, str(number))
    words = QRect(columns.number + 2 * columns.side + 2 * _GAP, first_line.top(), columns.status, line)
    if status.note and box.height() < 2 * line + TEXT_MARGIN:  # both lines must fit a row of one
        words.translate(0, -painter.fontMetrics().height() // 2)
    painter.setPen(QColor(status.colour))
    painter.drawText(words, middle, status.state)
    painter.setPen(QColor(ink.error))
    painter.drawText(words.translated(0, painter.fontMetrics().height() - 2), middle, status.note)
