"""torch's own decoding step as a CUDA graph: one launch in place of a few hundred. It serves where Triton can't.

With few sentences, a GPU spends a step waiting for Python. A step is captured once for each size of batch, rounded
up, and replayed from then on. Large batches keep the GPU busy, and run eagerly. A graph does the same operations on
the same addresses every time, so the KV cache is static, and what differs between steps lies in tensors.
"""

import logging
import math
import weakref
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from engine.backends.base import FastModel
from engine.backends.cuda.capture import Capture, GraphGroup
from engine.models.config import Head
from engine.models.encoder_decoder import EncoderDecoder
from engine.models.kv_cache import EncoderOutput
from engine.models.protocol import State, feed_by_steps
from engine.system.errors import is_out_of_memory


class StaticLayerCache:
    def __init__(self, source_kv: Tensor, past: Tensor, slots: Tensor) -> None:
        self.source_kv = source_kv  # [batch, 2, head, source, d_head]
        self._past = past  # [batch, 2, head, slot, d_head]
        self._slots = slots  # [beam]: where this step writes

    def extend(self, new: Tensor) -> Tensor:
        """Write one step's keys and values. Returns every slot: the bias hides those still to come."""
        return self._past.index_copy_(3, self._slots, new)


class StaticState:
    """Room for up to `batch` sentences of `source` tokens, and `steps` steps."""

    tap = None

    def __init__(
        self, like: Tensor, layers: int, batch: int, beams: int, source: int, steps: int, position_bias: Tensor | None
    ) -> None:
        """`like` is any layer's keys and values, for the heads, dtype and device."""
        _, _, heads, _, d_head = like.shape
        self._source_kvs = like.new_zeros(layers, batch, 2, heads, source, d_head)
        self._past = like.new_zeros(layers, batch, 2, heads, steps * beams, d_head)
        self._ancestors = like.new_zeros(batch, beams, steps * beams)
        self._itself = like.new_full((beams, beams), -torch.inf).fill_diagonal_(0).expand(batch, -1, -1)
        # [1, head, step, slot]
        self._position_bias = None if position_bias is None else position_bias.repeat_interleave(beams, 3)
        self._beams = torch.arange(beams, device=like.device)
        self._slots = self._beams.clone()
        self.source_bias = like.new_zeros(batch, 1, 1, source)
        self.positions = self._beams.new_zeros(1)
        self.layers = [StaticLayerCache(*pair, self._slots) for pair in zip(self._source_kvs, self._past, strict=True)]

    def restart(self, encoded: EncoderOutput) -> None:
        count = len(encoded.source_bias)
        length = encoded.source_bias.shape[3]
        # A masked slot is still multiplied by its weight of zero, so no NaN of an earlier request may stay.
        self._past.zero_()
        self._source_kvs.zero_()
        self._source_kvs[:, :count, :, :, :length] = torch.stack(encoded.source_kvs)
        self.source_bias.zero_()  # spare rows stay unmasked: a softmax over nothing would be NaN
        self.source_bias[:count] = -torch.inf
        self.source_bias[:count, :, :, :length] = encoded.source_bias
        self._ancestors.fill_(-torch.inf)
        self.positions.zero_()

    def next_bias(self) -> Tensor:
        torch.add(self._beams, self.positions, alpha=len(self._beams), out=self._slots)
        bias = self._ancestors.index_copy_(2, self._slots, self._itself).unsqueeze(1)
        if self._position_bias is not None:
            bias = bias + self._position_bias.index_select(2, self.positions)
        self.positions += 1
        return bias

    def reorder(self, rows: Tensor, beams: Tensor) -> None:
        """Let each beam of the sentences in `rows` go on from `beams` [row, beam]."""
        self._ancestors.index_copy_(0, rows, self._ancestors[rows.unsqueeze(1), beams])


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
        self.state = StaticState(encoded.source_kvs[0], len(encoded.source_kvs), *size, by_position)
        self.tokens = torch.zeros(size.batch, size.beams, dtype=torch.long, device=model.device)
        self.replay = capture(partial(model.advance, self.tokens, self.state))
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

    def advance(self, tokens: Tensor) -> Tensor:
        self._graph.tokens.index_copy_(0, self._rows, tokens)
        return self._graph.replay().index_select(0, self._rows)

    def select(self, beams: Tensor, sentences: Tensor | None = None) -> None:
        if sentences is not None:
            self._rows = self._rows[sentences]
        self._graph.state.reorder(self._rows, beams)


class Graphed(FastModel):
    """Its `slowdown` says why it runs eagerly, once a capture has failed for good."""

    network: EncoderDecoder

    def __init__(self, network: EncoderDecoder, new_group: Callable[[torch.device], Capture] = GraphGroup) -> None:
        super().__init__(network)
        self._new_group = new_group
        self._group: Capture | None = None
        self._graphs: dict[_Size, _Graph] = {}

    def start(self, source: Tensor, beams: int, steps: int, off: Iterable[Head] = ()) -> State:
        count, length = source.shape
        size = _Size(_power_of_two(count), beams, _rounded(length), _rounded(steps))
        # A file's search pauses for a typed sentence, which may be of the same size.
        in_use = size in self._graphs and self._graphs[size].in_use
        if off or in_use or self.slowdown or size.batch * beams > _MOST_BEAMS:
            return self.network.start(source, beams, steps, off)
        encoded = self.network.encode(source)
        graph = self._graphs.get(size) or self._capture(size, encoded)
        if graph is None:
            return self.network.start(source, beams, steps)
        return GraphState(graph, encoded)

    def _capture(self, size: _Size, encoded: EncoderOutput) -> _Graph | None:
        if len(self._graphs) >= _MOST_GRAPHS:
            self._drop_graphs()
        try:
            if self._group is None:
                self._group = self._new_group(self.device)
            self._graphs[size] = _Graph(self.network, size, encoded, self._group)
        except RuntimeError as error:
            self._drop_graphs()
            # Memory may be there for the next request, the more so with the graphs gone.
            if not is_out_of_memory(error):
                self.slowdown = "CUDA graphs failed, so decoding goes on without them, more slowly."
                logging.getLogger(__name__).warning("%s The cause: %s", self.slowdown, str(error))
            return None
        return self._graphs[size]

    def _drop_graphs(self) -> None:
        """All at once: a group can't free one alone."""
        self._graphs.clear()
        self._group = None

    def advance(self, tokens: Tensor, state: Any) -> Tensor:
        return state.advance(tokens) if isinstance(state, GraphState) else self.network.advance(tokens, state)

    def feed(self, tokens: Tensor, state: Any, beams: int) -> Tensor:
        if isinstance(state, GraphState):
            return feed_by_steps(self, tokens, state, beams)
        return self.network.feed(tokens, state, beams)


def triton_failure(cause: object) -> str:
    """Why this path serves a model that the kernels should. It is said in the log, too."""
    words = " ".join(str(cause).split()) or type(cause).__name__
    message = (
        "The GPU's own kernels failed, so decoding goes on without them, more slowly. Update NVIDIA's driver, and "
        f"install the triton (on Windows, triton-windows) that belongs to your torch. The cause: {words[:300]}"
    )
    logging.getLogger(__name__).warning("%s", message)
    return message


def _power_of_two(count: int) -> int:
    """The least that is `count` or more."""
    return 1 << (count - 1).bit_length()


def _rounded(length: int) -> int:
    return math.ceil(length / _ROUNDING) * _ROUNDING
