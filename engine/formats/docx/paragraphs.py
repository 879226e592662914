"""A Word paragraph as running text and units, and a translation as its runs."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

import regex
from lxml import etree

from engine.formats.base import MAX_NESTING
from engine.formats.codes import Codes, Kind, MarkupNode, Parsed, is_note_letter, is_ordinal_ending, unnested
from engine.formats.docx.runs import (
    NO_BREAK_HYPHEN,
    Element,
    Look,
    contents,
    is_on,
    look_of,
    name_of,
    new_run,
    parent_of,
    standing_alone,
    style_of,
    value_of,
)
from engine.system.errors import InputError

Fate = Literal["drop", "front", "back"]


@dataclass(eq=False, slots=True)
class WordMarkup:
    """The XML behind a node: children of a paragraph, or of its runs."""

    elements: list[Element]
    closing: list[Element] = field(default_factory=list)  # of a pair that two siblings make, such as a bookmark
    inside: Element | None = None  # of a pair that one element makes, such as a hyperlink: what holds its runs
    fate: Fate | None = None  # of a mark that gets no tag: where it goes in the translation


WordNode = MarkupNode[WordMarkup]

DELETIONS = "del", "moveFrom"
_TEXTS = {"noBreakHyphen": NO_BREAK_HYPHEN, "softHyphen": ""}
_CONTAINERS = {"hyperlink", "ins", "moveTo", "smartTag", "customXml", "dir", "bdo", "sdt", "fldSimple"}
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("tab", "ptab", "br", "cr"), "break"),
    **dict.fromkeys(("footnoteRef", "endnoteRef", "oMathPara"), "block"),
    **dict.fromkeys(("pPr", "endParaRPr", "smartTagPr", "customXmlPr", "fldData"), "block"),
    **dict.fromkeys(("drawing", "pict", "AlternateContent"), "picture"),
    **dict.fromkeys(DELETIONS, "mark"),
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


class Styles:
    """The ids of those that mark code, headings and hidden text."""

    def __init__(self, roots: Iterable[Element]) -> None:
        styles = {value_of(each, "styleId"): each for root in roots for each in root.iterchildren("{*}style")}
        styles.pop("", None)
        # Word makes an id from the name that its own language shows, and stores the English name beside it.
        names = {key: value_of(style.find("{*}name")).replace(" ", "").lower() for key, style in styles.items()}
        self.code = _CODE_STYLES | {key for key, name in names.items() if name in _CODE_NAMES}
        self.headings = {key for key, name in names.items() if name.startswith(("heading", "title", "subtitle"))}
        self._hiding = {key for key, style in styles.items() if is_on(style, "rPr", "vanish")}

    def hide(self, run: Element) -> bool:
        for properties in run.iterchildren("{*}rPr"):
            if next(properties.iterchildren("{*}vanish"), None) is not None:
                return is_on(properties, "vanish")
        if not self._hiding:
            return False
        around = (style_of(each, "{*}pPr", "{*}pStyle") for each in run.iterancestors("{*}p"))
        by_run, by_paragraph = style_of(run, "{*}rPr", "{*}rStyle"), next(around, "")
        return (by_run in self._hiding) != (by_paragraph in self._hiding)  # one undoes the other


class Story:
    """Reads the paragraphs of one body, note or text box in order, since a field may span several."""

    def __init__(self, styles: Styles) -> None:
        self._styles = styles
        self._fields: list[_Field] = []

    def another(self) -> "Story":
        return Story(self._styles)

    def read(self, parent: Element) -> list[WordNode]:
        nodes = [node for child in parent for node in self._nodes(child)]
        for index, (before, node) in enumerate(pairwise(nodes), 1):
            if is_note_letter(before.text, node.text) and _is_raised(node):
                nodes[index] = MarkupNode("mark", node.markup)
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
                return style_of(element, "{*}pPr", "{*}pStyle") in self._styles.code
            case "r":
                return style_of(element, "{*}rPr", "{*}rStyle") in self._styles.code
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
            is_hidden = self._styles.hide(element)
            for child in children:
                is_mark = is_hidden and name_of(child) in ("t", *_TEXTS)
                yield MarkupNode("mark", WordMarkup([child])) if is_mark else self._leaf(child, is_code)
        elif name in _CONTAINERS and inside is not None and not self.is_kept(element):
            kind: Kind = "link" if name == "hyperlink" else "pair"
            yield _pair(kind, WordMarkup([element], inside=inside), self.read(inside), exclusive=True)
        else:
            yield self._leaf(element, is_code=True)

    def _leaf(self, element: Element, is_code: bool) -> WordNode:
        name = name_of(element)
        if name in ("fldChar", "instrText"):
            self._follow_field(element)
            return MarkupNode("block", WordMarkup([element]))
        if (name == "t" or name in _TEXTS) and self._in_prose and not is_code:
            # Word shows a line end within a text as a space.
            return MarkupNode("text", WordMarkup([element]), _TEXTS.get(name, element.text or "").replace("\n", " "))
        if name in _FATES:
            return MarkupNode("mark", WordMarkup([element], fate=_FATES[name]))
        if name in ("drawing", "AlternateContent") and element.find(".//{*}anchor") is not None:
            return MarkupNode("mark", WordMarkup([element], fate="front"))  # it floats beside the text
        is_in_run = name_of(parent_of(element)) == "r"
        return MarkupNode(_KINDS.get(name, "code"), WordMarkup([element]), exclusive=not is_in_run)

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


def _pair(kind: Kind, piece: WordMarkup, children: Sequence[WordNode], exclusive: bool) -> WordNode:
    """One that holds no words is a single code."""
    pair = MarkupNode(kind, piece, children=children, exclusive=exclusive)
    if pair.has_words:
        return pair
    is_exclusive = exclusive or any(child.exclusive for child in children)
    is_mark = bool(children) and all(child.kind == "mark" for child in children)
    return MarkupNode(
        "block" if pair.has_block else "mark" if is_mark else "code",
        WordMarkup(list(elements_of([pair]))),
        exclusive=is_exclusive,
    )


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
    piece = WordMarkup(list(elements_of(nodes[:shown])), closing=nodes[-1].markup.elements)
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
        return MarkupNode("mark", WordMarkup(list(elements_of(nodes)), fate="front"))
    return _pair(
        "pair", WordMarkup(nodes[0].markup.elements, closing=nodes[-1].markup.elements), within, exclusive=False
    )


_SEEN_ON_SPACES = {"u", "strike", "dstrike", "highlight", "shd", "bdr", "rStyle"}
_FIRST_LETTER = regex.compile(r"(?P<tags>(?:</?\d+/?>)*+)(?P<letter>[\p{Pi}\p{Ps}¿¡\"]?\X)")
_DESCRIPTIONS = {
    "b": "bold",
    "i": "italic",
    "u": "underlined",
    "strike": "struck out",
    "vertAlign": "raised or lowered",
    "color": "colour",
    "highlight": "highlighted",
    "sz": "size",
    "rFonts": "font",
    "rStyle": "style",
    "hyperlink": "link",
    "ins": "inserted",
    "t": "code",
    "sdt": "content control",
    "oMath": "equation",
    "bookmarkStart": "bookmark",
    "commentRangeStart": "comment",
    "footnoteReference": "footnote",
    "endnoteReference": "endnote",
    **dict.fromkeys(DELETIONS, "deleted"),
    **dict.fromkeys(("fldChar", "fldSimple"), "field"),
    **dict.fromkeys(("drawing", "pict", "AlternateContent"), "picture"),
}
_LONGEST_DROP_CAP = 20  # characters: a letter, or at most a word
_WORD_REST = re.compile(r"\w*")


class Stretch:
    """The plainest formatting needs no tag. Each other one is a pair, however many runs Word has cut it into."""

    def __init__(self, nodes: Sequence[WordNode]) -> None:
        self._nodes = nodes
        self._codes: Codes[WordNode] = Codes()
        self._models: dict[WordNode, Element] = {}  # for each pair, the run whose formatting its text gets
        self._differences: dict[WordNode, Look] = {}  # between a pair of formatting and the text around it
        self._model = self._add(nodes)
        self.text = self._codes.text.strip()
        self.paragraph = next(self._model.iterancestors("{*}p"), None)
        self._initial: Stretch | None = None

    @property
    def is_drop_cap(self) -> bool:
        if self.paragraph is None or len(self.text) > _LONGEST_DROP_CAP:
            return False
        return value_of(self.paragraph.find("{*}pPr/{*}framePr"), "dropCap") in ("drop", "margin")

    def begin_with(self, initial: "Stretch") -> None:
        """Word keeps a drop cap in a paragraph of its own."""
        self._initial = initial
        self.text = (initial._codes.text + self._codes.text).strip()

    def tags(self) -> Mapping[int, str]:
        return self._codes.described(self._described)

    def _described(self, node: WordNode) -> str:
        if node in self._differences:
            return ", ".join(sorted({_DESCRIPTIONS.get(name, "formatting") for name, _ in self._differences[node]}))
        name = name_of(node.markup.elements[0])
        shown = "".join(each.text or "" for top in elements_of([node]) for each in top.iter("{*}t", "{*}delText"))
        what = "hidden or raised" if node.kind == "mark" and name == "t" else _DESCRIPTIONS.get(name, name)
        return f"{what}: {shown}" if shown and not node.children else what

    def runs(self) -> list[Element]:
        own = [_run_of(node) for node in self._all_nodes() if node.kind == "text"]
        return [*self._initial.runs(), *own] if self._initial else own

    def replace(self, translation: str) -> list[Element]:
        """Changes the tree that the stretch was read from, so it works once. Returns the new runs."""
        lead, _, trail = self._codes.text.partition(self._codes.text.strip())
        translation = translation.strip()
        runs = []
        if self._initial and (first := _FIRST_LETTER.match(translation)):
            runs = self._initial.replace(first["letter"])
            lead, translation = "", first["tags"] + translation[first.end() :]
        parsed = unnested(self._codes.parse(lead + translation + trail))
        old_texts = [node for node in self._all_nodes() if node.kind == "text"]
        old = [standing_alone(element) for element in elements_of([*old_texts, *self._marks("drop")])]
        cursor = _new_cursor()
        standing_alone(next(elements_of(self._nodes))).addprevious(cursor)
        _move(elements_of(self._marks("front")), cursor)
        runs += self._write(parsed, self._model, cursor)
        _move(elements_of(self._marks("back")), cursor)
        for element in (*old, cursor):
            parent_of(element).remove(element)
        return runs

    def _all_nodes(self) -> Iterator[WordNode]:
        for node in self._nodes:
            yield node
            yield from node.descendants()

    def _marks(self, fate: Fate) -> list[WordNode]:
        return [node for node in self._all_nodes() if node.markup.fate == fate]

    def _add(self, nodes: Sequence[WordNode]) -> Element:
        """Returns the run whose formatting the untagged text among `nodes` has."""
        if len(nodes) == 1 and nodes[0].text:
            self._codes.add_text(nodes[0].text)
            return _run_of(nodes[0])
        nodes = _with_whole_words([node for node in nodes if _shows(node)])
        looks = _looks(nodes)
        plainest = _plainest(looks, nodes)
        plain = looks.get(plainest, frozenset())
        current = plain
        for node in nodes:
            look = looks.get(node, plain)
            if look != current and current != plain:
                self._codes.close()
            if look != current and look != plain:
                formatting = MarkupNode("pair", WordMarkup([]))
                self._models[formatting] = _run_of(node)
                self._differences[formatting] = look ^ plain
                self._codes.open(formatting)
            current = look
            self._add_node(node)
        if current != plain:
            self._codes.close()
        return _run_of(plainest)

    def _add_node(self, node: WordNode) -> None:
        if node.kind == "text":
            self._codes.add_text(node.text)
        elif node.children:
            self._codes.open(node)
            self._models[node] = self._add(node.children)
            self._codes.close()
        elif node.kind == "mark":
            self._codes.add_mark(node)
        else:
            self._codes.add_code(node)

    def _write(self, parsed: Parsed[WordMarkup], model: Element, cursor: Element) -> list[Element]:
        """All goes before `cursor`. Returns the new runs."""
        runs = []
        for each in parsed:
            if isinstance(each, str):
                runs.append(new_run(each, model))
                cursor.addprevious(runs[-1])
                continue
            piece = each.markup.markup
            inner_model = self._models.get(each.markup, model)
            _move(iter(piece.elements), cursor)
            if piece.inside is None:
                runs += self._write(each.children, inner_model, cursor)
            else:
                inner_cursor = _new_cursor()
                piece.inside.append(inner_cursor)
                runs += self._write(each.children, inner_model, inner_cursor)
                piece.inside.remove(inner_cursor)
            _move(iter(piece.closing), cursor)
        return runs


def _new_cursor() -> Element:
    return etree.Element("cursor")


def _move(elements: Iterator[Element], cursor: Element) -> None:
    for element in elements:
        cursor.addprevious(standing_alone(element))


def _run_of(text: WordNode) -> Element:
    return parent_of(text.markup.elements[0])


def _is_raised(text: WordNode) -> bool:
    return style_of(_run_of(text), "{*}rPr", "{*}vertAlign") == "superscript"


def _shows(node: WordNode) -> bool:
    """In the unit's text."""
    return bool(node.text) if node.kind == "text" else not node.markup.fate


