"""The three forms in which these models bring their vocabulary.

BART, NLLB and some mBARTs have a tokenizer.json. M2M-100 has a SentencePiece model and a table of ids. Other mBARTs
have the SentencePiece model alone, whose pieces fairseq numbered in a way of its own.
"""

import json
from pathlib import Path

from sentencepiece import SentencePieceProcessor

from engine.files.versions import read_json
from engine.models.families.bart.languages import LANGUAGE_TOKEN, M2M_100, MBART_25, MBART_50
from engine.models.foreign import Json, added_tokens, tokenizer_settings, tokens_added_in
from engine.system.errors import ModelError
from engine.tokenizers.byte_pairs import MASK, MERGES, OPENING, files_in_either_form
from engine.tokenizers.json_tokenizer import Framing, JsonTokenizer
from engine.tokenizers.json_vocabulary import JSON_TOKENIZER
from engine.tokenizers.tokenizer import CONTROL_IDS, END, PAD, SOURCE_IDS, SOURCE_MODEL, UNKNOWN, Tokenizer

_PIECES = "sentencepiece.bpe.model"
FILES = (JSON_TOKENIZER, _PIECES, SOURCE_IDS, MERGES)
_FIRST_TOKENS = (OPENING, PAD, END, UNKNOWN)  # in the place of SentencePiece's own three
_MBART_50_SIZE = 250_054


def language_tokens(settings: Json, folder: Path) -> dict[str, int]:
    """The tokens that name languages, with their ids. `settings` is the config.json."""
    if settings["model_type"] == "bart":
        return {}
    if (folder / JSON_TOKENIZER).is_file():
        return {token: i for token, i in added_tokens(folder).items() if LANGUAGE_TOKEN.fullmatch(token)}
    return _numbered(settings, folder, len(_piece_ids(settings, folder)))


def is_first_mbart(settings: Json, folder: Path) -> bool:
    """The one of 25 languages. mBART-50 has the same network, but frames its texts as M2M-100 does."""
    kind = tokenizer_settings(folder).get("tokenizer_class") or settings.get("tokenizer_class")
    is_fifty = "50" in kind if kind else settings["vocab_size"] == _MBART_50_SIZE
    return settings["model_type"] == "mbart" and not is_fifty


def read_tokenizer(settings: Json, folder: Path) -> Tokenizer:
    if settings["model_type"] == "bart" or (folder / JSON_TOKENIZER).is_file():
        files = files_in_either_form(folder, Framing(opens_targets=settings["model_type"] == "bart"))
        if tokens_added_in(files[JSON_TOKENIZER]).get(MASK, 0) >= settings["vocab_size"]:
            files[JSON_TOKENIZER] = _without_mask(files[JSON_TOKENIZER])
        return JsonTokenizer(files)
    ids = _piece_ids(settings, folder)
    controls = {OPENING: ids[OPENING]} | _numbered(settings, folder, len(ids))
    tables = {SOURCE_IDS: ids, CONTROL_IDS: controls}
    return Tokenizer(
        {SOURCE_MODEL: _pieces(folder)} | {name: json.dumps(each).encode() for name, each in tables.items()}
    )


def _without_mask(content: bytes) -> bytes:
    """Some models, such as bart-large-cnn, lost its embedding in fine-tuning."""
    document = json.loads(content)
    document["added_tokens"] = [token for token in document["added_tokens"] if token["content"] != MASK]
    pieces = document["model"]["vocab"]
    if isinstance(pieces, dict):
        pieces.pop(MASK, None)
    elif pieces[-1][0] == MASK:
        pieces.pop()
    return json.dumps(document).encode()


def _pieces(folder: Path) -> bytes:
    if not (folder / _PIECES).is_file():
        raise ModelError(f"{folder} has neither {JSON_TOKENIZER} nor {_PIECES}, the model's vocabulary.")
    return (folder / _PIECES).read_bytes()


def _piece_ids(settings: Json, folder: Path) -> dict[str, int]:
    if settings["model_type"] == "m2m_100":
        if not (folder / SOURCE_IDS).is_file():
            raise ModelError(f"{folder} has neither {JSON_TOKENIZER} nor {SOURCE_IDS}, the model's vocabulary.")
        return read_json(folder / SOURCE_IDS, ModelError)
    try:
        splitter = SentencePieceProcessor(model_proto=_pieces(folder))
    except RuntimeError as cause:
        raise ModelError(f"The vocabulary in {folder} is damaged ({cause}).") from cause
    own = splitter.id_to_piece(list(range(3, len(splitter))))
    return {piece: i for i, piece in enumerate((*_FIRST_TOKENS, *own))}


def _numbered(settings: Json, folder: Path, first_id: int) -> dict[str, int]:
    """The language tokens, which follow the pieces."""
    if settings["model_type"] == "m2m_100":
        codes = M2M_100[tokenizer_settings(folder).get("language_codes", "m2m100")]
        tokens = [f"__{code}__" for code in codes.split()]
    else:
        tokens = (MBART_25 if is_first_mbart(settings, folder) else MBART_50).split()
    return {token: i for i, token in enumerate(tokens, first_id)}
