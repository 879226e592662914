"""Scoring a pass against a sample of the vocabulary, after Jean et al. (2015).

In a small model, the output layer is a third of a step, and nearly all of that goes on tokens that it has no use for.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from engine.models.layers import CPU_NOISE

_FLATTENING = 0.75  # rare tokens are drawn more often than they occur
_UNSEEN = 0.05  # the count of a token that no target has, which must be drawn now and then to be ruled out


class Shortlist(NamedTuple):
    """Each drawn token stands for 1 / its chance of them, so that sums over the vocabulary are right on average."""

    ids: Tensor  # [drawn], ascending
    chances: Tensor  # [drawn]


class Shortlister:
    """`counts` [vocab] is how often each token occurs in the targets. About `size` are drawn."""

    def __init__(self, counts: Tensor, size: int) -> None:
        weights = (counts + _UNSEEN) ** _FLATTENING
        ranked = weights.sort(descending=True).values
        # The commonest are sure of a place, and the others share the rest: as few are sure as leaves no chance over 1.
        places_left = size - torch.arange(len(ranked))
        scales = places_left / ranked.flip(0).cumsum(0).flip(0)
        fitting = scales[scales * ranked <= 1]
        self.chances = (weights * fitting[0]).clamp(max=1) if len(fitting) else torch.ones_like(weights)

    def draw(self, target: Tensor) -> Shortlist:
        """Every token of `target` is on it."""
        chances = self.chances.index_fill(0, target.flatten(), 1)
        ids = (torch.rand(len(chances), generator=CPU_NOISE.get()) < chances).nonzero().squeeze(1)
        return Shortlist(ids, chances[ids])
