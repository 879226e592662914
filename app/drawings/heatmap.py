"""One matrix, large: as a heatmap, or as lines between tokens."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from app.drawings.canvas import (
    BLUE_TO_RED,
    CENTRE,
    PADDING,
    RIGHT,
    VIRIDIS,
    draw_cells,
    ink_on,
    pixels,
    round_ticks,
    set_font,
    to_image,
    write,
    write_title,
    write_upwards,
)
from app.drawings.token_axis import READABLE_COLUMN, READABLE_ROW, TICK, TokenAxis
from app.widgets.theme import Colours, tinted
from engine.inspection.maps import Matrix

RowColumn = tuple[int | None, int | None]  # row, column
LINE = 17  # the height of a line of text
SCROLL_BAR = 6  # its thickness
_LEGEND = 56  # its width, with a scroll bar's
_LARGEST_CELL = (96, 72)  # width, height
_NUMBERED_CELL = 34  # wide enough for a weight
_MOST_LINES = 1200
_FAINTEST_LINE = 0.03  # as a share of the largest weight


@dataclass
class Viewport:
    zoom: float = 1.0  # as much as fits with every label. Below 1 is an overview
    pan_x: float = 0.0  # in cells
    pan_y: float = 0.0
    wanted: RowColumn = None, None  # a cell that the next paint brings into sight


class MatrixDrawing:
    """The values, the two axes, and what is marked."""

    def __init__(self, shown: Matrix) -> None:
        self.shown = shown
        self.values = np.nan_to_num(shown.values)
        self.rows = TokenAxis(shown.rows)
        self.columns = TokenAxis(shown.columns)
        self.high = max(shown.high or shown.largest, 0.01)  # where the colours end
        self.viewport = Viewport()
        self.least_zoom = 1.0  # which shows all of it, as last painted
        self.marked: RowColumn = None, None

    def natural_size(self) -> QSize:
        raise NotImplementedError

    def cell_at(self, point: QPointF) -> RowColumn:
        raise NotImplementedError

    def paint(self, painter: QPainter, area: QRectF, ink: Colours) -> None:
        raise NotImplementedError

    def describe(self, cell: RowColumn) -> str:
        """The value in a cell or, given only a row or a column, the largest in that."""
        row, column = cell
        if row is None and column is None:
            return ""
        if column is None:
            column = int(self.values[row].argmax())
        if row is None:
            row = int(self.values[:, column].argmax())
        value = self.shown.values[row, column]
        number = "no number here" if np.isnan(value) else format(value, "+.3f" if self.shown.is_signed else ".3f")
        return f"{self.shown.rows[row]}  →  {self.shown.columns[column]}    {number}"

    def _zoomed(self, fitting: float, readable: float) -> float:
        """A length, from the one that fits and the least that has room for labels."""
        return max(fitting, max(fitting, readable) * self.viewport.zoom)

    def _heading(self, painter: QPainter, area: QRectF, ink: Colours) -> QRectF:
        """Paints the title, and returns the room below it."""
        write_title(painter, area, self.shown.title, ink)
        return area.adjusted(0, LINE, 0, 0)


class Heatmap(MatrixDrawing):
    """A place with no number is crossed out."""

    def __init__(self, shown: Matrix) -> None:
        super().__init__(shown)
        self._table = BLUE_TO_RED if shown.is_signed else VIRIDIS
        self._low = -self.high if shown.is_signed else 0.0
        self._pixels = pixels(self.values, self._low, self.high, self._table)
        self._image = to_image(self._pixels)

    def natural_size(self) -> QSize:
        cell = (24 if max(self.values.shape) < 40 else 15) * self.columns.least_cell / READABLE_COLUMN
        least = 380 if self.columns.least_cell == READABLE_COLUMN else 640  # a vector has many thin columns
        width = max(least, self._margins + cell * len(self.shown.columns))
        return QSize(math.ceil(width) + 2 * PADDING, math.ceil(self.height_for(width)) + 2 * PADDING)

    def least_width(self) -> float:
        return max(240, self._margins + self.columns.least_cell * len(self.shown.columns) + 1)

    def height_for(self, width: float) -> float:
        cell = (width - self._margins) / len(self.shown.columns)
        labels = self.columns.turn_for(min(cell, _LARGEST_CELL[0]), math.inf)
        return 2 * LINE + labels + min(max(cell, READABLE_ROW + 4), 24) * len(self.shown.rows) + 1

    @property
    def _margins(self) -> float:
        return LINE + self.rows.label_width + TICK + 2 + _LEGEND

    def cell_at(self, point: QPointF) -> RowColumn:
        row = self.rows.index_at(point.y())
        column = self.columns.index_at(point.x())
        is_past = point.x() >= self.columns.edge + self.columns.length or point.y() >= self.rows.edge + self.rows.length
        return (None, None) if is_past else (row, column)

    def paint(self, painter: QPainter, area: QRectF, ink: Colours) -> None:
        rows = self.rows
        columns = self.columns
        count_y, count_x = self.values.shape
        below = self._heading(painter, area, ink)
        row_width = min(rows.label_width, max(below.width() / 4, rows.label_width + below.width() - self.least_width()))
        room = below.adjusted(LINE + row_width + TICK + 2, 0, -_LEGEND, 0)
        if room.width() < 10:
            return
        widest = min(self._zoomed(room.width() / count_x, self.columns.least_cell), _LARGEST_CELL[0])
        spare = below.height() - LINE - TICK - 2 - count_y * (READABLE_ROW + 3)
        room.adjust(0, columns.turn_for(widest, max(below.height() / 5, spare)), 0, 0)
        is_short = room.height() - LINE < count_y * (READABLE_ROW + 3)  # then the axes' names give way to the rows
        room.adjust(0, 0, 0, 0 if is_short else -LINE)
        if self._zoomed(room.width(), count_x * self.columns.least_cell) > room.width():
            room.adjust(0, 0, 0, -SCROLL_BAR - 2)
        if room.height() < READABLE_ROW:
            return
        plot = self._lay_out(room)

        painter.save()
        painter.setClipRect(plot, Qt.ClipOperation.IntersectClip)
        cells = QRectF(columns.start, rows.start, columns.cell * count_x, rows.cell * count_y)
        draw_cells(painter, cells, self._image)
        if columns.cell >= 30 and rows.cell >= 14:
            self._numbers(painter)
        self._cross_out_missing(painter, ink)
        self._outline(painter, plot)
        painter.restore()
        rows.paint_beside(painter, plot.left(), row_width, ink, self.marked[0])
        columns.paint_across(painter, plot.top(), ink, self.marked[1])
        rows.paint_scroll_bar(painter, QRectF(plot.right() + 2, plot.top(), SCROLL_BAR, plot.height()), ink)
        columns.paint_scroll_bar(painter, QRectF(plot.left(), plot.bottom() + 2, plot.width(), SCROLL_BAR), ink)
        if is_short:
            self._name_axes_in_heading(painter, area, ink)
        else:
            self._name_axes(painter, plot, row_width, ink)
        self._legend(
            painter, QRectF(plot.right() + 14, plot.top(), 10, min(max(plot.height(), 60), room.height())), ink
        )

    def _lay_out(self, room: QRectF) -> QRectF:
        """Places both axes, and returns the part of `room` that has cells."""
        view = self.viewport
        count_y, count_x = self.values.shape
        fitting_x = room.width() / count_x
        fitting_y = room.height() / count_y
        self.least_zoom = min(1, fitting_x / self.columns.least_cell, fitting_y / READABLE_ROW)
        height = min(self._zoomed(fitting_y, READABLE_ROW), _LARGEST_CELL[1])
        # Cells stay near square, but take the width that their labels and numbers need.
        needed = max(1.5 * height, _NUMBERED_CELL, 0 if self.columns.is_upright else self.columns.label_width)
        width = min(self._zoomed(fitting_x, self.columns.least_cell), _LARGEST_CELL[0], needed)
        left = room.left() + max(0.0, room.width() - width * count_x) / 2
        view.pan_x = self.columns.place(left, room.width(), width, view.pan_x, view.wanted[1])
        view.pan_y = self.rows.place(room.top(), room.height(), height, view.pan_y, view.wanted[0])
        view.wanted = None, None
        return QRectF(self.columns.edge, self.rows.edge, self.columns.length, self.rows.length)

    def _name_axes(self, painter: QPainter, plot: QRectF, row_width: float, ink: Colours) -> None:
        set_font(painter, 11)
        row_name, column_name = self.shown.axes
        beside = QRectF(plot.left() - row_width - 6 - LINE, plot.center().y() - 90, LINE - 3, 180)
        if painter.fontMetrics().horizontalAdvance(row_name) < plot.height() + 2 * LINE:  # or it would be clipped
            write_upwards(painter, beside, row_name, ink.muted)
        top = max(plot.bottom(), self.columns.scroll_bar.bottom()) + 3
        write(painter, QRectF(plot.center().x() - 150, top, 300, LINE - 3), column_name, ink.muted, CENTRE)

    def _name_axes_in_heading(self, painter: QPainter, area: QRectF, ink: Colours) -> None:
        set_font(painter, 13, bold=True)
        room = area.width() - painter.fontMetrics().horizontalAdvance(self.shown.title) - LINE
        set_font(painter, 11)
        names = "Rows: {}. Columns: {}.".format(*self.shown.axes)
        if painter.fontMetrics().horizontalAdvance(names) < room:
            write(painter, QRectF(area.left(), area.top(), area.width(), LINE), names, ink.muted, RIGHT)

    def _cells_in_sight(self, is_wanted: np.ndarray) -> Iterator[tuple[tuple[int, int], QRectF]]:
        """Each one's place and box, of those that `is_wanted` [row, column] marks."""
        rows, columns = self.rows, self.columns
        first = rows.visible().start, columns.visible().start
        found = np.argwhere(is_wanted[first[0] : rows.visible().stop, first[1] : columns.visible().stop]) + first
        for row, column in found.tolist():
            left, top = columns.start + column * columns.cell, rows.start + row * rows.cell
            yield (row, column), QRectF(left, top, columns.cell, rows.cell)

    def _numbers(self, painter: QPainter) -> None:
        set_font(painter, 10)
        for cell, box in self._cells_in_sight(np.abs(self.values) >= max(0.1 * self.high, 0.005)):
            write(painter, box, f"{self.values[cell]:.2f}", ink_on(int(self._pixels[cell])), CENTRE)

    def _cross_out_missing(self, painter: QPainter, ink: Colours) -> None:
        painter.setPen(QColor(ink.faint))
        for _, box in self._cells_in_sight(np.isnan(self.shown.values)):
            painter.drawLine(box.bottomLeft(), box.topRight())

    def _outline(self, painter: QPainter, plot: QRectF) -> None:
        row, column = self.marked
        colour = "black" if self.shown.is_signed else "white"
        if self.shown.divider is not None:
            left = self.columns.start + self.shown.divider * self.columns.cell
            painter.setPen(QPen(QColor(colour), 1.5))
            painter.drawLine(QLineF(left, plot.top(), left, plot.bottom()))
        painter.setPen(QPen(tinted(colour, 0.7), 1))
        if row is not None:
            painter.drawRect(
                QRectF(plot.left() - 1, self.rows.start + row * self.rows.cell, plot.width() + 2, self.rows.cell)
            )
        if column is not None:
            left = self.columns.start + column * self.columns.cell
            painter.drawRect(QRectF(left, plot.top() - 1, self.columns.cell, plot.height() + 2))

    def _legend(self, painter: QPainter, bar: QRectF, ink: Colours) -> None:
        draw_cells(painter, bar, to_image(self._table[::-1, None]))
        set_font(painter, 10)
        for tick in round_ticks(self._low, self.high, min(max(3, int(bar.height() / 24)), 6)).tolist():
            level = bar.bottom() - bar.height() * (tick - self._low) / (self.high - self._low)
            write(painter, QRectF(bar.right() + 5, level - 7, 34, 14), f"{tick:zg}".replace("-", "−"), ink.muted)
            painter.drawLine(QLineF(bar.right(), level, bar.right() + 3, level))


