"""A decoder-only model on the compiled kernels: one call for the prompts, and one for each step.

A sentence's cache starts with its prompt, which all its beams share. Then each step writes a slot for each beam.
"""

from collections.abc import Iterable
from os.path import commonprefix
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor, nn

from engine.backends.cpu.compiled_layers import (
    Cache,
    CompiledAttention,
    CompiledLayer,
    CompiledNorm,
    HeadsOff,
    Rows,
    Sight,
    new_caches,
)
from engine.backends.cpu.compiled_stack import heads_off, only_watches_cross_weights
from engine.backends.cpu.compiled_state import even_rows, rows_of
from engine.backends.cpu.integer_model import IntegerModel
from engine.backends.kernels.operations import Rotate
from engine.backends.kernels.program import Program
from engine.models.config import Head
from engine.models.decoder_only import NO_TOKEN, CausalAttention, CausalLayer, DecoderOnly
from engine.models.tap import CROSS_WEIGHTS, Tap


class _Step(NamedTuple):
    program: Program
    layers_end: int  # where the program has the last states, and goes on to the output layer
    stream: Tensor  # [row, d_model]
    log_probs: Tensor  # [row, vocab]


class PromptState:
    def __init__(self, prompts: list[list[int]], caches: list[Cache], off: HeadsOff, beams: int, steps: int) -> None:
        self.caches = caches
        self.off = off
        self.beams = beams
        self.steps = steps
        self.step = 0
        self.sentences = len(prompts)
        self.last_tokens = torch.tensor([prompt[-1:] for prompt in prompts])  # the first step's input
        self.firsts = np.array([len(prompt) - 1 for prompt in prompts])  # the first step's positions
        self.rows = even_rows(self.sentences, beams, np.zeros(beams))
        # [sentence, beam, position]: the slot that holds it.
        positions = np.arange(self.firsts.max() + steps)
        written = positions - self.firsts[:, None, None]
        own_slots = positions + written * (beams - 1) + np.arange(beams)[:, None]
        self._paths = np.where(written < 0, positions, own_slots).astype(np.int32)
        self.paths = torch.from_numpy(self._paths).flatten(0, 1)
        self.planned: _Step | None = None

    def take_steps(self, count: int, last_position: int) -> np.ndarray:
        """Their positions [sentence, count]. Only a target's padding can lie past the last."""
        if self.step + count > self.steps:  # the kernels check no bounds
            raise ValueError(f"this state has room for {self.steps} steps")
        self.step += count
        return np.minimum(self.firsts[:, None] + np.arange(self.step - count, self.step), last_position)

    def select(self, beams: Tensor, sentences: Tensor | None = None) -> None:
        kept = np.arange(self.sentences) if sentences is None else sentences.numpy()
        count = len(kept)
        self.firsts = self.firsts[kept]
        is_past = np.arange(self._paths.shape[2]) < (self.firsts + self.step)[:, None, None]
        self._paths[:count] = np.where(is_past, self._paths[kept[:, None], beams.numpy()], self._paths[kept])
        homes = self.rows.homes.numpy()
        homes[:count] = homes[kept]
        self.sentences = count


