"""Ranking heads by what they look at, and comparing two maps."""

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from random import Random
from typing import Literal, NamedTuple

import numpy as np

from engine.inspection.maps import Attention, AttentionMap, pool
from engine.inspection.origin import Origin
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


def difference(
    first: AttentionMap, second: AttentionMap, layer: int, head: int | None, substituted: bool = False
) -> AttentionMap | None:
    """`second` less `first` for one head, on the tokens that both have. None if they share none.

    With `substituted`, tokens that stand in each other's place are paired too, and labelled with both.
    Where their numbers differ, each side counts as one word.
    """
    rows = _pairs(first.rows, second.rows, substituted)
    columns = _pairs(first.columns, second.columns, substituted)
    if not rows.labels or not columns.labels:
        return None
    before = pool(first.head(layer, head), rows.first, columns.first)
    after = pool(second.head(layer, head), rows.second, columns.second)
    row_tokens = tuple(tuple(token for row in group for token in second.row_tokens[row]) for group in rows.second)
    origin = _both(first.origin, second.origin)
    return AttentionMap(second.kind, (after - before)[None, None], rows.labels, columns.labels, row_tokens, (), origin)


def counterpart(before: Sequence[str], after: Sequence[str], place: int) -> int | None:
    """Where the label at `place` of `before` stands in `after`. None if it has gone."""
    pairs = _pairs(before, after, substituted=False)
    return next((new for (old,), (new,) in zip(pairs.first, pairs.second, strict=True) if old == place), None)


class _Pairs(NamedTuple):
    """The groups of places that stand for each other on two axes."""

    first: tuple[tuple[int, ...], ...]
    second: tuple[tuple[int, ...], ...]
    labels: tuple[str, ...]


def _pairs(first: Sequence[str], second: Sequence[str], substituted: bool) -> _Pairs:
    olds: list[tuple[int, ...]] = []
    news: list[tuple[int, ...]] = []
    for change, *ends in SequenceMatcher(None, first, second, autojunk=False).get_opcodes():
        old = range(*ends[:2])
        new = range(*ends[2:])
        if change == "equal" or (change == "replace" and substituted):
            olds += zip(old) if len(old) == len(new) else [tuple(old)]
            news += zip(new) if len(old) == len(new) else [tuple(new)]
    names = ((_joined(first, old), _joined(second, new)) for old, new in zip(olds, news, strict=True))
    return _Pairs(tuple(olds), tuple(news), tuple(old if old == new else f"{old} → {new}" for old, new in names))


def _joined(labels: Sequence[str], places: tuple[int, ...]) -> str:
    return " ".join(labels[place] for place in places)


def _both(first: Origin, second: Origin) -> Origin:
    """What they share stands once."""
    both = {}
    for name in {**first, **second}:
        if first.get(name) == second.get(name):
            both[name] = first[name]
        else:
            both[f"first_{name}"] = first.get(name) or "none"
            both[f"second_{name}"] = second.get(name) or "none"
    return both
