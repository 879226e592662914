"""Where a translation's numbers differ from its source's."""

import re
from collections.abc import Iterator

import regex

from engine.text.check import Check, quoted
from engine.text.spans import Span
from engine.translation.numbers.currency import currency_of, mentions, sign_of
from engine.translation.numbers.matching import Match, Matcher
from engine.translation.numbers.notation import digits_of
from engine.translation.numbers.units import unit_at
from engine.translation.numbers.words import has_words, may_spell, scale_at

_NEGATIVE = regex.compile(r"(?<=(?:^|\(|[\p{L},:=] )[-−])")  # not a range's dash, nor a hyphen
_MINUS = regex.compile(r"(?<=[-−–]\p{Sc}? ?|(?:minus|moins|menos) )", regex.IGNORECASE)
_DIGIT = re.compile(r"\d")
_LONGEST_IN_WORDS = 20  # digits
_MOST = 50  # checks of one sentence: more would tell a reader nothing new


def number_checks(source: str, target: str, languages: tuple[str, str]) -> list[Check]:
    """Both texts have their protected spans masked."""
    if not _DIGIT.search(source + target):
        return []
    matcher = Matcher(source, target, languages)
    spare = [span for span in matcher.spare()[:_MOST] if not _is_spelled(target[slice(*span)], source, languages[0])]
    checks: list[Check] = []
    for match in matcher.matches:
        if len(checks) >= _MOST:
            return checks
        if match.is_right and not (match.is_spelled and spare):
            checks += _surroundings(match, source, target, languages)
        else:
            written = match.span or (spare.pop(0) if spare else None)
            checks.append(_changed(_amount(source, match.number.span, languages[0]), written, source, target))
    return checks + [
        Check("number", f"{quoted(target[slice(*span)])} isn't in the source.", None, span) for span in spare
    ]


def _is_spelled(number: str, source: str, language: str) -> bool:
    return may_spell(source, int(digits_of(number[:_LONGEST_IN_WORDS])), language)


def _amount(source: str, number: Span, language: str) -> Span:
    """The number with the currency's sign before it."""
    sign = sign_of(source, number, language)
    return (min(number[0], sign.span[0]), number[1]) if sign else number


def _changed(amount: Span, span: Span | None, source: str, target: str) -> Check:
    meant = source[slice(*amount)]
    if span is None:
        return Check("number", f"{quoted(meant)} is missing from the translation.", amount, None)
    if regex.sub(r"^\D+", "", meant) == target[slice(*span)]:
        return Check(
            "number", f"{quoted(meant)} was copied, and reads as another value in this language.", amount, span
        )
    return _has_become(source, amount, target, span)


def _has_become(source: str, meant: Span, target: str, written: Span) -> Check:
    return Check(
        "number", f"{quoted(source[slice(*meant)])} has become {quoted(target[slice(*written)])}.", meant, written
    )


def _surroundings(match: Match, source: str, target: str, languages: tuple[str, str]) -> Iterator[Check]:
    """The digits are right. A sign, a scale, a unit or a currency can still change the amount."""
    own = match.number.span
    number = quoted(match.number.text)
    if match.span is None:
        return
    if _NEGATIVE.match(source, own[0]) and not _MINUS.match(target, match.span[0]):
        yield Check("number", f"{number} has lost its minus sign.", (own[0] - 1, own[1]), match.span)
    meant = scale_at(source, own[1], languages[0])
    written = scale_at(target, match.span[1], languages[1])
    if meant and written and meant[0] != written[0]:
        may_be_metres = source.endswith(("m", "M"), 0, meant[1]) or target.endswith(("m", "M"), 0, written[1])
        if not may_be_metres:
            yield _has_become(source, (own[0], meant[1]), target, (match.span[0], written[1]))
    unit = unit_at(source, own[1])
    other = unit_at(target, match.span[1])
    if unit and other and unit.name != other.name:
        yield _has_become(source, (own[0], unit.end), target, (match.span[0], other.end))
    if wanted := sign_of(source, own, languages[0]):
        amount = _amount(source, own, languages[0])
        found = currency_of(target, match.span, languages[1])
        if found and found.symbol != wanted.symbol:
            message = f"{quoted(source[slice(*amount)])} is in another currency here."
            yield Check(
                "number", message, amount, (min(match.span[0], found.span[0]), max(match.span[1], found.span[1]))
            )
        elif has_words(languages[1]) and not mentions(target, wanted.symbol):
            yield Check("number", f"{quoted(source[slice(*amount)])} has lost its currency.", amount, match.span)
