"""A row of token labels along one side of a drawing."""

import math
from collections.abc import Sequence

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter

from app.drawings.canvas import LEFT, RIGHT, printable, set_font, write
from app.widgets.theme import Colours, tinted

LABEL_PIXELS = 12
_SMALLEST_LABEL_PIXELS = 9
# The least room in which a token gets its label. With less for each, the axis scrolls.
READABLE_ROW = 10
READABLE_COLUMN = 13
_STEEPEST = 50  # degrees
_FLATTEST = 25
_WIDEST = 110


class TokenAxis:
    """All in the painter's coordinates. The part in sight begins at `edge` and is `length` long.

    Each token's cell is `cell` long. The first begins at `start`, which lies before `edge` once the user has panned.
    """

    def __init__(self, labels: Sequence[str]) -> None:
        self.labels = labels
        self.edge = 0.0
        self.start = 0.0
        self.cell = 1.0
        self.length = 1.0
        self.slant = _STEEPEST
        self.scroll_bar = QRectF()  # empty while all is in sight
        self._longest = sorted(map(printable, labels), key=len)[-4:]

    @property
    def overflows(self) -> bool:
        return self.cell * len(self.labels) > self.length + 0.5

    def label_width(self, painter: QPainter) -> float:
        set_font(painter, LABEL_PIXELS, bold=True)
        return min(_WIDEST, max(map(painter.fontMetrics().horizontalAdvance, self._longest)) + 2)

    def flatten(self, cell: float) -> None:
        """Slants the labels no more than cells of this width need, to save height."""
        needed = math.degrees(math.asin(min(1, (LABEL_PIXELS + 2) / cell)))
        self.slant = round(min(max(needed, _FLATTEST), _STEEPEST))

    def slanted_extent(self, width: float) -> tuple[float, float]:
        """How far a slanted label of this width reaches sideways and upwards."""
        angle = math.radians(self.slant)
        return (width + 4) * math.cos(angle), (width + 4) * math.sin(angle) + 9

    def width_within(self, height: float) -> float:
        """Of a slanted label that may reach so far upwards."""
        return height / math.sin(math.radians(self.slant))

    def place(self, edge: float, room: float, cell: float, pan: float) -> float:
        """Lay the cells out from `edge`, `pan` cells along. Returns `pan`, kept within bounds."""
        self.cell = cell
        self.length = min(room, cell * len(self.labels))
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

    def paint_beside(
        self,
        painter: QPainter,
        left: float,
        width: float,
        ink: Colours,
        marked: int | None,
        on_left: bool = True,
    ) -> None:
        for index in self._labelled(READABLE_ROW, marked):
            box = QRectF(left, self.middle(index) - 8, width, 16)
            write(
                painter,
                box,
                self.labels[index],
                self._style(painter, ink, index == marked),
                RIGHT if on_left else LEFT,
            )

    def paint_slanted(
        self,
        painter: QPainter,
        level: float,
        width: float,
        ink: Colours,
        marked: int | None,
        above: bool = True,
    ) -> None:
        pixels = int(LABEL_PIXELS * width / self.label_width(painter))  # smaller, before they are shortened
        for index in self._labelled(READABLE_COLUMN, marked):
            colour = self._style(painter, ink, index == marked, max(pixels, _SMALLEST_LABEL_PIXELS + 1))
            painter.save()
            painter.translate(self.middle(index), level)
            painter.rotate(-self.slant)
            write(
                painter,
                QRectF(4 if above else -4 - width, -8, width, 16),
                self.labels[index],
                colour,
                LEFT if above else RIGHT,
            )
            painter.restore()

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
