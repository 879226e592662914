"""Term alignment: which words of a translation stand for each term, by cross attention, and which are wrong."""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from engine.glossary.constraints import Term, TermConstraints, TermMark
from engine.glossary.morphology import morphology_of
from engine.inspection.links import Links, diagonal
from engine.text.function_words import ARTICLES, LINKING_WORDS
from engine.text.spans import Span, overlap
from engine.text.tokens import Tokens, Word, words_of
from engine.translation.postprocess.draft import HypothesisDraft
from engine.translation.preprocess.prepare import Prepared

# A word is another's translation if the term has less than this share of its attention,
FAINT = 0.1
# while some other word gives the term more than this.
_CLEAR = 0.5
_SMALL_WORDS = ARTICLES | LINKING_WORDS
_SMALL_WORD_WEIGHT = 0.3  # an article attends to its noun too


class TermAlignment:
    def __init__(self, links: Links, target: str) -> None:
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


class TermFault(NamedTuple):
    term: Term | None  # None for a forbidden word
    words: list[Word]  # of the translation: the forbidden ones, or those in the term's place. Empty if not known
    share: float = 0.0  # of those words' attention that is on the term

    @property
    def position(self) -> int:
        return self.words[0].tokens[0] if self.words else 0


class TermReview:
    """It goes by the text alone until it has consulted attention. `typed` tokens are a person's, and are no fault."""

    def __init__(self, term_constraints: TermConstraints, source: Prepared, draft: HypothesisDraft, typed: int) -> None:
        self._term_constraints = term_constraints
        self._source = source
        self._draft = draft
        self._typed = typed
        self._words: list[Word] = []
        self.marks = self._marks(None)
        self.faults = [TermFault(self._term(mark), []) for mark in self.marks if mark.is_fault]

    @property
    def pair(self) -> tuple[Tokens, Tokens]:
        return self._source.tokens, self._draft.tokens

    def consult(self, links: Links | None) -> None:
        """`links` are those of `pair`. Without them, words are taken to keep their order."""
        sources, self._words = map(words_of, self.pair)
        if not (sources and self._words):
            return
        guessed = Links(sources, self._words, diagonal(len(self._words), len(sources)))
        alignment = TermAlignment(links or guessed, self._draft.text)
        self.marks = self._marks(alignment if links else None)
        faults = (fault for fault in self._placed(alignment) if not fault.words or fault.position >= self._typed)
        self.faults = sorted(faults, key=lambda fault: fault.position)

    def words_before(self, word: Word) -> list[Word]:
        return [other for other in self._words if other.tokens[0] < word.tokens[0]]

    def clause_after(self, word: Word) -> list[Word]:
        """The words that follow, up to the clause's end."""
        ends = morphology_of(self._term_constraints.language).clause_ends
        later = (other for other in self._words if other.tokens[0] > word.tokens[0])
        return list(takewhile(lambda other: self._draft.text[slice(*other.span)] not in ends, later))

    def is_term(self, word: Word) -> bool:
        return any(overlap(word.span, span) for span in self._used())

    def _marks(self, alignment: TermAlignment | None) -> list[TermMark]:
        """A term whose placeholder was lost is put back later, and counts as a loss until then."""
        lost = [each.span for each in self._draft.lost]
        marks = self._term_constraints.marks(self._source.text, self._draft.text, alignment)
        return [mark for mark in marks if mark.source_span not in lost]

    def _placed(self, alignment: TermAlignment) -> Iterator[TermFault]:
        taken = [*self._used(), *self._draft.exact]
        for mark in self.marks:
            if mark.source_span and not mark.target_span:
                words = alignment.counterpart(mark.source_span, taken)
                if words and self._is_a_verbs_particle(words[0], mark):
                    words = alignment.counterpart(mark.source_span, [*taken, words[0].span]) or words
                taken += (word.span for word in words)
                share = alignment.strength(mark.source_span, (words[0].span[0], words[-1].span[1])) if words else 0.0
                yield TermFault(self._term(mark), words, share)
            elif mark.target_span and not mark.source_span:
                yield TermFault(None, [word for word in self._words if overlap(word.span, mark.target_span)])

    def _is_a_verbs_particle(self, word: Word, mark: TermMark) -> bool:
        """As "ein" is in "Fügen Sie den Filter ein". A term that is a verb belongs where the verb stands."""
        language = morphology_of(self._term_constraints.language)
        is_particle = language.is_particle(self._draft.text[slice(*word.span)]) and not self.clause_after(word)
        return is_particle and bool(language.separable_verb(mark.entries[0].target))

    def _used(self) -> list[Span]:
        return [mark.target_span for mark in self.marks if mark.source_span and mark.target_span]

    def _term(self, mark: TermMark) -> Term | None:
        return next((term for term in self._term_constraints.terms if term.span == mark.source_span), None)
