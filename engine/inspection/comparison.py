"""Two attention maps compared, on the tokens that stand for each other."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from engine.inspection.maps import AttentionMap, pool
from engine.inspection.origin import Origin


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
