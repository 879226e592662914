"""Pairs from a table's rows."""

from collections.abc import Iterator
from itertools import chain, islice

from engine.corpora.columns import choose_columns
from engine.corpora.headers import take_header
from engine.corpora.rows import Row, usual_width
from engine.corpora.spec import SAMPLE_SIZE, CorpusReport, CorpusSpec, Record


def read_table(rows: Iterator[Row], spec: CorpusSpec, report: CorpusReport) -> Iterator[Record]:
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
            yield Record(line, cells[source], cells[target], cells)
