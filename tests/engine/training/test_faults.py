"""Each fault names its cause and keeps the last good state."""

import errno
import json
from pathlib import Path

import pytest
import torch

from engine.runs.monitor import RunMonitor
from engine.system.errors import RunError
from engine.training import checkpoints, process
from engine.training.create import extend_run
from engine.training.launch import launch
from engine.training.process import train
from engine.training.update import Updater
from engine.translation.translator import Translator
from tests.engine.training.small_runs import assert_same_weights, curve, events, stop_at

OFTEN = {"steps": 12, "checkpoint_steps": 4}


class Killed(BaseException):
    """Passes every handler, as a kill does."""


def monitored(run):
    monitor = RunMonitor(run)
    monitor.poll()
    return monitor


def kill_at(kind, step):
    def listen(event):
        if (event["type"], event.get("step")) == (kind, step):
            raise Killed

    return listen


def assert_resumes_as_if_unbroken(run, whole):
    train(whole.folder)
    assert train(run.folder)
    assert curve(run) == curve(whole)
    assert [event["step"] for event in events(run, "checkpoint")] == [4, 8, 12]
    assert_same_weights(run, whole)
    assert not list(run.folder.rglob("*partial*"))


@pytest.mark.parametrize("log_steps", [1, 100])
def test_a_loss_that_turns_nan_ends_the_run_and_is_never_saved(new_run, monkeypatch, log_steps):
    run = new_run(**OFTEN, log_steps=log_steps, snapshot_megabytes=10)
    update = Updater.update

    def poison(self, batches, step, rate, *rest):
        return update(self, batches, step, torch.nan if step == 5 else rate, *rest)

    monkeypatch.setattr(Updater, "update", poison)
    with pytest.raises(RunError, match=r"NaN.*step 4 is intact"):
        train(run.folder)
    assert (monitored(run).state, [each.step for each in run.checkpoints()]) == ("failed", [4])
    assert "NaN" in monitored(run).problem
    assert max(run.history()) == 4


def test_a_full_disk_keeps_the_last_checkpoint(new_run, monkeypatch):
    run = new_run(**OFTEN)

    def full(path, tensors):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    def fill(event):
        if event.get("step") == 6:
            patch.setattr(checkpoints, "write_tensors", full)

    with monkeypatch.context() as patch, pytest.raises(RunError, match="No space left"):
        train(run.folder, fill)
    assert "No space left" in monitored(run).problem
    assert [path.name for path in run.checkpoints_folder.iterdir()] == ["step-0000004"]
    assert_resumes_as_if_unbroken(run, new_run(**OFTEN))


@pytest.mark.parametrize(("kind", "step"), [("train", 2), ("train", 7), ("checkpoint", 8), ("checkpoint", 12)])
def test_a_killed_run_shows_as_crashed_and_resumes_past_what_was_half_written(new_run, kind, step):
    run = new_run(**OFTEN)
    with pytest.raises(Killed):
        train(run.folder, kill_at(kind, step))
    with run.events_file.open("ab") as stream:
        stream.write('{"type": "train", "note": "猫'.encode()[:-1])
    (run.checkpoints_folder / ".step-0000008.0123abcd.partial").mkdir(parents=True)
    monitor = monitored(run)
    assert (monitor.state, monitor.step) == ("crashed", step)
    assert "killed" in monitor.problem
    assert_resumes_as_if_unbroken(run, new_run(**OFTEN))
    monitor.poll()
    assert (monitor.state, monitor.curve("train", "loss")[0].tolist()) == ("finished", list(range(1, 13)))


def test_a_second_trainer_is_refused_and_disturbs_nothing(new_run):
    run = new_run()
    with run.locked():
        run.request_stop()
        for attempt in (lambda: train(run.folder), lambda: launch(run)):
            with pytest.raises(RunError, match="already"):
                attempt()
        assert run.stop_file.exists() and not run.events_file.exists()
    assert not run.is_alive()


