"""Pointing at a word on either side lights the words aligned with it."""

from bisect import bisect_right
from typing import NamedTuple, cast

from cachetools import LRUCache
from PySide6.QtCore import QObject

from app.pages.translate.editor.sides import Sides
from app.state.bridge import Task
from app.state.model import ModelState
from app.widgets.text_pane import filled
from app.widgets.theme import colours, tinted
from engine.inspection.alignment import Alignment
from engine.service import requests
from engine.text.spans import Span, shifted

_KEPT_ALIGNMENTS = 200
# The two sides, as they are ordered in an alignment's links.
_SOURCE = 0
_OUTPUT = 1


class _Pair(NamedTuple):
    request: requests.Inspect
    starts: tuple[int, int]  # in the two boxes


class Counterparts(QObject):
    def __init__(self, model: ModelState, sides: Sides) -> None:
        super().__init__(sides)
        self._model = model
        self._document = sides.document
        self._sides = sides
        self._alignments: LRUCache[requests.Inspect, Alignment] = LRUCache(_KEPT_ALIGNMENTS)
        self._side = _SOURCE
        self._character = -1  # under the pointer, or -1
        self.aligning = Task[Alignment](model.bridge)
        self.aligning.on_done(self._take_alignment)
        model.changed.connect(self._forget)
        sides.document.glossary.changed.connect(self._forget)
        sides.shown.connect(self._put_out)
        sides.source.hovered.connect(self._hover_source)
        sides.target.hovered.connect(self._hover_output)

    def _forget(self) -> None:
        """A model that was opened again may have new weights under the same name."""
        self._alignments.clear()
        self.aligning.cancel()

    def _put_out(self) -> None:
        self._hover(_SOURCE, -1)

    def _hover_source(self, character: int) -> None:
        self._hover(_SOURCE, character)

    def _hover_output(self, character: int) -> None:
        self._hover(_OUTPUT, character)

    def _take_alignment(self, result: Alignment) -> None:
        self._alignments[cast(requests.AlignWords, self.aligning.request).of] = result
        self._hover(self._side, self._character)

    def _hover(self, side: int, character: int) -> None:
        self._side = side
        self._character = character
        style = filled(tinted(colours().accent, 0.4))
        for pane, spans in zip((self._sides.source, self._sides.target), self._spans(side, character), strict=True):
            pane.highlight("aligned", [(span, style) for span in spans])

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
        sides = self._sides
        work = self._document.work
        model = self._model.current
        if not (model and sides.places and "cross" in model.card.attention_kinds) or self._document.editing.is_ahead:
            return None
        in_source = work.segmentation.index_at(sides.source_start + character) - sides.first
        own = sides.at(character) if side == _OUTPUT else min(in_source, len(sides.places) - 1)
        segment = sides.segments[own]
        starts = segment.start - sides.source_start, sides.places[own].start
        text = work.text_of(segment)
        if not (segment.is_prose and text and text.strip()):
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
