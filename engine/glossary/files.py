"""A glossary's files: which format a name stands for, and Beamscope's own."""

import json
import os
from collections.abc import Callable
from pathlib import Path

from pydantic import BaseModel

from engine.corpora.spec import CorpusSpec
from engine.files.text_files import read_chunks, replacing, unpacked_suffix
from engine.files.versions import FORMAT_VERSION, MAX_JSON_CHARS, read_stored
from engine.glossary.entries import Kind
from engine.glossary.glossary import Glossary, Languages, codes
from engine.glossary.rows import MAX_ROWS, Row, collect
from engine.glossary.tables import read_table, write_table
from engine.glossary.tbx import read_tbx, write_tbx
from engine.system.errors import InputError, SettingError

OWN_SUFFIX = ".glossary"


class _StoredEntry(BaseModel, extra="forbid"):
    source: str = ""
    target: str = ""
    kind: Kind = "use"
    note: str = ""


class _Stored(BaseModel, extra="forbid"):
    format_version: int
    languages: tuple[str, str]
    entries: list[_StoredEntry]


def read_glossary(spec: CorpusSpec, languages: Languages) -> Glossary:
    path = spec.files[0]
    suffix = unpacked_suffix(path)
    if suffix == OWN_SUFFIX:
        stored = read_stored(path, _Stored, InputError)
        return collect(path, (Row(None, **entry.model_dump()) for entry in stored.entries), stored.languages)
    if suffix in (".tbx", ".tbxm") or (suffix == ".xml" and not _is_tmx(path)):
        return read_tbx(path, languages)
    return read_table(spec, codes(languages))


def write_glossary(glossary: Glossary, path: Path) -> None:
    writers: dict[str, Callable[[Glossary, Path], None]] = {
        OWN_SUFFIX: _write_own,
        ".tsv": write_table,
        ".csv": write_table,
        ".tbx": write_tbx,
    }
    if unpacked_suffix(path) not in writers:
        raise SettingError(f"Can't save a glossary as {path}: its name must end in one of {', '.join(writers)}.")
    writers[unpacked_suffix(path)](glossary, path)


def _write_own(glossary: Glossary, path: Path) -> None:
    """Without a model for each entry, since the window saves it after each edit."""
    entries = [
        {"source": each.source, "target": each.target, "kind": each.kind, "note": each.note} for each in glossary
    ]
    stored = {"format_version": FORMAT_VERSION, "languages": glossary.languages, "entries": entries}
    text = json.dumps(stored, ensure_ascii=False)
    if len(entries) > MAX_ROWS or len(text) >= MAX_JSON_CHARS:
        raise InputError(f"A glossary's limit is {MAX_ROWS:,} entries and {MAX_JSON_CHARS:,} characters.")
    with replacing(path) as temporary, temporary.open("wb") as file:
        file.write(f"{text}\n".encode())
        file.flush()
        os.fsync(file.fileno())  # before it takes the old one's place, or a power cut could leave neither


def _is_tmx(path: Path) -> bool:
    return b"<tmx" in next(read_chunks(path), b"").replace(b"\0", b"")  # UTF-16 has a NUL beside each letter
