"""Follows the open elements of a page, or of a Markdown file, and collects its units."""

import html
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from engine.formats.base import MAX_NESTING, MAX_TAGS, LeftoverKind
from engine.formats.codes import (
    TOO_MANY_TAGS,
    Kind,
    MarkupNode,
    Parsed,
    has_words,
    is_note_letter,
    is_ordinal_ending,
    stretches,
)
from engine.formats.html import elements
from engine.formats.html.elements import HtmlToken, html_tokens
from engine.formats.splicing import (
    SPACES,
    AttributeUnit,
    Copy,
    RunningUnit,
    Source,
    SourceNode,
    Take,
    Writer,
    marks_of,
    one_line,
)
from engine.formats.templates import ATTRIBUTES, CLOSING, COMMENT, CONTAINER, MASK, OPENING, STATEMENT, Masked
from engine.system.errors import InputError
from engine.text.spans import Span

Locate = Callable[[Span], Span]  # from a fragment's positions to the file's

_KEPT = re.compile(rf"(?P<mask>{MASK.pattern})|(?P<code></>)")  # a browser shows nothing of that empty tag
_KEPT_WITH_LINES = re.compile(rf"{_KEPT.pattern}|(?P<block>[\r\n]+)")
_MASK_KINDS: dict[str, Kind] = {STATEMENT: "block", CONTAINER: "block", COMMENT: "mark"}
_TAG = re.compile(r"<[A-Za-z/!][^<>]*+>")
# Each character that may be markup, with how the source has it where it needs no reference.
_BARE = {
    "&": re.compile(r"&(?![#\w]+;|#|[A-Za-z]{2})"),
    "<": re.compile(r"<(?=[ \d=])"),
    ">": re.compile(r"(?<!\]\])>"),
}
_REFERENCE = re.compile(r"&#?\w+;")
_SELF_CONTAINED = ("block", "code", "mark")  # what such an element holds is translated apart, if at all
_MOST_NODES = 6 * MAX_TAGS  # in a row, with the texts and spaces between them
_QUOTED_CHARACTERS = 100
_QUOTED_PIECES = 12
_CUT_TAG = re.compile(r"<[A-Za-z]|</[A-Za-z]")


@dataclass(slots=True)
class _Open:
    name: str
    span: Span  # of its start
    kind: Kind
    translates: bool = True  # its attributes, and those within
    has_prose: bool = True
    keeps_lines: bool = False
    children: list[SourceNode] = field(default_factory=list)
    is_heading: bool = False
    unseen: list[str] | None = None  # the first words of the hidden element that it is, or is in

    @property
    def is_between_units(self) -> bool:
        """Here a space or another block would change nothing, and needs no node."""
        return self.children[-1].kind == "block" if self.children else self.kind == "block"


