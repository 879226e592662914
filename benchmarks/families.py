"""Each family's speed beside `transformers` in float32, and the memory that opening it takes.

    python benchmarks/families.py ../shared/data [FAMILY]... [--only speed|memory] [--keep FOLDER]

Speed: beam 4, two threads, sentences of newstest2014. Both engines read the same ids and write exactly 20 tokens,
so random weights cost what trained ones would. They take turns in one process.
Memory: the peak while a model opens and serves one sentence, less the idle process, over its float32 size.
"""

import argparse
import json
import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psutil
from decoding import draw_weights, in_a_process
from measuring import peak_bytes, seconds_of

from engine.files.text_files import read_lines
from engine.store.locate import locate
from engine.system.runtime import tune_process

BEAM = 4
TOKENS = 20
XLM_R = "FacebookAI/xlm-roberta-base"


class Entry(NamedTuple):
    model: str | Callable[[Path, Path], None]  # a hub name, or what writes random weights from the data to a folder
    to: str | None = None


def xlm_r_pieces() -> list[tuple[str, float]]:
    """A real vocabulary of 250,000 pieces: mBART's own, and the size of NLLB's and mT5's."""
    return list(map(tuple, json.loads((locate(XLM_R) / "tokenizer.json").read_bytes())["model"]["vocab"][:-1]))


def draw(config, tokenizer, folder: Path) -> None:
    import torch
    from transformers import AutoModelForSeq2SeqLM

    model = AutoModelForSeq2SeqLM.from_config(config)
    if config.model_type == "mt5":  # the published ones have an output layer of their own
        model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.shared.weight) / 50)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def draw_marian(data: Path, folder: Path) -> None:
    draw_weights(data / "marian" / "opus-mt-en-mg", folder)


def draw_m2m_100(data: Path, folder: Path) -> None:
    from transformers import AutoConfig, AutoTokenizer

    draw(AutoConfig.from_pretrained(data / "m2m100"), AutoTokenizer.from_pretrained(data / "m2m100"), folder)


def draw_nllb(data: Path, folder: Path) -> None:
    from transformers import AutoConfig, MBart50Tokenizer

    config = AutoConfig.from_pretrained(data / "m2m100", vocab_size=256_206)
    pieces = xlm_r_pieces()
    pieces += [(f"▁unused{i}", -20.0) for i in range(config.vocab_size - len(pieces) - 55)]
    draw(config, MBart50Tokenizer(pieces), folder)


def draw_mbart(data: Path, folder: Path) -> None:
    from transformers import MBart50Tokenizer, MBartConfig

    config = MBartConfig(vocab_size=250_054, activation_function="relu", scale_embedding=True, decoder_start_token_id=2)
    draw(config, MBart50Tokenizer(xlm_r_pieces()), folder)


def draw_mt5(data: Path, folder: Path) -> None:
    from transformers import MT5Config, T5Tokenizer

    pieces = [("<pad>", 0.0), ("</s>", 0.0), ("<unk>", 0.0), *xlm_r_pieces()[4:]]
    draw(MT5Config(), T5Tokenizer(pieces, extra_ids=0), folder)


FAMILIES = {
    "t5-small": Entry("google-t5/t5-small", "de"),
    "mt5-small": Entry(draw_mt5),
    "opus-mt": Entry(draw_marian),
    "bart-large-cnn": Entry("facebook/bart-large-cnn"),
    "m2m100_418M": Entry(draw_m2m_100, "de"),
    "nllb-600M": Entry(draw_nllb, "de"),
    "mbart-50": Entry(draw_mbart, "de"),
    "distilgpt2": Entry("distilbert/distilgpt2"),
    "SmolLM2-135M": Entry("HuggingFaceTB/SmolLM2-135M-Instruct"),
    "bert-base": Entry("google-bert/bert-base-uncased"),
    "distilbert": Entry("distilbert/distilbert-base-uncased"),
    "roberta-base": Entry("FacebookAI/roberta-base"),
    "xlm-roberta-base": Entry(XLM_R),
}


