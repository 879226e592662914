"""A Word paragraph as running text."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from engine.documents.formats.base import MAX_NESTING
from engine.documents.formats.docx.runs import (
    NO_BREAK_HYPHEN,
    Element,
    contents,
    name_of,
    parent_of,
    style_of,
    value_of,
)
from engine.documents.formats.inline import Kind, Node
from engine.system.errors import InputError

Fate = Literal["drop", "front", "back"]


@dataclass(eq=False, slots=True)
class Piece:
    """The XML behind a node: children of a paragraph, or of its runs."""

    elements: list[Element]
    closing: list[Element] = field(default_factory=list)  # of a pair that two siblings make, such as a bookmark
    inside: Element | None = None  # of a pair that one element makes, such as a hyperlink: what holds its runs
    fate: Fate | None = None  # of a mark that gets no tag: where it goes in the translation


WordNode = Node[Piece]

_TEXTS = {"noBreakHyphen": NO_BREAK_HYPHEN, "softHyphen": ""}
_CONTAINERS = {"hyperlink", "ins", "moveTo", "smartTag", "customXml", "dir", "bdo", "sdt", "fldSimple"}
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("tab", "ptab", "br", "cr"), "break"),
    **dict.fromkeys(("footnoteRef", "endnoteRef", "oMathPara"), "block"),
    **dict.fromkeys(("pPr", "endParaRPr", "smartTagPr", "customXmlPr", "fldData"), "block"),
    **dict.fromkeys(("drawing", "pict", "AlternateContent", "del", "moveFrom"), "mark"),
}
_RANGES = ("bookmark", "commentRange", "perm", "moveFromRange", "moveToRange")
_FATES: dict[str, Fate] = {
    **dict.fromkeys(("proofErr", "lastRenderedPageBreak", "r"), "drop"),  # "r" is an empty run
    **{f"{name}Start": "front" for name in _RANGES},
    **{f"{name}End": "back" for name in _RANGES},
    "commentReference": "back",
}
_PROSE_FIELDS = {"HYPERLINK", "TOC", "FORMTEXT"}  # any other field's result is Word's to compute
_COMPUTED_CONTROLS = {"date", "citation", "bibliography", "equation", "picture", "checkbox"}
_CODE_STYLES = {"HTMLCode", "HTMLPreformatted", "HTMLKeyboard", "SourceCode", "VerbatimChar", "MacroText", "Code"}
_CODE_NAMES = {"macro", *map(str.lower, _CODE_STYLES)}


@dataclass
class _Field:
    instruction: str = ""
    in_result: bool = False

    @property
    def shows_prose(self) -> bool:
        return self.in_result and _is_prose_field(self.instruction)


def _is_prose_field(instruction: str) -> bool:
    return next(iter(instruction.upper().split()), "") in _PROSE_FIELDS


def code_styles(styles: Iterable[Element]) -> set[str]:
    """Their ids. Word makes an id from the name that its own language shows, and stores the English name beside it."""
    named = (style for root in styles for style in root.iterchildren("{*}style"))
    found = (style for style in named if value_of(style.find("{*}name")).replace(" ", "").lower() in _CODE_NAMES)
    return _CODE_STYLES | ({value_of(style, "styleId") for style in found} - {""})


class Story:
    """Reads the paragraphs of one body, note or text box in order, since a field may span several."""

    def __init__(self, code_styles: set[str]) -> None:
        self._code_styles = code_styles
        self._fields: list[_Field] = []

    def another(self) -> "Story":
        return Story(self._code_styles)

    def read(self, parent: Element) -> list[WordNode]:
        nodes = [node for child in parent for node in self._nodes(child)]
        if all(node.kind == "text" for node in nodes[1:]):  # a field or a range has two ends
            return nodes
        return _with_ranges(_with_fields(nodes))

    def is_kept(self, element: Element) -> bool:
        """Whether all within the element stays as it is: deleted text, code, and what Word computes."""
        match name_of(element):
            case "del" | "moveFrom":
                return True
            case "fldSimple":
                return not _is_prose_field(value_of(element, "instr"))
            case "sdt":
                return any(name_of(each) in _COMPUTED_CONTROLS for each in element.findall("{*}sdtPr/*"))
            case "p":
                return style_of(element, "{*}pPr", "{*}pStyle") in self._code_styles
            case "r":
                return style_of(element, "{*}rPr", "{*}rStyle") in self._code_styles
        return False

    @property
    def _in_prose(self) -> bool:
        return not self._fields or all(each.shows_prose for each in self._fields)

    def _nodes(self, element: Element) -> Iterator[WordNode]:
        name = name_of(element)
        inside = element.find("{*}sdtContent") if name == "sdt" else element
        children = contents(element) if name == "r" else []
        if children:
            is_code = self.is_kept(element)
            for child in children:
                yield self._leaf(child, is_code)
        elif name in _CONTAINERS and inside is not None and not self.is_kept(element):
            kind: Kind = "link" if name == "hyperlink" else "pair"
            yield _pair(kind, Piece([element], inside=inside), self.read(inside), exclusive=True)
        else:
            yield self._leaf(element, is_code=True)

    def _leaf(self, element: Element, is_code: bool) -> WordNode:
        name = name_of(element)
        if name in ("fldChar", "instrText"):
            self._follow_field(element)
            return Node("block", Piece([element]))
        if (name == "t" or name in _TEXTS) and self._in_prose and not is_code:
            # Word shows a line end within a text as a space.
            return Node("text", Piece([element]), _TEXTS.get(name, element.text or "").replace("\n", " "))
        if name in _FATES:
            return Node("mark", Piece([element], fate=_FATES[name]))
        if name in ("drawing", "AlternateContent") and element.find(".//{*}anchor") is not None:
            return Node("mark", Piece([element], fate="front"))  # it floats beside the text
        is_in_run = name_of(parent_of(element)) == "r"
        return Node(_KINDS.get(name, "code"), Piece([element]), exclusive=not is_in_run)

    def _follow_field(self, element: Element) -> None:
        step = value_of(element, "fldCharType")
        if step == "begin":
            if len(self._fields) == MAX_NESTING:
                raise InputError(f"Its fields are nested deeper than the limit of {MAX_NESTING} levels.")
            self._fields.append(_Field())
        elif not self._fields:
            return
        elif step == "end":
            self._fields.pop()
        elif step == "separate":
            self._fields[-1].in_result = True
        else:
            self._fields[-1].instruction += element.text or ""


def elements_of(nodes: Sequence[WordNode]) -> Iterator[Element]:
    """In order, without those that a container holds."""
    for node in nodes:
        yield from node.markup.elements
        if node.markup.inside is None:
            yield from elements_of(node.children)
        yield from node.markup.closing


def _pair(kind: Kind, piece: Piece, children: Sequence[WordNode], exclusive: bool) -> WordNode:
    """One that holds no words is a single code."""
    pair = Node(kind, piece, children=children, exclusive=exclusive)
    if pair.has_words:
        return pair
    is_exclusive = exclusive or any(child.exclusive for child in children)
    return Node("block" if pair.has_block else "code", Piece(list(elements_of([pair]))), exclusive=is_exclusive)


def _field_step(node: WordNode) -> str:
    element = node.markup.elements[0]
    return value_of(element, "fldCharType") if node.kind == "block" and name_of(element) == "fldChar" else ""


def _with_fields(nodes: list[WordNode]) -> list[WordNode]:
    """A field that begins and ends among these siblings becomes one node. The marks of any other end a unit."""
    result: list[WordNode] = []
    begun: list[int] = []
    for node in nodes:
        result.append(node)
        if _field_step(node) == "begin":
            begun.append(len(result) - 1)
        elif _field_step(node) == "end" and begun:
            start = begun.pop()
            result[start:] = [_field(result[start:])]
    return result


def _field(nodes: list[WordNode]) -> WordNode:
    shown = next((index + 1 for index, node in enumerate(nodes) if _field_step(node) == "separate"), len(nodes) - 1)
    piece = Piece(list(elements_of(nodes[:shown])), closing=nodes[-1].markup.elements)
    return _pair("link", piece, _with_ranges(nodes[shown:-1]), exclusive=True)


def _with_ranges(nodes: list[WordNode]) -> list[WordNode]:
    """A bookmark or a comment's range becomes a pair, unless it crosses a break or another range."""
    result: list[WordNode] = []
    started: dict[tuple[str, str], int] = {}  # the place in `result`, by kind and id
    for node in nodes:
        element = node.markup.elements[0]
        name = name_of(element)
        key = (name.removesuffix("Start").removesuffix("End"), value_of(element, "id")) if node.markup.fate else None
        if name == "commentReference" and result and _ends_comment(result[-1]):
            result[-1].markup.closing.append(element)
            continue
        result.append(node)
        if node.kind == "break" or node.has_block:
            started.clear()
        elif key and node.markup.fate == "front" and len(started) < MAX_NESTING // 10:
            started[key] = len(result) - 1
        elif key and key in started:
            start = started[key]
            started = {other: index for other, index in started.items() if index < start}
            result[start:] = [_range(result[start:])]
    return result


def _ends_comment(node: WordNode) -> bool:
    return bool(node.markup.closing) and name_of(node.markup.closing[-1]) == "commentRangeEnd"


def _range(nodes: list[WordNode]) -> WordNode:
    within = nodes[1:-1]
    if all(node.markup.fate in ("drop", "front") for node in within):  # a mere point, often in the middle of a word
        return Node("mark", Piece(list(elements_of(nodes)), fate="front"))
    return _pair("pair", Piece(nodes[0].markup.elements, closing=nodes[-1].markup.elements), within, exclusive=False)
