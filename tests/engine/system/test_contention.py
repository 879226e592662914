import os
import subprocess
import sys
import time
from types import SimpleNamespace

import psutil
import pytest

from engine.system.contention import ContentionMonitor, CpuTimes, read_cpu_times


@pytest.mark.parametrize(
    ("cores", "taken", "threads", "is_contended"),
    [
        (2, 0.2, 2, False),
        (2, 1.0, 2, True),
        (2, 0.0, 8, False),
        (16, 3.0, 8, False),
        (16, 12.0, 8, True),
    ],
)
def test_others_contend_only_when_they_take_cores_that_our_threads_need(cores, taken, threads, is_contended):
    watch = ContentionMonitor()
    watch.close()
    watch.note(CpuTimes(100, 50, cores), CpuTimes(102, 50 + 2 * taken, cores))
    assert watch.is_contended(threads) == is_contended


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere every core is counted")
@pytest.mark.parametrize(("own_niceness", "others"), [(0, 2 * 11 - 5), (10, 2 * 111 - 5)])
def test_our_own_time_other_cores_and_programs_that_give_way_are_left_out(monkeypatch, own_niceness, others):
    monkeypatch.setattr(psutil, "cpu_times", lambda percpu: [SimpleNamespace(user=10, system=1, nice=100)] * 4)
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda self: [1, 3])
    monkeypatch.setattr(psutil.Process, "nice", lambda self: own_niceness)
    monkeypatch.setattr(time, "process_time", lambda: 5)
    reading = read_cpu_times()
    assert (reading.others, reading.cores) == (others, 2)


def test_a_busy_program_is_noticed():
    watch = ContentionMonitor()
    give_up = time.monotonic() + 60
    busy = subprocess.Popen([sys.executable, "-c", "while True: pass"])
    try:
        while not watch.is_contended(os.cpu_count()):
            assert time.monotonic() < give_up
            time.sleep(0.05)
    finally:
        busy.kill()
        busy.wait()
        watch.close()
