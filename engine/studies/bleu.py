"""BLEU with heads off, and as they are pruned."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice

import numpy as np

from engine.evaluation.scores import (
    bleu_metric,
    bleu_of,
    bleu_signature,
    fitting_tokenizer,
    sentence_chrf,
    sentence_counts,
)
from engine.inspection.why.ablation import ablate_heads
from engine.models.config import NO_ATTENTION, Head
from engine.studies.cases import Case
from engine.studies.database import ModelTable, StudyDatabase
from engine.studies.intervals import Estimate
from engine.studies.probes import StudySetup, question_of
from engine.studies.study import BLEU, BLEU_CHANGE, Measure, Observation
from engine.system.errors import InputError, ModelError
from engine.system.progress import Progress, part_of
from engine.text.wording import counted

_RESAMPLES = 1000
_ROWS_AT_ONCE = 128
_ROWS_THAT_SHOW_THE_SCRIPT = 500
_TENTHS_PRUNED = range(10)
_SHARE_OF_TIME_FOR_RANKING = 0.3
NumberedCase = tuple[int, Case]


class Bootstrap:
    """The ordinary bootstrap over `size` sentences that come one at a time. All measures share its resamples."""

    def __init__(self, size: int, systems: int) -> None:
        self._size = size
        self._to_come = size
        self._draws_left = np.full(_RESAMPLES, size)
        self._random = np.random.default_rng(12345)
        self._counts = np.zeros((systems, 1 + _RESAMPLES, 10), np.int64)  # the file itself, then each resample

    def add(self, counts: np.ndarray) -> None:
        """One sentence's `sentence_counts`, [system, 10]."""
        times_drawn = self._random.binomial(self._draws_left, 1 / self._to_come)
        self._draws_left -= times_drawn
        self._to_come -= 1
        self._counts += np.append(1, times_drawn)[:, None] * counts[:, None]

    def scores(self, system: int) -> np.ndarray:
        """The file's BLEU, then each resample's."""
        return np.array([bleu_of(counts[None]) for counts in self._counts[system]])

    def estimate(self, scores: np.ndarray) -> Estimate:
        low, high = np.quantile(scores[1:], [0.025, 0.975]).tolist() if self._size > 1 else (np.nan, np.nan)
        return Estimate(float(scores[0]), low, high, self._size)


def signature(database: StudyDatabase, tokenizer: str) -> str:
    """sacreBLEU's signature. An unknown tokenizer is refused."""
    return bleu_signature(bleu_metric([], _tokenizer(database, tokenizer)))


def with_heads_off(setup: StudySetup, table: ModelTable, progress: Progress) -> dict[Measure, Estimate]:
    off = tuple(sorted(setup.options.heads_off))
    whole = Measure("BLEU", BLEU)
    rows = table.database.cases()
    if not off:
        return _score(setup, table, rows, table.database.size, [whole], None, progress)
    without = Measure("BLEU, heads off", BLEU, heads=off)
    change = Measure("change", BLEU_CHANGE, heads=off)
    return _score(setup, table, rows, table.database.size, [whole, without], change, progress)


