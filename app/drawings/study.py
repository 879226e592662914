"""A study's pictures: grids of heads, means with their intervals, and curves."""

import math
from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from app.drawings.canvas import (
    BLUE_TO_RED,
    CENTRE,
    RIGHT,
    VIRIDIS,
    draw_cells,
    ink_on,
    pixels,
    set_font,
    to_image,
    write,
    write_title,
    write_upwards,
)
from app.drawings.charts import LineChart, Series
from app.drawings.figure import Figure
from app.widgets.theme import Colours
from engine.inspection.maps import AXES, attention_name
from engine.models.config import Kind
from engine.studies.findings import Findings, Outcome
from engine.studies.intervals import Estimate, beyond_chance
from engine.studies.study import ACCURACY, BITS, BLEU, TOKEN_PARTS, WEIGHT, GridCell, Quantity

_LINE = 16
_ROW = 24
_LEAST_ROW = 13
_CELL = 30
_GAP = 12
_LEFT = 30
_LEAST_WIDTH = 400  # of a title and a legend


class Pickable:
    """A drawing whose parts have names. Painting lays them out."""

    least_height = 120  # on screen, where it then scrolls

    def __init__(self, title: str) -> None:
        self.title = title
        self.selected = ""
        self.boxes: dict[str, QRectF] = {}

    def name_at(self, point: QPointF) -> str | None:
        return next((name for name, box in self.boxes.items() if box.contains(point)), None)

    def natural_size(self) -> QSize:
        raise NotImplementedError

    def paint(self, painter: QPainter, area: QRectF, ink: Colours) -> None:
        raise NotImplementedError

    def _paint_title(self, painter: QPainter, area: QRectF, ink: Colours) -> None:
        write_title(painter, area, self.title, ink)
        set_font(painter, 11)

    def _paint_selection(self, painter: QPainter, ink: Colours) -> None:
        if self.selected in self.boxes:
            painter.setBrush(Qt.BrushStyle.NoBrush)
            for colour, width in ((ink.surface, 4), (ink.series[1], 2)):  # edged, so that it shows on a red cell
                painter.setPen(QPen(QColor(colour), width))
                painter.drawRect(self.boxes[self.selected])


