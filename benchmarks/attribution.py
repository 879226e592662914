"""Whether attribution is faithful, and how fast it is on t5-small. All is from English into German.

python benchmarks/attribution.py faithfulness MODEL FILE [COUNT]  what removing each method's first words does
python benchmarks/attribution.py gradient                         one word's gradient, beside a translation
python benchmarks/attribution.py integrated [STEPS]               a whole sentence's, beside Captum
"""

import math
import random
import statistics
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
import torch
from measuring import peak_bytes, seconds_of, timed

from engine import Translator, inspect
from engine.files.text_files import read_lines
from engine.inspection.why.answers import METHODS
from engine.system.runtime import tune_process
from engine.text.tokens import words_of

MODEL = "google-t5/t5-small"
SENTENCE = (
    "The doctor told the guests that she would return to the old hospital after the meeting with her young colleagues."
)
SENTENCES = 200
LENGTHS = range(6, 13)  # in words
SHARE_REMOVED = 0.2
RANDOM_DRAWS = 2


def faithfulness(model: str, file: str, count: str = str(SENTENCES)) -> None:
    translator = Translator(model, "de", device="cpu", raw=True)
    report([measure(translator, source) for source in sample(file)[: int(count)]])


def sample(file: str) -> list[str]:
    lines = [line for line in read_lines(Path(file), "utf-8") if len(line.split()) in LENGTHS]
    return random.Random(0).sample(lines, SENTENCES)


def measure(translator: Translator, source: str) -> tuple[dict[str, np.ndarray], float]:
    """One word of the translation is drawn, and source words are cut from the text.

    By method: the falls [one word or a share of them, in probability or in log P]. And the completeness error.
    """
    chance = random.Random(source)
    seen = inspect(translator, source)
    target = seen.target.tokens
    word = chance.choice([each for each in words_of(target) if target.text[each.span[0] :][:1].isalnum()])
    positions = range(word.tokens[0], word.tokens[-1] + 1)
    whole = sum(seen.target.token_log_probs[i] for i in positions)

    @cache
    def fall_without(spans):
        cut = {place for span in spans for place in range(*span)}
        text = "".join(letter for place, letter in enumerate(source) if place not in cut)
        left = translator.why(text, target, word=positions).log_probs()[0]
        return math.exp(whole) - math.exp(left), whole - left

    def falls_of(ranked):
        counts = 1, math.ceil(SHARE_REMOVED * len(ranked))
        return np.array([fall_without(frozenset(each.span for each in ranked[:count])) for count in counts])

    why = translator.why(source, target, word=positions)
    found = {method: why.attribution(method, steps=32) for method in METHODS}
    scores = {METHODS[method].title: each.of_source[0] for method, each in found.items()}
    scores["Mean cross attention"] = seen.weights["cross"][:, :, positions].mean((0, 1, 2))
    words = words_of(seen.source)
    falls = {}
    for name, by_token in scores.items():
        order = np.argsort([-by_token[list(each.tokens)].sum() for each in words])
        falls[name] = falls_of([words[place] for place in order])
    falls["Random"] = np.mean([falls_of(chance.sample(words, len(words))) for _ in range(RANDOM_DRAWS)], 0)
    return falls, abs(found["integrated"].error[0] / found["integrated"].change[0])


def report(measured: list[tuple[dict[str, np.ndarray], float]]) -> None:
    falls, errors = zip(*measured, strict=True)
    print(f"{len(measured)} sentences. The median completeness error is {statistics.median(errors):.0%}.")
    print(f"| ranked by | first word | first {SHARE_REMOVED:.0%} | first word, in log P | that, less random |")
    by_chance = np.array([each["Random"] for each in falls])
    for name in falls[0]:
        own = np.array([each[name] for each in falls])
        columns = own[:, 0, 0], own[:, 1, 0], own[:, 0, 1], (own - by_chance)[:, 0, 1]
        print(f"| {name} | {' | '.join(map(with_interval, columns))} |")


