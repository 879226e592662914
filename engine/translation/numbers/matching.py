"""Finding each of a source's numbers in a translation."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass

import regex

from engine.text.spans import Span
from engine.translation.numbers.finding import Number, find_numbers
from engine.translation.numbers.notation import SPACES, digits_of, notation_of
from engine.translation.numbers.words import spells

_SOLID = r"\d++(?:[.,]\d++)*+"
# "2013 100" is two numbers and "12 100" may be one, so both readings are tried, the longer first.
_READINGS = (
    regex.compile(rf"(?<![\d]|\d[.,])\d{{1,3}}(?:[{SPACES}'’]\d{{3}}(?!\d))++(?:[.,]\d++)?+"),
    regex.compile(_SOLID),
)
_DIGITS = regex.compile(r"\d{1,60}")
_Keys = Callable[[str], Iterable[Hashable]]


@dataclass(frozen=True)
class Match:
    number: Number
    span: Span | None  # in the translation; None if it is spelled out, in parts, or lost
    is_right: bool
    is_spelled: bool = False  # a word that looks like it is there, which is weak evidence


class Matcher:
    """Each digit of the translation is given to one of the source's numbers at most."""

    def __init__(self, source: str, target: str, languages: tuple[str, str]) -> None:
        self._target = target
        self._language = languages[1]
        self._origin, self._notation = map(notation_of, languages)
        self._taken = bytearray(len(target))
        self._readings = [found.span() for pattern in _READINGS for found in pattern.finditer(target)]
        self._runs = [found.span() for found in _DIGITS.finditer(target)]
        self._source = source
        numbers = find_numbers(source, languages[0])
        right = self._pair(numbers, self._meanings_in_source, self._meanings_in_target)
        rest = [number for number in numbers if number not in right and number.kind != "moment"]
        miswritten = self._pair(rest, lambda number: [digits_of(number.text)], lambda text: [digits_of(text)])
        self._free_runs = self._index(self._runs, lambda run: [int(run)])
        self.matches = [self._match(number, right.get(number), miswritten.get(number)) for number in numbers]

    def _match(self, number: Number, right: Span | None, miswritten: Span | None) -> Match:
        if right:
            return Match(number, right, True)
        if miswritten:
            return Match(number, miswritten, self._is_readable(number, miswritten))
        if self._is_there_in_parts(number):
            return Match(number, None, True)
        value = self._origin.value(number.text) if self._origin and number.kind == "quantity" else None
        is_spelled = value is not None and value == int(value) and spells(self._target, int(value), self._language)
        return Match(number, None, is_spelled, is_spelled)

    def spare(self) -> list[Span]:
        """The translation's numbers that stand for none of the source's."""
        parts = [span for span in self._runs if not self._is_in_a_date(span)]  # a month's name may become digits
        return sorted(span for span in (*self._readings, *parts) if self._take(span))

    def _meanings_in_source(self, number: Number) -> Iterable[Hashable]:
        if number.kind != "quantity" or number.text.isdecimal():
            yield number.text
        if number.kind in ("quantity", "either") and self._origin:
            yield self._origin.value(number.text)

    def _meanings_in_target(self, text: str) -> Iterable[Hashable]:
        yield text
        if self._notation and (value := self._notation.value(text)) is not None:
            yield value

    def _is_readable(self, number: Number, span: Span) -> bool:
        """For the same digits with other marks. A German reads "39.50" rightly, but not "1,250"."""
        written = self._target[slice(*span)]
        if number.kind == "label":
            return False
        if self._origin is None or self._notation is None:
            return True
        return self._notation.value(written) is None and self._origin.value(written) == self._origin.value(number.text)

    def _is_there_in_parts(self, number: Number) -> bool:
        """As a date, a time or a decade, which each language writes in its own way."""
        parts = [int(part) for part in _DIGITS.findall(number.text)]
        if number.kind == "moment" or (number.kind == "label" and len(parts) == 3 and len(number.text) == 8):
            hours = [parts[0], parts[0] + 12, parts[0] - 12]
            if number.text.startswith("."):
                self._take_run([0])
            found = [self._take_run([part]) or part == 0 for part in parts[1:]]  # 10:00 may be "10 Uhr"
            return (self._take_run(hours) or spells(self._target, parts[0], self._language)) and all(found)
        if not number.text.isdecimal():
            return False
        is_decade = self._source.startswith(("s", "'s", "’s"), number.span[1])
        as_decade = [parts[0] % 100, 1900 + parts[0]] if is_decade else []
        return self._take_run(as_decade) or self._take_run(parts, only_in_dates=True)

    def _pair(
        self, numbers: list[Number], of_source: Callable[[Number], Iterable[Hashable]], of_target: _Keys
    ) -> dict[Number, Span]:
        waiting = self._index(self._readings, of_target)
        pairs = {}
        for number in numbers:
            for key in of_source(number):
                while number not in pairs and waiting[key]:
                    if self._take(span := waiting[key].popleft()):
                        pairs[number] = span
        return pairs

    def _index(self, spans: list[Span], keys: _Keys) -> defaultdict[Hashable, deque[Span]]:
        index: defaultdict[Hashable, deque[Span]] = defaultdict(deque)
        for span in spans:
            for key in keys(self._target[slice(*span)]):
                index[key].append(span)
        return index

    def _take_run(self, values: list[int], only_in_dates: bool = False) -> bool:
        """Takes digits with one of these values, even out of a longer number."""
        for value in values:
            for span in self._free_runs[value]:
                if (not only_in_dates or self._is_in_a_date(span)) and self._take(span):
                    self._free_runs[value].remove(span)
                    return True
        return False

    def _is_in_a_date(self, span: Span) -> bool:
        around = self._target[max(0, span[0] - 6) : span[1] + 6]
        return bool(regex.search(r"\d[.,]\d{1,2}[.,]\d", around))

    def _take(self, span: Span) -> bool:
        if any(self._taken[slice(*span)]):
            return False
        self._taken[slice(*span)] = b"\1" * (span[1] - span[0])
        return True