def _with_whole_words(nodes: list[WordNode]) -> list[WordNode]:
    """A mark in the middle of a word, such as a deleted letter, goes after the word."""
    result: list[WordNode] = []
    for node in nodes:
        at = len(result)
        while node.text and at and result[at - 1].kind in ("mark", "picture"):
            at -= 1
        if 0 < at < len(result) and result[at - 1].text[-1:].isalnum() and node.text[0].isalnum():
            rest_of_word = _WORD_REST.findall(node.text)[0]
            result.insert(at, MarkupNode("text", node.markup, rest_of_word))
            node = MarkupNode("text", node.markup, node.text.removeprefix(rest_of_word))
        if _shows(node):
            result.append(node)
    return result


def _looks(nodes: Sequence[WordNode]) -> dict[WordNode, Look]:
    """Of each text. A space that differs from the text before it in nothing visible, or 1st's ending, looks like it."""
    looks: dict[WordNode, Look] = {}
    previous = None
    before = ""
    for node in nodes:
        if node.kind == "text":
            look = look_of(_run_of(node))
            if previous is not None and is_ordinal_ending(before, node.text) and _is_raised(node):
                look = previous
            before = node.text
            if node.is_blank and previous is not None and _SEEN_ON_SPACES.isdisjoint(dict(look ^ previous)):
                look = previous
            looks[node] = look
            previous = look
        else:
            previous = None
    return looks


def _plainest(looks: dict[WordNode, Look], nodes: Sequence[WordNode]) -> WordNode:
    """A text with the fewest properties and, among those, the most text."""
    if not looks:
        return next(each for node in nodes for each in node.descendants() if each.kind == "text")
    lengths: dict[Look, int] = {}
    for node, look in looks.items():
        lengths[look] = lengths.get(look, 0) + len(node.text.strip())
    best = min(lengths, key=lambda look: (not lengths[look], len(look), -lengths[look]))
    return next(node for node, look in looks.items() if look == best)
