"""An XLIFF file's elements with their places in its text, so that a translation changes nothing else.

lxml tells no places, and respells quotes, empty tags and references when it saves.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from xml.parsers import expat
from xml.sax.saxutils import quoteattr

from engine.formats.source_text import edited
from engine.system.errors import InputError
from engine.text.spans import Edit

_TAG = re.compile(r"""<(?:[^"'>]++|"[^"]*+"|'[^']*+')++>""")
_ATTRIBUTE = re.compile(r"""\s++(?P<name>[^\s=/>]++)\s*+=\s*+(?P<value>"[^"]*+"|'[^']*+')""")


@dataclass(eq=False, slots=True)
class Element:
    file_text: str = field(repr=False)
    qualified_name: str
    name: str  # without a prefix
    attributes: dict[str, str]
    start: int
    content_start: int
    content_end: int
    end: int
    nodes: "list[str | Element]" = field(default_factory=list)

    @property
    def start_tag(self) -> str:
        """Never that of an empty element, so that content can follow it."""
        tag = self.file_text[self.start : self.content_start]
        return f"{tag[:-2].rstrip()}>" if tag.endswith("/>") else tag

    @property
    def end_tag(self) -> str:
        return self.file_text[self.content_end : self.end] or f"</{self.qualified_name}>"

    @property
    def indentation(self) -> str:
        """The white space before it, with the last line end in that."""
        start = self.start
        while self.file_text[start - 1] in " \t":
            start -= 1
        line_end = next((end for end in ("\r\n", "\n", "\r") if self.file_text.endswith(end, 0, start)), "")
        return line_end + self.file_text[start : self.start]

    def children(self, *names: str) -> "list[Element]":
        return [node for node in self.nodes if isinstance(node, Element) and node.name in names]

    def child(self, name: str) -> "Element | None":
        for node in self.nodes:
            if isinstance(node, Element) and node.name == name:
                return node
        return None

    def descendants(self) -> "Iterator[Element]":
        for node in self.nodes:
            if isinstance(node, Element):
                yield node
                yield from node.descendants()

    def text(self) -> str:
        return "".join(node if isinstance(node, str) else node.text() for node in self.nodes)

    def with_attributes(self, values: Mapping[str, str | None]) -> Edit:
        """Changes its start tag. None removes an attribute."""
        tag = self.file_text[self.start : self.content_start]
        return Edit(self.start, self.content_start, _with_attributes(tag, values))

    def with_content(self, content: str, values: Mapping[str, str | None] | None = None) -> Edit:
        return Edit(self.start, self.end, _with_attributes(self.start_tag, values or {}) + content + self.end_tag)

    def edited_content(self, edits: list[Edit]) -> str:
        return edited(self.file_text, edits, self.content_start, self.content_end)


def _with_attributes(tag: str, values: Mapping[str, str | None]) -> str:
    present = {found["name"]: found for found in _ATTRIBUTE.finditer(tag)}
    end = len(tag.removesuffix(">").removesuffix("/").rstrip())
    edits = []
    for name, value in values.items():
        if name in present:
            found = present[name]
            edits.append(Edit(*found.span(), "") if value is None else Edit(*found.span("value"), quoteattr(value)))
        elif value is not None:
            edits.append(Edit(end, end, f" {name}={quoteattr(value)}"))
    return edited(tag, edits)


class _Reader:
    def __init__(self, text: str) -> None:
        self._text = text
        self._data = text.encode()
        self._bytes_read = 0
        self._characters_read = 0
        self._open = [Element(text, "", "", {}, 0, 0, 0, 0)]
        self._parser = expat.ParserCreate("utf-8")
        self._parser.buffer_text = True
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end
        self._parser.CharacterDataHandler = self._add_text

    def read(self) -> Element:
        self._parser.Parse(self._data, True)
        return next(self._open[0].descendants())

    def _position(self) -> int:
        """Expat counts bytes."""
        self._characters_read += len(self._data[self._bytes_read : self._parser.CurrentByteIndex].decode())
        self._bytes_read = self._parser.CurrentByteIndex
        return self._characters_read

    def _tag_end(self, start: int) -> int:
        tag = _TAG.match(self._text, start)
        assert tag is not None
        return tag.end()

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        start = self._position()
        end = self._tag_end(start)
        element = Element(self._text, name, name.rpartition(":")[2], attributes, start, end, end, end)
        self._open[-1].nodes.append(element)
        self._open.append(element)

    def _end(self, name: str) -> None:
        element = self._open.pop()
        if not self._text.endswith("/>", 0, element.content_start):
            element.content_end = self._position()
            element.end = self._tag_end(element.content_end)

    def _add_text(self, text: str) -> None:
        self._open[-1].nodes.append(text)


def read_elements(text: str) -> Element:
    """The root. `parse_xml` must have accepted the file, since nothing here guards against entities or depth."""
    try:
        return _Reader(text).read()
    except expat.ExpatError as error:
        raise InputError(f"It is damaged or not well-formed XML: {error}.") from error
