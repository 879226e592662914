"""White space, and the scripts that are written without it."""

import re
from functools import lru_cache
from itertools import accumulate

import regex

# Each is the inside of a character class of `regex`.
CHINESE_JAPANESE = r"\p{Han}\p{Hiragana}\p{Katakana}ー"
UNSPACED = rf"{CHINESE_JAPANESE}\p{{Thai}}\p{{Lao}}\p{{Khmer}}\p{{Myanmar}}"  # no space stands between words
SPACED_LETTER = rf"[\p{{L}}\p{{N}}--[{UNSPACED}]]"  # needs `regex.V1`
SET_SOLID = regex.compile(rf"[{CHINESE_JAPANESE}\u3000-\u303f\u30fb\uff00-\uffef]")  # nor between sentences
_UNSPACED = regex.compile(f"[{UNSPACED}]")

# `squeeze` leaves no-break spaces alone: they are part of German and French spelling.
_SPACES = " \t\r\n\v\f\x85\u2028\u2029"
_RUN = re.compile(f"[{_SPACES}]+")
_OTHER_SPACE = regex.compile(r"[\p{Zs}\x1c-\x1f\u2800\u3164\uffa0]")
_SURROGATE = re.compile("[\ud800-\udfff]")


@lru_cache(maxsize=8192)
def is_unspaced(character: str) -> bool:
    return bool(_UNSPACED.match(character))


def word_breaks(text: str) -> set[int]:
    """The places between words, by ICU, which has dictionaries for the scripts without spaces."""
    from icu4py.breakers import WordBreaker

    return set(accumulate(map(len, WordBreaker(encodable(text), "und")), initial=0))


def with_plain_spaces(text: str) -> str:
    """Of the same length, with U+0020 for all that shows as a space within a line: no-break, thin, wide or a filler."""
    return text if text.isascii() and text.isprintable() else _OTHER_SPACE.sub(" ", text)


def encodable(text: str) -> str:
    """Of the same length, without the lone surrogates that a mis-encoded argument or a cut emoji leaves."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def squeeze(text: str) -> str:
    """The text with each run of spaces, tabs and line breaks as one space, and none at the ends."""
    return (text if text.isprintable() and "  " not in text else _RUN.sub(" ", text)).strip()


def squeezed_offsets(text: str) -> list[int]:
    """For each character of `squeeze(text)`, and for its end, the position in `text`."""
    start = len(text) - len(text.lstrip())
    end = len(text.rstrip())
    kept = [i for i in range(start, end) if not (text[i] in _SPACES and text[i - 1] in _SPACES)]
    return [*kept, end]
