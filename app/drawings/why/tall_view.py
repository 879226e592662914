"""A tall drawing on screen: it scrolls, names what the pointer is on, and reports the word that is chosen."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QResizeEvent
from PySide6.QtWidgets import QToolTip

from app.drawings.why.flow import Tall
from app.widgets.canvas import PADDING, Canvas
from app.widgets.parts import scrolling, tooltip

_STEPS = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}
LEAST_HEIGHT = 48  # so that the page fits a small screen with every banner showing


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
