"""A model's architecture, from the input at the bottom to the output at the top, and one block's tensor."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from app.drawings.canvas import CENTRE, RIGHT, set_font, write
from app.drawings.figure import Figure
from app.drawings.heatmap import Heatmap
from app.drawings.token_axis import NumberAxis
from app.widgets.theme import Colours, tinted
from engine.inspection.architecture import Activation, Block, Group, Stack
from engine.inspection.maps import Matrix

_BLOCK = 22  # its height, where there is room
_TITLE = 16
_GAP = 12
_BETWEEN_STACKS = 30
_WIDEST_STACK = 330
_MARGIN = 16  # of a group in its stack, where the residual's line runs
_COLOURS = {"embedding": 3, "positions": 3, "bias": 3, "feed_forward": 0, "softmax": 2, "stream": 5, "residual": 5}
_OF_ATTENTION = 1
_UNCLIPPED = 0.99  # of a tensor's numbers. The rest can be a thousand times as large


class Diagram:
    def __init__(self, stacks: Sequence[Stack], layer: int = 0) -> None:
        self.stacks = stacks
        self.layer = layer
        self.selected: Block | None = None
        self.boxes: dict[Block, QRectF] = {}  # as last painted
        self._height = max(sum(_height_of(group) + _GAP for group in stack.groups) for stack in stacks) + 2 * _TITLE

    def natural_size(self) -> QSize:
        return QSize(len(self.stacks) * 280, self._height + 20)

    def block_at(self, point: QPointF) -> Block | None:
        return next((block for block, box in self.boxes.items() if box.contains(point)), None)

    def paint(self, painter: QPainter, area: QRectF, ink: Colours) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        count = len(self.stacks)
        width = min((area.width() - _BETWEEN_STACKS * (count - 1)) / count, _WIDEST_STACK)
        left = area.center().x() - (count * width + _BETWEEN_STACKS * (count - 1)) / 2
        scale = min(area.height() / self._height, 1.4)
        bottom = area.center().y() + self._height * scale / 2
        placed = []
        for number, stack in enumerate(self.stacks):
            column = QRectF(left + number * (width + _BETWEEN_STACKS), area.top(), width, bottom - area.top())
            placed.append(self._paint_stack(painter, stack, column, scale, ink))
        if count == 2:
            self._paint_bridge(painter, placed[0], placed[1], ink)

    def _paint_stack(self, painter: QPainter, stack: Stack, column: QRectF, scale: float, ink: Colours) -> list[QRectF]:
        """Returns its groups' boxes."""
        set_font(painter, 12, bold=True)
        write(painter, column.adjusted(0, column.height() - _TITLE, 0, 0), stack.title, ink.text, CENTRE)
        boxes: list[QRectF] = []
        top = column.bottom() - (_TITLE + 4) * scale + _GAP * scale
        for group in stack.groups:
            height = _height_of(group) * scale
            crosses_frame = stack.layers and group in (*stack.repeated[:1], *stack.outputs[:1])
            top -= height + _GAP * scale * (1.4 if crosses_frame else 1)
            margin = _MARGIN if len(group.blocks) > 1 or group.title else column.width() * 0.27
            boxes.append(QRectF(column.left() + margin, top, column.width() - 2 * margin, height))
        if stack.layers:
            first, last = boxes[1], boxes[len(stack.repeated)]
            frame = QRectF(column.left(), last.top() - 5, column.width(), first.bottom() - last.top() + 10)
            painter.setPen(QPen(QColor(ink.muted), 1, Qt.PenStyle.DashLine))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRoundedRect(frame, 8, 8)
            set_font(painter, 11)
            line = QRectF(frame.left() + 6, last.top(), frame.width() - 12, last.height())
            write(painter, line, f"layer {min(self.layer, stack.layers - 1)}", ink.muted)
            write(painter, line, f"× {stack.layers}", ink.muted, RIGHT)
        for group, box, below in zip(stack.groups, boxes, [None, *boxes], strict=False):
            if below:
                _arrow(painter, [QPointF(box.center().x(), below.top()), QPointF(box.center().x(), box.bottom())], ink)
            if group.title and stack.layers:  # the residual connection around it
                under, over = box.bottom() + _GAP * scale * 0.7, box.top() - _GAP * scale * 0.35
                side, middle = box.right() + _MARGIN / 2, box.center().x()
                corners = (middle, under), (side, under), (side, over), (middle, over)
                painter.setPen(QColor(ink.faint))
                painter.drawPolyline([QPointF(*corner) for corner in corners])
            self._paint_group(painter, group, box, scale, ink)
        return boxes

    def _paint_group(self, painter: QPainter, group: Group, box: QRectF, scale: float, ink: Colours) -> None:
        if group.title:
            painter.setPen(QColor(ink.border))
            painter.setBrush(QColor(ink.window))
            painter.drawRoundedRect(box, 5, 5)
            set_font(painter, 11)
            write(painter, QRectF(box.left(), box.top(), box.width(), _TITLE * scale), group.title, ink.muted, CENTRE)
            box = box.adjusted(4, _TITLE * scale, -4, -4 * scale)
        gap = 14 if group.joint else 3
        needs = [len(block.name) + 2.5 for block in group.blocks]
        left = box.left()
        for block, need in zip(group.blocks, needs, strict=True):
            own = QRectF(left, box.top(), (box.width() - gap * (len(needs) - 1)) * need / sum(needs), box.height())
            self.boxes[block] = own
            colour = ink.series[_COLOURS.get(block.part, _OF_ATTENTION)]
            is_selected = block == self.selected
            painter.setPen(QPen(QColor(ink.text if is_selected else colour), 2.5 if is_selected else 1))
            painter.setBrush(tinted(colour, 0.45 if is_selected else 0.16))
            painter.drawRoundedRect(own, 4, 4)
            set_font(painter, 12, bold=is_selected)
            write(painter, own, block.name, ink.text, CENTRE)
            if block is not group.blocks[-1]:
                write(painter, QRectF(own.right(), own.top(), gap, own.height()), group.joint, ink.text, CENTRE)
            left = own.right() + gap

    def _paint_bridge(self, painter: QPainter, encoder: list[QRectF], decoder: list[QRectF], ink: Colours) -> None:
        """From the encoder's top to where the decoder reads the source: its cross attention, or its states."""
        groups = self.stacks[1].groups
        readers = [box for group, box in zip(groups, decoder, strict=True) if group.blocks[0].kind == "cross"]
        ways = [(encoder[-1], readers[0])] if self.stacks[0].layers else [(encoder[-1], decoder[1])]
        if readers and not self.stacks[0].layers:
            ways.append((encoder[-2], readers[0]))
        for number, (start, end) in enumerate(ways):
            between = (encoder[0].center().x() + decoder[0].center().x()) / 2 + 10 * number
            level = start.top() - 14 if self.stacks[0].layers else start.center().y() - 4 * number
            first = [QPointF(start.center().x(), start.top()), QPointF(start.center().x(), level)]
            points = first if self.stacks[0].layers else [QPointF(start.right(), level)]
            arrival = end.center().y() + 4
            _arrow(
                painter,
                [*points, QPointF(between, level), QPointF(between, arrival), QPointF(end.left(), arrival)],
                ink,
            )


