"""A text as terms are compared with it: words, single signs, and each character of a script without spaces."""

import unicodedata
from typing import NamedTuple

import regex

from engine.text.protected import protected_spans
from engine.text.scripts import UNSPACED
from engine.text.spans import Edit, Rewrite, Span

# Korean has spaces, but writes its particles onto the word.
_UNSPACED = rf"{UNSPACED}\p{{Hangul}}"  # a Korean word takes its particles with no space
_LETTER = rf"[\p{{L}}\p{{Nd}}--[{_UNSPACED}]]"
_HYPHEN = r"[\-‐‑]"
_UNIT = regex.compile(
    rf"(?:[eE]{_HYPHEN}(?={_LETTER}))?{_LETTER}"  # an e-mail is no mail
    rf"(?:{_LETTER}|\p{{M}}|[\p{{Cf}}_]++(?={_LETTER})|(?<=\d)[.,](?=\d)|(?<=n)['’]t\b)*+"
    # A hyphen between words counts as a space.
    rf"|(?![\s\p{{Cf}}]|(?<=\w){_HYPHEN}\w)\X",
    regex.V1,
)
_PASSED_OVER = regex.compile(rf"\p{{Cf}}|(?<=\w){_HYPHEN}")
_SAME = str.maketrans({"’": "'", "ʼ": "'", "œ": "oe", "ş": "ș", "ţ": "ț", "ё": "е"})


class Unit(NamedTuple):
    span: Span
    typed: str
    key: str  # the same for every case and encoding of it


def units_of(text: str) -> list[Unit]:
    return [Unit(found.span(), found[0], folded(found[0])) for found in _UNIT.finditer(text)]


def keys_of(term: str) -> tuple[str, ...]:
    if term.isascii() and term.replace(" ", "").isalpha():  # as most of a large glossary is
        return tuple(term.lower().split())
    return tuple(map(folded, _UNIT.findall(term)))


def prose_units(text: str) -> list[Unit]:
    """No term lies in an address or a placeholder, and a pair of tags doesn't divide one."""
    spans = protected_spans(text)
    paired = {span for each in spans if each.closed_by for span in (each.span, each.closed_by)}
    blots = (Edit(*each.span, (" " if each.span in paired else "\ufffc") * (each.end - each.start)) for each in spans)
    return units_of(Rewrite(text, blots).text)


def folded(word: str) -> str:
    if word.isascii() and word.isalnum():
        return word.lower()
    return _plain(word).casefold().translate(_SAME).replace("i\u0307", "i")


def has_capitals_of(term: str, units: list[Unit], skipped: int = 0) -> bool:
    """Whether each capital of `term` is one in `units` too, apart from the first `skipped` letters of each word."""
    return term.islower() or all(
        written.isupper() or not wanted.isupper()
        for own, unit in zip(_UNIT.findall(term), units, strict=False)
        for wanted, written in zip(_plain(own)[skipped:], _plain(unit.typed)[skipped:], strict=False)
    )


def _plain(word: str) -> str:
    return unicodedata.normalize("NFKC", _PASSED_OVER.sub("", word))
