"""Telling whether a run's large files are still as they were written."""

import zlib
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel
from safetensors import SafetensorError, safe_open

from engine.files.versions import FORMAT_VERSION, read_json, read_stored, require_version, write_stored
from engine.system.errors import RunError

if TYPE_CHECKING:  # the window starts sooner without it
    import numpy as np

_CHECKSUMS_FILE = "checksums.json"
_ID = "<i4"


class _Checksums(BaseModel):
    format_version: int = FORMAT_VERSION
    crc32: dict[str, int]  # by the file's name


def write_checksums(folder: Path) -> None:
    """Small JSON files may be edited by hand, and show their own damage."""
    files = [file for file in sorted(folder.iterdir()) if file.is_file() and file.suffix != ".json"]
    write_stored(folder / _CHECKSUMS_FILE, _Checksums(crc32={file.name: _crc32(file) for file in files}))


def changed_file(folder: Path, but: str = "") -> str | None:
    """Names the first file that differs from its checksum. It reads them all, unless they were just read."""
    try:
        expected = read_stored(folder / _CHECKSUMS_FILE, _Checksums, RunError).crc32
    except RunError:  # as in a run from before there were any
        return None
    for name, checksum in expected.items():
        try:
            if name != but and _crc32(folder / name) != checksum:
                return f"{folder / name} is damaged: it has changed since it was written."
        except OSError as error:
            return f"{folder / name} can't be read: {error.strerror}."
    return None


def unreadable_file(files: Iterable[Path]) -> str | None:
    """The quick check, of JSON and of safetensors' headers. A newer format is no damage, and is refused."""
    for file in files:
        try:
            if file.suffix == ".safetensors":
                with safe_open(file, "numpy"):
                    continue
            version = read_json(file, RunError).get("format_version")
        except RunError as error:
            return str(error)
        except (SafetensorError, OSError):
            return f"{file} is cut off or damaged." if file.exists() else f"{file} is missing."
        require_version(file, version, error=RunError)
    return None


def read_encoded(stem: Path) -> "tuple[np.ndarray, np.ndarray]":
    """Encoded pairs: all their ids, each source before its target, and their lengths [pair, side]."""
    import numpy as np

    ids, lengths = stem.with_suffix(".ids"), stem.with_suffix(".lengths")
    counts = np.fromfile(lengths, _ID)
    expected = int(counts.sum(dtype=np.int64)) * counts.itemsize
    if len(counts) % 2 or not len(counts) or counts.min() < 1 or ids.stat().st_size != expected:
        raise RunError(
            f"{ids} or {lengths.name} is cut off or damaged: the first has {ids.stat().st_size:,} bytes, "
            f"and the second counts {expected:,}."
        )
    return np.memmap(ids, _ID, "r").view(np.ndarray), counts.reshape(-1, 2)


def _crc32(file: Path) -> int:
    status = file.stat()
    return _crc32_of(file, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(256)
def _crc32_of(file: Path, *version: int) -> int:
    checksum = 0
    with file.open("rb") as stream:
        while block := stream.read(2**20):
            checksum = zlib.crc32(block, checksum)
    return checksum
