"""A sentence's request, and its n-best list, reranked by what each hypothesis loses."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from engine.glossary.constraints import NO_TERMS, TermConstraints
from engine.glossary.glossary import Glossary
from engine.memory.entry import Entry
from engine.search.results import Hypothesis, SearchResult, candidate_of, verbatim
from engine.text.check import Check, quoted
from engine.text.spans import Span
from engine.text.tokens import Ids, Prefix
from engine.text.typography import STRAIGHT
from engine.translation.checking.negation import negation_checks
from engine.translation.direction import Direction
from engine.translation.postprocess.draft import HypothesisDraft
from engine.translation.preprocess.placeholders import STYLES
from engine.translation.preprocess.prepare import Prepared
from engine.translation.results import Sentence
from engine.translation.term_alignment import TermReview


class SentenceRequest(NamedTuple):
    source: Prepared
    prefix: Prefix
    term_constraints: TermConstraints = NO_TERMS  # only the glossary's entries that concern this sentence
    neighbours: tuple[Entry, ...] = ()  # and only the memory's that it learns from
    match: Entry | None = None  # the memory's translation of it, which takes the place of a search
    apostrophe: str = STRAIGHT  # its document's

    def copied_sentence(self) -> Sentence | None:
        """The answer, if it needs no search."""
        source = self.source
        if not source.is_copied:
            return None
        text = " ".join(self.match.target.splitlines()) if self.match else source.text  # a line stays one line
        return Sentence(source.tokens, 0, (verbatim(text),), prepared=source, notes=((),), exact_match=self.match)


def request_for(source: Prepared, prefix: Prefix, direction: Direction, glossary: Glossary) -> SentenceRequest:
    if not glossary or direction.raw or source.is_copied:
        return SentenceRequest(source, prefix)
    return SentenceRequest(source, prefix, glossary.constraints_for(source.text, direction.languages))


@dataclass
class RestoredHypothesis:
    """A hypothesis, restored, with what it lost and what is wrong with its terms."""

    hypothesis: Hypothesis
    draft: HypothesisDraft
    losses: list[Span]  # of the source
    review: TermReview
    has_other_polarity: bool  # it has lost a negation, or gained one

    @property
    def cost(self) -> tuple[int, int]:
        """A lost number or negation is worse than any missing term."""
        return len(self.losses) + self.has_other_polarity, len(self.review.faults)


class NBestList:
    def __init__(self, request: SentenceRequest, prefix_ids: Ids, result: SearchResult, direction: Direction) -> None:
        self.request = request
        self.source = request.source
        self.prefix_ids = prefix_ids
        self._direction = direction
        typed = request.prefix if isinstance(request.prefix, str) else ""
        self._prefix = direction.encode_prefix(typed, request.source) if typed.strip() else None
        self.hypotheses = [self._restored(each) for each in result.hypotheses]
        self._likeliest = self.hypotheses[0]
        if any(self.best.cost):
            spare = min(map(self._restored, result.spares), key=lambda restored: restored.cost, default=None)
            if spare and spare.cost < self.best.cost:
                self.hypotheses[-1] = spare

    @property
    def chosen(self) -> int:
        costs = [each.cost for each in self.hypotheses]
        return costs.index(min(costs))

    @property
    def best(self) -> RestoredHypothesis:
        return self.hypotheses[self.chosen]

    @property
    def losses(self) -> list[Span]:
        return self.best.losses

    @property
    def is_doubtful(self) -> bool:
        """Whether the memory may have given the best a close match's meaning, or cost it a part of its own."""
        return self.best.draft.may_be_cut_short or any(note.kind == "memory" for note in self.best.draft.notes)

    @property
    def damage(self) -> tuple[bool, int]:
        """Worst is a placeholder that may still be in the text, as "Tom" is in "Тома"."""
        return any(not each.is_code for each in self.best.draft.lost), len(self.losses)

    def other_requests(self, most_tokens: int) -> Iterator[SentenceRequest]:
        """What to try next: placeholders for the lost numbers and names too, and placeholders of other kinds."""
        prefix = self.request.prefix
        if prefix and not isinstance(prefix, str):  # its tokens were chosen for this variant's placeholders
            return
        covered = {each.span for each in self.source.placeholders}
        hidden = tuple(dict.fromkeys(span for span in self.losses if span not in covered))
        tried = [self.source]
        for style in STYLES[0 if hidden else 1 :]:
            variant = replace(self.source.variant, style=style, hidden=hidden)
            source = self._direction.prepare(self.source.text, variant, may_copy=False)
            if source not in tried and len(source.tokens) <= most_tokens:
                tried.append(source)
                yield self.request._replace(source=source)

    def note_choice(self, first: "NBestList") -> None:
        """Says why it isn't the likeliest translation. `first` is the first variant's list, and may be this one."""
        if saved := [span for span in first._likeliest.losses if span not in self.losses]:
            instead = "a second try" if self is not first else "another candidate"
            lost = quoted(self.source.text[slice(*saved[0])])
            message = f"The likeliest translation lost {lost}, so {instead} is used."
            self.best.draft.notes.append(Check("choice", message, saved[0], None))
        elif self._likeliest.has_other_polarity and not self.best.has_other_polarity:
            message = "The likeliest translation lost or gained a negation, so another candidate is used."
            self.best.draft.notes.append(Check("choice", message))

    def sentence(self) -> Sentence:
        """Once the drafts are finished."""
        return Sentence(
            self.source.tokens,
            0,
            tuple(candidate_of(each.hypothesis, each.draft.tokens) for each in self.hypotheses),
            chosen=self.chosen,
            prepared=self.source,
            notes=tuple(tuple(each.draft.notes) for each in self.hypotheses),
            neighbours=self.request.neighbours,
        )

    def _restored(self, hypothesis: Hypothesis) -> RestoredHypothesis:
        draft, losses = self._direction.restore(hypothesis.ids, self.source, self._prefix)
        return RestoredHypothesis(
            hypothesis,
            draft,
            losses,
            TermReview(self.request.term_constraints, self.source, draft, len(self.prefix_ids)),
            not self._direction.raw and bool(negation_checks(self.source.text, draft.text, self._direction.languages)),
        )
