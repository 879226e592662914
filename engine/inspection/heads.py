"""Ranking heads by what they look at, and the control sentence that tells a link of meaning from one of position."""

import re
from collections.abc import Sequence
from dataclasses import replace
from random import Random
from typing import Literal

import numpy as np

from engine.inspection.maps import Attention, AttentionMap
from engine.models.config import Head, Kind
from engine.text.tokens import Tokens

Pattern = Literal["previous token", "next token", "diagonal", "end token", "entropy"]


def rank_by_pattern(attention: Attention, kind: Kind, pattern: Pattern) -> dict[Head, float]:
    """The mean weight that each head puts on the pattern, the most first; entropy in bits, the sharpest first."""
    weights = attention.map(kind).weights
    rows, columns = weights.shape[2:]
    if pattern == "entropy":
        bits = -(weights * np.log2(np.maximum(weights, 1e-30))).sum(3).mean(2)
        return dict(reversed(_ranked(kind, bits).items()))
    if pattern == "end token":  # the decoder never sees its end token, and rests on its start token instead
        return _ranked(kind, weights[..., 0 if kind == "decoder" else -1].mean(2))
    own = np.arange(rows)
    if kind == "cross":  # the diagonal runs from the source's first real token to its end
        first = next((i for i, span in enumerate(attention.source.spans) if span), 0)
        own = np.linspace(first, columns - 1, rows).round().astype(int)
    wanted = own + {"previous token": -1, "diagonal": 0, "next token": 1}[pattern]
    inside = np.flatnonzero((wanted >= 0) & (wanted < columns))
    return _ranked(kind, weights[:, :, inside, wanted[inside]].sum(2) / max(1, len(inside)))


def rank_by_link(shown: AttentionMap, row: int, column: int) -> dict[Head, float]:
    """The weight that `row` gives `column` in each head, the strongest first."""
    return _ranked(shown.kind, shown.weights[:, :, row, column])


def nonsense(tokens: Tokens, vocabulary: Sequence[str]) -> Tokens:
    """A control sentence: each piece with a letter gets the id of a random word, the same one wherever it recurs."""
    for pattern in (r"▁[^\W\d_]{4,}", r"[^\W\d_]{4,}", r"▁?[^\W\d_]+"):  # whole words, where it has enough of them
        words = [i for i, piece in enumerate(vocabulary) if re.fullmatch(pattern, piece)]
        if len(words) > len(tokens):
            break
    words = [i for i in words if i not in tokens.ids] or list(tokens.ids)
    ids = (
        Random(piece.casefold().lstrip("▁")).choice(words) if span and any(map(str.isalpha, piece)) else own
        for own, piece, span in zip(tokens.ids, tokens.pieces, tokens.spans, strict=True)
    )
    return replace(tokens, ids=tuple(ids))


def _ranked(kind: Kind, values: np.ndarray) -> dict[Head, float]:
    scores = {Head(kind, *place): float(value) for place, value in np.ndenumerate(values)}
    return dict(sorted(scores.items(), key=lambda item: -item[1]))
