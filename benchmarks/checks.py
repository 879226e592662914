"""False alarms and catches of the checks that need no model, on NTREX-128 (Federmann et al., 2022).

python benchmarks/checks.py ../shared/data/ntrex [--tuning-part] [--show KIND]

The rules were tuned on the first 1,000 lines. This reports the other 997. A change is planted in each professional
translation that allows it: one digit of a number, or all that makes its one negation.
"""

import argparse
import random
import re
import time
from collections import Counter
from pathlib import Path

from engine.files.text_files import read_lines
from engine.translation.checking.text_checks import check_without_model

TUNED_ON = 1000
ENGLISH_NEGATION = re.compile(r"\b(?:not|never|cannot)\b|n['’]t\b", re.IGNORECASE)
# How to make a translation affirm. These aren't the check's own patterns.
AFFIRMING = {
    "de": [(r"\b(?:nicht|niemals|nie) ?\b", ""), (r"\bk(ein(?:e[mnrs]?)?)\b", r"\1")],
    "ja": [("ませんでした", "ました"), ("ません", "ます"), ("ではない", "である"), ("なかった", "た"), ("ない", "る")],
    "th": [("ไม่(?:ได้)?", "")],
    "zh": [("没有|并未|从未|[不没未]", ""), ("无法", "可以")],
}


def kinds(source, target, language):
    return {check.kind for check in check_without_model(source, target, ("en", language))}


def with_another_digit(target, chance):
    places = [found.start() for found in re.finditer("[0-9]", target)]
    if not places:
        return None
    at = chance.choice(places)
    return target[:at] + chance.choice([digit for digit in "123456789" if digit != target[at]]) + target[at + 1 :]


def affirmed(source, target, language):
    """None unless each side has just one negation."""
    count = 0
    for pattern, replacement in AFFIRMING[language]:
        target, made = re.subn(pattern, replacement, target)
        count += made
    is_one = len(ENGLISH_NEGATION.findall(source)) == count == 1
    return target if is_one and not re.search("not (only|just)|or not", source) else None


def measure(pairs, language, shown):
    chance = random.Random(0)
    alarms = Counter()
    planted = {"number": [], "negation": []}
    began = time.process_time()
    found = [check_without_model(*pair, ("en", language)) for pair in pairs]
    seconds = time.process_time() - began
    for (source, target), checks in zip(pairs, found, strict=True):
        own = {check.kind for check in checks}
        alarms.update([*own, *["either"] * bool(own & planted.keys())])
        if shown in own:
            print("  alarm:", *(check.message for check in checks if check.kind == shown), source, target, sep=" | ")
        changes = {"number": with_another_digit(target, chance), "negation": affirmed(source, target, language)}
        for kind, changed in changes.items():
            if changed and kind not in own:
                planted[kind].append(kind in kinds(source, changed, language))
                if shown == kind and not planted[kind][-1]:
                    print("  missed:", source, changed, sep=" | ")
    either = alarms.pop("either", 0)
    caught = ", ".join(f"{kind} {sum(own)} of {len(own)} ({sum(own) / len(own):.1%})" for kind, own in planted.items())
    print(f"{language}: {either / len(pairs):.1%} get a check of numbers or negation; caught: {caught}")
    print(
        f"    alarms in {len(pairs)} lines: {dict(alarms.most_common())}; {1000 * seconds / len(pairs):.2f} ms a line"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("languages", nargs="*", default=list(AFFIRMING))
    parser.add_argument("--tuning-part", action="store_true")
    parser.add_argument("--show", metavar="KIND", help="print the alarms and the misses of this kind")
    given = parser.parse_args()
    part = slice(TUNED_ON) if given.tuning_part else slice(TUNED_ON, None)
    for name in given.languages:
        sides = (list(read_lines(given.folder / f"news.{each}.gz"))[part] for each in ("en", name))
        measure(list(zip(*sides, strict=True)), name, given.show)
