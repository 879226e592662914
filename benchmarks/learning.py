"""What a translation memory gains and costs, with t5-small.

python benchmarks/learning.py JOB ../shared/data

tune         the votes' weights, by teacher-forced likelihood on parts that no other job scores
tico         TICO-19, learning in order from an empty memory
news         newstest2014, with all of TICO-19 as the memory
corrections  how often one corrected word is used in other sentences
speed        Tatoeba as the memory
"""

import argparse
import json
import random
import statistics
import tempfile
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import sacrebleu
from learning_sets import (
    CORRECTIONS,
    NEWS_TUNED_ON,
    T5,
    TICO_TUNED_ON,
    correction_cases,
    memory_of,
    news,
    read,
    tatoeba,
    tico,
    translated,
)
from measuring import peak_bytes, seconds_of

import engine
from engine.evaluation.scores import bleu_of, sentence_counts


def bleu(texts, references):
    return sacrebleu.corpus_bleu(texts, [references]).score


class Line(NamedTuple):
    text: str
    is_exact: bool


class Kept:
    """Translations by name, in a file that lets an interrupted job go on."""

    def __init__(self, path):
        self._path = path
        rows = map(json.loads, path.read_text("utf-8").splitlines()) if path.exists() else ()
        self._lines = {(name, place): Line(*line) for name, place, *line in rows}

    def translated(self, name, translator, places, sources_at):
        """`sources_at` yields the sources of the places that it is given."""
        missing = [place for place in places if (name, place) not in self._lines]
        lines = translator.translate_lines(sources_at(missing), split=False, check=False, at_once=32)
        with self._path.open("a", encoding="utf-8") as file:
            for place, line in zip(missing, lines, strict=True):
                self._lines[name, place] = Line(line.text, line.is_from_memory)
                print(json.dumps([name, place, line.text, line.is_from_memory]), file=file, flush=True)
        return [self._lines[name, place] for place in places]


def learning_on_tico(data, kept, every):
    """Every pair is confirmed in its turn, and only the sample is translated."""
    pairs = tico(data)
    scored = range(TICO_TUNED_ON, len(pairs), every)
    translator = engine.Translator(T5, "fr")
    memory = engine.Memory()

    def in_order(places):
        for place, pair in enumerate(pairs):
            if place in places:
                yield pair[0]
            memory.add(*pair, translator.languages)

    alone = kept.translated("tico", translator, scored, partial(sources_at, pairs))
    learned = kept.translated("tico, learning", translator.into("fr", memory=memory), scored, in_order)
    report_gains(alone, learned, [pairs[place][1] for place in scored])
    print(f"{len(pairs) - len(dict(pairs))} of all {len(pairs)} sources repeat an earlier one")


def harm_on_news(data, kept, every):
    pairs = news(data)
    scored = range(NEWS_TUNED_ON, len(pairs), every)
    translator = engine.Translator(T5, "fr")
    learning = translator.into("fr", memory=memory_of(tico(data), translator.languages))
    alone = kept.translated("news", translator, scored, partial(sources_at, pairs))
    learned = kept.translated("news, learning", learning, scored, partial(sources_at, pairs))
    report_gains(alone, learned, [pairs[place][1] for place in scored])


def sources_at(pairs, places):
    return (pairs[place][0] for place in places)


def report_gains(alone, learned, references):
    systems = {
        "no memory": [line.text for line in alone],
        "exact matches alone": [(new if new.is_exact else old).text for old, new in zip(alone, learned, strict=True)],
        "and learning": [line.text for line in learned],
    }
    print(f"{len(references)} sentences, {sum(line.is_exact for line in learned)} exact matches")
    first, *_, last = (sentence_counts(texts, references, "13a") for texts in systems.values())
    samples = np.random.default_rng(0).integers(len(references), size=(1000, len(references)))
    low, high = np.percentile([bleu_of(last[rows]) - bleu_of(first[rows]) for rows in samples], [2.5, 97.5])
    print(f"the gain's 95% interval, by resampling: {low:+.2f} to {high:+.2f} BLEU")
    for name, texts in systems.items():
        print(
            f"{name}: BLEU {bleu(texts, references):.2f}, chrF {sacrebleu.corpus_chrf(texts, [references]).score:.2f}, "
            f"BLEU with straight apostrophes {bleu(straight(texts), straight(references)):.2f}"
        )


