"""Runs, the pieces of a paragraph that have one formatting. Word's own and those of drawings are much alike."""

import copy
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, TypeAlias

from lxml import etree

from engine.files.xml import xml_text

Element: TypeAlias = etree._Element
Look = frozenset[tuple[str, object]]  # what a reader can see of a run's properties, by name
_Outlined = tuple[Any, ...]  # an element's tag, how many children it has, then each attribute with its value

NO_BREAK_HYPHEN = "\u2011"
_UNSEEN_PROPERTIES = {"lang", "altLang", "noProof", "dirty", "err", "smtClean", "hint", "rtl", "cs"}
_ELEMENT_OF = {"\t": "tab", "\n": "br", NO_BREAK_HYPHEN: "noBreakHyphen"}
_SPECIAL = re.compile(f"([{''.join(_ELEMENT_OF)}])")
_SPACE = "{http://www.w3.org/XML/1998/namespace}space"


def name_of(element: Element) -> str:
    """Without the namespace, which differs between strict and transitional files. An XML comment has none."""
    return _local_name(element.tag)


@lru_cache(maxsize=1024)  # a document has few names, and each is asked for very often
def _local_name(tag: object) -> str:
    return tag.rpartition("}")[2] if isinstance(tag, str) else ""


def style_of(element: Element, properties: str, style: str) -> str:
    """`find` would do, at several times the cost."""
    for each in element.iterchildren(properties):
        return value_of(next(each.iterchildren(style), None))
    return ""


def qualified(element: Element, name: str) -> str:
    """`name` in the element's namespace."""
    return element.tag[: element.tag.find("}") + 1] + name


def value_of(element: Element | None, attribute: str = "val") -> str:
    return "" if element is None else element.get(qualified(element, attribute), "")


def is_drawing(element: Element) -> bool:
    return "drawingml" in element.tag


def parent_of(element: Element) -> Element:
    parent = element.getparent()
    assert parent is not None
    return parent


def contents(run: Element) -> list[Element]:
    return [child for child in run if name_of(child) != "rPr"]


def look_of(run: Element) -> Look:
    for properties in run.iterchildren("{*}rPr"):
        return _look_from(tuple([(each.tag, len(each), *each.items()) for each in properties.iter()]))
    return frozenset()


@lru_cache(maxsize=1024)  # a document has few looks, and many runs of each
def _look_from(outline: tuple[_Outlined, ...]) -> Look:
    return _seen(iter(outline))[1]


def _seen(outline: Iterator[_Outlined]) -> tuple[str, Look]:
    """The name and look of the next element, which takes its descendants from `outline`."""
    tag, child_count, *attributes = next(outline)
    found: set[tuple[str, object]] = {(_local_name(key), value) for key, value in attributes}
    found |= {_seen(outline) for _ in range(child_count)}
    # Fonts that name none are what is left of a mere hint.
    seen = (each for each in found if each[0] not in _UNSEEN_PROPERTIES and each != ("rFonts", frozenset()))
    return _local_name(tag), frozenset(seen)


def standing_alone(element: Element) -> Element:
    """What must move for `element` to move: itself or, for the content of a run, a run that holds nothing else."""
    run = parent_of(element)
    if name_of(run) != "r":
        return element
    for child in reversed(contents(run)[1:]):
        other = _empty_like(run)
        run.addnext(other)
        other.append(child)
    return parent_of(element)


def new_run(text: str, model: Element) -> Element:
    """With the formatting of the run `model`."""
    run = _empty_like(model)
    text = xml_text(text.replace("\r", ""))
    if is_drawing(model):
        etree.SubElement(run, qualified(model, "t")).text = text.replace("\n", " ")
        return run
    for part in filter(None, _SPECIAL.split(text)):
        child = etree.SubElement(run, qualified(model, _ELEMENT_OF.get(part, "t")))
        if part not in _ELEMENT_OF:
            child.text = part
            child.set(_SPACE, "preserve")
    return run


def _empty_like(run: Element) -> Element:
    empty = run.makeelement(run.tag, dict(run.items()))
    empty.extend(copy.deepcopy(properties) for properties in run.findall("{*}rPr"))
    return empty


# Each as far as the last that is ever added. Any other that is added comes first in its parent.
_ORDERS = {
    "tblPr": "tblStyle tblpPr tblOverlap bidiVisual",
    "rPr": """
        rStyle rFonts b bCs i iCs caps smallCaps strike dstrike outline shadow emboss imprint noProof snapToGrid vanish
        webHidden color spacing w kern position sz szCs highlight u effect bdr shd fitText vertAlign rtl cs em lang
    """,
    "pPr": """
        pStyle keepNext keepLines pageBreakBefore framePr widowControl numPr suppressLineNumbers pBdr shd tabs
        suppressAutoHyphens kinsoku wordWrap overflowPunct topLinePunct autoSpaceDE autoSpaceDN bidi
    """,
}
_OFF = ("0", "false", "off")


def property_of(element: Element, *path: str) -> Element:
    """Whatever is missing on the way is made."""
    for name in path:
        child = element.find(qualified(element, name))
        if child is None:
            order = _ORDERS.get(name_of(element), name).split()
            earlier = {qualified(element, each) for each in order[: order.index(name)]}
            child = element.makeelement(qualified(element, name))
            element.insert(max((at for at, each in enumerate(element, 1) if each.tag in earlier), default=0), child)
        element = child
    return element


def is_on(element: Element, *path: str) -> bool:
    return any(value_of(each) not in _OFF for each in _found(element, path))


def switch(setting: Element, on: bool) -> None:
    setting.attrib.clear()
    if not on:
        setting.set(qualified(setting, "val"), "0")


def remove(element: Element, *path: str) -> None:
    for each in _found(element, path):
        parent_of(each).remove(each)


def renumber_changes(root: Element) -> None:
    """A tracked change of formatting is copied with its run, and each copy needs an id of its own."""
    changes = list(root.iter("{*}rPrChange"))
    if not changes:
        return
    ids = (value_of(each, "id") for each in root.iter(qualified(changes[0], "*")))
    highest = max((int(each) for each in ids if each.isdecimal() and len(each) < 10), default=0)
    seen = set()
    for change in changes:
        if value_of(change, "id") in seen:
            highest += 1
            change.set(qualified(change, "id"), str(highest))
        seen.add(value_of(change, "id"))


def _found(element: Element, path: tuple[str, ...]) -> list[Element]:
    return element.findall("/".join(qualified(element, name) for name in path))
