"""How a language writes numbers, magnitudes, months and times of day. It comes from CLDR, through Babel and ICU."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

import regex

if TYPE_CHECKING:
    from babel import Locale

SPACES = " \u00a0\u202f\u2009"
_ANYWHERE = f"{SPACES}'’"  # group digits in every language, and are never a decimal mark
_CARDINALS = "numbering", "cardinal", "cardinal-masculine", "cardinal-feminine", "cardinal-neuter"
_ORDINALS = "ordinal", "ordinal-masculine", "ordinal-feminine"
_HOURS = {"am": range(12), "morning": range(13), "pm": range(12, 24), "afternoon": range(12, 20)}
_HOURS |= {"evening": range(16, 24), "noon": range(12, 13), "midnight": range(1)}
_NIGHT = *range(18, 24), *range(6)

# What CLDR lacks. A magnitude with a question mark may also be something else, as "m" is.
_MAGNITUDES = {
    "en": "bn:1e9 mn:1e6 tn:1e12 dozen:12? decade:10? century:100? centuries:100? lakh:1e5 crore:1e7",
    "de": "mill:1e6 dutzend:12? jahrzehnt:10?",
    "fr": "mds:1e9 douzaine:12? décennie:10?",
    "zh": "成:10? 兆:1e12",
    "ja": "割:10?",
    "th": "ทศวรรษ:10?",
}
_PERIODS = {"zh": {"晚": "evening", "早": "morning"}, "ja": {"夜": "night", "夕方": "evening", "朝": "morning"}}
_LOOSE_WORDS = {
    "en": """once:1 single:1 twice:2 both:2 double:2 pair:2 couple:2 twin:2 two:2 duo:2 trio:3 triple:3 treble:3 nil:0
        half:0.5,1,2,6,30,50 quarter:1,3,4,15,25 fortnight:2,14 week:7 noon:12 midday:12 midnight:0,12,24
        doubled:2 doubling:2 tripled:3 teen:10 teenage:10 teenager:10""",
    "de": "ein:1 beide:2 doppel:2 dritt:3 halb:0.5,1,2,30,50 hälfte:0.5,1,2,50 viertel:1,4,15,25 mitternacht:0,12",
    "fr": "double:2 demi:0.5,1,2,30 moitié:0.5,1,2,50 tiers:3 quart:1,4,15,25 second:2 midi:12 minuit:0,12",
    "es": "primer:1 tercer:3 ambos:2 ambas:2 doble:2 medi:0.5,1,2,30 mitad:0.5,1,2,50",
    "zh": "两:2 兩:2 双:2 半:0.5,1,2,6,30,50 首:1 头:1 零:0",
    "ja": "半:0.5,1,2,6,30,50 両:2 初:1 ゼロ:0",
    "th": "ครึ่ง:0.5,1,2,6,30,50 แรก:1 เดียว:1 คู่:2",
}
# What is added to a year of each era.
ERAS = {"พ.ศ.": -543, "B.E.": -543, "明治": 1867, "大正": 1911, "民国": 1911, "民國": 1911, "昭和": 1925, "平成": 1988}
ERAS |= {"令和": 2018, "Meiji": 1867, "Showa": 1925, "Heisei": 1988, "Reiwa": 2018}


@dataclass(frozen=True)
class Notation:
    decimal: str
    group: str
    currency_follows: bool

    def value(self, number: str) -> Decimal | None:
        """None if the language wouldn't write it so."""
        whole, mark, fraction = number.partition(self.decimal)
        group = f"[{re.escape(self.group + _ANYWHERE)}]"
        is_whole = whole.isdecimal() or re.fullmatch(rf"(?!0)\d{{1,3}}(?:,\d\d)*(?:{group}\d{{3}})+", whole)
        if not (is_whole or (mark and not whole)) or (mark and not fraction.isdecimal()):
            return None
        return Decimal(f"{digits_of(whole)}.{fraction}")

    def converted(self, number: str, origin: "Notation") -> str:
        """A number that is written the way of `origin`, with the same digits."""
        whole, mark, fraction = number.partition(origin.decimal)
        if not whole.isdecimal():
            whole = f"{int(digits_of(whole) or 0):,}".replace(",", self.group)
        return whole + (self.decimal + fraction if mark else "")


class Magnitude(NamedTuple):
    factor: Decimal
    is_sure: bool


