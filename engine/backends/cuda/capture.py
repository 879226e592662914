"""Capturing a decoding step, or a training update, as a CUDA graph."""

import gc
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any
from weakref import WeakSet

import torch

Step = Callable[[], Any]
Capture = Callable[[Step], Step]  # runs a step once, and returns its replay
_STREAMS_IN_POOL = 32  # torch hands out this many streams in turn
_CAPTURING = threading.RLock()  # one thread's wait for the card would break another's capture


class GraphGroup:
    """CUDA graphs that share a stream, and so must live and die together.

    cuBLAS has one workspace for each stream, whose address is built into every graph captured there.
    Dropping any of them frees it under the others (pytorch/pytorch#193402). So a group keeps all its
    graphs, each replay keeps its group, and no other living group has its stream.
    """

    def __init__(self, device: torch.device, uses_cublas: bool = True) -> None:
        self._device = device
        self._shares = None if uses_cublas else device  # all groups without cuBLAS can have one stream
        self._graphs: list[torch.cuda.CUDAGraph] = []
        with _CAPTURING:
            torch.cuda.empty_cache()  # torch keeps the pools of dropped graphs, for no use, until the card is full
            shared = [group.stream for group in _LIVING if group._shares == device and not uses_cublas]
            self.stream: torch.cuda.Stream = shared[0] if shared else _unused_stream(device)
            _LIVING.add(self)

    def __call__(self, step: Step) -> Step:
        """Runs `step` once, and returns its replay."""
        with _CAPTURING, torch.cuda.device(self._device), torch.cuda.stream(self.stream):
            torch.cuda.synchronize(self._device)
            step()  # libraries set themselves up in their first call on a stream, which can't be captured
            torch.cuda.synchronize(self._device)
            return self.capture(step)

    def capture(self, step: Step) -> Step:
        """Computes nothing. If it raises, eager work can go on, whereas `torch.cuda.graph` would keep its stream."""
        graph, pool = torch.cuda.CUDAGraph(), torch.cuda.graph_pool_handle()
        self._graphs.append(graph)  # even if its capture fails
        with _CAPTURING, torch.cuda.device(self._device), torch.cuda.stream(self.stream), _without_collecting():
            # It makes tensors for the generator, which a trainer's graph changes.
            with torch.inference_mode(False) if torch.is_inference_mode_enabled() else nullcontext():
                graph.capture_begin(pool, capture_error_mode="thread_local")  # NCCL's threads go on meanwhile
            try:
                output = step()
            except BaseException:
                with suppress(RuntimeError):  # that the capture is broken would hide why
                    _end_capture(graph, pool)
                raise
            _end_capture(graph, pool)
        return _Replay(self, graph, output)


def _end_capture(graph: torch.cuda.CUDAGraph, pool: Any) -> None:
    try:
        graph.capture_end()
    except RuntimeError:
        # torch stops before its clean-up. The generator would refuse every later draw, and the pool would stay.
        index = torch.cuda.current_device()
        generator = torch.cuda.default_generators[index]
        generator.graphsafe_set_state(generator.clone_state())
        with suppress(RuntimeError):  # where it did clean up
            torch._C._cuda_endAllocateToPool(index, pool)
            torch._C._cuda_releasePool(index, pool)
        raise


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
