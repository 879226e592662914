"""The syntax of a program's messages: access keys and printf directives."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import count

from engine.text.protected import protected_spans
from engine.text.spans import masked

# Before a word, or inside one that has a capital: E_xit, but neither file_name, R&D nor &amp;
_MARKED = re.compile(r"(?<!\S)(?:[A-Z][a-z]*(?=[_&][a-z]))?(?P<mark>[_&])[A-Za-z]++(?![\w;=(])")
_MOST_WORDS = 6
_MOST_WORDS_IF_UNSURE = 3  # "_as" may be a key in "Save _as", and is a name in a longer message


@dataclass(frozen=True)
class AccessKey:
    """The mark of a menu item's key, as in "_Open" and "Save &As". A model would take the word for a name."""

    label: str  # without the mark
    position: int
    mark: str

    def marked(self, translation: str) -> str:
        """The mark goes before the same letter if the translation has it, else before its first."""
        if translation == self.label:
            return translation[: self.position] + self.mark + translation[self.position :]
        prose = masked(translation, (each.span for each in protected_spans(translation)))
        key = re.escape(self.label[self.position])
        choices = (re.search(pattern, prose, re.IGNORECASE) for pattern in (rf"\b{key}", key, r"[^\W\d_]"))
        found = next(filter(None, choices), None)
        if found is None or self.mark in prose:
            return translation
        return translation[: found.start()] + self.mark + translation[found.start() :]


def find_access_key(message: str) -> AccessKey | None:
    found = _MARKED.search(message)
    if found is None or message.count(found["mark"]) > 1 or "\n" in message:
        return None
    position = found.start("mark")
    label = message[:position] + message[position + 1 :]
    is_unsure = found["mark"] == "_" and label[position].islower()
    if not label[0].isupper() or len(label.split()) > (_MOST_WORDS_IF_UNSURE if is_unsure else _MOST_WORDS):
        return None
    return AccessKey(label, position, found["mark"])


_FORMATS = {"c-format", "objc-format", "python-format"}
_DIRECTIVE = re.compile(
    r"%(?:(?:(?P<number>[0-9]{1,3})\$|\((?P<name>[^()]*)\))?[-+ #0'I]*+(?P<widths>[0-9*$]*+(?:\.[0-9*$]*+)?)"
    r"(?P<size>[hlLqjzt]{0,2})(?P<letter>[%@aAcCdeEfFgGimnoprsSuxX]|<PRI\w+>))?"
)
_SAME_VALUES = {"i": "d", **dict.fromkeys("oxX", "u"), **dict.fromkeys("AeEFgG", "f")}
_TAKE_NO_VALUE = ("%", "m")

Arguments = dict[int | str, str]  # the kind of each value, by its place or its name


def directive_fault(source: str, translation: str, flags: Collection[str], is_plural: bool) -> str | None:
    """Much as `msgfmt --check-format` judges. A plural form may leave a value out."""
    wanted = None if _FORMATS.isdisjoint(flags) else _arguments(source)
    if wanted is None:
        return None
    found = _arguments(translation)
    if found is None:
        return "A % starts no placeholder. Write a percent sign as %%."
    if found == wanted or (is_plural and found.items() <= wanted.items()):
        return None
    advice = "" if "python-format" in flags else " To change it, number them: %2$s, %1$d."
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