class CompiledCausal(IntegerModel):
    """The family's own `twin` supplies embeddings and positions, and serves the taps that the kernels can't."""

    twin: DecoderOnly

    def __init__(self, twin: DecoderOnly) -> None:
        super().__init__(twin)
        self._style = twin.decoder[0].config
        self._layers = [_CompiledCausalLayer(layer) for layer in twin.decoder]
        self._norm = CompiledNorm(twin.decoder_norm)

    def start(self, source: Tensor, beams: int, steps: int, off: Iterable[Head] = ()) -> PromptState:
        prompts = [[token for token in row if token != NO_TOKEN] for row in source.tolist()]
        if not all(0 < len(prompt) <= self.config.max_tokens for prompt in prompts):
            raise ValueError(f"a prompt must have from 1 to {self.config.max_tokens} tokens")
        caches = new_caches(self._style, len(self._layers), len(prompts), source.shape[1] - 1 + steps * beams)
        state = PromptState(prompts, caches, heads_off(self.config, off), beams, steps)
        heads = [prompt[:-1] for prompt in prompts]
        # A chat template makes the prompts start alike. No row's result depends on another's, so that is read once.
        shared = len(commonprefix(heads)) if len(heads) > 1 else 0  # noqa: RUF071
        self._read([heads[0][:shared]], 0, state)
        for cache in caches if shared else ():
            for part in cache:
                part[1:, :, :shared] = part[:1, :, :shared]
        self._read([head[shared:] for head in heads], shared, state)
        return state

    def advance(self, tokens: Tensor, state: PromptState) -> Tensor:
        return self._run_step(tokens, state, to_the_end=False).clone()

    def step(self, tokens: Tensor, state: PromptState) -> Tensor:
        return self._run_step(tokens, state, to_the_end=True)

    def _run_step(self, tokens: Tensor, state: PromptState, to_the_end: bool) -> Tensor:
        """The log-probabilities, or else the last states: [sentence, beam, ...], in the program's own buffer."""
        step = state.planned = state.planned or self._plan_step(state)
        tokens = tokens if state.step else state.last_tokens.expand_as(tokens)
        positions = state.take_steps(1, self.config.max_tokens - 1)
        rows = state.sentences * state.beams
        state.rows.positions.numpy()[:rows] = positions.repeat(state.beams)
        stream = step.stream[:rows].view(state.sentences, state.beams, -1)
        stream.copy_(self._embedded(tokens, torch.from_numpy(positions)))
        step.program.run(rows, state.sentences, until=None if to_the_end else step.layers_end)
        return step.log_probs[:rows].view(state.sentences, state.beams, -1) if to_the_end else stream

    def feed(self, tokens: Tensor, state: PromptState, beams: int) -> Tensor:
        features = self._write_whole(tokens, state)
        state.select(torch.zeros(state.sentences, state.beams, dtype=torch.long))
        return self.log_probs(features)

    def features(self, source: Tensor, inputs: Tensor, tap: Tap | None = None) -> Tensor:
        if tap is not None and not only_watches_cross_weights(tap, len(self._layers)):
            return self.twin.features(source, inputs, tap)
        return self._write_whole(inputs, self.start(source, 1, inputs.shape[1]), tap)

    def _read(self, parts: list[list[int]], position: int, state: PromptState) -> None:
        """Puts each sentence's tokens, which start at `position`, into its cache."""
        counts = np.array([len(part) for part in parts])
        if not counts.any():
            return
        rows = rows_of(counts, position + np.concatenate([np.arange(count) for count in counts]))
        program = Program(self._kernels, len(rows.positions))
        stream = self._stream(program)
        tokens = torch.tensor([token for part in parts for token in part])
        stream[: program.rows] = self._embedded(tokens, rows.positions)
        path = torch.arange(position + int(counts.max()), dtype=torch.int32)
        for layer, cache in zip(self._layers[:-1], state.caches, strict=False):
            layer.plan(program, stream, rows, Sight(cache, path), None, state.off)
        self._layers[-1].plan_memory(program, stream, rows, Sight(state.caches[-1], path))
        program.run(sentences=len(parts))

    def _write_whole(self, inputs: Tensor, state: PromptState, tap: Tap | None = None) -> Tensor:
        """The features [batch, step, d_model] of a new state's first steps, along its first beam."""
        batch, length = inputs.shape
        if state.step or batch != state.sentences:
            raise ValueError(f"only a new state of {batch} sentences can be fed")
        positions = state.take_steps(length, self.config.max_tokens - 1)
        # Padding that lies past the last position gets no row, since it would overwrite a real token's keys.
        has_row = np.diff(positions, prepend=-1) > 0
        rows = rows_of(has_row.sum(1), positions[has_row])
        program = Program(self._kernels, len(rows.positions))
        stream = self._stream(program)[: program.rows]
        tokens = torch.cat([state.last_tokens, inputs[:, 1:]], 1)
        stream.copy_(self._embedded(tokens[torch.from_numpy(has_row)], rows.positions))
        paths = state.paths[:: state.beams].repeat_interleave(rows.firsts.diff(), 0)
        for number, (layer, cache) in enumerate(zip(self._layers, state.caches, strict=True)):
            is_watched = tap is not None and tap.wants(CROSS_WEIGHTS, number)
            weights = stream.new_zeros(program.rows, self._style.heads, paths.shape[1]) if is_watched else None
            layer.plan(program, self._stream(program), rows, Sight(cache, paths, weights=weights), None, state.off)
            if tap is not None and weights is not None:
                program.run(sentences=batch)
                program.clear()
                tap(CROSS_WEIGHTS, number, _on_prompts(_padded(weights, has_row), state.firsts + 1))
        self._norm.plan(program, self._stream(program), self._stream(program))
        program.run(sentences=batch)
        return _padded(stream, has_row)

    def _plan_step(self, state: PromptState) -> _Step:
        program = Program(self._kernels, len(state.paths))
        stream = self._stream(program)
        for layer, cache in zip(self._layers, state.caches, strict=True):
            layer.plan(program, stream, state.rows, Sight(cache, state.paths), None, state.off)
        self._norm.plan(program, stream, stream)
        layers_end = program.length
        return _Step(program, layers_end, stream, self._plan_log_probs(program, stream))

    def _embedded(self, tokens: Tensor, positions: Tensor) -> Tensor:
        return self.twin.add_positions(self.embedding(tokens), positions).detach()


