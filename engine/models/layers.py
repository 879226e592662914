"""The Transformer's layers (Vaswani et al., 2017): multi-head attention, the feed-forward block, and dropout."""

from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from functools import partial
from typing import TypeVar, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from engine.models.config import Activation, Kind, LayerConfig
from engine.models.kv_cache import LayerCache
from engine.models.tap import Tap, offer, offer_weights, wants_scores
from engine.system.hardware import without_cudnn_attention

ACTIVATIONS: dict[Activation, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu,
    "swish": F.silu,
    "gelu": F.gelu,
    "gelu_new": partial(F.gelu, approximate="tanh"),
}
# Up to this many keys, a CPU trains faster on plain products than with the fused kernel.
_SHORT = 64
Block = Callable[..., Tensor]
Layer = TypeVar("Layer", bound=nn.Module)
# Passes that run side by side each draw from a generator of their own. None is torch's global one.
CPU_NOISE: ContextVar[torch.Generator | None] = ContextVar("CPU_NOISE", default=None)


class MultiHeadAttention(nn.Module):
    def __init__(self, config: LayerConfig, kind: Kind, layer: int) -> None:
        super().__init__()
        self.config = config
        self.kind = kind
        self.layer = layer
        inner = config.heads * config.d_head
        if kind == "cross":
            self.query = nn.Linear(config.d_model, inner, config.bias)
            self.key_value = nn.Linear(config.d_model, 2 * inner, config.bias)
        else:
            columns = inner + 2 * config.key_heads * config.d_head
            self.query_key_value = nn.Linear(config.d_model, columns, config.bias or config.query_bias)
        self.out = nn.Linear(inner, config.d_model, config.bias)

    def split(self, x: Tensor) -> Tensor:
        """[batch, token, parts × inner] to [batch, token, parts, head, d_head]."""
        return x.view(*x.shape[:2], -1, self.config.heads, self.config.d_head)

    def self_attend(self, x: Tensor, bias: Tensor, tap: Tap | None, cache: LayerCache | None = None) -> Tensor:
        parts = self.split(self.query_key_value(x))
        if cache is None:
            queries, keys, values = (part.transpose(1, 2) for part in parts.unbind(2))
        else:
            parts = parts.permute(0, 2, 3, 1, 4)
            queries = parts[:, 0]
            keys, values = cache.extend(parts[:, 1:]).unbind(1)
        return self._attend(queries, keys, values, bias, tap)

    def keys_values(self, encoded: Tensor) -> Tensor:
        """The source's keys and values [batch, 2, head, source, d_head]."""
        return self.split(self.key_value(encoded)).permute(0, 2, 3, 1, 4)

    def cross_attend(self, x: Tensor, source_kv: Tensor, bias: Tensor, tap: Tap | None) -> Tensor:
        keys, values = source_kv.unbind(1)
        return self._attend(self.split(self.query(x)).squeeze(2).transpose(1, 2), keys, values, bias, tap)

    def _attend(self, queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor, tap: Tap | None) -> Tensor:
        if tap is not None:
            heads = self._attend_openly(queries, keys, values, bias, tap)
        elif self.training and keys.is_cpu and keys.shape[2] <= _SHORT:
            scores = bias.mT.add(keys @ queries.mT, alpha=self.config.scale)  # [batch, head, key, query]
            heads = scores.softmax(2).mT @ values
        else:
            heads = self._attend_fused(queries, keys, values, bias)
        return self.out(heads.transpose(1, 2).flatten(2))

    def _attend_fused(self, queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
        if not queries.is_cuda or torch.compiler.is_compiling():  # what is compiled has one shape, which suits cuDNN
            return F.scaled_dot_product_attention(queries, keys, values, bias, scale=self.config.scale)
        with without_cudnn_attention():
            return F.scaled_dot_product_attention(queries, keys, values, bias, scale=self.config.scale)

    def _attend_openly(self, queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor, tap: Tap) -> Tensor:
        """Each head's output [batch, head, query, d_head], with every step offered to `tap`."""
        queries = offer(tap, self.kind, "queries", self.layer, queries)
        keys = offer(tap, self.kind, "keys", self.layer, keys)
        values = offer(tap, self.kind, "values", self.layer, values)
        if wants_scores(tap, self.kind, self.layer):
            products = queries @ keys.mT * self.config.scale  # [batch, head, query, key]
            heads = offer_weights(tap, self.kind, self.layer, products, bias) @ values
        else:
            heads = self._attend_fused(queries, keys, values, bias)
        return offer(tap, self.kind, "heads", self.layer, heads)


class FeedForward(nn.Module):
    """If gated, a GLU (Shazeer, 2020), whose gate and value are the two halves of `up`."""

    def __init__(self, config: LayerConfig, layer: int) -> None:
        super().__init__()
        self.layer = layer
        self.gated = config.gated
        self.activation = ACTIVATIONS[config.activation]
        self.up = nn.Linear(config.d_model, config.d_ff * (2 if config.gated else 1), config.bias)
        self.down = nn.Linear(config.d_ff, config.d_model, config.bias)

    def forward(self, x: Tensor, kind: Kind, tap: Tap | None) -> Tensor:
        if self.gated:
            gate, value = self.up(x).chunk(2, -1)
            hidden = self.activation(gate) * value
        else:
            hidden = self.activation(self.up(x))
        return self.down(offer(tap, kind, "feed_forward", self.layer, hidden))


class EncoderLayer(nn.Module):
    def __init__(self, config: LayerConfig, layer: int, kind: Kind = "encoder") -> None:
        super().__init__()
        self.config = config
        self.layer = layer
        self.attention = MultiHeadAttention(config, kind, layer)
        self.attention_norm = new_norm(config)
        self.attention_post_norm = new_norm(config) if config.sandwich_norm else None
        self.feed_forward = FeedForward(config, layer)
        self.feed_forward_norm = new_norm(config)
        self.feed_forward_post_norm = new_norm(config) if config.sandwich_norm else None

    def encode(self, x: Tensor, bias: Tensor, tap: Tap | None) -> Tensor:
        return self.finish("encoder", self.attend("encoder", x, tap, self.attention.self_attend, bias, tap), tap)

    def attend(self, kind: Kind, x: Tensor, tap: Tap | None, block: Block, *arguments: object) -> Tensor:
        """The self-attention sublayer."""
        x = offer(tap, kind, "stream", self.layer, x)
        return self.residual(x, self.attention_norm, self.attention_post_norm, block, *arguments)

    def finish(self, kind: Kind, x: Tensor, tap: Tap | None) -> Tensor:
        """The feed-forward sublayer."""
        x = self.residual(x, self.feed_forward_norm, self.feed_forward_post_norm, self.feed_forward, kind, tap)
        return offer(tap, kind, "residual", self.layer, x)

    def residual(self, x: Tensor, norm: nn.Module, post_norm: nn.Module | None, block: Block, *rest: object) -> Tensor:
        """x + block(x, *rest), with `norm` before the block or after the sum."""
        config = self.config
        added = block(norm(x) if config.pre_norm else x, *rest)
        x = x + dropout(added if post_norm is None else post_norm(added), config.dropout, self.training)
        return x if config.pre_norm else norm(x)


class DecoderLayer(EncoderLayer):
    def __init__(self, config: LayerConfig, layer: int) -> None:
        super().__init__(config, layer, "decoder")
        self.cross = MultiHeadAttention(config, "cross", layer)
        self.cross_norm = new_norm(config)

    def decode(
        self,
        x: Tensor,  # [batch, target, d_model]; with a cache, [batch, beam, d_model]
        bias: Tensor,
        source_kv: Tensor,
        source_bias: Tensor,
        tap: Tap | None,
        cache: LayerCache | None = None,
    ) -> Tensor:
        x = self.attend("decoder", x, tap, self.attention.self_attend, bias, tap, cache)
        x = offer(tap, "cross", "stream", self.layer, x)
        x = self.residual(x, self.cross_norm, None, self.cross.cross_attend, source_kv, source_bias, tap)
        return self.finish("decoder", x, tap)


def new_norm(config: LayerConfig, width: int | None = None) -> nn.Module:
    return (nn.RMSNorm if config.norm == "rms" else nn.LayerNorm)(width or config.d_model, config.norm_eps)


def stacked(layers: Iterable[Layer]) -> Sequence[Layer]:
    """A ModuleList that a type checker knows the layers of."""
    return cast(Sequence[Layer], nn.ModuleList(layers))


def causal_mask(x: Tensor) -> Tensor:
    """[1, 1, token, token] for `x` [batch, token, d_model]: minus infinity at each later token."""
    return x.new_full((1, 1, x.shape[1], x.shape[1]), -torch.inf).triu_(1)


def padding_bias(padding: Tensor, dtype: torch.dtype) -> Tensor:
    """[batch, 1, 1, key]: minus infinity where `padding` [batch, key] is true."""
    return torch.zeros_like(padding, dtype=dtype).masked_fill_(padding, -torch.inf)[:, None, None]


def dropout(x: Tensor, rate: float, training: bool) -> Tensor:
    if not training or rate == 0:
        return x
    if not x.is_cpu:
        return nn.functional.dropout(x, rate)
    # torch draws one random number an element; one 64-bit draw serves four here.
    words = torch.empty((x.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None, generator=CPU_NOISE.get())
    noise = words.view(torch.int16)[: x.numel()].view(x.shape).float()
    return x * noise.ge_(round(rate * 2**16) - 2**15).div_(1 - rate).to(x.dtype)
