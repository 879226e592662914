"""Reading a text's numbers as values: amounts with their magnitudes, times, dates, years of an era, and words."""

from collections.abc import Hashable, Iterator
from decimal import Decimal
from typing import Literal, NamedTuple

import regex

from engine.text.scripts import is_unspaced
from engine.text.spans import Span
from engine.translation.numbers.lexicon import ERAS, SPACES, Lexicon, Notation

# A quantity has a value. A label, such as a version or a part number, has only its spelling. "either" may be both.
# A part is one of a date or of a list.
Kind = Literal["quantity", "label", "either", "part", "time", "word"]
# The other side must have it; or must have it unless it has nothing else there, as for the digit of "CO2"; or needn't.
Need = Literal["must", "should", "may"]

_LONGEST = 27  # characters, which a `Decimal` holds exactly. A longer number is a label
_MOST_WORDS = 16  # of one number
_CONTEXT = 24  # characters
_NUMERAL = regex.compile(
    r"(?<!\d)(?:(?P<date>\d{1,4}(?P<mark>[/-])\d{1,2}(?P=mark)\d{1,4}|\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d)(?!\.?\d)"
    rf"|\d{{1,3}}(?:[{SPACES}'’]\d{{3}}(?!\d))++(?:[.,]\d++)?+|(?:(?<![\w.])\.)?\d++(?:[.,]\d++)*+)"
)
_CLOCK = regex.compile(
    r"(?P<hour>\d\d?)(?:(?P<mark>[:.])(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d))?)?(?![.,:]?\d)"
    r"(?:\s?(?:(?P<half>[AaPp])\.?\s?[Mm]\b\.?|(?P<unit>(?:Uhr|h|heures?|uur|o['’]clock)(?!\p{L})|[時时点點](?![間间])|น\.|โมง|นาฬิกา)"
    r"(?:\s?(?P<minute>[0-5]\d|\d(?=\s?分))(?![.,]?\d)|(?P<and_a_half>半))?))?"
)
_DIGITS = regex.compile(r"\d{1,60}")
_ERA = regex.compile(rf"({'|'.join(map(regex.escape, ERAS))})\s?$", regex.REVERSE)
_BEFORE_A_MAGNITUDE = regex.compile(rf"[{SPACES}-]?(?:de |[多余餘]|กว่า)?")
_WITHIN_WORDS = regex.compile(r"[ -]?(?:and |und|et |y |an? |of a )?")
_ENDING = regex.compile(r"(?:e?[sn]|th)?(?!\p{L})")
_NO_AMOUNT = regex.compile(r"(?<=[A-Za-z]|\p{Lu}-)\d\d?(?!\d)|24/7|(?<=24/)7|\d\d\s?世[纪紀]\s?\d0")
_RANGE = regex.compile(r"\W{0,3}(?:\p{L}{1,4}\W{0,2})?")
_DECADE = regex.compile(r"['’]?s\b|er|\s?年代")
_ROMAN = regex.compile(r"(?<![A-Za-z])(?=[IVX])(X{0,3})(IX|IV|V?I{0,3})(?:e|er|ème)?(?![A-Za-z])")
_ROMAN_UNITS = "", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX"
_DIGITS_ALONE = Notation("\0", "\0", False)  # for a language that isn't known
_OWN_MARKS = "٫．", "٬"  # Arabic's and wide ones: decimal, and group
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


class Time(NamedTuple):
    hour: int  # from 0 to 23
    minute: int


class Number(NamedTuple):
    span: Span  # its digits or words
    end: int  # with its magnitude, or what marks it as a time
    text: str
    kind: Kind
    values: frozenset[Hashable]  # all that it may mean: amounts, times, or just a spelling
    need: Need = "must"
    scale: Decimal = Decimal(1)  # of its magnitude

    @property
    def extent(self) -> Span:
        return self.span[0], self.end

    def parts(self) -> list["Number"]:
        """Its runs of digits, since "2013 100", "1,2,3", "24.6." and "21:14" may each be several numbers."""
        runs = list(_DIGITS.finditer(self.text))
        hours = {value.hour for value in self.values if isinstance(value, Time)} if self.kind == "time" else set()
        hours |= {hour - 12 for hour in hours if hour > 12}  # a bare "5" may be "17 Uhr"
        found: list[Number] = []
        for run in runs:
            value = int(run[0])
            span = self.span[0] + run.start(), self.span[0] + run.end()
            years = (1900 + value, 2000 + value) if len(run[0]) == 2 and len(runs) == 3 else ()
            values = frozenset({value, *years, *(() if found else hours)})
            found.append(Number(span, span[1], run[0], "part", values, self.need if value or not hours else "may"))
        return found


