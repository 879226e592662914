"""Encoded pairs on disk, and the batches drawn from them: bucketed by length and padded, or packed into rows."""

import math
from array import array
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from engine.runs.integrity import read_encoded

EncodedPair = tuple[Sequence[int], Sequence[int]]
_SAMPLED_TOKENS = 1_000_000
_PAIRS_A_ROW = 8  # fewer would leave more of it empty, and more would waste attention on other pairs
_WIDEST_USUAL_ROW = 256
_ROW_MULTIPLE = 16  # which the GPU's attention kernels want of a mask's width


class PaddedBatch(NamedTuple):
    source: Tensor  # [pair, token]
    target: Tensor
    lengths: Tensor  # [pair]: of the targets. A model's end token may also be its padding


Batch = PaddedBatch | Tensor  # a packed one is [row, side, (id, position, segment), token]


def batch_size_of(batch: Batch) -> int:
    return len(batch if isinstance(batch, Tensor) else batch.source)


def split_batch(batch: Batch, parts: int) -> list[Batch]:
    if isinstance(batch, Tensor):
        return list(batch.chunk(parts))
    return [PaddedBatch(*each) for each in zip(*(field.chunk(parts) for field in batch), strict=True)]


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

    def batch(self, rows: np.ndarray, swap: int | None = None) -> PaddedBatch:
        """With `swap`, every second pair has its sides exchanged, from the one of that index on."""
        sides = _target_sides(np.arange(len(rows)), swap)
        lengths = torch.from_numpy(self.lengths[rows, sides])
        return PaddedBatch(self._side(rows, 0, 1 - sides), self._side(rows, 1, sides), lengths)

    def target_tokens(self, rows: np.ndarray, swap: int | None = None) -> int:
        return int(self.lengths[rows, _target_sides(np.arange(len(rows)), swap)].sum())

    def ids(self, rows: np.ndarray, sides: np.ndarray | int, places: np.ndarray) -> np.ndarray:
        return self._ids.take(self._starts[rows, sides] + places, mode="clip")

    def _side(self, rows: np.ndarray, role: int, stored_sides: np.ndarray | None = None) -> Tensor:
        sides = role if stored_sides is None else stored_sides
        lengths = self.lengths[rows, sides]
        places = np.arange(lengths.max())[:, None]
        padded = np.where(places < lengths, self.ids(rows, sides, places), self._pad_ids[role])
        return torch.from_numpy(padded.T.astype(np.int64, order="C"))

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


def _target_sides(numbers: np.ndarray, swap: int | None) -> np.ndarray:
    """Which stored side is the target, for the pairs or rows of these numbers."""
    return np.ones_like(numbers) if swap is None else (numbers + swap) % 2


class PackedPairs:
    """Sequence packing: pairs lie end to end in rows, so every batch has one shape and little padding.

    Rows are as wide as the longest pair needs, so none is left out. A batch is first an array of its pairs'
    placements [pair, (its number, its row, where its source starts, where its target starts)].
    """

    def __init__(self, pairs: Pairs, tokens: int) -> None:
        self._pairs = pairs
        lengths = pairs.lengths
        usual = min(_PAIRS_A_ROW * lengths.mean(0).max(), _WIDEST_USUAL_ROW, tokens)
        self.width = _ROW_MULTIPLE * math.ceil(max(usual, lengths.max()) / _ROW_MULTIPLE)
        sample = lengths[pairs.sample()]
        tokens_a_row = sample.sum(0).max() / (_placed(sample, self.width)[:, 0].max() + 1)
        self.rows = max(1, round(tokens / tokens_a_row))

    def batches(self, seed: Sequence[int]) -> list[np.ndarray]:
        """Every pair once. The batches differ by at most one filled row."""
        random = np.random.default_rng(seed)
        order = random.permutation(len(self._pairs))
        placements = np.column_stack([order, _placed(self._pairs.lengths[order], self.width)])
        rows = placements[:, 1].max() + 1
        count = math.ceil(rows / self.rows)
        placements[:, 1], batches = np.divmod(random.permutation(rows)[placements[:, 1]], count)
        return np.split(placements[batches.argsort(kind="stable")], np.bincount(batches).cumsum()[:-1])

    def batch(self, placements: np.ndarray, swap: int | None = None) -> Tensor:
        """With `swap`, every second row has its sides exchanged, from the one of that index on."""
        packed = np.zeros((self.rows, 2, 3, self.width), np.int32)
        numbers, rows = placements[:, :2].T
        target_sides = _target_sides(rows, swap)
        for side in (0, 1):
            lengths = self._pairs.lengths[numbers, side]
            owners = np.arange(len(numbers)).repeat(lengths)  # for each token, its pair
            positions = np.arange(len(owners)) - (lengths.cumsum() - lengths)[owners]
            fields = np.stack([self._pairs.ids(numbers[owners], side, positions), positions, owners + 1], 1)
            roles = (target_sides == side).astype(int)
            packed[rows[owners], roles[owners], :, placements[owners, 2 + side] + positions] = fields
        return torch.from_numpy(packed)

    def target_tokens(self, placements: np.ndarray, swap: int | None = None) -> int:
        return int(self._pairs.lengths[placements[:, 0], _target_sides(placements[:, 1], swap)].sum())


def _placed(lengths: np.ndarray, width: int) -> np.ndarray:
    """[pair, (row, source's start, target's start)], for pairs of `lengths` [pair, side].

    Worst-fit decreasing, a round at a time: the longest pairs that wait are dealt out to the emptiest rows.
    Those that didn't fit start rows of their own.
    """
    placed = np.zeros((len(lengths), 3), np.int64)
    waiting = np.argsort(-lengths.sum(1), kind="stable")
    first_row = 0
    while len(waiting):
        used = np.zeros((math.ceil(lengths[waiting].sum(0).max() / width), 2), np.int64)  # [row, side]
        left_over = []
        for dealt in np.split(waiting, range(len(used), len(waiting), len(used))):
            rows = used.max(1).argsort(kind="stable")[: len(dealt)]
            fits = (used[rows] + lengths[dealt] <= width).all(1)
            rows, taken = rows[fits], dealt[fits]
            placed[taken] = np.column_stack([first_row + rows, used[rows]])
            used[rows] += lengths[taken]
            left_over.append(dealt[~fits])
        waiting = np.concatenate(left_over)
        first_row += len(used)
    return placed


class BatchStream:
    """Batches without end. `draw` gives an epoch's from a seed. The epoch and a place in it are its whole state."""

    def __init__(
        self, draw: Callable[[Sequence[int]], list[np.ndarray]], seed: int, epoch: int = 0, batch: int = 0
    ) -> None:
        self._draw = draw
        self._seed = seed
        self.epoch = epoch
        self.batch = batch
        self._batches = draw((seed, epoch))

    def __len__(self) -> int:
        """Of this epoch."""
        return len(self._batches)

    @property
    def epochs(self) -> float:
        return self.epoch + self.batch / len(self._batches)

    def __next__(self) -> np.ndarray:
        if self.batch >= len(self._batches):
            self.epoch += 1
            self.batch = 0
            self._batches = self._draw((self._seed, self.epoch))
        self.batch += 1
        return self._batches[self.batch - 1]
