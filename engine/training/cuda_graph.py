"""Replaying an update as one CUDA graph, and compiling its layers with `torch.compile`."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from typing import Any

import torch

from engine.backends.cuda.capture import GraphGroup, Step
from engine.runs.settings import Settings

_RESERVE = 8  # one part in so many of the card's free memory is left for validation
# Compiling takes about 25 s and saves about 40%, so it pays from a minute or two of updates on.
_WORTH_COMPILING = 2e15  # parameters × tokens
_MINUTES_WORTH_COMPILING = 3


class UpdateGraph:
    """The first update runs eagerly, and is a real one. The same work is then captured, which computes nothing."""

    def __init__(self, device: torch.device) -> None:
        self._device = torch.device("cuda", torch.cuda.current_device() if device.index is None else device.index)
        self._group = GraphGroup(self._device)  # which keeps validation's graphs off its stream
        self._replay: Step | None = None

    @property
    def is_captured(self) -> bool:
        return self._replay is not None

    @contextmanager
    def warming_up(self) -> Iterator[None]:
        """On the capture's stream, since libraries set themselves up at their first call on each stream.

        A graph keeps its memory for good. So a share is held back here, and a pass that needs it is cut in two.
        """
        torch.cuda.synchronize(self._device)
        size = torch.cuda.mem_get_info(self._device)[0] // _RESERVE
        reserve = torch.cuda.caching_allocator_alloc(size, self._device)
        try:
            with torch.cuda.stream(self._group.stream):
                yield
        finally:
            torch.cuda.caching_allocator_delete(reserve)
        torch.cuda.synchronize(self._device)

    def capture(self, work: Callable[[], None]) -> None:
        """If this raises, eager work can go on."""
        torch.cuda.empty_cache()  # the graph's own pool can't use what the warm-up left cached
        try:
            self._replay = self._group.capture(work)
        except Exception:
            self._group = GraphGroup(self._device)  # the old one holds the failed graph's memory
            raise

    def replay(self) -> None:
        """Its random numbers start from the generator's seed of now, as an eager update's would."""
        assert self._replay is not None
        self._replay()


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
