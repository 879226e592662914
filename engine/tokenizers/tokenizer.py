"""SentencePiece vocabularies, ours and those of T5 and Marian, with character spans."""

import copy
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from sentencepiece import SentencePieceProcessor

from engine.system.errors import ModelError
from engine.text.scripts import encodable, squeeze, squeezed_offsets
from engine.text.spans import Span, clipped, shifted
from engine.text.template import Template, within
from engine.text.tokens import Tokens, is_byte_piece, without_tokens

END = "</s>"
PAD = "<pad>"
UNKNOWN = "<unk>"
SOURCE_MODEL = "source.spm"
TARGET_MODEL = "target.spm"
SOURCE_IDS = "vocab.json"
TARGET_IDS = "target_vocab.json"
CONTROL_IDS = "control_ids.json"  # tokens that spell no text, such as a language's
TOKENIZER_FILES = (SOURCE_MODEL, TARGET_MODEL, SOURCE_IDS, TARGET_IDS, CONTROL_IDS)
WORD_START = "▁"
# SentencePiece would read a typed "▁" as a space. This noncharacter stands in for it, byte for byte.
_STAND_IN = "\ufdd0"
_LINE_BREAKS = dict.fromkeys(map(ord, "\n\r\v\f\x85\u2028\u2029"), " ")


class Vocabulary:
    """One language's pieces. Marian numbers them in a JSON table, not as SentencePiece does."""

    # Whether a text's first word has the same pieces as it has after a space.
    spaces_first_word = True
    # Whether its model learned to read a rare letter as bytes.
    spells_in_bytes = False

    def __init__(self, model: bytes, id_table: bytes | None, control_table: bytes | None = None) -> None:
        self._splitter = SentencePieceProcessor(model_proto=model)
        own = self._splitter.id_to_piece(list(range(len(self._splitter))))
        if id_table is None:
            self.ids = {piece: i for i, piece in enumerate(own)}
            if "<s>" not in self.ids:  # MADLAD-400 pads with that, and has no embedding to spare
                self.ids.setdefault(PAD, len(own))
        else:
            self.ids = json.loads(id_table)
        self.controls: dict[str, int] = json.loads(control_table or "{}")
        self.ids |= self.controls
        self.pieces = [UNKNOWN] * (max(self.ids.values()) + 1)
        for piece, i in self.ids.items():
            self.pieces[i] = piece
        self.end_id = self.ids[END]
        self.unknown_id = self.ids[UNKNOWN]
        self._has_bytes = self._splitter.is_byte(self._splitter.piece_to_id("<0xE2>"))
        self._renumbered = id_table is not None

    def __len__(self) -> int:
        return len(self.pieces)

    def encode(self, text: str) -> Tokens:
        """The text's own tokens, with no end token."""
        escaped = encodable(text.replace(WORD_START, _STAND_IN) if self._has_bytes else text)
        found = self._splitter.encode(escaped, return_type="offset_mapping")
        pieces = found["pieces"]
        offsets = found["offsets"]
        # A stand-in is three byte pieces, of which the last has its span. Put the typed character's bytes back.
        for last, (start, end) in enumerate(offsets):
            if escaped[start:end] == _STAND_IN and text[start:end] != _STAND_IN:
                pieces[last - 2 : last + 1] = [f"<0x{byte:02X}>" for byte in WORD_START.encode()]
        ids = [self.ids.get(piece, self.unknown_id) for piece in pieces]
        spans = visible_spans(text, pieces, offsets)
        unread = (
            span
            for i, piece, span in zip(ids, pieces, spans, strict=True)
            if i == self.unknown_id or is_byte_piece(piece)
        )
        shown = tuple(self.pieces[i] for i in ids)
        return Tokens(text, tuple(ids), shown, tuple(spans), tuple(dict.fromkeys(unread)))

    def encode_many(self, texts: list[str]) -> list[list[int]]:
        """The ids of `encode`, without the cost of spans."""
        if self._renumbered:
            split = self._splitter.encode(texts, return_type=str)
            return [[self.ids.get(piece, self.unknown_id) for piece in pieces] for pieces in split]
        return [
            list(self.encode(text).ids) if WORD_START in text else ids
            for text, ids in zip(texts, self._splitter.encode(texts), strict=True)
        ]

    def decode(self, ids: Sequence[int]) -> Tokens:
        pieces = [self.pieces[i] for i in ids]
        if not pieces:
            return without_tokens("")
        spelled = [END if piece in self.controls else piece for piece in pieces]
        found = self._splitter.decode(spelled, return_type="offset_mapping")
        text = found["text"]
        if not self._has_bytes:  # a piece of the other language comes back as it is spelled
            text = text.replace(WORD_START, " ")
        spans = visible_spans(text, pieces, found["offsets"])
        marked = (None if piece == END else span for piece, span in zip(spelled, spans, strict=True))
        return Tokens(text, tuple(ids), tuple(pieces), tuple(marked))


