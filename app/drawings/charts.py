"""Line charts, bars, and drawings in a row. Unlike the plot in `curves.py`, they need no display and no widget."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from app.drawings.canvas import (
    CENTRE,
    RIGHT,
    Drawing,
    height_of,
    least_width_of,
    round_ticks,
    set_font,
    write,
    write_title,
    write_upwards,
)
from app.widgets.theme import Colours

_LINE = 17
_MOST_POINTS = 2000  # of a curve; more than a figure has room for
_ROW = 20
_LABEL = 130
_NUMBER = 64


@dataclass(frozen=True, eq=False)
class Series:
    name: str
    x: np.ndarray
    y: np.ndarray
    colour: int = 0  # its place among the theme's colours
    marked: bool = False  # a symbol on each point
    dashed: bool = False
    notes: Sequence[str] = ()  # a label for each point
    intervals: np.ndarray | None = None  # [point, 2]: the ends of a whisker; not a number where there is none

    @property
    def is_long(self) -> bool:
        return len(self.x) > 5000


def are_counts(series: Sequence[Series]) -> bool:
    """Whether x counts something, such as steps, so that a tick between two whole numbers would mean nothing."""
    return all(np.array_equal(each.x, each.x.round()) for each in series)


class _Scale:
    def __init__(self, values: np.ndarray, is_log: bool = False) -> None:
        self._is_log = is_log
        placed = self._placed(values)
        low, high = (placed.min(), placed.max()) if len(placed) else (0.0, 1.0)
        margin = 0.05 * ((high - low) or abs(high) or 1)
        self._low = float(low - margin if is_log or low < 0 else max(low - margin, 0))  # no step or BLEU is below 0
        self._high = float(high + margin)

    def shares(self, values: np.ndarray) -> np.ndarray:
        """From 0 at the axis's start to 1 at its end."""
        return (self._placed(values) - self._low) / (self._high - self._low)

    def ticks(self, most: int) -> np.ndarray:
        even = round_ticks(self._low, self._high, max(most, 3))
        return np.array([float(f"{10**each:.2g}") for each in even]) if self._is_log else even

    def _placed(self, values: np.ndarray) -> np.ndarray:
        return np.log10(np.maximum(values, 1e-12)) if self._is_log else values


class LineChart:
    def __init__(
        self, title: str, x_name: str, series: Sequence[Series], y_name: str = "", is_log: bool = False
    ) -> None:
        self.title = title
        self._x_name = x_name
        self._y_name = y_name
        self._series = [each for each in series if len(each.x)]
        self._x = _Scale(np.concatenate([[], *(each.x for each in self._series)]))
        ends = [each.intervals[np.isfinite(each.intervals)] for each in self._series if each.intervals is not None]
        self._y = _Scale(np.concatenate([[], *(each.y for each in self._series), *ends]), is_log)
        self.last_points: list[QPointF] = []  # where the last curve's were painted
        self._named = self._series if len(self._series) > 1 else []

    def natural_size(self) -> QSize:
        return QSize(640, 380 + _LINE * len(self._named))

    def least_width(self) -> float:
        return 260

    def height_for(self, width: float) -> float:
        return 50 + width / 2 + _LINE * len(self._named)

    def paint(self, painter: QPainter, area: QRectF, ink: Colours) -> None:
        write_title(painter, area, self.title, ink)
        plot = area.adjusted(72, 28, -16, -_LINE * (2.5 + len(self._named)))
        set_font(painter, 11)
        self._paint_axes(painter, plot, ink)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for each in self._series:
            self._paint_curve(painter, plot, each, ink)
        for index, each in enumerate(self._named):
            top = plot.bottom() + _LINE * (2.5 + index)
            painter.setPen(_pen(each, ink))
            painter.drawLine(QLineF(plot.left(), top + _LINE / 2, plot.left() + 24, top + _LINE / 2))
            write(painter, QRectF(plot.left() + 30, top, plot.width() - 30, _LINE), each.name, ink.text)

    def _paint_axes(self, painter: QPainter, plot: QRectF, ink: Colours) -> None:
        ticks = self._y.ticks(min(7, int(plot.height() / 24)))
        for tick, share in zip(ticks, self._y.shares(ticks), strict=True):
            y = plot.bottom() - share * plot.height()
            painter.setPen(QColor(ink.border))
            painter.drawLine(QLineF(plot.left(), y, plot.right(), y))
            write(painter, QRectF(plot.left() - 58, y - 7, 52, 14), f"{tick:,.6g}", ink.muted, RIGHT)
        painter.drawLine(plot.bottomLeft(), plot.bottomRight())
        ticks = self._x.ticks(min(7, int(plot.width() / 50)))
        ticks = ticks[np.isclose(ticks, ticks.round())] if are_counts(self._series) else ticks
        for tick, share in zip(ticks, self._x.shares(ticks), strict=True):
            x = plot.left() + share * plot.width()
            painter.drawLine(QLineF(x, plot.bottom(), x, plot.bottom() + 4))
            write(painter, QRectF(x - 36, plot.bottom() + 4, 72, 14), f"{tick:,.7g}", ink.muted, CENTRE)
        write(painter, QRectF(plot.left(), plot.bottom() + 20, plot.width(), 14), self._x_name, ink.muted, CENTRE)
        write_upwards(painter, QRectF(plot.left() - 72, plot.top(), 14, plot.height()), self._y_name, ink.muted)

    def _paint_curve(self, painter: QPainter, plot: QRectF, series: Series, ink: Colours) -> None:
        kept = _outline(series.y)
        across = plot.left() + self._x.shares(series.x[kept]) * plot.width()
        down = plot.bottom() - self._y.shares(series.y[kept]) * plot.height()
        points = [QPointF(x, y) for x, y in zip(across.tolist(), down.tolist(), strict=True)]
        pen = _pen(series, ink)
        painter.setPen(pen)
        painter.drawPolyline(points)
        painter.setPen(QPen(pen.color(), 1))
        self.last_points = points
        if series.intervals is not None:
            for x, ends in zip(across, self._y.shares(series.intervals[kept]), strict=True):
                if np.isfinite(ends).all():
                    low, high = plot.bottom() - ends * plot.height()
                    painter.drawLine(QLineF(x, low, x, high))
        painter.setBrush(QColor(ink.surface) if series.dashed else pen.color())
        for point in points if series.marked else ():
            painter.drawEllipse(point, 3, 3)
        for note, point in zip(series.notes, points, strict=False):
            write(painter, QRectF(point.x() - 50, point.y() - 20, 100, 14), note, ink.muted, CENTRE)


