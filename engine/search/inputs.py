"""One sentence as the search takes it. Nothing in it is shared with the rest of its batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from engine.search.knn import Datastore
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
    sample: int = 0  # which of its samples to draw

    def is_restricted(self, length: int) -> bool:
        return length <= len(self.prefix) or bool(self.constraints)

    def restrict(self, log_probs: Tensor, length: int) -> None:
        if length <= len(self.prefix):
            forced = self.prefix[length - 1]
            log_probs[:, :forced] = -torch.inf
            log_probs[:, forced + 1 :] = -torch.inf
        for constraint in self.constraints:
            constraint.restrict(log_probs, length)
