import shutil
from pathlib import Path

import pytest

from engine import Translator, average, export, train
from engine.store.lineage import base_of, runs_behind, runs_of
from tests.builders import PAIRS
from tests.engine.training.small_runs import small_run, write_corpus


@pytest.fixture(scope="module")
def runs(tmp_path_factory, tiny_model):
    """The second is fine-tuned from the first, and that from `tiny_model`."""
    folder = tmp_path_factory.mktemp("lineage")
    corpus = write_corpus(folder / "pairs.tsv", PAIRS)
    first = small_run(folder / "first", corpus, base_model=tiny_model, steps=2, checkpoint_steps=1)
    train(first.folder)
    second = small_run(folder / "second", corpus, base_model=first.folder, steps=1)
    train(second.folder)
    return first, second


def names(runs):
    return [run.name for run in runs]


def test_a_translator_knows_the_checkpoint_that_a_run_stood_for(runs):
    assert Translator(runs[0].folder).model.names == (str(runs[0].best_checkpoint().folder),)


def test_a_checkpoint_leads_to_its_run_and_to_those_before(runs):
    models = [str(runs[1].best_checkpoint().folder)]
    assert names(runs_of(models)) == ["second"]
    assert names(runs_behind(models)) == ["second", "first"]
    assert base_of(models) == str(runs[0].best_checkpoint().folder)


def test_an_average_of_an_average_still_knows_its_run_after_a_move(runs, tiny_model, tmp_path):
    once = average(runs[0].last_checkpoints(2), tmp_path / "once")
    twice = shutil.move(average([once, once], tmp_path / "twice"), tmp_path / "moved")
    assert names(runs_of([str(twice)])) == ["first"]
    assert base_of([str(twice)]) == str(tiny_model)


def test_a_mixed_ensemble_and_a_model_of_no_run_have_no_base(runs, tiny_model):
    first, second = (str(run.best_checkpoint().folder) for run in runs)
    assert [base_of(models) for models in ([first, second], [first, str(tiny_model)], ["starter"])] == [None] * 3


def test_the_first_version_of_an_averages_note_opens(runs, tmp_path):
    stored = (Path(__file__).parents[2] / "fixtures" / "averages" / "version-1" / "averaged.json").read_text("utf-8")
    (tmp_path / "averaged.json").write_text(stored.replace("/runs", runs[0].folder.parent.as_posix()), "utf-8")
    assert names(runs_of([str(tmp_path)])) == ["first", "second"]


def test_nothing_in_an_average_or_its_export_names_a_folder(runs, tmp_path, tmp_path_factory, monkeypatch):
    mean = average([*runs[0].last_checkpoints(2), runs[1].folder], tmp_path / "mean")
    files = [*mean.iterdir(), *export(mean, tmp_path / "exported").iterdir()]
    folders = [folder.name.encode() for folder in (tmp_path_factory.getbasetemp(), runs[0].folder.parent)]
    assert [file.name for file in files if any(folder in file.read_bytes() for folder in folders)] == []
    assert names(runs_of([str(mean)])) == ["first", "second"]
    monkeypatch.setenv("BEAMSCOPE_HOME", str(tmp_path / "someone else's"))
    assert runs_of([str(mean)]) == []
