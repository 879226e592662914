import pytest

from engine.runs.disk import bytes_on_disk, free, spare_parts
from engine.runs.monitor import polled
from engine.store.loading import load_model
from engine.system.errors import RunError, SettingError
from engine.training.create import extend_run
from engine.training.launch import launch
from engine.training.process import train
from engine.training.run_queue import enqueue
from engine.training.validation import average_in_run
from tests.engine.training.small_runs import assert_same_weights, stop_at

SETTINGS = {"steps": 8, "checkpoint_steps": 2, "snapshot_megabytes": 5}


def bytes_in(folder):
    return sum(len(path.read_bytes()) for path in folder.rglob("*") if path.is_file())


def test_each_part_frees_what_it_says_and_the_models_stay(new_run):
    run = new_run(**SETTINGS)
    train(run.folder)
    average = average_in_run(run, ())
    parts = spare_parts(run)
    assert [part.name for part in parts] == ["snapshots", "checkpoints", "resume"]
    for part in parts:
        before = bytes_on_disk(run.folder)
        assert before == bytes_in(run.folder)
        free(run, [part.name])
        assert before - bytes_in(run.folder) == part.size > 0
    assert not spare_parts(run)
    assert [load_model(each).card.config.d_model for each in (run.folder, average)] == [16, 16]
    for attempt in (lambda: train(run.folder), lambda: launch(run), lambda: enqueue([run])):
        with pytest.raises(RunError, match="free space"):
            attempt()
    with pytest.raises(RunError, match="free space"):
        extend_run(run, {"steps": 10})
    assert polled(run).state == "finished"
    assert train(new_run(**SETTINGS).folder)  # which must not copy the freed run's data


def test_a_run_resumes_exactly_without_its_snapshots_and_other_checkpoints(new_run):
    run, whole = new_run(**SETTINGS), new_run(**SETTINGS)
    train(whole.folder)
    train(run.folder, stop_at(run, 5))
    free(run, ["snapshots", "checkpoints"])
    train(run.folder)
    assert_same_weights(run, whole)


def test_an_early_best_is_not_taken_for_one_of_the_last(new_run):
    run = new_run(**SETTINGS)
    train(run.folder)
    progress = run.checkpoints()[0].folder / "progress.json"
    progress.write_text('{"step": 2, "validation": {"loss": 0, "perplexity": 1, "bleu": 100}}')
    free(run, ["checkpoints"])
    assert [each.step for each in run.checkpoints()] == [2, 8]
    assert [folder.name for folder in run.last_checkpoints(5)] == ["step-0000008"]


def test_nothing_is_freed_of_a_live_run_or_by_a_wrong_name(new_run):
    run = new_run(**SETTINGS)

    def try_to_free(event):
        if event["type"] == "checkpoint":
            with pytest.raises(RunError, match="Stop it"):
                free(run, ["snapshots"])

    train(run.folder, try_to_free)
    with pytest.raises(SettingError, match="snapshots, checkpoints, resume"):
        free(run, ["snapshots", "all"])
    assert 0 in run.history()
