"""What the memory did to the words of the selected candidate."""

from typing import TYPE_CHECKING, cast

from PySide6.QtCore import QObject, Signal

from app.state.bridge import Task
from app.state.model import ModelState
from engine.service.requests import FindSways
from engine.service.worker import Priority

if TYPE_CHECKING:
    from engine.translation.knn_mt import Influence
    from engine.translation.results import Sentence


class InfluenceState(QObject):
    changed = Signal()

    def __init__(self, model: ModelState) -> None:
        super().__init__(model)
        self._model = model
        self.found: list[Influence] = []
        self.text = ""  # the candidate's, which their spans are of
        self.finding = Task[list["Influence"]](model.bridge, Priority.SOON)
        self.finding.on_done(self._take)
        model.replaced.connect(self._forget)

    def follow(self, sentence: "Sentence | None", rank: int | None) -> None:
        model = self._model.current
        if not (model and sentence and sentence.neighbours) or rank is None:
            self._forget()
        elif self.finding.ensure(FindSways(model.choice, sentence, rank, self._model.options)):
            self._show([], "")

    def _forget(self) -> None:
        self.finding.cancel()
        self._show([], "")

    def _take(self, result: list["Influence"]) -> None:
        request = cast(FindSways, self.finding.request)
        self._show(result, request.sentence.candidates[request.rank].text)
        if not result:
            self.changed.emit()  # the wait is over

    def _show(self, found: "list[Influence]", text: str) -> None:
        self.text = text
        if found != self.found:
            self.found = found
            self.changed.emit()
