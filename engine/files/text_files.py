"""Reading bytes, text and lines from files and streams."""

import codecs
import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import webencodings

from engine.files.archives import holder_of, is_packed, open_member, unpack
from engine.files.streams import STANDARD, standard_input
from engine.system.errors import InputError

MAX_TEXT_CHARS = 500_000
MAX_LINE_CHARS = 1_000_000

_CHUNK_BYTES = 2**16
_ENCODING_EXAMPLES = "windows-1252, tis-620, gbk or utf-16le"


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
    pieces = []
    size = 0
    for piece in _with_line_feeds(decode(read_chunks(path), encoding, str(path))):
        pieces.append(piece)
        size += len(piece)
        if size > 2 * limit:  # each CR LF will count as one
            break
    text = "".join(pieces).replace("\r\n", "\n")
    if len(text) > limit:
        raise InputError(
            f"{path} is longer than the limit of {limit:,} characters. Translate it as a file, which has no such limit."
        )
    return text


def read_bytes(path: Path, limit: int) -> bytes:
    """A whole file of at most `limit` bytes."""
    data = bytearray()
    for chunk in read_chunks(path):
        data += chunk
        if len(data) > limit:
            raise InputError(f"{path} is larger than the limit of {limit // 2**20} MiB.")
    return bytes(data)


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