def _pen(series: Series, ink: Colours) -> QPen:
    style = Qt.PenStyle.DashLine if series.dashed else Qt.PenStyle.SolidLine
    return QPen(QColor(ink.series[series.colour % len(ink.series)]), 1.6, style)


def _outline(values: np.ndarray) -> np.ndarray:
    """The places to draw: all of a short curve, and of a long one each stretch's lowest and highest."""
    places = np.arange(len(values))
    if len(values) <= _MOST_POINTS:
        return places
    stretches = np.array_split(places, _MOST_POINTS // 2)
    return np.unique([each[pick(values[each])] for each in stretches for pick in (np.argmin, np.argmax)])


class Bars:
    def __init__(self, title: str, bars: Sequence[tuple[str, float]], number_format: str = ".2f") -> None:
        self._title = title
        self._bars = bars
        self._format = number_format
        self.reach = 0.0  # a value that the scale must hold

    def natural_size(self) -> QSize:
        return QSize(520, _ROW * len(self._bars) + 44)

    def least_width(self) -> float:
        return _LABEL + _NUMBER + 90

    def height_for(self, width: float) -> float:
        return _ROW * len(self._bars) + 28

    def paint(self, painter: QPainter, area: QRectF, ink: Colours) -> None:
        write_title(painter, area, self._title, ink)
        set_font(painter, 12)
        values = [0.0, self.reach, *(value for _, value in self._bars)]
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

    def least_width(self) -> float:
        return max(map(least_width_of, self._parts))

    def height_for(self, width: float) -> float:
        return max(box.bottom() for box in self._boxes(width))

    def paint(self, painter: QPainter, area: QRectF, ink: Colours) -> None:
        boxes = self._boxes(area.width())
        for part, box in zip(self._parts, boxes, strict=True):
            if boxes[-1].top() == 0:
                box.setHeight(area.height())
            painter.save()
            part.paint(painter, box.translated(area.topLeft()), ink)
            painter.restore()

    def _boxes(self, width: float) -> list[QRectF]:
        """In a row or, where that is too narrow for one of them, below each other."""
        widths = [width * part.natural_size().width() / self.natural_size().width() for part in self._parts]
        is_row = all(own >= least_width_of(part) for own, part in zip(widths, self._parts, strict=True))
        boxes = []
        start = 0.0
        for part, own in zip(self._parts, widths, strict=True):
            height = height_of(part, own if is_row else width)
            boxes.append(QRectF(start, 0, own, height) if is_row else QRectF(0, start, width, height))
            start += own if is_row else height + _LINE / 2
        return boxes
