"""How much planted junk `--clean` removes from real corpora, and how many of their own pairs.

python benchmarks/cleaning.py ../shared/data [--part 0|1]

The thresholds were chosen on part 0.
"""

import argparse
import random
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from engine.corpora.cleaning import screened
from engine.corpora.reading import CorpusReport, CorpusSpec, read_pairs
from engine.corpora.spec import Pair

CORPORA = {
    "Multi30k, German": ("multi30k/raw/train.en.gz", "multi30k/raw/train.de.gz"),
    "Tatoeba, German": ("tatoeba/en-de.tsv.gz",),
    "Tatoeba, Chinese": ("tatoeba/en-zh.tsv.gz",),
    "Tatoeba, Thai": ("tatoeba/en-th.tsv",),
    "NTREX, Chinese": ("ntrex/news.en.gz", "ntrex/news.zh.gz"),
    "NTREX, Thai": ("ntrex/news.en.gz", "ntrex/news.th.gz"),
    "WMT news, French": ("wmt14/en-fr.en", "wmt14/en-fr.fr"),
}


def read(data: Path, files: Sequence[str]) -> list[Pair]:
    return list(dict.fromkeys(read_pairs(CorpusSpec(files=tuple(data / file for file in files)))))


def planted(pairs: list[Pair], other_language: list[str], chance: random.Random) -> list[tuple[Pair, str]]:
    """Up to 1,000 good pairs and 900 rows of junk, each with its kind. A duplicate comes after its original."""
    chance.shuffle(pairs)
    good = pairs[:1000]

    def garbled(source: str, target: str) -> Pair:
        noise = "".join(chance.choices("qwxzkjv#@%&*^~0123456789  ", k=len(target)))
        return source, noise if target.isascii() else target.encode().decode("latin-1")

    def lopsided(source: str, target: str) -> Pair:
        is_long = len(source) > 50
        return source, target[: len(target) // 5] if is_long else " ".join(each for _, each in chance.sample(good, 5))

    kinds = {
        "copy": lambda source, _: (source, source),
        "swapped": lambda source, target: (target, source),
        "language": lambda source, _: (
            source,
            min(chance.sample(other_language, 20), key=lambda x: abs(len(x) - len(source))),
        ),
        "garbled": garbled,
        "ratio": lopsided,
    }
    count = len(good) * 15 // 100
    rows = [(spoil(*pair), kind) for kind, spoil in kinds.items() for pair in chance.sample(pairs, count)]
    rows += [(pair, "good") for pair in good]
    chance.shuffle(rows)
    return rows + [(pair, "duplicate") for pair in chance.sample(good, count)]


def removed(data: Path, name: str, part: int) -> tuple[Counter[str], Counter[str]]:
    """The rows that are doubted, and all rows, by their kind."""
    other = CORPORA["Multi30k, German"] if "French" in name else ("multi30k/raw/val.en.gz", "multi30k/raw/val.fr.gz")
    other_language = [target for _, target in read(data, other)]
    rows = planted(read(data, CORPORA[name])[part::2], other_language, random.Random(part))
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "corpus.tsv")
        file.write_text("".join(f"{source}\t{target}\n" for (source, target), _ in rows), encoding="utf-8")
        doubts = list(screened(CorpusSpec(files=(file,), header=False, quotes="text"), CorpusReport()))
    kinds = [kind for _, kind in rows]
    return Counter(kind for kind, (_, doubt) in zip(kinds, doubts, strict=True) if doubt), Counter(kinds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", type=int, default=1, choices=(0, 1))
    arguments = parser.parse_args()
    for name in CORPORA:
        found, rows = removed(arguments.data, name, arguments.part)
        junk = (found.total() - found["good"]) / (rows.total() - rows["good"])
        kinds = ", ".join(f"{kind} {found[kind] / rows[kind]:.0%}" for kind in sorted(rows) if kind != "good")
        print(f"{name}: {junk:.1%} of the junk ({kinds}), {found['good'] / rows['good']:.1%} of the good pairs")
    began = time.process_time()
    files = tuple(arguments.data / file for file in CORPORA["Multi30k, German"])
    count = sum(1 for _ in screened(CorpusSpec(files=files), CorpusReport()))
    print(f"{count / (time.process_time() - began):,.0f} pairs a second")


if __name__ == "__main__":
    main()
