"""Term matching: where a text has a term, as it stands, inflected, or as a part of a compound."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import regex

from engine.glossary.entries import GlossaryEntry
from engine.glossary.morphology import Morphology, folded, guessed_stem, plain
from engine.text.protected import protected_spans
from engine.text.scripts import UNSPACED, is_unspaced, word_breaks
from engine.text.spans import Edit, Rewrite, Span
from engine.text.word_lists import word_list

_UNSPACED = rf"{UNSPACED}\p{{Hangul}}"  # a Korean word takes its particles with no space
_LETTER = rf"[\p{{L}}\p{{Nd}}--[{_UNSPACED}]]"
_HYPHEN = r"[\-‐‑]"
_TOKEN = regex.compile(
    rf"(?:[eE]{_HYPHEN}(?={_LETTER}))?{_LETTER}"  # an e-mail is no mail
    rf"(?:{_LETTER}|\p{{M}}|[\p{{Cf}}_]++(?={_LETTER})|(?<=\d)[.,](?=\d)|(?<=n)['’]t\b)*+"
    # A hyphen between words counts as a space.
    rf"|(?![\s\p{{Cf}}]|(?<=\w){_HYPHEN}\w)\X",
    regex.V1,
)
_SHORTEST_PART = 3
_TELLING_PART = 6  # letters. A shorter term is in many words by chance, so the rest must be a word too
_LONGEST_COMPOUND = 64
_JOINTS = "", "s", "n", "en", "es", "er"
# These make another word of a term, and no compound.
_AFFIXES = frozenset("ver ent zer miss ung ungen heit heiten keit lich liche lichen schaft schaften bar los".split())  # noqa: SIM905
_HAN = regex.compile(r"\p{Han}")


class TermToken(NamedTuple):
    """A word, a single sign, or a character of a script without spaces."""

    span: Span
    typed: str
    key: str
    starts_word: bool = True
    ends_word: bool = True


class Occurrence(NamedTuple):
    span: Span  # whole tokens
    is_part: bool = False  # of a compound, which may hold another term too


def tokenise(text: str) -> list[TermToken]:
    tokens = [TermToken(found.span(), found[0], folded(found[0])) for found in _TOKEN.finditer(text)]
    if text.isascii() or not any(is_unspaced(token.typed[0]) for token in tokens):
        return tokens
    breaks = word_breaks(text)
    return [
        TermToken(*token[:3], token.span[0] in breaks, token.span[1] in breaks)
        if is_unspaced(token.typed[0])
        else token
        for token in tokens
    ]


_term_tokens = lru_cache(maxsize=4096)(tokenise)


def keys_of(term: str) -> tuple[str, ...]:
    if term.isascii() and term.replace(" ", "").isalpha():  # as most of a large glossary is
        return tuple(term.lower().split())
    return tuple(map(folded, _TOKEN.findall(term)))


def prose_tokens(text: str) -> list[TermToken]:
    """No term lies in an address or a placeholder, and a pair of tags doesn't divide one."""
    spans = protected_spans(text)
    paired = {span for each in spans if each.closed_by for span in (each.span, each.closed_by)}
    blots = (Edit(*each.span, (" " if each.span in paired else "\ufffc") * (each.end - each.start)) for each in spans)
    return tokenise(Rewrite(text, blots).text)


def has_capitals_of(term: str, tokens: Sequence[TermToken], skipped: int = 0) -> bool:
    """Whether each capital of `term` is one in `tokens` too, apart from the first `skipped` letters of each word."""
    return term.islower() or all(
        written.isupper() or not wanted.isupper()
        for own, token in zip(_TOKEN.findall(term), tokens, strict=False)
        for wanted, written in zip(plain(own)[skipped:], plain(token.typed)[skipped:], strict=False)
    )


def occurrences(entry: GlossaryEntry, tokens: list[TermToken], language: Morphology) -> Iterator[Occurrence]:
    """Of the entry's wording, in a translation."""
    starts = range(len(tokens) - len(_term_tokens(entry.wording)) + 1)
    return filter(None, (_occurrence_at(start, entry, tokens, language) for start in starts))


class Forbidden:
    """Words that a translation must not have in any form. Equal to another with the same entries."""

    def __init__(self, entries: Iterable[GlossaryEntry]) -> None:
        self._entries = frozenset(entries)
        self._by_stem = defaultdict[str, list[GlossaryEntry]](list)  # of the first word
        for entry in self._entries:
            key = keys_of(entry.target)[0]
            for stem in {key, guessed_stem(key)}:
                self._by_stem[stem].append(entry)

    def found_in(self, tokens: list[TermToken], language: Morphology) -> Iterator[tuple[Span, GlossaryEntry]]:
        for start, token in enumerate(tokens):
            key = token.key[:_LONGEST_COMPOUND]
            firsts = range(len(key)) if language.compounds else (0,)
            parts = {key[first:end] for first in firsts for end in range(first + 1, len(key) + 1)}
            alike = {each for part in parts | language.lemmas_of(token.typed) for each in self._by_stem.get(part, ())}
            for entry in sorted(alike, key=lambda entry: (-len(entry.target), entry.target, entry.source)):
                found = _occurrence_at(start, entry, tokens, language)
                # A short word's listed compounds mean things of their own: an "Autobahn" is no "Auto".
                is_short = len(entry.target) < _TELLING_PART - 1
                if found and not (found.is_part and is_short and word_list(language.language).frequency(key) >= 1):
                    yield found.span, entry
                    break

    def __hash__(self) -> int:
        return hash(self._entries)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Forbidden) and self._entries == other._entries


