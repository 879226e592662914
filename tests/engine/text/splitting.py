"""Paragraphs made by joining the lines of corpora, and a splitter's errors on them.

A line's end counts as a sentence's. Some lines hold several sentences, so not every cut inside a line is wrong.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate, islice
from pathlib import Path

import sentencex

from engine.files.text_files import read_lines
from engine.text.layout import joint
from engine.text.sentences import split_sentences

LINES_A_PARAGRAPH = 5
# Rules were made from the first 2,000 lines of each sample. The rest is held back.
TUNING_LINES = 2000
SAMPLE_LINES = 3000
# Language, file, and the column of a table.
CORPORA = [
    ("en", "wmt14/en-de.en", 0),
    ("de", "wmt14/en-de.de", 0),
    ("fr", "wmt14/en-fr.fr", 0),
    ("en", "tatoeba/en-de.tsv.gz", 0),
    ("de", "tatoeba/en-de.tsv.gz", 1),
    ("zh", "tatoeba/en-zh.tsv.gz", 1),
    ("th", "tatoeba/en-th.tsv", 1),
    ("en", "multi30k/raw/train.en.gz", 0),
    ("de", "multi30k/raw/train.de.gz", 0),
    ("fr", "multi30k/raw/train.fr.gz", 0),
    ("en", "multi30k/tok/train.en.gz", 0),
    ("en", "markup/eurlex.en", 0),
    ("de", "markup/eurlex.de", 0),
    ("fr", "markup/eurlex.fr", 0),
]
Splitter = Callable[[str, str], set[int]]


@dataclass
class Errors:
    missed_ends: int = 0
    cuts_inside: int = 0

    @property
    def total(self) -> int:
        return self.missed_ends + self.cuts_inside


def sample(path: Path, column: int) -> tuple[list[str], list[str]]:
    """The lines to tune on, and those held back."""
    lines = [line.split("\t")[column] for line in read_lines(path) if line.count("\t") >= column]
    lines = [" ".join(re.sub(r"<[^>]*>", "", line).split()) for line in lines]
    if "tatoeba" in path.parts:  # sorted by length, so take some of each length for both parts
        lines = lines[:: max(1, len(lines) // SAMPLE_LINES)]
        lines = lines[0::3] + lines[1::3] + lines[2::3]
    lines = list(islice(filter(None, lines), SAMPLE_LINES))
    cut = len(lines) * TUNING_LINES // SAMPLE_LINES
    return lines[:cut], lines[cut:]


def paragraphs(lines: list[str]) -> Iterator[tuple[str, set[int]]]:
    """Each paragraph, with the ends of all its lines but the last."""
    for first in range(0, len(lines), LINES_A_PARAGRAPH):
        text = ""
        ends = set()
        for line in lines[first : first + LINES_A_PARAGRAPH]:
            ends.add(len(text))
            text += ("" if text.endswith(("。", "！", "？")) else joint(text, line)) + line
        yield text, ends - {0}


def our_ends(text: str, language: str) -> set[int]:
    return {end for _, end in split_sentences(text, language)[:-1]}


def sentencex_ends(text: str, language: str) -> set[int]:
    ends = accumulate(map(len, sentencex.segment(language, text)[:-1]))
    return {len(text[:end].rstrip()) for end in ends}


def count_errors(splitter: Splitter, lines: list[str], language: str) -> Errors:
    errors = Errors()
    for text, ends in paragraphs(lines):
        found = splitter(text, language)
        errors.missed_ends += len(ends - found)
        errors.cuts_inside += len(found - ends)
    return errors
