"""Character spans, and carrying them through edits to their text."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import NamedTuple

Span = tuple[int, int]  # code points, the end excluded
_SPAN_OF = itemgetter(0, 1)
_START_OF = itemgetter(0)


def shifted(span: Span, by: int) -> Span:
    return span[0] + by, span[1] + by


def clipped(span: Span, length: int) -> Span:
    start, end = (min(max(place, 0), length) for place in span)
    return start, end


def overlap(first: Span, second: Span) -> bool:
    return first[0] < second[1] and second[0] < first[1]


class Edit(NamedTuple):
    start: int
    end: int
    text: str


class Rewrite:
    """A text after edits that don't overlap. Insertions at one place keep the order in which they are given."""

    def __init__(self, text: str, edits: Iterable[Edit]) -> None:
        self._old: list[Span] = []
        self._new: list[Span] = []
        parts = []
        read = length = 0
        for edit in sorted(edits, key=_SPAN_OF):
            length += edit.start - read
            self._old.append((edit.start, edit.end))
            self._new.append((length, length + len(edit.text)))
            parts += [text[read : edit.start], edit.text]
            length += len(edit.text)
            read = edit.end
        self.text = "".join(parts) + text[read:]

    def forward(self, span: Span) -> Span:
        """Where a span of the old text is in the new one. A part of what was replaced becomes all of it."""
        return _carry(span, self._old, self._new)

    def backward(self, span: Span) -> Span:
        return _carry(span, self._new, self._old)


def masked(text: str, spans: Iterable[Span]) -> str:
    """Of the same length, with the spans blotted out by a character that is neither letter, digit nor space."""
    edits = [Edit(start, end, "\ufffc" * (end - start)) for start, end in spans]
    return Rewrite(text, edits).text if edits else text


def _carry(span: Span, origins: Sequence[Span], places: Sequence[Span]) -> Span:
    start, end = span
    if not origins or end < origins[0][0]:
        return span
    edit = bisect_right(origins, start, key=_START_OF) - 1
    new_start = start if edit < 0 else _position(start, origins[edit], places[edit], inside=places[edit][0])
    edit = bisect_left(origins, end, key=_START_OF) - 1
    new_end = end if edit < 0 else _position(end, origins[edit], places[edit], inside=places[edit][1])
    return new_start, new_start if start == end else max(new_start, new_end)


def _position(position: int, origin: Span, place: Span, inside: int) -> int:
    """`origin` is the last edit that starts before `position`, and `place` what became of it."""
    same_length = origin[1] - origin[0] == place[1] - place[0]
    return position - origin[1] + place[1] if position >= origin[1] or same_length else inside
