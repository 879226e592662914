"""Other processes: whether one still lives, and contention, which is whether they are using the processor's cores."""

import socket
import sys
import threading
import time
from dataclasses import dataclass
from typing import NamedTuple, Self

import psutil

# A start time is worked out from the time of booting, which wavers as the system's clock is adjusted.
_SAME_START_SECONDS = 2


@dataclass(frozen=True)
class ProcessIdentity:
    """An id alone would not do: each machine has its own, and gives an ended process's id to a later one."""

    host: str
    pid: int
    started: float  # Unix seconds

    @classmethod
    def of(cls, pid: int) -> Self:
        return cls(socket.gethostname(), pid, psutil.Process(pid).create_time())

    def lives(self) -> bool | None:
        """None if it can't be asked, as on another machine."""
        if self.host != socket.gethostname():
            return None
        try:
            process = psutil.Process(self.pid)
            is_the_same = abs(process.create_time() - self.started) < _SAME_START_SECONDS
            # A zombie has ended, and keeps its id only until its parent asks how.
            return is_the_same and process.status() != psutil.STATUS_ZOMBIE
        except (psutil.NoSuchProcess, ValueError):  # ValueError: no process can have such an id
            return False
        except psutil.AccessDenied:
            return None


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
