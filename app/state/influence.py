"""What kNN-MT did to the words of the selected candidate, and of the other translations in sight."""

from collections.abc import Hashable
from itertools import chain
from typing import TYPE_CHECKING, cast

from cachetools import LRUCache
from PySide6.QtCore import QObject, Signal

from app.state.bridge import Task
from app.state.drafts import Drafts
from app.state.model import ModelState
from engine.service.requests import FindInfluence
from engine.service.worker import Priority

if TYPE_CHECKING:
    from engine.translation.results import Influence, Sentence


_KEPT = 300  # candidates


class InfluenceState(QObject):
    changed = Signal()

    def __init__(self, model: ModelState, drafts: Drafts) -> None:
        super().__init__(model)
        self._model = model
        self._drafts = drafts
        self._selected: tuple[Sentence, int] | None = None
        self._known: LRUCache[Hashable, list[Influence]] = LRUCache(_KEPT)
        self.finding = Task[list["Influence"]](model.bridge, Priority.SOON)
        self.finding.on_done(self._take)
        model.options_changed.connect(self._forget)
        model.replaced.connect(self._forget)
        drafts.arrived.connect(self._ask)
        drafts.sight_changed.connect(self._ask)

    @property
    def found(self) -> "list[Influence]":
        """Of the selected candidate."""
        return self.of(*self._selected) if self._selected else []

    @property
    def text(self) -> str:
        """The selected candidate's, which the spans of `found` are of."""
        return self._selected[0].candidates[self._selected[1]].text if self._selected else ""

    def of(self, sentence: "Sentence", rank: int) -> "list[Influence]":
        return self._known.get(_key(sentence, rank), []) if sentence.neighbours else []

    def follow(self, sentence: "Sentence | None", rank: int | None) -> None:
        selected = (sentence, rank) if sentence and sentence.neighbours and rank is not None else None
        if selected != self._selected:
            self._selected = selected
            self._ask()
            self.changed.emit()

    def _forget(self) -> None:
        self._selected = None  # its tokens may be another model's
        self._known.clear()
        self.finding.cancel()

    def _ask(self) -> None:
        """The selected candidate goes first. The others wait until all in sight have their drafts."""
        model = self._model.current
        wholes = filter(None, map(self._drafts.whole, self._drafts.in_sight()))
        others = ((each, each.chosen) for whole in wholes for each in whole.sentences if each.neighbours)
        wanted = chain(filter(None, [self._selected]), others)
        if model and (first := next((each for each in wanted if _key(*each) not in self._known), None)):
            self.finding.priority = Priority.SOON if first is self._selected else Priority.BACKGROUND
            self.finding.ensure(FindInfluence(model.choice, *first, self._model.options))
        else:
            self.finding.cancel()

    def _take(self, result: list["Influence"]) -> None:
        request = cast(FindInfluence, self.finding.request)
        self._known[_key(request.sentence, request.rank)] = result
        self._ask()
        self.changed.emit()


def _key(sentence: "Sentence", rank: int) -> Hashable:
    return sentence.source.text, sentence.candidates[rank].text, sentence.neighbours
