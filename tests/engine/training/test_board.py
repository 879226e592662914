import time

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from engine.training.process import train
from tests.engine.training.small_runs import events
from tests.engine.training.test_faults import Killed, kill_at


def scalars(reader):
    reader.Reload()
    return {tag: [(each.step, each.value) for each in reader.Scalars(tag)] for tag in reader.Tags()["scalars"]}


def ours(run):
    fields = {
        "train": ("loss", "rate", "tokens_per_second", "accuracy", "gradient_norm"),
        "validation": ("loss", "perplexity", "bleu"),
    }
    found = {"train": events(run, "train"), "validation": events(run, "base") + events(run, "checkpoint")}
    return {
        f"{group}/{name}": [(event["step"], pytest.approx(event[name], rel=1e-6)) for event in found[group]]
        for group, names in fields.items()
        for name in names
    }


def test_tensorboard_reads_the_curves_as_they_are_written(new_run, tiny_model):
    run = new_run(checkpoint_steps=3, base_model=tiny_model)
    seen = []

    def look(event):
        if event["type"] == "checkpoint":
            seen.append(scalars(EventAccumulator(str(run.folder)))["train/loss"][-1][0])

    train(run.folder, look)
    assert seen == [3, 6]
    found = scalars(EventAccumulator(str(run.folder)))
    assert found == ours(run)
    assert [step for step, _ in found["validation/bleu"]] == [0, 3, 6]


def test_no_step_comes_twice_after_a_resume(new_run):
    run = new_run(steps=8, checkpoint_steps=4)
    with pytest.raises(Killed):
        train(run.folder, kill_at("train", 7))
    left_open = EventAccumulator(str(run.folder))
    assert scalars(left_open)["train/loss"][-1][0] == 6
    time.sleep(1)  # a file is named after its second, and a real resume takes longer
    train(run.folder)
    # A reader that forgets nothing by itself shows what the files hold.
    found = scalars(EventAccumulator(str(run.folder), purge_orphaned_data=False))
    assert [step for step, _ in found["train/loss"]] == list(range(1, 9))
    assert found == ours(run) == scalars(left_open)
