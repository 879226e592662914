"""Pairs from a table's rows, past its titles and its header."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from engine.corpora.columns import choose_columns
from engine.corpora.labels import meaning_of
from engine.corpora.rows import MAX_TITLE_ROWS, TableRow, usual_width
from engine.corpora.spec import SAMPLE_SIZE, CorpusReport, CorpusSpec, OneSided, Record, composed
from engine.files.writing import uncovered_cell

_NUMBERED_NAME = re.compile(r"(?:col|column|lang|language|sentence|text)[ _]?[\dab]")


def read_table(rows: Iterator[TableRow], spec: CorpusSpec, report: CorpusReport) -> Iterator[Record]:
    """Stream the two chosen cells of each row."""
    header, body = take_header(list(islice(rows, SAMPLE_SIZE)), spec, report)
    width = len(header) if header else usual_width(body)
    if spec.columns and not header:
        width = max(len(row.cells) for row in body)
    regular = [(row.cells + [""] * width)[:width] for row in body if len(row.filled) >= 2]
    source, target = choose_columns(header, regular or [[""] * width], spec, report)

    last_needed = max(source, target)
    # A stray separator shifts the cells after it. Only the user can vouch for ragged rows.
    keep_wide_rows = spec.columns and not header
    for line, cells in chain(body, rows):
        if len(cells) <= last_needed:
            is_empty = not "".join(cells).strip()
            report.drop("empty row" if is_empty else "too few columns", None if is_empty else line)
        elif len(cells) > width and not keep_wide_rows and "".join(cells[width:]).strip():
            if not report.dropped["too many columns"]:
                report.note(
                    "wide rows",
                    f"Line {line:,} is the first with more than {width} columns. Such rows were dropped, "
                    "since a separator inside a sentence would shift the sides. "
                    + ("Extend the header to keep them." if header else "`columns=A,B` keeps them."),
                )
            report.drop("too many columns", line)
        elif cells == header:
            report.drop("repeated header")
        else:
            cells = list(map(uncovered_cell, cells)) if header else cells  # an export has one, and guards formulas
            yield Record(line, cells[source], cells[target], cells)


def take_header(
    rows: list[TableRow], spec: CorpusSpec, report: CorpusReport
) -> tuple[list[str] | None, list[TableRow]]:
    """Split the first rows into the header, if there is one, and the body, skipping any titles."""
    candidates = [index for index, row in enumerate(rows) if len(row.filled) >= 2][:MAX_TITLE_ROWS]
    if not candidates:
        raise OneSided(
            f"{spec.files[0]} has no row with both a source and a target among its first {len(rows):,}. "
            "If it holds one language, give the other language's file too."
        )
    header_at = None if spec.header is False else _find_header(rows, candidates, spec, report)
    start = header_at or next(index for index, row in enumerate(rows) if len(row.cells) >= 2)
    for row in rows[:start]:
        if row.filled:
            report.note("title", f"Skipped the title on line {row.line}: {' '.join(row.filled)[:60]!r}.")
    if header_at is None:
        return None, rows[start:]
    header = rows[header_at]
    report.note(
        "header",
        f"Skipped the header on line {header.line}: {', '.join(header.filled)[:60]!r}. "
        "`header=False` reads it as a pair.",
    )
    return header.cells, rows[header_at + 1 :]


def _find_header(rows: list[TableRow], candidates: list[int], spec: CorpusSpec, report: CorpusReport) -> int | None:
    """`candidates` are the places of the first rows that could be pairs."""
    for rank, index in enumerate(candidates):
        row = rows[index]
        if _has_names(row, spec.columns):
            return index
        if _repeats_labels(row, rows[index + 1 : index + 2]):
            continue
        if rank == 0 and _has_names(row, spec.languages):
            return index
        if _has_prose(row):
            continue
        if rank == 0:
            if _opens_with_names(rows, index):
                return index
            continue
        is_set_apart = len(rows[index - 1].filled) < len(row.filled)
        # Bare codes are also words ("it" is "es" in German).
        if _names_the_sides(row) and (is_set_apart or _is_spelled_out(row)):
            if is_set_apart or rank == 1 or spec.header:
                return index
            report.note(
                "header as pair",
                f"Line {row.line} was read as a pair, like those before it: {', '.join(row.filled)[:60]!r}. "
                "`header=True` takes it for the header.",
            )
    return candidates[0] if spec.header else None


def _has_names(row: TableRow, asked: tuple[str, str] | None) -> bool:
    names = {composed(name).strip().casefold() for name in asked or () if not name.strip().isdecimal()}
    return bool(names) and names <= {composed(cell).casefold() for cell in row.filled}


def _has_prose(row: TableRow) -> bool:
    return any(len(cell) > 40 or cell[-1] in ".!?。" for cell in row.filled if cell.casefold() not in ("no.", "nr."))


def _is_spelled_out(row: TableRow) -> bool:
    return any(len(cell) > 2 and meaning_of(cell) not in (None, "metadata") for cell in row.filled)


def _names_the_sides(row: TableRow) -> bool:
    """Of two cells, both must: `Index` and `Quelle` are a pair of terms."""
    meanings = set(map(meaning_of, row.filled)) - {None}
    return len(meanings if len(row.filled) > 2 else meanings - {"metadata"}) >= 2


def _opens_with_names(rows: list[TableRow], index: int) -> bool:
    """At the very top, less is enough."""
    cells = [cell.casefold() for cell in rows[index].filled]
    meanings = [meaning for meaning in map(meaning_of, cells) if meaning]
    is_regional = len(set(cells)) == len(meanings) >= 2 and all(re.search("[-_(]", cell) for cell in cells)
    has_one_known_name = len(meanings) == 1 and _is_spelled_out(rows[index]) and all(" " not in cell for cell in cells)
    is_numbered = len(set(cells)) > 1 and all(map(_NUMBERED_NAME.fullmatch, cells))
    return len(set(meanings)) >= 2 or is_regional or has_one_known_name or is_numbered or _tops_numbers(rows, index)


def _repeats_labels(row: TableRow, following: list[TableRow]) -> bool:
    """Whether the labels are values, as when every row starts with its language codes."""
    return any(
        cell == below and meaning_of(cell)
        for other in following
        if other.cells != row.cells
        for cell, below in zip(row.cells, other.cells, strict=False)
    )


def _tops_numbers(rows: list[TableRow], index: int) -> bool:
    """Whether some cell of this row is a word above a column of nothing but numbers."""
    top = rows[index].cells
    below = [row.cells for row in rows[index + 1 :] if len(row.cells) == len(top) and row.filled]
    return len(top) > 2 and any(
        not name.strip().isdecimal() and all(cell.strip().isdecimal() for cell in column)
        for name, column in zip(top, zip(*below, strict=True), strict=False)
    )
