"""`--task` and `--prompt`."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.engine.causal_peers import write_causal


@pytest.fixture(scope="module")
def gpt2(tmp_path_factory):
    folder = write_causal(tmp_path_factory.mktemp("gpt2"), "gpt2")
    settings = {"eos_token_id": 1, "num_beams": 3, "length_penalty": 2.0, "min_new_tokens": 6, "max_new_tokens": 6}
    (folder / "generation_config.json").write_text(json.dumps(settings))
    return "-m", str(folder)


def sentences(result):
    return [json.loads(line)["sentences"] for line in result.out.splitlines()]


def test_each_line_is_a_passage_with_the_models_settings_unless_flags_overrule_them(beamscope, gpt2):
    lines = b"A dog runs. It is red.\n\nHi.\n"
    (first,), blank, (last,) = sentences(beamscope("translate", *gpt2, "--json", stdin=lines))
    assert (first["source"], blank, last["source"]) == ("A dog runs. It is red.", [], "Hi.")
    best = first["candidates"][0]
    assert best["score"] == pytest.approx(best["log_prob"] / 6**2)

    flags = "--alpha", "0.6", "--max-length", "4", "--n-best", "5", "--whole", "--json"
    ((whole,),) = sentences(beamscope("translate", *gpt2, *flags, stdin=lines))
    assert (whole["source"], len(whole["candidates"])) == ("A dog runs. It is red.\n\nHi.", 5)
    best = whole["candidates"][0]
    assert best["score"] == pytest.approx(best["log_prob"] / 4**0.6)


def test_attention_is_the_texts_own_until_something_is_asked(beamscope, gpt2):
    beamscope("attention", *gpt2, "--source", "A dog", "-o", "own.npz")
    own = np.load("own.npz")
    assert own["source_tokens"].tolist() == ["A", "▁dog"]
    assert (own["decoder"].shape, own["cross"].size, own["encoder"].size) == ((2, 3, 2, 2), 0, 0)
    beamscope("attention", *gpt2, "--source", "A dog", "--layer", "0", "-o", "own.csv")

    beamscope("attention", *gpt2, "--source", "A dog", "--prompt", "{text}.", "-o", "asked.npz")
    asked = np.load("asked.npz")
    assert asked["cross"].shape == (2, 3, 6, 3)
    np.testing.assert_allclose(asked["encoder"][:, :, :2, :2], own["decoder"], atol=1e-6)


def test_align_and_evaluate_take_a_prompt(beamscope, gpt2):
    assert "-" in beamscope("align", *gpt2, "--prompt", "{text} =", stdin=b"A dog ||| Ein Hund\n").out
    Path("source.txt").write_text("A dog runs.\n")
    Path("reference.txt").write_text(beamscope("translate", *gpt2, "--prompt", "{text} =", "-i", "source.txt").out)
    files = "--source", "source.txt", "--reference", "reference.txt", "--json"
    (asked,) = json.loads(beamscope("evaluate", *gpt2, "--prompt", "{text} =", *files).out)
    (plain,) = json.loads(beamscope("evaluate", *gpt2, *files).out)
    assert asked["chrf"] == 100 > plain["chrf"]


def test_mistakes_are_named(attempt, beamscope, gpt2):
    attempt("translate", "--prompt", "Say:").refused("{text}")
    attempt("translate", "--task", "summarise", stdin=b"Hi.").refused("no way to summarise")
    attempt("translate", "--whole", stdin=b"Hi.").refused("--whole")
    attempt("translate", *gpt2, "--task", "translate", stdin=b"Hi.").refused("--to")
    Path("terms.csv").write_text("en,de\ndog,Hund\n")
    assert "isn't used" in beamscope("translate", *gpt2, "--glossary", "terms.csv", stdin=b"Hi.").err
