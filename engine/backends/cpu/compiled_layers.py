"""The compiled forms of the ordinary layers. Each adds its work to a program, where the original would do it at once.

They read the shape and the weights of the layer that they stand for, whose linear layers are `IntegerLinear`s.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor, nn

from engine.backends.cpu.integer_linear import IntegerLinear
from engine.backends.kernels.operations import ACTIVATIONS, Activate, Attend, Normalise, Remember
from engine.backends.kernels.paths import LANES
from engine.backends.kernels.program import Program, rounded_up
from engine.backends.kernels.weights import IntegerWeights
from engine.models.config import Kind
from engine.models.layers import Attention, DecoderLayer, EncoderLayer, FeedForward, LayerConfig

HeadsOff = Mapping[tuple[Kind, int], Tensor]  # by kind and layer: [head], 1 for a head that is off


class Rows(NamedTuple):
    """Whose tokens a program's rows are. Each is int32, and may change between runs."""

    firsts: Tensor  # [sentence + 1]
    homes: Tensor  # [sentence]: its place in the caches
    positions: Tensor  # [row]


class Cache(NamedTuple):
    """One layer's keys and values."""

    levels: Tensor  # int16 [home, head, slot, key or value, d_head in whole vectors]
    steps: Tensor  # [home, head, slot, key or value]


def new_caches(style: LayerConfig, layers: int, sentences: int, slots: int) -> list[Cache]:
    """Each is a block of its own: the allocator would hand one large block back to the system after every batch."""
    shape = sentences, style.key_heads, slots, 2
    width = rounded_up(style.d_head, LANES)
    return [
        Cache(torch.empty(*shape, width, dtype=torch.int16), torch.empty(shape, dtype=torch.float32))
        for _ in range(layers)
    ]


class Sight(NamedTuple):
    """What the rows see of one cache."""

    cache: Cache
    paths: Tensor  # the slot of each position: [position] for all rows, or [row, position]
    lengths: Tensor | None = None  # [home]. With None, a row sees up to its own position
    bias: Tensor | None = None  # [1, head, query, key]
    weights: Tensor | None = None  # [row, head, position], to be filled in

    def words(self, rows: Rows) -> tuple[Tensor, Tensor, Tensor, Tensor, int, Tensor, Tensor, int]:
        """The fields that `Remember` and `Attend` share."""
        path_stride = self.paths.shape[1] if self.paths.dim() == 2 else 0
        return *rows, self.paths, path_stride, *self.cache, self.cache.steps.shape[2]


def plan_remembering(program: Program, style: LayerConfig, projected: Tensor, rows: Rows, sight: Sight) -> None:
    """Each row of `projected` ends with the keys of every head, then the values."""
    stride = projected.shape[1]
    offset = stride - 2 * style.key_heads * style.d_head
    program.add(Remember(projected, stride, offset, style.key_heads, style.d_head, *sight.words(rows)))


def plan_attending(
    program: Program, style: LayerConfig, projected: Tensor, rows: Rows, sight: Sight, off: Tensor | None, out: Tensor
) -> None:
    """Each row of `projected` starts with the queries of every head."""
    attend = Attend(
        projected,
        projected.shape[1],
        style.heads,
        style.d_head,
        *sight.words(rows),
        most_positions=sight.paths.shape[-1],
        lengths=sight.lengths,
        scale=style.scale,
        bias=sight.bias,
        span=0 if sight.bias is None else sight.bias.shape[3],
        off=off,
        weights=sight.weights,
        out=out,
        group=style.group,
    )
    unpacked = 2 * rounded_up(attend.most_positions, LANES) * (rounded_up(style.d_head, LANES) + 1)
    program.add(attend, scratch=unpacked + style.d_head)


def weights_in(linear: nn.Module) -> IntegerWeights:
    return cast(IntegerLinear, linear).weights


class CompiledNorm:
    def __init__(self, norm: nn.Module, scale: float = 1.0) -> None:
        """`scale` multiplies its result."""
        self._centres = isinstance(norm, nn.LayerNorm)
        self._norm = cast(nn.LayerNorm, norm)
        self._weight = self._norm.weight.detach() * scale
        self._bias = self._norm.bias.detach() * scale if getattr(norm, "bias", None) is not None else None

    @staticmethod
    def stands_for(norm: nn.Module) -> bool:
        return type(norm) in (nn.LayerNorm, nn.RMSNorm) and norm.weight is not None and norm.eps is not None

    def plan(self, program: Program, x: Tensor, out: Tensor) -> None:
        program.add(Normalise(x, x.shape[1], self._centres, self._norm.eps, self._weight, self._bias, out))


