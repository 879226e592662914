"""Word alignment from cross attention.

A word's counterpart shows best one row after the one that predicts it, where it is the decoder's
input, and in a few heads only. A link must also hold from the source word's side.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from engine.errors import ModelError
from engine.inspection.maps import NO_ATTENTION, Attention, pool
from engine.store.library import catalogue
from engine.text.tokens import Span, Tokens
from engine.text.words import Word, spaced_words

_AUTOMATIC_HEADS = 3
_THRESHOLD = 0.6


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
    sources, targets = words(attention.source), words(attention.target.tokens)
    links: list[tuple[int, int]] = []
    if sources and targets:
        entry, as_input = catalogue().get(attention.model), word_weights(attention, sources, targets)
        if entry and entry.alignment_heads:
            chosen = np.mean([as_input[head] for head in entry.alignment_heads], 0)
            links = link(chosen, entry.alignment_threshold or _THRESHOLD)
        else:
            links = link(automatic_mixture(as_input, word_weights(attention, sources, targets, shift=0)), _THRESHOLD)
    return Alignment(tuple(w.span for w in sources), tuple(w.span for w in targets), tuple(links))


def word_weights(attention: Attention, sources: Sequence[Word], targets: Sequence[Word], shift: int = 1) -> np.ndarray:
    """[layer, head, target word, source word], from the rows `shift` after those that predict each word."""
    cross = attention.weights["cross"]
    rows = tuple(tuple(min(i + shift, cross.shape[2] - 1) for i in word.tokens) for word in targets)
    return pool(cross, rows, tuple(word.tokens for word in sources))


def automatic_mixture(as_input: np.ndarray, as_output: np.ndarray) -> np.ndarray:
    """The mean of the heads that come nearest to pairing the words one to one."""
    heads = np.concatenate([each.reshape(-1, *each.shape[2:]) for each in (as_input, as_output)])
    mutual = heads * heads / np.maximum(heads.sum(1, keepdims=True), 1e-9)
    return heads[np.argsort(-mutual.max(2).mean(1))[:_AUTOMATIC_HEADS]].mean(0)


def link(weights: np.ndarray, threshold: float) -> list[tuple[int, int]]:
    """Each target word's strongest source word, if it has `threshold` of that word's largest weight."""
    best, column_peaks = weights.argmax(1), weights.max(0)
    return sorted(
        (int(source), target)
        for target, source in enumerate(best)
        if weights[target, source] >= threshold * column_peaks[source] > 0
    )
