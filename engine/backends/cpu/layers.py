"""The compiled forms of the shared blocks. Each adds its work to a program, where the original would do it at once.

They read the shape and the weights of the layer that they stand for, whose linear layers are `IntegerLinear`s.
"""

from functools import partial
from typing import Any, NamedTuple, Self, cast

import numpy as np
import torch
from torch import Tensor, nn

from engine.backends.base import HeadsOff
from engine.backends.cpu.instruction_sets import LANES
from engine.backends.cpu.operations import ACTIVATIONS, Activate, Attend, Normalise, Rotate, StoreKV
from engine.backends.cpu.program import Program, rounded_up
from engine.backends.cpu.quantisation import weights_in
from engine.models.layers import DecoderLayer, EncoderLayer, FeedForward, LayerConfig, MultiHeadAttention


class Rows(NamedTuple):
    """Whose tokens a program's rows are. Each is int32, and may change between runs."""

    firsts: Tensor  # [sentence + 1]
    slot_mapping: Tensor  # [sentence]: its entry in the KV caches
    positions: Tensor  # [row]


def rows_of(counts: np.ndarray, positions: np.ndarray) -> Rows:
    """`counts` [sentence] says how many rows each has."""
    tables = np.concatenate([[0], counts.cumsum()]), np.arange(len(counts)), positions
    return Rows(*(torch.from_numpy(table.astype(np.int32)) for table in tables))


class QuantisedKVCache(NamedTuple):
    """One layer's keys and values."""

    quantised: Tensor  # int16 [entry, head, slot, key or value, d_head in whole vectors]
    scales: Tensor  # [entry, head, slot, key or value]


def new_caches(
    config: LayerConfig, layers: int, sentences: int, slots: int, in_one_block: bool = False
) -> list[QuantisedKVCache]:
    """The allocator reuses small blocks, which is quicker. A large one holds only the pages that have been written."""
    shape = sentences, config.key_heads, slots, 2
    new = partial(torch.empty, dtype=torch.int16)
    whole = *shape, rounded_up(config.d_head, LANES)
    blocks = new((layers, *whole)) if in_one_block else [new(whole) for _ in range(layers)]
    return [QuantisedKVCache(block, torch.empty(shape, dtype=torch.float32)) for block in blocks]


class CacheView(NamedTuple):
    """What the rows see of one KV cache."""

    cache: QuantisedKVCache
    indirection: Tensor  # the slot of each position: [position] for all rows, or [row, position]
    lengths: Tensor | None = None  # [entry]. With None, a row sees up to its own position
    bias: Tensor | None = None  # [1, head, query, key]
    weights: Tensor | None = None  # [row, head, position], to be filled in

    def fields(self, rows: Rows) -> tuple[Tensor, Tensor, Tensor, Tensor, int, Tensor, Tensor, int]:
        """Those that `StoreKV` and `Attend` share."""
        stride = self.indirection.shape[1] if self.indirection.dim() == 2 else 0
        return *rows, self.indirection, stride, *self.cache, self.cache.scales.shape[2]

    def repeated(self, copies: int) -> Self:
        """Of one source."""
        first = torch.zeros(copies, dtype=torch.long)
        cache = QuantisedKVCache(*(part[first] for part in self.cache))
        return self._replace(cache=cache, lengths=cast(Tensor, self.lengths)[first])


def plan_storing(program: Program, config: LayerConfig, projected: Tensor, rows: Rows, view: CacheView) -> None:
    """Each row of `projected` ends with the keys of every head, then the values."""
    stride = projected.shape[1]
    offset = stride - 2 * config.key_heads * config.d_head
    program.add(StoreKV(projected, stride, offset, config.key_heads, config.d_head, *view.fields(rows)))


def plan_attention(
    program: Program,
    config: LayerConfig,
    projected: Tensor,
    rows: Rows,
    view: CacheView,
    off: Tensor | None,
    out: Tensor,
) -> None:
    """Each row of `projected` starts with the queries of every head."""
    attend = Attend(
        projected,
        projected.shape[1],
        config.heads,
        config.d_head,
        *view.fields(rows),
        most_positions=view.indirection.shape[-1],
        lengths=view.lengths,
        window=config.window or 0,
        scale=config.scale,
        bias=view.bias,
        span=0 if view.bias is None else view.bias.shape[3],
        off=off,
        weights=view.weights,
        out=out,
        group=config.group,
    )
    unpacked = 2 * rounded_up(attend.most_positions, LANES) * (rounded_up(config.d_head, LANES) + 1)
    program.add(attend, scratch=unpacked + config.d_head)


class CompiledNorm:
    def __init__(self, norm: nn.Module, scale: float = 1.0) -> None:
        """`scale` multiplies its result."""
        self._centres = isinstance(norm, nn.LayerNorm)
        self._norm = cast(nn.LayerNorm, norm)
        self._weight = self._norm.weight.detach() * scale
        self._bias = self._norm.bias.detach() * scale if getattr(norm, "bias", None) is not None else None

    def plan(self, program: Program, x: Tensor, out: Tensor, adds: bool = False) -> None:
        program.add(Normalise(x, x.shape[1], self._centres, self._norm.eps, self._weight, self._bias, out, adds))


