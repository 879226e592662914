"""Comparing a translation's numbers with its source's, by value: the checks, and the edits that mend a spelling."""

import math
import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

import regex

from engine.text.check import Check, quoted
from engine.text.spans import Edit, Span, overlap
from engine.translation.numbers.lexicon import digits_of, lexicon_of
from engine.translation.numbers.reading import Number, Time, read_digits, read_words
from engine.translation.numbers.units import NAMES_CURRENCIES, currency_of, measure_of, mentions, sure_currency_of

_DIGIT = re.compile(r"\d")
_NEGATIVE = regex.compile(r"(?<=(?:^|\(|[\p{L},:=] )[-−])")  # not a range's dash, nor a hyphen
_MINUS = regex.compile(r"(?<=[-−–]\p{Sc}? ?|(?:minus|moins|menos|マイナス|零下|负|ลบ) ?)", regex.IGNORECASE)
_DASHES = "-", "–"
_MOST = 50  # checks of one sentence: more would tell a reader nothing new
_ROUNDED = 0.07  # how far a converted measure may be off

Pair = tuple[Number, Number]


class _Size(NamedTuple):
    unit: str
    kind: str
    amount: float  # in the first unit of its kind


def number_checks(source: str, target: str, languages: tuple[str, str]) -> list[Check]:
    """Both texts have their protected spans masked."""
    if not (_DIGIT.search(source) or _DIGIT.search(target) or _has_number_words(source, languages[0])):
        return []
    return list(_compared(source, target, languages).checks())[:_MOST]


def number_edits(source: str, target: str, languages: tuple[str, str]) -> list[Edit]:
    """Where its digits show which of the source's numbers a translation's is, it gets the right spelling."""
    edits: list[Edit] = []
    for own in _compared(source, target, languages).edits():
        # Two amounts can't share one sign.
        edits += [edit for edit in own if not any(overlap(edit[:2], other[:2]) for other in edits[-_MOST:])]
    return edits


