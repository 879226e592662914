"""How time and memory grow with the size of a job.

python benchmarks/scaling.py file       `translate`, on a file and on ten times that
python benchmarks/scaling.py corpus     `train`, up to its first step, on 0.45 and 4.5 million generated pairs
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from measuring import peak_bytes

WORDS = 200_000


def generated(count: int, mean_words: int, seed: int) -> Iterator[str]:
    """Sentences of made-up words, whose frequencies follow Zipf's law."""
    random = np.random.default_rng(seed)
    letters = np.array(list("abcdefghiklmnoprstuw"))
    words = np.array(["".join(random.choice(letters, 2 + int(np.log(rank + 1) / 2))) for rank in range(WORDS)], object)
    for start in range(0, count, 10_000):
        lengths = 1 + random.poisson(mean_words - 1, min(10_000, count - start))
        drawn = words[(WORDS ** random.random(lengths.sum())).astype(int) - 1]
        yield from (" ".join(sentence) + ".\n" for sentence in np.split(drawn, lengths.cumsum()[:-1]))


def write(path: Path, lines: Iterator[str]) -> Path:
    with path.open("w") as file:
        file.writelines(lines)
    return path


def beamscope(name: str, *arguments: object) -> float:
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "main", *map(str, arguments)], stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"{arguments} failed"
    seconds = time.perf_counter() - began
    peak = peak_bytes(usage) / 1e9
    print(f"{name}: {seconds:,.1f} s, {peak:.2f} GB at the peak", flush=True)
    return seconds


def file(scratch: Path) -> None:
    def translate(count: int) -> float:
        lines = (f"Tom has {number} dogs.\n" for number in range(count))
        return beamscope(
            f"{count:,} lines", "translate", "--raw", "-i", write(scratch / "in", lines), "-o", scratch / "out"
        )

    start, small, large = map(translate, (1, 3000, 30_000))
    print(f"ten times the file, less the start: {(large - start) / (small - start):.1f} times as long")


def corpus(scratch: Path) -> None:
    def train(count: int) -> float:
        sides = [write(scratch / f"side{seed}", generated(count, 25, seed)) for seed in (1, 2)]
        settings = "--preset", "plain", "--steps", 1, "--set", "vocab_size=37000", "--set", "valid_sources=20"
        corpus = "--corpus", sides[0], "--corpus", sides[1]
        return beamscope(f"{count:,} pairs", "train", "-o", scratch / f"run{count}", *corpus, *settings)

    small, large = map(train, (450_000, 4_500_000))
    print(f"ten times the corpus: {large / small:.1f} times as long")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        {"file": file, "corpus": corpus}[sys.argv[1]](Path(folder))
