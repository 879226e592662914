"""From the lines of a TSV, CSV or `source ||| target` file to rows of cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from engine.corpora.spec import SAMPLE_SIZE, CorpusReport, CorpusSpec, OneSided, Quotes
from engine.system.errors import Ambiguous, InputError
from engine.text.scripts import squeeze

MAX_TITLE_ROWS = 10

_PLAIN_FORMATS = {"\t": "TSV", "|||": "source ||| target"}
# Commas come last: prose is full of them, so any other separator that fits as well is the real one.
_CSV_FORMATS = {"\t": "CSV (tabs)", ";": "CSV (semicolons)", "|": "CSV (bars)", ",": "CSV"}
# How many lines are looked at, from the first that has a quote.
JUDGED_LINES = 5000
_QUOTED_CELL = re.compile(r'(?<![^\t\n])"((?:[^"]|"")*+)"(?![^\t\n])')
_CUT_CELL = re.compile(r'(?<![^\t\n])"(?:[^"]|"")*+\Z')
_REASON_TO_QUOTE = re.compile('[,;"\t\n]')


class TableRow(NamedTuple):
    line: int  # where it starts
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell.strip() for cell in self.cells if cell.strip()]


def usual_width(rows: Iterable[TableRow]) -> int:
    widths = Counter(len(row.cells) for row in rows if len(row.cells) >= 2)
    return max(sorted(widths), key=widths.__getitem__, default=2)


def plain_rows(lines: Iterator[str], spec: CorpusSpec, report: CorpusReport) -> Iterator[TableRow]:
    path = spec.files[0]
    head = list(islice(lines, SAMPLE_SIZE))
    refuse_mixed_line_ends(head, path)
    counts = Counter({mark: sum(mark in line for line in head) for mark in _PLAIN_FORMATS})
    separator, count = counts.most_common(1)[0]
    filled = [line for line in head if line.strip()]
    if not count or count * 2 < len(filled) - MAX_TITLE_ROWS:
        raise OneSided(
            f"{path} isn't a table: few or none of its lines have a tab or ||| between source and target. "
            "If it holds one language, give the other language's file too. If commas or semicolons "
            "separate its columns, rename it to .csv; if it is TMX, to .tmx."
        )
    report.format = _PLAIN_FORMATS[separator]
    lines = chain(head, lines)
    quotes = spec.quotes if separator == "\t" else "text"
    return split_rows(lines, separator, quotes, path) if quotes else _rows_by_their_quotes(lines, path, report)


def csv_rows(lines: Iterator[str], spec: CorpusSpec, report: CorpusReport) -> Iterator[TableRow]:
    head = list(islice(lines, SAMPLE_SIZE))
    if _ends_lines_with_cr(head):  # as Excel's "CSV (Macintosh)" does, with LF inside cells
        lines = (part for line in chain(head, lines) for part in line.split("\r"))
        head = list(islice(lines, SAMPLE_SIZE))
    if declared := re.fullmatch(r'"?sep=([\t;|,])"?\s*', head[0]):  # Excel's own hint
        separator = declared[1]
        head[0] = ""
    else:
        separator = max(_CSV_FORMATS, key=lambda mark: _fit(head, mark))
    report.format = _CSV_FORMATS[separator]
    return split_rows(chain(head, lines), separator, spec.quotes or "csv", spec.files[0])


def split_rows(
    lines: Iterable[str], separator: str, quotes: Quotes, path: Path, first_line: int = 1
) -> Iterator[TableRow]:
    if quotes == "text":
        yield from (TableRow(number, line.split(separator)) for number, line in enumerate(lines, first_line))
        return
    reader = csv.reader(_for_csv(lines), delimiter=separator, skipinitialspace=True, strict=True)
    start = first_line
    try:
        for cells in reader:
            yield TableRow(start, cells)
            start = first_line + reader.line_num
    except csv.Error as error:
        if "field limit" not in str(error):
            raise InputError(
                f"{path}: the row at line {start:,} isn't valid CSV ({error}). A cell that starts with a quote "
                "must end with one, and double those inside. `quotes=text` reads the quotes as text."
            ) from error
        runs_on = first_line + reader.line_num > start + 1
        raise InputError(
            f"{path}: the row at line {start:,} has a cell longer than the limit of {csv.field_size_limit():,} "
            f"characters{', or a quote that is never closed' if runs_on else ''}."
        ) from error


def refuse_mixed_line_ends(head: list[str], path: Path) -> None:
    if _ends_lines_with_cr(head):
        raise InputError(
            f"{path} ends some lines with a lone carriage return (CR), as classic Mac OS did, and others with LF. "
            "Save it with one kind of line end."
        )


def _ends_lines_with_cr(head: list[str]) -> bool:
    return sum(line.rstrip("\r").count("\r") for line in head) > len(head)


def _rows_by_their_quotes(lines: Iterator[str], path: Path, report: CorpusReport) -> Iterator[TableRow]:
    """Up to the first quote, both readings are the same."""
    for number, line in enumerate(lines, 1):
        if '"' in line:
            judged = [line, *islice(lines, JUDGED_LINES - 1)]
            quotes = judge_quotes([each.rstrip("\r") for each in judged], number, path, report)
            yield from split_rows(chain(judged, lines), "\t", quotes, path, number)
            return
        yield TableRow(number, line.split("\t"))


def _for_csv(lines: Iterable[str]) -> Iterator[str]:
    # The csv module would end a row at a lone CR, and needs the LF for cells of several lines.
    # Files joined with `cat` keep a byte order mark, which would hide a quote after it.
    return (line.strip("\ufeff\r").replace("\r", " ") + "\n" for line in lines)


def _fit(lines: list[str], separator: str) -> float:
    """Score a separator: it should cut all rows alike, and not be the punctuation before a space."""
    rows = []
    is_whole = False
    with suppress(csv.Error):  # a wrong separator can make a cell too long
        for cells in csv.reader(_for_csv(lines), delimiter=separator):
            rows += [TableRow(0, cells)] if "".join(cells).strip() else []
        is_whole = True
    width = usual_width(rows)
    fitting = [row.cells for row in rows if len(row.cells) == width]
    if not fitting:
        return 0
    spaced = sum(any(cell.startswith(" ") for cell in cells[1:]) for cells in fitting)
    return (len(fitting) - spaced / 2) / (len(rows) if is_whole else len(lines))


def judge_quotes(lines: Sequence[str], first_line: int, path: Path, report: CorpusReport) -> Quotes:
    """Whether the quotes in a tab-separated file are a spreadsheet's, or its sentences' own. If both fit, it refuses.

    A spreadsheet quotes a cell that holds a quote, a line break or a list separator, and doubles the quotes inside.
    `lines` begin with the file's line number `first_line`.
    """
    text = "\n".join(lines).replace("\ufeff", "")
    quoted = list(_QUOTED_CELL.finditer(text))
    if not quoted:
        return "text"
    unquoted = _QUOTED_CELL.sub("", text)
    if len(lines) == JUDGED_LINES:
        unquoted = _CUT_CELL.sub("", unquoted)
    doubtful = next((cell for cell in quoted if _would_be_quoted(cell)), None)
    example = doubtful or quoted[0]
    line = first_line + text.count("\n", 0, example.start())

    is_all_quoted = len(quoted) > 1 and not any(map(str.isalpha, unquoted))
    if '"' in unquoted or not (doubtful or is_all_quoted):
        report.note(
            "quotes",
            f"Quotes were kept as text, as on line {line:,}, since a spreadsheet would have placed them otherwise. "
            "`quotes=csv` removes them.",
        )
        return "text"
    if (is_all_quoted and "\n" in unquoted) or any(map(_is_only_a_spreadsheets, quoted)):
        report.note("quotes", f"Removed a spreadsheet's quotes, as on line {line:,}. `quotes=text` keeps them.")
        return "csv"
    shown = f'"{squeeze(example[1])[:60]}"'
    raise Ambiguous(
        f"{path}: line {line:,} has a cell in quotes, {shown}, which may be a spreadsheet's or the "
        "sentence's own. `quotes=csv` removes such quotes, and `quotes=text` keeps them.",
        {"Remove a spreadsheet's quotes": {"quotes": "csv"}, "Keep the quotes as text": {"quotes": "text"}},
    )


def _would_be_quoted(cell: re.Match[str]) -> bool:
    """Whether it holds a reason for quotes, and no cell beside it does without them for the same."""
    reasons = set(_REASON_TO_QUOTE.findall(cell[1]))
    return bool(reasons and reasons - set(_QUOTED_CELL.sub("", _lines_of(cell)).replace("\t", "")))


def _is_only_a_spreadsheets(cell: re.Match[str]) -> bool:
    """Whether it doubles its quotes, or runs through a line that would be no row by itself."""
    has_broken_row = (
        "\n" in cell[1] and "\t" not in cell[1] and any("\t" not in each for each in _lines_of(cell).split("\n"))
    )
    return '""' in cell[1] or has_broken_row


def _lines_of(cell: re.Match[str]) -> str:
    start = cell.string.rfind("\n", 0, cell.start()) + 1
    end = cell.string.find("\n", cell.end())
    return cell.string[start : end if end >= 0 else None]
