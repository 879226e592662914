"""Text as a flow of tinted boxes, in a drawing that grows taller as it gets narrower, and the view that scrolls it."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPen, QResizeEvent
from PySide6.QtWidgets import QToolTip

from app.drawings.canvas import CENTRE, PADDING, Canvas, metrics, set_font, write, write_title
from app.widgets.parts import scrolling, starts_right_to_left, tooltip
from app.widgets.theme import Colours, tinted

HEADING = 20  # the height of a title, and of a note
_TEXT_PIXELS = 14
_TEXT_HEIGHT = 22
_NUMBER_PIXELS = 10
_NUMBER_HEIGHT = 13
_NAME_WIDTH = 76
_FOR = "#e5533d"
_AGAINST = "#3584d6"
_STEPS = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}
LEAST_HEIGHT = 48  # so that the page fits a small screen with every banner showing


class Chip(NamedTuple):
    text: str
    strength: float = 0.0  # of its tint, from -1 to 1
    number: str = ""  # written below it
    is_chosen: bool = False
    is_faint: bool = False
    position: int | None = None  # of the target token that a click on it chooses
    tip: str = ""


class Paragraph(NamedTuple):
    name: str
    chips: Sequence[Chip]
    gap: int = 4  # below it


class Tall:
    """A drawing that needs more height where it has less width."""

    natural_width = 640

    def least_width(self) -> float:
        return 320

    def height_for(self, width: float) -> float:
        raise NotImplementedError

    def paint(self, painter: QPainter, area: QRectF, ink: Colours) -> None:
        raise NotImplementedError

    def chip_at(self, point: QPointF) -> Chip | None:
        return None

    def natural_size(self) -> QSize:
        return QSize(self.natural_width, round(self.height_for(self.natural_width - 2 * PADDING)) + 2 * PADDING)


class TextFlow(Tall):
    def __init__(self, title: str, note: str, paragraphs: Sequence[Paragraph]) -> None:
        self.title = title
        self.note = note
        self.paragraphs = paragraphs
        self.placed: list[tuple[QRectF, Chip]] = []  # as last painted

    def height_for(self, width: float) -> float:
        return self._lay_out(QRectF(0, 0, width, 0))[-1][0]

    def chip_at(self, point: QPointF) -> Chip | None:
        return next((chip for box, chip in self.placed if box.contains(point)), None)

    def paint(self, painter: QPainter, area: QRectF, ink: Colours) -> None:
        paint_heading(painter, area, self.title, self.note, ink)
        laid_out = self._lay_out(area)
        self.placed = []
        for paragraph, (top, boxes) in zip(self.paragraphs, laid_out, strict=False):
            set_font(painter, 11)
            write(painter, QRectF(area.left(), top, _NAME_WIDTH - 4, _TEXT_HEIGHT), paragraph.name, ink.muted)
            self.placed += zip(boxes, paragraph.chips, strict=True)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for box, chip in self.placed:
            _paint_chip(painter, box, chip, ink)

    def _lay_out(self, area: QRectF) -> list[tuple[float, list[QRectF]]]:
        """Each paragraph's top and boxes, and then the bottom of all."""
        top = area.top() + 2 * HEADING + 4
        found: list[tuple[float, list[QRectF]]] = []
        for paragraph in self.paragraphs:
            boxes = _boxes(paragraph.chips, QRectF(area.left() + _NAME_WIDTH, top, area.width() - _NAME_WIDTH, 0))
            found.append((top, boxes))
            has_numbers = any(chip.number for chip in paragraph.chips)
            top = (boxes[-1].bottom() if boxes else top) + has_numbers * _NUMBER_HEIGHT + paragraph.gap
        return [*found, (top, [])]


def paint_heading(painter: QPainter, area: QRectF, title: str, note: str, ink: Colours) -> None:
    """It takes twice `HEADING`."""
    line = QRectF(area.left(), area.top(), area.width(), HEADING - 3)
    write_title(painter, area, title, ink)
    set_font(painter, 11)
    write(painter, line.translated(0, HEADING - 2), note, ink.muted)


def tint(strength: float) -> QColor:
    """Faint enough at its strongest for either theme's text to be read on it."""
    return tinted(_FOR if strength > 0 else _AGAINST, 0.7 * min(1, abs(strength)))


def _boxes(chips: Sequence[Chip], room: QRectF) -> list[QRectF]:
    text, number = (metrics(pixels) for pixels in (_TEXT_PIXELS, _NUMBER_PIXELS))
    line_height = _TEXT_HEIGHT + 2 + _NUMBER_HEIGHT * any(chip.number for chip in chips)
    is_mirrored = starts_right_to_left(" ".join(chip.text for chip in chips if not chip.text.startswith("<")))
    boxes = []
    used = 0.0
    top = room.top()
    for chip in chips:
        width = min(max(text.horizontalAdvance(chip.text) + 6, number.horizontalAdvance(chip.number) + 5), room.width())
        if used and used + width > room.width():
            used = 0
            top += line_height
        left = room.right() - used - width if is_mirrored else room.left() + used
        boxes.append(QRectF(left, top, width, _TEXT_HEIGHT))
        used += width + 2
    return boxes


def _paint_chip(painter: QPainter, box: QRectF, chip: Chip, ink: Colours) -> None:
    painter.setPen(QPen(QColor(ink.accent), 1.5) if chip.is_chosen else QPen(Qt.PenStyle.NoPen))
    painter.setBrush(tint(chip.strength))
    painter.drawRoundedRect(box, 4, 4)
    set_font(painter, _TEXT_PIXELS)
    write(painter, box, chip.text, ink.faint if chip.is_faint else ink.text, CENTRE)
    if chip.number:
        set_font(painter, _NUMBER_PIXELS)
        write(painter, QRectF(box.left(), box.bottom(), box.width(), _NUMBER_HEIGHT), chip.number, ink.muted, CENTRE)


class TallView(Canvas[Tall]):
    """Put its `frame` into a layout."""

    picked = Signal(int)  # a target token's position
    stepped = Signal(int)  # so many words on

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.frame = scrolling(self)
        self.frame.setMinimumHeight(LEAST_HEIGHT)
        self.frame.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def show_drawing(self, drawing: Tall | None, placeholder: str | None = None) -> None:
        super().show_drawing(drawing, placeholder)
        self._fit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        chip = self.drawing.chip_at(event.position()) if self.drawing else None
        can_pick = chip is not None and chip.position is not None
        self.setCursor(Qt.CursorShape.PointingHandCursor if can_pick else Qt.CursorShape.ArrowCursor)
        tip = tooltip(chip.tip, wrap=False) if chip and chip.tip else ""
        QToolTip.showText(event.globalPosition().toPoint(), tip, self)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        chip = self.drawing.chip_at(event.position()) if self.drawing else None
        if chip and chip.position is not None:
            self.picked.emit(chip.position)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if step := _STEPS.get(Qt.Key(event.key())):
            self.stepped.emit(step)
        else:
            super().keyPressEvent(event)

    def _fit(self) -> None:
        needed = self.drawing.height_for(self.width() - 2 * PADDING) + 2 * PADDING if self.drawing else 0
        self.setMinimumHeight(max(LEAST_HEIGHT, round(needed)))
