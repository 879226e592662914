"""An XLIFF source as a unit, and its translation as a target's content, in both versions of the format."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple
from xml.sax.saxutils import unescape

from engine.files.xml import xml_content
from engine.formats.base import Fault, Target, Unit
from engine.formats.codes import Code, Codes, has_words
from engine.formats.icu import CHOICE
from engine.formats.source_text import edited
from engine.formats.xliff.elements import Element
from engine.text.spans import Edit
from engine.text.tags import TAG, pair_tags
from engine.text.wrapping import join_wrapped

_WRAPPERS = ("g", "pc", "mrk")
# Codes that stand for the start of a span, each with the code of its end.
ENDS = {"bpt": "ept", "bx": "ex", "sc": "ec", "sm": "em"}
_SPAN_CODES = {*ENDS, *ENDS.values()}
_SAME_CODES = {"sc": "pc", "sm": "mrk"}  # a target may spell a span in the other way
_PHRASE_CODE = re.compile(r"\{(?:\d+|j)\}|\{(?P<start>\d+|[biu_^]+)>|<(?P<end>\d+|[biu_^]+)\}")


@dataclass(slots=True)
class Scope:
    """What an element inherits from those around it."""

    translates: bool = True
    preserves_space: bool = False
    # The annotations that are open and say whether to translate, by id. One may span several segments.
    annotations: dict[object, bool] = field(default_factory=dict)
    is_from_phrase: bool = False  # a CAT tool that spells its codes as text: {1}, {2>bold<2}
    has_copies: bool = False  # the file's targets are mere copies of their sources

    def copy(self) -> "Scope":
        return Scope(
            self.translates, self.preserves_space, dict(self.annotations), self.is_from_phrase, self.has_copies
        )

    def within(self, element: Element) -> "Scope":
        inner = self.copy()
        if translate := element.attributes.get("translate"):
            inner.translates = translate != "no"
        if space := element.attributes.get("xml:space"):
            inner.preserves_space = space == "preserve"
        return inner

    @property
    def is_translating(self) -> bool:
        return next(reversed(self.annotations.values()), self.translates)


class XliffMarkup(NamedTuple):
    """A code. A wrapper's tags, and text that is not to be translated, are XML already."""

    opening: Element | str
    closing: Element | str = ""


class Event(NamedTuple):
    kind: Literal["text", "code", "open", "close"]
    key: str = ""  # the text, or what a code has in common with its counterpart in a target
    markup: XliffMarkup = XliffMarkup("")
    element: Element | None = None  # of a code, or of a pair's start


def events(nodes: Sequence[str | Element], scope: Scope) -> Iterator[Event]:
    ends = _matched_ends(nodes)
    closers = set(ends.values())
    for node in nodes:
        if isinstance(node, str):
            if not (scope.is_translating or node.isspace()):
                yield Event("code", node, XliffMarkup(xml_content(node)))
            elif scope.is_from_phrase:
                yield from _phrase_events(node)
            else:
                yield Event("text", node)
            continue
        key = f"{_SAME_CODES.get(node.name, node.name)} {span_id(node) or node.attributes.get('hex', '')}"
        if node.name == "sm" and "translate" in node.attributes:
            scope.annotations[span_id(node)] = node.attributes["translate"] != "no"
        elif node.name == "em":
            scope.annotations.pop(span_id(node), None)
        if node in ends:
            yield Event("open", key, XliffMarkup(node, ends[node]), node)
        elif node in closers:
            yield Event("close")
        elif node.name in _WRAPPERS and node.content_end < node.end and not _is_protected(node):
            yield Event("open", key, XliffMarkup(node.start_tag, node.end_tag), node)
            yield from _wrapped_events(node, scope)
            yield Event("close")
        else:
            yield Event("code", key, XliffMarkup(node), node)


def _phrase_events(text: str) -> Iterator[Event]:
    codes = list(_PHRASE_CODE.finditer(text))
    ends = pair_tags((code, code["start"] or code["end"], bool(code["end"])) for code in codes if code.lastgroup)
    closers = set(ends.values())
    position = 0
    for code in codes:
        yield Event("text", text[position : code.start()])
        position = code.end()
        if code in ends:
            yield Event("open", code[0], XliffMarkup(xml_content(code[0]), xml_content(ends[code][0])))
        else:
            yield Event("close") if code in closers else Event("code", code[0], XliffMarkup(xml_content(code[0])))
    yield Event("text", text[position:])


def _wrapped_events(wrapper: Element, scope: Scope) -> Iterator[Event]:
    if "translate" in wrapper.attributes:
        scope.annotations[wrapper] = wrapper.attributes["translate"] != "no"
    yield from events(wrapper.nodes, scope)
    scope.annotations.pop(wrapper, None)


