"""How many of a glossary's terms t5-small uses, and what that does to BLEU.

python benchmarks/terms.py ../shared/data [own] [merged] [--tuning]

The method was tuned on the first 290 rows of Dinu et al.'s Wiktionary set. This measures on the other 291.
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sacrebleu import corpus_bleu

from engine import Glossary, Translator
from engine.files.text_files import read_lines
from engine.system.runtime import tune_process

MODEL = "google-t5/t5-small"
LANGUAGES = "en", "de"
TUNING_ROWS = 290


class Row(NamedTuple):
    source: str
    reference: str
    terms: list[tuple[str, str]]

    @property
    def glossary(self) -> Glossary:
        return Glossary(self.terms, LANGUAGES)


def read_rows(folder: Path) -> list[Row]:
    lines = (line.split("\t") for line in read_lines(folder / "terms" / "wiktionary.tsv"))
    return [Row(cells[0], cells[1], list(zip(cells[2::2], cells[3::2], strict=True))) for cells in lines]


def translated(translator: Translator, rows: Sequence[Row]) -> list[str]:
    return [each.text for each in translator.translate_lines([row.source for row in rows], split=False, check=False)]


def report(name: str, rows: Sequence[Row], texts: Sequence[str], merged: Glossary | None = None) -> None:
    """A term counts as spelled by a plain search for its target, which doesn't rely on Beamscope's forms."""
    counts: Counter[str] = Counter()
    for row, text in zip(rows, texts, strict=True):
        marks = (merged or row.glossary).marks(row.source, text)
        counts["places"] += len(marks)
        counts["filled"] += sum(not mark.is_fault for mark in marks)
        for term in row.terms:
            counts["terms"] += 1
            counts["any form"] += any(not mark.is_fault for mark in Glossary([term], LANGUAGES).marks(row.source, text))
            counts["as spelled"] += term[1].lower() in text.lower()
    bleu = corpus_bleu(texts, [[row.reference for row in rows]]).score
    used = ", ".join(f"{key} {counts[key]} ({counts[key] / counts['terms']:.1%})" for key in ("any form", "as spelled"))
    places = f"{counts['filled']} of {counts['places']} places in the sources"
    print(f"{name}: BLEU {bleu:.2f}; of the rows' {counts['terms']} terms, {used}; {places}", flush=True)


def own(translator: Translator, rows: Sequence[Row]) -> None:
    report("no glossary", rows, translated(translator, rows))
    texts = [translated(translator.into("de", glossary=row.glossary), [row])[0] for row in rows]
    report("each row's own terms", rows, texts)
    for row, text in zip(rows, texts, strict=True):
        for _, target in row.terms:
            if target.lower() not in text.lower():
                print(f"  “{target}” isn't spelled so in: {text}")


def merged(translator: Translator, rows: Sequence[Row]) -> None:
    glossary = Glossary((term for row in rows for term in row.terms), LANGUAGES)
    report("no glossary", rows, translated(translator, rows), glossary)
    report(f"all {len(glossary)} terms", rows, translated(translator.into("de", glossary=glossary), rows), glossary)


def main() -> None:
    parts = {"own": own, "merged": merged}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", help="own, merged or both")
    parser.add_argument("--tuning", action="store_true", help="measure on the rows that were tuned on")
    arguments = parser.parse_args()
    tune_process()
    rows = read_rows(arguments.folder)
    translator = Translator(MODEL, "de")
    print(f"{MODEL}, {translator.model.precision}", flush=True)
    for name in arguments.parts or parts:
        parts[name](translator, rows[:TUNING_ROWS] if arguments.tuning else rows[TUNING_ROWS:])


if __name__ == "__main__":
    main()
