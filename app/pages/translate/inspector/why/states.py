"""The views that read the decoder's states: the logit lens, and the nearest training pairs."""

from app.drawings.answers import SentenceLens, WordLens, nearest_pairs
from app.pages.translate.inspector.why.view import Answer, WhyView
from app.state.model import ModelState
from app.widgets.parts import (
    ChoiceButtons,
    column,
    readout,
    row,
)
from engine.inspection.why.answers import (
    Lens,
    NearestPairs,
)
from engine.service.requests import (
    FindNearestPairs,
    ReadLens,
)

_SCOPES = {"word": "The chosen word and its rival, layer by layer.", "sentence": "Every token of the translation."}
_OF_THE_LENS = (
    "What the model would write if it ended after each layer. Early layers were never trained to be read this way."
)
_NO_RUN = (
    "Only a model that you trained has its training pairs at hand. "
    "Train one on the Train page, where the demo takes two minutes, and open it here."
)


class LensView(WhyView):
    name = "lens"

    def __init__(self, model: ModelState) -> None:
        super().__init__(model)
        self.answer = self._watch(Answer[Lens](model, self))
        self.scopes = ChoiceButtons(_SCOPES)
        self.view = self._tall_view("The lens")
        tells = readout()
        tells.setText(_OF_THE_LENS)
        self.setLayout(column(row((tells, 1), self.scopes), (self.view.frame, 1)))
        self.scopes.chosen.connect(self.refresh)

    def ask(self) -> None:
        choice = self.choice
        is_word = self.scopes.current == "word"
        if choice and not is_word:
            choice = choice.of_every_token()
        self.answer.want(ReadLens(choice) if choice else None, is_quick=is_word)

    def draw(self) -> None:
        found = self.answer.result
        if found is None:
            self.view.show_drawing(None, self._why_empty(self.answer))
        elif found.topic.word is None:
            self.view.show_drawing(SentenceLens(found, self.choice.word if self.choice else None))
        else:
            self.view.show_drawing(WordLens(found))


class PairsView(WhyView):
    name = "training pairs"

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
        placeholder = self._why_empty(self.answer) if has_run else _NO_RUN
        self.view.show_drawing(nearest_pairs(found) if found else None, placeholder)
