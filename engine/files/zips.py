"""Files inside a zip file, which are named as if it were a folder: `corpus.zip/train.tsv`."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from engine.files.compression import check_unpacked_size
from engine.system.errors import InputError

MAX_MEMBERS = 10_000
WORKBOOK_SUFFIXES = ".xlsx", ".xlsm"
_MOST_LISTED = 20


def holder_of(path: Path) -> Path:
    """The zip file or the workbook that `path` leads into, or else `path`."""
    holders = (parent for parent in path.parents if parent.suffix.lower() in (".zip", *WORKBOOK_SUFFIXES))
    return next(filter(Path.is_file, holders), path)


@contextmanager
def open_zip(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        archive = zipfile.ZipFile(path)
    except FileNotFoundError:
        raise InputError(f"{path} doesn't exist.") from None
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror or error}.") from error
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise InputError(f"{path} is damaged, cut off, encrypted or not a {path.suffix} file.") from error
    with archive:
        if len(archive.infolist()) > MAX_MEMBERS:
            raise InputError(f"{path} holds more than the limit of {MAX_MEMBERS:,} files.")
        yield archive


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
        member = members[path]
        # zipfile stops at the size that is declared, and only of these two does it unpack a little at a time.
        if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{path} is encrypted, or packed in an unusual way. Unpack it first.")
        check_unpacked_size(path, member.file_size, member.compress_size)
        try:
            with archive.open(member) as file:
                yield cast(BinaryIO, file)
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
            raise InputError(f"{path} is damaged or cut off: {error}.") from error
