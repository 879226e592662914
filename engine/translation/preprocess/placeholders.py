"""Placeholders (Crego et al. 2016): words that a model tends to copy, in the place of what must not change."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Literal, get_args

import regex

from engine.text.spans import Span

# In the order in which they are tried. Large models copy codes; small ones only names that they have often seen.
PlaceholderStyle = Literal["code", "name", "number"]
STYLES: tuple[PlaceholderStyle, ...] = get_args(PlaceholderStyle)
_NAMES = "Tom", "Boston", "Jack", "Berlin", "Paris", "Jim", "Peter", "Chicago", "Osaka"


@dataclass(frozen=True)
class Placeholder:
    word: str
    original: str
    span: Span  # in the typed sentence
    is_exact: bool  # otherwise, the numbers in it are still written the target language's way
    # The original touches a word on that side, so the model was given a space there.
    padded_before: bool = False
    padded_after: bool = False

    @property
    def padded(self) -> str:
        return f"{' ' if self.padded_before else ''}{self.word}{' ' if self.padded_after else ''}"

    def places_in(self, text: str) -> list[Span]:
        """Where the model wrote it, however spaced or cased."""
        if self.word.isalpha():
            pattern = rf"(?<!\p{{Latin}}){self.word}(?=s?(?!\p{{Latin}}))"
        elif self.word.isdigit():
            pattern = rf"(?<!\d){self.word[0]}[\s.,]?{self.word[1:]}(?!\d)"
        else:
            pattern = rf"X{self.word[1:]}(?!\d)|(?<!\p{{Latin}})X[ -]{self.word[1:]}(?!\d)"
        return [found.span() for found in regex.finditer(pattern, text, regex.IGNORECASE)]


def placeholder_words(style: PlaceholderStyle, sentence: str) -> Iterator[str]:
    """An endless supply of placeholders, without those that the sentence has itself."""
    codes = {f"X{digits}" for digits in regex.findall(r"[Xx][ -]?(\d+)", sentence)}
    solid = regex.sub(r"[\s.,]", "", sentence.casefold())
    return (word for word in _words(style) if (word not in codes if word[0] == "X" else word.casefold() not in solid))


def _words(style: PlaceholderStyle) -> Iterator[str]:
    if style == "name":
        yield from _NAMES
    if style == "number":
        yield from map(str, range(7391, 2100, -173))
    yield from (f"X{number}" for number in count(1))
