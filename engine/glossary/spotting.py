"""Where a translation has a target term: as it stands, inflected, or as a part of a compound."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from engine.glossary.entries import GlossaryEntry
from engine.glossary.forms import forms_of, guessed_stem, is_form_of
from engine.glossary.german import CLAUSE_ENDS, is_verb, split_verb
from engine.glossary.units import Unit, has_capitals_of, units_of
from engine.text.spans import Span
from engine.text.word_lists import word_list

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
