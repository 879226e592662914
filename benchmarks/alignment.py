"""Alignment error rate against gold links, and the choice of a catalogue model's alignment heads.

python benchmarks/alignment.py ../shared/data/hansards
"""

import argparse
import random
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from engine import Translator, inspect
from engine.files.text_files import read_lines
from engine.inspection.alignment import THRESHOLD, automatic_mixture, link, word_weights
from engine.system.runtime import tune_process
from engine.text.tokens import spaced_words

FOLDS = 5
MOST_HEADS = 4
THRESHOLDS = (0.4, 0.5, 0.6, 0.7)
Links = set[tuple[int, int]]
Heads = list[tuple[int, int]]


@dataclass
class Pair:
    weights: np.ndarray
    sure: Links
    possible: Links

    def links(self, heads: Heads, threshold: float) -> Links:
        return set(link(np.mean([self.weights[head] for head in heads], 0), threshold))


def read(folder: Path, translator: Translator, count: int | None) -> list[Pair]:
    pairs = []
    lines = zip(read_lines(folder / "en-fr.txt"), read_lines(folder / "en-fr.gold"), strict=True)
    for line, gold in islice(lines, count):
        attention = inspect(translator, *(side.strip() for side in line.split("|||")))
        words = spaced_words(attention.source), spaced_words(attention.target.tokens)
        found = [(int(i) - 1, int(j) - 1, kind) for i, kind, j in re.findall(r"(\d+)([-p])(\d+)", gold)]
        sure = {(i, j) for i, j, kind in found if kind == "-"}
        possible = {(i, j) for i, j, _ in found}
        pairs.append(Pair(word_weights(attention, *words), sure, possible))
    return pairs


def error_rate(pairs: Sequence[Pair], found: Sequence[Links]) -> float:
    right = sum(len(own & pair.sure) + len(own & pair.possible) for pair, own in zip(pairs, found, strict=True))
    return 100 * (1 - right / (sum(map(len, found)) + sum(len(pair.sure) for pair in pairs)))


def choose(pairs: Sequence[Pair]) -> tuple[Heads, float]:
    """Add the best head while that helps, then pick the threshold."""

    def error(heads: Heads, threshold: float = THRESHOLD) -> float:
        return error_rate(pairs, [pair.links(heads, threshold) for pair in pairs])

    heads: Heads = []
    while len(heads) < MOST_HEADS:
        best = min(([*heads, head] for head in np.ndindex(pairs[0].weights.shape[:2]) if head not in heads), key=error)
        if heads and error(best) >= error(heads):
            break
        heads = best
    return heads, min(THRESHOLDS, key=lambda threshold: error(heads, threshold))


def report(pairs: list[Pair]) -> None:
    # The automatic method's constants were settled on the other half.
    unseen = pairs[1::2]
    automatic = [set(link(automatic_mixture(pair.weights), THRESHOLD)) for pair in unseen]
    print(f"automatic heads, on every second pair: {error_rate(unseen, automatic):.2f}")
    random.Random(0).shuffle(pairs)
    held_out = []
    found = []
    for fold in range(FOLDS):
        chosen = choose([pair for i, pair in enumerate(pairs) if i % FOLDS != fold])
        held_out += pairs[fold::FOLDS]
        found += [pair.links(*chosen) for pair in pairs[fold::FOLDS]]
    print(f"chosen heads, {FOLDS}-fold cross-validated: {error_rate(held_out, found):.2f}")
    print("for the catalogue, chosen on all pairs: heads {}, threshold {}".format(*choose(pairs)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hansards", type=Path)
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--pairs", type=int, help="only the first so many")
    arguments = parser.parse_args()
    tune_process()
    report(read(arguments.hansards, Translator(arguments.model, "fr", precision="float32", raw=True), arguments.pairs))
