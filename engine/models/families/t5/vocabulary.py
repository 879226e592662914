"""T5's vocabulary: spiece.model, unless tokenizer.json holds tokens that were added later."""

import json
import re
from pathlib import Path

from engine.files.versions import read_json
from engine.models.foreign import Json, added_tokens
from engine.system.errors import ModelError
from engine.tokenizers.json_tokenizer import Framing, JsonTokenizer, json_files
from engine.tokenizers.json_vocabulary import JSON_TOKENIZER
from engine.tokenizers.tokenizer import END, PAD, SOURCE_MODEL, UNKNOWN, WORD_START, Tokenizer
from engine.tokenizers.unigram import SENTINEL, sentencepiece_model, with_controls

_PIECES = "spiece.model"
FILES = (_PIECES, JSON_TOKENIZER)
# MADLAD-400 asks for a language with <2de> or <2zh_Hant>. Its other tags, such as <2translate>, name none.
_TAG = re.compile(r"<2\w+>")
_LANGUAGE_TAG = re.compile(rb"<2([a-z]{2,3}(?:_[A-Z][A-Za-z]{1,3})*)>")


def language_prompts(folder: Path) -> dict[str, str]:
    """The tag of each target language, if the vocabulary has such tags. Both files spell them out."""
    path = next((folder / name for name in reversed(FILES) if (folder / name).is_file()), None)
    languages = sorted({code.decode() for code in _LANGUAGE_TAG.findall(path.read_bytes())}) if path else []
    added = _added(folder) if languages else set()
    # Only an added token is cut out of the text before its first word is marked.
    return {each: f"<2{each}>" if f"<2{each}>" in added else f"{WORD_START}<2{each}>" for each in languages}


def read_tokenizer(folder: Path) -> Tokenizer:
    has_additions = bool(_added(folder))
    if (folder / _PIECES).is_file() and not has_additions:
        return _from_pieces((folder / _PIECES).read_bytes())
    if not (folder / JSON_TOKENIZER).is_file():
        raise ModelError(f"{folder} has no {_PIECES}, the model's vocabulary.")
    document = read_json(folder / JSON_TOKENIZER, ModelError)
    if not has_additions and document["model"]["type"] == "Unigram" and not document["model"].get("byte_fallback"):
        return _from_pieces(sentencepiece_model(document))
    return JsonTokenizer(
        json_files(folder, Framing()) | {JSON_TOKENIZER: json.dumps(_tags_as_controls(document)).encode()}
    )


def _added(folder: Path) -> set[str]:
    """The added tokens, but for those that every T5 has."""
    tokens = added_tokens(folder) if (folder / JSON_TOKENIZER).is_file() else {}
    return {token for token in tokens if token not in (PAD, END, UNKNOWN, "<s>") and not SENTINEL.search(token)}


def _from_pieces(model: bytes) -> Tokenizer:
    return Tokenizer({SOURCE_MODEL: with_controls(model, _TAG)})


def _tags_as_controls(document: Json) -> Json:
    """So that a typed tag stays text."""
    added = {token["content"]: token for token in document.get("added_tokens") or []}
    plain = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False}
    for i, entry in enumerate(document["model"]["vocab"]):
        if _TAG.fullmatch(entry[0]):
            added.setdefault(entry[0], {"id": i, "content": entry[0], **plain})
    tokens = [token | {"special": True} if _TAG.fullmatch(name) else token for name, token in added.items()]
    return document | {"added_tokens": tokens}
