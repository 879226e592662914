"""One reading of one sentence, searched: its candidates, and which of them loses the least."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from engine.glossary.demands import NO_DEMANDS, Demands
from engine.glossary.glossary import Glossary
from engine.memory.entry import Entry
from engine.search.candidate import candidate_of
from engine.search.trace import Hypothesis, SearchResult
from engine.text.check import Check, quoted
from engine.text.tokens import Ids, Prefix, Span
from engine.translation.direction import Direction
from engine.translation.preparing.prepare import Prepared, Reading
from engine.translation.preparing.stand_ins import STYLES
from engine.translation.restoring.draft import Draft
from engine.translation.results import Sentence
from engine.translation.terms.review import Review


class Ask(NamedTuple):
    source: Prepared
    prefix: Prefix
    demands: Demands = NO_DEMANDS  # only the glossary's entries that concern this sentence
    neighbours: tuple[Entry, ...] = ()  # and only the memory's that it learns from
    match: Entry | None = None  # the memory's translation of it, which takes the place of a search


def ask_for(source: Prepared, prefix: Prefix, direction: Direction, glossary: Glossary) -> Ask:
    if not glossary or direction.raw or source.is_copied:
        return Ask(source, prefix)
    return Ask(source, prefix, glossary.demands(source.text, direction.languages))


@dataclass
class Contender:
    """A hypothesis, restored, with what it lost and what is wrong with its terms."""

    hypothesis: Hypothesis
    draft: Draft
    losses: list[Span]  # of the source
    review: Review

    @property
    def cost(self) -> tuple[int, int]:
        """A lost number is worse than any missing term."""
        return len(self.losses), len(self.review.faults)


class Attempt:
    def __init__(self, ask: Ask, prefix_ids: Ids, result: SearchResult, direction: Direction) -> None:
        self.ask = ask
        self.source = ask.source
        self.prefix_ids = prefix_ids
        self._direction = direction
        typed = ask.prefix if isinstance(ask.prefix, str) else ""
        self._prefix = direction.encode_prefix(typed, ask.source) if typed.strip() else None
        self.contenders = [self._contender(each) for each in result.hypotheses]
        self.first_losses = self.contenders[0].losses
        if any(self.best.cost):
            spare = min(map(self._contender, result.spares), key=lambda contender: contender.cost, default=None)
            if spare and spare.cost < self.best.cost:
                self.contenders[-1] = spare

    @property
    def chosen(self) -> int:
        return min(range(len(self.contenders)), key=lambda rank: self.contenders[rank].cost)

    @property
    def best(self) -> Contender:
        return self.contenders[self.chosen]

    @property
    def losses(self) -> list[Span]:
        return self.best.losses

    def other_readings(self) -> Iterator[Reading]:
        """What to try next: stand-ins for the lost numbers and names too, and stand-ins of other kinds."""
        covered = {each.span for each in self.source.stand_ins}
        hidden = tuple(dict.fromkeys(span for span in self.losses if span not in covered))
        if self.losses:
            yield from (Reading(style, hidden, self.source.reading.swaps) for style in STYLES[0 if hidden else 1 :])

    def sentence(self, first: "Attempt") -> Sentence:
        """Once the drafts are finished. `first` is the attempt at the first reading, which may be this one."""
        notes = [tuple(contender.draft.notes) for contender in self.contenders]
        if saved := [span for span in first.first_losses if span not in self.losses]:
            instead = "a second try" if self is not first else "another candidate"
            message = (
                f"The likeliest translation lost {quoted(self.source.text[slice(*saved[0])])}, so {instead} is used."
            )
            notes[self.chosen] += (Check("choice", message, saved[0], None),)
        candidates = tuple(candidate_of(contender.hypothesis, contender.draft.tokens) for contender in self.contenders)
        return Sentence(self.source.tokens, 0, candidates, chosen=self.chosen, prepared=self.source, notes=tuple(notes))

    def _contender(self, hypothesis: Hypothesis) -> Contender:
        draft, losses = self._direction.restore(hypothesis.ids, self.source, self._prefix)
        return Contender(hypothesis, draft, losses, Review(self.ask.demands, self.source, draft, len(self.prefix_ids)))