def test_a_stop_during_preparation_can_be_resumed(new_run):
    run = new_run(**OFTEN)
    assert not train(run.folder, lambda event: run.request_stop() if event["type"] == "prepare" else None)
    assert (monitored(run).state, run.data_folder.exists()) == ("stopped", False)
    assert_resumes_as_if_unbroken(run, new_run(**OFTEN))


def halve(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def zero_the_middle(file):
    content = file.read_bytes()
    middle = len(content) * 3 // 4
    file.write_bytes(content[:middle] + bytes(40) + content[middle + 40 :])


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("optimiser.safetensors", halve),
        ("optimiser.safetensors", Path.unlink),
        ("model.safetensors", zero_the_middle),
        ("progress.json", halve),
    ],
)
def test_a_damaged_last_checkpoint_is_named_and_the_run_resumes_from_the_one_before(new_run, name, damage):
    run = new_run(**OFTEN)
    train(run.folder, stop_at(run, 8))
    damage(run.checkpoints()[-1].folder / name)
    assert_resumes_as_if_unbroken(run, new_run(**OFTEN))
    (warning,) = monitored(run).warned.values()
    assert str(Path("step-0000008", name)) in warning and "from step 4" in warning


@pytest.mark.parametrize(
    ("name", "damage"),
    [("progress.json", halve), ("model.json", Path.unlink), ("model.safetensors", halve), ("source.spm", halve)],
)
def test_a_run_opens_past_a_damaged_checkpoint_and_names_it(new_run, name, damage):
    run = new_run(**OFTEN)
    train(run.folder)
    best = run.best_checkpoint()
    damage(best.folder / name)
    with pytest.warns(UserWarning, match=rf"passed over.*{best.folder.name}.{name}"):
        assert Translator(run.folder, device="cpu", precision="float32").translate("a cat").sentences
        assert run.best_checkpoint() != best
        assert len(run.last_checkpoints(5)) == 2


@pytest.mark.parametrize(
    ("name", "damage"),
    [("train.ids", halve), ("train.lengths", halve), ("valid.ids", halve), ("train.ids", zero_the_middle)],
)
def test_damaged_data_is_refused_by_name_and_never_copied(new_run, name, damage):
    run = new_run()
    train(run.folder, stop_at(run, 3))
    sound = (run.data_folder / name).read_bytes()
    damage(run.data_folder / name)
    if damage is halve:  # which a run with no checksums shows too
        (run.data_folder / "checksums.json").unlink()
    with pytest.raises(RunError, match=rf"{name}.* damaged"):
        train(run.folder)
    assert [each.step for each in run.checkpoints()] == [3]
    neighbour = new_run(steps=1)
    train(neighbour.folder)
    assert (neighbour.data_folder / name).read_bytes() == sound


def test_a_device_that_has_gone_is_named_in_the_events(new_run):
    run = new_run()
    run.config_file.write_text(json.dumps(json.loads(run.config_file.read_bytes()) | {"device": "cuda:99"}))
    with pytest.raises(RunError, match="cuda:99"):
        train(run.folder)
    assert "cuda:99" in monitored(run).problem
    extend_run(run, {}, "cpu")
    assert train(run.folder)


def test_a_resumed_run_shows_as_active_before_its_first_step(new_run, monkeypatch):
    run = new_run()
    states = []
    trainer = process.Trainer
    train(run.folder, stop_at(run, 3))
    monkeypatch.setattr(process, "Trainer", lambda *given: states.append(monitored(run).state) or trainer(*given))
    train(run.folder)
    assert states == ["preparing"]


def test_a_stop_says_what_it_waits_for(new_run):
    run = new_run()
    awaited = []

    def listen(event):
        if event["type"] == "start":
            run.request_stop()
        awaited.append(monitored(run).waiting_for)

    train(run.folder, listen)
    assert awaited[-5:] == [
        *["this step to end, to validate and save it"] * 2,
        "the validation of step 1, before it is saved",
        "the checkpoint of step 1 to be written",
        "",
    ]
