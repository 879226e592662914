import socket
import subprocess
import sys
import time

import psutil
import pytest

from engine.runs.monitor import RunMonitor
from engine.training.create import extend_run
from engine.training.launch import launch
from engine.training.process import train
from tests.engine.training.small_runs import ROOT, SMALL, assert_same_weights, child_environment, curve, events


def wait_for(monitor, condition):
    give_up = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < give_up and monitor.state not in ("failed", "crashed"), monitor.log_tail()
        time.sleep(0.02)
        monitor.poll()


def test_a_detached_run_is_followed_stopped_and_resumed(new_run, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    run = new_run(steps=10**6)
    monitor = RunMonitor(run)
    child = psutil.Process(launch(run))
    try:
        monitor.poll()
        assert monitor.state == "starting"
        assert events(run, "launch")[0]["process"]["pid"] == child.pid
        wait_for(monitor, lambda: monitor.step >= 3)
        assert monitor.state == "training" and monitor.seconds_left > 0
        run.request_stop()
        wait_for(monitor, lambda: monitor.state == "stopped" and not run.is_alive())
        assert run.best_checkpoint().step == monitor.step

        steps = monitor.step + 4
        extend_run(run, {"steps": steps})
        child = psutil.Process(launch(run))
        wait_for(monitor, lambda: monitor.state == "finished" and not run.is_alive())
    finally:
        if run.is_alive():
            child.kill()
    assert monitor.curve("train", "loss")[0].tolist() == list(range(1, steps + 1))


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_processes_under_torchrun_equal_one(new_run, toy_corpus, tmp_path):
    changes = {"device_tokens": 32, "optimiser": "nesterov", "rate": 0.3, "checkpoint_steps": 3}
    alone = new_run(**changes)
    train(alone.folder)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    group = type(alone)(tmp_path / "group")
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    command += [f"--master-port={port}", ROOT / "main.py", "train", "-o", group.folder, "--corpus", toy_corpus]
    command += ["--preset=base", "--device=cpu", *(f"--set={key}={value}" for key, value in (SMALL | changes).items())]
    done = subprocess.run(
        command, env=child_environment() | {"GLOO_SOCKET_IFNAME": "lo"}, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout == f"{group.best_checkpoint().folder}\n"
    assert [event["processes"] for event in events(group, "start")] == [2]
    assert sum(curve(group), ()) == pytest.approx(sum(curve(alone), ()), abs=1e-5)
    assert_same_weights(group, alone, 1e-5)
