"""The beam's trace: a column for each step, with every extension that was ranked."""

from PySide6.QtCore import QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPainterPath, QPen
from PySide6.QtWidgets import QToolTip

from app.drawings.canvas import ARROWS, CENTRE, PADDING, RIGHT, Canvas, set_font, write
from app.widgets.parts import tooltip
from app.widgets.theme import Colours, tinted
from engine.inspection.search_tree import SearchTree, leads_to
from engine.search.results import Node

Ids = tuple[int, ...]
_WIDTH = 124
_HEIGHT = 20
_ACROSS = 150  # from one step's column to the next
_DOWN = 24  # from one node to the one below
_TOP = 40


class TreeDrawing:
    def __init__(self, tree: SearchTree, show_pruned: bool = True) -> None:
        self.tree = tree
        self.selected: Ids | None = None
        self.last_step: int | None = None  # that is shown, while the search plays
        self.columns = tree.columns(show_pruned)
        self.boxes = {
            node.ids: QRectF(PADDING + step * _ACROSS, PADDING + _TOP + row * _DOWN, _WIDTH, _HEIGHT)
            for step, column in enumerate(self.columns)
            for row, node in enumerate(column)
        }

    @property
    def shown(self) -> list[list[Node]]:
        return self.columns[: self.last_step]

    def natural_size(self) -> QSize:
        width = max(720, len(self.columns) * _ACROSS - (_ACROSS - _WIDTH))
        return QSize(width + 2 * PADDING, _TOP + max(map(len, self.columns)) * _DOWN + 2 * PADDING)

    def node_at(self, point: QPointF) -> Node | None:
        step = int((point.x() - PADDING) // _ACROSS)
        column = self.shown[step] if 0 <= step < len(self.shown) else []
        return next((node for node in column if self.boxes[node.ids].contains(point)), None)

    def paint(self, painter: QPainter, area: QRectF, ink: Colours) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        self._legend(painter, area, ink)
        seen = painter.clipBoundingRect() if painter.hasClipping() else area
        first = max(0, int(seen.left() // _ACROSS) - 1)
        last = int(seen.right() // _ACROSS) + 2
        for step, column in list(enumerate(self.shown, 1))[first:last]:
            overtakes = step == self.tree.overtaken_at
            set_font(painter, 11, bold=overtakes)
            heading = QRectF(PADDING + (step - 1) * _ACROSS - 10, PADDING + _TOP - 18, _WIDTH + 20, 14)
            text = f"{step}: overtakes greedy" if overtakes else f"step {step}  ÷ {self.tree.options.penalty(step):.2f}"
            write(painter, heading, text, ink.accent if overtakes else ink.muted, CENTRE)
            for node in column:
                self._branch(painter, node, ink)
                self._node(painter, node, ink)

    def _branch(self, painter: QPainter, node: Node, ink: Colours) -> None:
        ids = node.ids
        if len(ids) == 1:
            return
        before = self.boxes[ids[:-1]]
        box = self.boxes[ids]
        start = QPointF(before.right(), before.center().y())
        end = QPointF(box.left(), box.center().y())
        path = QPainterPath(start)
        middle = (start.x() + end.x()) / 2
        path.cubicTo(QPointF(middle, start.y()), QPointF(middle, end.y()), end)
        pruned = node.fate == "pruned"
        if leads_to(ids, self.tree.winner.ids):
            painter.strokePath(path, QPen(QColor(ink.accent), 3))
        else:
            painter.strokePath(path, QPen(QColor(ink.border if pruned else ink.muted), 1))
        if leads_to(ids, self.tree.greedy.ids):
            painter.strokePath(path, QPen(QColor(ink.series[1]), 2, Qt.PenStyle.DotLine))

    def _node(self, painter: QPainter, node: Node, ink: Colours) -> None:
        box = self.boxes[node.ids]
        wins = leads_to(node.ids, self.tree.winner.ids)
        pruned = node.fate == "pruned"
        if node.ids == self.selected:
            painter.setPen(QPen(QColor(ink.text), 2.5))
        elif wins:
            painter.setPen(QPen(QColor(ink.accent), 1.5))
        else:
            painter.setPen(QPen(QColor(ink.border if pruned else ink.muted), 1))
        fill = QColor(ink.selection) if node.fate == "kept" else tinted(ink.good, 0.3)
        painter.setBrush(Qt.BrushStyle.NoBrush if pruned else fill)
        painter.drawRoundedRect(box, 4, 4)
        if leads_to(node.ids, self.tree.greedy.ids):
            painter.fillRect(QRectF(box.left() + 2, box.top() + 3, 3, _HEIGHT - 6), QColor(ink.series[1]))
        set_font(painter, 12, bold=wins)
        write(painter, box.adjusted(8, 0, -36, 0), self.tree.pieces[node.ids[-1]], ink.muted if pruned else ink.text)
        set_font(painter, 10)
        write(painter, box.adjusted(0, 0, -4, 0), f"{node.log_prob:z.2f}".replace("-", "−"), ink.muted, RIGHT)

    def _legend(self, painter: QPainter, area: QRectF, ink: Colours) -> None:
        set_font(painter, 11)
        left = area.left()
        for name, fill, edge in (
            (self.tree.winner_name, QColor(ink.accent), ink.accent),
            ("greedy path", QColor(ink.series[1]), ink.series[1]),
            ("kept", QColor(ink.selection), ink.muted),
            ("finished", tinted(ink.good, 0.3), ink.muted),
            ("not drawn" if self.tree.options.sample else "pruned", QColor(ink.surface), ink.border),
        ):
            painter.setPen(QColor(edge))
            painter.setBrush(fill)
            painter.drawRoundedRect(QRectF(left, area.top() + 2, 14, 10), 2, 2)
            write(painter, QRectF(left + 18, area.top(), 100, 14), name, ink.muted)
            left += 32 + painter.fontMetrics().horizontalAdvance(name)
        key = "numbers: the path's log P    ÷: the length penalty"
        write(painter, QRectF(left, area.top(), 320, 14), key, ink.muted)


class TreeView(Canvas[TreeDrawing]):
    picked = Signal(object)  # a node's ids

    def __init__(self, placeholder: str) -> None:
        super().__init__("Search tree", placeholder)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    def show_drawing(self, drawing: TreeDrawing | None, placeholder: str | None = None) -> None:
        super().show_drawing(drawing, placeholder)
        self.setMinimumSize(drawing.natural_size() if drawing else QSize(160, 120))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if node := self.drawing and self.drawing.node_at(event.position()):
            self.picked.emit(node.ids)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.drawing:
            node = self.drawing.node_at(event.position())
            tip = tooltip(self.drawing.tree.describe(node)) if node else ""
            QToolTip.showText(event.globalPosition().toPoint(), tip, self)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        tree = self.drawing
        key = Qt.Key(event.key())
        if tree is None or key not in ARROWS:
            super().keyPressEvent(event)
            return
        ids = tree.selected
        if ids is None or ids not in tree.boxes:
            self.picked.emit(tree.columns[0][0].ids)
        elif key == Qt.Key.Key_Left:
            self.picked.emit(ids[:-1] or ids)
        elif key == Qt.Key.Key_Right:
            self.picked.emit(next((other for other in tree.boxes if other[:-1] == ids), ids))
        else:
            column = [node.ids for node in tree.columns[len(ids) - 1]]
            self.picked.emit(column[(column.index(ids) + (1 if key == Qt.Key.Key_Down else -1)) % len(column)])
