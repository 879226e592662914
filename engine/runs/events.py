"""`events.jsonl`: all that a run tells of itself, one JSON object a line. Each kind of event is a class."""

import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from engine.corpora.spec import doubts_in_words
from engine.files.writing import write_file
from engine.system.processes import ProcessIdentity

_SHORT_EVENT_BYTES = 4096


def _now() -> float:
    return round(time.time(), 2)


class _Event(BaseModel, frozen=True, strict=True):
    type: str
    time: float = Field(default_factory=_now)  # Unix seconds


class Queued(_Event, frozen=True):
    """The run waits for its turn."""

    type: Literal["queue"] = "queue"
    process: ProcessIdentity  # the queue's


class Launched(_Event, frozen=True):
    """A trainer was started in a process of its own, which may take a while to load torch."""

    type: Literal["launch"] = "launch"
    process: ProcessIdentity | None = None  # older runs lack it


class Preparing(_Event, frozen=True):
    type: Literal["prepare"] = "prepare"
    activity: str
    done: int | float = 0
    total: int | float = 0  # 0 if unknown


class CorpusSummary(BaseModel, frozen=True):
    """How many pairs were read, and what became of them."""

    read: int
    train: int
    valid: int
    dropped: dict[str, int]  # pairs, by the reason for dropping them
    vocabulary: int
    notes: list[str]
    doubtful: dict[str, int] | None = None  # pairs, by what is doubtful about them
    examples: dict[str, list[list[str]]] | None = None

    def describe(self, examples: bool = False) -> list[str]:
        """In plain words: the counts, each note, and what is doubtful."""
        kept = f"{self.train:,} pairs to train on and {self.valid:,} to validate, in {self.vocabulary:,} pieces."
        dropped = ", ".join(f"{count:,} ({reason})" for reason, count in self.dropped.items())
        doubtful = self.doubtful or {}
        doubts = doubts_in_words(doubtful, self.examples or {}, dropped=doubtful.keys() <= self.dropped.keys())
        return [f"{kept} Dropped: {dropped or 'none'}.", *self.notes, *doubts[: None if examples else 1]]


class CorpusPrepared(CorpusSummary, _Event, frozen=True):
    type: Literal["corpus"] = "corpus"


class Started(_Event, frozen=True):
    """The model is on its device, and the first update comes next."""

    type: Literal["start"] = "start"
    from_step: int
    device: str
    processes: int
    precision: str
    parameters: int  # those that are trained
    packed: bool | None = None


class Trained(_Event, frozen=True):
    """A point of the training curves. The loss and the speed are means since the point before."""

    type: Literal["train"] = "train"
    step: int
    loss: float
    rate: float
    tokens_per_second: int
    epoch: float
    seconds: float
    progress: float  # from 0 to 1
    discriminator: float | None = None  # its accuracy, under Professor Forcing
    accuracy: float | None = None  # the share of target tokens that were the model's first choice
    gradient_norm: float | None = None  # before clipping
    processor: float | None = None  # on a CPU: the share of the cores that it wants which it could have
    paced_seconds: float | None = None


class Sample(BaseModel, frozen=True):
    """A validation pair, or a sentence of the user's with no reference, and the model's translation of it."""

    source: str
    reference: str
    translation: str


class Validating(_Event, frozen=True):
    type: Literal["validate"] = "validate"
    step: int


class Scored(_Event, frozen=True):
    """The scores of some step's weights on the validation pairs."""

    step: int
    loss: float
    perplexity: float
    bleu: float
    samples: list[Sample]
    bleu_method: str | None = None
    by_length: list[list[float]] | None = None  # for each band of sources: its middle length, and its BLEU

    def merit(self) -> tuple[float, float]:
        """The best has the highest BLEU and, among equals, the lowest loss."""
        return self.bleu, -self.loss


class Checkpointed(Scored, frozen=True):
    type: Literal["checkpoint"] = "checkpoint"


