"""Sentences with ids that last from one version of a text to the next.

An edit is known at once, but how the new text splits into sentences only later, with its translation. So a
`Segmentation` is carried forward in two steps: `edited` at each keystroke, and `split` when the sentences are known.
"""

from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from os.path import commonprefix
from typing import NamedTuple

from engine.text.spans import Span

_LEAST_LIKENESS = 0.45  # of an edited sentence to what it was; below that, another was put in its place
_REVISED_PERCENT = 75  # of its characters that a sentence must keep to be known in another place
_LONGEST_COMPARED = 1000  # characters
_MOST_COMPARISONS = 1_000_000  # with more, it is another text rather than a revision


class Segment(NamedTuple):
    id: int
    start: int
    end: int
    source: str  # its text at the last split, with wrapped lines joined
    is_prose: bool = True  # otherwise it is copied
    is_cut: bool = False  # a person made it start here
    is_joined: bool = False  # a person made it one


class Piece(NamedTuple):
    """A sentence as the splitter finds it."""

    start: int
    end: int
    is_prose: bool = True


class TextChange(NamedTuple):
    """The characters from `start` to `old_end` were replaced by those from `start` to `new_end`."""

    start: int
    old_end: int
    new_end: int


@dataclass(frozen=True)
class Segmentation:
    text: str = ""
    segments: tuple[Segment, ...] = ()  # in the text's order
    frame: str | None = ""  # see `lay_out`; it is that of the last split
    next_id: int = 0

    def index_at(self, position: int) -> int:
        """Of the segment there or, between two, of the one before."""
        return max(0, bisect_right(self.segments, position, key=lambda segment: segment.start) - 1)

    def edited(self, text: str, cursor: int) -> "Segmentation":
        """The segments, moved to where they stand in `text`. `cursor` is where the edit ended."""
        edit = find_change(self.text, text, cursor)
        shift = edit.new_end - edit.old_end
        kept = []
        for segment in self.segments:
            if segment.end <= edit.start:
                kept.append(segment)
            elif segment.start >= edit.old_end:
                kept.append(Segment(segment.id, segment.start + shift, segment.end + shift, *segment[3:]))
            elif segment.start < edit.start or segment.end > edit.old_end:  # a part of it is left
                start = segment.start if segment.start < edit.start else edit.new_end
                end = segment.end + shift if segment.end > edit.old_end else edit.start
                kept.append(segment._replace(start=start, end=end))
        return replace(self, text=text, segments=tuple(kept))

    def split(self, pieces: Sequence[Piece], frame: str | None, written: Mapping[int, str]) -> "Segmentation":
        """One segment for each piece of the text, except where a person has cut or joined them.

        A sentence takes the id of the first of these that exists: the same words in the same place, the same
        words from elsewhere (it was moved or restored), like words in the same place (it was edited), nearly
        the same words from elsewhere (a revised text took its place).
        `written` has the ids that a person wrote for, with their sources: those come back with their words.
        """
        words = self.text if frame is None else frame
        cuts = [segment.start for segment in self.segments if segment.is_cut]
        joins = [(segment.start, segment.end) for segment in self.segments if segment.is_joined]
        pieces = _cut_at(_joined_over(pieces, joins), cuts, words)
        sources = [words[piece.start : piece.end] for piece in pieces]
        in_place = {(segment.start, segment.source): segment for segment in self.segments}
        found = [in_place.pop((piece.start, source), None) for piece, source in zip(pieces, sources, strict=True)]
        present = {segment.id for segment in self.segments}
        absent = [Segment(id, 0, 0, source) for id, source in written.items() if id not in present]
        _match_by_words(found, sources, [*in_place.values(), *absent])
        _match_by_place(found, pieces, sources, _unused(in_place.values(), found), written)
        _match_by_likeness(found, sources, _unused(absent, found))
        segments = []
        next_id = max(self.next_id, max(written, default=-1) + 1)
        starts_by_hand = set(cuts)
        for earlier, (start, end, is_prose), source in zip(found, pieces, sources, strict=True):
            is_joined = earlier is not None and earlier.is_joined
            own_id = earlier.id if earlier else next_id
            segments.append(Segment(own_id, start, end, source, is_prose, start in starts_by_hand, is_joined))
            next_id += earlier is None
        return Segmentation(self.text, tuple(segments), frame, next_id)

    def cut(self, index: int, offset: int) -> "Segmentation":
        """The segment as two, the second from `offset` of its source. Both parts must have text."""
        segment = self.segments[index]
        head = segment.source[:offset].rstrip()
        tail = segment.source[offset:].lstrip()
        first = segment._replace(end=segment.start + len(head), source=head)
        second = segment._replace(id=self.next_id, start=segment.end - len(tail), source=tail, is_cut=True)
        segments = (*self.segments[:index], first, second, *self.segments[index + 1 :])
        return replace(self, segments=segments, next_id=self.next_id + 1)

    def joined(self, index: int) -> "Segmentation":
        """The segment and the next as one."""
        first, second = self.segments[index : index + 2]
        source = (self.text if self.frame is None else self.frame)[first.start : second.end]
        both = first._replace(end=second.end, source=source, is_prose=True, is_joined=True)
        return replace(self, segments=(*self.segments[:index], both, *self.segments[index + 2 :]))


