"""The currency or the unit that stands beside a number."""

import re
from functools import cache
from typing import NamedTuple

import regex

from engine.text.spans import Span
from engine.translation.numbers.lexicon import lexicon_of
from engine.translation.numbers.reading import Number

_CURRENCIES = {
    "$": r"(?:US|C|A|NZ|HK)?\$|(?:US-)?d[oó]ll?ar\w*|USD|CAD|AUD|美元|ドル|ดอลลาร์|доллар\w*",
    "€": r"€|euros?|EUR|欧元|ユーロ|ยูโร|евро",
    "£": r"£|pounds?(?: sterling)?|pfund(?: sterling)?|livres?(?: sterling)?"
    r"|lir[eaă](?: sterline)?|libras?|GBP|英镑|ポンド|ปอนด์|фунт\w*",
    "¥": r"[¥￥]|yens?|yuans?|JPY|CNY|RMB|日元|円|元|เยน|หยวน",
    "₹": r"₹|rup[ie]\w+|roupies?|INR",
    "฿": r"฿|bahts?|THB|บาท",
}
NAMES_CURRENCIES = "de", "en", "es", "fr", "ro"  # the languages whose words for all of them are listed
_ANY = "|".join(f"(?P<c{index}>{words})" for index, words in enumerate(_CURRENCIES.values()))
_BEFORE = regex.compile(rf"(?<!\p{{Latin}})(?:{_ANY})\s?$", regex.IGNORECASE | regex.REVERSE)
_AFTER = regex.compile(rf"\.?[\s-]?(?:de |d['’]|of )?(?:{_ANY})(?!\p{{Latin}})", regex.IGNORECASE)
_REST_OF_A_RANGE = r"(?:\s?[-–~]\s?| \p{L}{1,3} )\d[\d.,]*"
_CONTEXT = 12  # characters
# Those that are often mixed up, by CLDR's names, each with its size in the first of its kind.
_UNITS = {
    "mass": {"gram": 1, "milligram": 1e-3, "kilogram": 1e3, "pound": 453.6, "ounce": 28.35, "stone": 6350},
    "length": {"meter": 1, "millimeter": 1e-3, "centimeter": 0.01, "kilometer": 1e3, "foot": 0.3048, "inch": 0.0254}
    | {"mile": 1609.3, "yard": 0.9144},
    "volume": {"liter": 1, "milliliter": 1e-3, "gallon": 3.785},
    "area": {"square-meter": 1, "square-foot": 0.0929, "hectare": 1e4, "acre": 4047},
    "speed": {"kilometer-per-hour": 1, "mile-per-hour": 1.609},
    "temperature": {"celsius": 1, "fahrenheit": 5 / 9},
}
_OTHER_NAMES = {"qm": "square-meter", "kilo": "kilogram", "metre": "meter", "litre": "liter", "キロ": "kilometer"}


class Currency(NamedTuple):
    symbol: str
    span: Span


class UnitOfMeasure(NamedTuple):
    unit: str
    kind: str
    end: int

    def in_base_unit(self, value: float) -> float:
        return (value - 32 * (self.unit == "fahrenheit")) * _UNITS[self.kind][self.unit]


def currency_of(text: str, number: Number) -> Currency | None:
    """A sign that touches the number's start, else a sign or name after it or its "million", else one before it."""
    before = _BEFORE.search(text, max(0, number.span[0] - _CONTEXT), number.span[0])
    found = before if before and not before[0][-1].isspace() else _AFTER.match(text, number.end) or before
    if found is None:
        return None
    return next(
        Currency(symbol, found.span(f"c{index}")) for index, symbol in enumerate(_CURRENCIES) if found[f"c{index}"]
    )


def sure_currency_of(text: str, number: Number) -> Currency | None:
    """None for a "pound" that may be a weight."""
    found = currency_of(text, number)
    may_be_a_weight = found is not None and found.symbol == "£" and text[slice(*found.span)] not in ("£", "GBP")
    return None if may_be_a_weight else found


def mentions(text: str, symbol: str) -> bool:
    return bool(regex.search(_CURRENCIES[symbol], text, regex.IGNORECASE))


def measure_of(text: str, number: Number, language: str) -> UnitOfMeasure | None:
    pattern, units = _unit_names(language)
    found = pattern.match(text, number.end if number.scale != 1 else number.span[1])
    if not (found and (unit := units.get(found[1].lower()))):
        return None
    return UnitOfMeasure(unit, next(kind for kind, own in _UNITS.items() if unit in own), found.end())


@cache
def _unit_names(language: str) -> tuple[regex.Pattern[str], dict[str, str]]:
    from babel.units import format_unit

    names = dict(_OTHER_NAMES)
    for locale in ("en", *lexicon_of(language).locales):
        for kind, own in _UNITS.items():
            for unit, length, count in ((u, n, c) for u in own for n in ("short", "long") for c in (1, 2, 5)):
                spelled = format_unit(count, f"{kind}-{unit}", length, locale=locale)  # type: ignore[arg-type]
                names[re.sub(r"\s", " ", spelled.rpartition(str(count))[2]).strip(" .").lower()] = unit
    for word in ("", "in", "st", "ac"):  # words of their own
        names.pop(word, None)
    words = "|".join(map(regex.escape, sorted(names, key=len, reverse=True)))
    return regex.compile(
        rf"(?:{_REST_OF_A_RANGE})?[\s-]?({words})[sn]?(?![\p{{Latin}}\d])", regex.IGNORECASE | regex.V0
    ), names
