"""The encoder-decoder Transformer (Vaswani et al., 2017), under Marian, T5 and BART. A family adds its embeddings."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from engine.models.config import EncoderDecoderConfig, Kind
from engine.models.kv_cache import EncoderOutput, KVCache, StepCache
from engine.models.layers import DecoderLayer, EncoderLayer, causal_mask, dropout, new_norm, padding_bias, stacked
from engine.models.protocol import AttentionBlock, Seq2Seq
from engine.models.tap import Tap, offer

Index = slice | Tensor
Wrapper = Callable[[Callable[..., Any]], Callable[..., Any]]
_HIDDEN = -1e4  # not minus infinity, since a row's padding may have nothing to attend to


def as_it_is(function: Callable[..., Any]) -> Callable[..., Any]:
    return function


class PackedRows(NamedTuple):
    """Sentences end to end, each field [row, token]."""

    ids: Tensor
    positions: Tensor  # in the token's own sentence
    segments: Tensor  # a number that the sentence's source and target share; 0 for padding


class EncoderDecoder(Seq2Seq):
    broadcasts = True

    def __init__(self, config: EncoderDecoderConfig) -> None:
        super().__init__()
        self.config = config
        layer = config.layer_config()
        self.encoder = stacked(EncoderLayer(layer, i) for i in range(config.encoder_layers))
        self.decoder = stacked(DecoderLayer(layer, i) for i in range(config.decoder_layers))
        self.encoder_norm = new_norm(layer) if layer.pre_norm else nn.Identity()
        self.decoder_norm = new_norm(layer) if layer.pre_norm else nn.Identity()
        self.output_scale = 1.0

    def look_up_source(self, source: Tensor) -> Tensor:
        return self.embedding(source)

    def add_positions(self, words: Tensor, positions: Index, kind: Kind = "decoder", tap: Tap | None = None) -> Tensor:
        """The first layer's input, for a family that puts positions in its embeddings."""
        return words

    def add_source_positions(self, words: Tensor, tap: Tap | None = None) -> Tensor:
        """The same for the encoder, of whole sources [batch, source, d_model]."""
        return self.add_positions(words, slice(words.shape[1]), "encoder", tap)

    def position_bias(self, length: int, causal: bool) -> Tensor | None:
        """[1, head, query, key], for a family that puts positions in its attention."""
        return None

    def features(self, source: Tensor, inputs: Tensor, tap: Tap | None = None) -> Tensor:
        source_kvs, source_bias = self.encode(source, tap)
        length = inputs.shape[1]
        words = offer(tap, "decoder", "embedding", 0, self.embedding(inputs))
        x = dropout(self.add_positions(words, slice(length), "decoder", tap), self.config.dropout, self.training)
        bias = causal_mask(x)
        by_position = self.position_bias(length, causal=True)
        if by_position is not None:
            bias = bias + by_position
        for layer, source_kv in zip(self.decoder, source_kvs, strict=True):
            x = layer.decode(x, bias, source_kv, source_bias, tap)
        return self._finish(x)

    def packed_features(self, source: PackedRows, inputs: PackedRows, wrap: Wrapper = as_it_is) -> Tensor:
        """Sequence packing (Krell et al., 2021): `features`, where each pair of a row sees only itself."""
        kind = self.device.type
        dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else torch.float32

        def bias(queries: PackedRows, keys: PackedRows, causal: bool = False) -> Tensor:
            is_seen = queries.segments[:, None, :, None] == keys.segments[:, None, None]
            mask = torch.full_like(is_seen, _HIDDEN, dtype=dtype).masked_fill_(is_seen.tril() if causal else is_seen, 0)
            # This depends on distances alone, which are the same in a row as in the sentence.
            by_position = self.position_bias(mask.shape[3], causal) if queries is keys else None
            return mask if by_position is None else mask + by_position

        def embedded(words: Tensor, rows: PackedRows, kind: Kind) -> Tensor:
            return dropout(self.add_positions(words, rows.positions, kind), self.config.dropout, self.training)

        encoded = embedded(self.look_up_source(source.ids), source, "encoder")
        own_bias = bias(source, source)
        for layer in self.encoder:
            encoded = wrap(EncoderLayer.encode)(layer, encoded, own_bias, None)
        encoded = self.encoder_norm(encoded)
        x = embedded(self.embedding(inputs.ids), inputs, "decoder")
        own_bias, source_bias = bias(inputs, inputs, causal=True), bias(inputs, source)
        for layer in self.decoder:
            x = wrap(DecoderLayer.decode)(layer, x, own_bias, layer.cross.keys_values(encoded), source_bias, None)
        return self._finish(x)

    def start_tapped(self, source: Tensor, beams: int, steps: int, tap: Tap | None) -> KVCache:
        return KVCache(self.encode(source, tap), self.position_bias(steps, causal=True), beams, steps, tap)

    def advance(self, tokens: Tensor, state: StepCache) -> Tensor:
        x = self.add_positions(self.embedding(tokens), state.positions)  # [batch, beam, d_model]
        return self._decode(x, state.next_bias(), state)

    def feed(self, tokens: Tensor, state: KVCache, beams: int) -> Tensor:
        length = tokens.shape[1]
        x = self.add_positions(self.embedding(tokens), slice(length))  # [batch, step, d_model]
        return self.log_probs(self._decode(x, state.opening_bias(length), state))

    def encode(self, source: Tensor, tap: Tap | None = None) -> EncoderOutput:
        words = offer(tap, "encoder", "embedding", 0, self.look_up_source(source))
        x = dropout(self.add_source_positions(words, tap), self.config.dropout, self.training)
        source_bias = padding_bias(source == self.source_pad_id, x.dtype)
        by_position = self.position_bias(source.shape[1], causal=False)
        bias = source_bias if by_position is None else source_bias + by_position
        for layer in self.encoder:
            x = layer.encode(x, bias, tap)
        x = self.encoder_norm(x)
        return EncoderOutput([layer.cross.keys_values(x) for layer in self.decoder], source_bias)

    def attention_blocks(self) -> list[AttentionBlock]:
        normed = [(layer.attention, layer.attention_norm) for layer in self.encoder]
        for layer in self.decoder:
            normed += [(layer.attention, layer.attention_norm), (layer.cross, layer.cross_norm)]
        return [
            AttentionBlock((each.kind,), each.layer, each.out, None if each.config.pre_norm else norm)
            for each, norm in normed
        ]

    def _decode(self, x: Tensor, bias: Tensor, state: StepCache) -> Tensor:
        for layer, cache in zip(self.decoder, state.layers, strict=True):
            x = layer.decode(x, bias, cache.source_kv, state.source_bias, state.tap, cache)
        return self._finish(x)

    def _finish(self, x: Tensor) -> Tensor:
        x = self.decoder_norm(x)
        return x if self.output_scale == 1 else x * self.output_scale
