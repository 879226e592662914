"""Translations as replacements of spans in a file's own text, so that all else keeps its bytes."""

import re
from array import array
from bisect import bisect_left, insort
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, chain, count
from typing import NamedTuple, Protocol

from engine.formats.base import Target, Unit
from engine.formats.codes import Code, Codes, MarkupNode, Parsed, is_change, unnested
from engine.formats.templates import MASK, WORD
from engine.text.spans import Edit, Span

Copy = Callable[[Span], str]  # a span of the file, with the translations that lie within it
SPACES = " \t\r\n\f"  # a no-break space isn't one: it stays what it is
_SPACE_RUN = re.compile(f"[{SPACES}]+")
_CONTROLS = re.compile("[\x00-\x08\x0b\x0e-\x1f\ud800-\udfff]")


class Writer(Protocol):
    def __call__(self, parsed: "Parsed[Source]", span: Span, copy: Copy) -> str:
        """A translation in the file's syntax, to stand at `span`."""


class Source(NamedTuple):
    """Where a node is. A pair's opening and closing markup are what its children leave of `span`."""

    span: Span
    writer: Writer | None = None  # of a text
    name: str = ""  # of a pair


SourceNode = MarkupNode[Source]


def marks_of(node: SourceNode) -> tuple[Span, Span]:
    """The markup before and after a node's children."""
    start, end = node.markup.span
    if not node.children:
        return (start, end), (end, end)
    return (start, node.children[0].markup.span[0]), (node.children[-1].markup.span[1], end)


def one_line(text: str) -> str:
    return text if text.isprintable() and "  " not in text else _SPACE_RUN.sub(" ", text)


class RunningUnit:
    """A unit of running text."""

    notes = ()

    def __init__(self, nodes: Sequence[SourceNode], is_heading: bool = False) -> None:
        self.is_heading = is_heading
        self.span = nodes[0].markup.span[0], nodes[-1].markup.span[1]
        self._nodes = nodes
        self._codes: Codes[SourceNode] = Codes()
        self._add(nodes)
        self.text = one_line(self._codes.text).strip()

    def tags(self, text: str) -> Mapping[int, str]:
        """As `text`, the file's, spells them."""
        return self._codes.described(lambda node: "…".join(text[a:b] for a, b in marks_of(node) if a < b))

    def written(self, translation: str, copy: Copy) -> str:
        lead, _, trail = one_line(self._codes.text).partition(self.text)  # spaces that are spelled as entities
        parsed = self._codes.parse(lead + one_line(translation).strip() + trail)
        writers = (each.markup.writer for node in self._nodes for each in (node, *node.descendants()))
        return next(filter(None, writers))(unnested(parsed), self.span, copy)

    def _add(self, nodes: Sequence[SourceNode]) -> None:
        for node in nodes:
            if node.kind == "text":
                self._codes.add_text(node.text)
            elif node.children:
                self._codes.open(node)
                self._add(node.children)
                self._codes.close()
            elif node.kind == "mark":
                self._codes.add_mark(node)
            else:
                self._codes.add_code(node)


class AttributeUnit:
    """A unit that can hold no markup but the variables at `masks`. `quoted` gives what replaces `span`."""

    is_heading = False

    def __init__(self, span: Span, text: str, quoted: Callable[[str], str], masks: Iterator[Span], note: str) -> None:
        self.span = span
        self.notes = (note,)
        self._quoted = quoted
        self._codes = Codes[Span]()
        for index, part in enumerate(MASK.split(text.strip())):
            if index:
                self._codes.add_code(next(masks))
            self._codes.add_text(part)
        self.text = self._codes.text

    def tags(self, text: str) -> Mapping[int, str]:
        return self._codes.described(lambda span: text[slice(*span)])

    def written(self, translation: str, copy: Copy) -> str:
        parsed = self._codes.parse(MASK.sub("", translation).strip())
        variables = (copy(each.markup) for each in parsed if isinstance(each, Code))
        quoted = self._quoted("".join(each if isinstance(each, str) else WORD for each in parsed))
        return MASK.sub(lambda _: next(variables), quoted)


Take = Callable[[RunningUnit | AttributeUnit], None]


class Splicer:
    """Keeps only the units, and has the file read again to write it: their trees are a hundred times its size.

    `read` hands over each unit. One that lies within a code of another, as a picture's description does, comes first.
    """

    def __init__(self, text: str, read: Callable[[Take], object]) -> None:
        self._text = text
        self._read = read
        self._starts = array("q")
        self._ends = array("q")
        units: list[Unit] = []
        shared: dict[tuple[tuple[int, str], ...], Mapping[int, str]] = {}  # most units have the same few tags

        def take(found: RunningUnit | AttributeUnit) -> None:
            self._starts.append(found.span[0])
            self._ends.append(found.span[1])
            tags = found.tags(text)
            tags = shared.setdefault(tuple(tags.items()), tags)
            units.append(Unit("", found.text, notes=found.notes, is_heading=found.is_heading, tags=tags))

        read(take)
        self._order = array("q", sorted(range(len(units)), key=self._starts.__getitem__))
        for number, index in enumerate(self._order, 1):
            units[index] = replace(units[index], id=str(number))
        self.units = [units[index] for index in self._order]

    def change_finder(self, targets: Mapping[str, Target]) -> Callable[[Span], bool]:
        """Tells whether a translation changes anything within a span."""
        changed = list(self._changes(targets))
        starts = [self._starts[index] for index, _ in changed]
        reaches = [0, *accumulate((self._ends[index] for index, _ in changed), max)]
        return lambda span: reaches[bisect_left(starts, span[1])] > span[0]

    def spliced(self, targets: Mapping[str, Target], others: Iterable[Edit] = ()) -> str:
        """`others` are no translations, but language labels and the like."""
        changes = dict(self._changes(targets))
        edits = _NestedEdits(self._text, others)
        indices = count()

        def take(found: RunningUnit | AttributeUnit) -> None:
            if translation := changes.get(next(indices)):
                edits.add(Edit(*found.span, found.written(translation, edits.copy)))

        if changes:
            self._read(take)
        return edits.copy((0, len(self._text) + 1))  # with an insertion at the very end

    def _changes(self, targets: Mapping[str, Target]) -> Iterator[tuple[int, str]]:
        for index, unit in zip(self._order, self.units, strict=True):
            if unit.id in targets and is_change(unit.text, text := _CONTROLS.sub("", targets[unit.id].text)):
                yield index, text


class _NestedEdits:
    def __init__(self, text: str, edits: Iterable[Edit]) -> None:
        self._text = text
        self._added = sorted(edits, key=_outer_first), list[Edit]()  # apart, so that each grows only near its end

    def add(self, edit: Edit) -> None:
        insort(self._added[1], edit, key=_outer_first)

    def copy(self, span: Span) -> str:
        position, end = span
        within = (each[bisect_left(each, (position,)) : bisect_left(each, (end,))] for each in self._added)
        parts = []
        for edit in sorted(chain(*within), key=_outer_first):
            # One that starts earlier lay within the last edit, and one that ends later is around `span`.
            if position <= edit.start and edit.end <= end:
                parts += [self._text[position : edit.start], edit.text]
                position = edit.end
        return "".join(parts) + self._text[position:end]


def _outer_first(edit: Edit) -> tuple[int, bool, int]:
    return edit.start, edit.end > edit.start, -edit.end
