"""The tokenizer of a decoder-only model, whose source is a whole prompt, with no end token."""

from collections.abc import Mapping
from dataclasses import replace

from pydantic import BaseModel, Field, NonNegativeInt

from engine.files.versions import FORMAT_VERSION
from engine.text.scripts import SET_SOLID
from engine.text.tokens import Tokens
from engine.tokenizers.base import Tokenizer
from engine.tokenizers.tokenizer_json import JSON_TOKENIZER, LINE_BREAK, JsonVocabulary, as_text

PROMPTING_FILE = "prompting.json"
_CLOSING_MARKS = tuple(".,;:!?)]}%")


class Prompting(BaseModel, frozen=True):
    """What `tokenizer.json` doesn't say."""

    format_version: int = FORMAT_VERSION
    end_ids: tuple[NonNegativeInt, ...] = Field(min_length=1)
    turn: tuple[str, str] | None = None  # what a chat model reads before and after the user's words


class CausalTokenizer(Tokenizer):
    """White space is kept as it was typed, since such a model reads it."""

    source: JsonVocabulary
    target: JsonVocabulary

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.files = dict(files)
        prompting = Prompting.model_validate_json(files[PROMPTING_FILE])
        self.source = JsonVocabulary(files[JSON_TOKENIZER], prompting.end_ids[0])
        self.target = self.source
        self._opening = self.source.frame()[0]
        self._line_end_ids = tuple(i for i, piece in enumerate(self.target.pieces) if piece.endswith(LINE_BREAK))
        self._turn = prompting.turn and tuple(map(self.source.with_controls, prompting.turn))
        # Of several end tokens, an answer ends with the one that ends a turn.
        closing = self.source.encode_between("", "", self._turn[1]).ids if self._turn else ()
        self.source.end_id = next((i for i in closing if i in prompting.end_ids), self.source.end_id)

    @classmethod
    def of(cls, pieces: bytes, prompting: Prompting) -> "CausalTokenizer":
        return cls({JSON_TOKENIZER: pieces, PROMPTING_FILE: prompting.model_dump_json().encode()})

    @property
    def spaces_first_word(self) -> bool:
        return self.source.spaces_first_word or not self._last_read[-1:].isspace()

    @property
    def line_end_ids(self) -> tuple[int, ...]:
        return self._line_end_ids if self.template.is_answered_in_a_line else ()

    def encode_plain(self, text: str) -> Tokens:
        """With neither a prompt nor a chat template."""
        return self._between(self._opening, self.source.encode(text), ())

    def encode_source(self, text: str, prompt: str = "") -> Tokens:
        before, after = map(as_text, self.template.around(text))
        after += self.source.with_controls(self.template.closing)
        if turn := self._turn_in_use:  # the chat template has its own opening
            return self.source.encode_between(turn[0] + before, text, after + turn[1])
        opening = () if self.template.wrapping == "bare" else self._opening
        return self._between(opening, self.source.encode_between(before, text, after), ())

    def encode_target(self, text: str) -> Tokens:
        is_apart = text and not (SET_SOLID.match(text) or text.startswith((" ", *_CLOSING_MARKS)))
        space = " " if is_apart and self.spaces_first_word and not self.target.spaces_first_word else ""
        end = self.target.ids.get(LINE_BREAK, self.target.end_id) if self.line_end_ids else self.target.end_id
        return self._between((), self.target.encode_between(space, text, ""), (end,))

    @property
    def _last_read(self) -> str:
        """What follows the user's text in a prompt."""
        turn = self._turn_in_use
        return self.template.around("")[1] + self.template.closing + (turn[1] if turn else "")

    @property
    def _turn_in_use(self) -> tuple[str, ...] | None:
        return self._turn if self.template.wrapping == "chat" else None

    def _between(self, opening: tuple[int, ...], inner: Tokens, closing: tuple[int, ...]) -> Tokens:
        ids = (*opening, *inner.ids, *closing)
        spans = (*[None] * len(opening), *inner.spans, *[None] * len(closing))
        return replace(inner, ids=ids, pieces=tuple(self.source.pieces[i] for i in ids), spans=spans)