def _is_protected(wrapper: Element) -> bool:
    """As a whole: nothing inside it asks to be translated after all."""
    is_marked = wrapper.attributes.get("translate") == "no" or wrapper.attributes.get("mtype") == "protected"
    return is_marked and not any(each.attributes.get("translate") == "yes" for each in wrapper.descendants())


def span_id(code: Element) -> str:
    return next((code.attributes[name] for name in ("rid", "startRef", "id", "mid") if name in code.attributes), "")


def _matched_ends(nodes: Sequence[str | Element]) -> dict[Element, Element]:
    """The end of each span that starts and ends among `nodes`. Of two that overlap, one is left as two lone codes."""
    codes = [node for node in nodes if isinstance(node, Element) and node.name in _SPAN_CODES]
    named = ((code, (ENDS.get(code.name, code.name), span_id(code)), code.name not in ENDS) for code in codes)
    return pair_tags(named) if codes else {}


class Order:
    """Codes that say `canReorder="no"` stay in a row behind their first, and a span's end comes after its start."""

    def __init__(self) -> None:
        self._sequences: list[set[str]] = []  # of the codes' numbers
        self._starts: dict[tuple[str, str], int] = {}  # by the name and the id of the code that ends each
        self._spans: list[tuple[int, int]] = []  # those that make no pair of tags, since they overlap another

    def note(self, number: int, code: Element) -> None:
        """Each code of the source, in turn."""
        hint = code.attributes.get("canReorder")
        if hint == "firstNo" or (hint == "no" and not self._sequences):  # the first may be in an earlier segment
            self._sequences.append(set())
        if hint in ("firstNo", "no"):
            self._sequences[-1].add(str(number))
        if code.name in ENDS:
            self._starts[ENDS[code.name], span_id(code)] = number
        elif start := self._starts.get((code.name, span_id(code))):
            self._spans.append((start, number))

    def kept(self, source: str, translation: str) -> str:
        """The translation or, if it breaks the order, its words with the source's tags in the places of its own."""
        if not (self._sequences or self._spans):
            return translation
        tags = list(TAG.finditer(source))
        spellings = dict.fromkeys(tag[0] for tag in tags)
        # A repeated tag will be dropped, and a missing one go to the end.
        placed = list(dict.fromkeys(tag[0] for tag in (*TAG.finditer(translation), *tags) if tag[0] in spellings))
        if self._holds(tags, {spelling: place for place, spelling in enumerate(placed)}):
            return translation
        waiting = iter(spellings)
        return TAG.sub(lambda tag: next(waiting, "") if tag[0] in spellings else tag[0], translation) + "".join(waiting)

    def _holds(self, tags: list[re.Match[str]], places: dict[str, int]) -> bool:
        for numbers in (each for each in self._sequences if len(each) > 1):
            members = [index for index, tag in enumerate(tags) if tag["number"] in numbers]
            row = [places[tag[0]] for tag in tags[members[0] : members[-1] + 1]]
            if row != list(range(row[0], row[0] + len(row))):
                return False
        return all(places.get(f"<{start}/>", -1) < places.get(f"<{end}/>", len(places)) for start, end in self._spans)


_REORDERED = "The file fixes the order of its tags, so they were put back in the source's. Check the words around them."
_MOVED = "The file's translation has one of its tags in a neighbouring segment, so that tag was left there."


