"""Encoded pairs on disk, and the batches drawn from them."""

import math
from array import array
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from engine.runs.integrity import read_encoded

EncodedPair = tuple[Sequence[int], Sequence[int]]
_SAMPLED_TOKENS = 1_000_000


def write_pairs(stem: Path, chunks: Iterable[list[EncodedPair]]) -> int:
    """All ids in one flat file, each source before its target, and their lengths in another."""
    lengths = array("i")
    with stem.with_suffix(".ids").open("wb") as stream:
        for chunk in chunks:
            sides = list(chain.from_iterable(chunk))
            lengths.extend(map(len, sides))
            stream.write(np.fromiter(chain.from_iterable(sides), "<i4").tobytes())
    stem.with_suffix(".lengths").write_bytes(np.asarray(lengths, "<i4").tobytes())
    return len(lengths) // 2


class Pairs:
    """What `write_pairs` wrote. The ids stay on disk until a batch needs them. Side 0 is the source."""

    def __init__(self, stem: Path, source_pad_id: int, target_pad_id: int) -> None:
        self._ids, self.lengths = read_encoded(stem)  # [pair, side]
        self._starts = self.lengths.cumsum(dtype=np.int64).reshape(-1, 2) - self.lengths
        self._pad_ids = source_pad_id, target_pad_id

    def __len__(self) -> int:
        return len(self.lengths)

    def tensors(self, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        """The padded sources and targets of `rows`, each [pair, token]."""
        return self._side(rows, 0), self._side(rows, 1)

    def _side(self, rows: np.ndarray, side: int) -> Tensor:
        lengths = self.lengths[rows, side, None]
        places = np.arange(lengths.max())
        ids = self._ids.take(self._starts[rows, side, None] + places, mode="clip")
        return torch.from_numpy(np.where(places < lengths, ids, self._pad_ids[side]).astype(np.int64))

    def sample(self) -> np.ndarray:
        """The rows of enough pairs to count tokens in, spread evenly over the corpus."""
        return np.arange(0, len(self), math.ceil(self.lengths.sum(dtype=np.int64) / _SAMPLED_TOKENS))

    def target_counts(self, vocab_size: int) -> Tensor:
        """[vocab]: how often each token occurs in the sample's targets."""
        target = self._side(self.sample(), 1)
        return torch.bincount(target[target != self._pad_ids[1]], minlength=vocab_size).float()

    def batches(self, tokens: int, seed: Sequence[int]) -> list[np.ndarray]:
        """Every pair once, grouped by length, in random order. Neither side has over `tokens` real tokens."""
        random = np.random.default_rng(seed)
        order = random.permutation(len(self))
        source, target = self.lengths[order].T
        # Sorted by the target's length, then by the source's. That goes up for odd targets and down for even ones,
        # so a batch that spans two target lengths still has sources of like length.
        order = order[np.lexsort((np.where(target % 2, source, -source), target))]
        batches = self._cut(order, tokens)
        return [batches[i] for i in random.permutation(len(batches))]

    def _cut(self, order: np.ndarray, tokens: int) -> list[np.ndarray]:
        """`order` in consecutive batches, each as large as fits."""
        # For each side, the tokens that come before each pair.
        totals = [np.concatenate([[0], side.cumsum(dtype=np.int64)]) for side in self.lengths[order].T]
        batches = []
        start = 0
        while start < len(order):
            end = min(int(total.searchsorted(total[start] + tokens, "right")) - 1 for total in totals)
            # Padding may at most double a batch's memory, which can end it sooner.
            widths = np.maximum.accumulate(self.lengths[order[start:end]].max(1))
            padded_sizes = widths * np.arange(1, end - start + 1)
            end = start + max(1, int(padded_sizes.searchsorted(2 * tokens, "right")))
            batches.append(order[start:end])
            start = end
        return batches


class BatchStream:
    """Batches without end. The epoch and a place in it are its whole state."""

    def __init__(self, pairs: Pairs, tokens: int, seed: int, epoch: int = 0, batch: int = 0) -> None:
        self._pairs = pairs
        self._tokens = tokens
        self._seed = seed
        self.epoch = epoch
        self.batch = batch
        self._batches = pairs.batches(tokens, (seed, epoch))

    @property
    def epochs(self) -> float:
        return self.epoch + self.batch / len(self._batches)

    def __next__(self) -> np.ndarray:
        if self.batch >= len(self._batches):
            self.epoch += 1
            self.batch = 0
            self._batches = self._pairs.batches(self._tokens, (self._seed, self.epoch))
        self.batch += 1
        return self._batches[self.batch - 1]
