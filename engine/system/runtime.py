"""Where and how models run, and the settings that speed up a whole process."""

import ctypes
import os
import platform
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from engine.system.errors import SettingError

PRECISIONS = ("auto", "float32", "bfloat16", "float16", "int8")
# What these mean on a CPU, where they run on the compiled kernels.
COMPILED_PRECISIONS = {"auto": "int16", "int8": "int8"}
MAX_THREADS = 512


def home() -> Path:
    """Where Beamscope keeps its own files."""
    return Path(os.environ.get("BEAMSCOPE_HOME") or platformdirs.user_data_dir("beamscope", appauthor=False))


@dataclass(frozen=True)
class Runtime:
    device: str = "auto"
    threads: int | None = None
    precision: str = "auto"

    def __post_init__(self) -> None:
        if self.precision not in PRECISIONS:
            raise SettingError(f"Unknown precision {self.precision!r}. Choose from: {', '.join(PRECISIONS)}.")
        if self.threads is not None and not 1 <= self.threads <= MAX_THREADS:
            raise SettingError(f"The number of threads must be from 1 to {MAX_THREADS}, not {self.threads}.")


# Options of glibc's allocator: see mallopt(3).
_TRIM_THRESHOLD = -1
_TOP_PAD = -2
_MMAP_THRESHOLD = -3
_ARENA_MAX = -8
_MEGABYTE = 2**20


def tune_process(*, one_heap: bool = True, kept_kernels: int = 128) -> None:
    """For an entry point, never a library call, before torch computes anything."""
    # glibc hands large freed blocks back to the system, and each step then pays to fault them in again.
    _call_allocator("mallopt", _TRIM_THRESHOLD, 512 * _MEGABYTE)
    _call_allocator("mallopt", _TOP_PAD, 64 * _MEGABYTE)
    _call_allocator("mallopt", _MMAP_THRESHOLD, 32 * _MEGABYTE)
    if one_heap:  # or each thread keeps freed blocks of its own
        _call_allocator("mallopt", _ARENA_MAX, 1)
    # oneDNN, and torch around it, keep a kernel of half a megabyte for each of the last 1,024 shapes of a product.
    os.environ |= dict.fromkeys(("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"), str(kept_kernels))


def release_freed_memory() -> None:
    """Hands back the freed blocks that the allocator keeps: as many as the largest job so far has needed."""
    _call_allocator("malloc_trim", 0)


def _call_allocator(function: str, *arguments: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        getattr(ctypes.CDLL(None), function)(*arguments)
