"""Small HTML tables, in which a notebook shows a result."""

import math
from collections.abc import Iterable, Sequence
from html import escape
from itertools import islice

_MOST_ROWS = 40
_MOST_COLUMNS = 40


def html_table(caption: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    shown = list(islice(rows, _MOST_ROWS + 1))
    cells = ["".join(map(_cell, row)) for row in shown[:_MOST_ROWS]]
    return _table(caption, header, cells, is_cut=len(shown) > _MOST_ROWS)


def heat_table(caption: str, rows: Sequence[str], columns: Sequence[str], values: Sequence[Sequence[float]]) -> str:
    """`values` [row, column] are tinted by their size: red above zero, and blue below."""
    largest = max([1e-9, *(abs(value) for row in values for value in row if not math.isnan(value))])
    cells = [
        _cell(label) + "".join(_tinted_cell(value, largest) for value in row[:_MOST_COLUMNS])
        for label, row in zip(rows[:_MOST_ROWS], values, strict=False)
    ]
    is_cut = len(rows) > _MOST_ROWS or len(columns) > _MOST_COLUMNS
    return _table(caption, ["", *columns[:_MOST_COLUMNS]], cells, is_cut)


def _table(caption: str, header: Sequence[str], rows: list[str], is_cut: bool) -> str:
    titles = "".join(f"<th>{escape(title)}</th>" for title in header)
    body = "".join(f"<tr>{row}</tr>" for row in (titles, *rows))
    caption = escape(caption) + " (only its start)" * is_cut
    # These classes keep Jupyter from reading the text between two dollar signs as a formula.
    return f'<table class="tex2jax_ignore mathjax_ignore"><caption>{caption}</caption>{body}</table>'


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"<td>{value:.3f}</td>"
    return f'<td style="text-align: left">{escape(str(value))}</td>'


def _tinted_cell(value: float, largest: float) -> str:
    if math.isnan(value):
        return "<td></td>"
    colour = "230, 80, 50" if value > 0 else "50, 120, 230"
    return f'<td style="background: rgba({colour}, {0.7 * abs(value) / largest:.2f})">{value:.2f}</td>'