def _height_of(group: Group) -> int:
    return _BLOCK + (_TITLE + 4 if group.title else 0)


def _arrow(painter: QPainter, points: list[QPointF], ink: Colours) -> None:
    painter.setPen(QPen(QColor(ink.muted), 1.2))
    painter.drawPolyline(points)
    for turn in (-28, 28):
        barb = QLineF(points[-1], points[-2])
        barb.setLength(5)
        barb.setAngle(barb.angle() + turn)
        painter.drawLine(barb)


def tensor_map(found: Activation, head: int) -> Heatmap:
    values = found.values[head]
    block = found.block
    place = [block.kind] * (block.part != "softmax") + [f"layer {found.layer}"] * (block.layer is None)
    title = ", ".join([block.name, *place, *[f"head {head}"] * ("heads" in found.axes)])
    *_, down, across = found.axes
    down = "token that is read" if down == "tokens" else down
    across = "the likeliest tokens" if block.part == "softmax" else across
    sizes = np.abs(values[np.abs(values) > 0])
    high = 0.0
    if len(sizes) and not found.columns and (usual := float(np.quantile(sizes, _UNCLIPPED))) < sizes.max() / 2:
        high = usual
        across += f" (up to ±{sizes.max():,.1f}, off the scale)"
    columns = found.columns or tuple(map(str, range(values.shape[1])))
    drawing = Heatmap(Matrix(values, found.rows, columns, (down, across), title, bool((values < 0).any()), high))
    if not found.columns:
        drawing.columns = NumberAxis(columns)
    return drawing


def architecture(stacks: Sequence[Stack], model: str = "") -> Figure:
    """`stacks` are what `engine.architecture` gave."""
    return Figure(Diagram(stacks), {"model": model})


def activation(found: Activation, head: int = 0) -> Figure:
    """What `engine.activation` gave."""
    return Figure(tensor_map(found, head), {**found.origin, "note": f"{found.shape} {found.block.explanation}"})