class Flow:
    def __init__(
        self,
        masked: Masked,
        take: Take,
        quoted: Callable[[str], str],
        on_start: Callable[[HtmlToken, bool, int], None] | None = None,
    ) -> None:
        """`take` gets each unit once it is whole, and `quoted` writes an attribute's value.

        `on_start` gets each start tag, with whether its text is translated, and its depth.
        """
        self._masked = masked
        self._take = take
        self._quoted = quoted
        self._on_start = on_start
        self._leftovers: list[tuple[int, LeftoverKind, list[str]]] = []
        self._open = [_Open("", (0, 0), "block")]

    def finish(self) -> list[tuple[int, LeftoverKind, str]]:
        """Returns what is left untranslated, each with its position."""
        self._end_down_to(1)
        self._hand_over(self._open[0])
        found = ((position, kind, "".join(words)) for position, kind, words in self._leftovers)
        return [each for each in (*found, *self._masked.leftovers) if any(map(str.isalnum, each[2]))]

    def leave(self, position: int, kind: LeftoverKind, text: str) -> None:
        self._leftovers.append((position, kind, [text.strip()]))

    def add(self, kind: Kind, span: Span, exclusive: bool = False) -> None:
        self._append(MarkupNode(kind, Source(span), exclusive=exclusive))

    def add_text(self, span: Span, text: str, writer: Writer) -> None:
        element = self._open[-1]
        if element.unseen is not None and len(element.unseen) < _QUOTED_PIECES:
            element.unseen.append(text[:_QUOTED_CHARACTERS])
        if element.has_prose:
            self._append(MarkupNode("text", Source(span, writer), text))
        else:
            self.add("code" if text.strip() else "picture", span)

    def _append(self, node: SourceNode) -> None:
        element = self._open[-1]
        if node.kind in ("block", "break") and element.kind == "block":
            self._hand_over(element)
        elif node.kind == "block" and element.is_between_units:
            return
        elif len(element.children) < _MOST_NODES:
            element.children.append(node)
        elif element.has_prose:
            raise InputError(TOO_MANY_TAGS)

    def _hand_over(self, element: _Open) -> None:
        if element.children:
            for nodes in stretches(element.children):
                self._offer(RunningUnit(nodes, element.is_heading))
            element.children = []

    def _offer(self, unit: RunningUnit | AttributeUnit) -> None:
        if has_words(unit.text):
            self._take(unit)

    def add_source(
        self, source: str, start: int, locate: Locate, kept: re.Pattern[str], read: Callable[[str], str], writer: Writer
    ) -> None:
        """Text as the file spells it. What `kept` finds in it is a node of the kind that its group names."""
        position = 0
        for found in kept.finditer(source):
            self._add_spelled(source[position : found.start()], start + position, locate, read, writer)
            position = found.end()
            span = locate((start + found.start(), start + position))
            if found.lastgroup == "mask":
                self._add_mask(found[0][0], span)
            else:
                self.add("code" if found.lastgroup == "code" else "block", span)
        self._add_spelled(source[position:], start + position, locate, read, writer)

    def _add_mask(self, part: str, span: Span) -> None:
        last = self._open[-1].children[-1:]
        if part == OPENING:
            self.open("*component", span, "link")
        elif part == CLOSING:
            self.close("*component", span)
        elif part == ATTRIBUTES and last and last[0].kind in ("code", "link") and last[0].markup.span[1] == span[0]:
            last[0].markup = last[0].markup._replace(span=(last[0].markup.span[0], span[1]))
        else:
            self.add(_MASK_KINDS.get(part, "code"), span)

    def _add_spelled(self, source: str, start: int, locate: Locate, read: Callable[[str], str], writer: Writer) -> None:
        """Spaces at the edges are nodes of their own, so that a unit can leave them out."""
        core = source.strip()
        for part in source.partition(core) if core else (source,):
            if part:
                end = start + len(part)
                self.add_text(locate((start, end)), read(part), writer)
                start = end

    def add_plain_block(self, span: Span, text: str, writer: Writer) -> None:
        """A quick way for a block that is one text, with no space at its edges."""
        self.add("block", (0, 0))
        if self._open[-1].has_prose:
            self._offer(RunningUnit([MarkupNode("text", Source(span, writer), text)]))

    def add_value(self, span: Span, text: str, quoted: Callable[[str], str], note: str) -> None:
        masks = list(MASK.finditer(self._masked.text, *span))
        if not self._open[-1].translates:
            return
        if any(mask[0][0] == STATEMENT for mask in masks):  # its words belong to several branches
            self.leave(span[0], "syntax", MASK.sub(" ", text))
        elif len(masks) == len(MASK.findall(text)):
            self._offer(AttributeUnit(span, text, quoted, (mask.span() for mask in masks), note))

    def open(self, name: str, span: Span, kind: Kind) -> None:
        """A "code" is one in the text around it, and has units of its own within."""
        if len(self._open) > MAX_NESTING:
            raise InputError(f"Its elements are nested deeper than the limit of {MAX_NESTING} levels.")
        parent = self._open[-1]
        keeps_lines = parent.keeps_lines or name in elements.KEEPS_LINES
        is_heading = parent.is_heading or name in elements.HEADINGS
        inherited = parent.translates, parent.has_prose, keeps_lines
        self._open.append(_Open(name, span, kind, *inherited, is_heading=is_heading, unseen=parent.unseen))

    def close(self, name: str, span: Span, is_kept: bool = False) -> None:
        """A pair that `is_kept` is one code, with its text."""
        depth = len(self._open) - 1
        while depth and self._open[depth].name != name:
            depth -= 1
        if not depth:
            self.add("block", span)  # what it means depends on what stands before it, so nothing may pass it
            return
        self._end_down_to(depth + 1)
        element = self._open.pop()
        source = Source((element.span[0], span[1]), None, name)
        if element.kind in _SELF_CONTAINED:
            self._hand_over(element)
            node = MarkupNode(element.kind, source)
        elif name == "sup" and self._raises(element.children, is_note_letter):
            node = MarkupNode("mark", source)
        elif name == "sup" and self._raises(element.children, is_ordinal_ending):
            node = MarkupNode(
                "text", source._replace(writer=element.children[0].markup.writer), element.children[0].text
            )
        else:
            node = MarkupNode(element.kind, source, "", element.children, element.kind == "link")
            if is_kept or not node.has_words:
                is_exclusive = node.exclusive or any(each.exclusive for each in node.descendants())
                node = MarkupNode("block" if node.has_block else "code", source, exclusive=is_exclusive)
        self._append(node)

    def _raises(self, raised: list[SourceNode], is_of_kind: Callable[[str, str], bool]) -> bool:
        before = self._open[-1].children
        return len(raised) == 1 and bool(before) and is_of_kind(before[-1].text, raised[0].text)

    def _end_down_to(self, depth: int) -> None:
        """Ends the elements that have no end tag."""
        while len(self._open) > depth:
            element = self._open[-1]
            if element.kind in _SELF_CONTAINED:
                self._hand_over(self._open.pop())
                self.add("block", element.span)
            else:
                self._open.pop()
                # An unknown name is most often a placeholder, as in "copy <file> here".
                is_known = element.name in elements.FORMATTING or not element.name[0].isalpha()
                self.add("block" if is_known or not element.has_prose else "code", element.span)
                for node in element.children:
                    self._append(node)

    def add_html(self, fragment: str, locate: Locate, offset: int = 0) -> None:
        end = offset
        hides_markup = False
        for token in html_tokens(fragment, offset):
            if token.span[0] > end:
                self.add("block", locate((end, token.span[0])))
            end = token.span[1]
            if token.kind == "start":
                self._start(token, locate)
            elif token.kind == "end":
                self.close(token.name, locate(token.span))
            elif token.kind == "other":
                self.add("mark", locate(token.span))
                if token.source.startswith("<!--"):
                    self.leave(locate(token.span)[0], "comment", token.source[4:].removesuffix("-->"))
            elif hides_markup:
                self.add_html(token.source, locate, token.span[0])
            else:
                self._add_html_text(token, locate)
            hides_markup = token.kind == "start" and token.name in elements.HIDDEN_MARKUP

    def _add_html_text(self, token: HtmlToken, locate: Locate) -> None:
        element = self._open[-1]
        if token.source.isspace() and element.is_between_units:
            return
        cut = None if element.name in elements.RAW_TEXT else _CUT_TAG.search(token.source)
        source = token.source[: cut.start()] if cut else token.source
        kept = _KEPT_WITH_LINES if element.keeps_lines else _KEPT
        self.add_source(source, token.span[0], locate, kept, html.unescape, write_html)
        if cut:
            self.add("block", locate((token.span[0] + cut.start(), token.span[1])))

    def _start(self, token: HtmlToken, locate: Locate) -> None:
        name = token.name
        if name in elements.ENDED_BY:
            self._end_implied(elements.ENDED_BY[name])
        if name in elements.ENDS_PARAGRAPH:
            self._end_implied(frozenset({"p"}))
        span = locate(token.span)
        self.open(name, span, _kind_of(name))
        element = self._open[-1]
        mode = elements.translate_mode(token.attributes) if token.attributes else None
        if mode is not None:
            element.translates = mode
            element.has_prose = mode
        if name in elements.NEVER_TEXT or (name in elements.CODE and not mode):
            element.has_prose = False
        if name == "del" or (token.attributes and elements.is_hidden(token.attributes)):
            self._note_unseen(element)
        if self._on_start:
            self._on_start(token, element.has_prose, len(self._open) - 1)
        for attribute in elements.text_attributes(name, token.attributes) if token.attributes else ():
            if value_span := token.value_span(attribute):
                text = _value_text(token, attribute)
                self.add_value(locate(value_span), text, self._quoted, f"Attribute: {attribute} of <{name}>")
        # A browser ignores the slash of <a/>, and one that reads XHTML doesn't ignore that of <script/>.
        if name in elements.VOID or (token.closes_itself and name not in elements.FORMATTING):
            self._open.pop()
            self.add("break" if name == "br" else element.kind if element.kind in _SELF_CONTAINED else "code", span)

    def _note_unseen(self, element: _Open) -> None:
        """A hidden block is translated, since a script may show it. Within a sentence, only what is seen counts."""
        if element.unseen is None:
            element.unseen = []
            self._leftovers.append((element.span[0], "deletion" if element.name == "del" else "hidden", element.unseen))
        if element.kind in ("pair", "link"):
            element.kind = "mark"
            element.has_prose = False

    def _end_implied(self, names: frozenset[str]) -> None:
        for depth in range(len(self._open) - 1, 0, -1):
            name = self._open[depth].name
            if name in names:
                self._end_down_to(depth)
            elif name in elements.SCOPES:
                return


