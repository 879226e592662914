"""How often a pair of inline tags lands on exactly the words that a reference puts it around.

The model is made to write the reference's words, without their tags, and the engine then places the source's tags.

python benchmarks/tags.py ../shared/data/markup
"""

import argparse
import html
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from engine import Translator
from engine.files.text_files import read_lines
from engine.system.runtime import tune_process

SETS = ("glossary", "eurlex")
LANGUAGES = ("de", "fr")
HALVES = {"tuning": slice(0, None, 2), "held-out": slice(1, None, 2)}
_XLIFF_TAG = re.compile(r'(<(?:g|x|bx|ex) id="\d+"/?>|</g>)')
_TAG = re.compile(r"(</?\d+/?>)")


@dataclass
class Score:
    tags: int = 0
    lost: int = 0  # or repeated
    pairs: int = 0
    exact: int = 0
    reworded: int = 0  # pairs that aren't counted, since restoring changed the reference's words


def numbered(line: str, numbers: dict[str, int]) -> str:
    """XLIFF's tags as a document's units spell them. A line and its reference share `numbers`."""
    opened: list[int] = []
    parts = _XLIFF_TAG.split(line)
    for index in range(1, len(parts), 2):
        tag = parts[index]
        if tag == "</g>":
            parts[index] = f"</{opened.pop()}>"
        elif tag.startswith("<g"):
            opened.append(numbers.setdefault(tag, len(numbers) + 1))
            parts[index] = f"<{opened[-1]}>"
        else:
            parts[index] = f"<{numbers.setdefault(tag, len(numbers) + 1)}/>"
    return html.unescape("".join(parts))


def places(text: str) -> tuple[dict[str, int], int]:
    """How many characters stand before each tag, and in the whole text. Spaces don't count."""
    found = {}
    length = 0
    for part in _TAG.split(text):
        if _TAG.fullmatch(part):
            found[part] = length
        else:
            length += len("".join(part.split()))
    return found, length


def forced(translator: Translator, source: str, reference: str) -> str:
    prepared = translator.direction.prepare(source, may_copy=False)
    # This takes the pairs out, and gives lone tags the placeholders that the model would write.
    ids = translator.direction.encode_target(reference, prepared).ids
    return translator.restore(ids, prepared).text


def add(score: Score, source: str, reference: str, ours: str) -> None:
    tags = _TAG.findall(source)
    score.tags += len(tags)
    score.lost += sum(ours.count(tag) != 1 for tag in tags)
    wanted, wanted_length = places(reference)
    found, length = places(ours)
    for number in re.findall(r"<(\d+)>", source):
        if length != wanted_length:
            score.reworded += 1
            continue
        score.pairs += 1
        score.exact += all(found.get(tag) == wanted[tag] for tag in (f"<{number}>", f"</{number}>"))


def tagged_lines(folder: Path, name: str, language: str) -> Iterator[tuple[str, str]]:
    sides = (read_lines(folder / f"{name}.{side}") for side in ("en", language))
    for source, reference in zip(*sides, strict=True):
        if _XLIFF_TAG.search(source):
            numbers: dict[str, int] = {}
            yield numbered(source, numbers), numbered(reference, numbers)


def report(folder: Path, model: str, half: str) -> None:
    translator = Translator(model, LANGUAGES[0])
    print("| set | pairs | exact | not counted | tags | lost |\n|---|---|---|---|---|---|")
    for language in LANGUAGES:
        into = translator.into(language)
        for name in SETS:
            score = Score()
            for source, reference in list(tagged_lines(folder, name, language))[HALVES[half]]:
                add(score, source, reference, forced(into, source, reference))
            exact = f"{score.exact} ({score.exact / score.pairs:.1%})"
            print(f"| {name}, {language} | {score.pairs} | {exact} | {score.reworded} | {score.tags} | {score.lost} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("markup", type=Path)
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--half", choices=HALVES, default="held-out", help="every second line of each set")
    arguments = parser.parse_args()
    tune_process()
    report(arguments.markup, arguments.model, arguments.half)
