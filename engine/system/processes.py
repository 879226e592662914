"""Whether another process still lives."""

import socket
from dataclasses import dataclass
from typing import Self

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
