"""Learning one lossless BPE vocabulary for both languages."""

import io
from collections.abc import Sequence

from sentencepiece import SentencePieceTrainer

from engine.system.errors import SettingError
from engine.tokenizers.tokenizer import SOURCE_MODEL, Tokenizer

_FIXED_PIECES = 256 + 3  # every byte; the end, unknown and pad tokens


def learn_vocabulary(sentences: Sequence[str], size: int) -> Tokenizer:
    """At most `size` pieces: fewer, if the text has too little to merge. Pad is the last id."""
    characters: set[str] = {" "}
    for sentence in sentences:
        characters.update(sentence)
    # Where an alphabet would crowd out the merges, its rarest characters are spelled in bytes.
    coverage = 1.0 if len(characters) < (size - _FIXED_PIECES) / 2 else 0.9995
    model = io.BytesIO()
    try:
        SentencePieceTrainer.train(
            sentence_iterator=iter(sentences),
            model_writer=model,
            model_type="bpe",
            vocab_size=max(size - 1, 1),  # the tokenizer adds pad
            hard_vocab_limit=False,
            character_coverage=coverage,
            byte_fallback=True,
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            max_sentence_length=1 << 16,
            eos_id=0,
            unk_id=1,
            bos_id=-1,
            minloglevel=2,
        )
    except (RuntimeError, ValueError) as cause:
        least = len(characters) + _FIXED_PIECES
        if size >= least:
            raise
        raise SettingError(f"vocab_size {size} can't hold this corpus's alphabet. Use {least} or more.") from cause
    return Tokenizer({SOURCE_MODEL: model.getvalue()})
