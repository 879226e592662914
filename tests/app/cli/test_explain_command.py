import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch

from engine import Translator, inspect
from tests.builders import recurrent_config, write_random_model
from tests.engine.inspection.why.brute_force import Edit

PAIR = "--source", "a red cat", "--target", "un miru"


def test_the_gradient_is_the_norm_for_each_target_and_source_token(beamscope, toy_run):
    beamscope("explain", "-m", toy_run.folder, *PAIR, "--method", "gradient", "-o", "a.npz")
    translator = Translator(toy_run.folder, device="cpu", precision="float32")
    seen = inspect(translator, *PAIR[1::2])
    source, target = (torch.tensor([tokens.ids]) for tokens in (seen.source, seen.target.tokens))
    words = translator.decoding.exact.embedding(source).detach().requires_grad_()
    logits = translator.decoding.exact.forward(source, target, Edit({("encoder", "embedding", 0): lambda _: words}))
    log_probs = logits[0].log_softmax(1).gather(1, target.T)
    expected = [torch.autograd.grad(each, words, retain_graph=True)[0][0].norm(dim=1) for each in log_probs]
    with np.load("a.npz") as found:
        assert found["source_tokens"].tolist() == ["▁a", "▁red", "▁cat", "</s>"]
        assert found["target_tokens"].tolist() == ["▁un", "▁miru", "</s>"]
        np.testing.assert_allclose(found["attribution"], torch.stack(expected), rtol=1e-3)

    beamscope("explain", "-m", toy_run.folder, *PAIR, "--method", "lens", "-o", "a.npz")
    with np.load("a.npz") as found:
        assert found["log_probs"].shape == (2, 3)
        np.testing.assert_allclose(found["log_probs"][-1], log_probs.detach()[:, 0], atol=1e-4)


def test_a_word_and_a_rival_give_one_row_and_the_error_is_told(beamscope, toy_run):
    asked = "--word", "miru", "--rival", "roso", "--method", "integrated", "--steps", 8
    outcome = beamscope("explain", "-m", toy_run.folder, *PAIR, *asked, "-o", "a.npz")
    assert outcome.err.startswith("Completeness error") and not outcome.out
    with np.load("a.npz") as found:
        assert (found["attribution"].shape, found["positions"].tolist(), found["rival"]) == ((1, 4), [1], "roso")
        total = found["attribution"].sum() + found["target_attribution"].sum()
        assert total == pytest.approx(found["change"][0] + found["completeness_error"][0], abs=1e-4)


@pytest.mark.usefixtures("qapp")  # or the command would make the lesser application that widgets can't use
@pytest.mark.parametrize("word", [[], ["--word", "miru", "--rival", "<b>", "--merge-words"]])
@pytest.mark.parametrize(
    ("method", "name", "start"),
    [("occlusion", "a.png", b"\x89PNG"), ("lens", "a.SVG", b"<?xml"), ("alti", "a.pdf", b"%PDF")],
)
def test_figures_are_of_the_kind_their_name_says(beamscope, toy_run, word, method, name, start):
    beamscope("explain", "-m", toy_run.folder, *PAIR, *word, "--method", method, "-o", name)
    assert Path(name).read_bytes().startswith(start)


def test_mistakes_are_named(attempt, toy_run, tmp_path):
    command = "explain", *PAIR, "--method", "alti", "-m"
    attempt(*command, toy_run.folder, "-o", "a.csv").refused(".npz")
    attempt(*command, toy_run.folder, "-o", "a.npz", "--rival", "roso").refused("--word")
    attempt(*command, toy_run.folder, "-o", "a.npz", "--word", "roso").refused("roso", "un miru")
    attempt(*command, write_random_model(tmp_path / "m", recurrent_config()), "-o", "a.npz").refused("ALTI+")
    assert not Path("a.npz").exists()


def test_both_commands_write_a_web_page(beamscope, tiny_model):
    asked = "-m", tiny_model, "--source", "A dog.", "--target", "Ein Hund.", "--beam", 2, "--precision", "float32"
    beamscope("attention", *asked, "-o", "a.html")
    beamscope("explain", *asked, "--method", "lens", "--word", "Hund", "-o", "b.html")
    pages = [
        json.loads(re.search('id="data">(.*)</script>', Path(name).read_text("utf-8"))[1])
        for name in ("a.html", "b.html")
    ]
    assert [[each["cells"][0] for each in page["candidates"]] for page in pages] == [["1", "2", "yours"]] * 2
    assert [[each["title"] for each in page["answers"]] for page in pages] == [[], ["Lens for “Hund”"]]
