"""Segmentation: from a text to its sentences, and the layout around them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from engine.text.layout import prose_spans
from engine.text.protected import is_postal_line, protected_spans
from engine.text.scripts import with_plain_spaces
from engine.text.sentences import sentence_spans, split_sentences
from engine.text.spans import Span, masked, shifted
from engine.text.wrapping import join_wrapped

_BREAKS_WITHIN_A_LINE = re.compile("[\r\v\f\x85\u2028\u2029]")


class LinePart(NamedTuple):
    start: int  # in its line
    end: int
    is_prose: bool  # otherwise it is copied


def frame_of(text: str, unwrap: bool) -> str:
    """Of the same length, with only the line breaks that the translation will have."""
    plain = _BREAKS_WITHIN_A_LINE.sub(" ", text)
    return join_wrapped(plain) if unwrap else plain


def raw_segments(line: str, language: str, split: bool) -> list[LinePart]:
    return [LinePart(*span, True) for span in sentence_spans(line, language, split)]


def segments(line: str, language: str, split: bool, is_code: bool) -> list[LinePart]:
    """A line that isn't blank has at least one."""
    spans = [] if is_code else list(_sentences(line, language, split))
    if spans or not line.strip():
        return [LinePart(*span, not is_postal_line(with_plain_spaces(line[slice(*span)]))) for span in spans]
    return [LinePart(len(line) - len(line.lstrip()), len(line.rstrip()), False)]


def _sentences(line: str, language: str, split: bool) -> Iterator[Span]:
    protected = protected_spans(line)
    # A bar or a tab inside code ends no cell.
    for start, end in prose_spans(
        masked(line, (each.span for each in protected if each.kind in ("code", "placeholder")))
    ):
        if not split:
            yield start, end
            continue
        prose = line[start:end]
        inside = protected if (start, end) == (0, len(line)) else protected_spans(prose)
        yield from (shifted(span, start) for span in split_sentences(prose, language, [each.span for each in inside]))
