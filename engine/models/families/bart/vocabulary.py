"""The vocabularies of BART and its kin, and their language tokens, whose order gives their ids.

BART, NLLB and some mBARTs have a tokenizer.json. M2M-100 has a SentencePiece model and a table of ids. Other mBARTs
have the SentencePiece model alone, whose pieces fairseq numbered in a way of its own.
"""

import json
import re
from pathlib import Path

from sentencepiece import SentencePieceProcessor

from engine.files.versions import read_json
from engine.models.huggingface import Json, added_tokens, tokenizer_settings, tokens_added_in
from engine.system.errors import ModelError
from engine.tokenizers.base import END, PAD, UNKNOWN, Tokenizer
from engine.tokenizers.sentence_piece import CONTROL_IDS, SOURCE_IDS, SOURCE_MODEL, SentencePieceTokenizer
from engine.tokenizers.tokenizer_json import (
    JSON_TOKENIZER,
    MASK,
    MERGES,
    OPENING,
    Framing,
    JsonTokenizer,
    json_files,
)

# As M2M-100, mBART and NLLB spell them: __de__, de_DE, deu_Latn.
LANGUAGE_TOKEN = re.compile(r"__([a-z]{2,3})__|([a-z]{2})_[A-Z]{2}|([a-z]{3}_[A-Z][a-z]{3})")
M2M_100 = {
    "m2m100": (
        "af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl gu ha he hi hr ht hu "
        "hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr ms my ne nl no ns oc or pa pl ps pt "
        "ro ru sd si sk sl so sq sr ss su sv sw ta th tl tn tr uk ur uz vi wo xh yi yo zh zu"
    ),
    "wmt21": "en ha is ja cs ru zh de",
}
MBART_25 = (
    "ar_AR cs_CZ de_DE en_XX es_XX et_EE fi_FI fr_XX gu_IN hi_IN it_IT ja_XX kk_KZ ko_KR lt_LT lv_LV my_MM ne_NP "
    "nl_XX ro_RO ru_RU si_LK tr_TR vi_VN zh_CN"
)
MBART_50 = (
    f"{MBART_25} af_ZA az_AZ bn_IN fa_IR he_IL hr_HR id_ID ka_GE km_KH mk_MK ml_IN mn_MN mr_IN pl_PL ps_AF pt_XX "
    "sv_SE sw_KE ta_IN te_IN th_TH tl_XX uk_UA ur_PK xh_ZA gl_ES sl_SI"
)


def language_of_token(token: str) -> str:
    """NLLB's keep their script, since it has some languages in two. Anything but a language token stays as it is."""
    found = LANGUAGE_TOKEN.fullmatch(token)
    return next(filter(None, found.groups())) if found else token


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
        files = json_files(folder, Framing(opens_targets=settings["model_type"] == "bart"))
        if tokens_added_in(files[JSON_TOKENIZER]).get(MASK, 0) >= settings["vocab_size"]:
            files[JSON_TOKENIZER] = _without_mask(files[JSON_TOKENIZER])
        return JsonTokenizer(files)
    ids = _piece_ids(settings, folder)
    controls = {OPENING: ids[OPENING]} | _numbered(settings, folder, len(ids))
    tables = {SOURCE_IDS: ids, CONTROL_IDS: controls}
    return SentencePieceTokenizer(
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
