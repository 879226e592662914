import json
import subprocess
import sys
from pathlib import Path

import pytest

import engine
from tests.engine.evaluation.texts import ENGLISH, FRENCH, GERMAN, garbled
from tests.engine.training.small_runs import ROOT, small_run, write_corpus

TO_FRENCH = "--source", "test.en", "--reference", "test.fr", "--beam", "1"


@pytest.fixture(autouse=True)
def files(attempt):
    for name, lines in {
        "test.en": ENGLISH,
        "test.fr": FRENCH,
        "test.de": GERMAN,
        "other.de": ["", *garbled(GERMAN[1:], 0.3, 5)],
        "one.txt": garbled(GERMAN, 0.3, 1),
        "two.txt": [*garbled(GERMAN[:-1], 0.2, 2), ""],
    }.items():
        Path(name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def sacrebleu(*arguments):
    command = [sys.executable, "-m", "sacrebleu", *arguments, "-m", "bleu", "chrf", "-w", "4"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


@pytest.mark.parametrize(
    "words",
    [
        "--hypothesis one.txt --hypothesis two.txt --reference test.de --reference other.de",
        "--reference=test.de other.de --hypothesis one.txt two.txt --source test.en",
    ],
)
def test_outputs_with_several_references_score_as_in_sacrebleus_command(beamscope, words):
    found = json.loads(beamscope("evaluate", *words.split(), "--json").out)
    assert [each["model"] for each in found] == ["one.txt", "two.txt"]
    for each in found:
        for score, theirs in zip(("bleu", "chrf"), sacrebleu("test.de", "other.de", "-i", each["model"]), strict=True):
            assert each[score] == pytest.approx(theirs["score"], abs=1e-4)
            assert each[f"{score}_signature"] == theirs["signature"]


def test_outputs_are_scored_without_torch():
    code = "import sys; from app.cli import main\ntry: main()\nfinally: assert 'torch' not in sys.modules"
    words = "evaluate --source test.en --reference test.de --hypothesis one.txt two.txt -o a.html".split()  # noqa: SIM905
    done = subprocess.run([sys.executable, "-c", f"import sys; sys.path[:0] = [{str(ROOT)!r}]\n{code}", *words])
    assert done.returncode == 0 and Path("a.html").is_file()


def test_a_model_beside_piped_output_is_told_from_it(beamscope):
    words = "evaluate --source test.en --reference test.de starter --hypothesis - --beam 1 --first 7"
    out = beamscope(*words.split(), stdin="\n".join(GERMAN)).out
    assert "English to German: standard input is better than starter" in out
    for part in ("sentences 1 to 7 of 8", "beam 1", "words seen once", "omission", "Right more often in B", "B wins"):
        assert part in out


def test_the_api_scores_a_blank_reference_as_the_command_does(beamscope):
    (printed,) = json.loads(beamscope("evaluate", "--source", "test.en", "--reference", "other.de", "--json").out)
    (system,) = engine.evaluate([engine.Translator()], engine.read_test_set("test.en", "other.de")).systems
    assert (len(system.translations), system.scores.bleu, system.scores.chrf) == (8, printed["bleu"], printed["chrf"])


def test_the_language_comes_from_the_test_set(beamscope, attempt, t5_small):
    (found,) = json.loads(beamscope("evaluate", "-m", t5_small, *TO_FRENCH, "--json").out)
    assert found["direction"] == "English to French" and found["bleu"] > 30
    assert len(found["setup"]["revisions"][0]) == 40
    attempt("evaluate", "-m", t5_small, *TO_FRENCH, "--to", "de").refused("German", "French", "--to fr")


def test_another_language_is_refused_unless_that_is_wanted(beamscope, attempt):
    attempt("evaluate", *TO_FRENCH, "-o", "a.csv").refused("German", "French", "--any-language")
    attempt("evaluate", "--hypothesis", "one.txt", "--reference", "test.fr").refused("one.txt", "German", "French")
    assert not Path("a.csv").exists()
    assert "English to German" in beamscope("evaluate", *TO_FRENCH, "--any-language").out


def test_a_sweep_is_printed_and_saved(beamscope):
    out = beamscope(
        "evaluate", "--source", "test.en", "--reference", "test.de", "--first", 1, "--sweep", "-o", "a.json"
    )
    saved = json.loads(Path("a.json").read_bytes())
    assert len(saved) == 15 and "--sweep" in saved[0]["command"]
    assert f"{saved[-1]['chrf']:.2f}" in out.out.splitlines()[15]


def test_a_fine_tuned_run_that_is_worse_and_saw_the_test_set_gets_both_warnings(beamscope):
    corpus = write_corpus(Path("corpus.tsv"), zip(ENGLISH, GERMAN, strict=True))
    engine.train(small_run("tuned", corpus, base_model="starter", steps=1, rate=0.1).folder)
    outcome = beamscope("evaluate", "-m", "tuned", "--source", corpus, "--beam", 1, "--json")
    assert "7 of the 8 test sentences are in the training data of the run tuned" in outcome.err
    assert "tuned is worse than the model that it started from, starter," in outcome.err
    assert [(each["model"], each["base"]["model"]) for each in json.loads(outcome.out)] == [("tuned", "starter")]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "needs --source"),
        ("-m starter --hypothesis one.txt --reference test.de", "needs --source"),
        ("--hypothesis one.txt", "needs --reference"),
        ("--hypothesis one.txt missing.txt --reference test.de", "missing.txt doesn't exist"),
        ("--hypothesis short.txt --reference test.de", "short.txt has 1 line, but the test set has 8"),
        ("--hypothesis one.txt --reference test.de -o one.txt", "input too"),
        ("--hypothesis one.txt --reference test.de --to Elvish", "Elvish"),
        ("--hypothesis one.txt --reference test.de --sweep", "one model"),
        ("--source test.en --reference test.de --sweep -o a.html", "no HTML report"),
    ],
)
def test_mistakes_are_refused(attempt, words, cause):
    Path("short.txt").write_text("Eins.\n")
    attempt("evaluate", *words.split()).refused(cause)
