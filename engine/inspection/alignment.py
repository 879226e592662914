"""Word alignment from cross attention, by Shift-Att (Chen et al., 2020).

A target word attends most clearly to its source word when it is the decoder's input, which is one
row after the row that predicts it. Only a few heads show this. A link must hold from both sides.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.inspection.maps import Attention, membership, pool
from engine.models.config import NO_ATTENTION, Head, Kind
from engine.store.catalogue import catalogue
from engine.system.errors import ModelError
from engine.text.spans import Span
from engine.text.tokens import Tokens, Word, spaced_words, words_of

Array = Any  # numpy's or torch's. The window imports this module, and no torch
THRESHOLD = 0.6
_FEWEST_TELLING_LINKS = 3


@dataclass(frozen=True)
class Alignment:
    source_words: tuple[Span, ...]
    target_words: tuple[Span, ...]
    links: tuple[tuple[int, int], ...]  # (source word, target word), from zero

    @classmethod
    def of(cls, sources: Sequence[Word], targets: Sequence[Word], links: Sequence[tuple[int, int]]) -> "Alignment":
        return cls(tuple(word.span for word in sources), tuple(word.span for word in targets), tuple(links))

    def __str__(self) -> str:
        return " ".join(f"{source}-{target}" for source, target in self.links)


def align(attention: Attention, words: Callable[[Tokens], list[Word]] = spaced_words) -> Alignment:
    """From the catalogue's heads for this model, or else from heads chosen by this pair alone."""
    if attention.target is None or "cross" not in attention.weights:
        raise ModelError(
            NO_ATTENTION if attention.target else f"{attention.model} doesn't translate, so it can't align."
        )
    sources = words(attention.source)
    targets = words(attention.target.tokens)
    links: list[tuple[int, int]] = []
    if sources and targets:
        heads, threshold = heads_that_align(attention.model)
        weights = word_weights(attention, sources, targets)
        links = link(np.mean([weights[head] for head in heads], 0) if heads else automatic_mixture(weights), threshold)
    return Alignment.of(sources, targets, links)


def heads_that_align(model: str) -> tuple[tuple[tuple[int, int], ...], float]:
    """The catalogue's (layer, head) of cross attention, if it has any for this model, and the threshold of a link."""
    entry = catalogue().get(model)
    return (entry.alignment_heads, entry.alignment_threshold or THRESHOLD) if entry else ((), THRESHOLD)


def aligning_head(attention: Attention) -> Head | None:
    """The head whose heatmap looks most like the alignment. None if there are too few links to tell."""
    if attention.target is None or "cross" not in attention.weights:
        return None
    links = align(attention, words_of).links
    if len(links) < _FEWEST_TELLING_LINKS:
        return None
    rows, columns = (
        tuple(word.tokens for word in words_of(side)) for side in (attention.target.tokens, attention.source)
    )
    sources, targets = map(list, zip(*links, strict=True))
    on_links = pool(attention.weights["cross"], rows, columns)[:, :, targets, sources].mean(2)  # [layer, head]
    layer, head = np.unravel_index(on_links.argmax(), on_links.shape)
    return Head("cross", int(layer), int(head))


def word_weights(attention: Attention, sources: Sequence[Word], targets: Sequence[Word]) -> np.ndarray:
    """[layer, head, target word, source word]."""
    cross = attention.weights["cross"]
    layers, heads, rows, columns = cross.shape
    tables = pooling_tables(sources, targets, rows, columns, attention.weights, attention.decoder_only)
    pooled = pool_words(cross.reshape(-1, rows, columns), *tables, attention.decoder_only)
    return pooled.T.reshape(layers, heads, len(targets), len(sources))


def pooling_tables(
    sources: Sequence[Word],
    targets: Sequence[Word],
    rows: int,
    columns: int,
    kinds: Collection[Kind],
    decoder_only: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """[source word, column] and [target word, row]: a word gets the sum of its columns, and the mean of its rows."""
    keys = membership(tuple([word.tokens for word in sources]), columns)
    queries = membership(tuple([word.tokens for word in targets]), rows)
    # In a recurrent or a decoder-only model, it is the predicting row that shows a word's source.
    if "decoder" in kinds and not decoder_only:
        last = queries[:, -1].copy()  # which has no row after it
        queries[:, 1:] = queries[:, :-1]
        queries[:, 0] = 0
        np.maximum(queries[:, -1], last, out=queries[:, -1])
    return keys, queries / np.maximum(queries.sum(1, keepdims=True), 1)


# The next functions take one pair in numpy, or a batch padded with zeros in torch, which a GPU then works on.
# The heads come last, since numpy then sums over words many times faster.


def pool_words(cross: Array, keys: Array, queries: Array, decoder_only: bool) -> Array:
    """[..., head, row, column] to [..., source word, target word, head], by `pooling_tables`."""
    # A small product for each head: one large one wakes numpy's BLAS threads, which then spin on the model's cores.
    by_source = keys[..., None, :, :] @ cross.swapaxes(-1, -2)  # [..., head, source word, row]
    weights = queries[..., None, :, :] @ by_source.swapaxes(-3, -2).swapaxes(-1, -2)
    # Such a head gives the source only a part of its weight, and parks much of that on one word.
    for axis in (-3, -2, -3) if decoder_only else ():
        weights = weights / (weights.sum(axis, keepdims=True) + 1e-9)
    return weights


def mix_heads(weights: Array) -> Array:
    """Heads that pair the words one to one vote on the links. The eighth that agree best are averaged.

    [..., source word, target word, head] to [..., source word, target word].
    """
    *pairs, sources, targets, heads = weights.shape
    own = weights * weights
    own /= weights.sum(-2, keepdims=True) + 1e-9
    one_to_one = _largest(own, -3).sum(-2)[..., 0, :]  # large where each target word has a source word of its own
    flat = weights.reshape(*pairs, -1, heads)
    mixture = (flat @ one_to_one[..., None] ** 4).reshape(*pairs, sources, targets)
    count = math.ceil(heads / 8)
    for _ in range(2):
        is_link = (mixture == _largest(mixture, -2)) & (mixture >= THRESHOLD * _largest(mixture, -1))
        agreement = (_as_numbers(is_link, flat).reshape(*pairs, 1, -1) @ flat).swapaxes(-1, -2)  # [..., head, 1]
        is_among_best = (-agreement).argsort(-2).argsort(-2) < count
        mixture = (flat @ _as_numbers(is_among_best, flat)).reshape(*pairs, sources, targets)
    return mixture / count


def automatic_mixture(weights: np.ndarray) -> np.ndarray:
    """`mix_heads`, from [layer, head, target word, source word] to [target word, source word]."""
    return mix_heads(weights.reshape(-1, *weights.shape[2:]).T).T


def _largest(values: Array, axis: int) -> Array:
    return values.max(axis, keepdims=True) if isinstance(values, np.ndarray) else values.amax(axis, keepdim=True)


def _as_numbers(truths: Array, like: Array) -> Array:
    return truths.astype(like.dtype) if isinstance(truths, np.ndarray) else truths.to(like.dtype)


def link(weights: np.ndarray, threshold: float) -> list[tuple[int, int]]:
    """Each target word's strongest source word, if it has `threshold` of that word's largest weight."""
    best = weights.argmax(1)
    least = threshold * weights.max(0)[best]
    (targets,) = ((weights.max(1) >= least) & (least > 0)).nonzero()
    return sorted(zip(best[targets].tolist(), targets.tolist(), strict=True))
