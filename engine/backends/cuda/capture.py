"""Capturing a decoding step as a CUDA graph."""

import gc
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any
from weakref import WeakSet

import torch

Step = Callable[[], Any]
Capture = Callable[[Step], Step]  # runs a step once, and returns its replay
_STREAMS_IN_POOL = 32  # torch hands out this many streams in turn
_CAPTURING = threading.Lock()  # one thread's wait for the card would break another's capture


class GraphGroup:
    """CUDA graphs that share a stream, and so must live and die together.

    cuBLAS has one workspace for each stream, whose address is built into every graph captured there.
    Dropping any of them frees it under the others (pytorch/pytorch#193402). So a group keeps all its
    graphs, each replay keeps its group, and no other living group has its stream.
    """

    def __init__(self, device: torch.device, uses_cublas: bool = True) -> None:
        self._device = device
        self.shares = None if uses_cublas else device  # all groups without cuBLAS can have one stream
        self._graphs: list[torch.cuda.CUDAGraph] = []
        shared = [group.stream for group in _LIVING if group.shares == device and not uses_cublas]
        self.stream: torch.cuda.Stream = shared[0] if shared else _unused_stream(device)
        _LIVING.add(self)

    def __call__(self, step: Step) -> Step:
        """Not `torch.cuda.graph`, which empties the allocator's cache, and keeps its stream if capture fails."""
        graph = torch.cuda.CUDAGraph()
        self._graphs.append(graph)  # even if its capture fails
        with _CAPTURING, torch.cuda.device(self._device), torch.cuda.stream(self.stream):
            torch.cuda.synchronize(self._device)
            step()  # libraries set themselves up in their first call, which can't be captured
            torch.cuda.synchronize(self._device)
            with _without_collecting():
                with torch.inference_mode(False):  # it makes tensors for the generator, which a trainer's graph changes
                    graph.capture_begin(capture_error_mode="thread_local")
                try:
                    output = step()
                except BaseException:
                    with suppress(RuntimeError):  # that the capture is broken would hide why
                        graph.capture_end()
                    raise
                graph.capture_end()
        return _Replay(self, graph, output)


@contextmanager
def _without_collecting() -> Iterator[None]:
    """The garbage collector might destroy an older graph, which CUDA forbids during a capture."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@dataclass(frozen=True, eq=False)
class _Replay:
    group: GraphGroup  # only to keep it alive
    graph: torch.cuda.CUDAGraph
    output: Any  # each replay writes here

    def __call__(self) -> Any:
        self.graph.replay()
        return self.output


_LIVING: WeakSet[GraphGroup] = WeakSet()


def _unused_stream(device: torch.device) -> torch.cuda.Stream:
    taken = [group.stream for group in _LIVING]
    for _ in range(_STREAMS_IN_POOL):
        stream = torch.cuda.Stream(device)
        if stream not in taken:
            return stream
    raise RuntimeError("every CUDA stream already serves another model's graphs")
