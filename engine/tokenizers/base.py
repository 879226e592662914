"""What every tokenizer offers: subword tokens, each with its span of characters."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, Self

from engine.text.scripts import squeeze, squeezed_offsets
from engine.text.spans import Span, clipped, shifted
from engine.text.template import Template, within
from engine.text.tokens import Tokens, is_byte_piece, moved

END = "</s>"
PAD = "<pad>"
UNKNOWN = "<unk>"
WORD_START = "▁"
_LINE_BREAKS = dict.fromkeys(map(ord, "\n\r\v\f\x85\u2028\u2029"), " ")


class Vocabulary(ABC):
    """One language's pieces, spelled as SentencePiece spells them."""

    pieces: list[str]
    ids: dict[str, int]
    controls: dict[str, int]  # tokens that spell no text, such as a language's
    end_id: int
    unknown_id: int
    # Whether a text's first word has the same pieces as it has after a space.
    spaces_first_word = True
    # Whether its model learned to read a rare letter as bytes.
    spells_in_bytes = False

    def __len__(self) -> int:
        return len(self.pieces)

    @abstractmethod
    def encode(self, text: str) -> Tokens:
        """The text's own tokens, with no end token."""

    @abstractmethod
    def encode_many(self, texts: list[str]) -> list[list[int]]:
        """The ids of `encode`, without the cost of spans."""

    @abstractmethod
    def decode(self, ids: Sequence[int]) -> Tokens: ...


def visible_spans(text: str, pieces: Sequence[str], offsets: Sequence[Span]) -> list[Span]:
    """Spans without the space before a word, where each byte of a character covers all of it."""
    return [
        (end - len(text[start:end].lstrip()), end) if start < end else (start, end + is_byte_piece(piece))
        for piece, (start, end) in zip(pieces, offsets, strict=True)
    ]


class Frame(NamedTuple):
    """The tokens around a text, beside its prompt and its end token."""

    source_opening: tuple[int, ...] = ()
    source_closing: tuple[int, ...] = ()  # after the end token
    target_opening: tuple[int, ...] = ()
    forced_opening: tuple[int, ...] = ()  # `target_opening`, unless the model is left to write that itself


class Tokenizer(ABC):
    """Turns sentences into what a translation model reads, and its output back into one line."""

    source: Vocabulary
    target: Vocabulary
    files: dict[str, bytes]  # by their names in a model folder
    frame = Frame()
    template = Template()

    @abstractmethod
    def __init__(self, files: Mapping[str, bytes]) -> None: ...

    def same_vocabulary(self, other: "Tokenizer") -> bool:
        return self.source.pieces == other.source.pieces and self.target.pieces == other.target.pieces

    def between(self, source_token: str | None, target_token: str | None, source_last: bool = False) -> Self:
        """The same vocabularies, for a model that is told its languages by these tokens."""
        other = copy.copy(self)
        if source_token:
            told = (self.source.ids[source_token],)
            opening, closing = ((), told) if source_last else (told, ())
            other.frame = other.frame._replace(source_opening=opening, source_closing=closing)
        if target_token:
            told = (self.target.ids[target_token],)
            other.frame = other.frame._replace(target_opening=told, forced_opening=told)
        return other

    def prompted(self, template: Template) -> Self:
        """The same vocabularies. Each source is put into `template`."""
        other = copy.copy(self)
        other.template = template
        return other

    @property
    def spaces_first_word(self) -> bool:
        """Whether a target's first word has the pieces that it has after a space."""
        return self.target.spaces_first_word

    @property
    def line_end_ids(self) -> tuple[int, ...]:
        """The pieces that end an answer, if its template wants one line."""
        return ()

    def prompt_ids(self, prompt: str) -> tuple[int, ...]:
        """All that comes before a source's text. The prompt is T5's task prefix, or one token such as `>>deu<<`."""
        ids = self.source.ids
        token = prompt.removeprefix(WORD_START)
        if prompt in ids:
            own: tuple[int, ...] = (ids[prompt],)
        elif token in ids:  # MADLAD's tag follows a bare word start
            own = (ids[WORD_START], ids[token])
        else:
            own = _ids_of(self.source, prompt.strip())
        return (*self.frame.source_opening, *own)

    def encode_source(self, text: str, prompt: str = "") -> Tokens:
        before, after = self.template.around(text)
        whole = _framed(self.source, before + text + after, self.prompt_ids(prompt), self.frame.source_closing)
        return within(whole, text, len(before)) if before or after else whole

    def encode_target(self, text: str) -> Tokens:
        return _framed(self.target, text, self.frame.target_opening)

    def decode(self, ids: Sequence[int]) -> Tokens:
        tokens = self.target.decode(ids)
        if tokens.text.isprintable() and tokens.text == tokens.text.strip():
            return tokens
        text = tokens.text.translate(_LINE_BREAKS)
        lead = len(text) - len(text.lstrip())
        text = text.strip()
        spans = tuple(span and clipped(shifted(span, -lead), len(text)) for span in tokens.spans)
        return Tokens(text, tokens.ids, tokens.pieces, spans)


@lru_cache(maxsize=8)
def _ids_of(vocabulary: Vocabulary, text: str) -> tuple[int, ...]:
    return vocabulary.encode(text).ids


def _framed(vocabulary: Vocabulary, text: str, prompt: tuple[int, ...], closing: tuple[int, ...] = ()) -> Tokens:
    """The text's tokens between `prompt` and the end token, with spans into the text as typed."""
    inner = vocabulary.encode(squeeze(text))
    if inner.text != text:
        offsets = squeezed_offsets(text)
        inner = moved(inner, text, lambda span: (offsets[span[0]], offsets[span[1]]))
    ending = vocabulary.end_id, *closing
    piece = vocabulary.pieces.__getitem__
    pieces = *map(piece, prompt), *inner.pieces, *map(piece, ending)
    spans = (None,) * len(prompt) + inner.spans + (None,) * len(ending)
    return Tokens(text, prompt + inner.ids + ending, pieces, spans, inner.unreadable)
