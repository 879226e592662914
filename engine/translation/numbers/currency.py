"""The currency that stands beside a number."""

from typing import NamedTuple

import regex

from engine.text.spans import Span
from engine.translation.numbers.words import CURRENCIES, scale_at

_ANY = "|".join(f"(?P<c{index}>{words})" for index, words in enumerate(CURRENCIES.values()))
_BEFORE = regex.compile(rf"(?<!\p{{Latin}})(?:{_ANY})\s?$", regex.IGNORECASE | regex.REVERSE)
_AFTER = regex.compile(rf"\.?[\s-]?(?:de |d['’]|of )?(?:{_ANY})(?!\p{{Latin}})", regex.IGNORECASE)
_CONTEXT = 12  # characters


class Currency(NamedTuple):
    symbol: str
    span: Span


def currency_of(text: str, number: Span, language: str) -> Currency | None:
    """A sign that touches the number's start, else a sign or name after it or its "million", else one before it."""
    before = _BEFORE.search(text, max(0, number[0] - _CONTEXT), number[0])
    _, end = scale_at(text, number[1], language) or (0, number[1])
    after = _AFTER.match(text, end)
    found = before if before and not before[0][-1].isspace() else after or before
    if found is None:
        return None
    return next(
        Currency(symbol, found.span(f"c{index}")) for index, symbol in enumerate(CURRENCIES) if found[f"c{index}"]
    )


def sign_of(text: str, number: Span, language: str) -> Currency | None:
    """As `currency_of`, but None for a "pound" that may be a weight."""
    found = currency_of(text, number, language)
    may_be_a_weight = found is not None and found.symbol == "£" and text[slice(*found.span)] not in ("£", "GBP")
    return None if may_be_a_weight else found


def mentions(text: str, symbol: str) -> bool:
    return bool(regex.search(CURRENCIES[symbol], text, regex.IGNORECASE))
