"""A trainer's process: take the lock, prepare, train, and log each event."""

import sys
import time
from collections.abc import Callable
from contextlib import closing, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

from engine.files.versions import write_stored
from engine.runs.events import (
    CorpusPrepared,
    Ended,
    Event,
    Preparing,
    Warned,
    append_event,
    rewind_events,
)
from engine.runs.monitor import polled
from engine.runs.run import Run, RunConfig, passed_over, step_folders
from engine.system.errors import Cancelled, RunError, explain
from engine.system.threads import tune_training_process, use_threads
from engine.training.checkpoints import discard_after
from engine.training.distributed import ProcessGroup, join_process_group
from engine.training.prepare import prepare_data
from engine.training.presets import make_settings
from engine.training.tensorboard_log import TensorBoardLog
from engine.training.trainer import Trainer
from engine.training.update import borrowed_generators

Listener = Callable[[Event], None]


def train(folder: Path | str, listener: Callable[[dict[str, Any]], None] = lambda event: None) -> bool:
    """Train a run in this process, from its last checkpoint. Returns whether it reached its limit.

    `listener` gets each event as it is written to `events.jsonl`.
    """
    return train_run(Run(folder), lambda event: listener(event.model_dump(exclude_none=True)))


def train_run(run: Run, listener: Listener) -> bool:
    """The same, with each event as an object of its class."""
    began = time.monotonic()
    with join_process_group() as group, run.locked() if group.is_leader else nullcontext():
        if group.is_leader:
            run.require_resumable()  # a refusal is no failure of the run
        emit = partial(_record, run, group, listener)
        try:
            finished = _train(run, group, emit, began)
        except Cancelled:
            finished = False
        except Exception as error:
            message = explain(error, "Lower max_tokens, or train a smaller model.")
            with suppress(OSError):  # a full disk may be the very failure
                emit(Ended(state="failed", message=message or f"{type(error).__name__}: {error}"))
            if message is None:
                raise
            raise RunError(message) from error
        emit(Ended(state="finished" if finished else "stopped"))
        return finished


def _record(run: Run, group: ProcessGroup, listener: Listener, event: Event) -> None:
    if group.is_leader:
        append_event(run.events_file, event)
        listener(event)


def _train(run: Run, group: ProcessGroup, emit: Listener, began: float) -> bool:
    if group.is_leader:
        _match_steps_of_earlier_run(run)
    config = run.read_config()
    use_threads(config.threads)
    with group.on(config.device) as group, borrowed_generators(group.device):
        if group.is_leader:
            _prepare(run, config, emit)
        group.wait_for_leader()
        with closing(TensorBoardLog(run)) if group.is_leader else nullcontext() as board:

            def emit_to_both(event: Event) -> None:
                emit(event)
                if board:
                    board.add(event)

            trainer = Trainer(run, config, group, emit_to_both, began)
            with closing(trainer.updater):
                return trainer.train()


def _match_steps_of_earlier_run(run: Run) -> None:
    """Runs that are compared get equal steps, whatever else the machine does while each of them trains."""
    config = run.read_config()
    if config.steps_like and not step_folders(run.checkpoints_folder):
        others = (polled(Run(run.folder.with_name(name))) for name in config.steps_like)
        if first := next((other for other in others if other.state == "finished"), None):
            settings = make_settings(config.settings, {"steps": first.step})
            write_stored(run.config_file, config.model_copy(update={"settings": settings, "steps_like": ()}))


def _prepare(run: Run, config: RunConfig, emit: Listener) -> None:
    """Bring the folder back to its last checkpoint, and make its data if it has none."""
    if run.data_folder.exists():
        run.require_sound_data()
    flaws = run.set_damaged_aside()
    last_step = max(step_folders(run.checkpoints_folder), default=0)
    rewind_events(run.events_file, last_step)
    discard_after(run, last_step)
    if flaws:
        message = f"{' '.join(map(passed_over, flaws))} The run goes on from step {last_step:,}."
        emit(Warned(kind="damaged checkpoint", message=message))
    if run.data_folder.exists():
        # Until it has a new event, a resumed run would look stopped.
        emit(Preparing(activity="Resuming"))
        return
    summary = prepare_data(run, config, partial(_report_preparation, run, emit))
    emit(CorpusPrepared(**summary.model_dump()))


def _report_preparation(run: Run, emit: Listener, activity: str, done: float, total: float) -> None:
    if run.stop_file.exists():
        raise Cancelled
    emit(Preparing(activity=activity, done=done, total=total))


if __name__ == "__main__":
    tune_training_process()
    train(sys.argv[1])
