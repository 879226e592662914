"""The decoder-only Transformer (Radford et al., 2018): GPT-2, Llama and their kin, as their `LayerConfig`s differ.

Its source is a whole prompt, which `prefill` reads, and its target what follows that, which `decode` writes.
RoPE (Su et al., 2021) is here too, in `RopeTable`.

It has one kind of attention. A tap is offered that in three parts, under the names that an encoder-decoder has for
them: "encoder" is the prompt's attention to itself, "cross" that of the written tokens to the prompt, and "decoder"
theirs to each other. The last two share one softmax. They also share a column, since the prompt's last token is the
first input of the decoding, where an encoder-decoder has its start token.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from engine.models.config import DecoderOnlyConfig, Kind, LayerConfig, Rope
from engine.models.kv_cache import EncoderOutput, KVCache, LayerCache
from engine.models.layers import EncoderLayer, MultiHeadAttention, causal_mask, new_norm, padding_bias, stacked
from engine.models.protocol import AttentionBlock, NormFold, Seq2Seq
from engine.models.tap import CROSS_WEIGHTS, Site, Tap, offer

NO_TOKEN = -1  # pads a prompt, in which any real token may stand


class Masks(NamedTuple):
    """What the written tokens may see: 0, or minus infinity."""

    prompt: Tensor  # [batch, 1, query or 1, prompt]
    own: Tensor  # [batch or 1, 1, query, slot]
    is_last: Tensor  # [batch, 1, 1, prompt]: the prompt's last token, which they see as the first of their own


class PromptCache(KVCache):
    last_words: Tensor  # [batch, 1, d_model]: each prompt's last token, which is the first step's input


class DecoderOnly(Seq2Seq):
    config: DecoderOnlyConfig

    def __init__(self, config: DecoderOnlyConfig) -> None:
        super().__init__()
        self.config = config
        layers = [config.layer_config(i) for i in range(config.decoder_layers)]
        tables: dict[Rope | None, RopeTable]
        tables = {each.rope: RopeTable(each.rope, config.max_tokens, each.d_head) for each in set(layers) if each.rope}
        self.embedding = nn.Embedding(config.vocab_size, config.d_model)
        self.embedding_scale = config.embedding_scale
        self.decoder = stacked(CausalLayer(each, i, tables.get(each.rope)) for i, each in enumerate(layers))
        self.decoder_norm = new_norm(layers[0])
        self.output = nn.Linear(config.d_model, config.vocab_size, bias=False)
        if config.tied_output:
            self.output.weight = self.embedding.weight
        is_learned = config.positions == "learned"
        self.position_embedding = nn.Embedding(config.max_tokens, config.d_model) if is_learned else None
        self._windows = {each.window for each in layers}

    @property
    def source_pad_id(self) -> int:
        return NO_TOKEN

    def add_positions(self, words: Tensor, positions: Tensor, kind: Kind = "decoder", tap: Tap | None = None) -> Tensor:
        """The first layer's input."""
        if self.embedding_scale != 1:
            words = words * self.embedding_scale
        if self.position_embedding is None:
            return words
        return words + offer(tap, kind, "positions", 0, self.position_embedding(positions))

    def features(self, source: Tensor, inputs: Tensor, tap: Tap | None = None) -> Tensor:
        (prompt_kvs, prompt_mask), last_words = self._prefill(source, tap)
        words = offer(tap, "decoder", "embedding", 0, torch.cat([last_words, self.embedding(inputs[:, 1:])], 1))
        steps = torch.arange(inputs.shape[1], device=self.device)
        positions, masks = self._positions_and_masks(steps, prompt_mask, causal_mask(words), steps[None])
        x = self.add_positions(words, positions, "decoder", tap)
        for layer, prompt_kv in zip(self.decoder, prompt_kvs, strict=True):
            x = layer.decode(x, prompt_kv, positions, masks[layer.config.window], tap)
        return self.decoder_norm(x)

    def start_tapped(self, source: Tensor, beams: int, steps: int, tap: Tap | None) -> PromptCache:
        prompts, last_words = self._prefill(source, tap)
        state = PromptCache(prompts, None, beams, steps, tap)
        state.last_words = last_words
        return state

    def advance(self, tokens: Tensor, state: PromptCache) -> Tensor:
        step = state.position
        words = self.embedding(tokens) if step else state.last_words.expand(*tokens.shape, -1)
        return self._decode(words, tokens.new_full((1,), step), state.next_bias(), state)

    def feed(self, tokens: Tensor, state: PromptCache, beams: int) -> Tensor:
        length = tokens.shape[1]
        words = torch.cat([state.last_words, self.embedding(tokens[:, 1:])], 1)
        steps = torch.arange(length, device=self.device)
        return self.log_probs(self._decode(words, steps, state.opening_bias(length), state))

    def norm_folds(self) -> list[NormFold]:
        folds = [NormFold(self.decoder_norm, [self.output])]
        for layer in self.decoder:
            folds.append(NormFold(layer.attention_norm, [layer.attention.query_key_value]))
            folds.append(NormFold(layer.feed_forward_norm, [layer.feed_forward.up]))
        return folds

    def attention_blocks(self) -> list[AttentionBlock]:
        """The decoding reads the prompt as it enters the same layer, so it comes first."""
        parts: list[tuple[Kind, ...]] = [("decoder", "cross"), ("encoder",)]
        return [
            AttentionBlock(kinds, each.layer, each.attention.out, None, each.attention_post_norm)
            for each in self.decoder
            for kinds in parts
        ]

    def _prefill(self, source: Tensor, tap: Tap | None) -> tuple[EncoderOutput, Tensor]:
        """The prompts' keys and values, and the embedding [batch, 1, d_model] of each one's last token."""
        is_padding = source == NO_TOKEN
        words = offer(tap, "encoder", "embedding", 0, self.embedding(source.clamp(min=0)))
        positions = torch.arange(source.shape[1], device=self.device).unsqueeze(0)
        x = self.add_positions(words, positions, "encoder", tap)
        mask = causal_mask(x)  # it hides the padding too, which comes last
        masks = {window: _windowed(mask, window, positions, positions) for window in self._windows}
        kvs: list[Tensor] = []
        for layer in self.decoder:
            x = layer.prefill(x, positions, masks[layer.config.window], tap, kvs)
        last = (~is_padding).sum(1) - 1
        return EncoderOutput(kvs, padding_bias(is_padding, x.dtype)), words.take_along_dim(last[:, None, None], 1)

    def _decode(self, words: Tensor, steps: Tensor, own_mask: Tensor, state: PromptCache) -> Tensor:
        positions, masks = self._positions_and_masks(steps, state.source_bias, own_mask, state.slot_steps)
        x = self.add_positions(words, positions)
        for layer, cache in zip(self.decoder, state.layers, strict=True):
            x = layer.decode(x, cache.source_kv, positions, masks[layer.config.window], state.tap, cache)
        return self.decoder_norm(x)

    def _positions_and_masks(
        self,
        steps: Tensor,  # [query or 1]: after each sentence's own prompt
        prompt_mask: Tensor,
        own_mask: Tensor,
        slot_steps: Tensor,  # [batch or 1, slot]
    ) -> tuple[Tensor, dict[int | None, Masks]]:
        """The positions [batch, query or 1], and the masks for each size of window."""
        last = (prompt_mask == 0).sum(3, keepdim=True) - 1  # [batch, 1, 1, 1]
        positions = last[:, 0, 0] + steps
        in_prompt = torch.arange(prompt_mask.shape[3], device=self.device).unsqueeze(0)
        masks = {
            window: Masks(
                _windowed(prompt_mask, window, positions, in_prompt),
                _windowed(own_mask, window, steps[None], slot_steps),
                in_prompt == last,
            )
            for window in self._windows
        }
        # Only a target's padding, or a sentence that is done, can lie past the last position.
        return positions.clamp(max=self.config.max_tokens - 1), masks


