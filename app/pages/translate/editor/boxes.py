"""A source box and a translation box with their word tools: alignment on hover, alternatives and the context menu."""

import re
from bisect import bisect_right
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, cast

from cachetools import LRUCache
from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QMenu

from app.pages.translate.editor.bitext import BitextView, EditController
from app.state.bridge import Task
from app.state.checks import Checks
from app.state.completion import Completion
from app.state.document import DocumentState
from app.state.inspection import OTHER_TASK
from app.state.model import ModelState
from app.widgets.target_pane import TargetPane
from app.widgets.text_pane import Mark, TextPane, background_format
from app.widgets.theme import colours, tinted
from engine.service import requests
from engine.system.errors import Failure
from engine.text.spans import Span, shifted
from engine.text.tags import TAG
from engine.text.tokens import words_of

if TYPE_CHECKING:
    from engine.inspection.alignment import Alignment
    from engine.translation.results import WordChoice

_KEPT_ALIGNMENTS = 200
# The two sides, as they are ordered in an alignment's links.
_SOURCE = 0
_OUTPUT = 1
_WORD = re.compile(r"\w+(?:['’-]\w+)*")


class _Pair(NamedTuple):
    request: requests.Inspect
    starts: tuple[int, int]  # in the two boxes


class Counterparts(QObject):
    def __init__(self, model: ModelState, bitext: BitextView) -> None:
        super().__init__(bitext)
        self._model = model
        self._document = bitext.document
        self._bitext = bitext
        self._alignments: LRUCache[requests.Inspect, Alignment] = LRUCache(_KEPT_ALIGNMENTS)
        self._side = _SOURCE
        self._character = -1  # under the pointer, or -1
        self.aligning = Task["Alignment"](model.bridge)
        self.aligning.on_done(self._take_alignment)
        model.changed.connect(self._forget)
        bitext.document.glossary.changed.connect(self._forget)
        bitext.shown.connect(self._put_out)
        bitext.source.hovered.connect(partial(self._hover, _SOURCE))
        bitext.target.hovered.connect(partial(self._hover, _OUTPUT))

    def _forget(self) -> None:
        """A model that was opened again may have new weights under the same name."""
        self._alignments.clear()
        self.aligning.cancel()

    def _put_out(self) -> None:
        self._hover(_SOURCE, -1)

    def _take_alignment(self, result: "Alignment") -> None:
        self._alignments[cast(requests.AlignWords, self.aligning.request).of] = result
        self._hover(self._side, self._character)

    def _hover(self, side: int, character: int) -> None:
        self._side = side
        self._character = character
        style = background_format(tinted(colours().accent, 0.4))
        for pane, spans in zip((self._bitext.source, self._bitext.target), self._spans(side, character), strict=True):
            pane.highlight("aligned", [Mark(span, style) for span in spans])

    def _spans(self, side: int, character: int) -> tuple[list[Span], list[Span]]:
        """The word under the pointer and those aligned with it, as spans of the two boxes."""
        pair = self._pair_at(side, character) if character >= 0 else None
        if pair is None:
            return [], []
        alignment = self._alignments.get(pair.request)
        if alignment is None:
            self.aligning.ensure(requests.AlignWords(pair.request))
            return [], []
        words = (
            [shifted(span, pair.starts[_SOURCE]) for span in alignment.source_words],
            [shifted(span, pair.starts[_OUTPUT]) for span in alignment.target_words],
        )
        own = [i for i, (start, end) in enumerate(words[side]) if start <= character < end]
        others = [link[1 - side] for link in alignment.links if link[side] in own]
        in_source, in_output = (others, own) if side == _OUTPUT else (own, others)
        return [words[_SOURCE][i] for i in in_source], [words[_OUTPUT][i] for i in in_output]

    def _pair_at(self, side: int, character: int) -> _Pair | None:
        bitext = self._bitext
        work = self._document.work
        model = self._model.current
        if not (model and bitext.places and "cross" in model.card.attention_kinds) or self._document.editing.is_ahead:
            return None
        in_source = work.segmentation.index_at(bitext.source_start + character) - bitext.first
        own = bitext.at(character) if side == _OUTPUT else min(in_source, len(bitext.places) - 1)
        segment = bitext.segments[own]
        starts = segment.start - bitext.source_start, bitext.places[own].start
        text = work.text_of(segment)
        if not (segment.is_prose and text and text.strip()) or model.choice.via:  # no model reads both texts
            return None
        whole = self._document.drafts.whole(segment)
        if whole is None or whole.text != text or whole.is_from_memory:
            return _Pair(requests.Inspect(model.choice, segment.source, text, self._model.options), starts)
        inner = [each.start for each in whole.sentences], whole.layout()[1]
        chunk = max(0, bisect_right(inner[side], character - starts[side]) - 1)
        sentence = whole.sentences[chunk]
        if sentence.prepared is None or sentence.prepared.is_copied:
            return None
        tokens = sentence.candidates[sentence.chosen].tokens
        request = requests.Inspect(model.choice, sentence.prepared, tokens, self._model.options)
        return _Pair(request, (starts[_SOURCE] + inner[_SOURCE][chunk], starts[_OUTPUT] + inner[_OUTPUT][chunk]))


