"""Term constraints: what a glossary asks of one text's translation, and how far a translation does it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple, Protocol

from engine.glossary.entries import GlossaryEntry
from engine.glossary.matching import (
    Forbidden,
    Occurrence,
    TermToken,
    has_capitals_of,
    keys_of,
    occurrences,
    prose_tokens,
    tokenise,
)
from engine.glossary.morphology import morphology_of
from engine.text.check import Check, quoted
from engine.text.spans import Span

_MOST_PAIRINGS = 10_000  # of one term's places on the two sides; with more, they are paired in order
_MOST_TERMS = 500  # different ones in a text, each of which is searched for
_MOST_NAMED = 3


class Term(NamedTuple):
    """A place in the source."""

    span: Span
    entries: tuple[GlossaryEntry, ...]  # any one of them will do, and the first is preferred
    is_inflected: bool = False


class TermMark(NamedTuple):
    """A term that the translation lacks has no `target_span`, and a forbidden word has no `source_span`."""

    entries: tuple[GlossaryEntry, ...]
    source_span: Span | None
    target_span: Span | None

    @property
    def is_fault(self) -> bool:
        return self.source_span is None or self.target_span is None


class TermLinks(Protocol):
    """What attention knows about a pair of texts."""

    def strength(self, source: Span, target: Span) -> float: ...

    def is_elsewhere(self, sources: list[Span], target: Span) -> bool:
        """Whether `target` is clearly the translation of other words than these."""


class TermConstraints(NamedTuple):
    terms: tuple[Term, ...] = ()
    forbidden: tuple[Forbidden, ...] = ()
    language: str = ""  # the translation's

    def __bool__(self) -> bool:
        return bool(self.terms or self.forbidden)

    def marks(self, source: str, target: str, alignment: TermLinks | None = None) -> list[TermMark]:
        if not self:
            return []
        tokens = prose_tokens(target)
        groups = defaultdict(list)
        for term in self.terms:
            groups[term.entries].append(term.span)
        taken: set[int] = set()  # characters of the target
        marks: list[TermMark] = []
        # The longest first, since one target may hold another.
        for entries in sorted(groups, key=lambda entries: -len(entries[0].wording))[:_MOST_TERMS]:
            spans = groups[entries]
            places = self._places(entries, source[slice(*spans[0])], tokens, taken)
            if alignment:
                places = [place for place in places if not alignment.is_elsewhere(spans, place.span)]
            paired = _paired(spans, places, len(target) / len(source), alignment)
            taken.update(at for place in paired.values() if not place.is_part for at in range(*place.span))
            marks += (TermMark(entries, span, paired[span].span if span in paired else None) for span in spans)
        marks.sort(key=lambda mark: mark.source_span or (0, 0))
        banned = {
            span: entry
            for words in self.forbidden
            for span, entry in words.found_in(tokens, morphology_of(self.language))
        }
        # A word of a term that the glossary asks for isn't forbidden there.
        return marks + [TermMark((banned[span],), None, span) for span in sorted(banned) if span[0] not in taken]

    def checks(self, source: str, target: str, alignment: TermLinks | None = None) -> list[Check]:
        marks = self.marks(source, target, alignment)
        used = {mark.entries for mark in marks if not mark.is_fault}
        return [
            Check("term", _message(mark, source, target, mark.entries in used), mark.source_span, mark.target_span)
            for mark in marks
            if mark.is_fault
        ]

    def _places(
        self, entries: tuple[GlossaryEntry, ...], typed: str, tokens: list[TermToken], taken: set[int]
    ) -> list[Occurrence]:
        if entries[0].kind == "keep" and len(typed) <= 2 * len(entries[0].source):  # its plural is kept too
            entries += (GlossaryEntry(typed.lower() if entries[0].source.islower() else typed, kind="keep"),)
        found = sorted(
            (place for entry in entries for place in occurrences(entry, tokens, morphology_of(self.language))),
            key=lambda place: (place.span[0], -place.span[1], place.is_part),
        )
        return list(_apart(place for place in found if taken.isdisjoint(range(*place.span))))


NO_TERMS = TermConstraints()


def _apart(places: Iterator[Occurrence]) -> Iterator[Occurrence]:
    end = 0
    for place in places:
        if place.span[0] >= end:
            end = place.span[1]
            yield place


def _paired(
    spans: list[Span], places: list[Occurrence], stretch: float, alignment: TermLinks | None
) -> dict[Span, Occurrence]:
    """By attention or, without it, by their places in the two texts."""
    if len(spans) * len(places) > _MOST_PAIRINGS or len(spans) == len(places):
        return dict(zip(spans, places, strict=False))

    def distance(pair: tuple[Span, Occurrence]) -> float:
        span, place = pair
        return -alignment.strength(span, place.span) if alignment else abs(span[0] * stretch - place.span[0])

    paired: dict[Span, Occurrence] = {}
    for span, place in sorted(product(spans, places), key=distance):
        if span not in paired and place not in paired.values():
            paired[span] = place
    return paired


def _message(mark: TermMark, source: str, target: str, is_used_elsewhere: bool) -> str:
    if mark.target_span:
        return f"The glossary forbids {quoted(target[slice(*mark.target_span)])}."
    typed = quoted(source[slice(*mark.source_span or (0, 0))])
    here = " here too" if is_used_elsewhere else ""
    if mark.entries[0].kind == "keep":
        return f"{typed} should stay as it is{here}."
    return f"{typed} should be {' or '.join(quoted(entry.wording) for entry in mark.entries[:_MOST_NAMED])}{here}."


Keys = tuple[str, ...]
_REMEMBERED_TEXTS = 20_000  # every keystroke asks about every sentence again


class _Match(NamedTuple):
    start: int  # in tokens
    end: int
    is_inflected: bool
    entry: GlossaryEntry

    @property
    def rank(self) -> tuple[int, int, bool, int]:
        """The longest first; then the one that is spelled most like the text."""
        return self.start - self.end, self.start, self.is_inflected, -sum(map(str.isupper, self.entry.source))


class TermIndex:
    """Finds a source's terms, in a time that depends on the text and not on the glossary's size."""

    def __init__(self, entries: Sequence[GlossaryEntry]) -> None:
        self._entries = defaultdict[Keys, list[GlossaryEntry]](list)
        for entry in entries:
            if entry.source:
                self._entries[keys_of(entry.source)].append(entry)
        self._openings = {keys[:size] for keys in self._entries for size in range(1, len(keys))}
        everywhere = [entry for entry in entries if not entry.source]
        self._forbidden = (Forbidden(everywhere),) if everywhere else ()
        self.constraints_for = lru_cache(_REMEMBERED_TEXTS)(self._constraints)

    def _constraints(self, text: str, languages: tuple[str, str]) -> TermConstraints:
        tokens = prose_tokens(text) if self._entries else []
        matches = list(self._matches(tokens, languages))
        terms = tuple(sorted(_longest([each for each in matches if each.entry.kind != "avoid"], tokens)))
        avoided = [each.entry for each in matches if each.entry.kind == "avoid"]
        forbidden = (*self._forbidden, Forbidden(avoided)) if avoided else self._forbidden
        return TermConstraints(terms, forbidden, languages[1]) if terms or forbidden else NO_TERMS

    def _matches(self, tokens: list[TermToken], languages: tuple[str, str]) -> Iterator[_Match]:
        own, other = map(morphology_of, languages)
        begun: list[tuple[Keys, Keys]] = []  # the terms that may go on, each with those of its words that are inflected
        for end, token in enumerate(tokens, 1):
            readings = [(token.key, ()), *((key, (token.key,)) for key in sorted(own.lemmas_of(token.typed)))]
            begun += [((), ())] * token.starts_word
            longer = [((*keys, key), forms + form) for keys, forms in begun for key, form in readings]
            begun = [each for each in longer if each[0] in self._openings]
            for keys, forms in longer if token.ends_word else ():
                for entry in self._entries.get(keys, ()):
                    is_meant = all(own.allows(form, entry.target or "X", other) for form in forms)
                    if is_meant and has_capitals_of(entry.source, tokens[end - len(keys) : end]):
                        yield _Match(end - len(keys), end, bool(forms), entry)


def _longest(matches: list[_Match], tokens: list[TermToken]) -> Iterator[Term]:
    alike = defaultdict(list)
    for match in matches:
        alike[match.rank].append(match)
    taken: set[int] = set()
    for rank in sorted(alike):
        start, end, is_inflected, _ = alike[rank][0]
        if taken.isdisjoint(range(start, end)):
            taken.update(range(start, end))
            span = tokens[start].span[0], tokens[end - 1].span[1]
            yield Term(span, tuple(match.entry for match in alike[rank]), is_inflected)


_TELLING_LETTERS = 2  # one letter starts too many other words


def next_word_under(constraints: TermConstraints, source: str, typed: str, word: str) -> str:
    """What to suggest for the model's own `word`. Empty where only a translation of the whole sentence can tell."""
    before = constraints.marks(source, typed)
    after = constraints.marks(source, typed + word)
    missing = [entry.wording for mark in before if not mark.target_span for entry in mark.entries]
    if sum(mark.is_fault for mark in after) < sum(mark.is_fault for mark in before):
        return word
    if rest := _rest_of_any(missing, typed):
        return rest
    is_new_word = not typed[-1:].isalnum() or not word[:1].isalnum()
    return "" if (missing and is_new_word) or is_forbidden(constraints, source, typed, word) else word


def is_forbidden(constraints: TermConstraints, source: str, before: str, word: str) -> bool:
    marks = constraints.marks(source, before + word)
    return any(mark.target_span[1] > len(before) for mark in marks if mark.target_span and not mark.source_span)


def _rest_of_any(wordings: list[str], typed: str) -> str:
    """The rest of the first term whose start has just been typed."""
    for token in tokenise(typed):
        begun = typed[token.span[0] :]
        for wording in wordings if len(begun) >= _TELLING_LETTERS else ():
            if len(begun) < len(wording) and wording[: len(begun)].lower() == begun.lower():
                return wording[len(begun) :]
    return ""