def with_interval(values: np.ndarray) -> str:
    return f"{values.mean():.2f} ± {1.96 * values.std(ddof=1) / len(values) ** 0.5:.2f}"


def gradient() -> None:
    translator = Translator(MODEL, "de", device="cpu")
    plain = translator.in_precision("float32")
    sentence = translator.translate(SENTENCE).sentences[0]
    target = sentence.candidates[sentence.chosen].tokens
    last = len(words_of(target)) - 2

    def translate(with_model):
        with_model.model.clear()
        with_model.translate(SENTENCE, check=False)

    def explain(word):
        translator.why(sentence.prepared, target, word=word).attribution("gradient")

    cases = {
        f"translation, {translator.model.precision}": lambda: translate(translator),
        "translation, float32": lambda: translate(plain),
        "gradient of the first word": lambda: explain(0),
        "gradient of the middle word": lambda: explain(last // 2),
        "gradient of the last word": lambda: explain(last),
    }
    spans = {name: [] for name in cases}
    for _ in range(9):
        for name, work in cases.items():
            spans[name].append(seconds_of(work))
    base = statistics.median(next(iter(spans.values())))
    for name, own in spans.items():
        print(f"| {name} | {1000 * statistics.median(own):.0f} ms | {statistics.median(own) / base:.2f} |")


def integrated(steps: str = "32") -> None:
    translator = Translator(MODEL, "de", device="cpu")
    why = translator.why(SENTENCE)
    why.attribution("gradient")
    reports = []
    ours, found = timed(lambda: why.attribution("integrated", int(steps), lambda *_: reports.append(time.monotonic())))
    megabytes = peak_bytes() >> 20
    print(f"{len(why.topic.source)} source and {len(why.topic.target)} target tokens. {found.completeness}")
    print(f"Beamscope: {ours:.1f} s, {megabytes} MB at most; it gives way every {np.diff(reports).max():.2f} s")
    explain_with_captum = captum_for(why, int(steps))
    theirs, expected = timed(explain_with_captum)
    print(f"Captum: {theirs:.1f} s, {theirs / ours:.2f} times as long")
    print(f"They differ by {np.abs(found.of_source - expected).max():.1e} at most, of {np.abs(expected).max():.1f}")


def captum_for(why, steps: int):
    """Once for each target token, on `transformers`' model, with the same baseline as ours."""
    from captum.attr import IntegratedGradients
    from transformers import AutoModelForSeq2SeqLM

    peer = AutoModelForSeq2SeqLM.from_pretrained(MODEL).eval().requires_grad_(False)
    table = peer.get_input_embeddings().weight
    blank = table[why.translator.decoding.tokenizer.target.unknown_id]
    source = table[list(why.topic.source.ids)][None]
    source_baseline = source.where(torch.tensor([span is None for span in why.topic.source.spans])[:, None], blank)
    inputs = table[[peer.config.decoder_start_token_id, *why.topic.target.ids]][None]
    inputs_baseline = torch.cat([inputs[:, :1], blank.expand_as(inputs[:, 1:])], 1)

    def log_prob(of_source, of_inputs, token):
        logits = peer(inputs_embeds=of_source, decoder_inputs_embeds=of_inputs, use_cache=False).logits
        return logits[:, -1].log_softmax(-1)[:, token]

    def explain():
        rows = []
        for end, token in enumerate(why.topic.target.ids, 1):
            shares, _ = IntegratedGradients(log_prob).attribute(
                (source, inputs[:, :end]),
                (source_baseline, inputs_baseline[:, :end]),
                additional_forward_args=(token,),
                n_steps=steps,
            )
            rows.append(shares[0].sum(1).numpy())
        return np.array(rows)

    return explain


if __name__ == "__main__":
    tune_process()
    {"faithfulness": faithfulness, "gradient": gradient, "integrated": integrated}[sys.argv[1]](*sys.argv[2:])
