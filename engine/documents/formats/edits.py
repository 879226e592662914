"""Changing parts of a file's text, and nothing between them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from engine.text.spans import Span

LINE_END = re.compile(r"\r\n|\r|\n")


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def edited(text: str, edits: Iterable[Edit], start: int = 0, end: int | None = None) -> str:
    """`text[start:end]` with the edits, which don't overlap. Insertions at one place keep their order."""
    pieces = []
    for edit in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [text[start : edit.start], edit.text]
        start = edit.end
    return "".join([*pieces, text[start:end]])


def line_end_of(text: str) -> str:
    found = LINE_END.search(text)
    return found[0] if found else "\n"


def line_spans(text: str) -> list[Span]:
    """Without their line ends."""
    ends = list(LINE_END.finditer(text))
    return list(zip([0, *(end.end() for end in ends)], [*(end.start() for end in ends), len(text)], strict=True))
