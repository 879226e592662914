"""Telling a document from a text file, and opening it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from engine.documents.formats import FORMATS, format_class, format_name
from engine.documents.formats.base import MAX_DOCUMENT_BYTES, Format
from engine.files.text_files import read_chunks
from engine.system.errors import InputError, SettingError

TEXT = "text"  # in the place of a format's name: line by line

_PDF = b"%PDF-"
_ZIP = b"PK\x03\x04"
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"  # holds an old Office file, or an encrypted new one
_ENCRYPTED_PART = "EncryptedPackage".encode("utf-16le")


@dataclass(frozen=True)
class Document:
    path: Path
    content: Format
    data: bytes


def chosen_format(source: Path | None, output: Path | None, name: str | None = None) -> str | None:
    """The format that `name` spells, else the one that both files' extensions have. None for a text file."""
    if name is not None:
        return None if name.lower() == TEXT else _spelled(name)
    if source is None or output is None or format_name(source) != format_name(output):
        return None
    return format_name(source)


def open_document(path: Path, name: str | None = None, encoding: str = "utf-8") -> Document:
    """`name` is the format's, for a file whose extension doesn't tell it."""
    data = _read(path)
    _refuse_unreadable(path, data)
    name = _spelled(name) if name else format_name(path)
    if name is None:
        raise InputError(f"{path} doesn't have the extension of a document. The formats are {', '.join(FORMATS)}.")
    with naming(path):
        return Document(path, format_class(name)(data, encoding), data)


def require_text(path: Path) -> None:
    """Refuses a well-known kind of file that has no lines to read. A pipe can't be looked into."""
    if not path.is_file():
        return
    with path.open("rb") as file:
        start = file.read(len(_COMPOUND_FILE))
        _refuse_unreadable(path, start + file.read(MAX_DOCUMENT_BYTES) if start == _COMPOUND_FILE else start)
    if start.startswith(_ZIP):
        raise InputError(
            f"{path} is a Word document or another ZIP archive, not a text file. "
            "To translate a Word document, let the names of the input and the output both end in .docx."
        )


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Puts the file's name before what a format says of it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _spelled(name: str) -> str:
    """A format goes by its name, and by any of its extensions."""
    found = name.lower() if name.lower() in FORMATS else format_name(Path(f"file.{name.removeprefix('.')}"))
    if found is None:
        raise SettingError(f"Unknown format {name!r}. The formats are {', '.join(FORMATS)} and {TEXT}.")
    return found


def _read(path: Path) -> bytes:
    data = bytearray()
    for chunk in read_chunks(path):
        data += chunk
        if len(data) > MAX_DOCUMENT_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_DOCUMENT_BYTES // 2**20} MiB for a document.")
    return bytes(data)


def _refuse_unreadable(path: Path, data: bytes) -> None:
    if data.startswith(_PDF):
        raise InputError(f"{path} is a PDF, which can't be translated. Use the document that it was made from.")
    if data.startswith(_COMPOUND_FILE) and _ENCRYPTED_PART in data:
        raise InputError(f"{path} is encrypted. Save a copy without its password, and translate that.")
    if data.startswith(_COMPOUND_FILE):
        raise InputError(f"{path} is an old .doc or another old Office file, or is encrypted. Save it as .docx.")
