"""Where and how models run."""

import os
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
