import csv
import re
from pathlib import Path

import numpy as np
import pytest

from tests.builders import recurrent_config, write_random_model


def test_npz_holds_every_head_and_all_tokens(beamscope, toy_run):
    beamscope("attention", "-m", toy_run.folder, "--source", "a red cat", "--target", "un miru", "-o", "a.npz")
    with np.load("a.npz") as found:
        assert found["source_tokens"].tolist() == ["▁a", "▁red", "▁cat", "</s>"]
        assert found["target_tokens"].tolist() == ["▁un", "▁miru", "</s>"]
        shapes = {"encoder": (1, 2, 4, 4), "decoder": (2, 2, 3, 3), "cross": (2, 2, 3, 4)}
        for kind, shape in shapes.items():
            assert found[kind].shape == shape
            np.testing.assert_allclose(found[kind].sum(-1), 1, atol=1e-5)
        assert not np.triu(found["decoder"], 1).any()


def test_the_default_target_is_the_translation_and_csv_is_one_head_of_it(beamscope, toy_run):
    command = ("attention", "-m", toy_run.folder, "--source", source := "a red cat sees a dog")
    beamscope(*command, "-o", "a.npz")
    beamscope(*command, "-o", "a.csv", "--layer", 1, "--head", 0)
    header, *rows = csv.reader(Path("a.csv").read_text("utf-8-sig").splitlines())
    with np.load("a.npz") as found:
        text = "".join(found["target_tokens"][:-1]).replace("▁", " ").strip()
        np.testing.assert_allclose(np.array([row[1:] for row in rows], float), found["cross"][1, 0], atol=1e-4)
    assert len(header) == 8
    assert beamscope("translate", "-m", toy_run.folder, stdin=source).out == f"{text}\n"


@pytest.mark.usefixtures("qapp")  # or the command would make the lesser application that widgets can't use
@pytest.mark.parametrize("choice", [[], ["--layer", 1], ["--layer", 0, "--head", 1, "--merge-words", "--hide-special"]])
@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("a.SVG", b"<?xml"), ("a.pdf", b"%PDF")])
def test_figures_are_of_the_kind_their_name_says(beamscope, toy_run, name, start, choice):
    beamscope("attention", "-m", toy_run.folder, "--source", "a <b> cat", "-o", name, *choice)
    assert Path(name).read_bytes().startswith(start)


def test_a_model_without_attention_says_so(attempt, tmp_path):
    model = write_random_model(tmp_path / "plain", recurrent_config(attention="none"))
    attempt("attention", "-m", model, "--source", "A", "--target", "B", "-o", "a.png").refused("attention")
    attempt("align", "-m", model, stdin="A ||| B\n").refused("attention")


def test_align_gives_a_line_of_links_between_words_for_each_line(beamscope, toy_run):
    Path("pairs.txt").write_text("a red cat, ||| un miru roso ni\n\na cat |||\nunheard ||| nevermet\n")
    first, *rest = beamscope("align", "-m", toy_run.folder, "-i", "pairs.txt").out.splitlines()
    assert re.fullmatch(r"[0-2]-[0-3]( [0-2]-[0-3])*", first)
    assert rest == ["", "", "0-0"]


@pytest.mark.parametrize("line", ["a cat", "a ||| b ||| c", f"{'cat ' * 600}||| miru"], ids=["one", "three", "long"])
def test_align_names_a_line_it_cannot_use(attempt, toy_run, line):
    Path("pairs.txt").write_text(f"{line}\n")
    attempt("align", "-m", toy_run.folder, "-i", "pairs.txt").refused("pairs.txt, line 1")
