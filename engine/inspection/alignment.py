"""Word alignment from cross attention, by Shift-Att (Chen et al., 2020).

A target word attends most clearly to its source word when it is the decoder's input, which is one
row after the row that predicts it. Only a few heads show this. A link must hold from both sides.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from engine.inspection.maps import NO_ATTENTION, Attention, membership, pool
from engine.models.config import Head, Kind
from engine.store.catalogue import catalogue
from engine.system.errors import ModelError
from engine.text.spans import Span
from engine.text.tokens import Tokens, Word, spaced_words, words_of

THRESHOLD = 0.6
_FEWEST_TELLING_LINKS = 3


@dataclass(frozen=True)
class Alignment:
    source_words: tuple[Span, ...]
    target_words: tuple[Span, ...]
    links: tuple[tuple[int, int], ...]  # (source word, target word), from zero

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
        entry = catalogue().get(attention.model)
        weights = word_weights(attention, sources, targets)
        if entry and entry.alignment_heads:
            chosen = np.mean([weights[head] for head in entry.alignment_heads], 0)
            links = link(chosen, entry.alignment_threshold or THRESHOLD)
        else:
            links = link(automatic_mixture(weights), THRESHOLD)
    return Alignment(tuple(w.span for w in sources), tuple(w.span for w in targets), tuple(links))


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
    return pool_words(attention.weights["cross"], sources, targets, attention.weights, attention.decoder_only)


def pool_words(
    cross: np.ndarray, sources: Sequence[Word], targets: Sequence[Word], kinds: Collection[Kind], decoder_only: bool
) -> np.ndarray:
    """[..., target token, source token] to [..., target word, source word]."""
    # In a recurrent or a decoder-only model, it is the predicting row that shows a word's source.
    shift = 1 if "decoder" in kinds and not decoder_only else 0
    *heads, rows, columns = cross.shape
    queries = membership(tuple([word.tokens for word in targets]), rows)
    if shift:  # the last row stands in for the one after it
        queries[:, 1:], queries[:, 0] = queries[:, :-1], 0
        queries[-1, -1] = max(queries[-1, -1], rows - 1 in targets[-1].tokens)
    keys = membership(tuple([word.tokens for word in sources]), columns)
    # As `pool`, but with the heads last in memory, where numpy sums over words many times faster.
    by_source = (keys @ cross.reshape(-1, columns).T).reshape(len(sources), -1, rows)  # [source word, head, row]
    pooled = queries / np.maximum(queries.sum(1, keepdims=True), 1) @ by_source.transpose(0, 2, 1)
    weights = pooled.T.reshape(*heads, len(targets), len(sources))
    # Such a head gives the source only a part of its weight, and parks much of that on one word.
    return _shares(_shares(_shares(weights, -1), -2), -1) if decoder_only else weights


def _shares(weights: np.ndarray, axis: int) -> np.ndarray:
    return weights / (weights.sum(axis, keepdims=True) + 1e-9)


def automatic_mixture(weights: np.ndarray) -> np.ndarray:
    """Heads that pair the words one to one vote on the links. The eighth that agree best are averaged."""
    heads = weights.reshape(-1, *weights.shape[2:]).T  # [source word, target word, head]
    columns = np.ones(heads.shape[1], np.float32) @ heads  # [source word, head]
    # [head]: near 1 where each target word has a source word of its own.
    own = heads * heads
    own *= 1 / np.maximum(columns[:, None], 1e-9)
    one_to_one = own.max(0).sum(0) / heads.shape[1]
    mixture = (heads @ one_to_one**4).T
    count = math.ceil(len(one_to_one) / 8)
    for _ in range(2):
        sources, targets = _linked(mixture, THRESHOLD)
        if len(sources):
            shares = np.zeros_like(one_to_one)
            shares[(-heads[sources, targets].sum(0)).argsort()[:count]] = 1 / count
            mixture = (heads @ shares).T
    return mixture


def link(weights: np.ndarray, threshold: float) -> list[tuple[int, int]]:
    """Each target word's strongest source word, if it has `threshold` of that word's largest weight."""
    sources, targets = _linked(weights, threshold)
    return sorted(zip(sources.tolist(), targets.tolist(), strict=True))


def _linked(weights: np.ndarray, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    best = weights.argmax(1)
    least = threshold * weights.max(0)[best]
    (targets,) = ((weights.max(1) >= least) & (least > 0)).nonzero()
    return best[targets], targets
