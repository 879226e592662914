"""A job in hand: a source in segments, what a person wrote for each, and the model's drafts."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from engine.documents.segments import Segment, Segmentation
from engine.system.errors import InputError
from engine.text.check import Check, quoted
from engine.text.layout import joint, lay_out

State = Literal["machine", "edited", "confirmed"]


class SegmentEntry(NamedTuple):
    """A person's translation. No model ever replaces one."""

    source: str  # what it was written for
    text: str
    confirmed: bool = False
    leader: int | None = None  # the id of the equal segment that it was confirmed with, and follows


class Draft(NamedTuple):
    """A model's translation."""

    source: str
    text: str
    settings: str  # a fingerprint of the model, its settings and the glossary
    memory: str | None = ""  # and one of the memory, if one was used. None if that has changed since
    is_match: bool = False  # it is the memory's own translation


class UnitInfo(NamedTuple):
    """What a document says about a unit, beside its text. See `Unit`."""

    context: str = ""
    notes: Sequence[str] = ()
    is_heading: bool = False
    tags: Mapping[str, str] = {}  # by number


_NO_INFO = UnitInfo()
Entries = Mapping[int, SegmentEntry | None]  # by segment id; None gives a segment back to the model


@dataclass(frozen=True)
class Origin:
    """The file that a work was opened from."""

    path: str
    digest: str  # of its bytes
    format: str | None = None  # None for plain text
    encoding: str = "utf-8"
    unit_starts: tuple[int, ...] = ()  # a document's text is its units, with a line feed between them


