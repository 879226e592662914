"""The numbers in a source, and what each one is."""

from dataclasses import dataclass
from typing import Literal

import regex

from engine.text.spans import Span
from engine.translation.numbers.notation import SPACES, Notation, notation_of

# A quantity has a value. A label, such as a version or a part number, has only its spelling. A moment is a date or
# a time, whose parts a language may order as it likes. "either" may be a quantity or a label.
Kind = Literal["quantity", "label", "moment", "either"]
_LONGEST = 60  # characters; Python refuses to convert thousands of digits
_MOMENT = (
    r"\d{1,2}(?:[:.]\d\d)?(?=\s?[AaPp]\.?[Mm]\b)|\d{1,2}:\d\d(?::\d\d)?"
    r"|\d{1,4}(?P<mark>[/-])\d{1,2}(?P=mark)\d{1,4}|\d{1,2}\.\d{1,2}\.\d{4}|(?<![\w.])\.\d+"
)
_NUMBER = rf"(?<!\d)(?:(?P<moment>{_MOMENT})(?!\.?\d)|\d++(?:[.,]\d++|(?:[{SPACES[1:]}'’]|GROUP)\d{{3}}(?!\d))*+)"
_PATTERNS = {spaced: regex.compile(_NUMBER.replace("GROUP", " " if spaced else " (?=000)")) for spaced in (False, True)}
_NAMES_A_LABEL = regex.compile(
    r"(?:\b(?:version|release|build|revision|rev|firmware|update|model|part|item|no|number|section|chapter|clause"
    r"|article|paragraph|rule|step|figure|fig|table"
    r"|appendix|page|serial|order|sec|sect|eq|equation|para|ch|art)s?\.?:?\s|[§#]\s?|\p{L}-?)$",
    regex.IGNORECASE | regex.REVERSE,
)
_CURRENCY_CODE = regex.compile(r"\b(?:USD|EUR|GBP|JPY|CNY|CHF|CAD|AUD|INR|Rs)\.?\s?$", regex.REVERSE)
_CAPITALISED = regex.compile(r"\b\p{L}*\p{Lu}[\p{L}+#]*\s$", regex.REVERSE)
_UNIT = regex.compile(
    r"\s?(?:[%°$€£]|(?:per ?cent|[mbt]r?illion|bn|[kcmµ]?[mglVAW]|[kKMGT](?:B|Hz|W|Wh)|Hz|Nm|mAh|dB"
    r"|[hsx]|ms|min|bar|psi|oz|lbs?|ft|mph"
    r"|(?:kilo|centi|milli)?(?:met(?:re|er)|lit(?:re|er)|gram)|mile|inche?|ton(?:ne)?|degree|volt|watt|second"
    r"|minute|hour|day|week|month|year|time|point|cup|pound|dollar|euro)s?\b)"
)
_PART_OF_A_CODE = regex.compile(r"-\p{Lu}(?!\p{Ll})|\p{Lu}+\d")
_LINKS_A_LIST = regex.compile(r",? (?:and|or|to|through) |, | ?[-–/] ?")
_MAY_BE_A_TIME = regex.compile(r"\b(?:at|from|to|until|till|by|before|after|and) [012]?\d\.[0-5]\d$", regex.REVERSE)
_CONTEXT = 24  # characters


@dataclass(frozen=True)
class Number:
    span: Span
    text: str
    kind: Kind


def find_numbers(text: str, language: str) -> list[Number]:
    notation = notation_of(language)
    numbers: list[Number] = []
    for found in _PATTERNS[notation is not None and notation.group in SPACES].finditer(text):
        if len(found[0]) > _LONGEST:
            numbers.append(Number(found.span(), found[0], "label"))
        elif found["moment"]:
            numbers.append(Number(found.span(), found[0], "moment"))
        elif notation and "." not in found[0] and notation.value(found[0]) is None:  # a list: 1,2,3
            parts = regex.finditer(r"\d+", text, pos=found.start(), endpos=found.end())
            numbers += (Number(part.span(), part[0], "quantity") for part in parts)
        else:
            is_listed = bool(numbers) and _continues_labels(text, numbers[-1], found.span())
            numbers.append(
                Number(found.span(), found[0], "label" if is_listed else _kind(text, found.span(), notation))
            )
    return numbers


def _continues_labels(text: str, last: Number, span: Span) -> bool:
    """As the second number does in "versions 2.7 and 3.10"."""
    is_linked = last.kind == "label" and _LINKS_A_LIST.fullmatch(text, last.span[1], span[0])
    return bool(is_linked) and "." in text[slice(*span)] and not _UNIT.match(text, span[1])


def _kind(text: str, span: Span, notation: Notation | None) -> Kind:
    number = text[slice(*span)]
    before = text[max(0, span[0] - _CONTEXT) : span[0]]
    if number.isdecimal():
        return "label" if number.startswith("0") and len(number) > 2 else "quantity"
    if notation is None:
        return "either"
    if notation.value(number) is None or _PART_OF_A_CODE.match(text, span[1]):
        return "label"
    if "." not in number or _CURRENCY_CODE.search(before) or _UNIT.match(text, span[1]):
        return "quantity"
    if _NAMES_A_LABEL.search(before):
        return "label"
    if _MAY_BE_A_TIME.search(before + number):
        return "either"
    if notation.decimal == "." and "," not in number and (name := _CAPITALISED.search(before)):
        # "Python 3.11" is a version, but a sentence's first word has a capital anyway.
        starts_sentence = name[0].istitle() and not any(map(str.isalpha, before[: name.start()]))
        return "either" if starts_sentence else "label"
    return "quantity"
