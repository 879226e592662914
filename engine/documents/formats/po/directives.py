"""The printf directives of a message. A program may crash on a translation whose directives ask for other values."""

import re
from itertools import count

from engine.documents.formats.po.entries import Entry

_FORMATS = {"c-format", "objc-format", "python-format"}
_DIRECTIVE = re.compile(
    r"%(?:(?:(?P<number>[0-9]{1,3})\$|\((?P<name>[^()]*)\))?[-+ #0'I]*+(?P<widths>[0-9*$]*+(?:\.[0-9*$]*+)?)"
    r"(?P<size>[hlLqjzt]{0,2})(?P<letter>[%@aAcCdeEfFgGimnoprsSuxX]|<PRI\w+>))?"
)
_SAME_VALUES = {"i": "d", **dict.fromkeys("oxX", "u"), **dict.fromkeys("AeEFgG", "f")}
_TAKE_NO_VALUE = ("%", "m")

Arguments = dict[int | str, str]  # the kind of each value, by its place or its name


def directive_fault(entry: Entry, translation: str) -> str | None:
    """Much as `msgfmt --check-format` judges. A plural form may leave a value out."""
    wanted = None if _FORMATS.isdisjoint(entry.flags) else _arguments(entry.sources[-1].text)
    if wanted is None:
        return None
    found = _arguments(translation)
    if found is None:
        return "A % starts no placeholder. Write a percent sign as %%."
    if found == wanted or (entry.is_plural and found.items() <= wanted.items()):
        return None
    advice = "" if "python-format" in entry.flags else " To change it, number them: %2$s, %1$d."
    return f"The placeholders aren't the source's, or aren't in its order.{advice}"


def _arguments(text: str) -> Arguments | None:
    """None if a % starts no directive."""
    arguments: Arguments = {}
    places = count(1)
    for directive in _DIRECTIVE.finditer(text):
        letter = directive["letter"]
        if letter is None:
            return None
        if letter in _TAKE_NO_VALUE:
            continue
        for star in re.finditer(r"\*([0-9]{0,3})", directive["widths"]):  # a width that is a value too
            arguments[int(star[1] or next(places))] = "d"
        place = directive["name"] or int(directive["number"] or next(places))
        arguments[place] = directive["size"] + _SAME_VALUES.get(letter, letter)
    return arguments
