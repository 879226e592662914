"""Whether this computer has room for a model."""

import shutil
from pathlib import Path

import psutil

from engine.system.errors import ModelError

_PROGRAM_MEGABYTES = 500
_COPIES = 2  # the float32 weights, and at most as much again for the tuned ones


def memory_megabytes(stored_megabytes: float, bits: int) -> float:
    """About what Beamscope needs with such a model open. `bits` are those of each stored weight."""
    return _PROGRAM_MEGABYTES + _COPIES * stored_megabytes * 32 / bits


def fits_memory(megabytes: float) -> bool:
    return megabytes <= _installed_megabytes()


def require_memory(name: str, megabytes: float) -> None:
    if not fits_memory(megabytes):
        raise ModelError(
            f"{name} needs about {size_in_words(megabytes)} of memory, and this computer has "
            f"{size_in_words(_installed_megabytes())}, so it wasn't downloaded. Choose a smaller model."
        )


def require_disk(name: str, megabytes: float, folder: Path) -> None:
    free = shutil.disk_usage(folder).free / 1e6
    if megabytes > free:
        raise ModelError(
            f"{name} needs {size_in_words(megabytes)} on the disk, and {folder} has {size_in_words(free)} free, "
            "so it wasn't downloaded. Free some space, or set HF_HOME to a folder on another disk."
        )


def size_in_words(megabytes: float) -> str:
    return f"{megabytes / 1000:,.1f} GB" if megabytes >= 1000 else f"{megabytes:.0f} MB"


def _installed_megabytes() -> float:
    return psutil.virtual_memory().total / 1e6
