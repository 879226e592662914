"""Reading a run's checkpoints while its trainer prunes them. The test plays the trainer, at the worst moments."""

import shutil
import subprocess
import sys

import pytest
import torch

from engine.models.weights import weights_of
from engine.store.average import average
from engine.store.lineage import runs_behind
from engine.store.loading import load_model
from engine.store.locate import pinned
from engine.system.errors import ModelError
from engine.training.checkpoints import prune_checkpoints
from engine.training.process import train
from engine.training.validation import average_in_run
from engine.translation.translator import Translator
from tests.engine.training.small_runs import child_environment, live_run


@pytest.fixture
def run(new_run, monkeypatch):
    with live_run(new_run(checkpoint_steps=2), monkeypatch) as run:
        yield run


@pytest.mark.parametrize(
    "read",
    [
        lambda run, folders: average(folders, run.folder.parent / "mean"),
        lambda run, folders: average_in_run(run, folders),
        lambda run, folders: average_in_run(run, ()),
        lambda run, folders: Translator(folders, precision="float32"),
        lambda run, folders: load_model(folders[0]),
    ],
    ids=["average", "ticked", "last", "ensemble", "one"],
)
def test_nothing_is_pruned_while_it_is_read_and_it_is_pruned_later(run, read):
    read(run, run.last_checkpoints(3))
    prune_checkpoints(run, keep=1)
    assert [each.step for each in run.checkpoints()] == [6]


def test_a_reader_that_is_killed_holds_nothing(run):
    code = "import sys; from engine.runs.run import Run\nwith Run(sys.argv[1]).held(): print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, run.folder], env=child_environment(), **pipes) as reader:
        reader.stdout.readline()
        prune_checkpoints(run, keep=1)
        assert len(run.checkpoints()) == 3
        reader.kill()
    prune_checkpoints(run, keep=1)
    assert len(run.checkpoints()) == 1


def test_a_checkpoint_that_was_pruned_before_says_so(run):
    first = run.checkpoints()[0].folder
    prune_checkpoints(run, keep=1)
    with pytest.raises(ModelError, match="keeps only its last checkpoints"):
        load_model(first)


def test_fine_tuning_a_live_runs_checkpoint_outlasts_it(run, new_run):
    first = run.checkpoints()[0].folder
    expected = {name: weight.clone() for name, weight in weights_of(load_model(first).network).items()}
    tuning = new_run(base_model=first, steps=1)
    shutil.rmtree(first)
    assert train(tuning.folder)
    assert [each.folder for each in runs_behind([pinned(str(tuning.folder))])] == [tuning.folder, run.folder]
    torch.testing.assert_close(weights_of(load_model(tuning.read_config().base_model).network), expected)
