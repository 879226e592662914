"""Where a translated file may go: under a name that tells its format, and never over a person's work.

A file is known to be the model's alone by a digest, which is noted in Beamscope's folder when the file is written.
"""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from engine.files.streams import is_stream
from engine.files.text_files import unpacked_suffix
from engine.files.writing import refuse_overwriting, writing_lines
from engine.formats import FORMATS, format_class, format_name
from engine.formats.opening import Document, is_binary_name, kind_of, naming, open_document
from engine.system.errors import InputError, SettingError
from engine.system.runtime import home
from engine.text.languages import label_fits

_HOW_TO_REPLACE = "Choose another name, or replace it with `overwrite=True`."


def require_fitting_name(source: Path | None, output: Path | None, name: str | None) -> None:
    """`name` is the format that is written, or None for lines of text. Markdown and text may swap their names."""
    if output is None:
        return
    suffix = unpacked_suffix(output)
    if source and suffix == unpacked_suffix(source):
        return
    promised = kind_of(output) or ("plain text" if suffix == ".txt" else None)
    written = FORMATS[name].title if name else "plain text"
    if name == "docx" == format_name(output) and source and format_name(source):
        promised, written = suffix, unpacked_suffix(source)  # Word refuses a template under a document's name
    is_text = name is None and not format_name(output) and not is_binary_name(output)
    if promised not in (None, written) and not is_text and {promised, written} != {"Markdown", "plain text"}:
        advice = "Give the output the input's extension." if source else "Name the input's format with `format=…`."
        raise SettingError(
            f"The translation is {written}, and {output} would be {promised}. Beamscope converts no formats. {advice}"
        )


def with_earlier_work(document: Document, output: Path, overwrite: bool, language: str = "") -> Document:
    """The document, with the translations of an existing `output` merged in. If they can't be, it is refused."""
    refuse_overwriting(document.path, output)
    require_fitting_name(document.path, output, document.format)
    if overwrite or is_stream(output) or not output.is_file():
        return document
    if not document.content.can_merge:
        if output.read_bytes() != document.data:
            refuse_replacing(output)
        return document
    try:
        earlier = open_document(output, document.format, document.encoding).content
    except InputError as error:
        raise InputError(f"{error} So it can't be merged. {_HOW_TO_REPLACE}") from error
    units = earlier.units()
    if _is_unedited(output) and not any(unit.confirmed for unit in units):
        return document
    if earlier.language and not label_fits(earlier.language, language):
        refuse_replacing(output, f"it is in {earlier.language}, not {language}")
        return document
    with naming(output):
        data = document.content.merged(earlier)
        return replace(document, content=format_class(document.format)(data, document.encoding), is_merged=True)


def refuse_replacing(path: Path, reason: str = "it may hold a person's work") -> None:
    if not is_stream(path) and path.is_file() and path.stat().st_size and not _is_unedited(path):
        raise InputError(f"{path} already exists, and {reason}. {_HOW_TO_REPLACE}")


@contextmanager
def writing_text(path: Path, overwrite: bool) -> Iterator[Callable[[str], None]]:
    """Yields a function that writes a line of a translation.

    Scripts reuse the names of text files, so only one that is known to hold a person's work is refused.
    """
    if not overwrite and _note_of(path).is_file():
        refuse_replacing(path, "it was edited after it was translated")
    with writing_lines(path) as write_line:
        yield write_line
    note_as_unedited(path)


def note_as_unedited(path: Path) -> None:
    """So that translating again may replace it."""
    with suppress(OSError):
        if not is_stream(path):
            _write_note(path, _digest(path))


def note_as_edited(path: Path) -> None:
    with suppress(OSError):
        _write_note(path, b"")


def _write_note(path: Path, digest: bytes) -> None:
    _note_of(path).parent.mkdir(parents=True, exist_ok=True)
    _note_of(path).write_bytes(digest)


def _is_unedited(path: Path) -> bool:
    return _note_of(path).is_file() and _note_of(path).read_bytes() == _digest(path)


def _note_of(path: Path) -> Path:
    return home() / "outputs" / hashlib.sha256(bytes(path.resolve())).hexdigest()[:32]


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
