"""A Transformer on the compiled kernels: one call for the encoder or the prefill, and one for each decoding step.

Products are in integers, and a sentence's result depends on no other sentence.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import product
from os.path import commonprefix
from typing import NamedTuple, get_args

import numpy as np
import torch
from torch import Tensor

from engine.backends.base import FastModel, HeadsOff, heads_off
from engine.backends.cpu.layers import CacheView, CompiledLayer, QuantisedKVCache, compiled_norm, new_caches, rows_of
from engine.backends.cpu.operations import LogSoftmax, Rank
from engine.backends.cpu.program import Kernels, Program
from engine.backends.cpu.quantisation import weights_in
from engine.models.config import Head, Kind, Part
from engine.models.decoder_only import DecoderOnly
from engine.models.encoder_decoder import EncoderDecoder
from engine.models.protocol import Seq2Seq, State
from engine.models.tap import CROSS_WEIGHTS, Site, Tap
from engine.search.decoder import BatchDecoder, Decoder
from engine.search.options import SearchOptions
from engine.search.ranking import Extensions
from engine.system.progress import OnStep

_KEPT_PROMPT_TOKENS = 256
_OTHER_SITES = [site for site in map(Site._make, product(get_args(Kind), get_args(Part))) if site != CROSS_WEIGHTS]


class IntegerModel(FastModel):
    """Around a network whose linear layers are `IntegerLinear`s."""

    def __init__(self, network: Seq2Seq) -> None:
        super().__init__(network)
        self._output_weights = weights_in(network.output)
        self._kernels = self._output_weights.kernels

    def open_decoder(self, options: SearchOptions, trace: bool, on_step: OnStep) -> Decoder:
        return BatchDecoder(self, options, trace, on_step, partial(CompiledRanker, self._kernels))

    def log_probs(self, features: Tensor) -> Tensor:
        program, logits = self._output_weights.program_for(features)
        program.add(LogSoftmax(logits, logits.shape[-1]))
        program.run()
        return logits


class CompiledRanker:
    """The search's `best_extensions` as one compiled call. It is planned anew only when the batch changes."""

    def __init__(self, kernels: Kernels) -> None:
        self._kernels = kernels
        self._log_probs: Tensor | None = None

    def __call__(self, so_far: np.ndarray, log_probs: Tensor) -> Extensions:
        if log_probs is not self._log_probs:
            sentences, beam, vocab = log_probs.shape
            self._log_probs = log_probs.float().contiguous()
            self._so_far = np.empty((sentences, beam), np.float32)
            self._found = np.empty((2, sentences, 2 * beam), np.float32), np.empty((2, sentences, 2 * beam), np.int64)
            self._program = Program(self._kernels, sentences)
            self._program.add(Rank(self._log_probs, vocab, beam, self._so_far, *self._found))
        self._so_far[:] = so_far
        self._program.run(most_threads=len(so_far))
        scores, places = self._found[0].copy(), self._found[1].copy()
        return Extensions(scores[0], scores[1], places[0], places[1])


@dataclass
class SeparateStates:
    sentences: list[State]

    def select(self, beams: Tensor, sentences: Tensor | None = None) -> None:
        if sentences is not None:
            self.sentences = [self.sentences[index] for index in sentences.tolist()]
        for state, own in zip(self.sentences, beams.split(1), strict=True):
            state.select(own)


class OneByOne(IntegerModel):
    """For layers that have no compiled form. torch rounds by a tensor's shape, so each sentence runs alone."""

    def start(self, source: Tensor, beams: int, steps: int, off: Iterable[Head] = ()) -> SeparateStates:
        off = tuple(off)
        unpadded = (row[row != self.source_pad_id].unsqueeze(0) for row in source)
        return SeparateStates([self.network.start(row, beams, steps, off) for row in unpadded])

    def log_probs(self, features: Tensor) -> Tensor:
        is_usual = type(self.network).log_probs is Seq2Seq.log_probs
        return super().log_probs(features) if is_usual else self.network.log_probs(features)

    def advance(self, tokens: Tensor, state: SeparateStates) -> Tensor:
        return torch.cat([self.network.advance(*own) for own in zip(tokens.split(1), state.sentences, strict=True)])


class _Step(NamedTuple):
    program: Program
    layers_end: int  # where the program has the last states, and goes on to the output layer
    stream: Tensor  # [sentence, beam, d_model]
    log_probs: Tensor  # [sentence, beam, vocab]