def _kind_of(name: str) -> Kind:
    if name in elements.BLOCKS:
        return "block"
    if name in elements.ISLANDS:
        return "code"
    return "link" if name == "a" else "pair"


def _value_text(token: HtmlToken, attribute: str) -> str:
    """Only a tooltip shows its line ends."""
    value = token.attributes[attribute]
    lines = value.split("\n") if attribute == "title" else [value]
    return "\n".join(one_line(line).strip(SPACES) for line in lines)


def write_html(parsed: Parsed[Source], span: Span, copy: Copy) -> str:
    source = _TAG.sub("", copy(span))
    spelled = {html.unescape(reference): reference for reference in _REFERENCE.findall(source)}
    references = {"&": "&amp;", "<": "&lt;", ">": "&gt;"} | {each: spelled[each] for each in "&<>{}" if each in spelled}
    bare = {each: pattern for each, pattern in _BARE.items() if each not in spelled and each in html.unescape(source)}

    def escaped(found: re.Match[str]) -> str:
        """No more is escaped than the source has, where that is safe."""
        is_bare = found[0] in bare and bare[found[0]].match(found.string, found.start())
        return found[0] if is_bare else references.get(found[0], found[0])

    def written(nodes: Parsed[Source]) -> Iterator[str]:
        for each in nodes:
            if isinstance(each, str):
                yield re.sub("[&<>{}]", escaped, each)
            else:
                opening, closing = marks_of(each.markup)
                yield from (copy(opening), *written(each.children), copy(closing))

    return "".join(written(parsed))


def quoted_value(text: str) -> str:
    escaped = html.escape(text, quote=False).replace('"', "&quot;").replace("\r", "").replace("\n", "&#10;")
    return f'"{escaped}"'