def read_digits(text: str, lexicon: Lexicon, is_source: bool) -> list[Number]:
    """Only in a source are labels told from quantities. A translation's number may be either."""
    if lexicon.notation and not text.isascii():
        marks = lexicon.notation.decimal, lexicon.notation.group
        text = text.translate({ord(own): mark for owns, mark in zip(_OWN_MARKS, marks, strict=True) for own in owns})
        text = text.replace("：", ":")
    numbers: list[Number] = []
    position = 0
    while found := _NUMERAL.search(text, position):
        number = Number(found.span(), found.end(), found[0], "label", frozenset([found[0]]))
        if found["date"]:
            numbers += number.parts()
        elif len(found[0]) > _LONGEST:
            numbers.append(number)
        elif time := _time_at(text, found.start(), lexicon):
            numbers.append(number := time)
        else:
            is_listed = is_source and bool(numbers) and _continues_labels(text, numbers[-1], found.span())
            kind = "label" if is_listed else _kind(text, found.span(), lexicon.notation) if is_source else "either"
            number = _amount(text, number._replace(kind=kind), lexicon)
            if numbers and _RANGE.fullmatch(text, numbers[-1].end, found.start()):
                numbers[-1], number = _as_a_range(numbers[-1], number)
            numbers.append(number)
        position = max(number.end, found.end())
    return numbers


def read_words(text: str, lexicon: Lexicon) -> Iterator[Number]:
    """The numbers that aren't in digits. Many such words also mean something else, so few of them are asked for."""
    position = 0
    while found := lexicon.number_word.search(text, position):
        start, position = found.span()
        is_spaced = not is_unspaced(text[start])
        if is_spaced and text[max(0, start - 1) : start].isalpha():
            position = start + 1
            continue
        values, end, _ = _composed(text, start, None, lexicon)
        ending = _ENDING.match(text, max(end, position))
        if lexicon.language == "en" and not ending:  # elsewhere, an inflection or a compound may follow
            continue
        is_whole = is_spaced and ending and not ending[0] and found[0].lower() not in lexicon.magnitudes
        is_plain = is_whole and min(values, default=0) > 1 + (found[0].lower() not in lexicon.cardinals)  # no "second"
        values |= lexicon.other_words.get(found[0].lower(), frozenset())
        position = max(end, position)
        span = start, position
        yield Number(span, position, text[start:position], "word", frozenset(values), "should" if is_plain else "may")
    for month in lexicon.month_word.finditer(text):
        is_in_a_date = any(map(str.isdecimal, text[max(0, month.start() - 3) : month.end() + 3]))
        values = {Decimal(lexicon.months[month[0]])}
        yield Number(
            month.span(), month.end(), month[0], "word", frozenset(values), "should" if is_in_a_date else "may"
        )
    for roman in _ROMAN.finditer(text):
        value = 10 * len(roman[1]) + _ROMAN_UNITS.index(roman[2])
        yield Number(roman.span(), roman.end(), roman[0], "word", frozenset([value]), "may")


def _time_at(text: str, start: int, lexicon: Lexicon) -> Number | None:
    found = _CLOCK.match(text, start)
    if not found or (hour := int(found["hour"])) > 24:
        return None
    half = found["half"] if found["half"] != "a" or lexicon.language != "de" else None  # "um 10 am Montag"
    if not (half or found["unit"] or found["mark"] == ":") or found["second"]:
        return None
    both = {hour % 12, hour % 12 + 12} if 0 < hour <= 12 else {hour % 24}
    end = found.end() if half or found["unit"] else found.end("minute")
    hours = {hour % 24} if lexicon.has_24_hours or found["hour"].startswith("0") else set(both)
    for period in lexicon.period_word.finditer(text, max(0, start - 8 * _CONTEXT), end + 8 * _CONTEXT):
        named = both & lexicon.periods.get(period[0].lower(), frozenset())
        if named and (0 <= start - period.end() <= 1 or 0 <= period.start() - end <= 1):
            hours = named
            break
        hours |= named
    if half and len(both) == 2:
        hours = {hour % 12 + 12 * (half in "Pp")}
    minute = 30 if found["and_a_half"] else int(found["minute"] or 0)
    span = start, max(found.end("hour"), found.end("minute"))
    return Number(span, end, text[slice(*span)], "time", frozenset(Time(each, minute) for each in hours))


