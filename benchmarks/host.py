"""What the Python around the search costs a news sentence. On a GPU, that is nearly all of a file's time.

python benchmarks/host.py ../shared/data/wmt14/en-de.en [--model NAME] [--lines N] [--profile WAY]

What a GPU does is recorded once on the CPU and then replayed: the search, the pass for attention, and the mixing of its
heads. What is timed is all the rest, on one thread: splitting, preprocessing, postprocessing, the checks and the
output's text. The last row leaves the mixing on the host, as a CPU does. Each round starts with empty caches.
"""

import argparse
import cProfile
import pstats
import time
from collections.abc import Callable
from pathlib import Path

import torch

from engine import SearchOptions, Translator
from engine.files.text_files import read_lines
from engine.inspection import links
from engine.system.runtime import tune_process
from engine.translation import pipeline

ROUNDS = 5


def replayed(function: Callable, key: Callable) -> Callable:
    """It runs once for each key, and is then answered from a table."""
    known = {}

    def replay(*arguments):
        own = key(*arguments)
        if own not in known:
            known[own] = function(*arguments)
        return known[own]

    return replay


def replay_the_device() -> None:
    search_batches = pipeline.search_batches
    search = replayed(
        lambda *arguments: list(search_batches(*arguments)),
        lambda model, inputs, options, on_step: (tuple((each.source, each.prefix) for each in inputs), options),
    )
    pipeline.search_batches = lambda *arguments: (batch for batch in search(*arguments))
    links._attention = replayed(
        links._attention, lambda model, *pair: tuple(each.numpy().tobytes() for each in pair[:2])
    )
    links._mixed = replayed(links._mixed, lambda cross, *_: id(cross))


def as_file(translator: Translator, lines: list[str]) -> None:
    """All that `translate` asks of each line."""
    for each in translator.translate_lines(lines):
        each.warnings(), each.checks(), each.text


def as_page(translator: Translator, lines: list[str]) -> None:
    """As the window drafts a pasted page, and then checks it."""
    found = list(translator.translate_lines(lines, SearchOptions(n_best=4), split=False, check=False))
    translator.check([(sentence, sentence.chosen) for each in found for sentence in each.sentences])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--lines", type=int, default=150)
    parser.add_argument(
        "--profile", choices=("file", "raw", "page", "file-on-cpu"), help="print where that way's time goes"
    )
    arguments = parser.parse_args()
    tune_process()
    lines = list(read_lines(arguments.file))[-arguments.lines :]
    translator = Translator(arguments.model, "de", device="cpu", precision="int8")
    raw = translator.into("de", raw=True)
    ways: dict[str, Callable[[], None]] = {
        "file": lambda: as_file(translator, lines),
        "raw": lambda: as_file(raw, lines),
        "page": lambda: as_page(translator, lines),
        "file-on-cpu": lambda: as_file(translator, lines),
    }
    replay_the_device()
    torch.set_num_threads(1)
    for name in [arguments.profile] if arguments.profile else ways:
        links._pools_on_host = lambda _, on_host=name == "file-on-cpu": on_host
        seconds = []
        for _ in range(1 + ROUNDS):
            translator.model.clear()
            began = time.process_time()
            ways[name]()
            seconds.append(time.process_time() - began)
        print(f"{name}: {1000 * min(seconds[1:]) / len(lines):.3f} ms a line", flush=True)
    if arguments.profile:
        translator.model.clear()
        with cProfile.Profile() as profile:
            ways[arguments.profile]()
        pstats.Stats(profile).strip_dirs().sort_stats("cumulative").print_stats(60)


if __name__ == "__main__":
    main()
