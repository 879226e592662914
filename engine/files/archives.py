"""Compressed files and zip files, and the limits on what they may unpack to.

A file inside a zip file is named as if that were a folder: `corpus.zip/train.tsv`.
"""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO, cast

from engine.system.errors import InputError

PACKED_SUFFIXES = {".gz": "gzip", ".bz2": "bzip2", ".xz": "xz", ".zst": "Zstandard"}
MAX_UNPACKED_BYTES = 32 * 2**30
# Prose packs about 4 to 1, so a ratio stops a file made to fill the memory long before the size limit would.
MAX_PACKING_RATIO = 500
RATIO_FREE_BYTES = 16 * 2**20  # up to here any ratio is allowed
MAX_MEMBERS = 10_000
WORKBOOK_SUFFIXES = ".xlsx", ".xlsm"

_CHUNK_BYTES = 2**16
_MOST_LISTED = 20


def is_packed(path: Path) -> bool:
    return path.suffix.lower() in PACKED_SUFFIXES


def check_unpacked_size(path: Path | str, size: int, packed_size: int) -> None:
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


def holder_of(path: Path) -> Path:
    """The zip file or the workbook that `path` leads into, or else `path`."""
    holders = (parent for parent in path.parents if parent.suffix.lower() in (".zip", *WORKBOOK_SUFFIXES))
    return next(filter(Path.is_file, holders), path)


def open_zip(source: Path | BinaryIO, kind: str = "") -> zipfile.ZipFile:
    """`kind` is the suffix of what a stream should hold. Messages call a stream "It"."""
    name, kind = (source, source.suffix) if isinstance(source, Path) else ("It", kind)
    try:
        archive = zipfile.ZipFile(source)
    except FileNotFoundError:
        raise InputError(f"{name} doesn't exist.") from None
    except OSError as error:
        raise InputError(f"{name} can't be read: {error.strerror or error}.") from error
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise InputError(f"{name} is empty, damaged, cut off, encrypted or not a {kind} file.") from error
    if len(archive.infolist()) > MAX_MEMBERS:
        archive.close()
        raise InputError(f"{name} holds more than the limit of {MAX_MEMBERS:,} files.")
    return archive


def member_names(archive: zipfile.ZipFile) -> list[str]:
    """Without the folders, and the hidden files that macOS adds."""
    files = (member.filename for member in archive.infolist() if not member.is_dir())
    return [name for name in files if not Path(name).name.startswith(".") and not name.startswith(("__MACOSX", "/"))]


def listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(names[:_MOST_LISTED]) + more


@contextmanager
def open_member(path: Path) -> Iterator[BinaryIO]:
    holder = holder_of(path)
    with open_zip(holder) as archive:
        members = {holder / member.filename: member for member in archive.infolist() if not member.is_dir()}
        if path not in members:
            raise InputError(f"{path} doesn't exist. {holder.name} holds {listed(member_names(archive)) or 'nothing'}.")
        check_unpacked_size(path, members[path].file_size, members[path].compress_size)
        with unzipped(archive, members[path], path) as file:
            yield file


@contextmanager
def unzipped(archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: Path | str) -> Iterator[BinaryIO]:
    """`name` is for messages."""
    # zipfile stops at the size that is declared, and only of these two does it unpack a little at a time.
    if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f"{name} is encrypted, or packed in an unusual way. Unpack it, or save it without a password.")
    try:
        with archive.open(member) as file:
            yield cast(BinaryIO, file)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError) as error:
        raise InputError(f"{name} is damaged or cut off: {error}.") from error
