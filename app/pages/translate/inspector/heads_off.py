"""A banner for as long as any head is off, with the original translation for comparison."""

from dataclasses import replace

from app.state.bridge import Task
from app.state.document import DocumentState
from app.state.model import ModelState
from app.widgets.notices import Notice
from engine.service import requests


class HeadsOff(Notice):
    def __init__(self, model: ModelState, document: DocumentState) -> None:
        super().__init__("warning", ("Restore all heads", self.restore))
        self._model = model
        self._document = document
        self._original = ""
        self._asking = Task[requests.Translated](model.bridge)
        model.follow(self._asking)
        self._asking.on_done(self._take)
        model.options_changed.connect(self._show)
        document.changed.connect(self._show)

    def restore(self) -> None:
        self._model.set_options(heads_off=frozenset())

    def _show(self) -> None:
        options = self._model.options
        sentence = self._document.sentence
        if not options.heads_off:
            self.clear()
            return
        count = len(options.heads_off)
        message = f"{count} head{'s are' if count > 1 else ' is'} switched off."
        if self._model.current and sentence and sentence.candidates and self._document.prepared:
            whole = replace(options, heads_off=frozenset())
            texts = (self._document.prepared.text,)
            request = requests.Translate(self._model.current.choice, texts, whole, self._document.prefix)
            if self._asking.ensure(request):
                self._original = ""
            message += f" The best score is now {sentence.candidates[0].score:.3f}. {self._original}"
        self.say(message)

    def _take(self, result: requests.Translated) -> None:
        best = result.translations[0].sentences[0].candidates[0]
        self._original = f"With every head, it is {best.score:.3f}: {best.text[:300]}"
        self._show()
