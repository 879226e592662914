"""Runs that train one after another.

A queue is a small process that outlives its parent, and starts an ordinary trainer for each run in turn.
It stores nothing: a run waits while its last event names a queue that lives.
"""

import json
import subprocess
import sys
import time
import traceback
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from engine.runs.comparison import setting_in_words
from engine.runs.events import Ended, Queued, append_event
from engine.runs.monitor import RunMonitor, State, polled
from engine.runs.run import Run, RunConfig
from engine.runs.settings import LIMITS, unused_settings
from engine.system.errors import RunError, SettingError, explain
from engine.system.processes import ProcessIdentity
from engine.training.launch import launch, start_detached
from engine.training.presets import make_settings

MOST_VALUES = 100
_POLL_SECONDS = 1


def split_values(values: str) -> list[str]:
    return values.replace(",", " ").split()


def variations(folder: Path, config: RunConfig, key: str, values: str) -> dict[Path, RunConfig]:
    """A run for each of the comma-separated `values` of one setting, named after `folder` and the value."""
    texts = split_values(values)
    if not 2 <= len(texts) <= MOST_VALUES:
        raise SettingError(f"To compare {key}, give 2 to {MOST_VALUES} of its values with commas between them.")
    if key in unused_settings(config.settings.family, fine_tunes=config.base_model is not None):
        raise SettingError(f"{key} has no effect on this model, so the runs would all be the same.")
    planned: dict[Path, RunConfig] = {}
    for text in texts:
        settings = make_settings(config.settings, {key: text})
        value = setting_in_words(getattr(settings, key))
        own = folder.parent / f"{folder.name}-{key}-{value}"
        if own in planned:
            raise SettingError(f"The value {value} of {key} is given twice. Write decimals with a point, as in 0.1.")
        earlier = tuple(each.name for each in planned) if settings.minutes and key not in LIMITS else ()
        planned[own] = config.model_copy(update={"settings": settings, "steps_like": earlier})
    return planned


class _Order(BaseModel):
    """What a queue is told as it starts."""

    queue: ProcessIdentity
    runs: list[Path]
    after: list[Path]


def enqueue(runs: Sequence[Run], after: Iterable[Run] = ()) -> int:
    """Train `runs` in turn, once none of `after` is training or waiting. Returns the id of the queue's process."""
    for run in runs:
        run.require_resumable()
        if (monitor := polled(run)).is_pending:
            raise RunError(f"{run.name} is already {monitor.state}.")
    ahead = [run.folder for run in after if polled(run).is_pending]
    child = start_detached("engine.training.run_queue", [], runs[0].log_file, stdin=subprocess.PIPE)
    assert child.stdin is not None
    # The queue reads its order to the end before it begins, so it finds every run marked.
    with child.stdin:
        order = _Order(queue=ProcessIdentity.of(child.pid), runs=[run.folder for run in runs], after=ahead)
        for run in runs:
            with run.locked():
                append_event(run.events_file, Queued(process=order.queue))
        child.stdin.write(json.dumps(order.model_dump(), default=str).encode())
    return child.pid


def _serve(order: _Order) -> None:
    own = [RunMonitor(Run(folder)) for folder in order.runs]
    watched = [*(RunMonitor(Run(folder)) for folder in order.after), *own]
    for monitor in own:
        while _state(monitor) == "queued" and monitor.queue == order.queue:
            if not any(_goes_first(other, order.queue) for other in watched):
                _start(monitor.run)
                break
            time.sleep(_POLL_SECONDS)


def _state(monitor: RunMonitor) -> State | None:
    """None if the run has been deleted."""
    monitor.poll()
    return monitor.state if monitor.run.config_file.exists() else None


def _goes_first(other: RunMonitor, queue: ProcessIdentity) -> bool:
    """Only an earlier queue's runs are waited for, or two queues could wait for each other."""
    if _state(other) is None:
        return False
    return other.is_active or (other.queue is not None and other.queue.started < queue.started)


def _start(run: Run) -> None:
    try:
        launch(run)
    except Exception as error:  # whatever is wrong with this run, the next ones get their turn
        traceback.print_exc()
        if not run.is_alive():  # unless somebody has just started it by hand
            with suppress(OSError):
                append_event(run.events_file, Ended(state="failed", message=explain(error) or repr(error)))


if __name__ == "__main__":
    _serve(_Order.model_validate(json.load(sys.stdin)))
