"""A matrix on screen: hover, click, zoom and pan."""

from PySide6.QtCore import QEvent, QPointF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QWheelEvent
from PySide6.QtWidgets import QToolTip

from app.drawings.canvas import ARROWS, Canvas, clamped_index
from app.drawings.heatmap import MatrixDrawing, RowColumn, Viewport
from app.drawings.token_axis import TokenAxis
from app.widgets.parts import tooltip

_MOST_ZOOM = 40
_LARGE_ENOUGH_CELL = 40  # in pixels
_SCROLLED_A_NOTCH = 40  # pixels
_NOTCH = 120  # of a wheel, in Qt's units


class MatrixView(Canvas[MatrixDrawing]):
    hovered = Signal(str)
    clicked = Signal(object)  # a RowColumn

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self._viewport = Viewport()
        self._chosen: RowColumn = None, None
        self._pressed: QPointF | None = None
        self._dragged = False
        self._held_bar: TokenAxis | None = None  # the axis whose scroll bar is pressed

    def show_drawing(self, drawing: MatrixDrawing | None, placeholder: str | None = None) -> None:
        """Zoom and marks stay while the tokens do, so that heads can be compared in one spot."""
        old = self.drawing
        if not (drawing and old and (drawing.shown.rows, drawing.shown.columns) == (old.shown.rows, old.shown.columns)):
            self._viewport = Viewport()
            self._chosen = (None, None)
        if drawing:
            drawing.viewport = self._viewport
            drawing.marked = self._chosen
        super().show_drawing(drawing, placeholder)
        self._mark(self._chosen)

    def choose(self, cell: RowColumn) -> None:
        """Marks the cell, and pans to keep it in sight."""
        self._chosen = cell
        self._mark(cell)
        self.reveal(cell)

    def reveal(self, cell: RowColumn) -> None:
        self._viewport.wanted = cell
        self.update()

    def zoom(self, factor: float, around: QPointF | None = None) -> None:
        if self.drawing is None:
            return
        view = self._viewport
        axes = (self.drawing.columns, self.drawing.rows)
        zoom = min(max(view.zoom * factor, self.drawing.least_zoom), _MOST_ZOOM)
        if (zoom - 1) * (view.zoom - 1) < 0:  # it stops on the way, where every label just fits
            zoom = 1
        if zoom > view.zoom and min(axis.cell for axis in axes) >= _LARGE_ENOUGH_CELL:
            return
        # The cell under the pointer stays under it.
        reach = (around.x() - axes[0].edge, around.y() - axes[1].edge) if around else (0, 0)
        shift_x, shift_y = (
            max(0, far) / axis.cell * (1 - view.zoom / zoom) for far, axis in zip(reach, axes, strict=True)
        )
        for axis in axes:  # at once, since the wheel may turn again before the next paint lays them out
            axis.cell *= zoom / view.zoom
        view.zoom = zoom
        view.pan_x += shift_x
        view.pan_y += shift_y
        self.update()

    def zoom_in(self) -> None:
        self.zoom(1.5)

    def zoom_out(self) -> None:
        self.zoom(1 / 1.5)

    def fit(self) -> None:
        self._viewport.zoom = 1
        self.update()

    def wheelEvent(self, event: QWheelEvent) -> None:
        across = event.angleDelta().x() / _NOTCH
        down = event.angleDelta().y() / _NOTCH
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.zoom(1.25**down, event.position())
        elif self.drawing:
            if event.modifiers() & Qt.KeyboardModifier.ShiftModifier or not self.drawing.rows.scroll_bar.isValid():
                across += down
                down = 0
            self._pan(self.drawing, QPointF(across, down) * _SCROLLED_A_NOTCH)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed = event.position()
        axes = (self.drawing.rows, self.drawing.columns) if self.drawing else ()
        self._held_bar = next((axis for axis in axes if _is_on_bar(axis, event.position())), None)
        self._dragged = self._held_bar is not None
        self._follow_bar(event.position())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.drawing is None:
            return
        if self._pressed is None:
            cell = self.drawing.cell_at(event.position())
            self._mark(self._chosen if cell == (None, None) else cell)
            text = self.drawing.describe(cell)
            QToolTip.showText(event.globalPosition().toPoint(), tooltip(text, wrap=False) if text else "", self)
        elif self._held_bar:
            self._follow_bar(event.position())
        elif self._dragged or (event.position() - self._pressed).manhattanLength() > 4:
            moved = event.position() - self._pressed
            self._pressed = event.position()
            self._dragged = True
            self._pan(self.drawing, moved)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self.drawing and not self._dragged:
            self.choose(self.drawing.cell_at(event.position()))
            self.clicked.emit(self._chosen)
        self._pressed = None

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.fit()

    def leaveEvent(self, event: QEvent) -> None:
        self._mark(self._chosen)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        zooms = {"+": self.zoom_in, "=": self.zoom_in, "-": self.zoom_out, "0": self.fit}
        move = ARROWS.get(Qt.Key(event.key()))
        if event.text() in zooms:
            zooms[event.text()]()
        elif self.drawing and move:
            self._step(self.drawing, *move)
        else:
            super().keyPressEvent(event)

    def _pan(self, drawing: MatrixDrawing, moved: QPointF) -> None:
        self._viewport.pan_x -= moved.x() / drawing.columns.cell
        self._viewport.pan_y -= moved.y() / drawing.rows.cell
        self.update()

    def _follow_bar(self, point: QPointF) -> None:
        """Puts the middle of the held handle at the pointer."""
        if self.drawing is None or self._held_bar is None:
            return
        axis = self._held_bar
        is_upright = axis.scroll_bar.height() > axis.scroll_bar.width()
        share = ((point.y() if is_upright else point.x()) - axis.edge) / axis.length
        pan = share * len(axis.labels) - axis.length / axis.cell / 2
        if is_upright:
            self._viewport.pan_y = pan
        else:
            self._viewport.pan_x = pan
        self.update()

    def _step(self, drawing: MatrixDrawing, down: int, across: int) -> None:
        rows, columns = drawing.values.shape
        row, column = self._chosen
        self.choose((clamped_index((row or 0) + down, rows), clamped_index((column or 0) + across, columns)))
        self.clicked.emit(self._chosen)

    def _mark(self, cell: RowColumn) -> None:
        if self.drawing is not None and cell != self.drawing.marked:
            self.drawing.marked = cell
            self.update()
        self.hovered.emit(self.drawing.describe(cell) if self.drawing else "")


def _is_on_bar(axis: TokenAxis, point: QPointF) -> bool:
    return axis.scroll_bar.isValid() and axis.scroll_bar.adjusted(-2, -2, 5, 5).contains(point)
