"""The unit that follows a number, for the few that are often mixed up."""

from typing import NamedTuple

import regex

# Each with its symbols and its names in the languages that t5-small and the starter know.
_UNITS = {
    "mg": r"mg|milligramm?e?s?",
    "g": r"g|gramm?e?s?",
    "kg": r"kg|kilos?|kilogramm?e?s?",
    "mm": r"mm|millim[eè]t(?:er|re)[sn]?",
    "cm": r"cm|[cz]entim[eè]t(?:er|re)[sn]?",
    "m": r"m[eè]t(?:er|re)[sn]?",  # a bare "m" may be a million
    "km": r"km|kilom[eè]t(?:er|re)[sn]?",
    "ml": r"ml|millilit(?:er|re)[sn]?",
    "l": r"lit(?:er|re)[sn]?",
    "square metre": r"qm|m²|quadratmetern?|square met(?:er|re)s?|mètres? carrés?",
    "square foot": r"square f[eo]+t|quadratfuß|pieds? carrés?",
    "foot": r"ft|f[eo]{2}t|fuß|pieds?",
    "inch": r"inch(?:es)?|zoll|pouces?",
    "mile": r"miles?|meilen?|milles",
    "celsius": r"°\s?C",
    "fahrenheit": r"°\s?F",
}
_PATTERNS = {name: regex.compile(rf"[\s-]?(?:{words})(?![\p{{L}}\p{{N}}])", regex.I) for name, words in _UNITS.items()}
_ANY_UNIT = regex.compile("|".join(each.pattern for each in _PATTERNS.values()), regex.I)


class Unit(NamedTuple):
    name: str
    end: int


def unit_at(text: str, position: int) -> Unit | None:
    if not _ANY_UNIT.match(text, position):
        return None
    found = (Unit(name, match.end()) for name, unit in _PATTERNS.items() if (match := unit.match(text, position)))
    return max(found, key=lambda unit: unit.end, default=None)
