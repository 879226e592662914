"""A drawing is painted by the same code on screen and into a figure. Its text and its colours come from here."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Generic, Protocol, TypeVar, runtime_checkable

import numpy as np
from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QImage, QPainter, QPainterPath, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from app.widgets.parts import explained
from app.widgets.theme import Colours, colours

LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
CENTRE = Qt.AlignmentFlag.AlignCenter
_ONE_LINE = (Qt.TextFlag.TextDontClip | Qt.TextFlag.TextSingleLine).value  # as numbers, flags combine much faster
PADDING = 8
ARROWS = {Qt.Key.Key_Left: (0, -1), Qt.Key.Key_Right: (0, 1), Qt.Key.Key_Up: (-1, 0), Qt.Key.Key_Down: (1, 0)}  # y, x
_UNWRITABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")  # XML has no place for most


class Drawing(Protocol):
    def natural_size(self) -> QSize:
        """Large enough for every label."""

    def paint(self, painter: QPainter, area: QRectF, ink: Colours) -> None: ...


@runtime_checkable
class Elastic(Protocol):
    """A drawing that can be laid out for a narrow column. Both measures leave the padding out."""

    def least_width(self) -> float: ...

    def height_for(self, width: float) -> float: ...


def least_width_of(drawing: Drawing) -> float:
    return drawing.least_width() if isinstance(drawing, Elastic) else drawing.natural_size().width() - 2 * PADDING


def height_of(drawing: Drawing, width: float) -> float:
    return drawing.height_for(width) if isinstance(drawing, Elastic) else drawing.natural_size().height() - 2 * PADDING


Shown = TypeVar("Shown", bound=Drawing)


class Canvas(QWidget, Generic[Shown]):
    """Shows a drawing or, without one, says what to do next."""

    def __init__(self, name: str, placeholder: str = "") -> None:
        super().__init__()
        explained(self, name)
        self.drawing: Shown | None = None
        self.placeholder = placeholder
        self.setMinimumSize(160, 120)
        self.setMouseTracking(True)

    def show_drawing(self, drawing: Shown | None, placeholder: str | None = None) -> None:
        self.drawing = drawing
        self.placeholder = self.placeholder if placeholder is None else placeholder
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        ink = colours()
        area = QRectF(self.rect())
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QColor(ink.accent if self.hasFocus() else ink.border))
            painter.setBrush(QColor(ink.surface))
            painter.drawRoundedRect(area.adjusted(0.5, 0.5, -0.5, -0.5), 6, 6)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
            painter.setBrush(Qt.BrushStyle.NoBrush)
            if self.drawing is None:
                painter.setPen(QColor(ink.muted))
                painter.drawText(area.adjusted(24, 0, -24, 0), CENTRE | Qt.TextFlag.TextWordWrap, self.placeholder)
            else:
                painter.setClipRect(event.rect())
                self.drawing.paint(painter, area.adjusted(PADDING, PADDING, -PADDING, -PADDING), ink)


def clamped_index(index: int, count: int) -> int:
    return min(max(index, 0), count - 1)


def set_font(painter: QPainter, pixels: int, bold: bool = False) -> None:
    font = painter.font()
    font.setPixelSize(pixels)
    font.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    painter.setFont(font)


def printable(text: str) -> str:
    """With Unicode's picture of each control character, such as ␛, in its place."""
    return _UNWRITABLE.sub(lambda found: chr(0x2400 + ord(found[0])) if found[0] < " " else "\ufffd", text)


def write(painter: QPainter, box: QRectF, text: str, colour: str | QColor, align: Qt.AlignmentFlag = LEFT) -> None:
    """One line, shortened to fit."""
    painter.setPen(QColor(colour))
    shown = painter.fontMetrics().elidedText(printable(text), Qt.TextElideMode.ElideRight, round(box.width()) + 1)
    painter.drawText(box, align.value | _ONE_LINE, shown)


