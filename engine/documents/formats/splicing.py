"""Translations as replacements of spans in a file's own text, so that all else keeps its bytes."""

import re
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from engine.documents.formats.base import Target, Unit
from engine.documents.formats.codes import Codes, Node, Parsed, PlainText, has_words, is_change, unnested
from engine.text.spans import Span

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


SourceNode = Node[Source]


def marks_of(node: SourceNode) -> tuple[Span, Span]:
    """The markup before and after a node's children."""
    start, end = node.markup.span
    if not node.children:
        return (start, end), (end, end)
    return (start, node.children[0].markup.span[0]), (node.children[-1].markup.span[1], end)


def one_line(text: str) -> str:
    return text if text.isprintable() and "  " not in text else _SPACE_RUN.sub(" ", text)


class Running:
    """A unit of running text."""

    def __init__(self, nodes: Sequence[SourceNode]) -> None:
        self.span = nodes[0].markup.span[0], nodes[-1].markup.span[1]
        self._nodes = nodes
        self._codes: Codes[SourceNode] = Codes()
        self._add(nodes)
        self.text = one_line(self._codes.text).strip()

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
            else:
                self._codes.add_code(node)


class Value:
    """A unit that can hold no markup. `quoted` gives what replaces `span`."""

    def __init__(self, span: Span, text: str, quoted: Callable[[str], str]) -> None:
        self.span = span
        self._plain = PlainText(text)
        self._quoted = quoted
        self.text = self._plain.text

    def written(self, translation: str, copy: Copy) -> str:
        return self._quoted(self._plain.restored(translation))


@dataclass(frozen=True)
class Fixed:
    """A replacement that is no translation, such as a language label."""

    span: Span
    text: str

    def written(self, translation: str, copy: Copy) -> str:
        return self.text


class Splicer:
    """A unit may lie within a code of another, as a picture's description does."""

    def __init__(self, text: str, places: Sequence[Running | Value]) -> None:
        self._text = text
        worded = sorted((place for place in places if has_words(place.text)), key=lambda place: place.span)
        self._places = {str(number): place for number, place in enumerate(worded, 1)}

    def units(self) -> list[Unit]:
        return [Unit(unit_id, place.text) for unit_id, place in self._places.items()]

    def changed_spans(self, targets: Mapping[str, Target]) -> list[Span]:
        return [place.span for place, _ in self._changes(targets)]

    def spliced(self, targets: Mapping[str, Target], others: Sequence[Fixed] = ()) -> str:
        changes = [*self._changes(targets), *((each, "") for each in others)]
        return _Changes(self._text, changes).copy((0, len(self._text) + 1))  # with an insertion at the very end

    def _changes(self, targets: Mapping[str, Target]) -> list[tuple[Running | Value, str]]:
        texts = {unit_id: _CONTROLS.sub("", target.text) for unit_id, target in targets.items()}
        places = self._places.items()
        return [(place, texts[unit_id]) for unit_id, place in places if is_change(place.text, texts.get(unit_id, ""))]


class _Changes:
    def __init__(self, text: str, changes: Sequence[tuple[Running | Value | Fixed, str]]) -> None:
        self._text = text
        self._changes = sorted(changes, key=lambda change: (change[0].span[0], -change[0].span[1]))
        self._starts = [place.span[0] for place, _ in self._changes]

    def copy(self, span: Span) -> str:
        position, end = span
        parts = []
        for place, translation in self._changes[bisect_left(self._starts, position) : bisect_left(self._starts, end)]:
            # One that starts earlier lay within the last change, and one that ends later is around `span`.
            if position <= place.span[0] and place.span[1] <= end:
                parts += [self._text[position : place.span[0]], place.written(translation, self.copy)]
                position = place.span[1]
        return "".join(parts) + self._text[position:end]
