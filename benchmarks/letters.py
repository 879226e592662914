"""How many of the letters that t5-small can't write are restored, when they are masked in human translations.

python benchmarks/letters.py ../shared/data/wmt14
"""

import argparse
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path

from huggingface_hub import hf_hub_download
from sentencepiece import SentencePieceProcessor

from engine.files.text_files import read_lines
from engine.translation.postprocess.letters import GAP, Speller

# The rules were made from the lines before this one.
FIRST_HELD_BACK = 2000


@dataclass
class Tally:
    gaps: int = 0
    right: int = 0
    guesses: int = 0
    wrong_but_sure: int = 0


def writable_by(model: str) -> Callable[[str], bool]:
    vocabulary = SentencePieceProcessor(model_file=hf_hub_download(model, "spiece.model"))
    return cache(lambda character: vocabulary.unk_id() not in vocabulary.encode(character))


def mask(reference: str, can_write: Callable[[str], bool]) -> tuple[str, list[str]]:
    """The reference with one gap for each run that can't be written, and those runs."""
    runs = [(is_writable, "".join(run)) for is_writable, run in groupby(reference, can_write)]
    masked = "".join(run if is_writable else GAP for is_writable, run in runs)
    return masked, [run for is_writable, run in runs if not is_writable]


def measure(pairs: Iterable[tuple[str, str]], language: str, can_write: Callable[[str], bool]) -> Tally:
    """Symbols are masked too, but only gaps with a letter in them count."""
    speller = Speller(language, can_write)
    tally = Tally()
    for source, reference in pairs:
        masked, hidden = mask(reference, can_write)
        for filling, letters in zip(speller.fill(masked, source), hidden, strict=True):
            if any(map(str.isalpha, letters)):
                tally.gaps += 1
                tally.right += filling.text == letters
                tally.guesses += filling.is_guess
                tally.wrong_but_sure += filling.text != letters and not filling.is_guess
    return tally


def read_pairs(folder: Path, language: str) -> list[tuple[str, str]]:
    sides = (read_lines(folder / f"en-{language}.{side}") for side in ("en", language))
    return list(zip(*sides, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wmt14", type=Path)
    folder = parser.parse_args().wmt14
    can_write = writable_by("google-t5/t5-small")
    print("| language | lines | masked | restored | marked as guesses | wrong and not marked | seconds |")
    print("|---|---|---|---|---|---|---|")
    for language in ("de", "fr"):
        pairs = read_pairs(folder, language)
        for name, part in (("all", pairs), ("held back", pairs[FIRST_HELD_BACK:])):
            started = time.perf_counter()
            tally = measure(part, language, can_write)
            seconds = time.perf_counter() - started
            print(
                f"| {language} | {name} | {tally.gaps} | {tally.right} ({tally.right / tally.gaps:.1%}) "
                f"| {tally.guesses} | {tally.wrong_but_sure} | {seconds:.2f} |"
            )


if __name__ == "__main__":
    main()