def _windowed(mask: Tensor, window: int | None, queries: Tensor, keys: Tensor) -> Tensor:
    """Sliding-window attention (Beltagy et al., 2020), by the positions [batch or 1, query] and [batch or 1, key]."""
    if window is None:
        return mask
    return torch.where(queries[:, None, :, None] - keys[:, None, None] < window, mask, -torch.inf)


class CausalLayer(EncoderLayer):
    attention: "CausalAttention"

    def __init__(self, config: LayerConfig, layer: int, rope: "RopeTable | None") -> None:
        super().__init__(config, layer)
        self.attention = CausalAttention(config, layer, rope)

    def prefill(self, x: Tensor, positions: Tensor, mask: Tensor, tap: Tap | None, kvs: list[Tensor]) -> Tensor:
        x = self.attend("encoder", x, tap, self.attention.prefill, positions, mask, tap, kvs)
        return self.finish("encoder", x, tap)

    def decode(
        self,
        x: Tensor,  # [batch, target, d_model]; with a cache, [batch, beam, d_model]
        prompt_kv: Tensor,
        positions: Tensor,
        masks: Masks,
        tap: Tap | None,
        cache: LayerCache | None = None,
    ) -> Tensor:
        x = self.attend("decoder", x, tap, self.attention.decode, prompt_kv, positions, masks, tap, cache)
        return self.finish("decoder", x, tap)


