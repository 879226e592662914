"""Replaying an update as one CUDA graph, and compiling its layers with `torch.compile`."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from typing import Any

import torch

from engine.runs.settings import Settings

_RESERVE = 8  # one part in so many of the card's free memory is left for validation
# Compiling takes about 25 s and saves about 40%, so it pays from a minute or two of updates on.
_WORTH_COMPILING = 2e15  # parameters × tokens
_MINUTES_WORTH_COMPILING = 3


class UpdateGraph:
    """The first update runs eagerly, and is a real one. The same work is then captured, which computes nothing."""

    def __init__(self, device: torch.device) -> None:
        self._device = torch.cuda.current_device() if device.index is None else device.index
        self._stream = torch.cuda.Stream(self._device)
        self._graph: torch.cuda.CUDAGraph | None = None

    @property
    def is_captured(self) -> bool:
        return self._graph is not None

    @contextmanager
    def warming_up(self) -> Iterator[None]:
        """On the capture's stream, since libraries set themselves up at their first call on each stream.

        A graph keeps its memory for good. So a share is held back here, and a pass that needs it is cut in two.
        """
        torch.cuda.synchronize(self._device)
        size = torch.cuda.mem_get_info(self._device)[0] // _RESERVE
        reserve = torch.cuda.caching_allocator_alloc(size, self._device)
        try:
            with torch.cuda.stream(self._stream):
                yield
        finally:
            torch.cuda.caching_allocator_delete(reserve)
        torch.cuda.synchronize(self._device)

    def capture(self, work: Callable[[], None]) -> None:
        """If this raises, eager work can go on. `torch.cuda.graph` would leave the stream current and capturing."""
        generator = torch.cuda.default_generators[self._device]
        untouched = generator.clone_state()
        pool = torch.cuda.graph_pool_handle()
        graph = torch.cuda.CUDAGraph()
        torch.cuda.empty_cache()  # the graph's own pool can't use what the warm-up left cached
        try:
            with torch.cuda.stream(self._stream):
                graph.capture_begin(pool, capture_error_mode="thread_local")  # NCCL's threads go on meanwhile
                try:
                    work()
                except BaseException:
                    with suppress(RuntimeError):  # that the capture is broken would hide why
                        graph.capture_end()
                    raise
                graph.capture_end()
        except Exception:
            # A failed `capture_end` returns before its clean-up. The generator would refuse every later draw,
            # and the allocator would keep the pool.
            generator.graphsafe_set_state(untouched)
            with suppress(RuntimeError):
                graph.reset()
            with suppress(RuntimeError):  # where it did clean up
                torch._C._cuda_endAllocateToPool(self._device, pool)
                torch._C._cuda_releasePool(self._device, pool)
            # Dropping a graph may free cuBLAS's workspace for its stream, so a later try takes another.
            self._stream = torch.cuda.Stream(self._device)
            raise
        self._graph = graph

    def replay(self) -> None:
        """Its random numbers start from the generator's seed of now, as an eager update's would."""
        assert self._graph is not None
        self._graph.replay()


def should_compile(settings: Settings, parameters: int, tokens_an_epoch: int) -> bool:
    if settings.compile_layers != "auto":
        return settings.compile_layers == "on"
    # Triton builds its launchers with a C compiler, which its Windows package brings along.
    has_compiler = find_spec("triton") and (sys.platform == "win32" or any(map(shutil.which, ("gcc", "clang"))))
    limits = (
        settings.steps and settings.steps * settings.batch_tokens * parameters / _WORTH_COMPILING,
        settings.epochs and settings.epochs * tokens_an_epoch * parameters / _WORTH_COMPILING,
        settings.minutes and settings.minutes / _MINUTES_WORTH_COMPILING,
    )
    return bool(has_compiler) and min(filter(None, limits)) >= 1


@cache
def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """One layer's code serves them all, so this takes seconds and not minutes."""
    return torch.compile(function, dynamic=False)
