"""A trainer's process: take the lock, prepare, train, and log each event, for TensorBoard too."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto import event_pb2
from tensorboardX.proto.summary_pb2 import Summary

from engine.files.versions import write_stored
from engine.runs.events import (
    CorpusPrepared,
    Ended,
    Event,
    EventTail,
    Preparing,
    Scored,
    Trained,
    Warned,
    append_event,
    rewind_events,
)
from engine.runs.monitor import CURVES, polled
from engine.runs.run import Run, RunConfig, passed_over, step_folders
from engine.system.errors import Cancelled, RunError, explain
from engine.system.threads import tune_training_process, use_threads
from engine.training.checkpoints import discard_after
from engine.training.distributed import ProcessGroup, join_process_group
from engine.training.prepare import prepare_data
from engine.training.presets import make_settings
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
    with join_process_group() as group, run.locked() if group.leads else nullcontext():
        if group.leads:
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
    if group.leads:
        append_event(run.events_file, event)
        listener(event)


def _train(run: Run, group: ProcessGroup, emit: Listener, began: float) -> bool:
    if group.leads:
        _take_steps_of_its_like(run)
    config = run.read_config()
    use_threads(config.threads)
    with group.on(config.device) as group, borrowed_generators(group.device):
        if group.leads:
            _prepare(run, config, emit)
        group.wait_for_leader()
        with _also_for_tensorboard(run, emit) if group.leads else nullcontext(emit) as emit:
            trainer = Trainer(run, config, group, emit, began)
            with closing(trainer.updater):
                return trainer.train()


@contextmanager
def _also_for_tensorboard(run: Run, emit: Listener) -> Iterator[Listener]:
    with closing(TensorBoardLog(run)) as board:

        def emit_to_both(event: Event) -> None:
            emit(event)
            board.add(event)

        yield emit_to_both


def _take_steps_of_its_like(run: Run) -> None:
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


class TensorBoardLog:
    """Begins with all that `events.jsonl` holds, in a new file: so the two agree after any crash or resume."""

    def __init__(self, run: Run) -> None:
        for earlier in run.folder.glob("events.out.tfevents.*"):
            earlier.write_bytes(b"")  # a TensorBoard that is running would wait for ever at a deleted file
        self._writer = EventsWriter(str(run.folder / "events"))
        # Tells a TensorBoard that has read the earlier file to forget it.
        restart = event_pb2.SessionLog(status=event_pb2.SessionLog.START)
        self._writer.write_event(event_pb2.Event(step=0, session_log=restart))
        for event in EventTail(run.events_file).read():
            self._write(event)

    def add(self, event: Event) -> None:
        self._write(event)
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()

    def _write(self, event: Event) -> None:
        if isinstance(event, Trained | Scored):
            group, kind = ("train", "train") if isinstance(event, Trained) else ("validation", "checkpoint")
            fields = event.model_dump(include=set(CURVES[kind]), exclude_none=True)
            values = [Summary.Value(tag=f"{group}/{name}", simple_value=value) for name, value in fields.items()]
            summary = Summary(value=values)
            self._writer.write_event(event_pb2.Event(wall_time=event.time, step=event.step, summary=summary))


if __name__ == "__main__":
    tune_training_process()
    train(sys.argv[1])