class BaseScored(Scored, frozen=True):
    """Of the model that is fine-tuned, as step 0."""

    type: Literal["base"] = "base"


class Warned(_Event, frozen=True):
    """Something went wrong, and the run goes on."""

    type: Literal["warning"] = "warning"
    kind: str
    message: str


class Ended(_Event, frozen=True):
    type: Literal["end"] = "end"
    state: Literal["finished", "stopped", "failed"]
    message: str | None = None  # why it failed


Event = (
    Queued
    | Launched
    | Preparing
    | CorpusPrepared
    | Started
    | BaseScored
    | Trained
    | Validating
    | Checkpointed
    | Warned
    | Ended
)
_EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="type")])


class _Stepped(BaseModel):
    """All that rewinding needs of a line, so that it can keep the events of a later release."""

    step: int = 0


def append_event(path: Path, event: Event) -> None:
    line = json.dumps(event.model_dump(exclude_none=True), ensure_ascii=False) + "\n"
    with path.open("ab+") as stream:
        if stream.tell():
            stream.seek(-1, os.SEEK_END)
            if stream.read(1) != b"\n":  # a crash left half a line
                stream.write(b"\n")
        # A message may name a file whose name isn't valid Unicode.
        stream.write(line.encode(errors="replace"))


def rewind_events(path: Path, step: int) -> None:
    """Forget what came after `step`, which is about to be trained again."""
    if not path.exists():
        return
    lines = path.read_bytes().splitlines(keepends=True)
    kept = [line for line in lines if _is_up_to(line, step)]
    if len(kept) < len(lines):
        write_file(path, b"".join(kept))


def last_event(path: Path) -> Event | None:
    """None also if it is very long, as a checkpoint's samples can make it."""
    try:
        with path.open("rb") as stream:
            stream.seek(max(0, stream.seek(0, os.SEEK_END) - _SHORT_EVENT_BYTES))
            return next(_parse(stream.readlines()[-1:]), None)
    except FileNotFoundError:
        return None


def checkpoint_steps(path: Path) -> list[int]:
    """Of every checkpoint that the run has made, kept or not."""
    lines = path.read_bytes().splitlines() if path.exists() else []
    likely = [line for line in lines if b'"checkpoint"' in line]  # parsing every line of a long run is slow
    return [event.step for event in _parse(likely) if isinstance(event, Checkpointed)]


def _is_up_to(line: bytes, step: int) -> bool:
    try:
        return _Stepped.model_validate_json(line).step <= step
    except ValidationError:  # the half line of a crash
        return False


def _parse(lines: list[bytes]) -> Iterator[Event]:
    for line in lines:
        try:
            yield _EVENT.validate_json(line)
        except ValidationError:  # a damaged line, or an unknown kind of event
            continue


class EventTail:
    """Reads an events file as it grows: each `read` returns only what is new."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = 0
        self._last_line = b""
        self.restarted = False  # the last read found the file rewritten, and began again at its top
        self.has_more = False  # the last read stopped at `most_bytes`, before the end

    def read(self, most_bytes: int = -1) -> Iterator[Event]:
        """Reads now, and parses as it is iterated: a long run's events needn't all be in memory at once."""
        return _parse(self._new_lines(most_bytes))

    def _new_lines(self, most_bytes: int) -> list[bytes]:
        try:
            with self._path.open("rb") as stream:
                # If the line that was read last is no longer in its place, a resume has rewound the file.
                stream.seek(self._offset - len(self._last_line))
                self.restarted = stream.read(len(self._last_line)) != self._last_line
                if self.restarted:
                    self._offset = stream.seek(0)
                    self._last_line = b""
                # A line with no end is still being written.
                lines = [line for line in stream.readlines(most_bytes) if line.endswith(b"\n")]
                self.has_more = bool(stream.read(1))
        except OSError:
            self.restarted = False
            self.has_more = False
            return []
        if lines:
            self._offset += sum(map(len, lines))
            self._last_line = lines[-1]
        return lines
