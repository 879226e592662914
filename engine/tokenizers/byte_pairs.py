"""The byte-level vocabulary of BART and RoBERTa, which older models bring as two files in place of tokenizer.json."""

from pathlib import Path

from engine.tokenizers.json_tokenizer import FRAMING_FILE, Framing, json_files
from engine.tokenizers.json_vocabulary import JSON_TOKENIZER
from engine.tokenizers.tokenizer import END, PAD, SOURCE_IDS, UNKNOWN

OPENING = "<s>"
MASK = "<mask>"
MERGES = "merges.txt"


def files_in_either_form(folder: Path, framing: Framing) -> dict[str, bytes]:
    """What a `JsonTokenizer` is made of, from tokenizer.json or else from the two older files."""
    if (folder / JSON_TOKENIZER).is_file() or not (folder / MERGES).is_file():
        return json_files(folder, framing)
    return {JSON_TOKENIZER: _joined(folder), FRAMING_FILE: framing.model_dump_json().encode()}


def _joined(folder: Path) -> bytes:
    from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers, processors

    try:
        splitter = Tokenizer(models.BPE.from_file(str(folder / SOURCE_IDS), str(folder / MERGES)))
    except Exception as cause:  # the library raises nothing more specific
        raise ValueError(f"{SOURCE_IDS} and {MERGES}: {cause}") from cause
    ids = splitter.get_vocab()
    splitter.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    splitter.decoder = decoders.ByteLevel()
    splitter.post_processor = processors.RobertaProcessing((END, ids[END]), (OPENING, ids[OPENING]), True, False)
    controls = (token for token in (OPENING, PAD, END, UNKNOWN, MASK) if token in ids)
    splitter.add_special_tokens([AddedToken(token, lstrip=token == MASK, special=True) for token in controls])
    return splitter.to_str().encode()
