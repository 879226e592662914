"""A text as a model sees it: tokens with their character spans, and the words that they spell."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from engine.text.scripts import is_unspaced
from engine.text.spans import Span

Ids = tuple[int, ...]
Prefix = str | Ids  # how a translation must start: text, or token ids; empty for none
_MOST_CHARACTERS_NAMED = 12
_IN_A_NUMBER = re.compile(r"(?<=\d)[.,:]\d")
_MARKS = frozenset('.,;:!?"()[]{}„“”«»…，。！？；：、（）')


@dataclass(frozen=True)
class Tokens:
    text: str
    ids: tuple[int, ...]
    pieces: tuple[str, ...]
    # Code points of `text`. None for what the user didn't write: a task prefix, the end token.
    spans: tuple[Span | None, ...]
    # Characters that the vocabulary has no piece for.
    unreadable: tuple[Span, ...] = ()
    # What the pieces spell, where that is not `text`: a source was prepared, or a translation restored.
    model_text: str | None = None

    def __hash__(self) -> int:
        return hash(self.text)  # which a string remembers

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def labels(self) -> tuple[str, ...]:
        """The pieces as an axis shows them: a byte piece names the character it is part of."""
        return tuple(
            f"{self.text[span[0] : span[1]]}·{piece[3:5]}" if span and is_byte_piece(piece) else piece
            for piece, span in zip(self.pieces, self.spans, strict=True)
        )


def is_byte_piece(piece: str) -> bool:
    return len(piece) == 6 and piece.startswith("<0x") and piece.endswith(">")


def shared_start(first: Sequence[object], second: Sequence[object]) -> int:
    """How many letters or tokens both start with."""
    differences = (place for place, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return next(differences, min(len(first), len(second)))


def moved(tokens: Tokens, text: str, carry: Callable[[Span], Span]) -> Tokens:
    """The same tokens as spans of another text."""
    spans = tuple([span and carry(span) for span in tokens.spans])
    return Tokens(text, tokens.ids, tokens.pieces, spans, tuple(map(carry, tokens.unreadable)), tokens.model_text)


def without_tokens(text: str) -> Tokens:
    """A text that no model reads or writes."""
    return Tokens(text, (), (), ())


def unreadable_warning(texts: Iterable[Tokens]) -> str | None:
    unread = "".join(tokens.text[start:end] for tokens in texts for start, end in tokens.unreadable)
    if not unread:
        return None
    characters = list(dict.fromkeys(unicodedata.normalize("NFC", unread).replace(" ", "")))
    named = [each if each.isprintable() else f"U+{ord(each):04X}" for each in characters[:_MOST_CHARACTERS_NAMED]]
    more = " …" if len(characters) > len(named) else ""
    return f"The model can't read these characters: {' '.join(named)}{more}" if named else None


class Word(NamedTuple):
    span: Span
    tokens: tuple[int, ...]  # positions


def words_of(tokens: Tokens) -> list[Word]:
    """Words as a reader sees them: punctuation stands alone, and so does each piece of a script without spaces."""
    text = tokens.text
    words: list[Word] = []
    own: list[int] = []
    first = last = -1  # the span of the word in hand
    for position, span in enumerate(tokens.spans):
        if span is None:
            continue
        start, end = span
        # The bytes of one character overlap, and a bare word-start mark is empty.
        if start < last or (start == last and (first == last or start == end or _is_within_a_word(text, start))):
            own.append(position)
            last = end if end > last else last
            continue
        if own:
            words.append(tuple.__new__(Word, ((first, last), tuple(own))))  # a third of the constructor's time
        own = [position]
        first, last = span
    return [*words, Word((first, last), tuple(own))] if own else words


def _is_within_a_word(text: str, at: int) -> bool:
    edges = text[at - 1 : at + 1]
    if not _MARKS.isdisjoint(edges):
        return bool(_IN_A_NUMBER.match(text, at - 1) or _IN_A_NUMBER.match(text, at))
    return edges.isascii() or not any(map(is_unspaced, edges))


def spaced_words(tokens: Tokens) -> list[Word]:
    """Exactly the text's space-separated words, as alignment files count them."""
    spans = [found.span() for found in re.finditer(r"\S+", tokens.text)]
    starts = [start for start, _ in spans]
    members = [list[int]() for _ in spans]
    for position, span in enumerate(tokens.spans):
        if span is not None and spans:
            members[max(0, bisect_right(starts, span[0]) - 1)].append(position)
    return [Word(span, tuple(own)) for span, own in zip(spans, members, strict=True)]