def _amount(text: str, number: Number, lexicon: Lexicon) -> Number:
    """With its values, and with the magnitude that follows it."""
    start, end = number.span
    plain = (lexicon.notation or _DIGITS_ALONE).value(number.text)
    if _NO_AMOUNT.match(text, start):
        number = number._replace(need="should")
    if number.kind == "label":
        return number
    amounts, last, scale = _composed(text, end, Decimal(1) if plain is None else plain, lexicon)
    values: set[Hashable] = set() if plain is None else set(amounts)
    if scale == 1 and (number.kind == "either" or plain is None):
        values.add(number.text)
        if (clock := _CLOCK.fullmatch(number.text)) and clock["minute"] and int(clock["hour"]) < 24:
            values |= {Time((int(clock["hour"]) + later) % 24, int(clock["minute"])) for later in (0, 12)}
    if scale == 1 and number.text.isdecimal():
        year = int(number.text)
        if era := _ERA.search(text, max(0, start - _CONTEXT), start):
            values = {year + ERAS[era[1]]}
        elif lexicon.language == "th" and 2400 <= year < 2700:
            values.add(year + ERAS["พ.ศ."])
        elif year % 10 == 0 and (year < 100 or 1900 <= year < 2100) and _DECADE.match(text, end):
            values |= {year % 100, 1900 + year % 100} if year < 2000 else {year % 100}
    return number._replace(end=last, values=frozenset(values), scale=scale)


def _composed(text: str, position: int, first: Decimal | None, lexicon: Lexicon) -> tuple[set[Decimal], int, Decimal]:
    """Goes on from the digits `first`, if any, as in "1億2000万" or "two hundred and five".

    Gives the values that it may have, its end, and its first magnitude's factor.
    """
    groups: list[Decimal] = [] if first is None else [first]  # they add up, and fall in size
    room = Decimal("Infinity") if first is None else Decimal(0)  # what is added next must be less than this
    scale = Decimal(1)
    for _ in range(_MOST_WORDS):
        gap = (_WITHIN_WORDS if first is None else _BEFORE_A_MAGNITUDE).match(text, position)
        at = gap.end() if gap and groups else position
        word = (lexicon.number_word if first is None else lexicon.magnitude_word).match(text, at)
        key = word[0].lower() if word else ""
        magnitude = lexicon.magnitudes.get(key)
        if word and magnitude and (len(key) > 4 or not key.isascii() or _ENDING.match(text, word.end())):
            if len(key) == 1 and key.isascii() and first is None:
                break
            smaller = [each for each in groups if each < magnitude.factor or len(groups) == 1]
            larger = groups[: len(groups) - len(smaller)]
            scaled = [*larger, (sum(smaller) if smaller else Decimal(1)) * magnitude.factor]
            if not magnitude.is_sure:
                return {sum(groups, Decimal(0)), sum(scaled, Decimal(0))}, word.end(), scale
            groups, room, position = scaled, magnitude.factor, word.end()
            scale = scale * magnitude.factor if len(groups) == 1 else scale
        elif word and (value := _addend(key, lexicon)) is not None and value < room and (value or not groups):
            groups.append(value)
            room, position = Decimal(100 if value >= 100 else 0), word.end()
        elif room and position and is_unspaced(text[position - 1]) and (digits := _NUMERAL.match(text, position)):
            rest = lexicon.notation and lexicon.notation.value(digits[0][:_LONGEST])
            if not rest or rest >= room:
                break
            groups.append(rest)
            room, position = Decimal(0), digits.end()
        else:
            break
    return {sum(groups, Decimal(0))} if groups else set(), position, scale


def _addend(word: str, lexicon: Lexicon) -> Decimal | None:
    if word in lexicon.cardinals:
        return Decimal(lexicon.cardinals[word])
    return min(lexicon.other_words.get(word, ()), default=None)


def _as_a_range(first: Number, second: Number) -> tuple[Number, Number]:
    """In "2 to 3 million" the two share a magnitude, and in "2017-18" a century."""
    if first.scale == 1 != second.scale:
        scaled = {value * second.scale for value in first.values if isinstance(value, Decimal)}
        return first._replace(values=first.values | scaled), second
    if (len(first.text), len(second.text)) == (4, 2) and (first.text + second.text).isdecimal():
        return first, second._replace(values=second.values | {int(first.text[:2] + second.text)})
    return first, second


def _continues_labels(text: str, last: Number, span: Span) -> bool:
    """As the second number does in "versions 2.7 and 3.10"."""
    is_linked = last.kind == "label" and _LINKS_A_LIST.fullmatch(text, last.span[1], span[0])
    return bool(is_linked) and "." in text[slice(*span)] and not _UNIT.match(text, span[1])


def _kind(text: str, span: Span, notation: Notation | None) -> Kind:
    """Of a number in a source."""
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