class Lines(MatrixDrawing):
    """The rows' tokens run along the top, and what they look at along the bottom."""

    _middle = 0.0

    def natural_size(self) -> QSize:
        return QSize(max(420, max(self.values.shape) * 30 + 120), 400)

    def least_width(self) -> float:
        return max(300, READABLE_COLUMN * max(self.values.shape) + 1)

    def height_for(self, width: float) -> float:
        return 300

    def cell_at(self, point: QPointF) -> RowColumn:
        if point.y() < self._middle:
            return self.rows.index_at(point.x()), None
        return None, self.columns.index_at(point.x())

    def paint(self, painter: QPainter, area: QRectF, ink: Colours) -> None:
        area = self._heading(painter, area, ink)
        view = self.viewport
        readable = READABLE_COLUMN * max(self.values.shape)
        self.least_zoom = min(1, area.width() / readable)
        length = self._zoomed(area.width(), readable)
        above, below = (
            axis.turn_for(length / len(axis.labels), area.height() / 4) for axis in (self.rows, self.columns)
        )
        has_room = area.height() > 12 * LINE  # for a second line of legend
        room = area.adjusted(0, above, 0, -below - LINE * (1 + has_room))
        if length > room.width():
            room.adjust(0, 0, 0, -SCROLL_BAR)
        if room.width() < 10 or room.height() < 10:
            return
        self._middle = room.center().y()
        cell = length / len(self.shown.columns)
        view.pan_x = self.columns.place(room.left(), room.width(), cell, view.pan_x, view.wanted[1])
        view.wanted = None, None
        pan = view.pan_x * len(self.shown.rows) / len(self.shown.columns)
        self.rows.place(room.left(), room.width(), length / len(self.shown.rows), pan)

        painter.save()
        painter.setClipRect(room, Qt.ClipOperation.IntersectClip)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        strongest = np.argsort(-self.values, axis=None)[:_MOST_LINES]
        for row, column in zip(*np.unravel_index(strongest, self.values.shape), strict=True):
            share = float(self.values[row, column]) / self.high
            if share < _FAINTEST_LINE:
                break
            focused = self.marked == (None, None) or row == self.marked[0] or column == self.marked[1]
            painter.setPen(QPen(tinted(ink.accent, share * (1 if focused else 0.25)), 1 + 1.5 * share))
            painter.drawLine(
                QLineF(self.rows.middle(int(row)), room.top(), self.columns.middle(int(column)), room.bottom())
            )
        painter.restore()
        self.rows.paint_across(painter, room.top(), ink, self.marked[0])
        self.columns.paint_across(painter, room.bottom(), ink, self.marked[1], above=False)
        track = QRectF(room.left(), room.bottom() + below + 1, room.width(), SCROLL_BAR)
        self.columns.paint_scroll_bar(painter, track, ink)
        self._legend(painter, QRectF(area.left(), area.bottom() - LINE + 3, area.width(), LINE - 3), ink)
        if has_room:
            line = QRectF(area.left(), area.bottom() - 2 * LINE + 5, area.width(), LINE - 3)
            write(painter, line, f"Top: {self.shown.axes[0]}", ink.muted)

    def _legend(self, painter: QPainter, line: QRectF, ink: Colours) -> None:
        set_font(painter, 11)
        write(painter, line.adjusted(0, 0, -110, 0), f"Bottom: {self.shown.axes[1]}", ink.muted)
        write(painter, line.adjusted(0, 0, -98, 0), "0", ink.muted, RIGHT)
        write(painter, line, f"{self.high:.2f}", ink.muted, RIGHT)
        for step in range(8):
            painter.fillRect(
                QRectF(line.right() - 94 + 8 * step, line.top() + 4, 8, 6), tinted(ink.accent, (step + 1) / 8)
            )
