"""Placeholders (Crego et al. 2016): words that a model tends to copy, in the place of what must not change."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Literal, get_args

import regex

from engine.text.spans import Span

# In the order in which they are tried. The first reads a variable as what it stands for, where its spelling tells.
# Large models copy codes; small ones only names that they have often seen.
PlaceholderStyle = Literal["natural", "code", "name", "number"]
STYLES: tuple[PlaceholderStyle, ...] = get_args(PlaceholderStyle)
_Kind = Literal["code", "name", "number", "count", "one", "link"]
_WORDS: dict[_Kind, Sequence[str]] = {
    "name": ("Tom", "Boston", "Jack", "Berlin", "Paris", "Jim", "Peter", "Chicago", "Osaka"),
    "number": tuple(map(str, range(7391, 2100, -173))),
    "count": ("27", "38", "46", "59", "67", "78", "86", "97"),  # plural in every language, unlike 21 in Russian
    "one": ("1",),
    "link": ("www.abc.com", "www.xyz.org"),
}
_CODE = regex.compile(r"X\d+")
_VARIABLE = r"[$%{{(]++\s*+(?:[\w.]*[_.]|[a-z]+(?=(?-i:[A-Z])))?(?:{})\s*+[)}}%]*+s?"
_MEANINGS: dict[_Kind, regex.Pattern[str]] = {
    "count": regex.compile(
        r"%(?:\d+\$|\(\w+\))?[-+#0']?\d*(?:\.\d+)?(?:ll?|z)?[diuf]|\{(?:#|\w+, ?number[^{}]*|\w*:,?(?:d|n|\.\df))\}|"
        + _VARIABLE.format(r"n|count|num|number|total|amount|quantity|num_?\w+|(?:second|minute|hour|day|week|year)s"),
        regex.IGNORECASE,
    ),
    "name": regex.compile(
        r"(?i)(?!.*(?:file|dir|folder|app|host))" + _VARIABLE.format("user|username|name|author|sender")
    ),
    "link": regex.compile("(?i)" + _VARIABLE.format("url|link|website|domain")),
}
# English words around any variable that show it to be a count: "{0} files were", "You have %s new messages".
_COUNTED = regex.compile(
    r"(?<!\b(?:[Tt]he|[Aa]ll|[Yy]our|[Tt]hese) )\S++(?: [a-z]+)? [a-z]+[^\Ws]s (?:were|have|ago|left|found|selected)\b"
    r"|(?<=\b(?:have|has|[Ff]ound) )\S++ (?:new|more|unread|other) [a-z]+s\b"
)
# After a count, English words that show it to be 1: "%d new file", "%d user has".
_SINGULAR = regex.compile(
    r"(?: (?!(?:of|to|and|or|in|for|are|were|have)\b)[a-z]*[a-rt-z]\b){1,3}(?: (?:is|was|has)\b|\W*$)"
)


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

    @property
    def is_code(self) -> bool:
        """Any other word may be translated or spelled out, and can then not be found again."""
        return bool(_CODE.fullmatch(self.word))

    def places_in(self, text: str) -> list[Span]:
        """Where the model wrote it, however spaced or cased."""
        if self.is_code:
            pattern = rf"[XХ]{self.word[1:]}(?!\d)|(?<!\p{{L}})[XХ][ -]{self.word[1:]}(?!\d)"  # also in Cyrillic
        elif self.word.isdigit():
            separator = r"[\s.,]?" * (len(self.word) > 3)
            pattern = rf"(?<!\d){self.word[0]}{separator}{self.word[1:]}(?!\d)"
        else:
            pattern = rf"(?<!\p{{Latin}}){regex.escape(self.word)}(?=s?(?!\p{{Latin}}))"
        return [found.span() for found in regex.finditer(pattern, text, regex.IGNORECASE)]


def placeholder_words(style: PlaceholderStyle, sentence: str, spans: Iterable[Span]) -> Iterator[str]:
    """One for each span, and none that the sentence has itself."""
    own = {f"X{digits}" for digits in regex.findall(r"[Xx][ -]?(\d+)", sentence)}
    solid = regex.sub(r"[\s.,]", "", sentence.casefold())
    codes = (code for number in count(1) if (code := f"X{number}") not in own)
    supplies = {kind: iter(words) for kind, words in _WORDS.items()}
    for span in spans:
        kind = _kind_of(style, sentence, span)
        words = chain(supplies.get(kind, ()), supplies["count"] if kind == "one" else ())
        yield next((word for word in words if word.casefold().replace(".", "") not in solid), None) or next(codes)


def _kind_of(style: PlaceholderStyle, sentence: str, span: Span) -> _Kind:
    meaning = next((kind for kind, pattern in _MEANINGS.items() if pattern.fullmatch(sentence, *span)), None)
    if meaning is None and sentence[span[0]] in "%{<$" and " " not in sentence[slice(*span)]:
        meaning = "count" if _COUNTED.match(sentence, span[0]) else None
    if style != "natural":
        return "count" if meaning == "count" and style == "code" else style
    return "one" if meaning == "count" and _SINGULAR.match(sentence, span[1]) else meaning or "code"


def stray_codes(text: str, sentence: str) -> list[Span]:
    """Codes that a model made up, after the pattern of those that it read."""
    return [found.span() for found in regex.finditer(r" ?\bX\d+\b", text) if found[0].strip() not in sentence]
