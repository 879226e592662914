"""Truecasing, for text in capitals, which models have seldom seen and translate badly."""

import re
from collections.abc import Callable

import regex

from engine.text.spans import Edit, Span

_WORD = regex.compile(r"(?<![\p{L}\d])\p{L}++(?!\d)")  # with a digit, it is a code
_RUN = regex.compile(r"(?<![\p{L}\d])\p{Lu}{2,}+(?:(?:[,:!]? (?:\d[\d.,]*+ )?|['’-])\p{Lu}++(?![\p{L}\d]))++")
_TWO_CAPITALS = re.compile("[A-Z][A-Z]")
_ALWAYS_IN_CAPITALS = regex.compile(r"(?:I|(?<=THE )(?:US|EU|UN|UK)|(?<=\d ?)[KMG](?:W|B|HZ))\b")  # in English


def is_in_capitals(text: str) -> bool:
    """Up to three letters are more likely an abbreviation."""
    lengths = [len(word) for word in _WORD.findall(text)] if text.isupper() else []
    return sum(lengths) > 3 and max(lengths) > 1


def runs_of_capitals(text: str, is_common_word: Callable[[str], bool]) -> list[Span]:
    """Phrases such as DO NOT OPEN in a sentence that is otherwise lowercase, but no row of abbreviations."""
    runs = []
    for run in _RUN.finditer(text) if not text.isascii() or _TWO_CAPITALS.search(text) else ():
        words = _WORD.findall(run[0])
        common = [word for word in words if len(word) > 1 and is_common_word(word.lower())]
        if len(common) >= max(2, len(words) / 2) and max(map(len, common)) > 2:
            runs.append(run.span())
    return runs


def in_sentence_case(text: str, spans: list[Span], is_abbreviation: Callable[[str], bool]) -> str:
    """Of the same length, with those spans in lowercase. The first letter and abbreviations stay."""
    letters = list(text)
    for start, end in spans:
        for word in _WORD.finditer(text, start, end):
            if not (_ALWAYS_IN_CAPITALS.match(text, word.start()) or is_abbreviation(word[0])):
                lowered = word[0].lower()
                letters[slice(*word.span())] = lowered if len(lowered) == len(word[0]) else word[0]
    if first := regex.search(r"[\p{L}\d\ufffc]", text):
        letters[first.start()] = first[0]
    return "".join(letters)


def uppercase_edits(text: str, span: Span) -> list[Edit]:
    """A letter at a time, so that each token keeps its place. "ß" becomes two."""
    return [
        Edit(*found.span(), found[0].upper()) for found in regex.finditer(r"\p{Ll}", text, pos=span[0], endpos=span[1])
    ]
