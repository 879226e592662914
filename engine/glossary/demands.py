"""What a glossary asks of one text's translation, and how far a translation does it."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple, Protocol

from engine.glossary.entries import GlossaryEntry
from engine.glossary.spotting import Forbidden, Place, places_of
from engine.glossary.units import Unit, prose_units
from engine.text.check import Check, quoted
from engine.text.spans import Span

_MOST_PAIRINGS = 10_000  # of one term's places on the two sides; with more, they are paired in order
_MOST_TERMS = 500  # different ones in a text, each of which is searched for
_MOST_NAMED = 3


class Term(NamedTuple):
    """A place in the source."""

    span: Span
    entries: tuple[GlossaryEntry, ...]  # any one of them will do, and the first is preferred
    is_plural: bool = False


class Mark(NamedTuple):
    """A term that the translation lacks has no `target_span`, and a forbidden word has no `source_span`."""

    entries: tuple[GlossaryEntry, ...]
    source_span: Span | None
    target_span: Span | None

    @property
    def is_fault(self) -> bool:
        return self.source_span is None or self.target_span is None


class Ties(Protocol):
    """What attention knows about a pair of texts."""

    def strength(self, source: Span, target: Span) -> float: ...

    def is_elsewhere(self, sources: list[Span], target: Span) -> bool:
        """Whether `target` is clearly the translation of other words than these."""


class Demands(NamedTuple):
    terms: tuple[Term, ...] = ()
    forbidden: tuple[Forbidden, ...] = ()
    language: str = ""  # the translation's

    def __bool__(self) -> bool:
        return bool(self.terms or self.forbidden)

    def marks(self, source: str, target: str, ties: Ties | None = None) -> list[Mark]:
        if not self:
            return []
        units = prose_units(target)
        groups = defaultdict(list)
        for term in self.terms:
            groups[term.entries].append(term.span)
        taken: set[int] = set()  # characters of the target
        marks: list[Mark] = []
        # The longest first, since one target may hold another.
        for entries in sorted(groups, key=lambda entries: -len(entries[0].wording))[:_MOST_TERMS]:
            spans = groups[entries]
            places = self._places(entries, source[slice(*spans[0])], units, taken)
            if ties:
                places = [place for place in places if not ties.is_elsewhere(spans, place.span)]
            paired = _paired(spans, places, len(target) / len(source), ties)
            taken.update(at for place in paired.values() if not place.is_part for at in range(*place.span))
            marks += (Mark(entries, span, paired[span].span if span in paired else None) for span in spans)
        marks.sort(key=lambda mark: mark.source_span or (0, 0))
        banned = {span: entry for words in self.forbidden for span, entry in words.found_in(units, self.language)}
        # A word of a term that the glossary asks for isn't forbidden there.
        return marks + [Mark((banned[span],), None, span) for span in sorted(banned) if span[0] not in taken]

    def checks(self, source: str, target: str, ties: Ties | None = None) -> list[Check]:
        marks = self.marks(source, target, ties)
        used = {mark.entries for mark in marks if not mark.is_fault}
        return [
            Check("term", _message(mark, source, target, mark.entries in used), mark.source_span, mark.target_span)
            for mark in marks
            if mark.is_fault
        ]

    def _places(
        self, entries: tuple[GlossaryEntry, ...], typed: str, units: list[Unit], taken: set[int]
    ) -> list[Place]:
        if entries[0].kind == "keep" and len(typed) <= 2 * len(entries[0].source):  # its plural is kept too
            entries += (GlossaryEntry(typed.lower() if entries[0].source.islower() else typed, kind="keep"),)
        found = sorted(
            (place for entry in entries for place in places_of(entry, units, self.language)),
            key=lambda place: (place.span[0], -place.span[1], place.is_part),
        )
        return list(_apart(place for place in found if taken.isdisjoint(range(*place.span))))


NO_DEMANDS = Demands()


def _apart(places: Iterator[Place]) -> Iterator[Place]:
    end = 0
    for place in places:
        if place.span[0] >= end:
            end = place.span[1]
            yield place


def _paired(spans: list[Span], places: list[Place], stretch: float, ties: Ties | None) -> dict[Span, Place]:
    """By attention or, without it, by their places in the two texts."""
    if len(spans) * len(places) > _MOST_PAIRINGS or len(spans) == len(places):
        return dict(zip(spans, places, strict=False))

    def distance(pair: tuple[Span, Place]) -> float:
        span, place = pair
        return -ties.strength(span, place.span) if ties else abs(span[0] * stretch - place.span[0])

    paired: dict[Span, Place] = {}
    for span, place in sorted(product(spans, places), key=distance):
        if span not in paired and place not in paired.values():
            paired[span] = place
    return paired


def _message(mark: Mark, source: str, target: str, is_used_elsewhere: bool) -> str:
    if mark.target_span:
        return f"The glossary forbids {quoted(target[slice(*mark.target_span)])}."
    typed = quoted(source[slice(*mark.source_span or (0, 0))])
    here = " here too" if is_used_elsewhere else ""
    if mark.entries[0].kind == "keep":
        return f"{typed} should stay as it is{here}."
    return f"{typed} should be {' or '.join(quoted(entry.wording) for entry in mark.entries[:_MOST_NAMED])}{here}."
