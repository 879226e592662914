"""One system's results on a test set, and the verdict on which of two is better."""

from dataclasses import dataclass, field
from typing import NamedTuple

from engine.evaluation.record import SystemSetup
from engine.evaluation.scores import (
    Interval,
    LengthBand,
    Resampled,
    Scorer,
    Scores,
    bleu_by_length,
    bootstrap_p_value,
    chrf_from,
    lengths_of,
)
from engine.evaluation.test_sets import TestSet
from engine.system.progress import Progress

SIGNIFICANCE = 0.05
# With fewer, one system wins every sentence by chance more than one time in twenty, and resampling can't show it.
FEWEST_SENTENCES = 6


@dataclass(frozen=True)
class System:
    model: str  # as it was named
    scores: Scores
    translations: tuple[str, ...]
    sentence_chrf: tuple[float, ...]
    by_length: tuple[LengthBand, ...]
    setup: SystemSetup
    resampled: Resampled = field(repr=False, compare=False)
    seconds: float = 0.0
    # Sentences whose reference the model scores above what its search found; None if not counted.
    search_errors: int | None = None
    # Sentences whose translation differs from the reference, and which the model prefers to it.
    model_errors: int | None = None
    p_value: float | None = None  # of its difference in BLEU from the first system
    exact_matches: int | None = None  # sentences that were taken from a memory; None if it had none
    base: int | None = None  # the place in `Evaluation.everyone` of the model that it was fine-tuned from
    trained_on: tuple[int, ...] = ()  # the sentences, from 0, that are in its training data

    @property
    def bleu_interval(self) -> Interval:
        return Interval.of(self.resampled.bleu)

    @property
    def chrf_interval(self) -> Interval:
        return Interval.of(self.resampled.chrf)

    def gap_interval(self, other: "System", score: str = "bleu") -> Interval:
        """Of its `score` less the other's."""
        return Interval.of(getattr(self.resampled, score) - getattr(other.resampled, score))

    def p_against(self, other: "System") -> float:
        return bootstrap_p_value(self.scores.bleu - other.scores.bleu, self.resampled.bleu - other.resampled.bleu)


class Verdict(NamedTuple):
    text: str
    is_setback: bool  # a fine-tuned model scores below the one that it started from


def verdict(system: System, name: str, other: System, other_name: str, is_its_base: bool) -> Verdict:
    """`system` against `other`. It always gives the direction of both."""
    direction = system.setup.direction
    opening = f"{direction[0].upper()}{direction[1:]}: "
    if direction != other.setup.direction:
        opening = ""
        name = _with_direction(name, system)
        other_name = _with_direction(other_name, other)
    if is_its_base:
        other_name = f"the model that it started from, {other_name},"
    is_setback = is_its_base and system.scores.bleu < other.scores.bleu
    return Verdict(opening + _finding(system, name, other, other_name, is_setback), is_setback)


def _with_direction(name: str, system: System) -> str:
    return name if system.setup.direction in name else f"{name} ({system.setup.direction})"


def _finding(system: System, name: str, other: System, other_name: str, is_setback: bool) -> str:
    if system.translations == other.translations:
        return f"{name} and {other_name} give the same translations."
    gap = system.scores.bleu - other.scores.bleu
    chance = system.p_against(other)
    interval = system.gap_interval(other)
    ahead = f"{name} is {'better' if gap > 0 else 'worse'} than {other_name} by {abs(gap):.1f} BLEU"
    level = f"{name} and {other_name} can't be told apart on these sentences: a gap of {gap:+.1f} BLEU"
    doubt = f"{ahead}. That could be chance" if is_setback else f"{level} could be chance"
    if len(system.translations) < FEWEST_SENTENCES:
        return f"{doubt}, with so few sentences."
    figures = f"p = {chance:.3f}, 95% interval {interval.in_words('+.1f')}"
    if chance >= SIGNIFICANCE:
        return f"{doubt} ({figures})."
    narrowly = "" if interval.excludes_zero else ", though only just"
    return f"{ahead}. That is unlikely to be chance{narrowly} ({figures})."


class SystemScorer:
    """It refuses an unknown tokenizer at once, before any work."""

    def __init__(self, test_set: TestSet, tokenizer: str, progress: Progress) -> None:
        self.test_set = test_set
        self.progress = progress
        self._scorer = Scorer(test_set.references, tokenizer)
        self.length_unit, self._lengths = lengths_of(
            test_set.sources if test_set.has_sources else test_set.references[0]
        )

    def score(self, name: str, setup: SystemSetup, translations: tuple[str, ...]) -> System:
        counts = self._scorer.count(translations, lambda _, done, total: self.progress(f"Scoring {name}", done, total))
        return System(
            model=name,
            scores=self._scorer.scores(counts),
            translations=translations,
            sentence_chrf=tuple(map(chrf_from, counts.chrf.tolist())),
            by_length=bleu_by_length(counts.bleu, self._lengths),
            setup=setup,
            resampled=Resampled.of(counts),
        )
