"""The text and the inline codes of an XLIFF source or target, one after another, in both versions of the format."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from engine.documents.formats.safe_xml import xml_content
from engine.documents.formats.xliff.elements import Element

_WRAPPERS = ("g", "pc", "mrk")
# Codes that stand for the start of a span, each with the code of its end.
ENDS = {"bpt": "ept", "bx": "ex", "sc": "ec", "sm": "em"}
_SAME_CODES = {"sc": "pc", "sm": "mrk"}  # a target may spell a span in the other way


@dataclass(slots=True)
class Scope:
    """What an element inherits from those around it."""

    translates: bool = True
    preserves_space: bool = False
    # The annotations that are open and say whether to translate, by id. One may span several segments.
    annotations: dict[object, bool] = field(default_factory=dict)

    def within(self, element: Element) -> "Scope":
        translates = element.attributes.get("translate", "yes" if self.translates else "no") != "no"
        space = element.attributes.get("xml:space")
        return Scope(translates, space == "preserve" if space else self.preserves_space, dict(self.annotations))

    @property
    def is_translating(self) -> bool:
        return next(reversed(self.annotations.values()), self.translates)


class Markup(NamedTuple):
    """A code. A wrapper's tags, and text that is not to be translated, are XML already."""

    opening: Element | str
    closing: Element | str = ""


class Event(NamedTuple):
    kind: Literal["text", "code", "open", "close"]
    key: str = ""  # the text, or what a code has in common with its counterpart in a target
    markup: Markup = Markup("")
    element: Element | None = None  # of a code, or of a pair's start


def events(nodes: Sequence[str | Element], scope: Scope) -> Iterator[Event]:
    ends = _matched_ends(nodes)
    closers = set(ends.values())
    for node in nodes:
        if isinstance(node, str):
            is_text = scope.is_translating or node.isspace()
            yield Event("text", node) if is_text else Event("code", node, Markup(xml_content(node)))
            continue
        key = f"{_SAME_CODES.get(node.name, node.name)} {span_id(node) or node.attributes.get('hex', '')}"
        if node.name == "sm" and "translate" in node.attributes:
            scope.annotations[span_id(node)] = node.attributes["translate"] != "no"
        elif node.name == "em":
            scope.annotations.pop(span_id(node), None)
        if node in ends:
            yield Event("open", key, Markup(node, ends[node]), node)
        elif node in closers:
            yield Event("close")
        elif node.name in _WRAPPERS and node.nodes and not _is_protected(node):
            yield Event("open", key, Markup(node.start_tag, node.end_tag), node)
            yield from _wrapped_events(node, scope)
            yield Event("close")
        else:
            yield Event("code", key, Markup(node), node)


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
    ends = {}
    waiting: dict[tuple[str, str], Element] = {}  # in the order of their starts
    for node in nodes:
        if isinstance(node, str):
            continue
        if node.name in ENDS:
            waiting[ENDS[node.name], span_id(node)] = node
        elif start := waiting.get((node.name, span_id(node))):
            ends[start] = node
            while waiting.popitem()[1] is not start:
                continue
    return ends
