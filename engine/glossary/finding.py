"""Which of a glossary's terms a source has. The time depends on the text, and not on the glossary's size."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from engine.glossary.demands import NO_DEMANDS, Demands, Term
from engine.glossary.entries import GlossaryEntry
from engine.glossary.plurals import singulars
from engine.glossary.spotting import Forbidden
from engine.glossary.units import Unit, has_capitals_of, keys_of, prose_units

Keys = tuple[str, ...]
_REMEMBERED_TEXTS = 20_000  # every keystroke asks about every sentence again


class _Match(NamedTuple):
    start: int  # in units
    end: int
    is_plural: bool
    entry: GlossaryEntry

    @property
    def rank(self) -> tuple[int, int, bool, int]:
        """The longest first; then the one that is spelled most like the text."""
        return self.start - self.end, self.start, self.is_plural, -sum(map(str.isupper, self.entry.source))


class Finder:
    def __init__(self, entries: Sequence[GlossaryEntry]) -> None:
        self._entries = defaultdict[Keys, list[GlossaryEntry]](list)
        for entry in entries:
            if entry.source:
                self._entries[keys_of(entry.source)].append(entry)
        self._openings = {keys[:size] for keys in self._entries for size in range(1, len(keys))}
        everywhere = [entry for entry in entries if not entry.source]
        self._forbidden = (Forbidden(everywhere),) if everywhere else ()
        self.demands = lru_cache(_REMEMBERED_TEXTS)(self._demands)

    def _demands(self, text: str, languages: tuple[str, str]) -> Demands:
        units = prose_units(text) if self._entries else []
        matches = list(self._matches(units, languages[0]))
        terms = tuple(sorted(_longest([each for each in matches if each.entry.kind != "avoid"], units)))
        avoided = [each.entry for each in matches if each.entry.kind == "avoid"]
        forbidden = (*self._forbidden, Forbidden(avoided)) if avoided else self._forbidden
        return Demands(terms, forbidden, languages[1]) if terms or forbidden else NO_DEMANDS

    def _matches(self, units: list[Unit], language: str) -> Iterator[_Match]:
        begun: list[tuple[Keys, bool]] = []  # the terms that may go on, each with whether a word of it was a plural
        for end, unit in enumerate(units, 1):
            readings = [(unit.key, False), *((key, True) for key in sorted(singulars(unit.key, language)))]
            longer = [((*keys, key), was or is_now) for keys, was in (*begun, ((), False)) for key, is_now in readings]
            begun = [each for each in longer if each[0] in self._openings]
            for keys, is_plural in longer:
                for entry in self._entries.get(keys, ()):
                    if has_capitals_of(entry.source, units[end - len(keys) : end]):
                        yield _Match(end - len(keys), end, is_plural, entry)


def _longest(matches: list[_Match], units: list[Unit]) -> Iterator[Term]:
    alike = defaultdict(list)
    for match in matches:
        alike[match.rank].append(match)
    taken: set[int] = set()
    for rank in sorted(alike):
        start, end, is_plural, _ = alike[rank][0]
        if taken.isdisjoint(range(start, end)):
            taken.update(range(start, end))
            span = units[start].span[0], units[end - 1].span[1]
            yield Term(span, tuple(match.entry for match in alike[rank]), is_plural)