def find_change(old: str, new: str, cursor: int) -> TextChange:
    """The shortest replacement that turns `old` into `new`.

    Among equal sentences several would do. The cursor tells which one was made, since it stands at an edit's end.
    """
    shortest = min(len(old), len(new))
    same_start = _common_length(old, new)
    same_end = _common_length(old[::-1], new[::-1])
    start = min(same_start, shortest - min(same_end, max(0, len(new) - cursor)))
    tail = min(same_end, shortest - start)
    return TextChange(start, len(old) - tail, len(new) - tail)


def _common_length(first: str, second: str, block: int = 1024) -> int:
    """How many characters the two start with. Whole blocks are compared first, which is far quicker."""
    start = 0
    while start < len(first) and first[start : start + block] == second[start : start + block]:
        start += block
    rest = commonprefix([first[start : start + block], second[start : start + block]])  # noqa: RUF071
    return min(start, len(first)) + len(rest)


def _match_by_words(found: list[Segment | None], sources: Sequence[str], spare: Iterable[Segment]) -> None:
    """Fills gaps in `found` with spare segments of the same source. Equal ones are dealt out in order."""
    gaps: defaultdict[str, deque[int]] = defaultdict(deque)
    for index, source in enumerate(sources):
        if found[index] is None:
            gaps[source].append(index)
    for segment in spare:
        if gaps.get(segment.source):
            found[gaps[segment.source].popleft()] = segment


def _match_by_place(
    found: list[Segment | None],
    pieces: Sequence[Piece],
    sources: Sequence[str],
    spare: Iterable[Segment],
    written: Mapping[int, str],
) -> None:
    """Gives each spare segment to the first gap in `found` that it overlaps. A person's work needs like words too."""
    for segment in spare:
        index = bisect_right(pieces, segment.start, key=lambda piece: piece.end)
        while index < len(pieces) and pieces[index].start < segment.end:
            if found[index] is None and (segment.id not in written or _are_alike(segment.source, sources[index])):
                found[index] = segment
                break
            index += 1


def _match_by_likeness(found: list[Segment | None], sources: Sequence[str], spare: Sequence[Segment]) -> None:
    gaps = {index: sources[index][:_LONGEST_COMPARED] for index, each in enumerate(found) if each is None}
    if not 0 < len(gaps) * len(spare) <= _MOST_COMPARISONS:
        return
    from rapidfuzz import fuzz, process  # here, since the window starts sooner without it

    for segment in spare:
        words = segment.source[:_LONGEST_COMPARED]
        if best := process.extractOne(words, gaps, scorer=fuzz.ratio, score_cutoff=_REVISED_PERCENT):
            found[best[2]] = segment
            del gaps[best[2]]


def _are_alike(old: str, new: str) -> bool:
    if old.rstrip(".!?") in new or new.rstrip(".!?") in old:  # it was added to, or cut short
        return True
    matcher = SequenceMatcher(None, old[:_LONGEST_COMPARED].split(), new[:_LONGEST_COMPARED].split(), autojunk=False)
    change = find_change(old, new, 0)
    kept = 1 - (change.old_end - change.start) / len(old)
    return max(kept, matcher.ratio()) >= _LEAST_LIKENESS


def _joined_over(pieces: Sequence[Piece], spans: Iterable[Span]) -> list[Piece]:
    joined = list(pieces)
    for start, end in spans:
        first = bisect_right(joined, start, key=lambda piece: piece.end)
        stop = bisect_right(joined, end - 1, key=lambda piece: piece.start)
        if stop - first > 1:
            joined[first:stop] = [Piece(joined[first].start, joined[stop - 1].end)]
    return joined


def _cut_at(pieces: list[Piece], cuts: Iterable[int], text: str) -> list[Piece]:
    for cut in cuts:
        index = bisect_right(pieces, cut, key=lambda piece: piece.end)
        if index < len(pieces) and pieces[index].start < cut:
            piece = pieces[index]
            first = piece._replace(end=piece.start + len(text[piece.start : cut].rstrip()))
            second = piece._replace(start=piece.end - len(text[cut : piece.end].lstrip()))
            pieces[index : index + 1] = [first, second]
    return pieces


def _unused(segments: Iterable[Segment], found: Iterable[Segment | None]) -> list[Segment]:
    used = {segment.id for segment in found if segment}
    return [segment for segment in segments if segment.id not in used]
