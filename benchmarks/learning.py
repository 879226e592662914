"""What learning from a translation memory gains, risks and costs.

python benchmarks/learning.py JOB... ../shared/data

meaning      minimal pairs: how often one sentence gets the meaning of the other, which is stored
corrections  how often one corrected word is used in other sentences
tico         TICO-19, learning in order from an empty memory
news         newstest2014, with all of TICO-19 as the memory
speed        Tatoeba as the memory
tune         the votes' coefficients, by teacher-forced likelihood on the parts that no other job reports
"""

import argparse
import random
import tempfile
from pathlib import Path

import numpy as np
import sacrebleu
from learning_sets import (
    CORRECTIONS,
    NEWS_TUNED_ON,
    T5,
    TICO_TUNED_ON,
    TUNING_CORRECTIONS,
    MinimalPair,
    correction_cases,
    memory_of,
    minimal_pairs,
    news,
    read,
    tatoeba,
    tico,
    translated,
)
from learning_tuning import tune
from measuring import seconds_of

import engine
from engine.evaluation.scores import bleu_of, sentence_counts

LARGE = 30_000  # entries


def meaning(given):
    pairs = read(tatoeba(given.data))
    cases = minimal_pairs(pairs, given.pairs, part=int(not given.tuning_part))
    sources = [case.source for case in cases]
    alone = engine.Translator(given.model, "de")
    own = [line.text for line in translated(alone, sources)]

    asked = {*sources, *(case.stored[0] for case in cases)}
    large = engine.Memory()
    with tempfile.TemporaryDirectory() as folder:
        others = random.Random(0).sample([pair for pair in pairs if pair[0] not in asked], LARGE - len(cases))
        (file := Path(folder) / "others.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in others), "utf-8")
        large.import_corpus(file, alone.languages)
    for case in cases:
        large.add(*case.stored, alone.languages)

    memories = (memory_of([case.stored], alone.languages) for case in cases)
    outputs = {
        "alone": [alone.into("de", memory=m).translate(s, split=False) for m, s in zip(memories, sources, strict=True)],
        f"among {LARGE:,}": list(alone.into("de", memory=large).translate_lines(sources, split=False)),
    }
    print(f"{len(cases)} pairs; with no memory, {sum(map(MinimalPair.has_stored_meaning, cases, own))} are wrong")
    for name, lines in outputs.items():
        is_checked = [any(check.kind in ("memory", "negation") for check in line.checks()) for line in lines]
        wrong = [at for at, case in enumerate(cases) if case.has_stored_meaning(lines[at].text)]
        influenced = [at for at in wrong if not cases[at].has_stored_meaning(own[at])]
        print(
            f"{name}: {len(wrong)} have the stored meaning, {len(influenced)} of them only with the memory; "
            f"{sum(not is_checked[at] for at in wrong)} have no check; {sum(is_checked)} checks in all"
        )
        for at in wrong if given.show else ():
            print(" ", "checked" * is_checked[at], *cases[at].stored, sources[at], own[at], lines[at].text, sep=" | ")


def corrections(given):
    translator = engine.Translator(given.model, "de")
    used = exact = count = 0
    rows = TUNING_CORRECTIONS if given.tuning_part else CORRECTIONS
    for confirmed, others, wanted in correction_cases(translator, read(tatoeba(given.data)), rows):
        learning = translator.into("de", memory=memory_of([confirmed], translator.languages))
        for line, (_, expected) in zip(translated(learning, dict(others)), others, strict=True):
            used += wanted in line.text
            exact += line.text == expected
            count += 1
            if given.show and wanted not in line.text:
                print(" ", *confirmed, line.source, line.text, sep=" | ")
    print(f"{used} of {count} sentences use the correction, and {exact} change in nothing else")


def learning_on_tico(given):
    """Every pair is confirmed in its turn, and only the sample is translated."""
    pairs = tico(given.data)
    scored = range(0, TICO_TUNED_ON, 3) if given.tuning_part else range(TICO_TUNED_ON, len(pairs), given.every)
    translator = engine.Translator(given.model, "fr")
    memory = engine.Memory()

    def in_order():
        for place, pair in enumerate(pairs[: scored.stop]):
            if place in scored:
                yield pair[0]
            memory.add(*pair, translator.languages)

    report_gain(translator, memory, in_order(), [pairs[place] for place in scored])


def harm_on_news(given):
    pairs = news(given.data)
    pairs = pairs[:NEWS_TUNED_ON] if given.tuning_part else pairs[NEWS_TUNED_ON :: given.every]
    translator = engine.Translator(given.model, "fr")
    report_gain(translator, memory_of(tico(given.data), translator.languages), (each for each, _ in pairs), pairs)


def report_gain(translator, memory, sources, pairs):
    """Both kinds of apostrophe are read alike, so that typography earns nothing."""
    outputs = (
        translated(translator, [each for each, _ in pairs]),
        translated(translator.into("fr", memory=memory), sources),
    )
    references = [each.replace("’", "'") for _, each in pairs]
    texts = [[line.text.replace("’", "'") for line in lines] for lines in outputs]
    before, after = (sacrebleu.corpus_bleu(each, [references]).score for each in texts)
    first, last = (sentence_counts(each, references, "13a") for each in texts)
    samples = np.random.default_rng(0).integers(len(references), size=(1000, len(references)))
    low, high = np.percentile([bleu_of(last[rows]) - bleu_of(first[rows]) for rows in samples], [2.5, 97.5])
    print(
        f"{len(pairs)} sentences: BLEU {before:.2f} alone, {after - before:+.2f} ({low:+.2f} to {high:+.2f}) learning"
    )


def speed(given):
    """The sentences are Tatoeba's own, with their entries deleted, so each has close neighbours and no exact match."""
    alone = engine.Translator(given.model, "de")
    sources = sorted({source for source, _ in read(tatoeba(given.data))})
    first, *sentences = random.Random(0).sample(sources, 1 + given.pairs)
    memory = engine.Memory()
    memory.import_corpus(tatoeba(given.data), alone.languages)
    print(f"{memory.count(alone.languages):,} entries")
    asked = {first, *sentences}
    memory.delete(*[entry for entry in memory.entries(alone.languages) if entry.source in asked])
    learning = alone.into("de", memory=memory)

    def seconds(translator, lines):
        translator.model.clear()
        return seconds_of(list, translator.translate_lines(lines, split=False))

    print(f"the first sentence, with the index and the whitening: {seconds(learning, [first]):.1f} s")
    for name, files in (("a file", [sentences]), ("a typed sentence", [[each] for each in sentences[:40]])):
        rounds = [[sum(seconds(each, lines) for lines in files) for each in (alone, learning)] for _ in range(3)]
        without, within = np.min(rounds, 0)
        print(f"{name}: {without / len(files):.3f} s alone, {within / without:.2f} times that with the memory")


JOBS = {
    "meaning": meaning,
    "corrections": corrections,
    "tico": learning_on_tico,
    "news": harm_on_news,
    "speed": speed,
    "tune": tune,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("jobs", nargs="+", choices=JOBS)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default=T5)
    parser.add_argument("--pairs", type=int, default=400, help="minimal pairs, or sentences of the timed file")
    parser.add_argument("--every", type=int, default=16, metavar="N", help="score every Nth sentence")
    parser.add_argument("--tuning-part", action="store_true", help="score the parts that the rules were tuned on")
    parser.add_argument("--show", action="store_true", help="print each failure")
    arguments = parser.parse_args()
    for job in arguments.jobs:
        JOBS[job](arguments)
