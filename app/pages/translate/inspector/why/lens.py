"""What each decoder layer would predict."""

from app.drawings.why.figure import why
from app.drawings.why.lenses import SentenceLens, WordLens
from app.pages.translate.inspector.why.answer import Answer
from app.pages.translate.inspector.why.view import Export, View
from app.state.model import ModelState
from app.widgets.parts import Segments, column, readout, row
from engine.inspection.why.answers import Lens
from engine.service.requests import ReadLens

_SCOPES = {"word": "The chosen word and its rival, layer by layer.", "sentence": "Every token of the translation."}
_TELLS = "What the model would write if it ended after each layer. Early layers were never trained to be read this way."


class LensView(View):
    def __init__(self, model: ModelState) -> None:
        super().__init__(model)
        self.answer = self._watch(Answer[Lens](model, self))
        self.scopes = Segments(_SCOPES)
        self.view = self._tall_view("The lens")
        tells = readout()
        tells.setText(_TELLS)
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

    def export(self) -> Export | None:
        found = self.answer.result
        return Export(why(found), found.save) if found else None
