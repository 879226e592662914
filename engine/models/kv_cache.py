"""The KV cache: the keys and values that a Transformer decoder keeps between steps.

Each step appends its keys and values. A sentence's beams are its queries, and a mask of each
beam's ancestors picks its own history, so reordering the beams moves no key or value. Now and
then a batch sweeps out the slots of pruned branches, which attention would otherwise keep reading.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn import functional as F

from engine.models.tap import Tap

_SPARE_STEPS = 12
_SWEEP_EVERY = 8
_SWEEP_MIN_BATCH = 4


class EncoderOutput(NamedTuple):
    source_kvs: list[Tensor]  # each decoder layer's [batch, 2, head, source, d_head]
    source_bias: Tensor  # [batch, 1, 1, source]


class LayerCache(Protocol):
    source_kv: Tensor  # the source's keys and values

    def extend(self, new: Tensor) -> Tensor:
        """Add one step's keys and values [batch, 2, head, beam, d_head], and return those to attend to."""


class StepCache(Protocol):
    """All that a decoding step reads. A back end may bring one of its own."""

    @property
    def layers(self) -> Sequence[LayerCache]: ...

    @property
    def source_bias(self) -> Tensor: ...

    @property
    def positions(self) -> slice | Tensor:
        """An index of the one position that comes next."""

    @property
    def tap(self) -> Tap | None: ...

    def next_bias(self) -> Tensor:
        """Move on one step, and return what each beam may see: [batch, head or 1, beam, slot]."""


class GrowingLayerCache:
    def __init__(self, source_kv: Tensor, slots: int) -> None:
        batch, _, heads, _, d_head = source_kv.shape
        self.source_kv = source_kv.contiguous()  # [batch, 2, head, source, d_head]
        self.past = source_kv.new_empty(batch, 2, heads, slots, d_head)
        self.used = 0

    def extend(self, new: Tensor) -> Tensor:
        while self.used + new.shape[3] > self.past.shape[3]:
            self.past = torch.cat([self.past, torch.empty_like(self.past)], 3)
        self.past.narrow(3, self.used, new.shape[3]).copy_(new)
        self.used += new.shape[3]
        return self.past.narrow(3, 0, self.used)


class KVCache:
    def __init__(
        self,
        encoded: EncoderOutput,
        position_bias: Tensor | None,  # [1, head, step, step]
        beams: int,
        steps: int,
        tap: Tap | None,
    ) -> None:
        source_kvs, source_bias = encoded
        # The cache can grow, so start small: few translations run far past their source's length.
        steps = min(steps, source_bias.shape[3] + _SPARE_STEPS)
        self.layers = [GrowingLayerCache(source_kv, steps * beams) for source_kv in source_kvs]
        self.source_bias = source_bias
        self.position_bias = position_bias
        self.tap = tap
        self.position = 0
        self._beams = beams
        # [beam, beam]: of the slots that a step adds, each beam sees its own.
        self._itself = source_bias.new_full((beams, beams), -torch.inf).fill_diagonal_(0)
        # [batch, beam, slot]: 0 at a beam's own history, and minus infinity elsewhere.
        self._ancestors = source_bias.new_empty(len(source_bias), beams, 0)
        # [batch, slot]: the step that wrote each slot.
        self.slot_steps = source_bias.new_empty(len(source_bias), 0, dtype=torch.long)

    @property
    def positions(self) -> slice:
        return slice(self.position, self.position + 1)

    def next_bias(self) -> Tensor:
        itself = self._itself.expand(len(self._ancestors), -1, -1)
        self._ancestors = torch.cat([self._ancestors, itself], 2)
        self.slot_steps = F.pad(self.slot_steps, (0, self._beams), value=self.position)
        self.position += 1
        bias = self._ancestors.unsqueeze(1)
        if self.position_bias is None:
            return bias
        return bias + self.position_bias[0, :, self.position - 1, self.slot_steps].transpose(0, 1).unsqueeze(2)

    def opening_bias(self, length: int) -> Tensor:
        """Take the first `length` steps at once, as the history of every beam. Returns [1, head or 1, step, slot]."""
        batch = len(self._ancestors)
        self._ancestors = self._ancestors.new_zeros(batch, self._beams, length)
        self.slot_steps = torch.arange(length, device=self.slot_steps.device).repeat(batch, 1)
        self.position = length
        bias = self.source_bias.new_full((1, 1, length, length), -torch.inf).triu_(1)
        return bias if self.position_bias is None else bias + self.position_bias[:, :, :length, :length]

    def select(self, beams: Tensor, sentences: Tensor | None = None) -> None:
        if sentences is not None:
            self._keep(sentences)
        self._ancestors = self._ancestors.gather(1, beams.unsqueeze(2).expand_as(self._ancestors))
        if self.position % _SWEEP_EVERY == 0 and len(beams) >= _SWEEP_MIN_BATCH and self._beams > 1 and beams.is_cpu:
            self._sweep()

    def _sweep(self) -> None:
        """Shrink the cache to the slots that some beam still sees. Their order means nothing, so few need move."""
        live = self._ancestors.amax(1) == 0  # [batch, slot]
        used = int(live.sum(1).max())
        # Each live slot past `used` moves into the next dead place before it.
        rows, origins = live[:, used:].nonzero(as_tuple=True)
        origins = origins + used
        dead = ~live[:, :used]
        places = (dead & (dead.cumsum(1) <= live[:, used:].sum(1, keepdim=True))).nonzero()[:, 1]
        self._ancestors[rows, :, places] = self._ancestors[rows, :, origins]
        self.slot_steps[rows, places] = self.slot_steps[rows, origins]
        self._ancestors = self._ancestors[:, :, :used]
        self.slot_steps = self.slot_steps[:, :used]
        for layer in self.layers:
            layer.past[rows, :, :, places] = layer.past[rows, :, :, origins]
            layer.used = used

    def _keep(self, sentences: Tensor) -> None:
        self._ancestors = self._ancestors[sentences]
        self.source_bias = self.source_bias[sentences]
        self.slot_steps = self.slot_steps[sentences]
        # Only the sentences that change place are copied.
        moves = [(place, origin) for place, origin in enumerate(sentences.tolist()) if place != origin]
        places = [place for place, _ in moves]
        origins = [origin for _, origin in moves]
        for layer in self.layers:
            if moves:
                layer.past[places, :, :, : layer.used] = layer.past[origins, :, :, : layer.used]
                layer.source_kv[places] = layer.source_kv[origins]
            layer.past = layer.past[: len(sentences)]
            layer.source_kv = layer.source_kv[: len(sentences)]