def _occurrence_at(
    start: int, entry: GlossaryEntry, tokens: list[TermToken], language: Morphology
) -> Occurrence | None:
    wanted = _term_tokens(entry.wording)
    written = tokens[start : start + len(wanted)]
    if len(written) < len(wanted) or not _is_a_word(written):
        return None
    span = written[0].span[0], written[-1].span[1]
    pairs = list(zip(wanted, written, strict=True))
    if entry.kind in ("keep", "exact"):
        endings = ("", "s", "es") if entry.kind == "keep" else ("",)  # a plural's or a genitive's
        is_same = all(token.key in (own.key + ending for ending in endings) for own, token in pairs)
        return Occurrence(span) if is_same and has_capitals_of(entry.wording, written) else None
    for own, token in pairs[:-1]:
        if token.key != own.key and (language.is_fixed(own.key) or not language.is_form(token.typed, own.typed)):
            return None
    own, last = pairs[-1]
    # Where nouns have a capital, that tells them from other words.
    if language.is_form(last.typed, own.typed) and has_capitals_of(
        entry.target, written, not language.capitalises_nouns
    ):
        return Occurrence(span)
    if language.compounds and _is_compounded(last.key, own, language, may_follow=len(wanted) == 1):
        return Occurrence(span, is_part=True)
    return Occurrence(span) if _is_split_verb(entry.target, tokens, start, language) else None


def _is_a_word(written: list[TermToken]) -> bool:
    """Where there are no spaces, a short term must be a word by ICU's breaks. A long one may lie in a compound."""
    if written[0].starts_word and written[-1].ends_word:
        return True
    return len(written) >= (2 if _HAN.match(written[0].typed) else 4)


def _is_compounded(word: str, own: TermToken, language: Morphology, may_follow: bool) -> bool:
    """Unless the term `may_follow` another part, it starts the word: a "USB-Speicherstick" is no "USB-Stick"."""
    is_noun = own.typed[0].isupper()
    if not len(own.key) + 2 <= len(word) <= _LONGEST_COMPOUND or len(own.key) < 2 + (not is_noun):
        return False
    if language.separable_verb(own.typed):  # "verkaufen" is no kind of "kaufen"
        return False
    is_telling = len(own.key) >= _TELLING_PART and (is_noun or not language.capitalises_nouns)
    return any(
        all(_is_part(part, language, is_telling) for part in (before, after) if part is not None)
        for before, after in _other_parts(word, own, language)
        if may_follow or before is None
    )


def _other_parts(word: str, own: TermToken, language: Morphology) -> Iterator[tuple[str | None, str | None]]:
    """For each way in which the word holds the term, what stands before and after it."""
    for start in range(1, len(word) - 1):
        if word[start] == own.key[0] and language.is_form(word[start:], own.typed):
            yield word[:start], None
    for stem in {own.key, own.key.removesuffix("e")} if len(own.key) > 4 else {own.key}:  # "Schule", "Schulhof"
        before, found, after = word.partition(stem)
        for joint in _JOINTS if found and after else ():
            if after.startswith(joint):
                yield before or None, after[len(joint) :]


def _is_part(part: str, language: Morphology, is_telling: bool) -> bool:
    if part in _AFFIXES or len(part) < 2:
        return False
    if len(part) < _SHORTEST_PART:
        return is_telling and part in ("öl", "ei")
    if is_telling or not language.has_forms:
        return is_telling or len(part) > _SHORTEST_PART
    words = word_list(language.language)
    spellings = part, part.removesuffix("s"), part + "e", part + "en", part.replace("ss", "ß")
    is_compound = len(part) > 2 * _TELLING_PART and words.frequency(part) > 0
    return is_compound or any(words.frequency(spelling) >= 1 for spelling in spellings)


def _is_split_verb(target: str, tokens: list[TermToken], at: int, language: Morphology) -> bool:
    """As "stattfinden" is in "Es findet heute statt"."""
    particle, verb = language.split_verb(language.separable_verb(target))
    if not (particle and language.is_form(tokens[at].typed, verb)):
        return False
    later = [token.key for token in tokens[at + 1 : at + _LONGEST_COMPOUND]]
    return any(
        word == particle and after in language.clause_ends
        for word, after in zip(later, [*later[1:], "."], strict=False)
    )
