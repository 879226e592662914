"""Contention: whether other programs are using the processor's cores."""

import sys
import threading
import time
from typing import NamedTuple

import psutil

_SECONDS_BETWEEN_LOOKS = 0.25
_BUSY_CORE = 0.5  # the share of a core that others may take before it counts as theirs


class CpuTimes(NamedTuple):
    """Running totals, in seconds."""

    clock: float
    others: float  # the processor time of other programs, on the cores that this one may use
    cores: int


class ContentionMonitor:
    """Looks at the system's counters on a thread of its own, so that asking costs nothing. Close it when done."""

    def __init__(self) -> None:
        self._free_cores: float | None = None  # unknown until the second look
        self._cores = 0
        self._closed = threading.Event()
        threading.Thread(target=self._watch, name="contention monitor", daemon=True).start()

    def is_contended(self, threads: int) -> bool:
        """Whether others have just been using cores that this many threads would need."""
        return self._free_cores is not None and self._free_cores < min(threads, self._cores) - _BUSY_CORE

    def close(self) -> None:
        self._closed.set()

    def _watch(self) -> None:
        before = read_cpu_times()
        while not self._closed.wait(_SECONDS_BETWEEN_LOOKS):
            now = read_cpu_times()
            self.note(before, now)
            before = now

    def note(self, before: CpuTimes, now: CpuTimes) -> None:
        taken = (now.others - before.others) / (now.clock - before.clock)
        self._cores = now.cores
        self._free_cores = now.cores - taken


def read_cpu_times() -> CpuTimes:
    process = psutil.Process()
    cores = psutil.cpu_times(percpu=True)
    if sys.platform == "linux":  # a container or `taskset` may allow only some
        allowed = process.cpu_affinity()
        cores = [core for number, core in enumerate(cores) if number in allowed]
    busy = sum(core.user + core.system for core in cores)
    # Time at a lowered priority is counted apart, as `nice`. Such programs give way, unless this is one of them.
    if sys.platform != "win32" and process.nice() > 0:
        busy += sum(core.nice for core in cores)
    return CpuTimes(clock=time.monotonic(), others=busy - time.process_time(), cores=len(cores))
