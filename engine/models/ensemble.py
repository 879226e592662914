"""Ensemble decoding: the mean of their output distributions."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from engine.models.config import Head
from engine.models.protocol import Model, State
from engine.models.tap import Tap


@dataclass
class EnsembleState:
    members: list[State]

    def select(self, beams: Tensor, sentences: Tensor | None = None) -> None:
        for state in self.members:
            state.select(beams, sentences)


class Ensemble:
    """A tap sees the first member, and heads are switched off there."""

    def __init__(self, members: Sequence[Model]) -> None:
        self.members = list(members)
        first = members[0]
        shortest = min(member.config.max_tokens for member in members)
        self.config = first.config.model_copy(update={"max_tokens": shortest})
        self.device = first.device
        self.source_pad_id = first.source_pad_id

    def start(self, source: Tensor, beams: int, steps: int, off: Iterable[Head] = ()) -> EnsembleState:
        first, *others = self.members
        states = [first.start(source, beams, steps, off)]
        states += [member.start(source, beams, steps) for member in others]
        return EnsembleState(states)

    def step(self, tokens: Tensor, state: EnsembleState) -> Tensor:
        return mean_distribution(
            [member.step(tokens, own) for member, own in zip(self.members, state.members, strict=True)]
        )

    def feed(self, tokens: Tensor, state: EnsembleState, beams: int) -> Tensor:
        pairs = zip(self.members, state.members, strict=True)
        return mean_distribution([member.feed(tokens, own, beams) for member, own in pairs])

    def forward(self, source: Tensor, target: Tensor, tap: Tap | None = None) -> Tensor:
        first, *others = self.members
        log_probs = [first.forward(source, target, tap).log_softmax(-1)]
        log_probs += [member.forward(source, target).log_softmax(-1) for member in others]
        return mean_distribution(log_probs)


def mean_distribution(log_probs: list[Tensor]) -> Tensor:
    return torch.stack(log_probs).logsumexp(0) - math.log(len(log_probs))
