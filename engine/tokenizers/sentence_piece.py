"""SentencePiece (Kudo and Richardson, 2018): the vocabularies of our own models, T5 and Marian."""

import json
from collections.abc import Mapping, Sequence
from itertools import repeat
from pathlib import Path

from sentencepiece import SentencePieceProcessor

from engine.system.errors import ModelError
from engine.text.scripts import encodable
from engine.text.tokens import Tokens, is_byte_piece, without_tokens
from engine.tokenizers.base import END, PAD, UNKNOWN, WORD_START, Tokenizer, Vocabulary, visible_spans

SOURCE_MODEL = "source.spm"
TARGET_MODEL = "target.spm"
SOURCE_IDS = "vocab.json"
TARGET_IDS = "target_vocab.json"
CONTROL_IDS = "control_ids.json"
TOKENIZER_FILES = (SOURCE_MODEL, TARGET_MODEL, SOURCE_IDS, TARGET_IDS, CONTROL_IDS)
# SentencePiece would read a typed "▁" as a space. This noncharacter stands in for it, byte for byte.
_STAND_IN = "\ufdd0"


class SentencePieceVocabulary(Vocabulary):
    """Marian numbers its pieces in a JSON table, not as SentencePiece does."""

    def __init__(self, model: bytes, id_table: bytes | None, control_table: bytes | None = None) -> None:
        self._splitter = SentencePieceProcessor(model_proto=model)
        own = self._splitter.id_to_piece(list(range(len(self._splitter))))
        if id_table is None:
            self.ids = {piece: i for i, piece in enumerate(own)}
            if "<s>" not in self.ids:  # MADLAD-400 pads with that, and has no embedding to spare
                self.ids.setdefault(PAD, len(own))
        else:
            self.ids = json.loads(id_table)
        self.controls = json.loads(control_table or "{}")
        self.ids |= self.controls
        self.pieces = [UNKNOWN] * (max(self.ids.values()) + 1)
        for piece, i in self.ids.items():
            self.pieces[i] = piece
        self.end_id = self.ids[END]
        self.unknown_id = self.ids[UNKNOWN]
        self._has_bytes = self._splitter.is_byte(self._splitter.piece_to_id("<0xE2>"))
        self._unreadable_ids = {self.unknown_id, *(i for piece, i in self.ids.items() if is_byte_piece(piece))}
        self._renumbered = id_table is not None

    def encode(self, text: str) -> Tokens:
        escaped = encodable(text.replace(WORD_START, _STAND_IN) if self._has_bytes else text)
        found = self._splitter.encode(escaped, return_type="offset_mapping")
        pieces = found["pieces"]
        offsets = found["offsets"]
        # A substitute is three byte pieces, of which the last has its span. Put the typed character's bytes back.
        for last, (start, end) in enumerate(offsets) if WORD_START in text else ():
            if escaped[start:end] == _STAND_IN and text[start:end] != _STAND_IN:
                pieces[last - 2 : last + 1] = [f"<0x{byte:02X}>" for byte in WORD_START.encode()]
        ids = tuple(map(self.ids.get, pieces, repeat(self.unknown_id)))
        spans = visible_spans(text, pieces, offsets)
        shown = tuple([self.pieces[i] for i in ids])
        if self._unreadable_ids.isdisjoint(ids):
            return Tokens(text, ids, shown, tuple(spans))
        unread = (span for i, span in zip(ids, spans, strict=True) if i in self._unreadable_ids)
        return Tokens(text, ids, shown, tuple(spans), tuple(dict.fromkeys(unread)))

    def encode_many(self, texts: list[str]) -> list[list[int]]:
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
        spelled = [END if piece in self.controls else piece for piece in pieces] if self.controls else pieces
        found = self._splitter.decode(spelled, return_type="offset_mapping")
        text = found["text"]
        if not self._has_bytes:  # a piece of the other language comes back as it is spelled
            text = text.replace(WORD_START, " ")
        spans = visible_spans(text, pieces, found["offsets"])
        marked = [None if piece == END else span for piece, span in zip(spelled, spans, strict=True)]
        return Tokens(text, tuple(ids), tuple(pieces), tuple(marked))


class SentencePieceTokenizer(Tokenizer):
    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.files = dict(files)
        self.source = SentencePieceVocabulary(files[SOURCE_MODEL], files.get(SOURCE_IDS), files.get(CONTROL_IDS))
        self.target = self.source
        if TARGET_MODEL in files:
            self.target = SentencePieceVocabulary(files[TARGET_MODEL], files.get(TARGET_IDS, files.get(SOURCE_IDS)))


def load_tokenizer(folder: Path) -> Tokenizer:
    files = {name: (folder / name).read_bytes() for name in TOKENIZER_FILES if (folder / name).is_file()}
    if SOURCE_MODEL not in files:
        raise ModelError(f"{folder} has no {SOURCE_MODEL}, the model's vocabulary.")
    return SentencePieceTokenizer(files)
