"""Reading text from files and streams, and writing files without harming earlier ones."""

import codecs
import csv
import io
import os
import platform
import re
import secrets
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import webencodings

from engine.files.archives import holder_of, is_packed, open_member, packing, unpack
from engine.files.streams import STANDARD, is_stream, open_to_write, standard_input
from engine.system.errors import BeamscopeError, InputError

MAX_TEXT_CHARS = 500_000
MAX_LINE_CHARS = 1_000_000

_CHUNK_BYTES = 2**16
_ENCODING_EXAMPLES = "windows-1252, tis-620, gbk or utf-16le"
_HOST = f"{zlib.crc32(platform.node().encode()):08x}"
_PARTIAL = re.compile(r"\.partial-(?:(?P<host>[0-9a-f]{8})-(?P<process>[0-9]{1,9})-)?[0-9a-f]{12}(?:\.|$)")
_NEVER_WRITTEN = ".zip", ".tar", ".tgz", ".7z", ".rar", ".xlsx", ".xls", ".ods"


def read_lines(source: Path | BinaryIO, encoding: str = "utf-8") -> Iterator[str]:
    """Stream the lines of a file or a byte stream. LF and CR LF end a line, and CR does where there is no LF."""
    name = _name_of(source)
    return split_lines(decode(read_chunks(source), encoding, name), name)


def split_lines(pieces: Iterable[str], name: str) -> Iterator[str]:
    """`name` is for messages."""
    unfinished = ""
    lines_read = 0
    for text in _with_line_feeds(iter(pieces)):
        lines = (unfinished + text).replace("\r\n", "\n").split("\n")
        # A piece is far shorter than the limit, so only a line carried over can pass it.
        if len(lines[0].removesuffix("\r")) > MAX_LINE_CHARS:
            raise InputError(
                f"{name}: line {lines_read + 1:,} is longer than the limit of {MAX_LINE_CHARS:,} characters. "
                "Put each sentence or paragraph on a line of its own."
            )
        unfinished = lines.pop()
        lines_read += len(lines)
        yield from lines
    if unfinished:
        yield unfinished


def _with_line_feeds(pieces: Iterator[str]) -> Iterator[str]:
    """Classic Mac OS ended lines with CR, and Excel still offers to. Beside any LF, a lone CR is part of its line."""
    held: list[str] = []
    size = 0
    for text in pieces:
        held.append(text)
        size += len(text)
        if "\n" in text:
            yield from chain(held, pieces)
            return
        if size > MAX_LINE_CHARS + 1:
            break
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    yield from map(newlines.decode, chain(held, pieces))
    yield newlines.decode("", final=True)


def read_text(path: Path, encoding: str = "utf-8", limit: int = MAX_TEXT_CHARS) -> str:
    """Read a whole file of at most `limit` characters, with LF line ends."""
    text = ""
    for piece in _with_line_feeds(decode(read_chunks(path), encoding, str(path))):
        # The CR of a line end may have come with the previous piece.
        text = text[:-1] + (text[-1:] + piece).replace("\r\n", "\n")
        if len(text) > limit:
            raise InputError(
                f"{path} is longer than the limit of {limit:,} characters. "
                "Translate it as a file, which has no such limit."
            )
    return text


def unpacked_suffix(path: Path) -> str:
    """The suffix that tells a file's format, in lower case: `.tsv` for `pairs.tsv` and for `pairs.TSV.gz`."""
    return Path(path.stem if is_packed(path) else path.name).suffix.lower()


def read_chunks(source: Path | BinaryIO) -> Iterator[bytes]:
    """Stream the bytes of a byte stream or a file, which may be compressed, inside a zip file, or `-`."""
    name = _name_of(source)
    try:
        if not isinstance(source, Path):
            yield from _chunks(source)
        elif source == STANDARD:
            yield from _chunks(standard_input())
        elif source.is_dir():
            raise InputError(f"{name} is a folder. Name a file inside it.")
        else:
            with source.open("rb") if holder_of(source) == source else open_member(source) as file:
                yield from unpack(file, source) if is_packed(source) else _chunks(file)
    except FileNotFoundError:
        raise InputError(f"{name} doesn't exist.") from None
    except OSError as error:
        raise InputError(f"{name} can't be read: {error.strerror or error}.") from error


def _name_of(source: Path | BinaryIO) -> str:
    return str(source) if isinstance(source, Path) and source != STANDARD else "The input"


def _chunks(stream: BinaryIO) -> Iterator[bytes]:
    # read1 returns what has arrived, so a line typed into a pipe is answered at once.
    return iter(partial(getattr(stream, "read1", stream.read), _CHUNK_BYTES), b"")


def decode(chunks: Iterable[bytes], encoding: str, name: str) -> Iterator[str]:
    """Turn bytes into text. A byte order mark overrides `encoding`; `name` is for messages."""
    line = 1
    try:
        pieces, _ = webencodings.iter_decode(chunks, find_encoding(encoding), errors="strict")
        for text in pieces:
            if "\0" in text:
                raise InputError(
                    f"{name} holds NUL bytes, so it isn't plain text. Save it as UTF-8 text or, if it is "
                    "UTF-16 without a byte order mark, try `encoding=utf-16le` or utf-16be."
                )
            line += text.count("\n")
            yield text
    except UnicodeDecodeError as error:
        line += error.object.count(b"\n", 0, error.start)
        raise InputError(
            f"{name} can't be read as {encoding} text (line {line:,}). "
            f"Name its encoding with `encoding=…`, such as {_ENCODING_EXAMPLES}, or save it as UTF-8."
        ) from error


def find_encoding(label: str) -> webencodings.Encoding:
    # Python's spellings (latin-1, utf_8) are as common as the web's.
    with suppress(LookupError, ValueError):
        found = webencodings.lookup(label) or webencodings.lookup(codecs.lookup(label).name)
        if found:
            return found
    raise InputError(f"Unknown encoding {label!r}. Give `encoding=…` a name like utf-8, {_ENCODING_EXAMPLES}.")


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
        for found in filter(None, (_PARTIAL.match(each.name) for each in folder.glob(".partial-*"))):
            import psutil  # slow to load, and seldom needed

            if not found["host"] or (found["host"] == _HOST and not psutil.pid_exists(int(found["process"]))):
                (folder / found.string).unlink(missing_ok=True)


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
