"""Drawings for figures alone: labelled bars, and several drawings in a row."""

from collections.abc import Sequence

from PySide6.QtCore import QRectF, QSize
from PySide6.QtGui import QColor, QPainter

from app.widgets.canvas import RIGHT, Drawing, set_font, write
from app.widgets.theme import Colours

_ROW = 20
_LABEL = 130
_NUMBER = 64


class Bars:
    def __init__(self, title: str, bars: Sequence[tuple[str, float]], number_format: str = ".2f") -> None:
        self._title = title
        self._bars = bars
        self._format = number_format

    def natural_size(self) -> QSize:
        return QSize(520, _ROW * len(self._bars) + 44)

    def paint(self, painter: QPainter, area: QRectF, ink: Colours) -> None:
        set_font(painter, 13, bold=True)
        write(painter, QRectF(area.left(), area.top(), area.width(), _ROW), self._title, ink.text)
        set_font(painter, 12)
        values = [0.0, *(value for _, value in self._bars)]
        scale = (area.width() - _LABEL - _NUMBER - 8) / ((max(values) - min(values)) or 1)
        zero = area.left() + _LABEL + _NUMBER + 8 - min(values) * scale
        for index, (name, value) in enumerate(self._bars):
            top = area.top() + 26 + index * _ROW
            write(painter, QRectF(area.left(), top, _LABEL, _ROW), name, ink.text)
            write(painter, QRectF(area.left() + _LABEL, top, _NUMBER, _ROW), f"{value:{self._format}}", ink.text, RIGHT)
            painter.fillRect(QRectF(zero, top + 4, value * scale, _ROW - 8).normalized(), QColor(ink.accent))


class SideBySide:
    def __init__(self, *parts: Drawing) -> None:
        self._parts = parts

    def natural_size(self) -> QSize:
        sizes = [part.natural_size() for part in self._parts]
        return QSize(sum(size.width() for size in sizes), max(size.height() for size in sizes))

    def paint(self, painter: QPainter, area: QRectF, ink: Colours) -> None:
        left = area.left()
        for part in self._parts:
            width = area.width() * part.natural_size().width() / self.natural_size().width()
            painter.save()
            part.paint(painter, QRectF(left, area.top(), width, area.height()), ink)
            painter.restore()
            left += width
