"""Compressed files, and the limits on what any packed file may unpack to."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import BinaryIO, cast

from engine.system.errors import InputError

PACKED_SUFFIXES = {".gz": "gzip", ".bz2": "bzip2", ".xz": "xz", ".zst": "Zstandard"}
MAX_UNPACKED_BYTES = 32 * 2**30
# Prose packs about 4 to 1, so a ratio stops a file made to fill the memory long before the size limit would.
MAX_PACKING_RATIO = 500
RATIO_FREE_BYTES = 16 * 2**20  # up to here any ratio is allowed

_CHUNK_BYTES = 2**16


def is_packed(path: Path) -> bool:
    return path.suffix.lower() in PACKED_SUFFIXES


def check_unpacked_size(path: Path, size: int, packed_size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**30} GiB. "
            "If that is expected, unpack it first."
        )
    if size > max(RATIO_FREE_BYTES, MAX_PACKING_RATIO * packed_size):
        raise InputError(
            f"{path} unpacks to more than the limit of {MAX_PACKING_RATIO} times its size, which real text "
            "doesn't. If that is expected, unpack it first."
        )


def unpack(packed: BinaryIO, path: Path) -> Iterator[bytes]:
    """Stream what the open file `packed` holds, in the format that `path` names."""
    size = 0
    for chunk in _decompress(packed, path):
        size += len(chunk)
        check_unpacked_size(path, size, packed.tell() if packed.seekable() else size)
        yield chunk


def packing(file: BinaryIO, path: Path) -> AbstractContextManager[BinaryIO]:
    """What to write to, for `file` to get the format that `path` names."""
    return _through_xopen(file, path, "wb") if is_packed(path) else nullcontext(file)


def _decompress(packed: BinaryIO, path: Path) -> Iterator[bytes]:
    try:
        with _through_xopen(packed, path, "rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                yield chunk
    except Exception as error:  # each decompressor has errors of its own, with no common base
        name = PACKED_SUFFIXES[path.suffix.lower()]
        raise InputError(f"{path} is damaged, cut off or not in {name} format: {error}.") from error


def _through_xopen(file: BinaryIO, path: Path, mode: str) -> BinaryIO:
    from xopen import xopen  # it loads every compressor, and most files aren't packed

    # With no thread or helper program working ahead, a limit or a signal stops the work at once.
    return cast(BinaryIO, xopen(file, mode, format=path.suffix.lower()[1:], threads=0))  # type: ignore[call-overload]