def as_heads_are_pruned(setup: StudySetup, table: ModelTable, progress: Progress) -> dict[Measure, Estimate]:
    """The rows that decide the order aren't scored, or the curve would flatter it."""
    database = table.database
    count = min(setup.study.ranking_rows, database.size // 2)
    if not count:
        raise InputError("A pruning curve needs at least two rows: one to rank the heads, and one to score.")
    ranking = {database.size * place // count for place in range(count)}
    cases = [case for number, case in database.cases() if number in ranking]
    order = _least_needed_first(setup, cases, database, part_of(progress, 0, _SHARE_OF_TIME_FOR_RANKING))
    already = tuple(sorted(setup.options.heads_off))
    sizes = dict.fromkeys(round(len(order) * tenths / 10) for tenths in _TENTHS_PRUNED)
    points = [_pruned((*already, *order[:size])) for size in sizes]
    rows = (row for row in database.cases() if row[0] not in ranking)
    scoring = part_of(progress, _SHARE_OF_TIME_FOR_RANKING, 1)
    return _score(setup, table, rows, database.size - count, points, None, scoring)


def _pruned(heads: tuple[Head, ...]) -> Measure:
    return Measure(f"{counted(len(heads), 'head')} off", BLEU, heads=heads)


def _least_needed_first(
    setup: StudySetup, cases: list[Case], database: StudyDatabase, progress: Progress
) -> list[Head]:
    """By how far log P of the target moves, either way, without each head alone."""
    config = setup.translator.card.config
    if not config.attention_grids:
        raise ModelError(NO_ATTENTION)
    kind = setup.study.prune
    if kind:
        config.require_head(Head(kind, 0, 0))
    moves: dict[Head, float] = defaultdict(float)
    for done, case in enumerate(cases):
        try:
            question = question_of(case, setup.translator, setup.options)
        except InputError as error:
            database.refuse(case.line, str(error))
            continue
        within = part_of(progress, done / len(cases), (done + 1) / len(cases), "Ranking the heads")
        for head, fall in ablate_heads(question, within).effects.items():
            moves[head] += abs(fall)
    if not moves:
        raise InputError(f"None of the rows that were to rank the heads could be used. {database.problems(1)[0]}")
    off = {name for head in setup.options.heads_off for name in config.names_of(head)}
    wanted = (head for head in moves if not kind or kind in (name.kind for name in config.names_of(head)))
    return sorted((head for head in wanted if head not in off), key=lambda head: (moves[head], head))


def _score(
    setup: StudySetup,
    table: ModelTable,
    rows: Iterator[NumberedCase],
    size: int,
    systems: list[Measure],
    change: Measure | None,
    progress: Progress,
) -> dict[Measure, Estimate]:
    """Each of `systems` has its own heads off. `change` is the last one less the first."""
    tokenizer = _tokenizer(table.database, setup.study.tokenizer)
    bootstrap = Bootstrap(size, len(systems))
    done = 0.0
    while block := dict(islice(rows, _ROWS_AT_ONCE)):
        references = [case.target for case in block.values()]
        share = len(block) / size / len(systems)
        texts = {}
        for system in systems:
            texts[system] = _translate(setup, block.values(), system, part_of(progress, done, done + share))
            done += share
        for counts in np.stack([sentence_counts(each, references, tokenizer) for each in texts.values()], 1):
            bootstrap.add(counts)
        _record(table, block, texts, change)
    scores = {}
    for number, system in enumerate(systems):
        progress("Resampling", 1, 1)
        scores[system] = bootstrap.scores(number)
    if change:
        scores[change] = scores[systems[-1]] - scores[systems[0]]
    return {measure: bootstrap.estimate(each) for measure, each in scores.items()}


def _translate(setup: StudySetup, cases: Iterable[Case], system: Measure, progress: Progress) -> list[str]:
    sources = [case.source for case in cases]
    options = replace(setup.options, heads_off=frozenset(system.heads))
    found = setup.translator.translate_lines(
        sources, options, split=False, check=False, total=len(sources), progress=progress
    )
    return [translation.text for translation in found]


def _record(
    table: ModelTable, block: Mapping[int, Case], texts: dict[Measure, list[str]], change: Measure | None
) -> None:
    references = [case.target for case in block.values()]
    chrf = {system: sentence_chrf(each, references) for system, each in texts.items()}
    for place, number in enumerate(block):
        found = {system: Observation(chrf[system][place], translation=texts[system][place]) for system in texts}
        if change:
            first, last = found.values()
            found[change] = last._replace(value=last.value - first.value)
        table.record(number, found)


def _tokenizer(database: StudyDatabase, asked: str) -> str:
    references = [case.target for _, case in islice(database.cases(), _ROWS_THAT_SHOW_THE_SCRIPT)]
    return fitting_tokenizer(references) if asked == "auto" else asked