class CompiledAttention:
    def __init__(self, attention: Attention) -> None:
        self._style = attention.config
        self._place = attention.kind, attention.layer
        self._is_cross = attention.kind == "cross"
        self._query = weights_in(attention.query if self._is_cross else attention.query_key_value)
        self._key_value = weights_in(attention.key_value) if self._is_cross else self._query
        self._out = weights_in(attention.out)

    def plan_memory(self, program: Program, x: Tensor, rows: Rows, sight: Sight) -> Tensor:
        """Puts the keys and values of `x` into the cache. Returns the buffer that they passed through."""
        projected = self.plan_projection(program, x, rows)
        plan_remembering(program, self._style, projected, rows, sight)
        return projected

    def plan_projection(self, program: Program, x: Tensor, rows: Rows) -> Tensor:
        projected = program.buffer("projected", self._key_value.columns)
        self._key_value.plan(program, x, projected)
        return projected

    def plan(self, program: Program, x: Tensor, stream: Tensor, rows: Rows, sight: Sight, off: HeadsOff) -> None:
        """Adds to `stream` what the heads make of `x`."""
        if self._is_cross:
            projected = program.buffer("projected", self._query.columns)
            self._query.plan(program, x, projected)
        else:
            projected = self.plan_memory(program, x, rows, sight)
        heads = program.buffer("heads", self._out.inputs)
        plan_attending(program, self._style, projected, rows, sight, off.get(self._place), heads)
        self._out.plan(program, heads, stream, adds=True)


class CompiledFeedForward:
    def __init__(self, block: FeedForward, style: LayerConfig) -> None:
        self._gated = block.gated
        self._activation = ACTIVATIONS.index(style.activation)
        self._up = weights_in(block.up)
        self._down = weights_in(block.down)

    def plan(self, program: Program, x: Tensor, stream: Tensor) -> None:
        hidden = program.buffer("projected", self._up.columns)
        self._up.plan(program, x, hidden)
        program.add(Activate(hidden, self._down.inputs, self._activation, self._gated))
        self._down.plan(program, hidden, stream, adds=True)


class CompiledLayer:
    """An encoder's layer or a decoder's."""

    def __init__(self, layer: EncoderLayer) -> None:
        self._pre_norm = layer.config.pre_norm
        self._attention = CompiledAttention(layer.attention)
        self._attention_norm = CompiledNorm(layer.attention_norm)
        self._feed_forward = CompiledFeedForward(layer.feed_forward, layer.config)
        self._feed_forward_norm = CompiledNorm(layer.feed_forward_norm)
        if isinstance(layer, DecoderLayer):
            self.cross = CompiledAttention(layer.cross)
            self._cross_norm = CompiledNorm(layer.cross_norm)

    @staticmethod
    def stands_for(layer: EncoderLayer) -> bool:
        """Not for a subclass, or a layer with a part of its own, which may compute anything."""
        known = Attention, FeedForward
        return (
            type(layer) in (EncoderLayer, DecoderLayer)
            and layer.config.activation in ACTIVATIONS
            and all(type(part) in known or CompiledNorm.stands_for(part) for part in layer.children())
        )

    def plan(
        self, program: Program, stream: Tensor, rows: Rows, own: Sight, source: Sight | None, off: HeadsOff
    ) -> None:
        """Changes `stream` [row, d_model] in place."""
        self._residual(program, stream, self._attention_norm, self._attention, rows, own, off)
        if source is not None:
            self._residual(program, stream, self._cross_norm, self.cross, rows, source, off)
        self._residual(program, stream, self._feed_forward_norm, self._feed_forward)

    def _residual(self, program: Program, stream: Tensor, norm: CompiledNorm, block: Any, *arguments: object) -> None:
        if self._pre_norm:
            normed = program.buffer("normed", stream.shape[1])
            norm.plan(program, stream, normed)
            block.plan(program, normed, stream, *arguments)
        else:
            block.plan(program, stream, stream, *arguments)
            norm.plan(program, stream, stream)
