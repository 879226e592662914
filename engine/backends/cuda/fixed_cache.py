"""The decoder's source_kv in tensors that never move or change shape, as a CUDA graph needs.

A step does the same operations on the same addresses every time. What differs between steps, the
position too, lies in tensors.
"""

import torch
from torch import Tensor

from engine.models.kv_cache import EncoderOutput


class FixedLayerCache:
    def __init__(self, source_kv: Tensor, past: Tensor, slots: Tensor) -> None:
        self.source_kv = source_kv  # [batch, 2, head, source, d_head]
        self._past = past  # [batch, 2, head, slot, d_head]
        self._slots = slots  # [beam]: where this step writes

    def extend(self, new: Tensor) -> Tensor:
        """Write one step's keys and values. Returns every slot: the bias hides those still to come."""
        return self._past.index_copy_(3, self._slots, new)


class FixedState:
    """Room for up to `batch` sentences of `source` tokens, and `steps` steps."""

    tap = None

    def __init__(
        self, like: Tensor, layers: int, batch: int, beams: int, source: int, steps: int, position_bias: Tensor | None
    ) -> None:
        """`like` is any layer's source_kv, for the heads, dtype and device."""
        _, _, heads, _, d_head = like.shape
        self._memories = like.new_zeros(layers, batch, 2, heads, source, d_head)
        self._past = like.new_zeros(layers, batch, 2, heads, steps * beams, d_head)
        self._ancestors = like.new_zeros(batch, beams, steps * beams)
        self._itself = like.new_full((beams, beams), -torch.inf).fill_diagonal_(0).expand(batch, -1, -1)
        # [1, head, step, slot]
        self._position_bias = None if position_bias is None else position_bias.repeat_interleave(beams, 3)
        self._beams = torch.arange(beams, device=like.device)
        self._slots = self._beams.clone()
        self.source_bias = like.new_zeros(batch, 1, 1, source)
        self.positions = self._beams.new_zeros(1)
        self.layers = [FixedLayerCache(*pair, self._slots) for pair in zip(self._memories, self._past, strict=True)]

    def restart(self, encoded: EncoderOutput) -> None:
        count = len(encoded.source_bias)
        length = encoded.source_bias.shape[3]
        # A masked slot is still multiplied by its weight of zero, so no NaN of an earlier request may stay.
        self._past.zero_()
        self._memories.zero_()
        self._memories[:, :count, :, :, :length] = torch.stack(encoded.source_kvs)
        self.source_bias.zero_()  # spare rows stay unmasked: a softmax over nothing would be NaN
        self.source_bias[:count] = -torch.inf
        self.source_bias[:count, :, :, :length] = encoded.source_bias
        self._ancestors.fill_(-torch.inf)
        self.positions.zero_()

    def next_bias(self) -> Tensor:
        torch.add(self._beams, self.positions, alpha=len(self._beams), out=self._slots)
        bias = self._ancestors.index_copy_(2, self._slots, self._itself).unsqueeze(1)
        if self._position_bias is not None:
            bias = bias + self._position_bias.index_select(2, self.positions)
        self.positions += 1
        return bias

    def reorder(self, rows: Tensor, beams: Tensor) -> None:
        """Let each beam of the sentences in `rows` go on from `beams` [row, beam]."""
        self._ancestors.index_copy_(0, rows, self._ancestors[rows.unsqueeze(1), beams])
