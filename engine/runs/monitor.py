"""Following a run from outside, through its events alone."""

import os
import time
from array import array
from collections import defaultdict
from typing import Literal

import numpy as np

from engine.runs.events import (
    BaseScored,
    Checkpointed,
    CorpusPrepared,
    Ended,
    Event,
    EventTail,
    Launched,
    Preparing,
    Queued,
    Scored,
    Started,
    Trained,
    Validating,
    Warned,
)
from engine.runs.run import Run
from engine.system.processes import ProcessIdentity

State = Literal[
    "new", "queued", "starting", "preparing", "training", "stopping", "stopped", "finished", "failed", "crashed"
]
# The fields that are drawn over the steps, by the `type` of the events that hold them.
CURVES = {
    "train": ("loss", "rate", "tokens_per_second", "accuracy", "gradient_norm", "discriminator"),
    "checkpoint": ("loss", "perplexity", "bleu"),
}
Axis = Literal["step", "epoch", "seconds"]
_ALSO_KEPT = {"train": ("epoch", "seconds", "processor"), "checkpoint": ()}
_UNSEEN_START_SECONDS = 600  # how long a trainer may take to start, where its process can't be asked
_LOG_BYTES = 4000


class RunMonitor:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.state: State = "new"
        self._tail = EventTail(run.events_file)
        self._clear()

    def _clear(self) -> None:
        # The latest event of each kind.
        self.preparing: Preparing | None = None
        self.corpus: CorpusPrepared | None = None
        self.started: Started | None = None
        self.trained: Trained | None = None
        self.base: BaseScored | None = None
        self.checkpoints: list[Checkpointed] = []
        self.warned: dict[str, str] = {}  # the latest message of each kind
        self.last_event: Event | None = None
        self._columns: dict[tuple[str, str], array[float]] = defaultdict(lambda: array("d"))

    def poll(self, most_bytes: int = -1) -> bool:
        """Reads what is new. Returns whether anything changed."""
        # Asked before reading: a trainer that ends in between has then written its last event, and isn't a crash.
        holds_lock = self.run.is_alive()
        events = self._tail.read(most_bytes)
        last_before = self.last_event
        state_before = self.state
        if self._tail.restarted:
            self._clear()
        for event in events:
            self._add(event)
        if not self.is_behind:
            self.state = self._state(holds_lock)
        return self.last_event is not last_before or self._tail.restarted or self.state != state_before

    def _add(self, event: Event) -> None:
        self.last_event = event
        match event:
            case Warned():
                self.warned[event.kind] = event.message
            case Trained():
                self.trained = event
                self._extend_curves("train", event)
            case Checkpointed():
                self.checkpoints.append(event)
                self._extend_curves("checkpoint", event)
            case BaseScored():
                self.base = event
                self._extend_curves("checkpoint", event)
            case Preparing():
                self.preparing = event
            case CorpusPrepared():
                self.corpus = event
            case Started():
                self.started = event

    def _extend_curves(self, kind: str, event: Trained | Scored) -> None:
        for name in (*CURVES[kind], *_ALSO_KEPT[kind]):
            if (value := getattr(event, name)) is not None:
                self._columns[kind, name].extend((event.step, value))

    def curve(self, kind: str, name: str, axis: Axis = "step") -> tuple[np.ndarray, np.ndarray]:
        """Where on `axis` each event of type `kind` lies, and its field `name`. `CURVES` lists both."""
        steps, values = np.array(self._columns[kind, name]).reshape(-1, 2).T
        if axis == "step":
            return steps, values
        known_steps, places = self.curve("train", axis)
        return np.interp(steps, np.append(0, known_steps), np.append(0, places)), values

    @property
    def is_behind(self) -> bool:
        """Whether the last poll left events unread."""
        return self._tail.has_more

    @property
    def is_active(self) -> bool:
        return self.state in ("starting", "preparing", "training", "stopping")

    @property
    def is_pending(self) -> bool:
        """Whether it is training, or will be."""
        return self.is_active or self.state == "queued"

    @property
    def queue(self) -> ProcessIdentity | None:
        """The process in which it waits for its turn."""
        return self.last_event.process if self.state == "queued" and isinstance(self.last_event, Queued) else None

    @property
    def best(self) -> Checkpointed | None:
        return max(self.checkpoints, key=Scored.merit, default=None)

    @property
    def waiting_for(self) -> str:
        """What keeps a run that was asked to stop from stopping."""
        if self.state != "stopping":
            return ""
        last = self.last_event
        match last:
            case Launched() | None:
                return "the trainer to finish starting"
            case Preparing():
                return f"“{last.activity}” to end"
            case Validating():
                return f"the validation of step {last.step:,}, before it is saved"
            case Checkpointed():
                return f"the checkpoint of step {last.step:,} to be written"
            case _:
                return "this step to end, to validate and save it"

    @property
    def step(self) -> int:
        return self.trained.step if self.trained else 0

    @property
    def progress(self) -> float:
        return self.trained.progress if self.trained else 0.0

    @property
    def seconds(self) -> float:
        """How long it has trained, over all its resumes."""
        return self.trained.seconds if self.trained else 0.0

    @property
    def seconds_left(self) -> float | None:
        if self.state != "training" or not self.progress:
            return None
        return self.seconds * (1 - self.progress) / self.progress

    @property
    def problem(self) -> str:
        if self.state == "failed" and isinstance(self.last_event, Ended):
            return self.last_event.message or ""
        if self.state == "crashed" and isinstance(self.last_event, Queued):
            return "The queue ended before this run's turn: it was killed, or the machine was restarted."
        if self.state == "crashed":
            return (
                "The trainer ended without a word: it was killed, the machine ran out of memory, or it lost power. "
                "Resume goes on from the last checkpoint."
            )
        return ""

    def log_tail(self) -> str:
        try:
            with self.run.log_file.open("rb") as log:
                size = log.seek(0, os.SEEK_END)
                log.seek(max(0, size - _LOG_BYTES))
                return log.read().decode(errors="replace")
        except OSError:
            return ""

    def _state(self, holds_lock: bool) -> State:
        last = self.last_event
        if isinstance(last, Ended):
            return last.state
        if isinstance(last, Queued):
            return "crashed" if last.process.lives() is False else "queued"
        if not holds_lock and not _is_starting(last):
            return "new" if last is None else "crashed"
        if self.run.stop_file.exists():
            return "stopping"
        if isinstance(last, Launched | None):
            return "starting"
        return "preparing" if isinstance(last, Preparing | CorpusPrepared) else "training"


def polled(run: Run) -> RunMonitor:
    """A monitor that has read all that there is now."""
    monitor = RunMonitor(run)
    monitor.poll()
    return monitor


def _is_starting(last: Event | None) -> bool:
    """A trainer takes the run's lock only once it has loaded torch, which can take minutes on a cold disk."""
    if not isinstance(last, Launched):
        return False
    lives = last.process.lives() if last.process else None
    if lives is None:
        return time.time() - last.time < _UNSEEN_START_SECONDS
    return lives