def memory(folder: Path, to: str | None, precision: str) -> str:
    from engine import SearchOptions, Translator, inspect

    tune_process()
    Translator(device="cpu", precision=precision).translate("The libraries and the kernels load now.")
    idle = psutil.Process().memory_info().rss
    translator = Translator(folder, to, device="cpu", precision=precision)
    inspect(translator, "The house is small.", options=SearchOptions(BEAM, extra_length=1))
    peak = peak_bytes()
    size = sum(weight.nbytes for weight in translator.decoding.exact.parameters())
    return f"{size / 1e9:.2f} | {(peak - idle) / size:.2f} |"


def peer_of(translator, folder: Path, beam: int) -> Callable[[list[str]], None]:
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    config = translator.card.config
    kind = transformers.AutoModelForCausalLM if config.decoder_only else transformers.AutoModelForSeq2SeqLM
    model = kind.from_pretrained(folder, dtype=torch.float32).eval()
    (forced,) = translator.direction.tokenizer.frame.forced_opening or (None,)
    model.generation_config = transformers.GenerationConfig(
        num_beams=beam,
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


def speed(folder: Path, to: str | None, precision: str, sentences: list[str], alone: int, beam: int) -> str:
    from engine import SearchOptions, Translator
    from engine.search.options import Rules

    tune_process()
    translator = Translator(folder, to, device="cpu", threads=2, precision=precision, raw=True)
    if not translator.card.translates:
        return "| | | |"
    options = SearchOptions(beam, rules=Rules(min_length=TOKENS + 1, max_length=TOKENS))

    def ours(texts: list[str]) -> None:
        translator.model.clear()
        for each in translator.translate_lines(texts, options, split=False):
            assert len(each.sentences[0].candidates[0].tokens) == TOKENS

    engines = ours, peer_of(translator, folder, beam)
    turns = [[seconds_of(write, [text]) for write in engines] for text in ("It warms up.", *sentences[:alone])]
    one, theirs = map(statistics.median, zip(*turns[1:], strict=True))
    batch, their_batch = (seconds_of(write, sentences) for write in engines)
    return f"{1000 * one:,.0f} | {theirs / one:.1f} | {len(sentences) / batch:.1f} | {their_batch / batch:.1f} |"


def folder_of(name: str, data: Path, scratch: Path) -> Path:
    model = FAMILIES[name].model
    if isinstance(model, str):
        return locate(model)
    if not (scratch / name).exists():
        in_a_process(model, data, scratch / name)
    return scratch / name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds wmt14, marian and m2m100")
    parser.add_argument("families", nargs="*", metavar="FAMILY", help=", ".join(FAMILIES))
    parser.add_argument("--only", choices=("speed", "memory"))
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--alone", type=int, default=3, help="how many sentences are timed one at a time")
    parser.add_argument("--beam", type=int, default=BEAM)
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the random models for later runs")
    arguments = parser.parse_args()
    sentences = list(read_lines(arguments.data / "wmt14" / "en-de.en"))[::15][: arguments.batch]
    titles = {
        "speed": "one sentence, ms | times as fast | a batch, sentences a second | times as fast |",
        "memory": "float32 GB | peak over that |",
    }
    parts = [arguments.only] if arguments.only else list(titles)
    print("| model |", *map(titles.get, parts))
    with tempfile.TemporaryDirectory() as temporary:
        for name in arguments.families or FAMILIES:
            model = folder_of(name, arguments.data, arguments.keep or Path(temporary)), FAMILIES[name].to
            jobs = {
                "speed": partial(speed, *model, arguments.precision, sentences, arguments.alone, arguments.beam),
                "memory": partial(memory, *model, arguments.precision),
            }
            print(f"| {name} |", *(in_a_process(jobs[part]) for part in parts), flush=True)


if __name__ == "__main__":
    main()
