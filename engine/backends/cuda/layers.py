"""The shared blocks as launches of the Triton kernels: their weights, their buffers, and each product's tile."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from triton import cdiv, next_power_of_2

from engine.backends.cuda import kernels
from engine.backends.cuda.weights import Int8Linear
from engine.models.layers import EncoderLayer, MultiHeadAttention
from engine.models.weights import weight_in

VOCAB_BLOCK = 128
# A feed-forward block's hidden values are held divided by this, since T5's and Gemma's pass float16's 65,504.
_HIDDEN_SCALE = 16.0
_NO_WINDOW = 2**30
Launch = Callable[..., None]  # of a kernel, its grid and its arguments


def launch(kernel: Any, grid: tuple[int, ...], *arguments: object, warmup: bool = False, **options: object) -> Any:
    """Returns the compiled kernel. A `warmup` only compiles. Triton 3.9 warns unless the fusion is asked for."""
    return kernel.run(*arguments, grid=grid, warmup=warmup, enable_fp_fusion=True, **options)


class Card(NamedTuple):
    capability: int  # 86 for 8.6
    shared_memory: int  # the most bytes of one block


class Tile(NamedTuple):
    rows: int
    columns: int
    depth: int
    warps: int
    stages: int


def tile_for(card: Card, rows: int, columns: int, depth: int, is_output: bool, gated: bool) -> Tile:
    """As measured on an H100, with fewer stages where shared memory is short. Few rows need narrow tiles."""
    if is_output:
        tile = Tile(64, VOCAB_BLOCK, 64, 4, 4)  # one for every batch, or its sums' order would depend on the batch
    elif rows <= 64:
        tile = Tile(16, 16, 128, 2, 4) if columns * depth <= 2**21 else Tile(16, 32, 256, 4, 4)
    else:
        tile = Tile(128, 64 if gated else 128, 64, 8, 3) if rows * columns >= 2**21 else Tile(64, 64, 64, 4, 4)
    if card.capability < 80:  # Triton uses no tensor cores there, and unrolls a tile's whole depth
        return tile._replace(depth=16 if tile.rows > 16 else 32, stages=1)
    stage = 2 * tile.depth * (tile.rows + tile.columns) * (1 + gated)
    return tile._replace(stages=max(1, min(tile.stages, card.shared_memory // stage)))


class Weights:
    """A network's parameters as the kernels read them. What it holds in float16 or int8 already is shared."""

    def __init__(self, network: Any) -> None:
        self.linears: dict[nn.Module, tuple[Tensor, Tensor | None, Tensor | None]] = {}  # with scales and bias
        self.norms: dict[nn.Module, tuple[Tensor, Tensor | None]] = {}
        self.head_gains: dict[nn.Module, Tensor] = {}  # [query or key, d_head]
        for module in network.modules():
            bias = getattr(module, "bias", None)
            bias = None if bias is None else bias.detach().float()
            if isinstance(module, Int8Linear):
                self.linears[module] = module.quantised, module.scales, bias
            elif isinstance(module, nn.Linear):
                self.linears[module] = weight_in(module, torch.float16).contiguous(), None, bias
            elif isinstance(module, nn.LayerNorm | nn.RMSNorm):
                scale = getattr(network, "output_scale", 1.0) if module is network.decoder_norm else 1.0
                self.norms[module] = module.weight.detach().float() * scale, None if bias is None else bias * scale
            elif isinstance(module, MultiHeadAttention) and module.config.qk_norm:
                gains = [module.get_parameter(f"{name}_norm.weight").detach() for name in ("query", "key")]
                self.head_gains[module] = torch.stack(gains).float()


class Rows(NamedTuple):
    """Whose tokens or beams a pass's rows are. Each is int32 [row]."""

    owners: Tensor
    positions: Tensor
    tokens: Tensor


class KVCaches(NamedTuple):
    """What one attention reads. See the kernel."""

    sources: Tensor | None = None  # [slot, source, 2 × key heads × d_head]
    own: Tensor | None = None  # [slot, step, beam, the same]
    ancestors: Tensor | None = None  # [slot, beam, step]
    position_bias: Tensor | None = None  # [1, head, query, key]


