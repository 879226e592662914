"""How two systems differ, in the manner of compare-mt. Words are BLEU's, and are matched with the first reference."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from engine.evaluation.scores import Interval, bleu_metric, ngrams, resampled_sums
from engine.evaluation.system import FEWEST_SENTENCES, System
from engine.system.progress import Progress
from engine.text.languages import language_code
from engine.translation.checking.text_checks import check_without_model

CLEAR_GAP = "A * marks a gap whose 95% interval excludes 0."
_FREQUENCIES = (1, 2, 3, 4, 5, 10, 100, 1000)  # each band's lowest; compare-mt's bands
_CHECK_KINDS = ("number", "negation", "protected", "omission", "repetition", "untranslated", "letter")
_LONGEST_NGRAM = 4
_MOST_NGRAMS = 20  # for each system
_MOST_SENTENCES = 10  # for each system
_BETWEEN_REPORTS = 100  # sentences
Words = list[str]


@dataclass(frozen=True)
class Contrast:
    """One figure of both systems."""

    measure: str
    first: float
    second: float
    interval: Interval | None  # of `gap`; None with too few sentences
    digits: int = 1

    @property
    def gap(self) -> float:
        return self.second - self.first

    @property
    def is_clear(self) -> bool:
        return self.interval is not None and self.interval.excludes_zero

    def cells(self) -> tuple[str, str, str, str]:
        """The first's figure, the second's, the gap and its interval. Zero has no sign."""
        plain = f",.{self.digits}f"
        gap, *ends = (f"{each:{'+' if each else ''}{plain}}" for each in (self.gap, *(self.interval or ())))
        return f"{self.first:{plain}}", f"{self.second:{plain}}", gap, " to ".join(ends)


@dataclass(frozen=True)
class Ngram:
    """How often each system wrote it where the reference has it."""

    text: str
    first: int
    second: int


@dataclass(frozen=True)
class Differences:
    first: str
    second: str
    scores: tuple[Contrast, ...]  # BLEU, chrF and the length ratio
    words: tuple[Contrast, ...]  # the F-measure in percent, by how often the references have the word
    checks: tuple[Contrast, ...]  # sentences with a check of each kind; none without sources
    first_ngrams: tuple[Ngram, ...]  # those that the first gets right more often, the most telling first
    second_ngrams: tuple[Ngram, ...]
    first_sentences: tuple[int, ...]  # from 0: where the first's chrF is furthest above the second's
    second_sentences: tuple[int, ...]

    def groups(self) -> dict[str, tuple[Contrast, ...]]:
        titled = {"Scores": self.scores, "Word accuracy (F, %)": self.words, "Sentences to check": self.checks}
        return {title: group for title, group in titled.items() if group}

    def summary(self) -> list[str]:
        """A table for a terminal."""
        lines = [f"A is {self.first}, and B is {self.second}. {CLEAR_GAP}"]
        for title, group in self.groups().items():
            lines.append(_table_row(title, "A", "B", "B - A", "95% interval"))
            lines += [_table_row(f"  {each.measure}", *each.cells()) + " *" * each.is_clear for each in group]
        sides = ("A", self.first_ngrams, self.first_sentences), ("B", self.second_ngrams, self.second_sentences)
        for letter, telling, sentences in sides:
            if telling:
                shown = "; ".join(f"“{each.text}” {each.first}:{each.second}" for each in telling[:5])
                lines.append(f"Right more often in {letter} (A:B): {shown}")
            if sentences:
                lines.append(f"Lines where {letter} wins most: {', '.join(str(each + 1) for each in sentences)}")
        return lines

    def to_json(self) -> dict[str, Any]:
        fields = asdict(self)
        for group in ("scores", "words", "checks"):
            for contrast in fields[group]:
                del contrast["digits"]
        return fields


class ScoredText(NamedTuple):
    sources: Sequence[str]
    references: Sequence[str]
    tokenizer: str


def differences(
    sentences: ScoredText, systems: tuple[System, System], names: tuple[str, str], progress: Progress
) -> Differences:
    first, second = systems
    progress("Comparing the words", 0, 0)
    split = bleu_metric(sentences.references, sentences.tokenizer).tokenizer
    references, *outputs = (
        [split(line).split() for line in lines]
        for lines in (sentences.references, first.translations, second.translations)
    )
    first_matches, second_matches = (_matching_ngrams(output, references) for output in outputs)
    gaps = np.subtract(second.sentence_chrf, first.sentence_chrf)
    return Differences(
        *names,
        scores=_scores(first, second),
        words=_word_accuracy(references, outputs),
        checks=_checks(sentences.sources, systems, progress) if any(sentences.sources) else (),
        first_ngrams=tuple(_telling(first_matches, second_matches, for_second=False)),
        second_ngrams=tuple(_telling(first_matches, second_matches, for_second=True)),
        first_sentences=_largest(-gaps),
        second_sentences=_largest(gaps),
    )


def _scores(first: System, second: System) -> tuple[Contrast, ...]:
    has_enough = len(first.translations) >= FEWEST_SENTENCES
    return tuple(
        Contrast(
            measure,
            getattr(first.scores, score),
            getattr(second.scores, score),
            second.gap_interval(first, score) if has_enough else None,
            digits,
        )
        for measure, score, digits in (("BLEU", "bleu", 2), ("chrF", "chrf", 2), ("length ratio", "length_ratio", 3))
    )


def _word_accuracy(references: list[Words], outputs: list[list[Words]]) -> tuple[Contrast, ...]:
    """A word that no reference has is in no band, since it is never right."""
    frequencies = Counter(word for words in references for word in words)
    bands = {word: bisect_right(_FREQUENCIES, count) - 1 for word, count in frequencies.items()}
    # [sentence, system, band, 2]: the F-measure's numerator and denominator, each counting the words of both texts
    counts = np.zeros((len(references), 2, len(_FREQUENCIES), 2))
    for system, output in enumerate(outputs):
        for own, written, wanted in zip(counts[:, system], output, references, strict=True):
            for word in (Counter(written) & Counter(wanted)).elements():
                own[bands[word], 0] += 2
            for word in (*written, *wanted):
                if word in bands:
                    own[bands[word], 1] += 1
    measures = [f"words seen {_span(low, high)}" for low, high in zip_longest(_FREQUENCIES, _FREQUENCIES[1:])]
    contrasts = _contrasts(measures, counts, lambda sums: 100 * sums[..., 0] / np.maximum(sums[..., 1], 1), digits=1)
    return tuple(contrasts[band] for band in sorted(set(bands.values())))


def _span(low: int, beyond: int | None) -> str:
    if beyond is None:
        return f"{low:,}+ times"
    if beyond > low + 1:
        return f"{low}-{beyond - 1} times"
    return {1: "once", 2: "twice"}.get(low, f"{low} times")


def _checks(sources: Sequence[str], systems: tuple[System, System], progress: Progress) -> tuple[Contrast, ...]:
    """By the texts alone, so that a model and a file are judged alike."""
    counts = np.zeros((len(sources), 2, len(_CHECK_KINDS)))  # [sentence, system, kind]
    for line, source in enumerate(sources):
        if line % _BETWEEN_REPORTS == 0:
            progress("Checking the translations", line, len(sources))
        for own, system in zip(counts[line], systems, strict=True):
            languages = language_code(system.setup.source_language), language_code(system.setup.target_language)
            kinds = {check.kind for check in check_without_model(source, system.translations[line], languages)}
            own[:] = [kind in kinds for kind in _CHECK_KINDS]
    return _contrasts(_CHECK_KINDS, counts, lambda sums: sums, digits=0)


def _contrasts(
    measures: Sequence[str], counts: np.ndarray, figure: Callable[[np.ndarray], np.ndarray], digits: int
) -> tuple[Contrast, ...]:
    """`figure` turns sums of `counts` [sentence, system, measure, ...] into one number for each system and measure."""
    first, second = figure(counts.sum(0)).tolist()
    sums = resampled_sums(counts.reshape(len(counts), -1)).reshape(-1, *counts.shape[1:])
    resampled = figure(sums)  # [resample, system, measure]
    gaps = (resampled[:, 1] - resampled[:, 0]).T
    intervals = [Interval.of(each) if len(counts) >= FEWEST_SENTENCES else None for each in gaps]
    return tuple(Contrast(*row, digits) for row in zip(measures, first, second, intervals, strict=True))


def _matching_ngrams(output: list[Words], references: list[Words]) -> Counter[str]:
    matches = Counter[str]()
    for written, wanted in zip(output, references, strict=True):
        matches.update(_ngrams(written) & _ngrams(wanted))
    return matches


def _ngrams(words: Words) -> Counter[str]:
    return Counter(ngram for order in range(1, _LONGEST_NGRAM + 1) for ngram in ngrams(words, order))


def _telling(first: Counter[str], second: Counter[str], for_second: bool) -> Iterator[Ngram]:
    """By one system's share of the matches. One more for each keeps a single match from counting as much as many."""
    own, other = (second, first) if for_second else (first, second)
    shares = {text: (count + 1) / (count + other[text] + 2) for text, count in own.items() if count > other[text]}
    for text in sorted(shares, key=lambda text: (-shares[text], text.count(" "), text))[:_MOST_NGRAMS]:
        yield Ngram(text, first[text], second[text])


def _largest(gaps: np.ndarray) -> tuple[int, ...]:
    return tuple(int(line) for line in np.argsort(-gaps, kind="stable")[:_MOST_SENTENCES] if gaps[line] > 0)


def _table_row(title: str, first: str, second: str, gap: str, interval: str) -> str:
    return f"{title:<28}{first:>9}{second:>9}{gap:>9}   {interval}".rstrip()
