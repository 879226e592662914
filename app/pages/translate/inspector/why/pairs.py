"""The training pairs that are nearest at the chosen word."""

from app.drawings.why.figure import why
from app.drawings.why.texts import nearest_pairs
from app.pages.translate.inspector.why.answer import Answer
from app.pages.translate.inspector.why.view import Export, View
from app.state.model import ModelState
from app.widgets.parts import column
from engine.inspection.why.answers import NearestPairs
from engine.service.requests import FindNearestPairs

_NO_RUN = (
    "Only a model that you trained has its training pairs at hand. "
    "Train one on the Train page, where the demo takes a minute, and open it here."
)


class PairsView(View):
    def __init__(self, model: ModelState) -> None:
        super().__init__(model)
        self.answer = self._watch(Answer[NearestPairs](model, self))
        self.view = self._tall_view("The nearest training pairs")
        self.setLayout(column((self.view.frame, 1)))

    def ask(self) -> None:
        run = self._model.current.run if self._model.current else None
        self.answer.want(FindNearestPairs(self.choice, run) if self.choice and run else None)

    def draw(self) -> None:
        found = self.answer.result
        has_run = self._model.current and self._model.current.run
        self.view.show_drawing(
            nearest_pairs(found) if found else None, self._why_empty(self.answer) if has_run else _NO_RUN
        )

    def export(self) -> Export | None:
        found = self.answer.result
        return Export(why(found), None) if found else None
