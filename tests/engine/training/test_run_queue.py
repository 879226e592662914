import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from engine.runs.monitor import polled
from engine.system.errors import RunError, SettingError
from engine.training.create import create_runs
from engine.training.run_queue import enqueue, variations
from tests.engine.training.small_runs import child_environment, events


def wait_until(is_so):
    deadline = time.monotonic() + 600  # a queue gives way to every other program
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_queue_outlives_its_parent_and_every_kind_of_bad_run(new_run):
    killed, cancelled, damaged, sound = runs = [new_run(steps=2) for _ in range(4)]
    code = (
        "import sys; from engine.runs.run import Run; from engine.training.run_queue import enqueue\n"
        "print(enqueue([Run(folder) for folder in sys.argv[2:]], after=[Run(sys.argv[1])]))"
    )
    ahead = new_run()
    with ahead.locked():  # as its trainer would
        command = [sys.executable, "-c", code, *(run.folder for run in (ahead, *runs))]
        queue = int(subprocess.run(command, env=child_environment(), capture_output=True, check=True).stdout)
        assert [polled(run).state for run in runs] == ["queued"] * 4
        with pytest.raises(RunError, match="already queued"):
            enqueue([sound])
        cancelled.request_stop()
        damaged.config_file.write_text("{")
        released = time.time()
    wait_until(lambda: events(killed, "launch"))
    (launched,) = events(killed, "launch")
    psutil.Process(launched["process"]["pid"]).kill()
    wait_until(lambda: has_ended(queue) and not polled(sound).is_pending)
    assert [polled(run).state for run in runs] == ["crashed", "stopped", "failed", "finished"]
    assert released - 0.01 <= launched["time"] < events(sound, "launch")[0]["time"]
    assert "not valid JSON" in polled(damaged).problem
    assert not events(cancelled, "launch")


def test_a_cancelled_queue_ends_and_a_killed_one_says_so(new_run):
    ahead, run = new_run(), new_run()
    with ahead.locked():
        queue = enqueue([run], after=[ahead])
        run.request_stop()
        wait_until(lambda: has_ended(queue))
        queue = enqueue([run], after=[ahead])
        assert polled(run).state == "queued"
        psutil.Process(queue).kill()
        wait_until(lambda: has_ended(queue))
    assert "queue ended before this run's turn" in polled(run).problem


def test_each_value_gets_a_run_that_differs_in_nothing_else(new_run, tmp_path):
    config = new_run().read_config()
    runs = create_runs(variations(tmp_path / "try", config, "clip", "none, 0.50 2,"))
    assert [run.name for run in runs] == ["try-clip-none", "try-clip-0.5", "try-clip-2"]
    expected = [config.settings.model_copy(update={"clip": clip}) for clip in (None, 0.5, 2)]
    assert [run.read_config().settings for run in runs] == expected
    with pytest.raises(RunError, match="never overwritten"):
        create_runs(variations(tmp_path / "try", config, "clip", "3, 2"))
    assert not (tmp_path / "try-clip-3").exists()


@pytest.mark.parametrize(
    ("key", "values", "named"),
    [
        ("dropout", "0.1", "2 to 100"),
        ("dropout", "0.1, lots", "dropout"),
        ("dropuot", "0.1, 0.2", "Did you mean dropout"),
        ("dropout", "0.1, 0.10", "twice"),
        ("weight_decay", "0,1, 0,2", "with a point"),
        ("heads", "2, 3", "divide"),
        ("cell", "gru, lstm", "no effect"),
        ("seed", ",".join(map(str, range(101))), "2 to 100"),
    ],
)
def test_bad_values_are_refused_by_name(new_run, key, values, named):
    with pytest.raises(SettingError, match=named):
        variations(Path("try"), new_run().read_config(), key, values)
