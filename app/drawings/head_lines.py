"""One head, large, as lines between tokens."""

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QPainter, QPen

from app.drawings.head_drawing import LINE, SCROLL_BAR, Cell, HeadDrawing
from app.drawings.token_axis import READABLE_COLUMN
from app.widgets.canvas import RIGHT, set_font, write
from app.widgets.theme import Colours, tinted
from engine.inspection.maps import AXES

_MOST_LINES = 1200
_FAINTEST_LINE = 0.03  # as a share of the largest weight


class Lines(HeadDrawing):
    """The rows' tokens run along the top, and what they look at along the bottom."""

    _middle = 0.0

    def natural_size(self) -> QSize:
        return QSize(max(420, max(self.weights.shape) * 30 + 120), 400)

    def cell_at(self, point: QPointF) -> Cell:
        if point.y() < self._middle:
            return self.rows.index_at(point.x()), None
        return None, self.columns.index_at(point.x())

    def paint(self, painter: QPainter, area: QRectF, ink: Colours) -> None:
        area = self._heading(painter, area, ink)
        view = self.viewport
        axes = self.rows, self.columns
        for axis in axes:
            axis.flatten(area.width() / (len(axis.labels) + 4))
        widths = [min(axis.label_width(painter), axis.width_within(area.height() / 5)) for axis in axes]
        right, above = self.rows.slanted_extent(widths[0])
        left, below = self.columns.slanted_extent(widths[1])
        room = area.adjusted(left, above, -right, -below - LINE)
        readable = READABLE_COLUMN * max(self.weights.shape)
        self.least_zoom = min(1, room.width() / readable)
        length = self._zoomed(room.width(), readable)
        if length > room.width():
            room.adjust(0, 0, 0, -SCROLL_BAR)
        if room.width() < 10 or room.height() < 10:
            return
        self._middle = room.center().y()
        view.pan_x = self.columns.place(room.left(), room.width(), length / len(self.shown.columns), view.pan_x)
        pan = view.pan_x * len(self.shown.rows) / len(self.shown.columns)
        self.rows.place(room.left(), room.width(), length / len(self.shown.rows), pan)

        painter.save()
        painter.setClipRect(room, Qt.ClipOperation.IntersectClip)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        strongest = np.argsort(-self.weights, axis=None)[:_MOST_LINES]
        for row, column in zip(*np.unravel_index(strongest, self.weights.shape), strict=True):
            share = float(self.weights[row, column]) / self.high
            if share < _FAINTEST_LINE:
                break
            focused = self.marked == (None, None) or row == self.marked[0] or column == self.marked[1]
            painter.setPen(QPen(tinted(ink.accent, share * (1 if focused else 0.25)), 1 + 1.5 * share))
            painter.drawLine(
                QLineF(self.rows.middle(int(row)), room.top(), self.columns.middle(int(column)), room.bottom())
            )
        painter.restore()
        self.rows.paint_slanted(painter, room.top() - 4, widths[0], ink, self.marked[0])
        self.columns.paint_slanted(painter, room.bottom() + 2, widths[1], ink, self.marked[1], above=False)
        track = QRectF(room.left(), room.bottom() + below + 1, room.width(), SCROLL_BAR)
        self.columns.paint_scroll_bar(painter, track, ink)
        self._legend(painter, QRectF(area.left(), area.bottom() - LINE + 3, area.width(), LINE - 3), ink)

    def _legend(self, painter: QPainter, line: QRectF, ink: Colours) -> None:
        set_font(painter, 11)
        write(
            painter,
            line.adjusted(0, 0, -130, 0),
            "Top: {}. Bottom: {}.".format(*AXES[self.shown.kind]),
            ink.muted,
        )
        write(painter, line.adjusted(0, 0, -98, 0), "0", ink.muted, RIGHT)
        write(painter, line, f"{self.high:.2f}", ink.muted, RIGHT)
        for step in range(8):
            painter.fillRect(
                QRectF(line.right() - 94 + 8 * step, line.top() + 4, 8, 6), tinted(ink.accent, (step + 1) / 8)
            )
