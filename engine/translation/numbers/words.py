"""Numbers and currencies as words. In a language that isn't listed, a number that is spelled out counts as lost."""

from functools import cache

import regex

# How the words for each value start, as cardinals and ordinals.
_VALUES = (*range(21), 30, 40, 50, 60, 70, 80, 90, 100, 1000)
_STEMS = {
    "en": "zero|nil one|first|single|once two|second|twice|both|double three|third four|quarter five|fifth six seven "
    "eight nine|ninth ten eleven twel|dozen thirteen fourteen fifteen sixteen seventeen eighteen nineteen twent thirt "
    "fort fift sixt sevent eight ninet hundred|centur thousand",
    "de": "null ein|erst zwei|beide|doppel drei|dritt vier fünf sechs sieb acht neun zehn elf zwölf|dutzend dreizehn "
    "vierzehn fünfzehn sechzehn siebzehn achtzehn neunzehn zwanzig dreißig vierzig fünfzig sechzig siebzig achtzig "
    "neunzig hundert|einhundert tausend|eintausend",
    "fr": "zéro une?\\b|premi deux|second|double trois|tiers quatr|quart cinq six sept huit neuf|neuv dix onz douz "
    "treiz quatorz quinz seiz dix-sept dix-huit dix-neuv|dix-neuf vingt trent quarant cinquant soixant soixante-dix "
    "quatre-vingt quatre-vingt-dix cent mille|millier",
    "ro": "zero unu?\\b|o\\b|una|prim doi|dou trei patr cinci [șş]ase [șş]apte opt nou zece unspre doispre|douăspre "
    "treispre paispre cincispre [șş]aispre [șş]aptespre optspre nouăspre douăzeci treizeci patruzeci cincizeci "
    "[șş]aizeci [șş]aptezeci optzeci nouăzeci sut mie",
    "es": "cero un[oa]?\\b|primer dos|segund tres|tercer cuatro|cuart cinco|quint seis|sext siete|séptim ocho|octav "
    "nueve|noven diez|décim once doce trece catorce quince dieciséis diecisiete dieciocho diecinueve veint treinta "
    "cuarenta cincuenta sesenta setenta ochenta noventa cien mil\\b",
}
# After a stem, these make it another number: fünfhundert, sixteen, dix-huit.
_GOES_ON = r"(?:e?n|s)?(?:und\p{L}+[zß]ig|hundert|tausend|zehn|[zß]ig|t?een|spre|zeci|[- ](?:hundred|thousand|mille))"
# By the power of ten. A German "Billion" is an English trillion.
_SCALES = {
    "en": {6: r"millions?|m|mn", 9: r"billions?|bn", 12: r"trillions?|tn"},
    "de": {6: r"million\w*|mio|mill", 9: r"milliarde\w*|mrd", 12: r"billion\w*"},
    "fr": {6: r"millions?|m", 9: r"milliards?|mds?", 12: r"billions?"},
    "ro": {6: r"(?:de )?milio\w+", 9: r"(?:de )?miliard\w*", 12: r"(?:de )?trilio\w+"},
}
CURRENCIES = {
    "$": r"(?:US|C|A|NZ|HK)?\$|(?:US-)?d[oó]ll?ar\w*|USD|CAD|AUD|美元|ドル|ดอลลาร์|доллар\w*",
    "€": r"€|euros?|EUR|欧元|ユーロ|ยูโร|евро",
    "£": r"£|pounds?(?: sterling)?|pfund(?: sterling)?|livres?(?: sterling)?"
    r"|lir[eaă](?: sterline)?|libras?|GBP|英镑|ポンド|ปอนด์|фунт\w*",
    "¥": r"[¥￥]|yens?|yuans?|JPY|CNY|RMB|日元|円|元|เยน|หยวน",
    "₹": r"₹|rup[ie]\w+|roupies?|INR",
    "฿": r"฿|bahts?|THB|บาท",
}
# English words that a translation may turn into digits that no list could foresee.
_LOOSE_AMOUNTS = regex.compile(
    r"\b(?:half|decade|fortnight|noon|midnight|quarter|dozen|hundred|thousand|(?<!\d.)[mb]illion"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)t(?:y|ies))",
    regex.IGNORECASE,
)


def has_words(language: str) -> bool:
    return language in _STEMS


def spells(text: str, value: int, language: str) -> bool:
    """Whether the text has a word for the value."""
    return has_words(language) and value in _VALUES and bool(_word_pattern(value, language).search(text))


@cache
def _word_pattern(value: int, language: str) -> regex.Pattern[str]:
    stem = _STEMS[language].split()[_VALUES.index(value)]
    return regex.compile(rf"\b(?:{stem})(?!{_GOES_ON})", regex.IGNORECASE)


def may_spell(text: str, value: int, language: str) -> bool:
    """Whether the text may have the value in words, as far as can be told."""
    if not has_words(language) or spells(text, value, language):
        return True
    if language != "en":
        return any(spells(text, part, language) for part in _VALUES[20:])  # a part of a longer number
    return value == 1 or spells(text, value - 12, language) or bool(_LOOSE_AMOUNTS.search(text))


def scale_at(text: str, position: int, language: str) -> tuple[int, int] | None:
    """The power of ten that a word right after `position` multiplies by, and where that word ends.

    The power is 0 if there is no such word. None if the language's words aren't known.
    """
    if language not in _SCALES:
        return None
    found = _scale_pattern(language).match(text, position)
    return (int(str(found.lastgroup)[1:]), found.end()) if found else (0, position)


@cache
def _scale_pattern(language: str) -> regex.Pattern[str]:
    scales = "|".join(f"(?P<e{power}>{words})" for power, words in _SCALES[language].items())
    return regex.compile(rf"[\s-]?(?:{scales})\b", regex.IGNORECASE)
