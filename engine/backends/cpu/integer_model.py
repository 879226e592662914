"""A model on integer products, whose result for a sentence depends on no other sentence."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

from engine.backends.cpu.compiled_layers import weights_in
from engine.backends.kernels.operations import LogSoftmax
from engine.backends.kernels.program import Program
from engine.models.config import Head
from engine.models.protocol import Seq2Seq, State
from engine.models.tap import Tap


class IntegerModel(Seq2Seq):
    """Around a `twin` whose linear layers are `IntegerLinear`s."""

    def __init__(self, twin: Seq2Seq) -> None:
        super().__init__()
        self.twin = twin
        self.config = twin.config
        self.embedding = twin.embedding
        self.output = twin.output
        self._output_weights = weights_in(twin.output)
        self._kernels = self._output_weights.kernels

    @property
    def source_pad_id(self) -> int:
        return self.twin.source_pad_id

    def features(self, source: Tensor, inputs: Tensor, tap: Tap | None = None) -> Tensor:
        return self.twin.features(source, inputs, tap)

    def log_probs(self, features: Tensor) -> Tensor:
        program, logits = self._output_weights.program_for(features)
        program.add(LogSoftmax(logits, logits.shape[-1]))
        program.run()
        return logits

    def _stream(self, program: Program) -> Tensor:
        return program.buffer("stream", self.config.d_model)

    def _plan_log_probs(self, program: Program, features: Tensor) -> Tensor:
        """Returns the buffer [row, vocab] that `program` will write them to."""
        logits = program.buffer("logits", self._output_weights.columns)
        self._output_weights.plan(program, features, logits)
        program.add(LogSoftmax(logits, logits.shape[1]))
        return logits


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
        return SeparateStates([self.twin.start(row, beams, steps, off) for row in unpadded])

    def advance(self, tokens: Tensor, state: SeparateStates) -> Tensor:
        return torch.cat([self.twin.advance(*own) for own in zip(tokens.split(1), state.sentences, strict=True)])
