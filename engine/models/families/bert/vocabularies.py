"""An encoder's vocabulary. The files tell its kind, since some BERTs have XLM-R's, and some RoBERTas BERT's."""

from pathlib import Path

from engine.files.text_files import read_lines
from engine.files.versions import read_json
from engine.models.foreign import added_tokens, tokenizer_settings
from engine.system.errors import ModelError
from engine.tokenizers.byte_pairs import MASK, MERGES, files_in_either_form
from engine.tokenizers.json_tokenizer import Framing
from engine.tokenizers.json_vocabulary import JSON_TOKENIZER
from engine.tokenizers.readers import JsonReader, Reader
from engine.tokenizers.tokenizer import SOURCE_IDS
from engine.tokenizers.wordpiece import SEPARATOR, WordPiece

_PIECES = "vocab.txt"
FILES = (_PIECES, JSON_TOKENIZER, SOURCE_IDS, MERGES)


def read_tokenizer(folder: Path) -> Reader:
    has_json = (folder / JSON_TOKENIZER).is_file()
    if (folder / _PIECES).is_file():
        ids = {piece: i for i, piece in enumerate(read_lines(folder / _PIECES))}
    elif has_json and SEPARATOR in added_tokens(folder):
        ids = read_json(folder / JSON_TOKENIZER, ModelError)["model"]["vocab"]
    elif has_json or (folder / MERGES).is_file():
        return JsonReader(files_in_either_form(folder, Framing(typed=(MASK,))))
    else:
        raise ModelError(f"{folder} has no {_PIECES} or {JSON_TOKENIZER}, the model's vocabulary.")
    settings = tokenizer_settings(folder)
    return WordPiece(
        ids,
        lowercase=settings.get("do_lower_case", True),
        strip_accents=settings.get("strip_accents"),
        split_chinese=settings.get("tokenize_chinese_chars", True),
    )
