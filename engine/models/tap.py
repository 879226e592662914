"""The tap, a forward hook: the one way to look into a pass, or to change it.

A model hands each tensor that a tap wants to `tap(site, layer, x)`, and goes on with what comes
back. A tap belongs to one request, so nothing is left on the model for the next.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from engine.models.config import Head, Kind, ModelConfig, Part


class Site(NamedTuple):
    """A place in each layer. What lies outside attention is of the kinds "encoder" and "decoder"."""

    kind: Kind
    part: Part


CROSS_WEIGHTS = Site("cross", "weights")


class Tap:
    """Wants everything and changes nothing. A subclass overrides either method, or both.

    Bahdanau's attention works one target token at a time, so its sites are visited once for each.
    """

    only_watches = False  # a promise to return each tensor as it came, which a compiled pass needs

    def wants(self, site: Site, layer: int) -> bool:
        """A layer keeps its fused kernel unless its products, bias or weights are wanted."""
        return True

    def __call__(self, site: Site, layer: int, x: Tensor) -> Tensor:
        """`x`, or a tensor to use in its place. Never edit `x` itself. Raising ends the pass."""
        return x


class Chain(Tap):
    """Several taps as one. Each sees what the one before it returned."""

    def __init__(self, *taps: Tap) -> None:
        self._taps = taps

    def wants(self, site: Site, layer: int) -> bool:
        return any(tap.wants(site, layer) for tap in self._taps)

    def __call__(self, site: Site, layer: int, x: Tensor) -> Tensor:
        for tap in self._taps:
            if tap.wants(site, layer):
                x = tap(site, layer, x)
        return x


def offer(tap: Tap | None, kind: Kind, part: Part, layer: int, x: Tensor) -> Tensor:
    """A model's side of a tap: what to go on with in place of `x`."""
    if tap is None:
        return x
    site = Site(kind, part)
    return tap(site, layer, x) if tap.wants(site, layer) else x


def add_tapped_positions(words: Tensor, vectors: Tensor, kind: Kind, tap: Tap | None) -> Tensor:
    """`words` plus the position `vectors` [token, d_model]."""
    return words + (vectors if tap is None else offer(tap, kind, "positions", 0, vectors[None]))


def wants_scores(tap: Tap, kind: Kind, layer: int) -> bool:
    """Whether `tap` wants a tensor that the fused attention kernel never forms."""
    parts: tuple[Part, ...] = ("products", "bias", "weights")
    return any(tap.wants(Site(kind, part), layer) for part in parts)


def offer_weights(tap: Tap | None, kind: Kind, layer: int, products: Tensor, bias: Tensor) -> Tensor:
    """softmax(products + bias), with each of the three offered to `tap`."""
    products = offer(tap, kind, "products", layer, products)
    bias = offer(tap, kind, "bias", layer, bias)
    return offer(tap, kind, "weights", layer, (products + bias).softmax(-1))


class HeadAblation(Tap):
    """Head ablation (Michel et al., 2019): zeroes what some heads pass on.

    `off` are ablated in the whole batch, and `off_by_row[i]` in its row i alone.
    """

    def __init__(
        self, config: ModelConfig, device: torch.device, off: Iterable[Head], off_by_row: Sequence[Head] = ()
    ) -> None:
        switched: list[tuple[int | slice, Head]] = [(slice(None), head) for head in off]
        switched += enumerate(off_by_row)
        masks: dict[tuple[Site, int], Tensor] = {}  # [batch or 1, head, 1, 1]
        for rows, (kind, layer, head) in ((rows, name) for rows, each in switched for name in config.names_of(each)):
            config.require_head(Head(kind, layer, head))
            shape = (len(off_by_row) or 1, config.attention_grids[kind].heads, 1, 1)
            mask = masks.setdefault((Site(kind, "heads"), layer), torch.zeros(shape, dtype=torch.bool))
            mask[rows, head] = True
        self._masks = {place: mask.to(device) for place, mask in masks.items()}

    def wants(self, site: Site, layer: int) -> bool:
        return (site, layer) in self._masks

    def __call__(self, site: Site, layer: int, x: Tensor) -> Tensor:
        return x.masked_fill(self._masks[site, layer], 0)
