"""Term matching: where a text has a term, as it stands, inflected, or as a part of a compound."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import regex

from engine.glossary.entries import GlossaryEntry
from engine.glossary.forms import forms_of, guessed_stem, is_form_of
from engine.glossary.german import CLAUSE_ENDS, is_verb, split_verb
from engine.text.protected import protected_spans
from engine.text.scripts import UNSPACED
from engine.text.spans import Edit, Rewrite, Span
from engine.text.word_lists import word_list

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


_COMPOUNDING = frozenset({"de", "nl", "af", "sv", "da", "no", "nb", "nn", "is", "fi", "et", "hu"})
_WITH_WORD_LIST = frozenset({"de", "nl"})
_SHORTEST_PART = 3
_TELLING_PART = 6  # letters. A shorter term is in many words by chance, so the rest must be a word too
_LONGEST_COMPOUND = 64
_JOINTS = "", "s", "n", "en", "es", "er"
# These make another word of a term, and no compound.
_AFFIXES = frozenset("ver ent zer miss ung ungen heit heiten keit lich liche lichen schaft schaften bar los".split())  # noqa: SIM905
_FRENCH_OF = frozenset({"de", "du", "des"})


class Place(NamedTuple):
    span: Span  # whole words
    is_part: bool = False  # of a compound, which may hold another term too


def places_of(entry: GlossaryEntry, units: list[Unit], language: str) -> Iterator[Place]:
    wanted = units_of(entry.wording)
    for start in range(len(units) - len(wanted) + 1):
        written = units[start : start + len(wanted)]
        span = written[0].span[0], written[-1].span[1]
        if entry.kind == "keep":
            if _is_kept(entry.source, wanted, written):
                yield Place(span)
        elif _is_inflected(entry.target, wanted, written, language):
            yield Place(span)
        elif language in _COMPOUNDING and _is_compounded(wanted, written, language):
            yield Place(span, is_part=True)
        elif language == "de" and len(wanted) == 1 and _is_split_verb(wanted[0], units, start):
            yield Place(span)


class Forbidden:
    """Words that a translation must not have in any form. Equal to another with the same entries."""

    def __init__(self, entries: Iterable[GlossaryEntry]) -> None:
        self._entries = frozenset(entries)
        self._indexes: dict[str, dict[str, list[GlossaryEntry]]] = {}

    def found_in(self, units: list[Unit], language: str) -> Iterator[tuple[Span, GlossaryEntry]]:
        index = self._index(language)
        for start, unit in enumerate(units):
            openings = (unit.key[:size] for size in range(max(1, len(unit.key) - 3), len(unit.key) + 1))
            for entry in dict.fromkeys(entry for opening in openings for entry in index.get(opening, ())):
                wanted = units_of(entry.target)
                written = units[start : start + len(wanted)]
                if len(written) == len(wanted) and _is_inflected(entry.target, wanted, written, language):
                    yield (unit.span[0], written[-1].span[1]), entry
                    break

    def _index(self, language: str) -> dict[str, list[GlossaryEntry]]:
        """By the forms and the stem of the first word."""
        if language not in self._indexes:
            index = defaultdict(list)
            for entry in sorted(self._entries, key=lambda entry: (-len(entry.target), entry.target, entry.source)):
                first = units_of(entry.target)[0]
                for form in {*forms_of(first.key, language, first.typed[0].isupper()), guessed_stem(first.key)}:
                    index[form].append(entry)
            self._indexes[language] = index
        return self._indexes[language]

    def __hash__(self) -> int:
        return hash(self._entries)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Forbidden) and self._entries == other._entries


def _is_kept(term: str, wanted: list[Unit], written: list[Unit]) -> bool:
    """A plural's or a genitive's s may follow."""
    pairs = zip(wanted, written, strict=True)
    is_same = all(unit.key in (own.key, own.key + "s", own.key + "es") for own, unit in pairs)
    return is_same and has_capitals_of(term, written)


def _is_inflected(term: str, wanted: list[Unit], written: list[Unit], language: str) -> bool:
    is_same = _opens_alike(wanted, written, language) and _is_form(written[-1].key, wanted[-1], language)
    # In German, a first capital tells a noun from other words.
    return is_same and has_capitals_of(term, written, skipped=language != "de")


def _opens_alike(wanted: list[Unit], written: list[Unit], language: str) -> bool:
    """All but the last word. In German, one that ends in "en" is in a case that the term fixes: "mittleren Alters"."""
    return all(
        unit.key == own.key or (_is_form(unit.key, own, language) and not (language == "de" and own.key.endswith("en")))
        for own, unit in zip(wanted[:-1], written, strict=False)
    )


def _is_form(word: str, own: Unit, language: str) -> bool:
    if language == "fr" and own.key in _FRENCH_OF:
        return word in _FRENCH_OF
    return is_form_of(word, own.key, language, own.typed[0].isupper())


def _is_compounded(wanted: list[Unit], written: list[Unit], language: str) -> bool:
    """Of a term of several words, the last may be in a compound."""
    own = wanted[-1]
    word = written[-1].key
    is_noun = own.typed[0].isupper()
    if not len(own.key) + 2 <= len(word) <= _LONGEST_COMPOUND or len(own.key) < 2 + (not is_noun):
        return False
    if language == "de" and not is_noun and is_verb(own.key):  # "verkaufen" is no kind of "kaufen"
        return False
    if not _opens_alike(wanted, written, language):
        return False
    is_telling = len(own.key) >= _TELLING_PART and (is_noun or language != "de")
    return any(all(_is_part(part, language, is_telling) for part in rest) for rest in _other_parts(word, own, language))


def _other_parts(word: str, own: Unit, language: str) -> Iterator[list[str]]:
    """For each way in which the word holds the term, what stands before and after it."""
    for start in range(1, len(word) - 1):
        if _is_form(word[start:], own, language):
            yield [word[:start]]
    for stem in {own.key, own.key.removesuffix("e")} if len(own.key) > 4 else {own.key}:  # "Schule", "Schulhof"
        before, found, after = word.partition(stem)
        for joint in _JOINTS if found and after else ():
            if after.startswith(joint):
                yield [before, after[len(joint) :]] if before else [after[len(joint) :]]


def _is_part(part: str, language: str, is_telling: bool) -> bool:
    if part in _AFFIXES or len(part) < 2:
        return False
    if len(part) < _SHORTEST_PART:
        return is_telling and part in ("öl", "ei")
    if is_telling or language not in _WITH_WORD_LIST:
        return is_telling or len(part) > _SHORTEST_PART
    words = word_list(language)
    spellings = part, part.removesuffix("s"), part + "e", part + "en", part.replace("ss", "ß")
    is_compound = len(part) > 2 * _TELLING_PART and words.frequency(part) > 0
    return is_compound or any(words.frequency(spelling) >= 1 for spelling in spellings)


def _is_split_verb(own: Unit, units: list[Unit], at: int) -> bool:
    """As "stattfinden" is in "Es findet heute statt"."""
    particle, verb = split_verb(own.key)
    if not particle or own.typed[0].isupper() or units[at].key not in forms_of(verb, "de", False):
        return False
    later = [unit.key for unit in units[at + 1 : at + _LONGEST_COMPOUND]]
    return any(word == particle and after in CLAUSE_ENDS for word, after in zip(later, [*later[1:], "."], strict=False))
