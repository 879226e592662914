"""Word alignment from cross attention, by Shift-Att (Chen et al., 2020).

A target word attends most clearly to its source word when it is the decoder's input, which is one
row after the row that predicts it. Only a few heads show this. A link must hold from both sides.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from engine.inspection.maps import NO_ATTENTION, Attention, pool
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
    rows = tuple(tuple(min(i + shift, cross.shape[-2] - 1) for i in word.tokens) for word in targets)
    weights = pool(cross, rows, tuple(word.tokens for word in sources))
    # Such a head gives the source only a part of its weight, and parks much of that on one word.
    return _shares(_shares(_shares(weights, -1), -2), -1) if decoder_only else weights


def _shares(weights: np.ndarray, axis: int) -> np.ndarray:
    return weights / (weights.sum(axis, keepdims=True) + 1e-9)


def automatic_mixture(weights: np.ndarray) -> np.ndarray:
    """Heads that pair the words one to one vote on the links. The eighth that agree best are averaged."""
    heads = weights.reshape(-1, *weights.shape[2:])  # [head, target word, source word]
    # [head]: near 1 where each target word has a source word of its own.
    one_to_one = (heads * heads / np.maximum(heads.sum(1, keepdims=True), 1e-9)).max(2).mean(1)
    mixture = np.tensordot(one_to_one**4, heads, 1)
    for _ in range(2):
        if links := link(mixture, THRESHOLD):
            sources, targets = map(list, zip(*links, strict=True))
            agreement = heads[:, targets, sources].mean(1)
            mixture = heads[np.argsort(-agreement)[: math.ceil(len(heads) / 8)]].mean(0)
    return mixture


def link(weights: np.ndarray, threshold: float) -> list[tuple[int, int]]:
    """Each target word's strongest source word, if it has `threshold` of that word's largest weight."""
    best = weights.argmax(1)
    column_peaks = weights.max(0)
    return sorted(
        (int(source), target)
        for target, source in enumerate(best)
        if weights[target, source] >= threshold * column_peaks[source] > 0
    )
