"""Starting a trainer in a process of its own, which outlives its parent."""

import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from engine.runs.events import Launched, append_event
from engine.runs.run import Run
from engine.system.errors import RunError
from engine.system.processes import ProcessIdentity

_LOW_PRIORITY = 10  # as niceness
_LOWEST_PRIORITY = 19


def launch(run: Run) -> int:
    """Start or resume `run` in a detached process, at a low priority. Returns its id."""
    run.require_resumable()
    try:
        # The trainer waits for this lock before it writes, so its events come after the launch's.
        with run.locked():
            child = start_detached("engine.training.process", [str(run.folder)], run.log_file)
            append_event(run.events_file, Launched(process=ProcessIdentity.of(child.pid)))
    except OSError as cause:
        raise RunError(f"Can't start training in {run.folder}: {cause.strerror}.") from cause
    return child.pid


def start_detached(
    module: str, arguments: list[str], log_file: Path, stdin: int = subprocess.DEVNULL
) -> subprocess.Popen[bytes]:
    # Idle threads sleep rather than spin, which leaves their cores to the window.
    environment = {"OMP_WAIT_POLICY": "PASSIVE", **os.environ}
    # The child runs this very copy of Beamscope, installed or not.
    paths = [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    flags = 0
    if sys.platform == "win32":
        flags = (
            subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.BELOW_NORMAL_PRIORITY_CLASS
        )
    with log_file.open("ab") as log:
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", module, *arguments],
            stdin=stdin,
            stdout=log,
            stderr=log,
            cwd=log_file.anchor,  # and not a run's folder, which may be deleted while a queue lives
            env=environment,
            start_new_session=True,
            creationflags=flags,
        )
    _lower_priority(child.pid)
    # An ended child stays in the system's table of processes until its parent has waited for it.
    threading.Thread(target=child.wait, name="reaper", daemon=True).start()
    return child


def _lower_priority(pid: int) -> None:
    if sys.platform != "win32":  # where a flag did it at the start
        own_niceness = os.getpriority(os.PRIO_PROCESS, 0)
        os.setpriority(os.PRIO_PROCESS, pid, max(_LOW_PRIORITY, own_niceness))
        # Linux may share the cores out by session first, and the child leads a session of its own: sched(7).
        with suppress(OSError):
            Path(f"/proc/{pid}/autogroup").write_text(str(_LOWEST_PRIORITY))