class _Comparison:
    """Each number has one partner at most. The surest kinds of likeness pair first."""

    def __init__(self, source: str, target: str, languages: tuple[str, str]) -> None:
        self._source = source
        self._target = target
        self._origin, self._lexicon = map(lexicon_of, languages)
        self._ours = read_digits(source, self._origin, is_source=True)  # as yet without a partner
        self._theirs = read_digits(target, self._lexicon, is_source=False)
        self._equal = self._pair(lambda number: number.values)
        self._same_digits = self._pair(_digits)
        if self._ours or self._theirs or _has_number_words(source, languages[0]):
            self._pair_the_rest()

    def _pair(self, keys: Callable[[Number], Iterable[Hashable]]) -> list[Pair]:
        waiting = defaultdict[Hashable, deque[Number]](deque)
        for number in self._theirs:
            for key in keys(number):
                waiting[key].append(number)
        pairs: dict[Number, Number] = {}
        taken = set()
        for number in sorted(self._ours, key=lambda number: (number.need != "must", len(number.values))):
            for key in keys(number):
                while number not in pairs and waiting[key]:
                    if (other := waiting[key].popleft()) not in taken:
                        taken.add(pairs.setdefault(number, other))
        self._ours = [number for number in self._ours if number not in pairs]
        self._theirs = [number for number in self._theirs if number not in taken]
        return sorted(pairs.items(), key=lambda pair: pair[0].span)

    def _pair_the_rest(self) -> None:
        """By their parts, by words, and as converted measures."""
        self._drop_conversions()
        digits = self._ours, self._theirs
        words = list(read_words(self._source, self._origin)), list(read_words(self._target, self._lexicon))
        # Where both sides have a time left, those differ, however alike their parts are.
        are_times = all(any(each.kind == "time" for each in side) for side in digits)
        said = [
            _values([*own, *(part for each in own for part in each.parts()), *words[at]])
            for at, own in enumerate(digits)
        ]
        self._ours, self._theirs = (
            [part for each in own for part in _parts(each, said[1 - at], are_times)] for at, own in enumerate(digits)
        )
        self._pair(lambda number: number.values)
        spelled = _values(words[0]), _values(words[1])
        # "A" may become a 1.
        self._theirs = [each._replace(need="should") if 1 in each.values else each for each in self._theirs]
        if any(each.need == "must" and each.values.isdisjoint(spelled[0]) for each in self._theirs):
            spelled[1].discard(1)  # "one" is in many words, so it excuses a lost 1 only if no other number has come

        def left(numbers: list[Number], own: int) -> list[Number]:
            lone = [each for each in numbers if each.need != "may" and each.values.isdisjoint(spelled[1 - own])]
            return lone + [
                word for word in words[own] if word.need == "should" and word.values.isdisjoint(said[1 - own])
            ]

        self._ours, self._theirs = left(self._ours, 0), left(self._theirs, 1)

    def _drop_conversions(self) -> None:
        """A person may give 5 miles as 8 km, or keep only one of the two where the source has both."""
        kept = [number for number, _ in self._equal[:_MOST]]
        ours = {each: size for each in (*self._ours[:_MOST], *kept) if (size := self._size(each, self._source, 0))}
        theirs = {each: size for each in self._theirs[:_MOST] if ours and (size := self._size(each, self._target, 1))}
        given = [*theirs.values(), *(ours[each] for each in kept if each in ours)]
        self._ours = [each for each in self._ours if not _is_converted(ours.get(each), given)]
        self._theirs = [each for each in self._theirs if not _is_converted(theirs.get(each), ours.values())]

    def _size(self, number: Number, text: str, side: int) -> _Size | None:
        measure = measure_of(text, number, (self._origin, self._lexicon)[side].language)
        value = min((each for each in number.values if isinstance(each, Decimal)), default=None)
        return _Size(measure.unit, measure.kind, measure.in_base_unit(float(value))) if measure and value else None

    # Checks.

    def checks(self) -> Iterator[Check]:
        for number, other in self._equal[:_MOST]:
            yield from self._surroundings(number, other)
        for number, other in self._same_digits[:_MOST]:
            if self._is_readable(number, other):
                yield from self._surroundings(number, other)
            elif number.text == other.text and number.scale == other.scale:
                message = f"{quoted(number.text)} was copied, and reads as another value in this language."
                yield Check("number", message, self._amount(number), other.span)
            else:
                yield self._has_become(self._amount(number), other.extent)
        spare = self._theirs[:_MOST]
        for number in self._ours[:_MOST]:
            if written := next((each for each in spare if _may_replace(number, each)), None):
                spare.remove(written)
                yield self._has_become(self._amount(number), written.extent)
            elif number.need == "must":
                span = self._amount(number)
                yield Check("number", f"{quoted(self._source[slice(*span)])} is missing from the translation.", span)
        for other in spare:
            if other.need == "must":
                yield Check(
                    "number", f"{quoted(self._target[slice(*other.extent)])} isn't in the source.", None, other.extent
                )

    def _is_readable(self, number: Number, other: Number) -> bool:
        """For the same digits with other marks. A German reads "39.50" rightly, but not "1,250"."""
        origin, notation = self._origin.notation, self._lexicon.notation
        if number.kind == "label" or (number.scale != other.scale and origin and notation):
            return False
        if origin is None or notation is None:
            return True
        return notation.value(other.text) is None and origin.value(other.text) == origin.value(number.text)

    def _amount(self, number: Number) -> Span:
        """The number with the currency's sign before it."""
        sign = sure_currency_of(self._source, number)
        return min(number.span[0], sign.span[0]) if sign else number.span[0], number.end

    def _has_become(self, meant: Span, written: Span) -> Check:
        message = f"{quoted(self._source[slice(*meant)])} has become {quoted(self._target[slice(*written)])}."
        return Check("number", message, meant, written)

    def _surroundings(self, number: Number, other: Number) -> Iterator[Check]:
        """The value is right. A sign, a unit or a currency can still change the amount."""
        source, target = self._source, self._target
        start = number.span[0]
        if _NEGATIVE.match(source, start) and not _MINUS.match(target, other.span[0]):
            yield Check(
                "number", f"{quoted(number.text)} has lost its minus sign.", (start - 1, number.end), other.span
            )
        meant = measure_of(source, number, self._origin.language)
        written = meant and measure_of(target, other, self._lexicon.language)
        if meant and written and meant.unit != written.unit and meant.kind == written.kind:
            yield self._has_become((start, meant.end), (other.span[0], written.end))
        if wanted := sure_currency_of(source, number):
            amount = self._amount(number)
            found = currency_of(target, other)
            if found and found.symbol != wanted.symbol:
                span = min(other.span[0], found.span[0]), max(other.end, found.span[1])
                yield Check("number", f"{quoted(source[slice(*amount)])} is in another currency here.", amount, span)
            elif self._lexicon.language in NAMES_CURRENCIES and not mentions(target, wanted.symbol):
                yield Check("number", f"{quoted(source[slice(*amount)])} has lost its currency.", amount, other.span)

    # Edits.

    def edits(self) -> Iterator[list[Edit]]:
        """Those of each number."""
        for pairs, is_equal in ((self._equal, True), (self._same_digits, False)):
            for number, other in pairs:
                yield [*self._spelling(number, other, is_equal), *self._currency(number, other)]
        if self._lexicon.has_24_hours and self._ours and not self._lexicon.period_word.search(self._target):
            yield list(self._hours())

    def _spelling(self, number: Number, other: Number, is_equal: bool) -> Iterator[Edit]:
        origin, notation = self._origin.notation, self._lexicon.notation
        if number.kind == "quantity" and origin and notation:
            if other.kind == "either" and number.scale == other.scale and _digits(number) == _digits(other):
                right = notation.converted(number.text, origin)
                is_regrouped = not number.text.isdecimal() and other.text.split() != right.split()  # any space will do
                if is_regrouped or notation.value(other.text) != origin.value(number.text):
                    yield Edit(*other.span, right)
        elif not (is_equal or self._is_readable(number, other)):
            yield Edit(*other.span, self._source[slice(*number.span)])

    def _hours(self) -> Iterator[Edit]:
        """A model drops the "PM" of "6:45 PM", and keeps its hour."""
        for number in self._ours[:_MOST]:
            times = [value for value in number.values if isinstance(value, Time)]
            for other in self._theirs[:_MOST] if number.kind == "time" and len(times) == 1 else ():
                hour = re.split(r"\D", other.text)[0]
                is_copied = other.kind == "time" and other.values == {Time(int(hour), times[0].minute)}
                if is_copied and int(hour) % 12 == times[0].hour % 12:
                    yield Edit(other.span[0], other.span[0] + len(hour), str(times[0].hour))
                    break

    def _currency(self, number: Number, other: Number) -> Iterator[Edit]:
        target = self._target
        wanted = sure_currency_of(self._source, number)
        found = wanted and currency_of(target, other)
        if not (wanted and found):
            return
        sign = written = target[slice(*found.span)]
        if found.symbol != wanted.symbol:
            typed = self._source[slice(*wanted.span)]
            sign = typed if typed == typed.upper() else wanted.symbol  # US$ and EUR, but no English word
        start, end = other.span
        is_in_a_range = target.startswith(_DASHES, end) or target.endswith(_DASHES, 0, found.span[0])
        stands_alone = other.end == end and not target[end : end + 1].isalnum() and not is_in_a_range
        notation = self._lexicon.notation
        if notation and notation.currency_follows and found.span[1] <= start and stands_alone:
            yield Edit(found.span[0], start, "")
            yield Edit(end, end, f" {sign}")
        elif sign != written:
            yield Edit(*found.span, sign)


