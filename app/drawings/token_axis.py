"""A row of token labels along one side of a drawing.

A column's label lies flat if its cell is wide enough, and else stands upright. Slanted, it would lie over the next.
"""

import math
from collections.abc import Sequence
from functools import cached_property

from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter

from app.drawings.canvas import CENTRE, LEFT, RIGHT, metrics, printable, round_ticks, set_font, write
from app.widgets.theme import Colours, tinted

LABEL_PIXELS = 12
_SMALLEST_LABEL_PIXELS = 9
# The least room in which a token gets its label. With less for each, the axis scrolls.
READABLE_ROW = 10
READABLE_COLUMN = 14
_WIDEST = 110
_FLAT = 16.0  # the height of a label
_LINE_HEIGHT = 1.4  # in font sizes, down to the foot of ▁
_NARROWEST_VECTOR = 200
TICK = 4


class TokenAxis:
    """All in the painter's coordinates. The part in sight begins at `edge` and is `length` long.

    Each token's cell is `cell` long. The first begins at `start`, which lies before `edge` once the user has panned.
    """

    least_cell: float = READABLE_COLUMN  # as a column

    def __init__(self, labels: Sequence[str]) -> None:
        self.labels = labels
        self.edge = 0.0
        self.start = 0.0
        self.cell = 1.0
        self.length = 1.0
        self.is_upright = False  # its labels
        self.depth = _FLAT  # how far they reach from the cells
        self.scroll_bar = QRectF()  # empty while all is in sight
        self._longest = sorted(map(printable, labels), key=len)[-8:]

    @property
    def overflows(self) -> bool:
        return self.cell * len(self.labels) > self.length + 0.5

    @cached_property
    def label_width(self) -> float:
        """With room for the marked one, which is bold."""
        return min(_WIDEST, 1.1 * max(map(metrics(LABEL_PIXELS).horizontalAdvance, self._longest)) + 2)

    def turn_for(self, cell: float, most_depth: float) -> float:
        """Chooses how the labels of columns of this width stand. Returns the height that they and their ticks take."""
        self.is_upright = cell < self.label_width
        self.depth = min(self.label_width, most_depth) if self.is_upright else _FLAT
        return self.depth + TICK + 2

    def place(self, edge: float, room: float, cell: float, pan: float, wanted: int | None = None) -> float:
        """Lay the cells out from `edge`, `pan` cells along. Returns `pan`, within bounds and with `wanted` in sight."""
        self.cell = cell
        self.length = min(room, cell * len(self.labels))
        if wanted is not None and not 0 <= wanted + 0.5 - pan <= self.length / cell:
            pan = wanted + 0.5 - self.length / cell / 2
        pan = max(0.0, min(pan, len(self.labels) - self.length / cell))
        self.edge = edge
        self.start = edge - pan * cell
        return pan

    def index_at(self, position: float) -> int | None:
        if not self.edge <= position < self.edge + self.length:
            return None
        return min(int((position - self.start) / self.cell), len(self.labels) - 1)

    def visible(self) -> range:
        first = int((self.edge - self.start) / self.cell)
        return range(first, min(len(self.labels), math.ceil((self.edge + self.length - self.start) / self.cell)))

    def middle(self, index: int) -> float:
        return self.start + (index + 0.5) * self.cell

    def paint_beside(self, painter: QPainter, edge: float, width: float, ink: Colours, marked: int | None) -> None:
        """On the left of cells that begin at `edge`."""
        for index in self._labelled(READABLE_ROW, marked):
            middle = self.middle(index)
            box = QRectF(edge - TICK - 2 - width, middle - _FLAT / 2, width, _FLAT)
            write(painter, box, self.labels[index], self._style(painter, ink, index == marked), RIGHT)
            painter.drawLine(QLineF(edge - TICK + 1, middle, edge, middle))

    def paint_across(
        self, painter: QPainter, edge: float, ink: Colours, marked: int | None, above: bool = True
    ) -> None:
        """Above or below cells that end at `edge`."""
        away = -1 if above else 1
        # Upright labels get smaller, before they are shortened.
        shrunk = min(LABEL_PIXELS * self.depth / self.label_width, self.cell / _LINE_HEIGHT)
        pixels = int(shrunk) if self.is_upright else LABEL_PIXELS
        for index in self._labelled(READABLE_COLUMN, marked):
            colour = self._style(painter, ink, index == marked, max(pixels, _SMALLEST_LABEL_PIXELS + 1))
            painter.save()
            painter.translate(self.middle(index), edge + away * (TICK + 2 + self.depth / 2))
            painter.rotate(-90 * self.is_upright)
            length = self.depth if self.is_upright else max(self.cell, self.label_width)
            align = (LEFT if above else RIGHT) if self.is_upright else CENTRE
            write(painter, QRectF(-length / 2, -_FLAT / 2, length, _FLAT), self.labels[index], colour, align)
            painter.restore()
            painter.setPen(QColor(colour))
            painter.drawLine(QLineF(self.middle(index), edge, self.middle(index), edge + away * TICK))

    def paint_scroll_bar(self, painter: QPainter, track: QRectF, ink: Colours) -> None:
        self.scroll_bar = track if self.overflows else QRectF()
        if not self.overflows:
            return
        whole = self.cell * len(self.labels)
        before = self.length * (self.edge - self.start) / whole
        after = self.length - before - self.length * self.length / whole
        is_upright = track.height() > track.width()
        handle = track.adjusted(0, before, 0, -after) if is_upright else track.adjusted(before, 0, -after, 0)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        for box, opacity in ((track, 0.18), (handle, 0.75)):
            painter.setBrush(tinted(ink.muted, opacity))
            painter.drawRoundedRect(box, 3, 3)
        painter.restore()

    def _labelled(self, room: float, marked: int | None) -> list[int]:
        """All in sight. Only in an overview that the user has zoomed out to is it every nth, and the marked one."""
        every = math.ceil(room / self.cell - 1e-6)
        inside = [i for i in self.visible() if self.edge <= self.middle(i) <= self.edge + self.length]
        return [i for i in inside if i == marked or (i % every == 0 and (marked is None or abs(i - marked) >= every))]

    def _style(self, painter: QPainter, ink: Colours, marked: bool, most_pixels: int = LABEL_PIXELS) -> str:
        set_font(painter, max(_SMALLEST_LABEL_PIXELS, min(most_pixels, int(self.cell) - 1)), bold=marked)
        return ink.accent if marked else ink.text


class NumberAxis(TokenAxis):
    """A vector's dimensions, which may be narrower than a pixel. Only round numbers get a label."""

    def __init__(self, labels: Sequence[str]) -> None:
        super().__init__(labels)
        self.least_cell = min(READABLE_COLUMN, _NARROWEST_VECTOR / len(labels))

    def turn_for(self, cell: float, most_depth: float) -> float:
        return super().turn_for(math.inf, most_depth)

    def _labelled(self, room: float, marked: int | None) -> list[int]:
        seen = self.visible()
        ticks = round_ticks(seen.start, seen.stop, max(2, int(self.length / 50)))
        return [int(tick) for tick in ticks if tick % 1 == 0 and tick < seen.stop]

    def _style(self, painter: QPainter, ink: Colours, marked: bool, most_pixels: int = LABEL_PIXELS) -> str:
        set_font(painter, LABEL_PIXELS - 1)
        return ink.muted