class WordMenu(QObject):
    refused = Signal(str)

    def __init__(self, model: ModelState, bitext: BitextView, controller: EditController) -> None:
        super().__init__(bitext)
        self._model = model
        self._document = bitext.document
        self._bitext = bitext
        self._controller = controller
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
        span = self._word_at(self._bitext.offset)
        if not (segment and span and self._model.current):
            self.refused.emit("The translation has no word yet.")
            return
        if not self._document.editing.suits_the_task:
            self.refused.emit(OTHER_TASK)
            return
        self._asked_in = self._controller.text
        self._span = span
        before = self._asked_in[: span[0]]
        self.weighing.start(
            requests.WeighWords(self._model.current.choice, segment.source, before, self._model.options)
        )

    def _word_at(self, offset: int) -> Span | None:
        """The model's own pieces tell the words of a script without spaces."""
        text = self._controller.text
        candidate = self._document.candidate
        plain = TAG.sub(lambda tag: " " * len(tag[0]), text)
        spans = [found.span() for found in _WORD.finditer(plain)]
        if candidate and candidate.text == text and " " not in text:
            spans = [word.span for word in words_of(candidate.tokens)]
        return next((span for span in reversed(spans) if span[0] <= offset), spans[0] if spans else None)

    def _explain(self, failure: Failure) -> None:
        self.refused.emit(failure.message)

    def _show(self, result: list["WordChoice"]) -> None:
        place = self._bitext.selected
        if place is None or self._controller.text != self._asked_in:
            return
        present = self._asked_in[slice(*self._span)]
        menu = self.menu = QMenu(self._bitext.target)
        menu.setAccessibleName("Other words")
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for word, probability in result:
            share = f"{probability:.0%}" if probability >= 0.01 else "<1%"
            action = menu.addAction(f"{word.replace('&', '&&')}\t{share}", partial(self._choose, word))
            action.setEnabled(word != present)
        if menu.isEmpty():
            menu.addAction("The model has no other word here").setEnabled(False)
        menu.popup(self._bitext.target.point_below(place.start + self._span[0]))
        menu.setActiveAction(next((action for action in menu.actions() if action.isEnabled()), menu.actions()[0]))

    def _choose(self, word: str) -> None:
        """In the model's own text, the rest is decoded again. In a person's, it stays, and a new rest is offered."""
        text = self._controller.text
        if text != self._asked_in:
            return
        head = text[: self._span[0]] + word
        if self._document.candidate:
            self._document.set_prefix(head)
        else:
            self._controller.put(head + text[self._span[1] :], len(head), completes=True)


class Boxes(QObject):
    refused = Signal(str)  # why something that was asked for wasn't done

    def __init__(
        self,
        model: ModelState,
        document: DocumentState,
        checks: Checks,
        completion: Completion,
        source: TextPane,
        target: TargetPane,
    ) -> None:
        super().__init__(source)
        self.source = source
        self.target = target
        self.bitext = BitextView(document, checks, source, target)
        self.controller = EditController(self.bitext, completion)
        self.words = WordMenu(model, self.bitext, self.controller)
        self.counterparts = Counterparts(model, self.bitext)
        self.controller.refused.connect(self.refused)
        self.words.refused.connect(self.refused)

    def extend_context_menus(self, ask_why: Callable[[], None], add_term: Callable[[], None]) -> None:
        of_source = {"Add to the glossary\tCtrl+G": add_term}
        of_word = {"Other words for this one\tAlt+Down": self.words.open, "Why this word?\tF7": ask_why}
        self.source.menu_requested.connect(partial(_prepend, of_source))
        self.target.menu_requested.connect(partial(_prepend, of_word | of_source))

    def go_to(self, index: int, in_source: Span = (0, 0), in_translation: Span = (0, 0)) -> None:
        """Selects a segment, and these spans of its two sides."""
        bitext = self.bitext
        segment = bitext.document.work.segments[index]
        bitext.document.editing.move_to(segment.start + in_source[1])
        with self.source.quietly():
            self.source.select(shifted(in_source, segment.start - bitext.source_start))
        if place := bitext.selected:
            with self.target.quietly():
                self.target.select(shifted(in_translation, place.start))


def _prepend(actions: Mapping[str, Callable[[], None]], menu: QMenu) -> None:
    separator = menu.insertSeparator(menu.actions()[0])
    for name, action in actions.items():
        menu.insertAction(separator, menu.addAction(name, action))
