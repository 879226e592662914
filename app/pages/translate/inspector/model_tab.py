"""The whole model, drawn from its config, and any of its tensors for the sentence at the cursor."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QSpinBox

from app.drawings import architecture as figures
from app.drawings.architecture import Diagram, tensor_map
from app.drawings.canvas import Canvas
from app.drawings.matrix_view import MatrixView
from app.pages.translate.inspector.tab import Tab
from app.state.bridge import Task
from app.state.inspection import InspectionState
from app.state.model import ModelState
from app.widgets.notices import Activity
from app.widgets.parts import column, explained, label, menu_button, panel, readout, row, silently, splitter
from engine.inspection.architecture import Activation, Block, Stack, stacks_of
from engine.service.requests import ReadBlock

_STEPS = {Qt.Key.Key_Up: 1, Qt.Key.Key_Right: 1, Qt.Key.Key_Down: -1, Qt.Key.Key_Left: -1}


class DiagramView(Canvas[Diagram]):
    picked = Signal(object)  # a Block

    def __init__(self) -> None:
        super().__init__("The model's blocks. The arrows move through them.", "The model appears here once it is open.")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        is_over = self.drawing and self.drawing.block_at(event.position())
        self.setCursor(Qt.CursorShape.PointingHandCursor if is_over else Qt.CursorShape.ArrowCursor)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if block := self.drawing and self.drawing.block_at(event.position()):
            self.picked.emit(block)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        step = _STEPS.get(Qt.Key(event.key()))
        if step and self.drawing and self.drawing.selected:
            blocks = [block for stack in self.drawing.stacks for block in stack.blocks]
            self.picked.emit(blocks[(blocks.index(self.drawing.selected) + step) % len(blocks)])
        else:
            super().keyPressEvent(event)


class ModelTab(Tab):
    def __init__(self, model: ModelState, inspection: InspectionState) -> None:
        super().__init__(inspection)
        self._model = model
        self._stacks: tuple[Stack, ...] = ()
        self.block: Block | None = None
        self.found: Activation | None = None
        self.diagram = DiagramView()
        self.tensor = MatrixView("The chosen block's tensor")
        self.name = readout()
        self.shape = readout("heading")
        self.explanation = label(wrap=True)
        self.explanation.setMinimumHeight(2 * self.fontMetrics().lineSpacing() + 2)  # so that a click moves nothing
        self.explanation.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.layer = explained(QSpinBox(prefix="layer "), "Layer", "Which of the like layers is shown.")
        self.head = explained(QSpinBox(prefix="head "), "Head", "Which head's part of the tensor is shown.")
        self.export = menu_button(
            "Export", "Save a figure.", {"The tensor…": self._export_tensor, "The architecture…": self._export_diagram}
        )
        self.reading = Task[Activation](model.bridge)
        model.follow(self.reading)
        left = column((self.diagram, 1), self.name, spacing=2)
        controls = row((self.shape, 1), self.layer, self.head, self.export)
        right = column(controls, (self.tensor, 1), self.explanation, spacing=4)
        self.fill(Activity(self.reading), (splitter("model", False, (panel(left), 42), (panel(right), 58)), 1))
        self.diagram.picked.connect(self.choose)
        self.layer.valueChanged.connect(self.refresh)
        self.head.valueChanged.connect(self._draw)
        self.reading.on_done(self._take)
        self.reading.on_failed(self._drop)  # or the last block's numbers would stand under this one's name

    def choose(self, block: Block) -> None:
        self.block = block
        self.refresh()

    def choose_part(self, part: str) -> None:
        """The first block of that part, such as "positions"."""
        self.show_selection()
        blocks = (block for stack in self._stacks for block in stack.blocks)
        self.block = next((each for each in blocks if part in (each.part, each.name.lower())), self.block)
        self.refresh()

    def show_selection(self) -> None:
        model = self._model.current
        if model is None:
            return
        self._stacks = stacks_of(model.card.config)
        stack = next((each for each in self._stacks if self.block in each.blocks), None)
        if stack is None or self.block is None:
            stack = self._stacks[0]
            self.block = stack.blocks[0]
        with silently(self.layer):
            self.layer.setMaximum(max(stack.layers - 1, 0))
        self.layer.setEnabled(self.block.layer is None)
        diagram = Diagram(self._stacks, self.layer.value())
        diagram.selected = self.block
        self.diagram.show_drawing(diagram)
        self.name.setText(f"{model.card.config.shape}. Click a block to see its numbers.")
        self.explanation.setText(self.block.explanation)
        if request := self._inspection.request:
            self.reading.ensure(ReadBlock(request, self.block, self.layer.value()))
        else:
            self.reading.cancel()
            self._drop()

    def _drop(self, _: object = None) -> None:
        self.found = None
        self._draw()

    def _take(self, found: Activation) -> None:
        self.found = found
        with silently(self.head):
            if "heads" in found.axes:
                self.head.setMaximum(len(found.values) - 1)
        self._draw()

    @property
    def _head(self) -> int:
        return self.head.value() if self.head.isEnabled() else 0

    def _draw(self) -> None:
        found = self.found
        self.head.setEnabled(found is not None and "heads" in found.axes)
        self.export.menu().actions()[0].setEnabled(found is not None)
        self.shape.setText(found.shape if found else "")
        advice = self._inspection.why_no_result or "Type a sentence to see its numbers in each block."
        self.tensor.show_drawing(tensor_map(found, self._head) if found else None, advice)

    def _export_tensor(self) -> None:
        if self.found:
            self.exporter.ask_for_figure(self.found.block.part, figures.activation(self.found, self._head))

    def _export_diagram(self) -> None:
        if model := self._model.current:
            self.exporter.ask_for_figure("architecture", figures.architecture(self._stacks, model.name))