class CompiledState:
    """The KV caches of a batch. A sentence's starts with its prompt, if it has one, which all its beams share.

    Each step then writes a slot for each beam. The cache indirection lists the slots of each beam's ancestors, so
    reordering the beams moves no key or value, and a finished sentence only leaves the slot mapping.
    """

    def __init__(
        self, caches: list[QuantisedKVCache], starts: np.ndarray, beams: int, steps: int, off: HeadsOff
    ) -> None:
        self.caches = caches
        self.starts = starts  # [sentence]: the first step's position
        self.beams = beams
        self.steps = steps
        self.off = off
        self.step = 0
        self.sentences = len(starts)
        self.sources: list[CacheView | None] = [None] * len(caches)  # each layer's cross attention's
        self.first_tokens: Tensor | None = None  # [sentence, 1]: each prompt's last, in the place of the start token
        self.bias: Tensor | None = None
        self.planned: _Step | None = None
        self.rows = rows_of(np.full(self.sentences, beams), starts.repeat(beams))
        self._slot_mapping = self.rows.slot_mapping.numpy()
        self._positions = self.rows.positions.numpy().reshape(-1, beams)
        self._find_range()
        positions = np.arange(self._latest + steps)
        written = positions - starts[:, None, None]
        own_slots = positions + written * (beams - 1) + np.arange(beams)[:, None]
        self._indirection = np.where(written < 0, positions, own_slots).astype(np.int32)  # [sentence, beam, position]
        self.indirection = torch.from_numpy(self._indirection).flatten(0, 1)

    def _find_range(self) -> None:
        starts = self.starts.tolist()
        self._earliest, self._latest = min(starts), max(starts)

    def take_steps(self, count: int) -> None:
        if self.step + count > self.steps:  # the kernels check no bounds
            raise ValueError(f"this state has room for {self.steps} steps")
        self.step += count

    def next_positions(self, last: int) -> slice | Tensor:
        """Takes a step, and returns the index of its positions. Only a target's padding can lie past the `last`."""
        step = self.step
        self.take_steps(1)
        if self.first_tokens is None:
            self._positions.fill(step)
            return slice(step, step + 1)
        positions = np.minimum(self.starts + step, last)[:, None]
        self._positions[: self.sentences] = positions
        return torch.from_numpy(positions)

    def select(self, beams: Tensor, sentences: Tensor | None = None) -> None:
        kept = np.arange(self.sentences) if sentences is None else sentences.numpy()
        count = len(kept)
        table = self._indirection
        if sentences is not None:
            table[:count] = table[kept]
            self._slot_mapping[:count] = self._slot_mapping[kept]
            self.starts = self.starts[kept]
            self.sentences = count
            self._find_range()
            kept = np.arange(count)
            if step := self.planned:
                self.planned = step._replace(stream=step.stream[:count], log_probs=step.log_probs[:count])
        written = table[:count, :, self._earliest : self._latest + self.step]
        inherited = written[kept[:, None], beams.numpy()]
        if self._earliest == self._latest:
            written[:] = inherited
        else:
            is_past = np.arange(written.shape[2]) < (self.starts - self._earliest + self.step)[:, None, None]
            np.copyto(written, inherited, where=is_past)