def straight(texts):
    return [text.replace("’", "'") for text in texts]


def corrections_used(data):
    pairs = read(tatoeba(data))
    for model in (T5, "starter"):
        translator = engine.Translator(model, "de")
        used = exact = count = 0
        for confirmed, others, wanted in correction_cases(translator, pairs, CORRECTIONS[1::2]):
            learning = translator.into("de", memory=memory_of([confirmed], translator.languages))
            for line, (_, expected) in zip(translated(learning, dict(others)), others, strict=True):
                used += wanted in line.text
                exact += line.text == expected
                count += 1
        print(f"{model}: {used} of {count} sentences use the correction, and {exact} change in nothing else")


def speed(data):
    """The sentences are Tatoeba's own, with their entries deleted, so each has close neighbours and no exact match."""
    languages = "en", "de"
    pairs = engine.read_pairs(engine.CorpusSpec(files=[tatoeba(data)]))
    sources = [source for source, _ in islice(pairs, 0, None, 800)]  # a list of them all would leave room to grow into
    first, *sentences = random.Random(0).sample(sources, 201)
    alone = engine.Translator(T5, "de")
    translated(alone, sentences[100:])
    process = psutil.Process()
    before = process.memory_info().rss
    with tempfile.TemporaryDirectory() as folder, engine.Memory(Path(folder) / "tatoeba.db") as memory:
        print(f"import: {seconds_of(memory.import_corpus, tatoeba(data), languages):.1f} s")
        print(f"{memory.count(languages):,} entries, {memory.path.stat().st_size / 1e6:.0f} MB on disk")
        asked = {first, *sentences}
        memory.delete(*[entry for entry in memory.entries(languages) if entry.source in asked])
        learning = alone.into("de", memory=memory)
        print(f"the index: {seconds_of(memory.matches, first, languages):.1f} s")
        print(f"the first sentence, with the whitening: {seconds_of(learning.translate, first):.1f} s")

        times = {"alone": [], "learning": [], "matches": []}
        for sentence in sentences[:100]:
            for name, translator in (("alone", alone), ("learning", learning)):
                translator.model.clear()
                times[name].append(seconds_of(translator.translate, sentence))
            times["matches"].append(seconds_of(memory.matches, sentence, languages))
        for name, seconds in times.items():
            share = sum(seconds) / sum(times["alone"])
            print(
                f"{name}: mean {1000 * statistics.mean(seconds):.1f} ms, most {1000 * max(seconds):.0f}, {share:.2f}×"
            )
        in_a_file = []
        for translator in (alone, learning):
            translator.model.clear()
            in_a_file.append(seconds_of(translated, translator, sentences[100:]))
        print(f"a file of 100: {in_a_file[0]:.1f} s alone, {in_a_file[1] / in_a_file[0]:.2f}× with the memory")
        peak = peak_bytes()
        grown = process.memory_info().rss - before
        print(f"the process grew by {grown / 1e6:.0f} MB, and at its peak by at most {(peak - before) / 1e6:.0f}")


JOBS = {"corrections": corrections_used, "speed": speed}
SCORING_JOBS = {"tico": learning_on_tico, "news": harm_on_news}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=[*JOBS, *SCORING_JOBS])
    parser.add_argument("data", type=Path)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="score every Nth sentence")
    parser.add_argument("--keep", type=Path, metavar="FILE", help="keep the translations there, to go on later")
    arguments = parser.parse_args()
    if arguments.job in JOBS:
        JOBS[arguments.job](arguments.data)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            kept = Kept(arguments.keep or Path(scratch) / "kept.jsonl")
            SCORING_JOBS[arguments.job](arguments.data, kept, arguments.every)
