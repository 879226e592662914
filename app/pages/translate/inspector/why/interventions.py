"""The views that change a pass, a place at a time: head ablation, and activation patching."""

from collections.abc import Mapping
from functools import partial
from typing import cast

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from app.drawings.heatmap import Heatmap, RowColumn
from app.drawings.matrix_view import MatrixView
from app.drawings.text_flow import LEAST_HEIGHT
from app.pages.translate.inspector.why.view import Answer, WhyView
from app.state.inspection import InspectionState
from app.state.model import ModelState
from app.widgets.parts import (
    ChoiceButtons,
    button,
    column,
    label,
    line_edit,
    readout,
    row,
    tooltip,
)
from app.widgets.tables import Column, Table
from engine.inspection.maps import Matrix
from engine.inspection.why.answers import (
    By,
    Cell,
    HeadEffects,
    Patching,
)
from engine.models.config import Head, Kind
from engine.search.results import Candidate
from engine.service.requests import (
    PatchEach,
    TranslatePatched,
    WeighHeads,
)

_MOST_KINDS = 3
_COLUMNS = (
    Column("Head", stretches=True),
    Column("Effect", "+z.2f", "How far log P, or the margin over a rival, falls without this head."),
)
_OF_ABLATION = (
    "Each head is switched off in turn. Red ones speak for the word. Heads that cover for each other look idle."
)
_ABLATION_SCOPES = {"word": "What the chosen word loses.", "sentence": "What the whole translation loses."}
_TABLE_WIDTH = 250
_WAYS = {
    "by head": "Patch one head's output at every token.",
    "by token": "Patch one token's state after one layer.",
}
_OTHER = "The same sentence with a small change that bears on the word, such as “he” for “she”."
_HOW = (
    "Change a word in the second source above, and press Enter. "
    "Each place in the model then gets, in turn, the values that it has under that source."
)


class Grids(QWidget):
    """A matrix for each kind, side by side, with one cell chosen among them all."""

    clicked = Signal(str, int, int)  # the kind, the row and the column

    def __init__(self, name: str) -> None:
        super().__init__()
        self.views = [MatrixView(f"{name}, part {number + 1}") for number in range(_MOST_KINDS)]
        self._kinds: list[Kind] = []
        self._row = row(*((view, 1) for view in self.views))
        self.setLayout(self._row)
        for place, view in enumerate(self.views):
            view.setMinimumHeight(LEAST_HEIGHT)
            view.clicked.connect(partial(self._report, place))
        self.show_matrices({}, "")

    def show_matrices(self, matrices: Mapping[Kind, Matrix], placeholder: str) -> None:
        self._kinds = list(matrices)
        drawings = list(map(Heatmap, matrices.values()))
        for place, view in enumerate(self.views):
            drawing = drawings[place] if place < len(drawings) else None
            view.setVisible(place == 0 or drawing is not None)
            view.show_drawing(drawing, placeholder)
            self._row.setStretch(place, drawing.natural_size().width() if drawing else 1)

    def choose(self, kind: Kind | None, cell: RowColumn = (None, None)) -> None:
        for own, view in zip(self._kinds, self.views, strict=False):
            view.choose(cell if own == kind else (None, None))

    def _report(self, place: int, cell: RowColumn) -> None:
        if None not in cell:
            self.clicked.emit(self._kinds[place], *cell)


