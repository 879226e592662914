"""What the Python around the search costs a news sentence. On a GPU, that is nearly all of a file's time.

python benchmarks/host.py ../shared/data/wmt14/en-de.en [--model NAME] [--lines N] [--profile WAY]

The model's passes are recorded once and then replayed, so what is timed is all the rest, on one thread: splitting,
preprocessing, postprocessing, the checks with their arithmetic on attention, and the output's text. Each round starts
with empty caches. The lines are the file's last.
"""

import argparse
import cProfile
import pstats
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import torch

from engine import SearchOptions, Translator
from engine.files.text_files import read_lines
from engine.inspection import links
from engine.system.runtime import tune_process
from engine.translation import pipeline

ROUNDS = 5


@contextmanager
def replayed() -> Iterator[None]:
    """Each search and each pass for attention runs once, and is then answered from a table."""
    search_batches, cross_weights = pipeline.search_batches, links.cross_weights
    searches: dict[object, object] = {}
    passes: dict[object, object] = {}

    def search(model, inputs, options, on_step):
        key = tuple((each.source, each.prefix) for each in inputs), options
        if key not in searches:
            searches[key] = list(search_batches(model, inputs, options, on_step))
        yield from searches[key]

    def attend(model, source, target, layers, on_layer):
        key = source.numpy().tobytes(), target.numpy().tobytes(), tuple(layers)
        if key not in passes:
            passes[key] = cross_weights(model, source, target, layers, on_layer)
        return passes[key]

    with patch.object(pipeline, "search_batches", search), patch.object(links, "cross_weights", attend):
        yield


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
    parser.add_argument("--lines", type=int, default=200)
    parser.add_argument("--profile", choices=("default", "raw", "page"), help="print where that way's time goes")
    arguments = parser.parse_args()
    tune_process()
    lines = list(read_lines(arguments.file))[-arguments.lines :]
    translator = Translator(arguments.model, "de", device="cpu", precision="int8")
    raw = translator.into("de", raw=True)
    ways: dict[str, Callable[[], None]] = {
        "default": lambda: as_file(translator, lines),
        "raw": lambda: as_file(raw, lines),
        "page": lambda: as_page(translator, lines),
    }
    with replayed():
        for name in [arguments.profile] if arguments.profile else ways:
            torch.set_num_threads(1)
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
                    ways[name]()
                pstats.Stats(profile).strip_dirs().sort_stats("cumulative").print_stats(90)


if __name__ == "__main__":
    main()
