"""A model of any family beside `transformers` in float32.

    python benchmarks/families.py ../shared/data/wmt14 [MODEL]... [--to LANGUAGE]

Beam 4, two threads, sentences of newstest2014. Both engines read the same ids and write exactly 20 tokens. They take
turns in one process.
"""

import argparse
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
import transformers
from measuring import newstest, seconds_of

from engine import SearchOptions, Translator
from engine.search.options import Rules
from engine.store.locate import locate
from engine.system.runtime import tune_process

BEAM = 4
TOKENS = 20
MODELS = "distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"


def peer_of(translator: Translator, folder: Path) -> Callable[[list[str]], None]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    config = translator.card.config
    kind = transformers.AutoModelForCausalLM if config.decoder_only else transformers.AutoModelForSeq2SeqLM
    model = kind.from_pretrained(folder, dtype=torch.float32).eval()
    (forced,) = translator.direction.tokenizer.frame.forced_opening or (None,)
    model.generation_config = transformers.GenerationConfig(
        num_beams=BEAM,
        min_new_tokens=TOKENS,
        max_new_tokens=TOKENS,
        forced_bos_token_id=forced,
        decoder_start_token_id=config.start_id,
        eos_token_id=config.end_id,
        pad_token_id=config.pad_id,
    )
    padded = partial(
        torch.nn.utils.rnn.pad_sequence, batch_first=True, padding_side="left" if config.decoder_only else "right"
    )

    def write(sentences: list[str]) -> None:
        rows = [torch.tensor(translator.direction.encode_source(sentence).ids) for sentence in sentences]
        model.generate(
            padded(rows, padding_value=config.pad_id), attention_mask=padded(list(map(torch.ones_like, rows)))
        )

    return write


def speed(folder: Path, to: str | None, precision: str, sentences: list[str], alone: int) -> str:
    translator = Translator(folder, to, device="cpu", threads=2, precision=precision, raw=True)
    options = SearchOptions(BEAM, rules=Rules(min_length=TOKENS + 1, max_length=TOKENS))

    def ours(texts: list[str]) -> None:
        translator.model.clear()
        for each in translator.translate_lines(texts, options, split=False):
            assert len(each.sentences[0].candidates[0].tokens) == TOKENS

    engines = ours, peer_of(translator, folder)
    turns = [[seconds_of(write, [text]) for write in engines] for text in ("It warms up.", *sentences[:alone])]
    one, theirs = map(statistics.median, zip(*turns[1:], strict=True))
    batch, their_batch = (seconds_of(write, sentences) for write in engines)
    return f"{1000 * one:,.0f} | {theirs / one:.1f} | {len(sentences) / batch:.1f} | {their_batch / batch:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wmt14", type=Path)
    parser.add_argument("models", nargs="*", metavar="MODEL", default=MODELS, help="hub names or their folders")
    parser.add_argument("--to", help="for a model with several target languages")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--alone", type=int, default=3, help="how many sentences are timed one at a time")
    parser.add_argument("--batch", type=int, default=8)
    arguments = parser.parse_args()
    tune_process()
    sentences, _ = newstest(arguments.wmt14, part=slice(0, 15 * arguments.batch, 15))
    print("| model | one sentence, ms | times as fast | a batch, sentences a second | times as fast |")
    for model in arguments.models:
        figures = speed(locate(model), arguments.to, arguments.precision, sentences, arguments.alone)
        print(f"| {model} | {figures}", flush=True)


if __name__ == "__main__":
    main()
