"""What is wrong with the terms of one candidate, and at which of its words."""

from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from engine.glossary.demands import Demands, Mark, Term
from engine.glossary.german import CLAUSE_ENDS, is_particle
from engine.glossary.wording import german_verb
from engine.inspection.links import Links, diagonal
from engine.text.spans import Span, overlap
from engine.text.tokens import Tokens, Word, words_of
from engine.translation.postprocess.draft import Draft
from engine.translation.preprocess.prepare import Prepared
from engine.translation.terms.ties import AttentionTies


class Fault(NamedTuple):
    term: Term | None  # None for a forbidden word
    words: list[Word]  # of the translation: the forbidden ones, or those in the term's place. Empty if not known
    share: float = 0.0  # of those words' attention that is on the term

    @property
    def position(self) -> int:
        return self.words[0].tokens[0] if self.words else 0


class Review:
    """It goes by the text alone until it has consulted attention. `typed` tokens are a person's, and are no fault."""

    def __init__(self, demands: Demands, source: Prepared, draft: Draft, typed: int) -> None:
        self._demands = demands
        self._source = source
        self._draft = draft
        self._typed = typed
        self._words: list[Word] = []
        self.marks = self._marks(None)
        self.faults = [Fault(self._term(mark), []) for mark in self.marks if mark.is_fault]

    @property
    def pair(self) -> tuple[Tokens, Tokens]:
        return self._source.tokens, self._draft.tokens

    def consult(self, links: Links | None) -> None:
        """`links` are those of `pair`. Without them, words are taken to keep their order."""
        sources, self._words = map(words_of, self.pair)
        if not (sources and self._words):
            return
        guessed = Links(sources, self._words, diagonal(len(self._words), len(sources)))
        ties = AttentionTies(links or guessed, self._draft.text)
        self.marks = self._marks(ties if links else None)
        faults = (fault for fault in self._placed(ties) if not fault.words or fault.position >= self._typed)
        self.faults = sorted(faults, key=lambda fault: fault.position)

    def words_before(self, word: Word) -> list[Word]:
        return [other for other in self._words if other.tokens[0] < word.tokens[0]]

    def clause_after(self, word: Word) -> list[Word]:
        """Of a German sentence: the words that follow, up to the clause's end."""
        later = (other for other in self._words if other.tokens[0] > word.tokens[0])
        return list(takewhile(lambda other: self._draft.text[slice(*other.span)] not in CLAUSE_ENDS, later))

    def is_term(self, word: Word) -> bool:
        return any(overlap(word.span, span) for span in self._used())

    def _marks(self, ties: AttentionTies | None) -> list[Mark]:
        """A term whose placeholder was lost is put back later, and counts as a loss until then."""
        lost = [each.span for each in self._draft.lost]
        marks = self._demands.marks(self._source.text, self._draft.text, ties)
        return [mark for mark in marks if mark.source_span not in lost]

    def _placed(self, ties: AttentionTies) -> Iterator[Fault]:
        taken = [*self._used(), *self._draft.exact]
        for mark in self.marks:
            if mark.source_span and not mark.target_span:
                words = ties.counterpart(mark.source_span, taken)
                if words and self._is_a_verbs_particle(words[0], mark):
                    words = ties.counterpart(mark.source_span, [*taken, words[0].span]) or words
                taken += (word.span for word in words)
                share = ties.strength(mark.source_span, (words[0].span[0], words[-1].span[1])) if words else 0.0
                yield Fault(self._term(mark), words, share)
            elif mark.target_span and not mark.source_span:
                yield Fault(None, [word for word in self._words if overlap(word.span, mark.target_span)])

    def _is_a_verbs_particle(self, word: Word, mark: Mark) -> bool:
        """As "ein" is in "Fügen Sie den Filter ein". A term that is a verb belongs where the verb stands."""
        is_verb = bool(german_verb(mark.entries[0], self._demands.language))
        return is_verb and is_particle(self._draft.text[slice(*word.span)]) and not self.clause_after(word)

    def _used(self) -> list[Span]:
        return [mark.target_span for mark in self.marks if mark.source_span and mark.target_span]

    def _term(self, mark: Mark) -> Term | None:
        return next((term for term in self._demands.terms if term.span == mark.source_span), None)