class HeadsView(WhyView):
    name = "heads"

    def __init__(self, model: ModelState, inspection: InspectionState) -> None:
        super().__init__(model)
        self._inspection = inspection
        self.answer = self._watch(Answer[HeadEffects](model, self))
        self.table = Table("Heads by their effect", _COLUMNS)
        self.table.setFixedWidth(_TABLE_WIDTH)
        self.grids = Grids("The heads' effects")
        self.switch = button("Switch off", self._switch, "Translate without the chosen head, or with it again.")
        self.scopes = ChoiceButtons(_ABLATION_SCOPES)
        self.scopes.chosen.connect(self.refresh)
        self._heads: list[Head] = []
        self._chosen: Head | None = None
        tells = readout()
        tells.setText(_OF_ABLATION)
        self.setLayout(column(row((tells, 1), self.switch, self.scopes), (row(self.table, (self.grids, 1)), 1)))
        self.table.picked.connect(self._pick_row)
        self.grids.clicked.connect(self._pick_cell)

    def ask(self) -> None:
        choice = self.choice and (self.choice if self.scopes.current == "word" else self.choice.of_every_token())
        self.answer.want(WeighHeads(choice) if choice else None)

    def draw(self) -> None:
        found = self.answer.result
        effects = found.effects if found else {}
        self._heads = list(effects)
        self.table.set_rows([(str(Cell("head", *head)), fall) for head, fall in effects.items()])
        self.table.setVisible(found is not None)
        self.grids.show_matrices(found.matrices() if found else {}, self._why_empty(self.answer))
        self._mark()

    def _pick_row(self, place: int) -> None:
        self._pick_cell(*self._heads[place])

    def _pick_cell(self, kind: Kind, layer: int, head: int) -> None:
        """The Attention tab follows."""
        self._chosen = Head(kind, layer, head)
        self._inspection.set_view(kind=kind, layer=layer, head=head)
        self._mark()

    def _mark(self) -> None:
        head = self._chosen if self._chosen in self._heads else None
        self.table.select(head and self._heads.index(head))
        self.grids.choose(head and head.kind, (head.layer, head.head) if head else (None, None))
        self.switch.setEnabled(head is not None)
        self.switch.setText("Switch on" if head in self._model.heads_shown_off else "Switch off")

    def _switch(self) -> None:
        if self._chosen:
            self._model.switch_heads([self._chosen])


class PatchingView(WhyView):
    name = "patching"

    def __init__(self, model: ModelState) -> None:
        super().__init__(model)
        self.answer = self._watch(Answer[Patching](model, self))
        self.translation = self._watch(Answer[Candidate](model, self))
        self.other = line_edit("Second source", "The source, with a word changed", _OTHER)
        self.start = button("Patch", self._take_other, "Try every place (Enter).", primary=True)
        self.ways = ChoiceButtons(_WAYS)
        self.grids = Grids("The patched places")
        self.summary = readout()
        self.patched = readout("")
        self._source = ""  # that the second one was made from
        self._other = ""
        self._request: PatchEach | None = None
        self._cell: Cell | None = None
        controls = row(label("Second source"), (self.other, 1), self.start, self.ways)
        self.setLayout(column(controls, (self.grids, 1), column(self.summary, self.patched, spacing=0)))
        self.other.returnPressed.connect(self._take_other)
        self.ways.chosen.connect(self.refresh)
        self.grids.clicked.connect(self._pick)

    def ask(self) -> None:
        choice = self.choice
        if choice:
            self._follow_source(choice.of.source if isinstance(choice.of.source, str) else choice.of.source.text)
        by = cast(By, self.ways.current.removeprefix("by "))
        request = PatchEach(choice, self._other, by) if choice and self._other else None
        if request != self._request:
            self._request = request
            self._cell = None
        self.answer.want(request)
        self.translation.want(TranslatePatched(request, self._cell) if request and self._cell else None)

    def draw(self) -> None:
        found = self.answer.result
        cell = self._cell
        self.other.setEnabled(self.choice is not None)
        self.start.setEnabled(self.choice is not None)
        placeholder = self._why_empty(self.answer) if self._other or not self.choice else _HOW
        self.grids.show_matrices(found.matrices() if found else {}, placeholder)
        self.grids.choose(cell and cell.kind, (cell.layer, cell.number) if cell else (None, None))
        self.summary.setText(found.summary if found else "")
        self.patched.setText(self._patched_text(found) if found else "")
        for line in (self.summary, self.patched):
            line.setToolTip(tooltip(line.text()) if line.text() else "")

    def _follow_source(self, source: str) -> None:
        """Another sentence needs a second source of its own."""
        if source != self._source:
            self._source = source
            self._other = ""
            self.other.setText(source)

    def _patched_text(self, found: Patching) -> str:
        if self._cell is None:
            return "Click a cell to translate with it patched, from the chosen word on."
        translation = self.translation.result if self.translation.is_current else None
        text = translation.text if translation else self._why_empty(self.translation)
        return f"With {found.name_of(self._cell)} patched ({found.share(self._cell):.0%}): {text}"

    def _take_other(self) -> None:
        self._other = self.other.text().strip()
        for answer in self.answers:
            answer.pause()  # so that what was cancelled starts again
        self.refresh()

    def _pick(self, kind: Kind, layer: int, number: int) -> None:
        found = self.answer.result
        if found and self.answer.is_current and (cell := Cell(found.by, kind, layer, number)) in found.changes:
            self._cell = cell
            self.refresh()
