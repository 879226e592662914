"""Whose fault it is when a translation isn't the reference: the search's, or the model's."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from engine.inspection.teacher_forcing import score_targets
from engine.search.options import SearchOptions
from engine.system.progress import Progress
from engine.translation.results import Translation
from engine.translation.translator import Translator

_TOKENS_AT_ONCE = 1024
_TIE = 1e-4  # scores this close differ only by rounding


class ErrorCounts(NamedTuple):
    search: int  # the model scores the reference higher, and the search didn't find it
    model: int  # the model prefers its own translation


class _Miss(NamedTuple):
    """The token ids of a sentence whose translation differs from all its references."""

    source: Sequence[int]
    targets: list[Sequence[int]]  # what the search found, and then each reference

    def longest(self) -> int:
        return max(map(len, (self.source, *self.targets)))


def count_search_errors(
    translator: Translator,
    translations: Sequence[Translation],
    references: Sequence[Sequence[str]],
    options: SearchOptions,
    progress: Progress,
) -> ErrorCounts:
    """`references` is [reference][sentence]. The model's favourite among a sentence's references counts."""
    misses = sorted(_misses(translator, translations, references), key=_Miss.longest, reverse=True)
    search_errors = 0
    done = 0
    while done < len(misses):
        progress(f"Scoring the references with {translator.name}", done, len(misses))
        # Each miss takes a row for each target, and a batch's first is its longest.
        size = max(1, _TOKENS_AT_ONCE // (1 + len(references)) // misses[done].longest())
        batch = misses[done : done + size]
        sources = [miss.source for miss in batch for _ in miss.targets]
        targets = [ids for miss in batch for ids in miss.targets]
        scores = iter(_scores(translator, sources, targets, options))
        for miss in batch:
            found, *wanted = islice(scores, len(miss.targets))
            search_errors += max(wanted) > found + _TIE
        done += len(batch)
    return ErrorCounts(search=search_errors, model=len(misses) - search_errors)


def _misses(
    translator: Translator, translations: Sequence[Translation], references: Sequence[Sequence[str]]
) -> Iterator[_Miss]:
    """Leaves out what the model can't score in one piece."""
    config = translator.decoding.exact.config
    for translation, *own in zip(translations, *references, strict=True):
        sentence = translation.sentences[0] if len(translation.sentences) == 1 else None
        if sentence and sentence.prepared and not sentence.prepared.is_copied and translation.text not in own:
            written = list(filter(None, own)) or [""]  # a blank among several is one that nobody wrote
            wanted = [translator.direction.encode_target(each, sentence.prepared).ids for each in written]
            if all(config.fits(len(sentence.source), len(ids)) for ids in wanted):
                yield _Miss(sentence.source.ids, [sentence.candidates[0].tokens.ids, *wanted])


def _scores(
    translator: Translator, sources: list[Sequence[int]], targets: list[Sequence[int]], options: SearchOptions
) -> list[float]:
    """By the float32 model, so that rounding favours neither the translation nor the reference."""
    log_probs = score_targets(translator.decoding.exact, sources, targets)
    return [options.score(own, len(ids)) for own, ids in zip(log_probs, targets, strict=True)]