class Lexicon:
    """Its words are in lower case. A language that isn't known has no notation, and no words."""

    def __init__(self, language: str) -> None:
        from babel import Locale, localedata, numbers

        self.language = language
        is_known = bool(language) and localedata.exists(language)
        self.locales = [Locale.parse(each) for each in (language, "zh_Hant")[: is_known + (language == "zh")]]
        self.notation = None
        self.has_24_hours = False
        for locale in self.locales[:1]:
            follows = "¤" in locale.currency_formats["standard"].suffix[0]
            self.notation = Notation(numbers.get_decimal_symbol(locale), numbers.get_group_symbol(locale), follows)
            self.has_24_hours = "H" in locale.time_formats["short"].pattern

    @cached_property
    def cardinals(self) -> dict[str, int]:
        """The words for 0 to 99, and for the hundreds that have one of their own, as "doscientos" is."""
        hundreds = {word: value for word, value in self._spelled(_CARDINALS, range(100, 1000, 100)) if word.isalpha()}
        return hundreds | dict(self._spelled(_CARDINALS, range(100)))

    @cached_property
    def magnitudes(self) -> dict[str, Magnitude]:
        found = {}
        ones = "|".join(word for word, value in self._spelled(_CARDINALS, [1]))
        for word, value in self._spelled(_CARDINALS, (100, 1000)):
            found[re.sub(f"^(?:{ones}|ein) ?", "", word)] = Magnitude(Decimal(value), True)
        for locale in self.locales:
            for power, pattern in _compact_patterns(locale):
                word = re.sub(r"[0'.]", "", pattern).strip().lower()
                if word and pattern.startswith("0"):
                    factor = Decimal(power) / 10 ** (pattern.count("0") - 1)
                    found.setdefault(word, Magnitude(factor, len(word) > 1 or not word.isascii()))
        for word, (size,) in _listed(_MAGNITUDES, self.language):
            found[word] = Magnitude(Decimal(size.rstrip("?")), not size.endswith("?"))
        return {word: magnitude for word, magnitude in found.items() if word}

    @cached_property
    def other_words(self) -> dict[str, frozenset[Decimal]]:
        """Ordinals, and words such as "half", each with the values that a translation may give it."""
        found = {word: frozenset([Decimal(value)]) for word, value in self._spelled(_ORDINALS, range(1, 101))}
        found = {word: values for word, values in found.items() if word not in self.cardinals}
        return found | {word: frozenset(map(Decimal, values)) for word, values in _listed(_LOOSE_WORDS, self.language)}

    @cached_property
    def months(self) -> dict[str, int]:
        """As they are written, since "may" is none."""
        return {
            spelling: number
            for locale in self.locales
            for widths in locale.months.values()
            for number, name in (*widths["wide"].items(), *widths["abbreviated"].items())
            if not name[0].isdecimal()
            for spelling in (name.rstrip("."), name.rstrip(".").title())
        }

    @cached_property
    def periods(self) -> dict[str, frozenset[int]]:
        """The words for parts of the day, each with its hours."""
        tables = (
            each[width]
            for locale in self.locales
            for each in locale.day_periods.values()
            for width in ("wide", "abbreviated")
        )
        named = [(word.lower(), key) for table in tables for key, word in table.items()]
        found: dict[str, frozenset[int]] = {}
        for word, key in (*named, *_PERIODS.get(self.language, {}).items()):
            if not re.fullmatch(r"[ap]\W*m\W*", word):
                found[word] = found.get(word, frozenset()) | frozenset(_HOURS.get(key.rstrip("12"), _NIGHT))
        return found

    @cached_property
    def telling_words(self) -> frozenset[str]:
        """The months, and the numbers from two, as they are typed."""
        numbers = [word for word, value in self.cardinals.items() if value > 1]
        return frozenset((*numbers, *map(str.capitalize, numbers), *self.months))

    @cached_property
    def number_word(self) -> regex.Pattern[str]:
        return _any_of({*self.cardinals, *self.magnitudes, *self.other_words}, regex.IGNORECASE)

    @cached_property
    def magnitude_word(self) -> regex.Pattern[str]:
        return _any_of(self.magnitudes, regex.IGNORECASE)

    @cached_property
    def month_word(self) -> regex.Pattern[str]:
        return _any_of(self.months)

    @cached_property
    def period_word(self) -> regex.Pattern[str]:
        return _any_of(self.periods, regex.IGNORECASE)

    def _spelled(self, rules: Iterable[str], values: Iterable[int]) -> Iterator[tuple[str, int]]:
        from icu4py.messageformat import MessageFormat

        values = list(values)
        for locale in self.locales:
            for rule in rules:  # ICU has its usual rule for one that the language lacks, and English for a language
                spell = MessageFormat(f"{{n,spellout,%spellout-{rule}}}", str(locale)).format
                if self.language == "en" or spell({"n": 3}) not in ("three", "third"):
                    for value in values:
                        word = re.sub("[\u00ad\u200b]", "", spell({"n": value})).lower()
                        yield from ((each, value) for each in dict.fromkeys((word, word.replace("-", " "))))


@cache
def lexicon_of(language: str) -> Lexicon:
    return Lexicon(language)


def digits_of(number: str) -> str:
    """In ASCII, whatever script they are in."""
    return "".join(str(int(character)) for character in number if character.isdecimal())


def _compact_patterns(locale: "Locale") -> Iterator[tuple[str, str]]:
    for length in ("long", "short"):
        for by_power in locale.compact_decimal_formats.get(length, {}).values():
            yield from ((power, pattern.pattern) for power, pattern in by_power.items())


def _listed(table: dict[str, str], language: str) -> Iterator[tuple[str, list[str]]]:
    for item in table.get(language, "").split():
        word, values = item.split(":")
        yield word, values.split(",")


def _any_of(words: Iterable[str], flags: int = 0) -> regex.Pattern[str]:
    """The longest that fits."""
    return regex.compile("|".join(map(regex.escape, sorted(words, key=len, reverse=True))) or "(?!)", flags | regex.V0)
