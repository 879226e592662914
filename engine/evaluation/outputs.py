"""Translations that another system has made."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from engine.files.streams import STANDARD
from engine.files.text_files import read_lines


@dataclass(frozen=True)
class Output:
    """A line for each sentence of a test set. `evaluate` takes it in the place of a translator."""

    name: str
    lines: Sequence[str] = field(repr=False)
    file: Path | None = None

    @classmethod
    def read(cls, path: Path | str, encoding: str = "utf-8", name: str | None = None) -> "Output":
        lines = tuple(read_lines(Path(path), encoding))
        if Path(path) == STANDARD:
            return cls(name or "standard input", lines)
        return cls(name or str(path), lines, Path(path).absolute())
