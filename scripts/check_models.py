"""Compares real models with `transformers` in float32: token ids, attention, greedy text or a mask's words, scores.

    scripts/check-models [PART OF A NAME]...

A model that can't be downloaded is named, and doesn't count as a failure.
"""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import transformers

from engine.store.locate import locate
from engine.system.errors import Unavailable
from tests.engine import small_peers
from tests.engine.comparing import Differences, Told, encoder_differences, translator_differences
from tests.engine.comparing_tasks import decoder_only_differences, summary_differences

Compare = Callable[[Path], Differences]


def translating(*told: str | None, prompt: str = "") -> Compare:
    return partial(translator_differences, told=Told(*told, prompt=prompt), extra_length=12)


def as_mbart(has_json: bool, xlm_r: Path) -> Differences:
    """Random weights. mBART has XLM-R's pieces, so its vocabulary is the real one, in either of its forms."""
    model = (xlm_r / "sentencepiece.bpe.model").read_bytes()
    with tempfile.TemporaryDirectory() as scratch:
        original = transformers.AutoTokenizer.from_pretrained(xlm_r)
        theirs = small_peers.write_mbart(Path(scratch, "theirs"), pieces=small_peers.fairseq_pieces(model))
        tokenizer = transformers.AutoTokenizer.from_pretrained(theirs)
        tokenizer.backend_tokenizer.normalizer = original.backend_tokenizer.normalizer
        tokenizer.save_pretrained(theirs)
        ours = shutil.copytree(theirs, Path(scratch, "ours"))
        if not has_json:
            (ours / "tokenizer.json").unlink()
            (ours / "sentencepiece.bpe.model").write_bytes(model)
        return translator_differences(theirs, Told("en", "de", "en_XX", "de_DE"), own_folder=ours)


# A title, the hub's name, and the comparison.
MODELS: list[tuple[str, str, Compare]] = [
    ("", "google-t5/t5-small", translating(None, "de", prompt="translate English to German: ")),
    ("", "google-t5/t5-base", translating(None, "de", prompt="translate English to German: ")),
    ("", "google/flan-t5-small", translating(None, "de", prompt="translate English to German: ")),
    ("", "google/mt5-small", translating()),
    ("", "Helsinki-NLP/opus-mt-en-de", translating()),
    ("", "facebook/bart-large-cnn", translating()),
    ("", "facebook/m2m100_418M", translating("en", "de", "en", "de")),
    ("", "facebook/nllb-200-distilled-600M", translating("en", "de", "eng_Latn", "deu_Latn")),
    ("random mBART-50, tokenizer.json", "FacebookAI/xlm-roberta-base", partial(as_mbart, True)),
    ("random mBART-50, SentencePiece", "FacebookAI/xlm-roberta-base", partial(as_mbart, False)),
    ("", "distilbert/distilgpt2", decoder_only_differences),
    ("", "HuggingFaceTB/SmolLM2-135M-Instruct", decoder_only_differences),
    ("", "HuggingFaceTB/SmolLM2-1.7B-Instruct", decoder_only_differences),
    ("", "tencent/Hy-MT2-1.8B", decoder_only_differences),
    ("", "xiaomi-research/MiLMMT-46-1B-v1.0", decoder_only_differences),
    ("a summary by t5-small", "google-t5/t5-small", summary_differences),
    ("a summary by bart-large-cnn", "facebook/bart-large-cnn", summary_differences),
    ("", "google-bert/bert-base-uncased", encoder_differences),
    ("", "distilbert/distilbert-base-uncased", encoder_differences),
    ("", "FacebookAI/roberta-base", encoder_differences),
    ("", "FacebookAI/xlm-roberta-base", encoder_differences),
]


def row(name: str, compare: Compare) -> tuple[str, bool]:
    """The table's cells for one model, and whether it passes."""
    try:
        folder = locate(name)
    except Unavailable as error:
        return f"not checked: {error} | | | |", True
    found = compare(folder)
    ids, texts = (f"DIFFER: {each}" if each else "same" for each in (found.ids, found.texts))
    return f"{ids} | {found.attention:.1e} | {texts} | {found.score:.1e} |", found.are_small


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[""])
    parts = parser.parse_args().parts
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    print("| model | token ids | attention, at most | greedy text, or words for a mask | score, at most |")
    failed = []
    for title, name, compare in MODELS:
        title = title or name
        if any(part in title for part in parts):
            figures, passes = row(name, compare)
            print(f"| {title} | {figures}", flush=True)
            failed += [] if passes else [title]
    sys.exit(f"Too far from transformers: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