def compiled_norm(norm: nn.Module, scale: float = 1.0) -> CompiledNorm | None:
    return None if isinstance(norm, nn.Identity) else CompiledNorm(norm, scale)


class CompiledAttention:
    def __init__(self, attention: MultiHeadAttention) -> None:
        self._config = config = attention.config
        self._place = attention.kind, attention.layer
        self._is_cross = attention.kind == "cross"
        self._query = weights_in(attention.query if self._is_cross else attention.query_key_value)
        self._key_value = weights_in(attention.key_value) if self._is_cross else self._query
        self._out = weights_in(attention.out)
        rope = getattr(attention, "rope", None)
        self._rope = None if rope is None else rope.table.contiguous()
        self._gains = None
        self._eps = 0.0
        if isinstance(query_norm := getattr(attention, "query_norm", None), nn.RMSNorm):
            keys = attention.get_parameter("key_norm.weight").expand(config.key_heads, -1)
            self._gains = torch.cat([query_norm.weight.expand(config.heads, -1), keys]).detach()
            self._eps = cast(float, query_norm.eps)

    def plan_keys_values(self, program: Program, x: Tensor, rows: Rows, view: CacheView) -> Tensor:
        """Puts those of `x` into the cache. Returns the buffer that they passed through."""
        config = self._config
        stride = self._key_value.columns
        projected = program.buffer("projected", stride)
        self._key_value.plan(program, x, projected)
        if self._rope is not None:
            shape = stride, config.heads + config.key_heads, config.d_head
            norm = self._gains, self._eps, config.qk_norm == "after_rope"
            program.add(Rotate(projected, *shape, rows.positions, self._rope, *norm))
        plan_storing(program, config, projected, rows, view)
        return projected

    def plan(
        self, program: Program, x: Tensor, out: Tensor, adds: bool, rows: Rows, view: CacheView, off: HeadsOff
    ) -> None:
        config = self._config
        if self._is_cross:
            projected = program.buffer("projected", self._query.columns)
            self._query.plan(program, x, projected)
        else:
            projected = self.plan_keys_values(program, x, rows, view)
        heads = program.buffer("heads", self._out.inputs)
        plan_attention(program, config, projected, rows, view, off.get(self._place), heads)
        self._out.plan(program, heads, out, adds)


class CompiledFeedForward:
    def __init__(self, block: FeedForward, config: LayerConfig) -> None:
        self._gated = block.gated
        self._activation = ACTIVATIONS.index(config.activation)
        self._up = weights_in(block.up)
        self._down = weights_in(block.down)

    def plan(self, program: Program, x: Tensor, out: Tensor, adds: bool) -> None:
        hidden = program.buffer("projected", self._up.columns)
        self._up.plan(program, x, hidden)
        program.add(Activate(hidden, self._down.inputs, self._activation, self._gated))
        self._down.plan(program, hidden, out, adds)


class CompiledLayer:
    """An encoder's layer or a decoder's."""

    def __init__(self, layer: EncoderLayer) -> None:
        self._pre_norm = layer.config.pre_norm
        self._attention = CompiledAttention(layer.attention)
        self._attention_norm = CompiledNorm(layer.attention_norm)
        self._feed_forward = CompiledFeedForward(layer.feed_forward, layer.config)
        self._feed_forward_norm = CompiledNorm(layer.feed_forward_norm)
        self._post_norms: dict[object, CompiledNorm] = {}  # by block, of sandwich norms
        if layer.attention_post_norm and layer.feed_forward_post_norm:
            self._post_norms[self._attention] = CompiledNorm(layer.attention_post_norm)
            self._post_norms[self._feed_forward] = CompiledNorm(layer.feed_forward_post_norm)
        if isinstance(layer, DecoderLayer):
            self.cross = CompiledAttention(layer.cross)
            self._cross_norm = CompiledNorm(layer.cross_norm)

    def plan(
        self, program: Program, stream: Tensor, rows: Rows, own: CacheView, source: CacheView | None, off: HeadsOff
    ) -> None:
        """Changes `stream` [row, d_model] in place."""
        self._residual(program, stream, self._attention_norm, self._attention, rows, own, off)
        if source is not None:
            self._residual(program, stream, self._cross_norm, self.cross, rows, source, off)
        self._residual(program, stream, self._feed_forward_norm, self._feed_forward)

    def plan_keys_values(self, program: Program, stream: Tensor, rows: Rows, view: CacheView) -> None:
        """All that is ever read of a prefill's last layer."""
        self._attention.plan_keys_values(program, self._block_input(program, stream, self._attention_norm), rows, view)

    def _residual(self, program: Program, stream: Tensor, norm: CompiledNorm, block: Any, *arguments: object) -> None:
        x = self._block_input(program, stream, norm)
        if post_norm := self._post_norms.get(block):
            block.plan(program, x, x, False, *arguments)
            post_norm.plan(program, x, stream, adds=True)
        else:
            block.plan(program, x, stream, True, *arguments)
        if not self._pre_norm:
            norm.plan(program, stream, stream)

    def _block_input(self, program: Program, stream: Tensor, norm: CompiledNorm) -> Tensor:
        if not self._pre_norm:
            return stream
        normed = program.buffer("normed", stream.shape[1])
        norm.plan(program, stream, normed)
        return normed