_compared = lru_cache(maxsize=2048)(_Comparison)  # a text is mended, then ranked, then checked


def _has_number_words(text: str, language: str) -> bool:
    """A quick look, since most sentences have none."""
    return not lexicon_of(language).telling_words.isdisjoint(text.replace(",", " ").replace(".", " ").split())


def _digits(number: Number) -> tuple[str, ...]:
    return () if number.kind in ("time", "part") else (digits_of(number.text),)


def _is_converted(size: _Size | None, others: Iterable[_Size]) -> bool:
    return size is not None and any(
        size.kind == each.kind and size.unit != each.unit and math.isclose(size.amount, each.amount, rel_tol=_ROUNDED)
        for each in others
    )


def _values(numbers: Iterable[Number]) -> set[Hashable]:
    return {value for number in numbers for value in number.values}


def _parts(number: Number, said: set[Hashable], are_times: bool) -> list[Number]:
    """Its parts, if the other side has `said` them all, or else itself."""
    is_decimal = number.kind == "quantity" and any(
        isinstance(each, Decimal) and each != int(each) for each in number.values
    )
    if is_decimal or number.scale != 1 or (are_times if number.kind == "time" else number.text.isdecimal()):
        return [number]
    parts = number.parts()
    return parts if all(part.need == "may" or not part.values.isdisjoint(said) for part in parts) else [number]


def _may_replace(number: Number, other: Number) -> bool:
    """Whether two that are left over are likelier a change than two separate liberties."""
    return "must" in (number.need, other.need) or (number.kind == "word") == (other.kind == "word") or 1 in other.values
