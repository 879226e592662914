"""One variant of one sentence, searched: its candidates, and which of them loses the least."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from engine.glossary.demands import NO_DEMANDS, Demands
from engine.glossary.glossary import Glossary
from engine.memory.entry import Entry
from engine.search.candidate import candidate_of
from engine.search.trace import Hypothesis, SearchResult
from engine.text.check import Check, quoted
from engine.text.spans import Span
from engine.text.tokens import Ids, Prefix
from engine.translation.direction import Direction
from engine.translation.postprocess.draft import Draft
from engine.translation.preprocess.placeholders import STYLES
from engine.translation.preprocess.prepare import Prepared, Variant
from engine.translation.results import Sentence
from engine.translation.terms.review import Review


class SentenceRequest(NamedTuple):
    source: Prepared
    prefix: Prefix
    demands: Demands = NO_DEMANDS  # only the glossary's entries that concern this sentence
    neighbours: tuple[Entry, ...] = ()  # and only the memory's that it learns from
    match: Entry | None = None  # the memory's translation of it, which takes the place of a search


def request_for(source: Prepared, prefix: Prefix, direction: Direction, glossary: Glossary) -> SentenceRequest:
    if not glossary or direction.raw or source.is_copied:
        return SentenceRequest(source, prefix)
    return SentenceRequest(source, prefix, glossary.demands(source.text, direction.languages))


@dataclass
class RestoredHypothesis:
    """A hypothesis, restored, with what it lost and what is wrong with its terms."""

    hypothesis: Hypothesis
    draft: Draft
    losses: list[Span]  # of the source
    review: Review

    @property
    def cost(self) -> tuple[int, int]:
        """A lost number is worse than any missing term."""
        return len(self.losses), len(self.review.faults)


class NBestList:
    def __init__(self, request: SentenceRequest, prefix_ids: Ids, result: SearchResult, direction: Direction) -> None:
        self.request = request
        self.source = request.source
        self.prefix_ids = prefix_ids
        self._direction = direction
        typed = request.prefix if isinstance(request.prefix, str) else ""
        self._prefix = direction.encode_prefix(typed, request.source) if typed.strip() else None
        self.hypotheses = [self._restored(each) for each in result.hypotheses]
        self.first_losses = self.hypotheses[0].losses
        if any(self.best.cost):
            spare = min(map(self._restored, result.spares), key=lambda restored: restored.cost, default=None)
            if spare and spare.cost < self.best.cost:
                self.hypotheses[-1] = spare

    @property
    def chosen(self) -> int:
        return min(range(len(self.hypotheses)), key=lambda rank: self.hypotheses[rank].cost)

    @property
    def best(self) -> RestoredHypothesis:
        return self.hypotheses[self.chosen]

    @property
    def losses(self) -> list[Span]:
        return self.best.losses

    def other_variants(self) -> Iterator[Variant]:
        """What to try next: placeholders for the lost numbers and names too, and placeholders of other kinds."""
        covered = {each.span for each in self.source.placeholders}
        hidden = tuple(dict.fromkeys(span for span in self.losses if span not in covered))
        if self.losses:
            yield from (Variant(style, hidden, self.source.variant.swaps) for style in STYLES[0 if hidden else 1 :])

    def sentence(self, first: "NBestList") -> Sentence:
        """Once the drafts are finished. `first` is the list of the first variant, which may be this one."""
        notes = [tuple(restored.draft.notes) for restored in self.hypotheses]
        if saved := [span for span in first.first_losses if span not in self.losses]:
            instead = "a second try" if self is not first else "another candidate"
            message = (
                f"The likeliest translation lost {quoted(self.source.text[slice(*saved[0])])}, so {instead} is used."
            )
            notes[self.chosen] += (Check("choice", message, saved[0], None),)
        candidates = tuple(candidate_of(restored.hypothesis, restored.draft.tokens) for restored in self.hypotheses)
        return Sentence(self.source.tokens, 0, candidates, chosen=self.chosen, prepared=self.source, notes=tuple(notes))

    def _restored(self, hypothesis: Hypothesis) -> RestoredHypothesis:
        draft, losses = self._direction.restore(hypothesis.ids, self.source, self._prefix)
        return RestoredHypothesis(
            hypothesis, draft, losses, Review(self.request.demands, self.source, draft, len(self.prefix_ids))
        )
