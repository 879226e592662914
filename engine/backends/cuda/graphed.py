"""Decoding steps as CUDA graphs: one launch in place of a few hundred.

With few sentences, a GPU spends a step waiting for Python. A step is captured once for each size
of batch, rounded up, and replayed from then on. Large batches keep the GPU busy, and run eagerly.
"""

import logging
import math
import weakref
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from engine.backends.cuda.capture import GraphGroup, Step
from engine.backends.cuda.fixed_cache import FixedState
from engine.models.config import Head
from engine.models.encoder_decoder import EncoderDecoder
from engine.models.kv_cache import EncoderOutput
from engine.models.protocol import State, feed_by_steps
from engine.models.tap import Tap
from engine.system.errors import is_out_of_memory

Capture = Callable[[Step], Step]  # from a step to its replay
_MOST_BEAMS = 64
_MOST_GRAPHS = 16
_ROUNDING = 32


class _Size(NamedTuple):
    batch: int
    beams: int
    source: int
    steps: int


class _Graph:
    def __init__(self, model: EncoderDecoder, size: _Size, encoded: EncoderOutput, capture: Capture) -> None:
        by_position = model.position_bias(size.steps, causal=True)
        self.state = FixedState(encoded.source_kvs[0], len(encoded.source_kvs), *size, by_position)
        self.tokens = torch.zeros(size.batch, size.beams, dtype=torch.long, device=model.device)
        self.replay = capture(partial(model.step, self.tokens, self.state))
        self.user: weakref.ref[GraphState] | None = None

    @property
    def in_use(self) -> bool:
        return self.user is not None and self.user() is not None


class GraphState:
    """One request's use of a graph. A sentence that is done keeps its row, and is no longer read."""

    def __init__(self, graph: _Graph, encoded: EncoderOutput) -> None:
        self._graph = graph
        self._rows = torch.arange(len(encoded.source_bias), device=graph.tokens.device)
        graph.user = weakref.ref(self)
        graph.state.restart(encoded)

    def step(self, tokens: Tensor) -> Tensor:
        self._graph.tokens.index_copy_(0, self._rows, tokens)
        return self._graph.replay().index_select(0, self._rows)

    def select(self, beams: Tensor, sentences: Tensor | None = None) -> None:
        if sentences is not None:
            self._rows = self._rows[sentences]
        self._graph.state.reorder(self._rows, beams)


class Graphed:
    """`model`, behind the same protocol. `failure` says why it runs eagerly, once a capture has failed for good."""

    def __init__(self, model: EncoderDecoder, new_group: Callable[[torch.device], Capture] = GraphGroup) -> None:
        self.config = model.config
        self.device = model.device
        self.source_pad_id = model.source_pad_id
        self.failure: str | None = None
        self._model = model
        self._new_group = new_group
        self._group: Capture | None = None
        self._graphs: dict[_Size, _Graph] = {}

    @property
    def eager(self) -> EncoderDecoder:
        """The same model without graphs."""
        return self._model

    def start(self, source: Tensor, beams: int, steps: int, off: Iterable[Head] = ()) -> State:
        count, length = source.shape
        size = _Size(_power_of_two(count), beams, _rounded(length), _rounded(steps))
        # A file's search pauses for a typed sentence, which may be of the same size.
        in_use = size in self._graphs and self._graphs[size].in_use
        if off or in_use or self.failure or size.batch * beams > _MOST_BEAMS:
            return self._model.start(source, beams, steps, off)
        encoded = self._model.encode(source)
        graph = self._graphs.get(size) or self._capture(size, encoded)
        if graph is None:
            return self._model.start(source, beams, steps)
        return GraphState(graph, encoded)

    def _capture(self, size: _Size, encoded: EncoderOutput) -> _Graph | None:
        if len(self._graphs) >= _MOST_GRAPHS:
            self._drop_graphs()
        try:
            if self._group is None:
                self._group = self._new_group(self.device)
            self._graphs[size] = _Graph(self._model, size, encoded, self._group)
        except RuntimeError as error:
            self._drop_graphs()
            # Memory may be there for the next request, the more so with the graphs gone.
            if not is_out_of_memory(error):
                self.failure = "CUDA graphs failed, so decoding goes on without them, more slowly."
                logging.getLogger(__name__).warning("%s The cause: %s", self.failure, str(error))
            return None
        return self._graphs[size]

    def _drop_graphs(self) -> None:
        """All at once: a group can't free one alone."""
        self._graphs.clear()
        self._group = None

    def step(self, tokens: Tensor, state: Any) -> Tensor:
        return state.step(tokens) if isinstance(state, GraphState) else self._model.step(tokens, state)

    def feed(self, tokens: Tensor, state: Any, beams: int) -> Tensor:
        if isinstance(state, GraphState):
            return feed_by_steps(self, tokens, state, beams)
        return self._model.feed(tokens, state, beams)

    def forward(self, source: Tensor, target: Tensor, tap: Tap | None = None) -> Tensor:
        return self._model.forward(source, target, tap)


def _power_of_two(count: int) -> int:
    """The least that is `count` or more."""
    return 1 << (count - 1).bit_length()


def _rounded(length: int) -> int:
    return math.ceil(length / _ROUNDING) * _ROUNDING