class CompiledTransformer(IntegerModel):
    """An encoder-decoder or a decoder-only model that `is_standard`."""

    network: EncoderDecoder | DecoderOnly

    def __init__(self, network: EncoderDecoder | DecoderOnly) -> None:
        super().__init__(network)
        self._layer_config = network.decoder[0].config
        self._decoder = [CompiledLayer(layer) for layer in network.decoder]
        self._decoder_norm = compiled_norm(network.decoder_norm, getattr(network, "output_scale", 1.0))
        self._last_prompt: tuple[list[int], list[Tensor]] = [], []  # with its keys and values
        if isinstance(network, EncoderDecoder):
            self._encoder = [CompiledLayer(layer) for layer in network.encoder]
            self._encoder_norm = compiled_norm(network.encoder_norm)

    def start(self, source: Tensor, beams: int, steps: int, off: Iterable[Head] = ()) -> CompiledState:
        return self._start(source, beams, steps, heads_off(self.config, off), len(self._decoder))

    def _start(self, source: Tensor, beams: int, steps: int, off: HeadsOff, caches: int) -> CompiledState:
        network = self.network
        if isinstance(network, DecoderOnly):
            return self._prefill(source, beams, steps, off)
        own = new_caches(self._layer_config, caches, len(source), steps * beams) * (len(self._decoder) // caches)
        state = CompiledState(own, np.zeros(len(source), int), beams, steps, off)
        state.bias = self._position_bias(network, steps, causal=True)
        if len(source) > 1 and (source == source[0]).all():  # as when one sentence is tried with several prefixes
            state.sources = [view.repeated(len(source)) for view in self._encode(network, source[:1], off)]
        else:
            state.sources = [*self._encode(network, source, off)]
        return state

    def advance(self, tokens: Tensor, state: CompiledState) -> Tensor:
        return self._run_step(tokens, state, with_output=False).stream.clone()

    def step(self, tokens: Tensor, state: CompiledState) -> Tensor:
        return self._run_step(tokens, state, with_output=True).log_probs

    def feed(self, tokens: Tensor, state: CompiledState, beams: int) -> Tensor:
        features = self._decode_at_once(tokens, state)
        state.select(torch.zeros(state.sentences, state.beams, dtype=torch.long))
        return self.log_probs(features)

    def features(self, source: Tensor, inputs: Tensor, tap: Tap | None = None) -> Tensor:
        layers = range(max(self.config.encoder_layers, self.config.decoder_layers))
        if tap and (not tap.only_watches or any(tap.wants(site, layer) for site in _OTHER_SITES for layer in layers)):
            return self.network.features(source, inputs, tap)
        # One cache serves all layers, since each is done with it before the next begins.
        return self._decode_at_once(inputs, self._start(source, 1, inputs.shape[1], {}, caches=1), tap)

    def _run_step(self, tokens: Tensor, state: CompiledState, with_output: bool) -> _Step:
        step = state.planned = state.planned or self._plan_step(state)
        if not state.step and state.first_tokens is not None:
            tokens = state.first_tokens.expand_as(tokens)
        step.stream.copy_(self._embedded(tokens, state.next_positions(self.config.max_tokens - 1)))
        step.program.run(state.sentences * state.beams, state.sentences, until=None if with_output else step.layers_end)
        return step

    def _plan_step(self, state: CompiledState) -> _Step:
        program = Program(self._kernels, state.sentences * state.beams)
        stream = self._stream(program)
        for layer, cache, source in zip(self._decoder, state.caches, state.sources, strict=True):
            own = CacheView(cache, state.indirection, None, state.bias)
            layer.plan(program, stream, state.rows, own, source, state.off)
        if self._decoder_norm:
            self._decoder_norm.plan(program, stream, stream)
        layers_end = program.length
        logits = program.buffer("logits", self._output_weights.columns)
        self._output_weights.plan(program, stream, logits)
        program.add(LogSoftmax(logits, logits.shape[1]))
        buffers = (each[: program.rows].view(state.sentences, state.beams, -1) for each in (stream, logits))
        return _Step(program, layers_end, *buffers)

    def _encode(self, network: EncoderDecoder, source: Tensor, off: HeadsOff) -> list[CacheView]:
        """Each decoder layer's keys and values of the source. Only real tokens get a row."""
        batch, width = source.shape
        is_real = source != self.source_pad_id
        lengths = is_real.sum(1, dtype=torch.int32)
        rows = rows_of(lengths.numpy(), (is_real.cumsum(1)[is_real] - 1).numpy())
        program = Program(self._kernels, len(rows.positions))
        stream = self._stream(program)
        stream[: program.rows] = network.add_source_positions(network.look_up_source(source)).detach()[is_real]
        in_order = torch.arange(width, dtype=torch.int32)
        caches = new_caches(self._layer_config, len(self._decoder), batch, width)
        views = [CacheView(cache, in_order, lengths) for cache in caches]
        # The encoder's layers borrow the first of the decoder's caches.
        own = views[0]._replace(bias=self._position_bias(network, width, causal=False))
        for layer in self._encoder:
            layer.plan(program, stream, rows, own, None, off)
        if self._encoder_norm:
            self._encoder_norm.plan(program, stream, stream)
        for layer, view in zip(self._decoder, views, strict=True):
            layer.cross.plan_keys_values(program, stream, rows, view)
        program.run(sentences=batch)
        return views

    def _prefill(self, source: Tensor, beams: int, steps: int, off: HeadsOff) -> CompiledState:
        prompts = [[token for token in row if token != self.source_pad_id] for row in source.tolist()]
        if not all(0 < len(prompt) <= self.config.max_tokens for prompt in prompts):
            raise ValueError(f"a prompt must have from 1 to {self.config.max_tokens} tokens")
        slots = source.shape[1] - 1 + steps * beams  # most stay empty, since an answer is shorter than its prompt
        caches = new_caches(self._layer_config, len(self._decoder), len(prompts), slots, in_one_block=True)
        contexts = [prompt[:-1] for prompt in prompts]
        state = CompiledState(caches, np.array([len(each) for each in contexts]), beams, steps, off)
        state.first_tokens = torch.tensor([prompt[-1:] for prompt in prompts])
        # Prefix caching. A template makes prompts start alike, and no row's result depends on another's, so what a
        # batch shares is read once, and not at all as far as the last batch's first prompt had it too.
        last_prompt, kept = ([], []) if off else self._last_prompt
        shared = len(commonprefix(contexts))  # noqa: RUF071
        known = len(commonprefix([last_prompt, contexts[0][:shared]]))  # noqa: RUF071
        parts = [part for cache in caches for part in cache]  # each [entry, head, slot, ...]
        for part, old in zip(parts, kept if known else (), strict=False):
            part[0, :, :known] = old[:, :known]
        self._prefill_from(known, [contexts[0][known:shared]], state)
        for part in parts if shared and len(prompts) > 1 else ():
            part[1:, :, :shared] = part[:1, :, :shared]
        self._prefill_from(shared, [each[shared:] for each in contexts], state)
        if not off and (first := contexts[0][:_KEPT_PROMPT_TOKENS]) != last_prompt:
            self._last_prompt = first, [part[0, :, : len(first)].clone() for part in parts]
        return state

    def _prefill_from(self, position: int, parts: list[list[int]], state: CompiledState) -> None:
        """Puts each sentence's tokens, which start at `position`, into its cache."""
        counts = np.array([len(part) for part in parts])
        if not counts.any():
            return
        rows = rows_of(counts, position + np.concatenate([np.arange(count) for count in counts]))
        program = Program(self._kernels, len(rows.positions))
        stream = self._stream(program)
        tokens = torch.tensor([token for part in parts for token in part])
        stream[: program.rows] = self._embedded(tokens, rows.positions)
        in_order = torch.arange(position + int(counts.max()), dtype=torch.int32)
        for layer, cache in zip(self._decoder[:-1], state.caches, strict=False):
            layer.plan(program, stream, rows, CacheView(cache, in_order), None, state.off)
        self._decoder[-1].plan_keys_values(program, stream, rows, CacheView(state.caches[-1], in_order))
        program.run(sentences=len(parts))

    def _decode_at_once(self, inputs: Tensor, state: CompiledState, tap: Tap | None = None) -> Tensor:
        """Teacher forcing: the features [batch, step, d_model] of a new state's first steps, along its first beam."""
        batch, length = inputs.shape
        if state.step or batch != state.sentences:
            raise ValueError(f"only a new state of {batch} sentences can be fed")
        state.take_steps(length)
        positions = state.starts[:, None] + np.arange(length)
        # Padding after a prompt can lie past the last position. It gets no row, since it has no embedding.
        has_row = (positions < self.config.max_tokens) | (state.first_tokens is None)
        rows = rows_of(has_row.sum(1), positions[has_row])
        program = Program(self._kernels, len(rows.positions))
        stream = self._stream(program)[: program.rows]
        indirection = state.indirection[0]
        if state.first_tokens is not None:
            inputs = torch.cat([state.first_tokens, inputs[:, 1:]], 1)
            indirection = state.indirection[:: state.beams].repeat_interleave(rows.firsts.diff(), 0)
        stream.copy_(self._embedded(inputs[torch.from_numpy(has_row)], rows.positions))
        for number, (layer, cache, source) in enumerate(zip(self._decoder, state.caches, state.sources, strict=True)):
            own = CacheView(cache, indirection, None, state.bias)
            if tap is None or not tap.wants(CROSS_WEIGHTS, number):
                layer.plan(program, stream, rows, own, source, state.off)
                continue
            weights = stream.new_zeros(program.rows, self._layer_config.heads, (source or own).indirection.shape[-1])
            own, source = (own, source._replace(weights=weights)) if source else (own._replace(weights=weights), None)
            layer.plan(program, stream, rows, own, source, state.off)
            program.run(sentences=batch)
            program.clear()
            weights = _padded(weights, has_row).transpose(1, 2)  # [batch, head, step, position]
            tap(CROSS_WEIGHTS, number, weights if source else _on_prompts(weights, state.starts + 1))
        if self._decoder_norm:
            self._decoder_norm.plan(program, stream, stream)
        program.run(sentences=batch)
        return _padded(stream, has_row)

    def _stream(self, program: Program) -> Tensor:
        return program.buffer("stream", self.config.d_model)

    def _embedded(self, tokens: Tensor, positions: slice | Tensor) -> Tensor:
        return self.network.add_positions(self.embedding(tokens), positions).detach()  # type: ignore[arg-type]

    def _position_bias(self, network: EncoderDecoder, length: int, causal: bool) -> Tensor | None:
        bias = network.position_bias(length, causal)
        return None if bias is None else bias.detach().expand(1, self._layer_config.heads, length, length).contiguous()


def _padded(rows: Tensor, has_row: np.ndarray) -> Tensor:
    """[row, ...] to [batch, step, ...]."""
    if has_row.all():
        return rows.unflatten(0, has_row.shape)
    padded = rows.new_zeros(*has_row.shape, *rows.shape[1:])
    padded[torch.from_numpy(has_row)] = rows
    return padded


def _on_prompts(weights: Tensor, lengths: np.ndarray) -> Tensor:
    """[batch, head, step, position] to [batch, head, step, prompt]."""
    width = int(lengths.max())
    return weights[..., :width] * torch.from_numpy(np.arange(width) < lengths[:, None])[:, None, None]
