import pytest

from engine.runs.health import symptoms
from engine.runs.monitor import polled
from engine.training.process import train
from tests.engine.training.small_runs import events
from tests.engine.training.test_faults import Killed, kill_at


def test_step_zero_has_the_scores_of_the_model_that_is_fine_tuned(new_run):
    base = new_run(steps=12)
    train(base.folder)
    assert polled(base).base is None
    run = new_run(base_model=base.folder, steps=4, rate=1e-3)
    with pytest.raises(Killed):
        train(run.folder, kill_at("train", 2))
    train(run.folder)
    monitor = polled(run)
    steps, losses = monitor.curve("checkpoint", "loss")
    assert steps.tolist() == [0, 4]
    assert losses[0] == pytest.approx(base.best_checkpoint().validation.loss)
    assert losses[1] < losses[0] and "setback" not in symptoms(monitor)
    assert len(events(run, "base")) == 1
