"""Where a text's segments are. No model has a say in it, so a person's work outlasts a change of model."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from engine.documents.segments import Piece
from engine.system.progress import Progress, quietly
from engine.text.languages import language_code
from engine.text.layout import flag_code
from engine.text.segmentation import LinePart, frame_of, raw_segments, segments

_LINES_REMEMBERED = 10_000


class Outline(NamedTuple):
    pieces: list[Piece]
    frame: str | None  # see `lay_out`


def outline(text: str, language: str, unwrap: bool, raw: bool, progress: Progress = quietly) -> Outline:
    """The sentences that `Translator.translate` finds, before it cuts the longest into chunks."""
    frame = frame_of(text, unwrap)
    pieces = list(pieces_of(frame, language, raw, progress))
    return Outline(pieces, None if raw and frame.count("\n") == text.count("\n") else frame)


def as_one_passage(text: str) -> Outline:
    """For a task other than translation."""
    start = len(text) - len(text.lstrip())
    return Outline([Piece(start, len(text.rstrip()))] if text.strip() else [], None)


def pieces_of(frame: str, language: str, raw: bool = False, progress: Progress = quietly) -> Iterator[Piece]:
    code = language_code(language)
    offset = 0
    for line, is_code in flag_code(frame.split("\n")):
        progress("Finding the sentences", offset, len(frame))
        for start, end, is_prose in _of_line(line, code, raw, is_code):
            yield Piece(offset + start, offset + end, is_prose)
        offset += len(line) + 1


@lru_cache(_LINES_REMEMBERED)  # a keystroke changes one line
def _of_line(line: str, language: str, raw: bool, is_code: bool) -> list[LinePart]:
    return raw_segments(line, language, split=True) if raw else segments(line, language, True, is_code)
