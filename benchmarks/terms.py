"""How many of a glossary's terms t5-small uses, what that does to BLEU, and what a large glossary costs.

python benchmarks/terms.py ../shared/data [own] [merged] [checks] [speed] [editing] [--tuning]

The method was tuned on the first 290 rows of Dinu et al.'s Wiktionary set. This measures on the other 291.
"""

import argparse
import random
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sacrebleu import corpus_bleu
from spellchecker import SpellChecker

from engine import Glossary, GlossaryEntry, Translator
from engine.files.text_files import read_lines
from engine.glossary.store import Change, KeptGlossary, Update
from engine.system.progress import quietly
from engine.system.runtime import tune_process
from engine.text.word_lists import word_list

MODEL = "google-t5/t5-small"
LANGUAGES = "en", "de"
TUNING_ROWS = 290
LARGE = 50_000
TIMED_SENTENCES = 30
ROUNDS = 3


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


def checks(translator: Translator, rows: Sequence[Row]) -> None:
    """Each reference has its row's terms, so a `term` check on it is a false alarm."""
    by_text = sum(bool(row.glossary.check(row.source, row.reference)) for row in rows)
    found = (translator.into("de", glossary=row.glossary).check_pairs([row[:2]])[0] for row in rows)
    by_attention = sum(any(check.kind == "term" for check in each) for each in found)
    print(f"references with a term check, of {len(rows)}: {by_text} with no model, {by_attention} with", flush=True)


def large_glossary(sources: Sequence[str]) -> Glossary:
    """Words that the sources lack, and phrases that start with one of theirs, so that look-ups get some way."""
    draw = random.Random(0)
    text = " ".join(sources).lower()
    openings = sorted({word for word in text.split() if word.isalpha()})
    words = sorted(word for word in SpellChecker("en").word_frequency if len(word) > 5 and word[:-2] not in text)
    draw.shuffle(words)
    terms = [f"{draw.choice(openings)} {word}" if draw.random() < 0.5 else word for word in words]
    drawn = Glossary(((term, f"Wort{number}") for number, term in enumerate(terms)), LANGUAGES)
    found = (entry for source in sources for mark in drawn.marks(source, "") for entry in mark.entries)
    return Glossary(drawn.removed(*found).entries[:LARGE], LANGUAGES)  # such as "person", for "people"


def speed(translator: Translator, rows: Sequence[Row]) -> None:
    sources = [row.source for row in rows[:TIMED_SENTENCES]]
    entries = large_glossary(sources).entries
    translated(translator, rows[:TIMED_SENTENCES])  # word lists and kernels are loaded once
    seconds: Counter[str] = Counter()
    for _ in range(ROUNDS):
        began = time.perf_counter()
        glossary = Glossary(entries, LANGUAGES)  # a new one remembers no sentence
        glossary.marks("", "")
        seconds["index"] += time.perf_counter() - began
        turns = [("without", translator), ("with", translator.into("de", glossary=glossary))]
        for source in sources:
            turns.reverse()
            for name, each in turns:
                each.model.clear()
                began = time.perf_counter()
                each.translate(source)
                seconds[name] += time.perf_counter() - began
        assert not any(glossary.marks(source, "") for source in sources)
    each_ms = 1000 * seconds["without"] / ROUNDS / len(sources)
    ratio = seconds["with"] / seconds["without"]
    print(f"{len(entries):,} terms: {ratio:.3f}x of {each_ms:.0f} ms; built in {seconds['index'] / ROUNDS:.2f} s")


def editing(translator: Translator, rows: Sequence[Row]) -> None:
    """What the window does on another thread: from asking until the new glossary can be used."""
    pairs = [(row.source, row.reference) for row in rows]
    with tempfile.TemporaryDirectory() as folder:
        kept = KeptGlossary(Path(folder), LANGUAGES)
        large_glossary([row.source for row in rows[:TIMED_SENTENCES]]).save(kept.path)
        adding = Change(added=(GlossaryEntry("nut", "Mutter"),))
        word_list("de")
        in_use = None
        for name, update in ("opening", Update(kept)), ("adding a term", Update(kept, adding.applied_to)):
            began = time.perf_counter()
            in_use = update.run(in_use, pairs, quietly).glossary
            print(f"{name}, with {len(in_use):,} terms and {len(pairs)} segments: {time.perf_counter() - began:.2f} s")


def main() -> None:
    parts = {"own": own, "merged": merged, "checks": checks, "speed": speed, "editing": editing}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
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
