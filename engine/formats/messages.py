"""The syntax of a program's messages: access keys, columns, variables in brackets, and printf directives."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import count

import regex

from engine.formats.source_text import edited
from engine.text.protected import protected_spans
from engine.text.spans import Edit, masked
from engine.text.tags import TAG
from engine.text.word_lists import word_list

# Before a word, or inside one: E_xit, but neither R&D nor &amp;
_MARKED = re.compile(
    r"(?<![^\s(“\"-])(?P<start>[A-Za-z][a-z]*(?=[_&][a-z]))?(?P<mark>[_&])(?P<rest>[A-Za-z]++)(?![\w;=(])"
)
# What looks like a tag, a [variable] beside some words, and the options in the first column of a usage text.
_SYNTAX = re.compile(
    rf"{TAG.pattern}|(?=\[)(?:(?<=\s)|(?=\S{{1,200}}\s)|(?=\[/))\[(?:/?[a-z_][\w.]*+(?:=[^\]]*+)?|[A-Z_]++)\](?!\()(?:\.\.\.)?"
    r"|^[ \t]*+--?\w\S*+(?: \S++){0,5}(?: {2,}+|\t++)(?=\S)",
    re.MULTILINE,
)
_STARTS_SYNTAX = re.compile(r"[\[%-]")
_GAP = re.compile(r"(?<=\S)(?: {3,}+| ?\t[ \t]*+)(?=\S)")
_NO_KEY = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]")  # no one key of a keyboard types these
_MOST_WORDS = 6
_MOST_WORDS_IF_UNSURE = 3  # "_as" may be a key in "Save _as", and is a name in a longer message


@dataclass(frozen=True)
class AccessKey:
    """The mark of a menu item's key, as in "_Open" and "Save &As". A model would take the word for a name."""

    label: str  # without the mark
    position: int
    mark: str

    def marked(self, translation: str) -> str:
        """The mark goes before the same letter, else before the first. Chinese and the like add the key: 打开(_O)."""
        if translation == self.label:
            return translation[: self.position] + self.mark + translation[self.position :]
        prose = masked(translation, (each.span for each in protected_spans(translation)))
        key = re.escape(self.label[self.position])
        choices = (re.search(pattern, prose, re.IGNORECASE) for pattern in (rf"\b{key}", key, r"[^\W\d_]"))
        found = next(filter(None, choices), None)
        if found is None or self.mark in prose:
            return translation
        if _NO_KEY.match(found[0]):
            words = translation.rstrip(".…:： ")
            return f"{words}({self.mark}{self.label[self.position].upper()}){translation[len(words) :]}"
        return translation[: found.start()] + self.mark + translation[found.start() :]


def find_access_key(message: str) -> AccessKey | None:
    found = _MARKED.search(message) if "_" in message or "&" in message else None
    if found is None or message.count(found["mark"]) > 1 or "\n" in message:
        return None
    position = found.start("mark")
    label = message[:position] + message[position + 1 :]
    is_unsure = found["mark"] == "_" and label[position].islower()
    if not label[0].isupper() or len(label.split()) > (_MOST_WORDS_IF_UNSURE if is_unsure else _MOST_WORDS):
        return None
    if found["mark"] == "_" and (found["start"] or "").islower() and not _is_one_word(found["start"], found["rest"]):
        return None
    return AccessKey(label, position, found["mark"])


def without_access_key(translation: str, mark: str) -> str:
    """`mark` is the source's. A doubled one is the sign itself."""
    return re.sub(rf" ?\({mark}\w\)|(?<!{mark}){mark}(?=[^\W_])", "", translation, count=1)


def _is_one_word(start: str, rest: str) -> bool:
    """As t_ray is, unlike file_name. gettext's messages are English."""
    frequency = word_list("en").frequency
    return bool(frequency(start + rest)) and not all(len(part) > 2 and frequency(part) for part in (start, rest))


class Columns:
    """A message's wide gaps are tabs in its unit, so that each column is translated alone."""

    def __init__(self, message: str) -> None:
        self._gaps = _GAP.findall(message) if "\t" in message or "   " in message else []
        self.text = _GAP.sub("\t", message) if self._gaps else message

    def restored(self, translation: str) -> str:
        gaps = iter(self._gaps)
        return _GAP.sub(lambda found: next(gaps, found[0]), translation)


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


def syntax_of(source: str, flags: Collection[str]) -> re.Pattern[str]:
    """What a message hides behind tags. Its flags tell of directives that can't be known by sight, as in %sfile."""
    if not _STARTS_SYNTAX.search(source):  # as in most messages, and far quicker to find
        return TAG
    found = () if _FORMATS.isdisjoint(flags) or "%" not in source else _DIRECTIVE.finditer(source)
    prose = masked(source, (each.span for each in protected_spans(source))) if found else ""
    unknown = sorted({re.escape(each[0]) for each in found if each["letter"] and prose[each.start()] == "%"})
    return re.compile("|".join([*unknown, _SYNTAX.pattern]), re.MULTILINE) if unknown else _SYNTAX


def with_numbered_directives(source: str, translation: str) -> str:
    """C's directives may change places only if they are numbered. Equal ones are taken to keep their order."""
    own, found = (
        [each for each in _DIRECTIVE.finditer(text) if each["letter"] not in _TAKE_NO_VALUE]
        for text in (source, translation)
    )
    spellings, written = [each[0] for each in own], [each[0] for each in found]
    if spellings == written or sorted(spellings) != sorted(written) or re.search(r"[$*]|%(?!\S)", " ".join(spellings)):
        return translation
    places: dict[str, list[int]] = {}
    for number, spelling in enumerate(spellings, 1):
        places.setdefault(spelling, []).append(number)
    return edited(translation, (Edit(each.start(), each.start() + 1, f"%{places[each[0]].pop(0)}$") for each in found))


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
