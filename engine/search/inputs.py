"""One sentence as the search takes it, and the logits processor that holds a batch to a task's `Rules`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from engine.search.knn import Datastore
from engine.search.options import Rules
from engine.text.tokens import Ids


class Constraint(Protocol):
    def restrict(self, log_probs: Tensor, length: int) -> None:
        """Set what may not be token number `length`, from 1, to minus infinity in `log_probs` [beam, vocab]."""


@dataclass(frozen=True)
class Input:
    source: Sequence[int]  # with its prompt and its end token
    prefix: Ids = ()  # how its translation must start
    constraints: tuple[Constraint, ...] = ()
    id: int = 0  # comes back with its result, whichever batch it is put in
    datastore: Datastore | None = None  # for kNN-MT

    def is_restricted(self, length: int) -> bool:
        return length <= len(self.prefix) or bool(self.constraints)

    def restrict(self, log_probs: Tensor, length: int) -> None:
        if length <= len(self.prefix):
            forced = self.prefix[length - 1]
            log_probs[:, :forced] = -torch.inf
            log_probs[:, forced + 1 :] = -torch.inf
        for constraint in self.constraints:
            constraint.restrict(log_probs, length)


class LogitsProcessor:
    """A minimum length, and n-gram blocking (Paulus et al., 2018). Unlike a `Constraint`, it knows each beam's past."""

    def __init__(self, rules: Rules, end_ids: tuple[int, ...], prefix_lengths: Tensor, written: Tensor) -> None:
        """`prefix_lengths` is [sentence], and `written` [sentence, beam, step] holds the steps that were forced."""
        self._rules = rules
        self._end_ids = list(end_ids)
        self._prefix_lengths = prefix_lengths
        self._written = written

    def restrict(self, log_probs: Tensor, length: int) -> None:
        """Sets what may not be token number `length` to minus infinity in `log_probs` [sentence, beam, vocab]."""
        if length < self._rules.min_length:
            log_probs[:, :, self._end_ids] = -torch.inf
        size = self._rules.no_repeat
        if 0 < size < length:
            phrases = self._written.unfold(2, size, 1)  # [sentence, beam, place, size]
            begun = self._written[:, :, None, length - size :]
            is_free = self._prefix_lengths[:, None, None] < length  # a person's prefix may repeat itself
            sentences, beams, places = ((phrases[..., :-1] == begun).all(3) & is_free).nonzero(as_tuple=True)
            log_probs[sentences, beams, phrases[sentences, beams, places, -1]] = -torch.inf

    def follow(self, tokens: Tensor, parents: Tensor, kept: Tensor | None) -> None:
        """As `State.select`, with the `tokens` [kept, beam] that the beams went on with."""
        if kept is not None:
            self._written = self._written[kept]
            self._prefix_lengths = self._prefix_lengths[kept]
        self._written = torch.cat([self._written.take_along_dim(parents[:, :, None], 1), tokens[:, :, None]], 2)
