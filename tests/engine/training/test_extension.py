import pytest

from engine.runs.monitor import polled
from engine.system.errors import SettingError
from engine.training.create import extend_run
from engine.training.process import train
from engine.training.schedule import MOST_STEPS_DRAWN, plan_extension
from tests.engine.training.small_runs import curve


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"schedule": "linear"}, "jumps"),
        ({"schedule": "inverse_sqrt"}, "no jump"),
        ({"schedule": "constant"}, "no jump"),
        ({"schedule": "constant", "warmup": 1000}, "drops"),
    ],
)
def test_the_rates_that_are_shown_are_those_that_come(new_run, settings, words):
    run = new_run(steps=8, **settings)
    train(run.folder)
    planned = plan_extension(run.read_config().settings, polled(run).trained, {"steps": 60})
    extend_run(run, {"steps": 60})
    train(run.folder)
    steps, _, rates, _ = zip(*curve(run), strict=True)
    assert (planned.last_rate, planned.steps.tolist()) == (rates[7], list(steps[8:]))
    assert planned.rates == pytest.approx(rates[8:])
    assert words in planned.describe()


def test_epochs_are_turned_into_steps_and_a_limit_that_is_passed_is_refused(new_run):
    run = new_run(steps=None, epochs=1)
    train(run.folder)
    settings, point = run.read_config().settings, polled(run).trained
    assert plan_extension(settings, point, {"epochs": 3}).steps[-1] == 3 * point.step
    assert plan_extension(settings, point, {"steps": 10**30}).steps[-1] == MOST_STEPS_DRAWN
    for limit in ({"epochs": 1}, {"steps": point.step}):
        with pytest.raises(SettingError, match="already trained"):
            plan_extension(settings, point, limit)
