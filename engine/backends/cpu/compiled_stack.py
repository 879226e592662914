"""An encoder-decoder on the compiled kernels: one call for the encoder, and one for each step of the decoder."""

from collections.abc import Iterable
from itertools import product
from typing import get_args

import numpy as np
import torch
from torch import Tensor, nn

from engine.backends.cpu.compiled_layers import CompiledLayer, CompiledNorm, HeadsOff, Sight, new_caches
from engine.backends.cpu.compiled_state import CompiledState, Memory, even_rows, rows_of
from engine.backends.cpu.integer_model import IntegerModel
from engine.backends.kernels.program import Program
from engine.models.config import Head, Kind, ModelConfig
from engine.models.encoder_decoder import EncoderDecoder
from engine.models.protocol import Seq2Seq
from engine.models.tap import CROSS_WEIGHTS, Part, Site, Tap

_OTHER_SITES = [site for site in map(Site._make, product(get_args(Kind), get_args(Part))) if site != CROSS_WEIGHTS]
_REPLACED_METHODS = ("features", "start", "step", "advance", "feed", "encode", "_decode", "_finish")


class CompiledStack(IntegerModel):
    """The family's own `twin` supplies embeddings and positions, and serves the taps that the kernels can't."""

    twin: EncoderDecoder

    def __init__(self, twin: EncoderDecoder) -> None:
        super().__init__(twin)
        self._style = twin.decoder[0].config
        self._encoder = [CompiledLayer(layer) for layer in twin.encoder]
        self._decoder = [CompiledLayer(layer) for layer in twin.decoder]
        self._encoder_norm = _last_norm(twin.encoder_norm)
        self._decoder_norm = _last_norm(twin.decoder_norm, twin.output_scale)

    @staticmethod
    def stands_for(model: Seq2Seq) -> bool:
        """Whether it is made of ordinary layers, and runs them in the ordinary way."""
        return (
            isinstance(model, EncoderDecoder)
            and all(getattr(type(model), name) is getattr(EncoderDecoder, name) for name in _REPLACED_METHODS)
            and (model.output_scale == 1 or type(model.decoder_norm) is not nn.Identity)
            and all(map(CompiledLayer.stands_for, (*model.encoder, *model.decoder)))
            and all(
                type(norm) is nn.Identity or CompiledNorm.stands_for(norm)
                for norm in (model.encoder_norm, model.decoder_norm)
            )
        )

    def start(self, source: Tensor, beams: int, steps: int, off: Iterable[Head] = ()) -> CompiledState:
        if len(source) > 1 and (source == source[0]).all():  # as when one sentence is tried with several prefixes
            memory = self._encode(source[:1], heads_off(self.config, off)).repeated(len(source))
        else:
            memory = self._encode(source, heads_off(self.config, off))
        pasts = new_caches(self._style, len(self._decoder), len(source), steps * beams)
        program = Program(self._kernels, len(source) * beams)
        state = CompiledState(memory, pasts, self._position_bias(steps, causal=True), beams, program)
        stream = self._stream(program)
        for layer, past, sight in zip(self._decoder, pasts, memory.sights, strict=True):
            layer.plan(program, stream, state.rows, Sight(past, state.paths, None, state.bias), sight, memory.off)
        self._plan_last_norm(program, self._decoder_norm)
        state.layers_end = program.length
        state.use_buffers(stream, self._plan_log_probs(program, stream))
        return state

    def advance(self, tokens: Tensor, state: CompiledState) -> Tensor:
        self._run_step(tokens, state, until=state.layers_end)
        return state.stream.clone()

    def step(self, tokens: Tensor, state: CompiledState) -> Tensor:
        self._run_step(tokens, state)
        return state.log_probs

    def _run_step(self, tokens: Tensor, state: CompiledState, until: int | None = None) -> None:
        state.require_room(1)
        state.stream.copy_(self._embedded(tokens, slice(state.position, state.position + 1)))
        state.program.run(state.sentences * state.beams, state.sentences, until=until)
        state.move_on(1)

    def feed(self, tokens: Tensor, state: CompiledState, beams: int) -> Tensor:
        steps = tokens.shape[1]
        path = state.opening_path(steps)
        sights = [Sight(past, path, None, state.bias) for past in state.pasts]
        features = self._decode_whole(tokens, state.rows.homes[: state.sentences], sights, state.memory)
        state.move_on(steps)
        return self.log_probs(features)

    def features(self, source: Tensor, inputs: Tensor, tap: Tap | None = None) -> Tensor:
        if tap is not None and not only_watches_cross_weights(tap, max(len(self._encoder), len(self._decoder))):
            return self.twin.features(source, inputs, tap)
        batch, length = inputs.shape
        homes = torch.arange(len(source), dtype=torch.int32)
        past = new_caches(self._style, 1, batch, length)[0]  # each layer is done with it before the next begins
        own = Sight(past, torch.arange(length, dtype=torch.int32), None, self._position_bias(length, causal=True))
        return self._decode_whole(inputs, homes, [own] * len(self._decoder), self._encode(source, {}), tap)

    def _encode(self, source: Tensor, off: HeadsOff) -> Memory:
        """Only real tokens get a row."""
        batch, width = source.shape
        is_real = source != self.source_pad_id
        lengths = is_real.sum(1, dtype=torch.int32)
        rows = rows_of(lengths.numpy(), (is_real.cumsum(1)[is_real] - 1).numpy())
        program = Program(self._kernels, len(rows.positions))
        stream = self._stream(program)
        stream[: program.rows] = self.twin.add_source_positions(self.twin.look_up_source(source)).detach()[is_real]
        path = torch.arange(width, dtype=torch.int32)
        sights = [Sight(cache, path, lengths) for cache in new_caches(self._style, len(self._decoder), batch, width)]
        # The encoder's layers borrow the first of the decoder's caches.
        own = sights[0]._replace(bias=self._position_bias(width, causal=False))
        for layer in self._encoder:
            layer.plan(program, stream, rows, own, None, off)
        self._plan_last_norm(program, self._encoder_norm)
        for layer, sight in zip(self._decoder, sights, strict=True):
            layer.cross.plan_memory(program, stream, rows, sight)
        program.run(sentences=batch)
        return Memory(sights, off)

    def _decode_whole(
        self, inputs: Tensor, homes: Tensor, sights: list[Sight], memory: Memory, tap: Tap | None = None
    ) -> Tensor:
        """The features [batch, step, d_model] of every step at once."""
        batch, length = inputs.shape
        if batch != len(homes):
            raise ValueError(f"there are {len(homes)} sources for {batch} targets")
        rows = even_rows(batch, length, np.arange(length))._replace(homes=homes)
        program = Program(self._kernels, batch * length)
        stream = self._stream(program)
        features = stream[: program.rows].view(batch, length, -1)
        features.copy_(self._embedded(inputs, slice(length)))
        for number, (layer, own, source) in enumerate(zip(self._decoder, sights, memory.sights, strict=True)):
            if tap is None or not tap.wants(CROSS_WEIGHTS, number):
                layer.plan(program, stream, rows, own, source, memory.off)
                continue
            weights = features.new_zeros(batch, length, self._style.heads, len(source.paths))
            layer.plan(program, stream, rows, own, source._replace(weights=weights), memory.off)
            program.run(sentences=batch)
            program.clear()
            tap(CROSS_WEIGHTS, number, weights.transpose(1, 2))
        self._plan_last_norm(program, self._decoder_norm)
        program.run(sentences=batch)
        return features

    def _embedded(self, tokens: Tensor, positions: slice) -> Tensor:
        return self.twin.add_positions(self.embedding(tokens), positions).detach()

    def _position_bias(self, length: int, causal: bool) -> Tensor | None:
        bias = self.twin.position_bias(length, causal)
        return None if bias is None else bias.detach().expand(1, self._style.heads, length, length).contiguous()

    def _plan_last_norm(self, program: Program, norm: CompiledNorm | None) -> None:
        if norm is not None:
            norm.plan(program, self._stream(program), self._stream(program))


def only_watches_cross_weights(tap: Tap, layers: int) -> bool:
    return tap.only_watches and not any(tap.wants(site, layer) for site in _OTHER_SITES for layer in range(layers))


def heads_off(config: ModelConfig, off: Iterable[Head]) -> HeadsOff:
    switches: dict[tuple[Kind, int], Tensor] = {}
    for kind, layer, head in (name for each in off for name in config.names_of(each)):
        config.require_head(Head(kind, layer, head))
        heads = config.attention_grids[kind].heads
        switches.setdefault((kind, layer), torch.zeros(heads, dtype=torch.int32))[head] = 1
    return switches


def _last_norm(norm: nn.Module, scale: float = 1.0) -> CompiledNorm | None:
    return None if isinstance(norm, nn.Identity) else CompiledNorm(norm, scale)