class Content:
    """One source or segment. Text inside one of its codes (a `sub`) is a content of its own."""

    def __init__(self, unit_id: str, source: Element, scope: Scope, line_end: str) -> None:
        self.source = source
        self._line_end = line_end
        self._codes: Codes[XliffMarkup] = Codes()
        self._unplaced: dict[str, list[int]] = {}  # the source's codes that its target lacks
        self._strangers: dict[str, int] = {}  # the codes that only its target has
        self._moved: set[int] = set()  # the codes that a neighbour's target has in its place
        self._order = Order()
        self._target: Element | None = None
        self._scope_at_start = scope.copy()
        for event in events(source.nodes, scope):
            self._add(event)
        text = self._codes.text
        text = text if scope.preserves_space or "\n" not in text else join_wrapped(text)
        self.unit = Unit(unit_id, text, tags=self._codes.described(_described))
        self.subs = [
            Content(f"{unit_id}/sub{number}", sub, self._scope_at_start.within(sub), line_end)
            for number, sub in enumerate(_subs(source), 1)
        ]

    def take_translation(self, target: Element, confirmed: bool) -> None:
        unplaced = self._unplaced
        closers: list[str] = []
        pieces = []
        for event in events(target.nodes, self._scope_at_start.within(target)):
            if event.kind == "text":
                pieces.append(self._codes.with_tags(event.key))
            elif event.kind == "close":
                pieces.append(closers.pop())
            else:
                number = unplaced[event.key].pop(0) if unplaced.get(event.key) else self._add_stranger(event)
                pieces.append(f"<{number}>" if event.kind == "open" else f"<{number}/>")
                closers += [f"</{number}>"] if event.kind == "open" else []
        self._target = target
        self.unit = replace(self.unit, translation="".join(pieces), confirmed=confirmed)
        translated_subs = _subs(target)
        for index, sub in enumerate(self.subs):
            sub.take_translation(translated_subs[index] if index < len(translated_subs) else sub.source, confirmed)

    @staticmethod
    def keep_moved_codes(neighbours: Sequence["Content"]) -> None:
        """A code that a target took from another segment stays there, so that their unit has it once."""
        takers = {key: content for content in neighbours for key in content._strangers}
        for content in neighbours:
            for key in content._unplaced.keys() & takers.keys():
                if content._unplaced[key]:
                    content._moved.update(content._unplaced[key])
                    takers[key]._codes.require(takers[key]._strangers[key])

    def units(self) -> Iterator[Unit]:
        if has_words(self.unit.text):
            yield self.unit
        for sub in self.subs:
            yield from sub.units()

    def targets_in(self, targets: Mapping[str, Target]) -> list[Target]:
        return [targets[unit.id] for unit in self.units() if unit.id in targets]

    def written(self, targets: Mapping[str, Target]) -> str:
        """A target's content, as XML."""
        sub_edits = [sub.source.with_content(sub.written(targets)) for sub in self.subs if sub.targets_in(targets)]
        text = targets[self.unit.id].text if self.unit.id in targets else self.unit.translation
        if self._target and text == self.unit.translation and not sub_edits:
            return self._target.edited_content([])
        if text is None or (text == self.unit.text and not self._target and not self._moved):
            return self.source.edited_content(sub_edits)
        if CHOICE.search(self.unit.text):
            return self._xml(self._codes.parse(text, freely=True), sub_edits)
        return self._xml(self._codes.parse(self._order.kept(self.unit.text, text), self._moved), sub_edits)

    def faults(self, targets: Mapping[str, Target]) -> Iterator[Fault]:
        target = targets.get(self.unit.id)
        if target and self.unit.translation != target.text != self._order.kept(self.unit.text, target.text):
            yield Fault(self.unit.id, _REORDERED)
        if target and any(int(tag["number"]) in self._moved for tag in TAG.finditer(target.text)):
            yield Fault(self.unit.id, _MOVED)
        for sub in self.subs:
            yield from sub.faults(targets)

    def _add(self, event: Event) -> None:
        if event.kind == "text":
            self._codes.add_text(event.key)
        elif event.kind == "close":
            self._codes.close()
        else:
            number = (self._codes.open if event.kind == "open" else self._codes.add_code)(event.markup)
            self._unplaced.setdefault(event.key, []).append(number)
            if event.element:
                self._order.note(number, event.element)

    def _add_stranger(self, event: Event) -> int:
        """A code that the target has and the source lacks, such as a translator's own italics."""
        is_needed = event.element is not None and event.element.attributes.get("canDelete") == "no"
        number = self._codes.add_spare(event.markup, event.kind == "open")
        if is_needed:
            self._codes.require(number)
        if event.element and span_id(event.element):
            self._strangers[event.key] = number
        return number

    def _xml(self, nodes: Sequence[str | Code[XliffMarkup]], sub_edits: list[Edit]) -> str:
        pieces = []
        for node in nodes:
            if isinstance(node, str):
                pieces.append(xml_content(node).replace("\n", self._line_end))
            else:
                opening, closing = (_code_xml(part, sub_edits) for part in node.markup)
                pieces += [opening, self._xml(node.children, sub_edits), closing]
        return "".join(pieces)


def _described(markup: XliffMarkup) -> str:
    """By what the code stands for in the original document, if it says."""
    code = markup.opening
    if isinstance(code, str):
        return unescape(code)
    said = (code.attributes.get(name) for name in ("equiv-text", "disp", "equiv", "ctype", "subType"))
    return next(filter(None, said), None) or code.text() or code.start_tag


def _code_xml(code: Element | str, sub_edits: list[Edit]) -> str:
    if isinstance(code, str):
        return code
    return edited(
        code.file_text, [edit for edit in sub_edits if code.start < edit.start < code.end], code.start, code.end
    )


def _subs(element: Element) -> list[Element]:
    """Not those inside each other."""
    children = (node for node in element.nodes if isinstance(node, Element))
    return [sub for child in children for sub in ([child] if child.name == "sub" else _subs(child))]