def _padded(rows: Tensor, has_row: np.ndarray) -> Tensor:
    """[row, ...] to [batch, step, ...]."""
    padded = rows.new_zeros(*has_row.shape, *rows.shape[1:])
    padded[torch.from_numpy(has_row)] = rows
    return padded


def _on_prompts(weights: Tensor, lengths: np.ndarray) -> Tensor:
    """[batch, step, head, position] to [batch, head, step, prompt]."""
    width = int(lengths.max())
    in_prompt = torch.from_numpy(np.arange(width) < lengths[:, None])
    return weights[..., :width].transpose(1, 2) * in_prompt[:, None, None]


class _CompiledCausalLayer(CompiledLayer):
    def __init__(self, layer: CausalLayer) -> None:
        super().__init__(layer)
        if layer.attention.rope is not None:
            self._attention = _RotaryAttention(layer.attention, layer.attention.rope.table)

    def plan_memory(self, program: Program, stream: Tensor, rows: Rows, sight: Sight) -> None:
        """All that is ever read of a prompt's last layer."""
        normed = program.buffer("normed", stream.shape[1])
        self._attention_norm.plan(program, stream, normed)
        self._attention.plan_memory(program, normed, rows, sight)


class _RotaryAttention(CompiledAttention):
    def __init__(self, attention: CausalAttention, turns: Tensor) -> None:
        super().__init__(attention)
        style = attention.config
        self._turns = turns.contiguous()
        self._gains = None
        self._eps = 0.0
        if isinstance(attention.query_norm, nn.RMSNorm):
            queries = attention.query_norm.weight.expand(style.heads, -1)
            keys = attention.key_norm.get_parameter("weight").expand(style.key_heads, -1)
            self._gains = torch.cat([queries, keys]).detach()
            self._eps = cast(float, attention.query_norm.eps)

    def plan_projection(self, program: Program, x: Tensor, rows: Rows) -> Tensor:
        projected = super().plan_projection(program, x, rows)
        style = self._style
        shape = projected.shape[1], style.heads + style.key_heads, style.d_head
        program.add(Rotate(projected, *shape, rows.positions, self._turns, self._gains, self._eps))
        return projected