class CellGrids(Pickable):
    """One grid for each kind of attention, all on one scale: layers down, and heads or tokens across."""

    def __init__(self, title: str, outcome: Outcome, decoder_only: bool = False, beside: Outcome | None = None) -> None:
        """The scale also covers the cells of the outcome `beside` it."""
        super().__init__(title)
        self._decoder_only = decoder_only
        cells = [measure for measure in outcome.measures.values() if measure.place]
        self._names: dict[GridCell, str] = {each.place: each.name for each in cells if each.place}
        self._estimates = outcome.estimates
        self._unit = cells[0].unit
        self._is_by_head = bool(cells[0].heads)
        self._kinds = [kind for kind in AXES if any(place.kind == kind for place in self._names)]
        self._layers = 1 + max(place.layer for place in self._names)
        self._columns = 1 + max(place.column for place in self._names) if self._is_by_head else len(TOKEN_PARTS)
        self._is_signed = self._unit not in (WEIGHT, BITS)
        self.marked = beyond_chance({each.name: outcome.estimates[each.name] for each in cells if self._is_signed})
        self._high = max(
            abs(shown.estimates[name].mean)
            for shown in (outcome, beside or outcome)
            for name, each in shown.measures.items()
            if each.place and each.unit == self._unit
        )
        self._low = -self._high if self._is_signed else 0.0
        self._table = BLUE_TO_RED if self._is_signed else VIRIDIS

    def natural_size(self) -> QSize:
        width = len(self._kinds) * (self._columns * self._widest_cell + _GAP)
        return QSize(max(520, _LEFT + width + 16), self._layers * _CELL + 6 * _LINE)

    def least_width(self) -> float:
        return max(_LEAST_WIDTH, _LEFT + len(self._kinds) * (self._columns * 0.35 * self._widest_cell + _GAP))

    def height_for(self, width: float) -> float:
        return self._layers * min(max(width / len(self._kinds) / self._columns, 12), _CELL) + 5 * _LINE

    @property
    def _widest_cell(self) -> int:
        return _CELL if self._is_by_head else 2 * _CELL

    def paint(self, painter: QPainter, area: QRectF, ink: Colours) -> None:
        self._paint_title(painter, area, ink)
        room = area.adjusted(_LEFT, 3.2 * _LINE, _GAP, -1.6 * _LINE)
        width = min((room.width() / len(self._kinds) - _GAP) / self._columns, 2 * self._widest_cell)
        height = min(room.height() / self._layers, 2 * _CELL)
        for number, kind in enumerate(self._kinds):
            left = room.left() + number * (width * self._columns + _GAP)
            grid = QRectF(left, room.top(), width * self._columns, height * self._layers)
            self._label_columns(painter, grid, kind, ink)
            for place, name in self._names.items():
                if place.kind == kind:
                    self.boxes[name] = QRectF(
                        left + place.column * width, grid.top() + place.layer * height, width, height
                    )
                    self._paint_cell(painter, name)
        set_font(painter, 10)
        for layer in range(0, self._layers, math.ceil(11 / max(height, 1))):
            box = QRectF(room.left() - 20, room.top() + layer * height, 16, height)
            write(painter, box, str(layer), ink.text, RIGHT)
        middle = room.top() + height * self._layers / 2
        write_upwards(painter, QRectF(area.left() - 2, middle - 30, 14, 60), "layer", ink.muted)
        top = room.top() + height * self._layers + 0.6 * _LINE
        self._paint_legend(painter, QRectF(area.left(), top, area.width(), _LINE), ink)
        self._paint_selection(painter, ink)

    def _label_columns(self, painter: QPainter, grid: QRectF, kind: Kind, ink: Colours) -> None:
        set_font(painter, 11)
        heading = f"{kind} {'head' if self._is_by_head else 'tokens'}"
        if self._decoder_only:
            heading = "head" if len(self._kinds) == 1 else attention_name(kind, True).removeprefix("Attention ")
        write(painter, QRectF(grid.left(), grid.top() - 1.9 * _LINE, grid.width(), _LINE), heading, ink.muted, CENTRE)
        set_font(painter, 10)
        width = grid.width() / self._columns
        for column in range(0, self._columns, math.ceil((9 if self._columns <= 10 else 15) / max(width, 1))):
            box = QRectF(grid.left() + column * width - 8, grid.top() - _LINE, width + 16, _LINE)
            write(painter, box, str(column) if self._is_by_head else TOKEN_PARTS[column], ink.text, CENTRE)

    def _paint_cell(self, painter: QPainter, name: str) -> None:
        box = self.boxes[name]
        estimate = self._estimates[name]
        colour = int(pixels(np.array(estimate.mean), self._low, self._high, self._table))
        painter.fillRect(box.adjusted(0.5, 0.5, -0.5, -0.5), QColor(colour))
        if name in self.marked:
            painter.fillRect(QRectF(box.center() - QPointF(1.5, 1.5), QSize(3, 3)), ink_on(colour))

    def _paint_legend(self, painter: QPainter, line: QRectF, ink: Colours) -> None:
        bar = QRectF(line.left() + 48, line.top() + 4, 70, 8)
        draw_cells(painter, bar, to_image(self._table[None]))
        low, high = (format(end, self._unit.format) for end in (self._low, self._high))
        write(painter, QRectF(line.left(), line.top(), 44, _LINE), low, ink.text, RIGHT)
        said = f"{high}   mean {self._unit.name}" + ("   ▪ beyond chance, for so many cells" if self._is_signed else "")
        write(painter, QRectF(bar.right() + 4, line.top(), line.right() - bar.right() - 4, _LINE), said, ink.text)


