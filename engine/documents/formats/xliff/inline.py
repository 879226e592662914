"""An XLIFF source as a unit, and its translation as a target's content."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from engine.documents.formats.base import Fault, Target, Unit
from engine.documents.formats.codes import Code, Codes, has_words
from engine.documents.formats.edits import Edit, edited
from engine.documents.formats.safe_xml import xml_content
from engine.documents.formats.xliff.elements import Element
from engine.documents.formats.xliff.events import Event, Markup, Scope, events, span_id
from engine.documents.formats.xliff.order import Order
from engine.text.tags import TAG
from engine.text.wrapping import join_wrapped

_REORDERED = "The file fixes the order of its tags, so they were put back in the source's. Check the words around them."
_MOVED = "The file's translation has one of its tags in a neighbouring segment, so that tag was left there."


class Content:
    """One source or segment. Text inside one of its codes (a `sub`) is a content of its own."""

    def __init__(self, unit_id: str, source: Element, scope: Scope, line_end: str) -> None:
        self.source = source
        self._line_end = line_end
        self._codes: Codes[Markup] = Codes()
        self._unplaced: dict[str, list[int]] = {}  # the source's codes that its target lacks
        self._strangers: dict[str, int] = {}  # the codes that only its target has
        self._moved: set[int] = set()  # the codes that a neighbour's target has in its place
        self._order = Order()
        self._target: Element | None = None
        self._scope_at_start = Scope(scope.translates, scope.preserves_space, dict(scope.annotations))
        for event in events(source.nodes, scope):
            self._add(event)
        text = self._codes.text
        self.unit = Unit(unit_id, text if scope.preserves_space or "\n" not in text else join_wrapped(text))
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

    def _xml(self, nodes: Sequence[str | Code[Markup]], sub_edits: list[Edit]) -> str:
        pieces = []
        for node in nodes:
            if isinstance(node, str):
                pieces.append(xml_content(node).replace("\n", self._line_end))
            else:
                opening, closing = (_code_xml(part, sub_edits) for part in node.markup)
                pieces += [opening, self._xml(node.children, sub_edits), closing]
        return "".join(pieces)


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
