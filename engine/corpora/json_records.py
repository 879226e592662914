"""Pairs from JSON Lines, and from a whole JSON document. A record is flat or nested."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from engine.corpora.columns import choose_columns
from engine.corpora.labels import in_usual_order, meaning_of
from engine.corpora.spec import SAMPLE_SIZE, CorpusReport, CorpusSpec, Record
from engine.files.text_files import split_lines, unpacked_suffix
from engine.system.errors import InputError

MAX_DOCUMENT_CHARS = 100_000_000  # it is parsed whole, unlike JSON Lines
MAX_KEYS = 1000

# JSON escapes can spell what no text file holds: NUL, and half of a surrogate pair.
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
# Numbers stay as they were written: "1.50" may be a sentence.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)
# A first line that leaves nothing open, and a second that opens a value.
_TWO_RECORDS = re.compile(r"\s*+[^\r\n]*[^\s\[{,:][ \t]*+[\r\n][\s\ufeff]*+[\[{]")
_EXAMPLE = '{"en": "Hello", "de": "Hallo"}'

_Texts = tuple[int, dict[str, str]]  # a record's line or number, and its texts by their dotted keys


def read_json_records(head: str, pieces: Iterator[str], spec: CorpusSpec, report: CorpusReport) -> Iterator[Record]:
    """Stream the two chosen values of each record. `pieces` are the whole text, and `head` is its start."""
    path = spec.files[0]
    if _TWO_RECORDS.match(head):
        report.format = "JSON Lines"
        records = _of_lines(split_lines(pieces, str(path)), path, report)
    else:
        report.format = "JSON"
        records = _of_document(pieces, spec)
    sample = list(islice(records, SAMPLE_SIZE))
    if len({key for _, record in sample for key in record}) > MAX_KEYS:
        raise InputError(f"{path} has records with more than the limit of {MAX_KEYS:,} keys.")
    keys = in_usual_order(record for _, record in sample)
    if len(keys) < 2:
        raise InputError(f"{path} has no records with two texts, a source and a target.")
    rows = [[record.get(key, "") for key in keys] for _, record in sample]
    chosen = choose_columns(keys, rows, spec.model_copy(update={"header": True}), report)
    source_key, target_key = (keys[index] for index in chosen)

    for line, record in chain(sample, records):
        source = record.get(source_key)
        target = record.get(target_key)
        if source is None or target is None:
            report.drop(f"no text under {source_key if source is None else target_key}", line)
        elif _NOT_TEXT.search(source + target):
            report.drop("broken character", line)
        else:
            yield Record(line, source, target, [record.get(key, "") for key in keys])


def _of_lines(lines: Iterator[str], path: Path, report: CorpusReport) -> Iterator[_Texts]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            report.drop("empty row")
            continue
        try:
            texts = _texts(_DECODER.decode(line.lstrip("\ufeff")))
        except (ValueError, RecursionError) as error:
            cause = f"{error.msg}, column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
            raise InputError(
                f"{path}: line {number:,} isn't a JSON record ({cause}). "
                f"JSON Lines has one whole object on each line, such as {_EXAMPLE}."
            ) from error
        yield number, texts


def _of_document(pieces: Iterator[str], spec: CorpusSpec) -> Iterator[_Texts]:
    path = spec.files[0]
    try:
        document = _DECODER.decode(_whole(pieces, path))
        records = records_of(document)
        if records is None and isinstance(document, dict) and unpacked_suffix(path) == ".json" and not spec.columns:
            _refuse_a_mapping(_texts(document))
        yield from enumerate(map(_texts, [document] if records is None else records), 1)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}: line {error.lineno:,} isn't valid JSON ({error.msg}, column {error.colno})."
        ) from error
    except RecursionError as error:
        raise InputError(f"{path} nests its JSON too deeply.") from error
    except ValueError as error:
        raise InputError(
            f"{path} can't be read as pairs: {error}. Save one list of records like {_EXAMPLE}."
        ) from error


def _whole(pieces: Iterator[str], path: Path) -> str:
    kept = []
    size = 0
    for piece in pieces:
        kept.append(piece)
        size += len(piece)
        if size > MAX_DOCUMENT_CHARS:
            raise InputError(
                f"{path} is one JSON document of more than the limit of {MAX_DOCUMENT_CHARS:,} characters. "
                "Save it as JSON Lines, one record a line, which has no limit."
            )
    return "".join(kept)


def _refuse_a_mapping(texts: dict[str, str]) -> None:
    """`{"cat": "Katze", "dog": "Hund"}` would be read as one pair of Katze and Hund."""
    if len(texts) > 1 and len(set(map(meaning_of, islice(texts, 20))) - {None, "metadata"}) < 2:
        raise ValueError("it is a single object, whose keys don't name a source and a target")


def _texts(record: object) -> dict[str, str]:
    if isinstance(record, list) and not any(isinstance(value, dict | list) for value in record):
        record = {str(position): value for position, value in enumerate(record, 1)}
    if not isinstance(record, dict):
        raise ValueError("a record isn't an object")
    return dict(_flatten(record))


def _flatten(record: dict[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, str | None):
            yield prefix + key, value or ""
        elif isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")


def records_of(document: Any) -> Sequence[Any] | None:
    """In any of pandas' `orient` layouts. None for one record alone. A `ValueError` says why it is no table."""
    if isinstance(document, list):
        return document if any(isinstance(each, dict | list) for each in document) else None
    if not isinstance(document, dict) or not document:
        return None
    if isinstance(document.get("columns"), list) and _is_table(document.get("data")):  # split
        names = list(map(str, document["columns"]))
        return [dict(zip(names, row, strict=False)) if isinstance(row, list) else row for row in document["data"]]
    tables = [value for value in document.values() if _is_table(value)]
    if len(tables) == 1:
        return tables[0]  # table, and any other wrapping
    values = list(document.values())
    if not tables and all(isinstance(each, list) for each in values):
        if len(set(map(len, values))) > 1:
            raise ValueError("its lists differ in length, so their items can't be paired")
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if len(tables) > 1:
        raise ValueError(f"it holds several lists of records: {', '.join(document)[:200]}")
    if not all(isinstance(each, dict) and each for each in values):
        return None
    inner = list(dict.fromkeys(key for each in values for key in each))
    is_grid = len(values) > 1 and all(len(each) == len(inner) for each in values)
    if all(map(str.isdecimal, inner)) or (is_grid and any(map(meaning_of, list(document)[:20]))):  # columns
        return [{name: column.get(key) for name, column in document.items()} for key in inner]
    return values if is_grid or all(map(str.isdecimal, document)) else None  # index


def _is_table(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict | list)
