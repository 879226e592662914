"""A decoder's memory between compiled steps.

Each step writes a slot for each beam. A table lists the slots of each beam's ancestors, so reordering the beams moves
no key or value, and a finished sentence only leaves the list of rows.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from engine.backends.cpu.compiled_layers import Cache, HeadsOff, Rows, Sight
from engine.backends.kernels.program import Program


class Memory(NamedTuple):
    """What the encoder leaves for the decoder."""

    sights: list[Sight]  # each decoder layer's, of the source
    off: HeadsOff

    def repeated(self, copies: int) -> "Memory":
        """Of one source."""
        places = torch.zeros(copies, dtype=torch.long)
        sights = []
        for (levels, steps), paths, lengths, *_ in self.sights:
            assert lengths is not None
            sights.append(Sight(Cache(levels[places], steps[places]), paths, lengths[places]))
        return Memory(sights, self.off)


class CompiledState:
    def __init__(self, memory: Memory, pasts: list[Cache], bias: Tensor | None, beams: int, program: Program) -> None:
        """`pasts` have a slot for each step and beam, and `program` is to hold one step."""
        self.memory = memory
        self.pasts = pasts
        self.bias = bias
        self.beams = beams
        self.program = program
        self.layers_end = 0  # where the program has the last states, and goes on to the output layer
        self.sentences, _, slot_count, _ = pasts[0].steps.shape
        self.steps = slot_count // beams
        self.position = 0
        self.rows = even_rows(self.sentences, beams, np.zeros(beams))
        slots = np.arange(self.steps * beams, dtype=np.int32).reshape(self.steps, beams)
        self._paths = np.tile(slots.T, (self.sentences, 1, 1)).copy()  # [sentence, beam, step]
        self.paths = torch.from_numpy(self._paths).flatten(0, 1)
        self._homes = self.rows.homes.numpy()
        self._positions = self.rows.positions.numpy()

    def use_buffers(self, stream: Tensor, log_probs: Tensor) -> None:
        """The program's, each [row, ...]. The state shows the open sentences' as [sentence, beam, ...]."""
        rows = self.sentences * self.beams
        self.stream = stream[:rows].view(self.sentences, self.beams, -1)
        self.log_probs = log_probs[:rows].view(self.sentences, self.beams, -1)

    def move_on(self, steps: int) -> None:
        self.position += steps
        self._positions.fill(self.position)

    def require_room(self, steps: int) -> None:
        """The kernels check no bounds."""
        if self.position + steps > self.steps:
            raise ValueError(f"this state has room for {self.steps} steps")

    def opening_path(self, steps: int) -> Tensor:
        """Makes the first beam's slots for the first `steps` steps the past of every beam. Returns them."""
        if self.position:
            raise ValueError("only a new state can be fed")
        self.require_room(steps)
        self._paths[:, :, :steps] = self._paths[:, :1, :steps]
        return self.paths[0].clone()

    def select(self, beams: Tensor, sentences: Tensor | None = None) -> None:
        kept = np.arange(self.sentences) if sentences is None else sentences.numpy()
        count = len(kept)
        so_far = self._paths[: self.sentences, :, : self.position]
        self._paths[:count, :, : self.position] = so_far[kept[:, None], beams.numpy()]
        if sentences is not None:
            self._homes[:count] = self._homes[kept]
            self.sentences = count
            self.stream = self.stream[:count]
            self.log_probs = self.log_probs[:count]


def even_rows(sentences: int, each: int, positions: np.ndarray) -> Rows:
    """Every sentence has `each` rows, at these `positions`."""
    return rows_of(np.full(sentences, each), np.tile(positions, sentences))


def rows_of(counts: np.ndarray, positions: np.ndarray) -> Rows:
    tables = np.concatenate([[0], counts.cumsum()]), np.arange(len(counts)), positions
    return Rows(*(torch.from_numpy(table.astype(np.int32)) for table in tables))
