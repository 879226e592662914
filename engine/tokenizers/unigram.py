"""A SentencePiece model from T5's `tokenizer.json`, the only vocabulary that `transformers` 5 saves."""

import base64
import re
import struct
from typing import Any

from engine.tokenizers.tokenizer import END, PAD, UNKNOWN

# The types of piece, as sentencepiece_model.proto numbers them.
_NORMAL = 1
_CONTROL = 3
_PIECE_TYPES = {UNKNOWN: 2, END: _CONTROL, PAD: _CONTROL, "<s>": _CONTROL}
SENTINEL = re.compile(r"<extra_id_\d+>")  # of pre-training


def sentencepiece_model(document: dict[str, Any]) -> bytes:
    """Of a Unigram model without byte fallback."""
    model = document["model"]
    normaliser = document.get("normalizer") or {}
    pieces = b"".join(
        _piece(piece, score)
        for piece, score in model["vocab"]
        if not SENTINEL.fullmatch(piece)  # spiece.model lacks them too
    )
    steps = normaliser.get("normalizers", [normaliser])
    rules = next(filter(None, (step.get("precompiled_charsmap") for step in steps)), "")
    return pieces + _normaliser(base64.b64decode(rules))


def with_controls(model: bytes, pattern: re.Pattern[str]) -> bytes:
    """The SentencePiece `model`, in which no text is read as a piece that matches `pattern` and states its type."""
    text_and_score = b"(" + pattern.pattern.encode() + rb"\x15.{4}\x18)"  # the fields of `_piece`, up to the type
    return re.sub(text_and_score + b".", lambda found: found[1] + _varint(_CONTROL), model, flags=re.DOTALL)


def _piece(text: str, score: float) -> bytes:
    """An entry of ModelProto.pieces: its text, score and type."""
    return _field(1, _field(1, text.encode()) + _field(2, float(score)) + _field(3, _PIECE_TYPES.get(text, _NORMAL)))


def _normaliser(rules: bytes) -> bytes:
    """ModelProto.normalizer_spec, with `rules` as its precompiled_charsmap."""
    return _field(3, _field(2, rules))


def _field(number: int, value: bytes | int | float) -> bytes:
    """One field in the Protocol Buffers wire format."""
    if isinstance(value, bytes):
        return _varint(number << 3 | 2) + _varint(len(value)) + value
    if isinstance(value, float):
        return _varint(number << 3 | 5) + struct.pack("<f", value)
    return _varint(number << 3) + _varint(value)


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)
