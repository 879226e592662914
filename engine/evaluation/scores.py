"""BLEU (Papineni et al., 2002) and chrF (Popović, 2015) as in sacreBLEU, and the paired bootstrap (Koehn, 2004)."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain, count, islice, pairwise
from operator import or_
from typing import NamedTuple

import numpy as np
import regex
from sacrebleu.metrics import BLEU, CHRF, BLEUScore

from engine.corpora.spec import composed
from engine.system.errors import SettingError
from engine.system.progress import Progress, quietly
from engine.text.scripts import UNSPACED

TOKENIZERS = ("13a", "char", "zh", "intl", "none")
_HAN = re.compile("[\u3400-\u9fff]")
# Thai, Lao, Burmese, Khmer and kana are written without spaces between words.
_UNSPACED = regex.compile(rf"[{UNSPACED}--\p{{Han}}]", regex.V1)
_BLOCK = 100  # sentences
RESAMPLES = 1000
_SEED = 12345  # sacreBLEU's
_BANDS = 5


@dataclass(frozen=True)
class Scores:
    bleu: float
    chrf: float
    precisions: tuple[float, ...]
    brevity_penalty: float
    length_ratio: float
    bleu_signature: str
    chrf_signature: str


class SentenceCounts(NamedTuple):
    """What the scores are computed from, so that any choice of sentences needs only a sum."""

    bleu: np.ndarray  # [sentence, 10]: its length, the reference's, the matching 1- to 4-grams, and all 1- to 4-grams
    chrf: np.ndarray  # [sentence, 18]: for each order of character n-grams, its own, the reference's and the matching


def fitting_tokenizer(references: Sequence[str]) -> str:
    """Chosen by the references' script, since a model needn't know its language's name."""
    sample = "".join(references[:: max(1, len(references) // 500)])
    if len(_UNSPACED.findall(sample)) > len(sample) / 5:
        return "char"
    return "zh" if len(_HAN.findall(sample)) > len(sample) / 5 else "13a"


def bleu_metric(references: Sequence[str], tokenizer: str = "auto") -> BLEU:
    if tokenizer not in ("auto", *TOKENIZERS):
        raise SettingError(f"Unknown BLEU tokenizer {tokenizer!r}. Choose from: auto, {', '.join(TOKENIZERS)}.")
    chosen = fitting_tokenizer(references) if tokenizer == "auto" else tokenizer
    # `force` only silences a warning about text that is already tokenised.
    return BLEU(tokenize=chosen, force=True)


def bleu_signature(metric: BLEU, references: int = 1) -> str:
    metric.corpus_score(["a"], [["a"]] * references)  # it tells their number only once it has scored
    return str(metric.get_signature())


def _count_ngrams(sides: Sequence[Sequence[Sequence[str]]], orders: int) -> tuple[np.ndarray, np.ndarray]:
    """Of `sides` [side][sentence][word or character]: a system's output, and then the references.

    All n-grams [side, sentence, order], and the output's clipped matches [sentence, order].
    """
    sentences = len(sides[0])
    lines = list(chain.from_iterable(sides))
    lengths = np.array([len(line) for line in lines], np.int64)
    numbers = defaultdict[str, int](count().__next__)
    symbols = np.fromiter(map(numbers.__getitem__, chain.from_iterable(lines)), np.int64)
    # Each of these is [place where an n-gram starts]. Two n-grams have one id if they are equal, and of one sentence.
    places = np.arange(len(symbols))
    line_ends = lengths.cumsum().repeat(lengths)
    side, ids = np.divmod(np.arange(len(lines)).repeat(lengths), sentences)
    owners = np.arange(sentences)  # [id]: its sentence
    matches = []
    for order in range(orders):
        fits = places + order < line_ends[places]
        places = places[fits]
        keys, ids = np.unique(ids[fits] * len(numbers) + symbols[places + order], return_inverse=True)
        owners = owners[keys // len(numbers)]
        own, *wanted = (np.bincount(ids[side[places] == each], minlength=len(keys)) for each in range(len(sides)))
        matches.append(np.bincount(owners, np.minimum(own, np.max(wanted, 0)), sentences))
    totals = np.maximum(lengths.reshape(len(sides), sentences, 1) - np.arange(orders), 0)
    return totals, np.array(matches, np.int64).T


def _bleu_counts(metric: BLEU, output: Sequence[str], *references: Sequence[str]) -> np.ndarray:
    """`SentenceCounts.bleu`."""
    sides = [[metric.tokenizer(line.rstrip()).split() for line in side] for side in (output, *references)]
    totals, matches = _count_ngrams(sides, metric.max_ngram_order)
    own, wanted = totals[0, :, 0], np.sort(totals[1:, :, 0], 0)  # of two that are equally close, the shorter counts
    closest = wanted[abs(wanted - own).argmin(0), np.arange(len(own))]
    return np.column_stack([own, closest, matches, totals[0]])


def _chrf_counts(output: Sequence[str], *references: Sequence[str]) -> np.ndarray:
    """`SentenceCounts.chrf`, each against the reference that scores best."""

    def against(reference: Sequence[str]) -> list[list[int]]:
        sides = [["".join(line.split()) for line in side] for side in (output, reference)]
        (own, wanted), matches = _count_ngrams(sides, CHRF.CHAR_ORDER)
        return np.stack([own * (wanted > 0), wanted, matches], 2).reshape(len(output), -1).tolist()

    return np.array([max(rows, key=chrf_from) for rows in zip(*map(against, references), strict=True)])


def _in_blocks(*sides: Sequence[str]) -> Iterator[list[Sequence[str]]]:
    """So that memory doesn't grow with the test set."""
    rows = zip(*sides, strict=True)
    while block := list(islice(rows, _BLOCK)):
        yield list(zip(*block, strict=True))


def sentence_chrf(hypotheses: Sequence[str], references: Sequence[str]) -> tuple[float, ...]:
    blocks = _in_blocks(hypotheses, references)
    return tuple(chrf_from(row) for block in blocks for row in _chrf_counts(*block).tolist())


def bleu_from(sums: Sequence[int]) -> BLEUScore:
    """`sums` is a row of `SentenceCounts.bleu`, or the sum of several."""
    length, reference_length, *grams = sums
    return BLEU.compute_bleu(grams[:4], grams[4:], length, reference_length, smooth_method="exp")


def chrf_from(sums: list[int]) -> float:
    """`sums` is a row of `SentenceCounts.chrf`, or the sum of several. An order that a side lacks is left out."""
    precision = recall = orders = 0.0  # rounded as in sacreBLEU, so that the same reference wins a tie
    for own, wanted, matching in zip(sums[::3], sums[1::3], sums[2::3], strict=True):
        if own and wanted:
            precision += matching / own
            recall += matching / wanted
            orders += 1
    if not precision:
        return 0.0
    precision, recall, weight = precision / orders, recall / orders, CHRF.BETA**2
    return 100 * ((1 + weight) * precision * recall / (weight * precision + recall))


class SentenceBleu(NamedTuple):
    """How one sentence's BLEU comes about. The n-grams are by their order, from 1."""

    score: float
    brevity_penalty: float
    length: int
    reference_length: int  # of the reference that is closest in length
    matched: list[list[str]]
    unmatched: list[list[str]]  # with those that come more often than in any reference


def sentence_bleu(translation: str, references: Sequence[str], tokenizer: str) -> SentenceBleu:
    """As `sacrebleu.sentence_bleu`: an order with no match is smoothed, and one that is too long is left out."""
    metric = BLEU(tokenize=tokenizer, effective_order=True)
    found = metric.sentence_score(translation := composed(translation), references)
    words, *wanted = (metric.tokenizer(line).split() for line in (translation, *references))
    matched, unmatched = [], []
    for order in range(1, metric.max_ngram_order + 1):
        written = Counter(ngrams(words, order))
        allowed = reduce(or_, (Counter(ngrams(each, order)) for each in wanted))
        matched.append(list((written & allowed).elements()))
        unmatched.append(list((written - allowed).elements()))
    return SentenceBleu(found.score, found.bp, found.sys_len, found.ref_len, matched, unmatched)


def ngrams(words: Sequence[str], order: int) -> Iterator[str]:
    return (" ".join(words[start : start + order]) for start in range(len(words) - order + 1))


class Scorer:
    """Scores translations against `references` [reference][sentence]."""

    def __init__(self, references: Sequence[Sequence[str]], tokenizer: str = "auto") -> None:
        self._references = references
        self._bleu = bleu_metric(references[0], tokenizer)
        self._bleu_signature = bleu_signature(self._bleu, len(references))
        self._chrf_signature = str(CHRF(references=[["a"]] * len(references)).get_signature())

    def count(self, hypotheses: Sequence[str], progress: Progress = quietly) -> SentenceCounts:
        bleu: list[np.ndarray] = []
        chrf: list[np.ndarray] = []
        written = list(map(composed, hypotheses))  # as a test set's references are
        for block in _in_blocks(written, *self._references):
            progress("Scoring", len(bleu), len(hypotheses))
            bleu.extend(_bleu_counts(self._bleu, *block))
            chrf.extend(_chrf_counts(*block))
        return SentenceCounts(np.array(bleu), np.array(chrf))

    def scores(self, counts: SentenceCounts) -> Scores:
        bleu = bleu_from(counts.bleu.sum(0).tolist())
        return Scores(
            bleu=bleu.score,
            chrf=chrf_from(counts.chrf.sum(0).tolist()),
            precisions=tuple(bleu.precisions),
            brevity_penalty=bleu.bp,
            length_ratio=bleu.ratio,
            bleu_signature=self._bleu_signature,
            chrf_signature=self._chrf_signature,
        )


@dataclass(frozen=True)
class LengthBand:
    shortest: int
    longest: int
    sentences: int
    bleu: float

    @property
    def span(self) -> str:
        return str(self.shortest) if self.shortest == self.longest else f"{self.shortest}–{self.longest}"


class Interval(NamedTuple):
    """A 95% confidence interval."""

    low: float
    high: float

    @classmethod
    def of(cls, resampled: np.ndarray) -> "Interval":
        """It leaves out a fortieth at each end, as sacreBLEU's `--confidence` does."""
        ordered = np.sort(resampled)
        tail = len(ordered) // 40
        return cls(float(ordered[tail]), float(ordered[-tail - 1]))

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0

    def in_words(self, style: str = ".1f") -> str:
        return f"{self.low:{style}} to {self.high:{style}}"


class Resampled(NamedTuple):
    """A system's scores, each [resample]. All systems of a test set have the same resamples, so they can be paired."""

    bleu: np.ndarray
    chrf: np.ndarray
    length_ratio: np.ndarray

    @classmethod
    def of(cls, counts: SentenceCounts) -> "Resampled":
        sums = resampled_sums(np.hstack(counts)).tolist()
        width = counts.bleu.shape[1]
        bleus = [bleu_from(each[:width]) for each in sums]
        return cls(
            np.array([each.score for each in bleus]),
            np.array([chrf_from(each[width:]) for each in sums]),
            np.array([each.ratio for each in bleus]),
        )


def resampled_sums(counts: np.ndarray) -> np.ndarray:
    """[resample, count]: the sums of `counts` [sentence, count] over sentences drawn with replacement."""
    size = len(counts)
    random = np.random.default_rng(_SEED)
    draws = (np.bincount(random.integers(size, size=size), minlength=size) for _ in range(RESAMPLES))
    exact = counts.astype(np.float64)  # whose product is far quicker than that of integers
    return np.array([times @ exact for times in draws]).astype(np.int64)


def bootstrap_p_value(gap: float, resampled_gaps: np.ndarray) -> float:
    """By the same test as sacreBLEU's `--paired-bs`."""
    sizes = np.abs(resampled_gaps)
    return float((np.sum(sizes - sizes.mean() >= abs(gap)) + 1) / (len(sizes) + 1))


def sentence_counts(translations: Sequence[str], references: Sequence[str], tokenizer: str) -> np.ndarray:
    """`SentenceCounts.bleu` alone, for one reference."""
    metric = bleu_metric(references, tokenizer)
    return np.array([row for block in _in_blocks(translations, references) for row in _bleu_counts(metric, *block)])


def bleu_of(counts: np.ndarray) -> float:
    return bleu_from(counts.sum(0).tolist()).score


def lengths_of(lines: Sequence[str]) -> tuple[str, list[int]]:
    """Their unit, which is characters in a script without spaces, and each line's length."""
    if fitting_tokenizer(lines) == "13a":
        return "words", [len(line.split()) for line in lines]
    return "characters", list(map(len, lines))


def bleu_by_length(counts: np.ndarray, lengths: Sequence[int]) -> tuple[LengthBand, ...]:
    """Bands of about equal size."""
    words = np.array(lengths)
    edges = [-1, *np.unique(np.quantile(words, np.arange(1, _BANDS + 1) / _BANDS, method="lower"))]
    bands = ((words > low) & (words <= high) for low, high in pairwise(edges))
    return tuple(
        LengthBand(int(words[band].min()), int(words[band].max()), int(band.sum()), bleu_of(counts[band]))
        for band in bands
    )
