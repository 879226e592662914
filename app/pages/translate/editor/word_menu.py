"""A word's alternatives, in a menu where the word stands."""

import re
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QMenu

from app.pages.translate.editor.sides import Sides
from app.pages.translate.editor.typist import Typist
from app.state.bridge import Task
from app.state.inspection import OTHER_TASK
from app.state.model import ModelState
from engine.service.requests import WeighWords
from engine.system.errors import Failure
from engine.text.spans import Span
from engine.text.tags import TAG
from engine.text.tokens import words_of

if TYPE_CHECKING:
    from engine.translation.completion import WordChoice


_WORD = re.compile(r"\w+(?:['’-]\w+)*")


class WordMenu(QObject):
    refused = Signal(str)

    def __init__(self, model: ModelState, sides: Sides, typist: Typist) -> None:
        super().__init__(sides)
        self._model = model
        self._document = sides.document
        self._sides = sides
        self._typist = typist
        self.menu: QMenu | None = None
        self._asked_in = ""  # the segment's text
        self._span: Span = (0, 0)
        self.weighing = Task[list["WordChoice"]](model.bridge)
        self.weighing.on_done(self._show)
        self.weighing.on_failed(self._explain)
        self._document.editing.moved.connect(self.weighing.cancel)

    def open(self) -> None:
        """For the word at the translation's cursor, or the last before it."""
        segment = self._document.segment
        span = self._word_at(self._sides.offset)
        if not (segment and span and self._model.current):
            self.refused.emit("The translation has no word yet.")
            return
        if not self._document.editing.suits_the_task:
            self.refused.emit(OTHER_TASK)
            return
        self._asked_in = self._typist.text
        self._span = span
        before = self._asked_in[: span[0]]
        self.weighing.start(WeighWords(self._model.current.choice, segment.source, before, self._model.options))

    def _word_at(self, offset: int) -> Span | None:
        """The model's own pieces tell the words of a script without spaces."""
        text = self._typist.text
        candidate = self._document.candidate
        plain = TAG.sub(lambda tag: " " * len(tag[0]), text)
        spans = [found.span() for found in _WORD.finditer(plain)]
        if candidate and candidate.text == text and " " not in text:
            spans = [word.span for word in words_of(candidate.tokens)]
        return next((span for span in reversed(spans) if span[0] <= offset), spans[0] if spans else None)

    def _explain(self, failure: Failure) -> None:
        self.refused.emit(failure.message)

    def _show(self, result: list["WordChoice"]) -> None:
        place = self._sides.selected
        if place is None or self._typist.text != self._asked_in:
            return
        present = self._asked_in[slice(*self._span)]
        menu = self.menu = QMenu(self._sides.target)
        menu.setAccessibleName("Other words")
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for word, probability in result:
            share = f"{probability:.0%}" if probability >= 0.01 else "<1%"
            action = menu.addAction(f"{word.replace('&', '&&')}\t{share}", partial(self._choose, word))
            action.setEnabled(word != present)
        if menu.isEmpty():
            menu.addAction("The model has no other word here").setEnabled(False)
        menu.popup(self._sides.target.point_below(place.start + self._span[0]))
        menu.setActiveAction(next((action for action in menu.actions() if action.isEnabled()), menu.actions()[0]))

    def _choose(self, word: str) -> None:
        """In the model's own text, the rest is decoded again. In a person's, it stays, and a new rest is offered."""
        text = self._typist.text
        if text != self._asked_in:
            return
        head = text[: self._span[0]] + word
        if self._document.candidate:
            self._document.set_prefix(head)
        else:
            self._typist.put(head + text[self._span[1] :], len(head), completes=True)