class Intervals(Pickable):
    """Each mean as a dot on its interval. Figures of one unit share a scale."""

    def __init__(self, title: str, outcome: Outcome, beside: Outcome | None = None) -> None:
        super().__init__(title)
        self._beside = [(each.unit, beside.estimates[name]) for name, each in beside.measures.items()] if beside else []
        self._groups = [
            (unit, {each.name: outcome.estimates[each.name] for each in own})
            for unit, own in groupby(outcome.measures.values(), lambda each: each.unit)
        ]
        self._lines = len(outcome.measures) + len(self._groups)
        self.least_height = _LEAST_ROW * self._lines + 3 * _LINE

    def natural_size(self) -> QSize:
        return QSize(560, _ROW * self._lines + 3 * _LINE)

    def least_width(self) -> float:
        return _LEAST_WIDTH

    def height_for(self, width: float) -> float:
        return _ROW * self._lines + 2 * _LINE

    def paint(self, painter: QPainter, area: QRectF, ink: Colours) -> None:
        self._paint_title(painter, area, ink)
        height = min((area.height() - 1.5 * _LINE) / self._lines, 1.4 * _ROW)
        set_font(painter, int(min(12, height - 2)))
        top = area.top() + 1.5 * _LINE
        for unit, estimates in self._groups:
            self._paint_group(painter, QRectF(area.left(), top, area.width(), height), unit, estimates, ink)
            top += height * (len(estimates) + 1)
        self._paint_selection(painter, ink)

    def _paint_group(
        self, painter: QPainter, first: QRectF, unit: Quantity, estimates: Mapping[str, Estimate], ink: Colours
    ) -> None:
        """`first` is the box of its first row. The scale's ends stand below the last."""
        neutral = 0.5 if unit == ACCURACY else 0.0
        scaled = *estimates.values(), *(each for own, each in self._beside if own == unit)
        ends = [neutral, *(end for each in scaled for end in each[:3] if not math.isnan(end))]
        low, high = (0.0, 1.0) if unit == ACCURACY else (min(ends), max(ends))
        plot = first.adjusted(0.34 * first.width(), 0, -24, first.height() * (len(estimates) - 1))

        def across(value: float) -> float:
            return plot.left() + plot.width() * (value - low) / ((high - low) or 1)

        painter.setPen(QColor(ink.border))
        painter.drawLine(plot.bottomLeft(), plot.bottomRight())
        painter.drawLine(QLineF(across(neutral), plot.top(), across(neutral), plot.bottom()))
        for value in (neutral, *(end for end in (low, high) if abs(across(end) - across(neutral)) > 36)):
            box = QRectF(across(value) - 26, plot.bottom(), 52, min(_LINE, first.height()))
            write(painter, box, format(value, unit.format), ink.muted, CENTRE)
        for number, (name, estimate) in enumerate(estimates.items()):
            box = first.translated(0, number * first.height())
            self.boxes[name] = box
            write(
                painter, QRectF(box.left() + 4, box.top(), plot.left() - box.left() - 10, box.height()), name, ink.text
            )
            middle = box.center().y()
            painter.save()
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(ink.accent), 2))
            painter.setBrush(QColor(ink.accent))
            if not math.isnan(estimate.low):
                painter.drawLine(QLineF(across(estimate.low), middle, across(estimate.high), middle))
            painter.drawEllipse(QPointF(across(estimate.mean), middle), 3, 3)
            painter.restore()


class Curve(Pickable):
    """Means with their intervals, at `places` on the x axis."""

    def __init__(
        self, title: str, x_name: str, places: Sequence[int], estimates: Mapping[str, Estimate], unit: Quantity
    ) -> None:
        super().__init__(title)
        is_percent = unit.format.endswith("%")
        means, lows, highs = np.array([each[:3] for each in estimates.values()]).T * (100 if is_percent else 1)
        series = Series("", np.array(places), means, marked=True, intervals=np.stack([lows, highs], 1))
        self._chart = LineChart(title, x_name, [series], unit.name + ", %" * is_percent)
        self._names = list(estimates)

    def natural_size(self) -> QSize:
        return self._chart.natural_size()

    def least_width(self) -> float:
        return self._chart.least_width()

    def height_for(self, width: float) -> float:
        return self._chart.height_for(width)

    def name_at(self, point: QPointF) -> str | None:
        """The nearest across, since a dot is hard to hit."""
        return min(self.boxes, key=lambda name: abs(self.boxes[name].center().x() - point.x()), default=None)

    def paint(self, painter: QPainter, area: QRectF, ink: Colours) -> None:
        self._chart.paint(painter, area, ink)
        boxes = (QRectF(point - QPointF(6, 6), QSize(12, 12)) for point in self._chart.last_points)
        self.boxes = dict(zip(self._names, boxes, strict=True))
        self._paint_selection(painter, ink)


def picture_of(findings: Findings, outcome: Outcome, beside: Outcome | None = None) -> Pickable:
    """All of one model's figures. Its parts have the figures' names."""
    title = findings.title + ("" if outcome.step is None else f", step {outcome.step:,}")
    measures = outcome.measures.values()
    if findings.study.kind == "pruning":
        return Curve(title, "heads off", [len(each.heads) for each in measures], outcome.estimates, BLEU)
    if any(each.place for each in measures):
        return CellGrids(title, outcome, findings.decoder_only, beside)
    return Intervals(title, outcome, beside)


def over_steps(findings: Findings, name: str) -> Pickable:
    """One figure at each checkpoint. Its parts are named by their steps."""
    estimates = findings.over_steps(name)
    unit = next(each.measures[name].unit for each in findings.outcomes if name in each.measures)
    named = {str(step): estimate for step, estimate in estimates.items()}
    return Curve(f"{name}: {findings.title}", "step", list(estimates), named, unit)


def study(findings: Findings, name: str | None = None, step: int | None = None) -> Figure:
    """Every figure. Over a run: every figure at `step`, or else the curve of the one with that `name`."""
    if findings.is_over_a_run and step is None:
        return Figure(over_steps(findings, name or findings.lead), findings.origin)
    return Figure(picture_of(findings, findings.at(step)), findings.origin)
