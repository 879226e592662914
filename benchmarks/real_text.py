"""What preparing, restoring and the checks achieve on news with t5-small, and what they cost.

python benchmarks/real_text.py ../shared/data/wmt14 [quality] [speed] [--calibrate] [--to LANGUAGE]

Everything was tuned on the first 2,000 lines of each test set. This measures on the last 1,000.
`letters.py` measures the restoring of letters.
"""

import argparse
import random
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from measuring import newstest, seconds_of
from sacrebleu import corpus_bleu

from engine import SearchOptions, Translator
from engine.inspection.links import read_links
from engine.system.runtime import tune_process
from engine.translation.checking.checker import Subject
from engine.translation.checking.omission import omission_evidence

MODEL = "google-t5/t5-small"
LANGUAGES = "de", "fr"
TUNING = slice(0, 2000, 4)
HELD_BACK = slice(-1000, None)
CUT_WORDS = 5
SHORTEST_CUT = 8  # words; at least three are left
ROUNDS = 3


def with_words_cut(text: str, draw: random.Random) -> str | None:
    words = text.split()
    if len(words) < SHORTEST_CUT:
        return None
    start = draw.randrange(len(words) - CUT_WORDS + 1)
    return " ".join(words[:start] + words[start + CUT_WORDS :])


def with_a_digit_changed(text: str, draw: random.Random) -> str | None:
    digits = list(re.finditer("[0-9]", text))
    if not digits:
        return None
    digit = draw.choice(digits)
    return text[: digit.start()] + draw.choice("0123456789".replace(digit[0], "")) + text[digit.end() :]


def flagged(translator: Translator, sources: list[str], targets: list[str] | list[str | None], kind: str) -> str:
    pairs = [(source, target) for source, target in zip(sources, targets, strict=True) if target is not None]
    count = sum(any(check.kind == kind for check in checks) for checks in translator.check_pairs(pairs))
    return f"{count} of {len(pairs)} ({count / len(pairs):.1%})"


def quality(translator: Translator, folder: Path, language: str) -> None:
    sources, references = newstest(folder, language, HELD_BACK)
    raw = [each.text for each in translator.into(language, raw=True).translate_lines(sources, split=False)]
    translator.model.clear()
    found = list(translator.translate_lines(sources, split=False))
    texts = [each.text for each in found]
    for name, own in (("raw", raw), ("restored", texts)):
        print(f"{language} {name}: BLEU {corpus_bleu(own, [references]).score:.2f}, {''.join(own).count('⁇')} ⁇")
    print("  checks:", dict(Counter(check.kind for each in found for check in each.checks())))
    draw = random.Random(0)
    cut = [with_words_cut(text, draw) for text in texts]
    changed = [with_a_digit_changed(text, draw) for text in texts]
    print("  omission, with five words cut:", flagged(translator, sources, cut, "omission"))
    print("  omission, as translated:", flagged(translator, sources, texts, "omission"))
    print("  omission, in the references:", flagged(translator, sources, references, "omission"))
    print("  number, with a digit changed:", flagged(translator, sources, changed, "number"))
    print("  number, as translated:", flagged(translator, sources, texts, "number"))
    print("  number, in the references:", flagged(translator, sources, references, "number"), flush=True)


def calibrate(translator: Translator, folder: Path, language: str) -> None:
    """The limit for the catalogue: the evidence that 3.5% of the model's own translations pass."""
    sources, _ = newstest(folder, language, TUNING)
    texts = [each.text for each in translator.translate_lines(sources, split=False, check=False)]
    subjects = [Subject.of_texts(*pair, translator.direction) for pair in zip(sources, texts, strict=True)]
    links = read_links(translator.decoding.fast, [each[:2] for each in subjects], (), lambda: None)
    evidence = [omission_evidence(*each)[0] for each in zip(links, sources, texts, strict=True) if each[0]]
    print(f"{language}: omission limit {np.quantile(evidence, 0.965):.2f}")


def speed(translator: Translator, folder: Path, language: str) -> None:
    sources, _ = newstest(folder, language, HELD_BACK)
    raw = translator.into(language, raw=True)
    translator.translate("Austria exports oil to my sister.")  # a word list is loaded once
    totals: dict[str, float] = defaultdict(float)
    for start in range(0, len(sources), 250):  # in turns, so that a busy moment costs each alike
        block = sources[start : start + 250]
        totals["raw"] += seconds(raw, partial(as_file, raw, block, False))
        totals["restored"] += seconds(translator, partial(as_file, translator, block, False))
        totals["checked"] += seconds(translator, partial(as_file, translator, block, True))
    shares = ", ".join(f"{name} {totals[name] / totals['raw']:.2f}x" for name in ("restored", "checked"))
    print(f"{language} file: raw {len(sources) / totals['raw']:.1f} lines a second, {shares}", flush=True)

    as_in_the_window = SearchOptions(n_best=4)
    typed: dict[str, float] = defaultdict(float)
    for source in sources[::20]:
        for name, each in (("raw", raw), ("restored", translator)):
            translate = partial(each.translate, source, as_in_the_window, check=False)
            typed[name] += statistics.median(seconds(each, translate) for _ in range(ROUNDS))
    each_raw = 1000 * typed["raw"] / len(sources[::20])
    print(f"{language} typed: raw {each_raw:.0f} ms, restored {typed['restored'] / typed['raw']:.2f}x", flush=True)


def as_file(translator: Translator, lines: list[str], check: bool) -> list[str]:
    return [each.text for each in translator.translate_lines(lines, check=check)]


def seconds(translator: Translator, work: Callable[[], object]) -> float:
    translator.model.clear()
    return seconds_of(work)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds en-de.en, en-de.de, en-fr.en and en-fr.fr")
    parser.add_argument("parts", nargs="*", help="quality, speed or both")
    parser.add_argument("--calibrate", action="store_true", help="find the omission limits on the tuning lines")
    parser.add_argument("--to", choices=LANGUAGES, help="one language, not both")
    arguments = parser.parse_args()
    parts = {"quality": quality, "speed": speed}
    tune_process()
    translator = Translator(MODEL)
    for part in [calibrate] if arguments.calibrate else [parts[name] for name in arguments.parts or parts]:
        for language in [arguments.to] if arguments.to else LANGUAGES:
            part(translator.into(language), arguments.folder, language)


if __name__ == "__main__":
    main()
