"""Rows from an Excel workbook. `book.xlsx/Name` is one of its sheets."""

import re
from collections.abc import Iterable, Iterator
from datetime import date, time
from pathlib import Path
from typing import TYPE_CHECKING

from engine.corpora.rows import MAX_TITLE_ROWS, TableRow
from engine.corpora.spec import CorpusReport
from engine.files.archives import WORKBOOK_SUFFIXES, holder_of, listed, open_zip
from engine.files.text_files import read_chunks
from engine.system.errors import Ambiguous, InputError

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

MAX_WORKBOOK_BYTES = 200 * 2**20  # unpacked, without its pictures
MAX_SHEET_CELLS = 10_000_000  # from A1 to the last value: a sheet is held as a whole grid

_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s(?:[^<>]*?\s)?r=["']([A-Z]{1,7})(\d{1,12})["'][^<>]*(?<!/)>""")
_LONGEST_TAG = 1000


def is_workbook(path: Path) -> bool:
    return holder_of(path).suffix.lower() in WORKBOOK_SUFFIXES


def sheet_rows(path: Path, report: CorpusReport) -> Iterator[TableRow]:
    sheet = _chosen_sheet(path)
    report.format = f"sheet {sheet.name!r}"
    _, first_column = sheet.start or (0, 0)
    # Rows and columns keep the numbers that Excel gives them.
    for number, values in enumerate(sheet.iter_rows(), 1):
        yield TableRow(number, [""] * first_column + list(map(_as_text, values)))


def _chosen_sheet(path: Path) -> "CalamineSheet":
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    file = holder_of(path)
    _check_limits(file)
    try:
        with CalamineWorkbook.from_path(file) as book:
            sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
            if path == file:
                names = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
            elif not (names := [each.name for each in sheets if each.name.casefold() == path.name.casefold()]):
                raise InputError(f"{file} has no sheet {path.name!r}, only {listed([each.name for each in sheets])}.")
            if len(names) > 1:
                names = _with_content(map(book.get_sheet_by_name, names))
            if len(names) > 1:
                raise Ambiguous(
                    f"{file} has the sheets {listed(names)}. Name one after the file, as in {file / names[0]}.",
                    {f"Sheet {name}": {"files": (file / name,)} for name in names},
                )
            if not names or (sheet := book.get_sheet_by_name(names[0])).start is None:
                raise InputError(f"{path} is empty.")
            return sheet
    except CalamineError as error:
        raise InputError(f"{file} is damaged, or isn't an Excel workbook: {error}.") from error


def _with_content(sheets: Iterable["CalamineSheet"]) -> list[str]:
    """Beside a table, a few lines in one column are a remark on it."""
    sizes = {sheet.name: (sheet.width, sheet.height) for sheet in sheets if sheet.start}
    return [name for name, (width, height) in sizes.items() if width > 1 or height > MAX_TITLE_ROWS] or list(sizes)


def _check_limits(file: Path) -> None:
    with open_zip(file) as archive:
        parts = [part for part in archive.infolist() if not part.is_dir() and "/media/" not in part.filename]
    if sum(part.file_size for part in parts) > MAX_WORKBOOK_BYTES:
        raise InputError(
            f"{file} unpacks to more than a workbook's limit of {MAX_WORKBOOK_BYTES // 2**20} MiB. "
            "Save the sheet as CSV (UTF-8), which has no limit."
        )
    for part in parts:
        _check_extent(read_chunks(file / part.filename), file)


def _check_extent(chunks: Iterator[bytes], file: Path) -> None:
    width = 0
    height = 0
    before = b""
    for chunk in chunks:
        if cells := _FILLED_CELL.findall(before + chunk):
            columns, rows = zip(*cells, strict=True)
            width = max(width, *map(_column_number, set(columns)))
            height = max(height, *map(int, set(rows)))
        if width * height > MAX_SHEET_CELLS:
            raise InputError(
                f"{file} has a sheet of at least {height:,} rows by {width:,} columns, which is more than the limit "
                f"of {MAX_SHEET_CELLS:,} cells. Delete any stray cell far from the table, or save it as CSV (UTF-8)."
            )
        before = chunk[-_LONGEST_TAG:]


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _as_text(value: object) -> str:
    """As Excel shows a value that has no format."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"
    return value.isoformat() if isinstance(value, date | time) else str(value).replace("\0", "")
