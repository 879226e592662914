"""How a language writes a number."""

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cache

SPACES = " \u00a0\u202f\u2009"
_ANYWHERE = f"{SPACES}'’"  # group digits in every language, and are never a decimal mark


@dataclass(frozen=True)
class Notation:
    decimal: str
    group: str
    currency_follows: bool

    def value(self, number: str) -> Decimal | None:
        """None if the language wouldn't write it so."""
        if number.isdecimal():
            return Decimal(number)
        whole, mark, fraction = number.partition(self.decimal)
        group = f"[{re.escape(self.group + _ANYWHERE)}]"
        is_whole = whole.isdecimal() or re.fullmatch(rf"(?!0)\d{{1,3}}(?:,\d\d)*(?:{group}\d{{3}})+", whole)
        if not is_whole or (mark and not fraction.isdecimal()):
            return None
        return Decimal(f"{digits_of(whole)}.{fraction}")

    def converted(self, number: str, origin: "Notation") -> str:
        """A number that is written the way of `origin`, with the same digits."""
        whole, mark, fraction = number.partition(origin.decimal)
        if not whole.isdecimal():
            whole = f"{int(digits_of(whole)):,}".replace(",", self.group)
        return whole + (self.decimal + fraction if mark else "")


@cache
def notation_of(language: str) -> Notation | None:
    """None for a language that is unknown."""
    from babel import Locale, localedata, numbers

    if not language or not localedata.exists(language):
        return None
    locale = Locale(language)
    pattern = locale.currency_formats["standard"]
    return Notation(numbers.get_decimal_symbol(locale), numbers.get_group_symbol(locale), "¤" in pattern.suffix[0])


def digits_of(number: str) -> str:
    """In ASCII, whatever script they are in."""
    if number.isascii() and number.isdecimal():
        return number
    return "".join(str(int(character)) for character in number if character.isdecimal())
