"""A second source, the places that carry its difference, and the translation with one of them patched."""

from typing import cast

from app.drawings.why.figure import why
from app.drawings.why.matrices import patching_matrices
from app.pages.translate.inspector.why.answer import Answer
from app.pages.translate.inspector.why.view import Export, Grids, View
from app.state.model import ModelState
from app.widgets.parts import Segments, button, column, label, line_edit, readout, row, tooltip
from engine.inspection.why.answers import By, Cell, Patching
from engine.models.config import Kind
from engine.search.candidate import Candidate
from engine.service.requests import PatchEach, TranslatePatched

_WAYS = {
    "by head": "Patch one head's output at every token.",
    "by token": "Patch one token's state after one layer.",
}
_OTHER = "The same sentence with a small change that bears on the word, such as “he” for “she”."
_HOW = (
    "Change a word in the second source above, and press Enter. "
    "Each place in the model then gets, in turn, the values that it has under that source."
)


class PatchingView(View):
    def __init__(self, model: ModelState) -> None:
        super().__init__(model)
        self.answer = self._watch(Answer[Patching](model, self))
        self.translation = self._watch(Answer[Candidate](model, self))
        self.other = line_edit("Second source", "The source, with a word changed", _OTHER)
        self.start = button("Patch", self._take_other, "Try every place (Enter).", primary=True)
        self.ways = Segments(_WAYS)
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
        self.grids.show_matrices(patching_matrices(found) if found else {}, placeholder)
        self.grids.choose(cell and cell.kind, (cell.layer, cell.number) if cell else (None, None))
        self.summary.setText(found.summary if found else "")
        self.patched.setText(self._patched_text(found) if found else "")
        for line in (self.summary, self.patched):
            line.setToolTip(tooltip(line.text()) if line.text() else "")

    def export(self) -> Export | None:
        found = self.answer.result
        return Export(why(found), found.save) if found else None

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
        text = translation.text if translation else self.translation.why_empty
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
