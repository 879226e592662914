"""A catalogue's rule for choosing a plural form."""

import gettext
import re
from dataclasses import dataclass

from babel import UnknownLocaleError
from babel.messages.plurals import get_plural

_COUNT = re.compile(r"nplurals\s*=\s*([1-9])\b")
_FORMULA = re.compile(r"\bplural\s*=([^;]+)")
_NUMBERS_TRIED = 200  # rules look at the last two digits


@dataclass(frozen=True)
class PluralRule:
    text: str  # as the header has it
    count: int
    forms: tuple[int, ...]  # the form of 0, 1, 2…

    @property
    def singular(self) -> int:
        return self.forms[1]

    @property
    def singular_is_for_more(self) -> bool:
        """As in Russian, where 21 takes the form of 1."""
        return self.singular in self.forms[2:]


def parse_rule(text: str) -> PluralRule | None:
    """None for a template's blank, or a rule that is broken."""
    count = _COUNT.search(text)
    formula = _FORMULA.search(text)
    if count is None or formula is None:
        return None
    try:
        form_of = gettext.c2py(formula[1].strip())  # it takes arithmetic on n, and nothing else
        return PluralRule(text, int(count[1]), tuple(map(form_of, range(_NUMBERS_TRIED))))
    except (ValueError, ZeroDivisionError):
        return None


def rule_of(language: str) -> PluralRule | None:
    try:
        return parse_rule(get_plural(language.replace("-", "_")).plural_forms) if language else None
    except (UnknownLocaleError, ValueError):
        return rule_of(language.rpartition("-")[0])
