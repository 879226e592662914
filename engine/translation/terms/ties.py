"""Which words of a translation stand for a term, by the model's attention."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from engine.text.function_words import ARTICLES, LINKING_WORDS
from engine.text.spans import Span, overlap
from engine.text.tokens import Word

if TYPE_CHECKING:
    from engine.inspection.links import Links

# A word is another's translation if the term has less than this share of its attention,
FAINT = 0.1
# while some other word gives the term more than this.
_CLEAR = 0.5
_SMALL_WORDS = ARTICLES | LINKING_WORDS
_SMALL_WORD_WEIGHT = 0.3  # an article attends to its noun too


class AttentionTies:
    def __init__(self, links: "Links", target: str) -> None:
        self.words = links.target_words
        self._sources = links.source_words
        self._texts = [target[slice(*word.span)] for word in self.words]
        self._weights = links.weights  # [target word, source word]
        self._shares = self._weights / np.maximum(self._weights.sum(1, keepdims=True), 1e-9)

    def strength(self, source: Span, target: Span) -> float:
        return float(self._towards([source])[_within(self.words, [target])].max(initial=0))

    def is_elsewhere(self, sources: list[Span], target: Span) -> bool:
        shares = self._towards(sources)
        own = _within(self.words, [target])
        return bool(own.any() and shares[own].max() < FAINT and (shares * self._substance()).max() > _CLEAR)

    def counterpart(self, source: Span, taken: Sequence[Span]) -> list[Word]:
        """The words in a row that translate `source`, outside `taken`. Empty if no word is left."""
        inside = _within(self._sources, [source])
        substance = self._substance() * ~_within(self.words, taken)
        if not (substance.any() and inside.any()):
            return []
        shares = self._towards([source])
        first = last = int(((self._weights[:, inside].sum(1) + 1e-6) * (shares + 1e-6) * substance).argmax())
        belongs = (shares > _CLEAR) & (substance > 0)
        while first > 0 and belongs[first - 1] and substance[first - 1] == 1:
            first -= 1
        while last + 1 < len(self.words) and belongs[last + 1]:
            last += 1
        return self.words[first : last + 1]

    def _towards(self, sources: Sequence[Span]) -> np.ndarray:
        """[target word]: the share of its attention that is on `sources`."""
        return self._shares[:, _within(self._sources, sources)].sum(1)

    def _substance(self) -> np.ndarray:
        """[target word]: 1 for a word of substance, less for a small one, and 0 for punctuation."""
        return np.array(
            [
                _SMALL_WORD_WEIGHT if text.lower() in _SMALL_WORDS else float(any(map(str.isalnum, text)))
                for text in self._texts
            ]
        )


def _within(words: Sequence[Word], spans: Sequence[Span]) -> np.ndarray:
    return np.array([any(overlap(word.span, span) for span in spans) for word in words], bool)