@dataclass(eq=False)
class Work:
    segmentation: Segmentation = field(default_factory=Segmentation)
    entries: dict[int, SegmentEntry] = field(default_factory=dict)  # also of segments that are gone
    drafts: dict[int, Draft] = field(default_factory=dict)
    origin: Origin | None = None
    original: bytes = b""  # a document's file, so that the work can be finished without it
    language: str = ""  # of the entries
    position: int = 0  # of the cursor, in the source
    is_passage: bool = False  # one segment, for a task other than translation
    source_language: str = ""  # that the entries were translated from
    is_unsplit: bool = False  # one segment, as a test set's line is
    is_begun: bool = False  # a person has written in it. Its file may have brought entries of its own
    memory: str = ""  # the names of the two that it is translated with. Empty until it has them
    glossary: str = ""
    units: Mapping[int, UnitInfo] = field(default_factory=dict)  # by index, of those that the document describes

    @classmethod
    def of_one_pair(cls, source: str, translation: str) -> "Work":
        """The translation is an entry, so that no model replaces it."""
        source = " ".join(source.splitlines()).strip()
        segment = Segment(0, 0, len(source), source, is_joined=True)  # which keeps it whole once it is saved, too
        return cls(Segmentation(source, (segment,), None, 1), {0: SegmentEntry(source, translation)}, is_unsplit=True)

    @property
    def segments(self) -> tuple[Segment, ...]:
        return self.segmentation.segments

    @property
    def is_document(self) -> bool:
        """Its source can't be edited, and has inline tags."""
        return self.origin is not None and self.origin.format is not None

    @property
    def keeps_its_task(self) -> bool:
        """Whether it holds something that turning sentences into a passage, or back, would spoil."""
        return self.is_document or bool(self.entries) or any(each.is_cut or each.is_joined for each in self.segments)

    def snapshot(self) -> "Work":
        """A copy that later changes don't reach."""
        return replace(self, entries=dict(self.entries), drafts=dict(self.drafts))

    def text_of(self, segment: Segment) -> str | None:
        """None until somebody, or a model, has translated it."""
        found = self.entries.get(segment.id) or (self.drafts.get(segment.id) if segment.is_prose else None)
        if found:
            return found.text
        return None if segment.is_prose else segment.source

    def text_or_source(self, segment: Segment) -> str:
        text = self.text_of(segment)
        return segment.source if text is None else text

    def translation(self) -> str:
        """In the source's layout. What nobody has translated stays as the source has it."""
        placed = ((each.start, each.end, self.text_or_source(each)) for each in self.segments)
        return lay_out(self.segmentation.text, self.segmentation.frame, placed)[0]

    def state_of(self, segment: Segment) -> State:
        entry = self.entries.get(segment.id)
        if entry is None:
            return "machine"
        return "confirmed" if entry.confirmed and entry.source == segment.source else "edited"

    def has_changed_source(self, segment: Segment) -> bool:
        entry = self.entries.get(segment.id)
        return entry is not None and entry.source != segment.source

    def written_for(self, segment: Segment) -> str:
        """The source of the text that the segment shows. Editing that text keeps it, and confirming renews it."""
        entry = self.entries.get(segment.id)
        return entry.source if entry else segment.source

    def set_aside(self) -> dict[int, SegmentEntry]:
        """What was written for segments that are gone."""
        present = {segment.id for segment in self.segments} if self.entries else set()
        return {id: entry for id, entry in self.entries.items() if id not in present and entry.text.strip()}

    def sources_written_for(self) -> dict[int, str]:
        return {id: entry.source for id, entry in self.entries.items()}

    def put(self, entries: Entries) -> Entries:
        """Returns what undoes it."""
        before = {id: self.entries.get(id) for id in entries}
        for id, entry in entries.items():
            if entry is None:
                self.entries.pop(id, None)
            else:
                self.entries[id] = entry
        return before

    def confirming(self, segment: Segment, text: str) -> Entries:
        """Auto-propagation: equal segments get the same text, if they are untouched or were confirmed with this one."""
        own = self.entries.get(segment.id)
        entry = SegmentEntry(segment.source, text, confirmed=True)
        entries = {segment.id: own if own and own[:3] == entry[:3] else entry}
        context = self.info_of(segment).context
        for twin in [each for each in self.segments if each.source == segment.source and each.id != segment.id]:
            known = self.entries.get(twin.id)
            if self.info_of(twin).context == context and (known is None or known.leader == segment.id):
                entries[twin.id] = entry._replace(leader=segment.id)
        return entries

    def inconsistencies(self) -> dict[int, tuple[str, Check]]:
        """By id, the text and check of each segment whose source, in its context, is confirmed in other words too."""
        ways: defaultdict[tuple[str, str], dict[str, list[int]]] = defaultdict(dict)
        for index, segment in enumerate(self.segments if self.entries else ()):
            if self.state_of(segment) == "confirmed":
                of_source = ways[segment.source, self.info_of(segment).context]
                of_source.setdefault(self.entries[segment.id].text, []).append(index)
        found: dict[int, tuple[str, Check]] = {}
        for texts in ways.values():
            for text, indexes in texts.items() if len(texts) > 1 else ():
                other = next(each for each in texts if each != text)
                message = f"Segment {texts[other][0] + 1:,} has the same source, and is confirmed as {quoted(other)}."
                found |= {self.segments[index].id: (text, Check("consistency", message)) for index in indexes}
        return found

    def count_confirmed(self) -> int:
        return sum(self.state_of(segment) == "confirmed" for segment in self.segments) if self.entries else 0

    def info_of(self, segment: Segment) -> UnitInfo:
        return self.units.get(self.unit_of(segment), _NO_INFO) if self.units else _NO_INFO

    def cutting(self, index: int, offset: int, text_offset: int) -> tuple[Segmentation, Entries]:
        """A segment as two. What a person wrote is cut at `text_offset` or, if that is at its edge, stays first."""
        segment = self.segments[index]
        if not (segment.source[:offset].strip() and segment.source[offset:].strip()):
            raise InputError("Put the cursor in the source, where the second segment should start.")
        after = self.segmentation.cut(index, offset)
        entry = self.entries.get(segment.id)
        parts = (entry.text[:text_offset].strip(), entry.text[text_offset:].strip()) if entry else ("", "")
        if not all(parts):
            return after, {}
        halves = after.segments[index : index + 2]
        return after, {half.id: SegmentEntry(half.source, part) for half, part in zip(halves, parts, strict=True)}

    def joining(self, index: int) -> tuple[Segmentation, Entries]:
        """A segment and the next as one. If a person wrote for either, both translations are kept."""
        if index + 1 >= len(self.segments):
            raise InputError("This is the last segment, so there is none to join it with.")
        first, second = self.segments[index : index + 2]
        if self.is_document and self.unit_of(first) != self.unit_of(second):
            raise InputError("The next segment is in another paragraph or cell of the document, so they stay apart.")
        after = self.segmentation.joined(index)
        if first.id not in self.entries and second.id not in self.entries:
            return after, {}
        head, tail = (self.text_of(each) or "" for each in (first, second))
        return after, {
            first.id: SegmentEntry(after.segments[index].source, head + joint(head, tail) + tail),
            second.id: None,
        }

    def unit_of(self, segment: Segment) -> int:
        return bisect_right(self.origin.unit_starts, segment.start) - 1 if self.origin else 0
