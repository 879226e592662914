"""Telling a document from a text file, and from a kind of file that can't be translated, and opening it."""

import io
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from engine.files.archives import open_zip
from engine.files.streams import is_pipe
from engine.files.text_files import read_bytes, read_chunks, unpacked_suffix
from engine.formats import FORMATS, format_class, format_name
from engine.formats.base import MAX_DOCUMENT_BYTES, Format
from engine.system.errors import InputError, SettingError

TEXT = "text"  # in the place of a format's name: line by line

# Files whose keys and syntax would be translated with their text, if they were read line by line.
_STRUCTURED = {
    "JSON": ".json .jsonc .json5 .jsonl .ndjson .arb .ipynb .xcstrings",
    "XML": ".xml .resx .resw .plist .stringsdict .svg .dita .ttml .dfxp .tmx .tbx .ts .fodt",
    "YAML": ".yaml .yml",
    "TOML": ".toml",
    "INI": ".ini .cfg",
    "CSV": ".csv",
    "Java properties": ".properties",
    "Apple strings": ".strings",
    "Fluent": ".ftl",
    "SubStation Alpha": ".ass .ssa",
    "RTF": ".rtf",
    "LaTeX": ".tex",
    "reStructuredText": ".rst",
    "AsciiDoc": ".adoc",
}
_BINARY = {
    "PDF": ".pdf",
    "old Word": ".doc",
    "PowerPoint": ".pptx .pptm .potx .ppsx",
    "Excel": ".xlsx .xlsm .xltx",
    "OpenDocument": ".odt .ott .ods .odp",
    "EPUB": ".epub",
}
# What stands near the start of such a zip file, whatever it is called.
_ZIP_SIGNS = {"EPUB": b"application/epub+zip", "OpenDocument": b"application/vnd.oasis.opendocument"}
_ZIP_PARTS = {"ppt/presentation.xml": "PowerPoint", "xl/workbook.xml": "Excel", "word/document.xml": "Word"}
_TEXT_STARTS = {b"<?xml": "XML", b"{\\rtf": "RTF"}
_PDF = b"%PDF-"
_ZIP = b"PK\x03\x04"
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"  # holds an old Office file, or an encrypted new one
_ENCRYPTED_PART = "EncryptedPackage".encode("utf-16le")


@dataclass(frozen=True)
class Document:
    path: Path
    content: Format
    data: bytes
    format: str
    encoding: str
    is_merged: bool = False  # `content` has the translations of an earlier output too

    @classmethod
    def of(cls, path: Path, data: bytes, name: str, encoding: str) -> "Document":
        """`data` is what the file at `path` holds, or held."""
        content = format_class(name)(data, encoding)
        content.path = path
        return cls(path, content, data, name, encoding)


def chosen_format(source: Path | None, name: str | None = None) -> str | None:
    """The format that `name` spells, else that of the extension. None for a text file; any other file is refused."""
    found = _spelled(name) if name else format_name(source) if source else None
    if found is None and source is not None:
        require_text(source, is_asked=name is not None)
    return found


def open_document(path: Path, name: str | None = None, encoding: str = "utf-8") -> Document:
    """`name` is the format's, for a file whose extension doesn't tell it."""
    data = read_bytes(path, MAX_DOCUMENT_BYTES)
    name = chosen_format(path, name)
    _refuse_binary(path, data, is_word=name == "docx")
    if name is None:
        raise InputError(f"{path} doesn't have the extension of a document. The formats are {', '.join(FORMATS)}.")
    with naming(path):
        return Document.of(path, data, name, encoding)


def require_text(path: Path, is_asked: bool = False) -> None:
    """Refuses a file that has no lines to read and, unless text `is_asked`, one that has a syntax of its own."""
    start = b"" if is_pipe(path) else next(read_chunks(path), b"")  # a pipe can't be looked into
    if start.startswith((_PDF, _ZIP, _COMPOUND_FILE)):
        _refuse_binary(path, read_bytes(path, MAX_DOCUMENT_BYTES))
    by_start = (kind for sign, kind in _TEXT_STARTS.items() if start.removeprefix(BOM_UTF8).startswith(sign))
    if not is_asked and (kind := _kind_in(_STRUCTURED, path) or next(by_start, None)):
        raise InputError(
            f"{_unsupported(path, kind)} To translate each line as it stands, syntax and all, use `format=text`."
        )


def kind_of(path: Path) -> str | None:
    """What people call a file with this extension, if it is a well-known one and not plain text."""
    name = format_name(path)
    return FORMATS[name].title if name else _kind_in(_STRUCTURED | _BINARY, path)


def is_binary_name(path: Path) -> bool:
    return _kind_in(_BINARY, path) is not None


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Puts the file's name before what a format says of it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _kind_in(kinds: Mapping[str, str], path: Path) -> str | None:
    return next((kind for kind, suffixes in kinds.items() if unpacked_suffix(path) in suffixes.split()), None)


def _unsupported(path: Path, kind: str) -> str:
    return f"{path} is in {kind} format, which Beamscope doesn't translate. Make XLIFF of it, as a CAT tool does."


def _spelled(name: str) -> str | None:
    """A format goes by its name, and by any of its extensions."""
    if name.lower() == TEXT:
        return None
    found = name.lower() if name.lower() in FORMATS else format_name(Path(f"file.{name.removeprefix('.')}"))
    if found is None:
        raise SettingError(f"Unknown format {name!r}. The formats are {', '.join(FORMATS)} and {TEXT}.")
    return found


def _refuse_binary(path: Path, data: bytes, is_word: bool = False) -> None:
    """By what the file is, whatever its name says."""
    if data.startswith(_PDF):
        raise InputError(f"{path} is a PDF, which can't be translated. Use the document that it was made from.")
    if data.startswith(_COMPOUND_FILE) and _ENCRYPTED_PART in data:
        raise InputError(f"{path} is encrypted. Save a copy without its password, and translate that.")
    if data.startswith(_COMPOUND_FILE):
        raise InputError(f"{path} is an old .doc or another old Office file, or is encrypted. Save it as .docx.")
    if not data.startswith(_ZIP):
        return
    kinds = [kind for kind, sign in _ZIP_SIGNS.items() if sign in data[:200]]
    with suppress(InputError), open_zip(io.BytesIO(data)) as archive:
        kinds += (_ZIP_PARTS[part] for part in archive.namelist() if part in _ZIP_PARTS)
    if kinds and kinds[0] != "Word":
        raise InputError(_unsupported(path, kinds[0]))
    if kinds and not is_word:
        raise InputError(f"{path} is a Word document, not a text file. End its name in .docx.")
    if not is_word:
        raise InputError(_unsupported(path, _kind_in(_BINARY, path) or "ZIP"))
