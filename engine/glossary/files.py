"""A glossary's files: its own format, OmegaT's, DeepL's, and tables, whose header may name a `kind` and a `note`."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any
from unicodedata import normalize

from pydantic import BaseModel

from engine.corpora.labels import language_of, meaning_of
from engine.corpora.reading import CorpusReport, read_records
from engine.corpora.spec import CorpusSpec, Record
from engine.files.streams import is_pipe
from engine.files.text_files import read_chunks, read_lines, unpacked_suffix
from engine.files.versions import FORMAT_VERSION, MAX_JSON_CHARS, read_stored
from engine.files.writing import uncovered_cell, write_csv, write_file
from engine.glossary.entries import (
    MAX_ROWS,
    Contents,
    EntryRow,
    GlossaryEntry,
    Kind,
    Languages,
    Problem,
    codes,
    collect,
    limited,
)
from engine.glossary.tbx import read_tbx, write_tbx
from engine.system.errors import Ambiguous, InputError, SettingError, word_options
from engine.text.languages import is_one_language

OWN_SUFFIX = ".glossary"

_LINES_LOOKED_AT = 20
_OWN_HEADER = re.compile(r"source\W+target\W+kind\W+note\W*")
_OMEGAT_HEADER = "# Glossary in tab-separated format"
_DEEPL_ROW = re.compile(r'(?:(?:(?:"[^"]*+")++|[^,"][^,]*+),){2}([A-Za-z]{2}),(?!\1)([A-Za-z]{2})')
_NOTE_NAMES = "note", "notes", "comment", "comments", "definition"
_TERM_NAME = re.compile(r"(?:\w+[ _])?(?:terms?|begriff|terme)", re.IGNORECASE)
# A spreadsheet would run such a cell, or take its quote mark for its own. An apostrophe before it prevents that.
_ACTIVE = re.compile("'*[-=+@＝＋－＠\"]")


class _StoredEntry(BaseModel, extra="forbid"):
    source: str = ""
    target: str = ""
    kind: Kind = "use"
    note: str = ""


class _Stored(BaseModel, extra="forbid"):
    format_version: int
    languages: tuple[str, str]
    entries: list[_StoredEntry]


def read_glossary(spec: CorpusSpec, languages: Languages) -> Contents:
    path = spec.files[0]
    suffix = unpacked_suffix(path)
    if suffix == OWN_SUFFIX:
        stored = read_stored(path, _Stored, InputError)
        return collect(path, (EntryRow(None, **entry.model_dump()) for entry in stored.entries), stored.languages)
    if suffix in (".tbx", ".tbxm") or (suffix == ".xml" and not _is_tmx(path)):
        return read_tbx(path, languages)
    lines = [] if spec.columns else _first_lines(path, spec.encoding)
    if lines and lines[0].startswith(_OMEGAT_HEADER):
        return collect(path, _omegat_rows(spec), languages)
    if first_pair := _deepl_languages(lines):
        return _read_deepl(spec, codes(languages if all(languages) else first_pair))
    if lines and _OWN_HEADER.fullmatch(lines[0]):
        spec = spec.model_copy(update={"columns": ("source", "target")})  # or an entry for "source" would hide it
    return _read_table(spec, codes(languages))


def write_glossary(entries: Sequence[GlossaryEntry], languages: Languages, path: Path) -> None:
    writers: dict[str, Callable[[Sequence[GlossaryEntry], Languages, Path], None]] = {
        OWN_SUFFIX: _write_own,
        ".tsv": _write_table,
        ".csv": _write_table,
        ".tbx": write_tbx,
    }
    if unpacked_suffix(path) not in writers:
        raise SettingError(f"Can't save a glossary as {path}: its name must end in one of {', '.join(writers)}.")
    writers[unpacked_suffix(path)](entries, languages, path)


def _write_own(entries: Sequence[GlossaryEntry], languages: Languages, path: Path) -> None:
    """Without a model for each entry, since the window saves it after each edit."""
    rows = [{"source": each.source, "target": each.target, "kind": each.kind, "note": each.note} for each in entries]
    stored = {"format_version": FORMAT_VERSION, "languages": languages, "entries": rows}
    text = json.dumps(stored, ensure_ascii=False)
    if len(entries) > MAX_ROWS or len(text) >= MAX_JSON_CHARS:
        raise InputError(f"A glossary's limit is {MAX_ROWS:,} entries and {MAX_JSON_CHARS:,} characters.")
    write_file(path, f"{text}\n".encode())


def _is_tmx(path: Path) -> bool:
    return b"<tmx" in next(read_chunks(path), b"").replace(b"\0", b"")  # UTF-16 has a NUL beside each letter


def _read_table(spec: CorpusSpec, languages: Languages) -> Contents:
    path = spec.files[0]
    wanted = languages if all(languages) and languages[0] != languages[1] else None
    records, report = _read(spec.model_copy(update={"languages": wanted}))
    names = [name.casefold() for name in report.choices]
    named = tuple(language_of(names[column]) or "" for column in report.chosen) if names else ("", "")
    declared = report.languages if report.format == "TMX" and report.languages else (named[0], named[1])
    source, target = (own or asked for own, asked in zip(codes(declared), languages, strict=True))
    problems = _dropped(report)
    problems += (Problem(None, note) for note in _remarks(report, records, names))
    return collect(path, _rows(records, names, report.chosen), (source, target), problems)


def _write_table(entries: Sequence[GlossaryEntry], languages: Languages, path: Path) -> None:
    source, target = languages
    header = f"source {source}".strip(), f"target {target}".strip(), "kind", "note"
    rows = [list(map(_guarded, (entry.source, entry.target, entry.kind, entry.note))) for entry in entries]
    if unpacked_suffix(path) == ".csv":
        write_csv(path, header, (map(uncovered_cell, row) for row in rows))  # it guards formulas itself
        return
    # No entry has a tab, or opens with a quote.
    write_file(path, "".join("\t".join(row) + "\n" for row in (header, *rows)).encode("utf-8-sig"))


def _first_lines(path: Path, encoding: str) -> list[str]:
    is_text = path.is_file() and unpacked_suffix(path) in (".csv", ".tsv", ".txt", ".utf8")
    return list(islice(read_lines(path, encoding), _LINES_LOOKED_AT)) if is_text else []


def _omegat_rows(spec: CorpusSpec) -> Iterator[EntryRow]:
    for number, line in enumerate(read_lines(spec.files[0], spec.encoding), 1):
        if line.strip() and not line.startswith("#"):
            source, target, note = f"{line}\t\t".split("\t", 2)
            yield EntryRow(number, source, target, note=note)


def _deepl_languages(lines: list[str]) -> Languages | None:
    """The first row's, if most rows are DeepL's: two terms, and then the codes of their languages."""
    rows = filter(None, map(_DEEPL_ROW.fullmatch, lines))
    pairs = [(row[1], row[2]) for row in rows if all(map(is_one_language, row.groups()))]
    return pairs[0] if len(pairs) > max(1, sum(map(bool, lines)) / 2) else None


def _read_deepl(spec: CorpusSpec, wanted: Languages) -> Contents:
    """A row that names no languages is for any."""
    records, report = _read(spec.model_copy(update={"columns": ("1", "2"), "header": False}))
    rows, problems = [], _dropped(report)
    for record in records:
        source, target, *_ = *record.cells[2:], "", ""
        if source and target and codes((source, target)) != wanted:
            problems.append(Problem(record.line, f"It is for {source} to {target}. It was left out."))
        else:
            rows.append(EntryRow(record.line, record.source, record.target))
    return collect(spec.files[0], rows, wanted, problems)


def _dropped(report: CorpusReport) -> list[Problem]:
    return [Problem(line, f"{reason.capitalize()}. It was left out.") for line, reason in report.dropped_lines]


def _read(spec: CorpusSpec) -> tuple[list[Record], CorpusReport]:
    report = CorpusReport()
    may_read_again = spec.header is None and not spec.columns and not is_pipe(spec.files[0])
    try:
        records = list(limited(spec.files[0], read_records(spec, report)))
    except InputError as error:
        if not (may_read_again and _took_terms_for_a_header(report)):
            raise _in_glossary_terms(error) from error
    else:
        if not (may_read_again and _took_terms_for_a_header(report)):
            return records, report
    return _read(spec.model_copy(update={"header": False}))


def _in_glossary_terms(error: InputError) -> InputError:
    """The readers' advice names a corpus's options."""
    advice = word_options(str(error), _own_option)
    choices = error.choices if isinstance(error, Ambiguous) else {}
    possible = {label: fields for label, fields in choices.items() if _suits_a_glossary(fields)}
    return Ambiguous(advice, possible) if possible else InputError(advice)


def _own_option(name: str, value: str) -> str:
    if name == "languages":  # the model sets them
        return f"the languages {value}".strip()
    return f"`{'glossary_columns' if name == 'columns' else name}={value or '…'}`"


def _suits_a_glossary(fields: Mapping[str, Any]) -> bool:
    """It is one file, and the model sets its languages."""
    return "languages" not in fields and len(fields.get("files", ())) < 2


def _took_terms_for_a_header(report: CorpusReport) -> bool:
    """One telling word makes a corpus's header, but "output" and "Ausgabe" are a glossary's first row."""
    names = report.choices
    if len(names) != 2 or names == ["1", "2"] or report.format in ("TMX", "JSON", "JSON Lines", "aligned files"):
        return False
    meanings = {meaning_of(name) or ("term" if _TERM_NAME.fullmatch(name) else None) for name in names}
    is_regional = all(map(language_of, names)) and all(re.search("[-_(]", name) for name in names)
    return not is_regional and len(meanings - {None, "metadata"}) < 2


def _remarks(report: CorpusReport, records: list[Record], names: list[str]) -> Iterator[str]:
    """Whatever was guessed, and could be wrong."""
    yield from (note.text for note in report.notes if note.kind in ("title", "quotes"))
    if len(names) > 2 and names[0] == "1":
        source, target = (column + 1 for column in report.chosen)
        yield f"Column {source} was read as the source, and column {target} as the target."
    if not records:
        yield "It has no terms."


def _rows(records: list[Record], names: list[str], chosen: tuple[int, int]) -> Iterator[EntryRow]:
    """`names` are the columns'."""
    others = {name: column for column, name in enumerate(names) if column not in chosen}
    has_kinds = "kind" in others
    note_name = next((name for name in _NOTE_NAMES if name in others), "")
    for line, source, target, cells, *_ in records:
        extra = {name: cells[column] for name, column in others.items() if column < len(cells)}
        texts = [source, target, extra.get(note_name, "")]
        source, target, note = map(_unguarded, texts) if has_kinds else texts
        kind = normalize("NFKC", extra.get("kind", "")).strip().casefold().removesuffix(".")
        if (source + target + kind).strip():
            yield EntryRow(line, source, target, kind or "use", note)


def _guarded(text: str) -> str:
    return f"'{text}" if _ACTIVE.match(text) else text


def _unguarded(text: str) -> str:
    """The table's reader has taken the guards off formulas."""
    return text.removeprefix("'") if text.lstrip("'").startswith('"') else text