class Layers:
    """Runs layers on the `stream` of up to `rows` rows. It allocates nothing afterwards."""

    def __init__(self, network: Any, weights: Weights, card: Card, rows: int, slots: Tensor, run: Launch) -> None:
        self._weights = weights
        self._card = card
        self._slots = slots
        self._launch = run
        configs = [layer.config for layer in (*network.decoder, *getattr(network, "encoder", ()))]
        self._pre_norm = configs[0].pre_norm
        inner = max(each.heads * each.d_head for each in configs)

        def buffer(width: int, dtype: torch.dtype = torch.float16) -> Tensor:
            return torch.zeros(rows, width, dtype=dtype, device=slots.device)

        self.stream = buffer(network.config.d_model, torch.float32)
        self._branch = torch.zeros_like(self.stream) if any(each.sandwich_norm for each in configs) else self.stream
        self._half = buffer(network.config.d_model)  # the stream as a product's input
        self._heads = buffer(inner)
        self._wide = buffer(max(3 * inner, *(each.d_ff for each in configs)))

    def begin(self, embedded: Tensor) -> None:
        self.stream[: len(embedded)] = embedded
        if not self._pre_norm:
            self._half[: len(embedded)] = embedded

    def self_attention(self, layer: EncoderLayer, rows: Rows, caches: KVCaches, off: Tensor) -> None:
        self.project(layer, rows, None if caches.own is not None else caches.sources)
        self._attend(layer.attention, layer.attention.query_key_value, rows, caches, off)
        self._add(layer.attention.out, self._heads, layer.attention_norm, layer.attention_post_norm, rows)

    def project(self, layer: EncoderLayer, rows: Rows, prompts: Tensor | None) -> None:
        """Queries, keys and values. A prefill keeps the last two in `prompts`."""
        block: Any = layer.attention
        config = block.config
        self._norm_before(layer.attention_norm, rows)
        self._linear(block.query_key_value, self._half, self._wide, rows)
        table = block.rope.table if config.rope else None
        if table is not None or prompts is not None:
            grid = len(rows.owners), config.heads + config.key_heads * (1 if prompts is None else 2)
            self._launch(
                kernels.rope, grid, self._wide, table, self._weights.head_gains.get(block), prompts, *rows[:2],
                0 if prompts is None else prompts.shape[1], block.query_norm.eps if config.qk_norm else 0.0,
                config.heads, config.key_heads, config.d_head, next_power_of_2(cdiv(config.d_head, 2)),
                config.qk_norm or "", num_warps=1,
            )  # fmt: skip

    def cross_attention(self, layer: Any, rows: Rows, sources: Tensor, off: Tensor) -> None:
        self._norm_before(layer.cross_norm, rows)
        self._linear(layer.cross.query, self._half, self._wide, rows)
        self._attend(layer.cross, layer.cross.query, rows, KVCaches(sources), off)
        self._add(layer.cross.out, self._heads, layer.cross_norm, None, rows)

    def keep_source(self, layer: Any, rows: Rows, sources: Tensor) -> None:
        """The encoder's output as one decoder layer's keys and values."""
        self._linear(layer.cross.key_value, self._half, sources, rows, is_cache=True)

    def feed_forward(self, layer: EncoderLayer, rows: Rows) -> None:
        block, config = layer.feed_forward, layer.config
        self._norm_before(layer.feed_forward_norm, rows)
        self._linear(block.up, self._half, self._wide, rows, config.activation, config.gated, y_scale=1 / _HIDDEN_SCALE)
        self._add(block.down, self._wide, layer.feed_forward_norm, layer.feed_forward_post_norm, rows, _HIDDEN_SCALE)

    def last_norm(self, norm: nn.Module, rows: Rows) -> None:
        """Afterwards the stream holds the features."""
        if not isinstance(norm, nn.Identity):
            self._norm(norm, rows, self.stream, self._half, self.stream)

    def output(self, linear: nn.Module, rows: Rows, logits: Tensor, summary: tuple[Tensor, Tensor, Tensor]) -> None:
        """`summary` is the bans [vocab], and each block's maxima and log-sums [row, block]."""
        self._linear(linear, self._half, logits, rows, summary=summary)

    def _attend(
        self, block: MultiHeadAttention, projection: nn.Module, rows: Rows, caches: KVCaches, off: Tensor
    ) -> None:
        config = block.config
        sources, own, ancestors, bias = caches
        room, beam = (0, 1) if own is None else own.shape[1:3]
        self._launch(
            kernels.attention, (len(rows.owners), config.heads), self._wide, self._heads, *rows[:2], self._slots,
            sources, own, ancestors, bias, off, self._slots.shape[1], beam, 0 if sources is None else sources.shape[1],
            room, 0 if bias is None else bias.shape[3], config.window or _NO_WINDOW, float(config.scale),
            len(self._weights.linears[projection][0]), config.heads, config.key_heads, config.d_head,
            next_power_of_2(config.d_head), block.kind != "cross" and own is None,
            num_warps=1 if config.d_head <= 64 else 2 if config.d_head <= 128 else 4,
        )  # fmt: skip

    def _add(
        self, linear: nn.Module, x: Tensor, norm: nn.Module, post_norm: nn.Module | None, rows: Rows, scale: float = 1.0
    ) -> None:
        """A block's last product joins the stream."""
        if post_norm is None:
            self._linear(linear, x, self.stream, rows, x_scale=scale, adds=True)
        else:
            self._linear(linear, x, self._branch, rows, x_scale=scale)
            self._norm(post_norm, rows, self._branch, None, self.stream, adds=True)
        if not self._pre_norm:
            self._norm(norm, rows, self.stream, self._half, self.stream)

    def _norm_before(self, norm: nn.Module, rows: Rows) -> None:
        if self._pre_norm:
            self._norm(norm, rows, self.stream, self._half, None)

    def _norm(
        self, norm: Any, rows: Rows, x: Tensor, half: Tensor | None, full: Tensor | None, adds: bool = False
    ) -> None:
        width = x.shape[1]
        self._launch(
            kernels.norm, (len(rows.owners),), x, half, full, *self._weights.norms[norm], rows.owners, float(norm.eps),
            width, next_power_of_2(width), isinstance(norm, nn.LayerNorm), adds, num_warps=1 if width <= 1024 else 4,
        )  # fmt: skip

    def _linear(
        self,
        linear: nn.Module,
        x: Tensor,
        y: Tensor,
        rows: Rows,
        activation: str = "",
        gated: bool = False,
        *,
        x_scale: float = 1.0,
        y_scale: float = 1.0,
        adds: bool = False,
        is_cache: bool = False,
        summary: tuple[Tensor, Tensor, Tensor] | None = None,
    ) -> None:
        weights = self._weights.linears[linear]
        count, columns, depth = len(rows.owners), len(weights[0]) // (1 + gated), weights[0].shape[1]
        tile = tile_for(self._card, count, columns, depth, summary is not None, gated)
        self._launch(
            kernels.linear, (cdiv(count, tile.rows), cdiv(columns, tile.columns)), x, *weights, y, rows.owners,
            rows.positions if is_cache else None, *(summary or (None, None, None)), count, y.shape[1], x_scale, y_scale,
            columns, depth, activation, gated, adds, *tile[:3], num_warps=tile.warps, num_stages=tile.stages,
        )  # fmt: skip
