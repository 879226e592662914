"""The lengths that an XLIFF file allows its targets, in characters or in bytes. Pixels and the like need a font."""

import math
import re
import unicodedata
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from engine.formats.xliff.elements import Element

MAY_HAVE_LIMITS = re.compile(r"(?:m(?:ax|in)(?:width|bytes)|Restriction)\s*=")
_RESTRICTION = re.compile(r"\s*(?:(?P<least>[0-9]{1,18})\s*,)?\s*(?:(?P<most>[0-9]{1,18})|\*)\s*")
_CODE_POINT = re.compile(r"0*(?:10|[0-9A-Fa-f])?[0-9A-Fa-f]{4}")
_ENCODINGS = {"xliff:utf8": "utf-8", "xliff:utf16": "utf-16le", "xliff:utf32": "utf-32le"}
_NATIVE_CODES = ("ph", "bpt", "ept", "it")  # version 1 keeps the original's markup in them


class _Measure(NamedTuple):
    encoding: str = ""  # empty to count characters
    normal_form: str = ""
    of_codes: str = ""  # the attribute in which a code states its own size

    def size_of(self, element: Element) -> int:
        text = "".join(_texts(element))
        if self.normal_form in ("nfc", "nfd"):
            text = unicodedata.normalize("NFC" if self.normal_form == "nfc" else "NFD", text)
        stated = (_attributes(code).get(self.of_codes, "") for code in element.descendants())
        own = len(text.encode(self.encoding, "replace")) if self.encoding else len(text)
        return own + sum(int(size) for size in stated if size.isdecimal() and len(size) < 19)


def size_faults(root: Element) -> Iterator[tuple[Element, str]]:
    """Each file, group or unit whose translation is too long or too short, with the finding."""
    for file in root.children("file"):
        yield from _of_version_1(file.child("body") or file, {})
        yield from _of_version_2(file)


def _of_version_1(element: Element, inherited: Mapping[str, str]) -> Iterator[tuple[Element, str]]:
    """A group's limits are those of each unit in it. A width is in pixels unless it says otherwise."""
    values = {**inherited, **element.attributes}
    for child in element.children("group", "trans-unit"):
        yield from _of_version_1(child, values)
    measures = {"bytes": _Measure("utf-8")} | ({"width": _Measure()} if values.get("size-unit") == "char" else {})
    for name, measure in measures.items():
        restriction = f"{values.get(f'min{name}', 0)},{values.get(f'max{name}', '*')}"
        yield from _broken(element, element.children("target"), restriction, measure)


def _of_version_2(file: Element) -> Iterator[tuple[Element, str]]:
    """A limit is on all the text within its element."""
    profiles = file.child("profiles")
    if profiles is None:
        return
    forms = next((each.attributes for each in profiles.children("normalization")), {})
    measures = {}
    if profiles.attributes.get("generalProfile") == "xliff:codepoints":
        measures["sizeRestriction"] = _Measure("", forms.get("general", ""), "sizeInfo")
    if encoding := _ENCODINGS.get(profiles.attributes.get("storageProfile", "")):
        measures["storageRestriction"] = _Measure(encoding, forms.get("storage", ""), "equivStorage")
    for element in (file, *(each for each in file.descendants() if each.name in ("group", "unit"))):
        for name, restriction in _attributes(element).items():
            if name in measures:
                yield from _broken(element, list(_contents(element)), restriction, measures[name])


def _broken(
    element: Element, contents: list[Element], restriction: str, measure: _Measure
) -> Iterator[tuple[Element, str]]:
    """`restriction` is "most" or "least,most", where * is no limit."""
    limits = _RESTRICTION.fullmatch(restriction)
    if limits is None or not contents:
        return
    size = sum(map(measure.size_of, contents))
    whole = f"The {element.name}'s translations have" if element.name in ("file", "group") else "The translation has"
    found = f"{whole} {size:,} {'bytes' if measure.encoding else 'characters'}"
    if size > float(limits["most"] or math.inf):
        yield element, f"{found}, and the file allows {int(limits['most']):,}."
    elif size < int(limits["least"] or 0):
        yield element, f"{found}, and the file needs {int(limits['least']):,}."


def _contents(element: Element) -> Iterator[Element]:
    """What the merged document will have: each target, or the source of a part that has none."""
    for child in element.children("group", "unit"):
        yield from _contents(child)
    for part in element.children("segment", "ignorable"):
        yield from (part.children("target") or part.children("source"))


def _texts(element: Element) -> Iterator[str]:
    for node in element.nodes:
        if isinstance(node, str):
            yield node
        elif node.name == "cp" and _CODE_POINT.fullmatch(number := node.attributes.get("hex", "")):
            yield chr(int(number, 16))
        elif node.name not in _NATIVE_CODES:
            yield from _texts(node)


def _attributes(element: Element) -> dict[str, str]:
    """Without their prefixes, which each file chooses for itself."""
    return {name.rpartition(":")[2]: value for name, value in element.attributes.items()}
