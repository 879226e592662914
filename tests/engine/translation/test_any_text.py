"""Whatever the text and whatever the model writes, protected spans and lines come back, and spans fit their texts."""

import random

import pytest

from engine import SearchOptions, Translator
from tests.builders import recurrent_config, t5_config, write_random_model

WORDS = "the dog runs to a red house Tom X1 X2 7391 STOP NOW 12 1,250.5 £3 e.g. it's".split()  # noqa: SIM905
ODD = [
    "Muñoz",
    "cafe\u0301",
    "kit\u00adchen",
    "\u200b",
    "แมว",
    "你好。",
    "“",
    '"',
    ")",
    "(",
    "⁇",
    "\ufffd",
    "▁",
    "m²",
    "\udce9",
]
KEPT = [
    "https://example.org/a_b",
    "me@example.org",
    "{name}",
    "%1$s",
    "`x y`",
    "/etc/hosts",
    "🦊",
    "👩‍🔬",
    "<br/>",
    "™",
]
PAIRS = [("<b>", "</b>"), ('<a href="x">', "</a>"), ("[", "](go.html)")]
MARGINS = ["", "", "  ", "\t", "- ", "## ", "    1. ", "> "]
OPTIONS = SearchOptions(2, n_best=2, extra_length=4)


@pytest.fixture(scope="module", params=["starter", "t5", "no attention", "bahdanau"])
def model(request, tmp_path_factory):
    configs = {
        "t5": t5_config(),
        "no attention": recurrent_config(attention="none"),
        "bahdanau": recurrent_config(attention="bahdanau"),
    }
    name = request.param
    folder = name if name == "starter" else write_random_model(tmp_path_factory.mktemp("any") / "m", configs[name])
    return Translator(folder, device="cpu")


def random_line(draw):
    parts = [draw.choice(draw.choice([WORDS, WORDS, WORDS, ODD, KEPT])) for _ in range(draw.randrange(9))]
    for opener, closer in draw.sample(PAIRS, draw.randrange(3)) if parts else ():
        first, last = sorted(draw.choices(range(len(parts)), k=2))
        parts[first] = opener + parts[first]
        parts[last] += closer
    return draw.choice(MARGINS) + "".join(part + draw.choice([" ", " ", " ", ", ", ". ", "\t"]) for part in parts)


def fits(span, text):
    return span is None or 0 <= span[0] <= span[1] <= len(text)


@pytest.mark.parametrize("seed", range(6))
def test_any_text_comes_back_whole(model, seed):
    draw = random.Random(seed)
    lines = [random_line(draw) for _ in range(12)]
    found = model.translate("\n".join(lines), OPTIONS)
    for line, translated in zip(lines, found.text.split("\n"), strict=True):
        assert translated.count("⁇") == line.count("⁇"), (line, translated)
        assert not line.strip() or translated.count("\t") == line.count("\t"), (line, translated)
    for sentence in found.sentences:
        source = sentence.source.text
        assert found.source[sentence.start : sentence.end] == source
        assert all(fits(span, source) for span in (*sentence.source.spans, *sentence.source.unreadable))
        for candidate in sentence.candidates:
            for part in (*KEPT, "<b>", "</b>", '<a href="x">', "</a>", "](go.html)"):
                assert candidate.text.count(part) == source.count(part), (part, source, candidate.text)
            assert all(fits(span, candidate.text) for span in candidate.tokens.spans)
    for check in found.checks():
        assert fits(check.source_span, found.source) and fits(check.target_span, found.text)


@pytest.mark.parametrize("seed", range(3))
def test_any_prefix_is_kept(model, seed):
    draw = random.Random(seed)
    for _ in range(8):
        prefix = " ".join(draw.choices([*WORDS, *ODD[:2], *KEPT], k=2))
        source = f"The {random_line(draw)}".replace("\t", " ")
        sentence = model.translate(source, OPTIONS, split=False, prefix=prefix).sentences[0]
        assert all(candidate.text.startswith(prefix) for candidate in sentence.candidates), (source, prefix)


@pytest.mark.parametrize(
    "unit", ["你好", "(", '"', "{a}", "<b>", "<b>a</b>", "1.", "a.", "*a ", "[a](", "🦊 a ", "a_", "`", "/"]
)
def test_a_very_long_line_is_planned_and_checked(tiny_model, unit):
    """Any step that is quadratic would make this one take hours."""
    model = Translator(tiny_model, device="cpu")
    line = unit * (30_000 // len(unit))
    plan = model.preprocess(line, lambda: None)
    assert plan.slots and all(len(slot.request.source.tokens) <= 512 for slot in plan.slots)
    assert {check.kind for check in model.check_pairs([(line, line)])[0]} <= {"untranslated"}
