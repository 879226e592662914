"""The heads, ranked by their effect on the choice."""

from app.drawings.why.figure import why
from app.drawings.why.matrices import head_matrices
from app.pages.translate.inspector.why.answer import Answer
from app.pages.translate.inspector.why.view import Export, Grids, View
from app.state.inspection import InspectionState
from app.state.model import ModelState
from app.widgets.parts import button, column, readout, row
from app.widgets.tables import Column, Table
from engine.inspection.why.answers import HeadEffects
from engine.models.config import Head, Kind
from engine.service.requests import WeighHeads

_COLUMNS = (
    Column("Head", stretches=True),
    Column("Effect", "+.2f", "How far log P, or the margin over a rival, falls without this head."),
)
_TELLS = "Each head is switched off in turn. Red ones speak for the word. Heads that cover for each other look idle."
_TABLE_WIDTH = 250


class HeadsView(View):
    def __init__(self, model: ModelState, inspection: InspectionState) -> None:
        super().__init__(model)
        self._inspection = inspection
        self.answer = self._watch(Answer[HeadEffects](model, self))
        self.table = Table("Heads by their effect", _COLUMNS)
        self.table.setFixedWidth(_TABLE_WIDTH)
        self.grids = Grids("The heads' effects")
        self.switch = button("Switch off", self._switch, "Translate without the chosen head, or with it again.")
        self._heads: list[Head] = []
        self._chosen: Head | None = None
        tells = readout()
        tells.setText(_TELLS)
        self.setLayout(column(row((tells, 1), self.switch), (row(self.table, (self.grids, 1)), 1)))
        self.table.picked.connect(self._pick_row)
        self.grids.clicked.connect(self._pick_cell)

    def ask(self) -> None:
        self.answer.want(WeighHeads(self.choice) if self.choice else None)

    def draw(self) -> None:
        found = self.answer.result
        effects = found.effects if found else {}
        self._heads = list(effects)
        self.table.set_rows(
            [(f"{kind} layer {layer}, head {head}", fall) for (kind, layer, head), fall in effects.items()]
        )
        self.table.setVisible(found is not None)
        self.grids.show_matrices(head_matrices(found) if found else {}, self._why_empty(self.answer))
        self._mark()

    def export(self) -> Export | None:
        found = self.answer.result
        return Export(why(found), found.save) if found else None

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
        self.switch.setText("Switch on" if head in self._model.options.heads_off else "Switch off")

    def _switch(self) -> None:
        if self._chosen:
            self._model.switch_heads([self._chosen])