def visible_spans(text: str, pieces: Sequence[str], offsets: Sequence[Span]) -> list[Span]:
    """Spans without the space before a word, where each byte of a character covers all of it."""
    spans = []
    for piece, (start, end) in zip(pieces, offsets, strict=True):
        if start == end and is_byte_piece(piece):
            end += 1
        spans.append((end - len(text[start:end].lstrip()), end))
    return spans


class Frame(NamedTuple):
    """The tokens around a text, beside its prompt and its end token."""

    source_opening: tuple[int, ...] = ()
    source_closing: tuple[int, ...] = ()  # after the end token
    target_opening: tuple[int, ...] = ()
    forced_opening: tuple[int, ...] = ()  # `target_opening`, unless the model is left to write that itself


class Tokenizer:
    """Turns sentences into what a translation model reads, and its output back into one line."""

    frame = Frame()
    template = Template()

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.files = dict(files)
        self.source = Vocabulary(files[SOURCE_MODEL], files.get(SOURCE_IDS), files.get(CONTROL_IDS))
        self.target = self.source
        if TARGET_MODEL in files:
            self.target = Vocabulary(files[TARGET_MODEL], files.get(TARGET_IDS, files.get(SOURCE_IDS)))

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
            own = self.source.encode(prompt.strip()).ids
        return (*self.frame.source_opening, *own)

    def encode_source(self, text: str, prompt: str = "") -> Tokens:
        before, after = self.template.around(text)
        whole = _framed(self.source, before + text + after, self.prompt_ids(prompt), self.frame.source_closing)
        return within(whole, text, len(before)) if before or after else whole

    def encode_target(self, text: str) -> Tokens:
        return _framed(self.target, text, self.frame.target_opening)

    def decode(self, ids: Sequence[int]) -> Tokens:
        tokens = self.target.decode(ids)
        text = tokens.text.translate(_LINE_BREAKS)
        lead = len(text) - len(text.lstrip())
        text = text.strip()
        spans = tuple(span and clipped(shifted(span, -lead), len(text)) for span in tokens.spans)
        return Tokens(text, tokens.ids, tokens.pieces, spans)


def load_tokenizer(folder: Path, source_model: str = SOURCE_MODEL) -> Tokenizer:
    """`source_model` is what this folder calls the source's SentencePiece file."""
    paths = {name: folder / name for name in TOKENIZER_FILES} | {SOURCE_MODEL: folder / source_model}
    if not paths[SOURCE_MODEL].is_file():
        raise ModelError(f"{folder} has no {source_model}, the model's vocabulary.")
    return Tokenizer({name: path.read_bytes() for name, path in paths.items() if path.is_file()})


def _framed(vocabulary: Vocabulary, text: str, prompt: tuple[int, ...], closing: tuple[int, ...] = ()) -> Tokens:
    """The text's tokens between `prompt` and the end token, with spans into the text as typed."""
    inner = vocabulary.encode(squeeze(text))
    offsets = squeezed_offsets(text)
    ids = (*prompt, *inner.ids, vocabulary.end_id, *closing)
    spans = [span and (offsets[span[0]], offsets[span[1]]) for span in inner.spans]
    return Tokens(
        text,
        ids,
        tuple(vocabulary.pieces[i] for i in ids),
        (*[None] * len(prompt), *spans, None, *[None] * len(closing)),
        tuple((offsets[start], offsets[end]) for start, end in inner.unreadable),
    )
