"""Beamscope beside CTranslate2. Each has a process of its own, and they take turns.

    python benchmarks/decoding.py ../shared/data/wmt14

Every 15th sentence of newstest2014 English-German, beam 4. "One sentence" is the median over the first 30,
one at a time, and "a file" is all of them.
`--random-weights` takes only the config and tokenizer of `--model`, and forces 30 tokens a sentence.
"""

import argparse
import multiprocessing
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import sacrebleu
from decoding_engines import LOADERS, Setting, Translate
from measuring import in_a_process, newstest, peak_bytes, timed

from engine.store.locate import locate

ENGINES = "ctranslate2:float32", "beamscope:auto", "ctranslate2:int8", "beamscope:int8"
SENTENCES_A_TURN = 5  # short turns share out the machine's drift
_translate: Translate  # in an engine's process


def load(engine: str, setting: Setting) -> None:
    global _translate
    name, precision = engine.split(":")
    _translate = LOADERS[name](setting, precision)
    _translate(["A first sentence warms the caches."])


def translated(sentences: list[str]) -> tuple[float, list[str]]:
    return timed(_translate, sentences)


class Racer:
    def __init__(self, engine: str, setting: Setting) -> None:
        self.name = engine.replace(":", ", ")
        self.process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self.ask(load, engine, setting)
        self.sentence_seconds: list[float] = []
        self.file_seconds: list[float] = []
        self.texts: list[str] = []

    def ask(self, function: Callable, *arguments: object):
        return self.process.submit(function, *arguments).result()


def race(racers: list[Racer], sources: list[str], alone: int, rounds: int) -> None:
    for start in range(0, alone, SENTENCES_A_TURN):
        for racer in racers:
            turn = sources[:alone][start : start + SENTENCES_A_TURN]
            racer.sentence_seconds += [racer.ask(translated, [source])[0] for source in turn]
    for racer in racers * rounds:
        seconds, racer.texts = racer.ask(translated, sources)
        racer.file_seconds.append(seconds)


def report(racers: list[Racer], references: list[str]) -> None:
    print("| engine | one sentence, ms | ratio | a file, sentences a second | ratio | peak GB | BLEU | same text |")
    first = racers[0]
    for racer in racers:
        sentence = statistics.median(racer.sentence_seconds)
        file = statistics.median(racer.file_seconds)
        cells = (
            racer.name,
            f"{1000 * sentence:,.0f}",
            f"{statistics.median(first.sentence_seconds) / sentence:.2f}",
            f"{len(references) / file:.1f}",
            f"{statistics.median(first.file_seconds) / file:.2f}",
            f"{racer.ask(peak_bytes) / 1e9:.2f}",
            f"{sacrebleu.corpus_bleu(racer.texts, [references]).score:.2f}",
            f"{sum(map(str.__eq__, racer.texts, first.texts))}",
        )
        print("|", " | ".join(cells), "|")


def draw_weights(shape: Path, folder: Path) -> None:
    from transformers import MarianConfig, MarianMTModel

    shutil.copytree(shape, folder, copy_function=shutil.copyfile)
    folder.chmod(0o755)
    model = MarianMTModel(MarianConfig.from_pretrained(folder))
    model.final_logits_bias[0, model.config.eos_token_id] = -100  # so that no sentence ends early
    model.save_pretrained(folder)


def prepare(model: str, scratch: Path, random_weights: bool = False) -> Path:
    """A Hugging Face folder, with CTranslate2's conversion beside it. In child processes, to keep this one small."""
    folder = scratch / "model"
    if folder.exists():
        print(f"Using the model that is kept in {scratch}.")
    elif random_weights:
        in_a_process(draw_weights, Path(model), folder)
    elif (locate(model) / "config.json").exists():
        folder.symlink_to(locate(model).resolve())
    else:
        subprocess.run(
            [sys.executable, "-m", "main", "export", "-m", model, "-o", folder], check=True, capture_output=True
        )
    if not (scratch / "converted").exists():
        converter = [sys.executable, "-m", "ctranslate2.converters.transformers"]
        subprocess.run(
            [*converter, "--model", folder, "--output_dir", scratch / "converted"], check=True, capture_output=True
        )
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wmt14", type=Path)
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--random-weights", action="store_true")
    parser.add_argument("--engines", nargs="+", default=ENGINES, help="ratios and same texts are to the first")
    parser.add_argument("--every", type=int, default=15, help="3 gives 1,001 sentences")
    parser.add_argument("--alone", type=int, default=30, help="how many sentences are timed one at a time")
    parser.add_argument("--rounds", type=int, default=1, help="of the file; medians are shown")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--batch", type=int, default=32, help="sentences in a peer's batch")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the converted model for later runs")
    arguments = parser.parse_args()
    sources, references = newstest(arguments.wmt14, part=slice(0, None, arguments.every))
    print(f"{arguments.model}, {len(sources)} sentences, {arguments.threads} threads")
    with tempfile.TemporaryDirectory() as temporary:
        scratch = arguments.keep or Path(temporary)
        scratch.mkdir(parents=True, exist_ok=True)
        folder = prepare(arguments.model, scratch, arguments.random_weights)
        setting = Setting(folder, arguments.threads, arguments.random_weights, arguments.batch)
        racers = [Racer(engine, setting) for engine in arguments.engines]
        race(racers, sources, arguments.alone, arguments.rounds)
        report(racers, references)
        for racer in racers:
            racer.process.shutdown()


if __name__ == "__main__":
    main()