def write_title(painter: QPainter, area: QRectF, text: str, ink: Colours) -> None:
    """Along the top of `area`. It gets smaller before it is shortened."""
    for pixels in range(13, 8, -1):
        set_font(painter, pixels, bold=True)
        if painter.fontMetrics().horizontalAdvance(text) <= area.width():
            break
    write(painter, QRectF(area.left(), area.top(), area.width(), 17), text, ink.text)


def write_upwards(painter: QPainter, box: QRectF, text: str, colour: str) -> None:
    painter.save()
    painter.translate(box.bottomLeft())
    painter.rotate(-90)
    write(painter, QRectF(0, 0, box.height(), box.width()), text, colour, CENTRE)
    painter.restore()


def _table(*stops: str) -> np.ndarray:
    """256 opaque colours through evenly spaced `stops`."""
    channels = np.array([[int(stop[i : i + 2], 16) for i in (0, 2, 4)] for stop in stops])
    places = np.linspace(0, len(stops) - 1, 256)
    red, green, blue = (np.interp(places, range(len(stops)), each).round().astype(np.uint32) for each in channels.T)
    return np.uint32(0xFF000000) | red << 16 | green << 8 | blue


VIRIDIS = _table("440154", "472d7b", "3b528b", "2c728e", "21918c", "28ae80", "5ec962", "addc30", "fde725")
BLUE_TO_RED = _table("2166ac", "67a9cf", "d1e5f0", "f7f7f7", "fddbc7", "ef8a62", "b2182b")


def pixels(values: np.ndarray, low: float, high: float | np.ndarray, table: np.ndarray = VIRIDIS) -> np.ndarray:
    shares = np.nan_to_num((values - low) / np.maximum(high - low, 1e-12))
    return table[(shares.clip(0, 1) * 255).astype(np.uint8)]


def to_image(argb: np.ndarray) -> QImage:
    argb = np.ascontiguousarray(argb)
    return QImage(argb.data, argb.shape[1], argb.shape[0], argb.strides[0], QImage.Format.Format_ARGB32).copy()


def ink_on(argb: int) -> QColor:
    """The colour of text that can be read on this one."""
    return QColor("black" if QColor(argb).lightnessF() > 0.45 else "white")


def draw_cells(painter: QPainter, target: QRectF, image: QImage) -> None:
    """With sharp edges. In SVG and PDF they are rectangles, with one path for each colour."""
    if painter.paintEngine().type() == painter.paintEngine().Type.Raster:
        painter.drawImage(target, image)
        return
    argb = np.frombuffer(image.constBits(), np.uint32).reshape(image.height(), image.width())
    width, height = target.width() / image.width(), target.height() / image.height()
    paths: dict[int, QPainterPath] = defaultdict(QPainterPath)
    for top, bottom in _runs((argb[1:] != argb[:-1]).any(1)):
        for left, right in _runs(argb[top, 1:] != argb[top, :-1]):
            x, y = target.left() + left * width, target.top() + top * height
            paths[int(argb[top, left])].addRect(x, y, (right - left) * width, (bottom - top) * height)
    painter.save()
    for colour, path in paths.items():
        if colour:  # a gap is transparent
            painter.setPen(QPen(QColor(colour), 0.25))  # or a viewer's smoothing would show seams
            painter.setBrush(QColor(colour))
            painter.drawPath(path)
    painter.restore()


def _runs(changes: np.ndarray) -> Iterator[tuple[int, int]]:
    """The start and the end of each run of equal entries, from whether each differs from the next."""
    return pairwise([0, *(np.flatnonzero(changes) + 1).tolist(), len(changes) + 1])


def round_ticks(low: float, high: float, most: int) -> np.ndarray:
    """Multiples of 1, 2 or 5 times a power of ten."""
    rough = (high - low) / most
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    return np.arange(math.ceil(low / step), math.floor(high / step) + 1) * step


def metrics(pixels: int) -> QFontMetricsF:
    font = QFont()
    font.setPixelSize(pixels)
    return QFontMetricsF(font)
