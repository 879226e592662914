"""Each step's ranked extensions, from which hypotheses and traces are read when the search ends."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from engine.search.options import SearchOptions
from engine.search.ranking import Array, ArrayNamespace
from engine.search.results import Fate, Hypothesis, Node, SearchResult
from engine.system.errors import ModelError

NOT_NUMBERS = "The model's scores are not numbers. Its weights are damaged, or overflow at this precision."


class Steps(NamedTuple):
    """A row for each sentence of one step, or for each step of one sentence. The first four are `Extensions`."""

    log_probs: Array  # [row, rank]
    token_log_probs: Array
    tokens: Array
    parents: Array
    finished: Array
    live: Array  # [row, beam]: the rank that each beam of the next step continues
    live_log_probs: Array  # [row, beam]: minus infinity for a beam with nothing to continue


class History:
    def __init__(self, options: SearchOptions, end_ids: frozenset[int], xp: ArrayNamespace) -> None:
        self._options = options
        self._end_ids = end_ids
        self._xp = xp
        self._owners: list[int] = []  # the sentence of each row
        self._steps: list[Steps] = []

    def open_with(self, tokens: np.ndarray, token_log_probs: np.ndarray, log_probs: np.ndarray) -> None:
        """The first steps, in which each sentence had one way to go. Each argument is [sentence, step]."""
        beam = self._options.beam
        is_first = np.arange(2 * beam) == 0
        totals, own, ids = (field.reshape(-1, 1).repeat(2 * beam, 1) for field in (log_probs, token_log_probs, tokens))
        zeros = np.zeros_like(ids)
        fields = np.where(is_first, totals, -np.inf), own, ids, zeros, zeros > 0, zeros[:, :beam], totals[:, :beam]
        sentences, steps = tokens.shape
        self.add(np.arange(sentences).repeat(steps).tolist(), Steps(*map(self._xp.array, fields)))

    def add(self, sentences: Sequence[int], step: Steps) -> None:
        self._owners += sentences
        self._steps.append(step)

    def by_sentence(self) -> list["SentenceHistory"]:
        xp = self._xp
        order = np.argsort(self._owners, stable=True)
        ends = np.bincount(self._owners).cumsum().tolist()
        # One transfer for each field, however many steps there were.
        fields = [xp.fetched(xp.library.concatenate(field))[order] for field in zip(*self._steps, strict=True)]
        return [
            SentenceHistory(Steps(*(field[start:end] for field in fields)), self._options, self._end_ids)
            for start, end in zip([0, *ends], ends, strict=False)
        ]


class SentenceHistory:
    """One sentence's way through the search."""

    def __init__(self, steps: Steps, options: SearchOptions, end_ids: frozenset[int]) -> None:
        self._steps = steps
        self._options = options
        self._end_ids = end_ids
        # [step][rank]: the rank, in the step before, that it continues. The first step's mean nothing.
        self._origins = steps.live[np.arange(len(steps.live))[:, None] - 1, steps.parents].tolist()

    def result(self, trace: bool) -> SearchResult:
        steps = self._steps
        finished = [
            (self._options.score(steps.log_probs.item(index, rank), index + 1), index + 1, rank)
            for index, rank in np.argwhere(steps.finished & np.isfinite(steps.log_probs)).tolist()
        ]
        if not finished:
            raise ModelError(NOT_NUMBERS)
        finished.sort(key=lambda entry: -entry[0])
        best = tuple(self._hypothesis(*entry) for entry in finished[: self._options.beam])
        count = self._options.n_best
        return SearchResult(best[:count], self.nodes() if trace else (), best[count:])

    def nodes(self) -> tuple[Node, ...]:
        nodes: list[Node] = []
        beams: list[tuple[int, ...]] = [()] * self._options.beam
        for step in map(Steps, *(field.tolist() for field in self._steps)):
            paths = [(*beams[parent], token) for parent, token in zip(step.parents, step.tokens, strict=True)]
            nodes += (
                Node(ids, step.token_log_probs[rank], step.log_probs[rank], self._fate(step, rank))
                for rank, ids in enumerate(paths)
                if math.isfinite(step.log_probs[rank])
            )
            beams = [paths[rank] for rank in step.live]
        return tuple(nodes)

    def _fate(self, step: Steps, rank: int) -> Fate:
        """`step` is one row, as lists."""
        if step.finished[rank]:
            return "finished" if step.tokens[rank] in self._end_ids else "cut off"
        lives = rank in step.live and math.isfinite(step.live_log_probs[step.live.index(rank)])
        return "kept" if lives else "pruned"

    def _hypothesis(self, score: float, length: int, rank: int) -> Hypothesis:
        steps = self._steps
        ranks = [rank]
        for origins in self._origins[length - 1 : 0 : -1]:
            ranks.append(origins[ranks[-1]])
        places = np.arange(length), np.array(ranks[::-1])
        ids = tuple(steps.tokens[places].tolist())
        token_log_probs = tuple(steps.token_log_probs[places].tolist())
        cut_off = ids[-1] not in self._end_ids
        log_prob = steps.log_probs.item(length - 1, rank) + sum(token_log_probs[: self._options.rules.unscored])
        return Hypothesis(ids, token_log_probs, log_prob, score, cut_off)
