"""`evaluate`, `average`, `export` and `corpus`."""

import json
from pathlib import Path

import pytest
import sacrebleu
import torch

from engine.corpora.toy_language import toy_pairs
from engine.store.folder import read_tensors

SOURCES, REFERENCES = zip(*toy_pairs(20, seed=5), strict=True)


@pytest.fixture
def test_set(attempt):
    Path("source.txt").write_text("\n".join(SOURCES) + "\n")
    Path("reference.txt").write_text("\n".join(REFERENCES) + "\n")
    return "--source", "source.txt", "--reference", "reference.txt"


@pytest.mark.parametrize("between", [["-m"], []])
def test_evaluate_gives_each_model_sacrebleus_scores(beamscope, toy_run, test_set, between):
    models = [str(toy_run.checkpoints()[0].folder), str(toy_run.folder)]
    found = json.loads(beamscope("evaluate", "-m", models[0], *between, models[1], *test_set, "--json").out)
    assert [each["model"] for each in found] == models
    for each in found:
        lines = beamscope("translate", "-m", each["model"], "--no-split", "-i", "source.txt").out.splitlines()
        bleu = sacrebleu.BLEU()
        assert each["bleu"] == pytest.approx(bleu.corpus_score(lines, [REFERENCES]).score)
        assert each["chrf"] == pytest.approx(sacrebleu.corpus_chrf(lines, [REFERENCES]).score)
        assert each["bleu_signature"] == str(bleu.get_signature())


def test_evaluate_prints_signatures_and_saves_sentences(beamscope, toy_run, test_set):
    assert "tok:13a" in beamscope("evaluate", "-m", toy_run.folder, *test_set, "--errors", "-o", "all.json").out
    assert tuple(each["source"] for each in json.loads(Path("all.json").read_bytes())[0]["sentences"]) == SOURCES


def test_evaluate_refuses_unequal_files_and_to_overwrite_them(attempt, test_set):
    attempt("evaluate", *test_set, "-o", "reference.txt").refused("input too")
    attempt("evaluate", *test_set, "-o", "nowhere/scores.csv").refused("nowhere")
    attempt("evaluate", *test_set, "--tokenize", "words").refused("words")
    Path("reference.txt").write_text("\n".join(REFERENCES[1:]))
    attempt("evaluate", *test_set).refused(20, 19)


def test_average_is_the_mean_of_a_runs_last_or_of_named_checkpoints(beamscope, toy_run):
    folders = [checkpoint.folder for checkpoint in toy_run.checkpoints()[-2:]]
    assert beamscope("average", toy_run.folder, "--last", 2, "-o", "last").out == "last\n"
    beamscope("average", *folders, "-o", "named")
    first, second = (read_tensors(folder / "model.safetensors") for folder in folders)
    for name in ("last", "named"):
        mean = read_tensors(Path(name, "model.safetensors"))
        torch.testing.assert_close(mean, {key: (first[key] + second[key]) / 2 for key in first})


def test_average_warns_of_too_few_and_refuses_what_it_cannot_do(attempt, beamscope, toy_run, tiny_model):
    assert "last 4" in beamscope("average", toy_run.folder, "-o", "mean").err
    attempt("average", toy_run.folder, "-o", "mean").refused("already exists")
    attempt("average", toy_run.folder, tiny_model, "-o", "mixed").refused("different vocabularies")
    attempt("average", tiny_model, "--last", 2, "-o", "mixed").refused("--last")
    assert [path.name for path in Path().iterdir()] == ["mean"]


def test_an_exported_run_translates_as_before(beamscope, toy_run):
    beamscope("export", "-m", toy_run.folder, "-o", "marian")
    assert json.loads(Path("marian/config.json").read_bytes())["model_type"] == "marian"
    ours, theirs = (beamscope("translate", "-m", m, stdin="\n".join(SOURCES)).out for m in (toy_run.folder, "marian"))
    assert ours == theirs


def test_corpus_reports_and_prints_the_kept_pairs(beamscope):
    Path("a.en").write_text('a cat\n\n"a dog\n')
    Path("a.de").write_text("eine Katze\nnichts\nein Hund\n")
    report = beamscope("corpus", "a.en", "a.de")
    pairs = beamscope("corpus", "a.en", "a.de", "--pairs")
    assert "2 kept, 1 dropped" in report.out and "empty source" in report.out
    assert (pairs.out, pairs.err) == ('a cat\teine Katze\n"a dog\tein Hund\n', report.out)


def test_corpus_takes_columns_and_an_encoding(beamscope):
    Path("a.csv").write_bytes("id;de;en\n1;Straße;street\n".encode("cp1252"))
    assert beamscope("corpus", "a.csv", "--pairs", "--columns=en,de", "--encoding=cp1252").out == "street\tStraße\n"
