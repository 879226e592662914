"""What the heatmap and the lines of one head share."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSize
from PySide6.QtGui import QPainter

from app.drawings.token_axis import TokenAxis
from app.widgets.canvas import set_font, write
from app.widgets.theme import Colours
from engine.inspection.maps import AttentionMap

Cell = tuple[int | None, int | None]  # row, column
LINE = 17  # the height of a line of text
SCROLL_BAR = 6  # its thickness


@dataclass
class Viewport:
    zoom: float = 1.0  # as much as fits with every label. Below 1 is an overview
    pan_x: float = 0.0  # in cells
    pan_y: float = 0.0


class HeadDrawing:
    """The weights, the two axes, and what is marked."""

    def __init__(
        self, shown: AttentionMap, layer: int, head: int | None, title: str = "", signed: bool = False, high: float = 0
    ) -> None:
        self.shown = shown
        self.weights = shown.head(layer, head)
        self.signed = signed
        self.title = title or shown.title(layer, head)
        self.rows = TokenAxis(shown.rows)
        self.columns = TokenAxis(shown.columns)
        self.high = max(float(np.abs(self.weights).max()), high, 0.01)
        self.viewport = Viewport()
        self.least_zoom = 1.0  # which shows all of it, as last painted
        self.marked: Cell = None, None

    def natural_size(self) -> QSize:
        raise NotImplementedError

    def cell_at(self, point: QPointF) -> Cell:
        raise NotImplementedError

    def paint(self, painter: QPainter, area: QRectF, ink: Colours) -> None:
        raise NotImplementedError

    def describe(self, cell: Cell) -> str:
        """The weight in a cell or, given only a row or a column, the largest weight in that."""
        row, column = cell
        if row is None and column is None:
            return ""
        if column is None:
            column = int(self.weights[row].argmax())
        if row is None:
            row = int(self.weights[:, column].argmax())
        weight = format(self.weights[row, column], "+.3f" if self.signed else ".3f")
        return f"{self.shown.rows[row]}  →  {self.shown.columns[column]}    {weight}"

    def _zoomed(self, fitting: float, readable: float) -> float:
        """A length, from the one that fits and the least that has room for labels."""
        return max(fitting, max(fitting, readable) * self.viewport.zoom)

    def _heading(self, painter: QPainter, area: QRectF, ink: Colours) -> QRectF:
        """Paints the title, and returns the room below it."""
        set_font(painter, 13, bold=True)
        write(painter, QRectF(area.left(), area.top(), area.width(), LINE), self.title, ink.text)
        return area.adjusted(0, LINE, 0, 0)
