"""Writing files and folders so that they appear whole or not at all, and tables that are safe in a spreadsheet."""

import csv
import os
import platform
import re
import secrets
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from engine.files.archives import holder_of, is_packed, packing
from engine.files.streams import STANDARD, is_stream, open_to_write
from engine.files.text_files import unpacked_suffix
from engine.system.errors import BeamscopeError, InputError

PARTIAL = ".partial"
_HOST = f"{zlib.crc32(platform.node().encode()):08x}"
_PARTIAL_FILE = re.compile(r"\.partial-(?:(?P<host>[0-9a-f]{8})-(?P<process>[0-9]{1,9})-)?[0-9a-f]{12}(?:\.|$)")
_NEVER_WRITTEN = ".zip", ".tar", ".tgz", ".7z", ".rar", ".xlsx", ".xls", ".ods"


@contextmanager
def replacing(path: Path, packs: bool = True) -> Iterator[Path]:
    """Yield a plain file to write to, which reaches `path` only if the block succeeds.

    `path` may be a stream, or `-`. If its name asks for compression it gets that, unless `packs` is false.
    """
    with _destination(path) as destination:
        if not (is_stream(path) or (packs and is_packed(path))):
            yield destination
            return
        with tempfile.TemporaryDirectory(prefix="beamscope-") as folder:
            plain = Path(folder, f"output{unpacked_suffix(path)}")
            plain.touch()
            yield plain
            with plain.open("rb") as content, open_to_write(destination) as file, packing(file, path) as sink:
                shutil.copyfileobj(content, sink)


def write_file(path: Path, content: bytes, packs: bool = True) -> None:
    """`replacing`, for content that is at hand."""
    with replacing(path, packs) as temporary:
        temporary.write_bytes(content)


@contextmanager
def writing_lines(path: Path) -> Iterator[Callable[[str], None]]:
    """Yield a function that writes a line. It is as `replacing`, but a stream gets each line at once."""
    is_awaited = is_stream(path)
    with _destination(path) as destination, open_to_write(destination) as file, packing(file, path) as sink:

        def write_line(line: str) -> None:
            sink.write((line + os.linesep).encode(errors="backslashreplace"))
            if is_awaited:
                sink.flush()

        yield write_line


@contextmanager
def _destination(path: Path) -> Iterator[Path]:
    """A stream itself, or a temporary file that will take the file's place."""
    if path.is_dir():
        raise BeamscopeError(f"Can't write {path}: it is a folder. Name a file.")
    if unpacked_suffix(path) in _NEVER_WRITTEN:
        raise BeamscopeError(
            f"Can't write {path}: Beamscope makes no archives or workbooks. "
            "End the name in .gz to compress the output, or in .csv for a table."
        )
    try:
        with nullcontext(path) if is_stream(path) else _temporary_for(path) as destination:
            yield destination
    except BrokenPipeError:
        raise  # The reader of a pipe has left, as `head` does; that is for the command to judge.
    except OSError as error:
        raise BeamscopeError(f"Can't write {path}: {error.strerror or error}.") from error


@contextmanager
def _temporary_for(path: Path) -> Iterator[Path]:
    target = path.resolve()
    _clear_partial_files(target.parent)
    temporary = target.with_name(f".partial-{_HOST}-{os.getpid()}-{secrets.token_hex(6)}{path.suffix}")
    try:
        # Made before the work starts, so that a folder that can't be written to fails early.
        temporary.touch(exist_ok=False)
        if target.exists():
            # Before writing: private text stays private, and a read-only file refuses the write.
            shutil.copymode(target, temporary)
        yield temporary
        sync(temporary)  # or a power cut could leave an empty file in the earlier one's place
        temporary.replace(target)
        sync(target.parent)
    finally:
        temporary.unlink(missing_ok=True)


def _clear_partial_files(folder: Path) -> None:
    """Those of killed processes. Whether one on another computer still runs can't be known."""
    with suppress(OSError):
        for found in filter(None, (_PARTIAL_FILE.match(each.name) for each in folder.glob(".partial-*"))):
            import psutil  # slow to load, and seldom needed

            if not found["host"] or (found["host"] == _HOST and not psutil.pid_exists(int(found["process"]))):
                (folder / found.string).unlink(missing_ok=True)


def refuse_existing(path: Path) -> None:
    if is_stream(path):
        raise BeamscopeError(f"This writes a folder, which can't go to the stream {path}. Name a new folder.")
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise BeamscopeError(f"{path} already exists, and is never overwritten. Choose another name.")


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A temporary folder that becomes `path` once it is whole."""
    refuse_existing(path)
    path = path.resolve()
    temporary = _partial_name(path)
    try:
        temporary.mkdir(parents=True)
        yield temporary
        # On the disk before the rename, or a power cut could leave a whole-looking folder of empty files.
        for file in filter(Path.is_file, temporary.rglob("*")):
            sync(file)
        if path.exists():
            path.rmdir()
        temporary.rename(path)
        sync(path.parent)
    except OSError as cause:
        raise BeamscopeError(f"Can't write {path}: {cause.strerror or cause}.") from cause
    finally:
        shutil.rmtree(temporary, ignore_errors=True)


def remove_folder(path: Path) -> None:
    """Readers see the folder whole or not at all."""
    hidden = path.rename(_partial_name(path))
    shutil.rmtree(hidden, ignore_errors=True)


def _partial_name(path: Path) -> Path:
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}{PARTIAL}")


def sync(path: Path) -> None:
    """Puts a file, or a folder's list of names, on the disk."""
    # Windows opens no folder, and some file systems sync none.
    with suppress(OSError) if path.is_dir() else nullcontext():
        descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def refuse_overwriting(source: Path, output: Path) -> None:
    # Where the system has these names, they lead to the files that the shell has redirected.
    read = Path("/dev/stdin") if source == STANDARD else holder_of(source)
    written = Path("/dev/stdout") if output == STANDARD else output
    if read.is_file() and written.is_file() and read.samefile(written):
        raise InputError(f"{written} is the input too, and would be lost. Choose another name for the output.")


def csv_cell(text: str) -> str:
    """Keep a spreadsheet from running `text` as a formula."""
    is_formula = text.startswith(("\t", "\r")) or text.lstrip().startswith(tuple("=+-@＝＋－＠"))
    return f"'{text}" if is_formula or (text.startswith("'") and csv_cell(text.lstrip("'")).startswith("'")) else text


def uncovered_cell(cell: str) -> str:
    """The text that `csv_cell` was given."""
    return cell[1:] if cell.startswith("'") and csv_cell(cell[1:]) == cell else cell


def write_csv(path: Path, header: Iterable[str], rows: Iterable[Iterable[object]], delimiter: str = ",") -> None:
    """Write a table for spreadsheets. Excel needs the byte order mark to read it as UTF-8."""
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerow(map(csv_cell, header))
        writer.writerows([csv_cell(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
