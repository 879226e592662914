"""Every head of a kind as a thumbnail: layers down, heads across, and each layer's mean."""

from collections.abc import Collection

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QImage, QKeyEvent, QMouseEvent, QPainter, QPen

from app.drawings.canvas import (
    ARROWS,
    CENTRE,
    Canvas,
    clamped_index,
    draw_cells,
    pixels,
    set_font,
    to_image,
    write,
    write_upwards,
)
from app.widgets.parts import scrolling
from app.widgets.theme import Colours, tinted
from engine.inspection.maps import AttentionMap
from engine.models.config import Head

LayerHead = tuple[int, int | None]  # layer, head; None is the mean
_LEFT = 32
_TOP = 30
_GAP = 3
_LARGEST = 150
_ALWAYS_IN_SIGHT = 12  # layers. A deeper model scrolls
_LEAST_ROW = 20
_NUMBERED = 24  # wide enough for a head's number, and for "mean" to stand clear of the last


class GridDrawing:
    def __init__(self, shown: AttentionMap, off: Collection[Head] = ()) -> None:
        self.shown = shown
        self.off = off
        self.layers, self.heads = shown.weights.shape[:2]
        self.columns = self.heads + (self.heads > 1)
        self.selected: LayerHead | None = None
        self._origin = QPointF()
        self._step = (1, 1)  # from one thumbnail to the next, across and down
        self._image: QImage | None = None

    def natural_size(self) -> QSize:
        return QSize(_LEFT + 96 * self.columns + 20, _TOP + 96 * self.layers + 20)

    def least_width(self) -> float:
        return _LEFT + _NUMBERED * self.columns

    def height_for(self, width: float) -> float:
        return _TOP + min((width - _LEFT + _GAP) // self.columns, _LARGEST) * self.layers

    def place_at(self, point: QPointF) -> LayerHead | None:
        inside = point - self._origin
        layer = int(inside.y() // self._step[1])
        column = int(inside.x() // self._step[0])
        return self.place(layer, column) if 0 <= layer < self.layers and 0 <= column < self.columns else None

    def place(self, layer: int, column: int) -> LayerHead:
        return layer, column if column < self.heads else None

    def box(self, layer: int, head: int | None) -> QRectF:
        width, height = self._step
        column = self.columns - 1 if head is None else head
        return QRectF(self._origin.x() + column * width, self._origin.y() + layer * height, width - _GAP, height - _GAP)

    def paint(self, painter: QPainter, area: QRectF, ink: Colours) -> None:
        room = area.adjusted(_LEFT, _TOP, _GAP, _GAP)
        width = min(room.width() // self.columns, _LARGEST)
        height = min(room.height() // self.layers, _LARGEST)
        self._step = (
            int(max(_GAP + 1, min(width, max(1.5 * height, _NUMBERED)))),
            int(max(_GAP + 1, min(height, 1.5 * width))),
        )
        size = QSize(self._step[0] * self.columns, self._step[1] * self.layers)
        self._origin = QPointF(int(room.left() + (room.width() - size.width()) / 2), int(room.top()))
        grid = QRectF(self._origin, size)
        scale = max(1, round(painter.deviceTransform().m11()))
        if self._image is None or self._image.size() != size * scale:
            self._image = self._thumbnails(scale)
        if QColor(ink.surface).lightnessF() < 0.5:  # in the dark theme, the gaps would be as dark as the maps
            painter.fillRect(grid.adjusted(-1, -1, 1 - _GAP, 1 - _GAP), tinted(ink.muted, 0.55))
        draw_cells(painter, grid, self._image)

        set_font(painter, 11)
        heading = f"{self.shown.name}, by head (yellow is its largest weight)"
        heading = heading if painter.fontMetrics().horizontalAdvance(heading) < grid.width() else "head"
        write(painter, QRectF(grid.left(), area.top(), grid.width(), 14), heading, ink.muted, CENTRE)
        write_upwards(painter, QRectF(grid.left() - _LEFT, grid.center().y() - 40, 14, 80), "layer", ink.muted)
        set_font(painter, 11 if self._step[0] > _NUMBERED else 9)
        for column in range(self.columns):
            head = self.place(0, column)[1]
            box = self.box(0, head)
            # A narrow grid's "mean" begins at its column, to stay clear of the last number.
            left = box.left() - 4 if head is None and box.width() < _NUMBERED else box.center().x() - 15
            name = "mean" if head is None else str(head)
            write(painter, QRectF(left, box.top() - 16, 30, 14), name, ink.text, CENTRE)
        set_font(painter, min(11, max(8, self._step[1] - 1)))
        for layer in range(self.layers):
            box = self.box(layer, 0)
            write(painter, QRectF(box.left() - 20, box.top(), 18, box.height()), str(layer), ink.text, CENTRE)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for kind, layer, head in self.off:
            if kind == self.shown.kind:
                box = self.box(layer, head)
                painter.fillRect(box, tinted(ink.surface, 0.75))
                painter.setPen(QPen(QColor(ink.error), 2))
                painter.drawLines([QLineF(box.topLeft(), box.bottomRight()), QLineF(box.bottomLeft(), box.topRight())])
        if self.selected is not None:
            painter.setPen(QPen(QColor(ink.series[1]), 3))
            painter.drawRect(self.box(*self.selected).adjusted(-0.5, -0.5, 0.5, 0.5))

    def _thumbnails(self, scale: int) -> QImage:
        """All in one image, each on the scale of its own largest weight."""
        weights = self.shown.weights  # [layer, head, row, column]
        if self.heads > 1:
            weights = np.concatenate([weights, weights.mean(1, keepdims=True)], 1)
        width, height = ((step - _GAP) * scale for step in self._step)
        # Where tokens outnumber pixels, a pixel shows their largest weight, so that no peak is lost.
        weights = _resample(_resample(weights, 2, height), 3, width)
        cells = pixels(weights, 0, weights.max((2, 3), keepdims=True))  # [layer, column, y, x]
        padded = np.pad(cells, ((0, 0), (0, 0), (0, _GAP * scale), (0, _GAP * scale))).transpose(0, 2, 1, 3)
        return to_image(padded.reshape(self.layers * padded.shape[1], -1))


def _resample(values: np.ndarray, axis: int, size: int) -> np.ndarray:
    """To `size` entries along `axis`. Each is the largest of those that it stands for."""
    count = values.shape[axis]
    starts = np.arange(size) * count // size
    ends = np.arange(1, size + 1) * count // size
    found = values.take(starts, axis)
    for further in range(1, int((ends - starts).max())):
        np.maximum(found, values.take(np.minimum(starts + further, ends - 1), axis), out=found)
    return found


class HeadGrid(Canvas[GridDrawing]):
    picked = Signal(object)  # a LayerHead
    switched = Signal()  # the selected head is to be switched off or on

    def __init__(self, placeholder: str) -> None:
        super().__init__("All heads", placeholder)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self._least_height = self.minimumHeight()
        self.scroller = scrolling(self)  # the widget to put into a layout
        self.scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.scroller.setMinimumSize(self.minimumSize())

    def show_drawing(self, drawing: GridDrawing | None, placeholder: str | None = None) -> None:
        layers = drawing.layers if drawing else 0
        self.setMinimumHeight(_TOP + _LEAST_ROW * (layers + 1) if layers > _ALWAYS_IN_SIGHT else self._least_height)
        super().show_drawing(drawing, placeholder)

    def select(self, place: LayerHead) -> None:
        if self.drawing:
            if self.drawing.selected != place:
                QTimer.singleShot(0, self, self._bring_into_sight)  # once it has its new height
            self.drawing.selected = place
            self.update()

    def _bring_into_sight(self) -> None:
        if self.drawing and self.drawing.selected:
            share = (self.drawing.selected[0] + 0.5) / self.drawing.layers
            self.scroller.ensureVisible(0, _TOP + int(share * (self.height() - _TOP)), 0, _TOP + _LEAST_ROW)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        place = self.drawing.place_at(event.position()) if self.drawing else None
        if place:
            self.picked.emit(place)
            if event.button() == Qt.MouseButton.RightButton:
                self.switched.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        grid = self.drawing
        key = Qt.Key(event.key())
        if grid and grid.selected and key in ARROWS:
            layer, head = grid.selected
            down, across = ARROWS[key]
            column = grid.columns - 1 if head is None else head
            self.picked.emit(
                grid.place(clamped_index(layer + down, grid.layers), clamped_index(column + across, grid.columns))
            )
        elif grid and key == Qt.Key.Key_Space:
            self.switched.emit()
        else:
            super().keyPressEvent(event)