class CausalAttention(MultiHeadAttention):
    """Grouped-query attention (Ainslie et al., 2023), with RoPE and QK-norm where its config has them."""

    def __init__(self, config: LayerConfig, layer: int, rope: "RopeTable | None") -> None:
        super().__init__(config, "encoder", layer)
        self.rope = rope
        self.query_norm = new_norm(config, config.d_head) if config.qk_norm else nn.Identity()
        self.key_norm = new_norm(config, config.d_head) if config.qk_norm else nn.Identity()

    def prefill(self, x: Tensor, positions: Tensor, mask: Tensor, tap: Tap | None, kvs: list[Tensor]) -> Tensor:
        """The prompt's attention to itself. Its keys and values are appended to `kvs`."""
        queries, kv = self._project("encoder", x, positions, tap)
        kvs.append(kv)
        keys, values = kv.repeat_interleave(self.config.group, 2).unbind(1)
        return self._attend(queries, keys, values, mask, tap)

    def decode(
        self, x: Tensor, prompt_kv: Tensor, positions: Tensor, masks: Masks, tap: Tap | None, cache: LayerCache | None
    ) -> Tensor:
        queries, own_kv = self._project("decoder", x, positions, tap)
        if cache is not None:
            own_kv = cache.extend(own_kv)
        prompt_scores, prompt_values = self._scores("cross", queries, prompt_kv, masks.prompt, tap)
        own_scores, own_values = self._scores("decoder", queries, own_kv, masks.own, tap)
        scores = torch.cat([prompt_scores.masked_fill(masks.is_last, -torch.inf), own_scores], 3)
        on_prompt, on_own = scores.softmax(3).split([prompt_kv.shape[3], own_kv.shape[3]], 3)
        if tap is not None and tap.wants(CROSS_WEIGHTS, self.layer):
            whole = torch.where(masks.is_last, on_own[..., :1], on_prompt)
            on_prompt = tap(CROSS_WEIGHTS, self.layer, whole).masked_fill(masks.is_last, 0)
        on_own = offer(tap, "decoder", "weights", self.layer, on_own)
        from_prompt = offer(tap, "cross", "heads", self.layer, _grouped_product(on_prompt, prompt_values))
        from_own = offer(tap, "decoder", "heads", self.layer, _grouped_product(on_own, own_values))
        return self.out((from_prompt + from_own).transpose(1, 2).flatten(2))

    def _project(self, kind: Kind, x: Tensor, positions: Tensor, tap: Tap | None) -> tuple[Tensor, Tensor]:
        """The queries [batch, head, token, d_head], and keys and values [batch, 2, key head, token, d_head]."""
        config = self.config
        heads = self.query_key_value(x).unflatten(2, (-1, config.d_head)).transpose(1, 2)
        queries, keys, values = heads.split([config.heads, config.key_heads, config.key_heads], 1)
        if config.qk_norm == "before_rope":
            queries, keys = self.query_norm(queries), self.key_norm(keys)
        if self.rope is not None:
            cos_sin = offer(tap, kind, "positions", self.layer, self.rope.table[positions].flatten(2))
            queries, keys = apply_rope(queries, cos_sin), apply_rope(keys, cos_sin)
        if config.qk_norm == "after_rope":
            queries, keys = self.query_norm(queries), self.key_norm(keys)
        return queries, torch.stack([keys, values], 1)

    def _scores(self, kind: Kind, queries: Tensor, kv: Tensor, mask: Tensor, tap: Tap | None) -> tuple[Tensor, Tensor]:
        """[batch, head, query, key], with the values that they weigh."""
        if tap is not None and any(tap.wants(Site(kind, part), self.layer) for part in ("keys", "values")):
            kv = kv.repeat_interleave(self.config.group, 2)
        queries = offer(tap, kind, "queries", self.layer, queries)
        keys = offer(tap, kind, "keys", self.layer, kv[:, 0])
        values = offer(tap, kind, "values", self.layer, kv[:, 1])
        products = offer(tap, kind, "products", self.layer, _grouped_product(queries, keys.mT) * self.config.scale)
        return products + offer(tap, kind, "bias", self.layer, mask), values


def _grouped_product(rows: Tensor, shared: Tensor) -> Tensor:
    """[batch, head, query, i] @ [batch, key head, i, j], with no copy of `shared` for each head."""
    batch, heads, queries, inner = rows.shape
    return (rows.reshape(batch, shared.shape[1], -1, inner) @ shared).view(batch, heads, queries, -1)


class RopeTable(nn.Module):
    """Rotary position embedding, RoPE (Su et al., 2021). In float32 throughout, as these models were trained."""

    table: Tensor  # [position, cosine or sine, d_head / 2]

    def __init__(self, rope: Rope, length: int, d_head: int) -> None:
        super().__init__()
        # On the CPU by name: a model is built on the meta device, and no file holds this table.
        frequencies = 1 / rope.base ** (torch.arange(0, d_head, 2, device="cpu") / d_head)
        scaled = frequencies / rope.scaling_factor
        if rope.blended:
            shortest, longest = rope.blended
            kept = (frequencies / (2 * math.pi) - 1 / longest) / (1 / shortest - 1 / longest)
            scaled = scaled.lerp(frequencies, kept.clamp(0, 1))
        angles = torch.arange(length, device="cpu")[:, None] * scaled
        self.register_buffer("table", torch.stack([angles.cos(), angles.sin()], 1), persistent=False)


def apply_rope(x: Tensor, cos_sin: Tensor) -> Tensor:
    """Element i of a head and element i of its second half are a point in a plane, which is rotated by an angle."""
    cosines, sines = cos_sin.unsqueeze(1).to(x.dtype).chunk(2, -1)
    first, second = x.chunk(2, -1)
    return torch.cat([first * cosines - second * sines, second * cosines + first * sines], -1)
