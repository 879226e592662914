"""A SentencePiece Unigram model (Kudo, 2018) from T5's `tokenizer.json`, which is all that `transformers` 5 saves."""

import base64
import re
from typing import Any

from engine.tokenizers.base import END, PAD, UNKNOWN

SENTINEL = re.compile(r"<extra_id_\d+>")  # of pre-training
_PIECE_TYPES = {UNKNOWN: "UNKNOWN", END: "CONTROL", PAD: "CONTROL", "<s>": "CONTROL"}


def sentencepiece_model(document: dict[str, Any]) -> bytes:
    """Of a Unigram model without byte fallback."""
    model = _model_proto()
    for piece, score in document["model"]["vocab"]:
        if not SENTINEL.fullmatch(piece):  # spiece.model lacks them too
            model.pieces.add(piece=piece, score=score, type=_PIECE_TYPES.get(piece, "NORMAL"))
    normaliser = document.get("normalizer") or {}
    rules = (step.get("precompiled_charsmap") for step in normaliser.get("normalizers", [normaliser]))
    model.normalizer_spec.precompiled_charsmap = base64.b64decode(next(filter(None, rules), ""))
    return bytes(model.SerializeToString())


def with_controls(stored: bytes, pattern: re.Pattern[str]) -> bytes:
    """The SentencePiece model `stored`, in which no text is read as a piece that matches `pattern`."""
    if not re.search(pattern.pattern.encode(), stored):
        return stored
    model = _model_proto(stored)
    for piece in model.pieces:
        if pattern.fullmatch(piece.piece):
            piece.type = piece.CONTROL
    return bytes(model.SerializeToString())


def _model_proto(stored: bytes = b"") -> Any:
    # Here, since the window imports this module before it is shown.
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
    from sentencepiece import sentencepiece_model_pb2

    try:
        return sentencepiece_model_pb2.ModelProto.FromString(stored)
    except DecodeError as cause:
        raise ValueError(str(cause)) from cause
