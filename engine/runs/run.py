"""A run folder: where its parts are, what they say, and the locks on them."""

import json
import uuid
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel

from engine.corpora.reading import CorpusSpec
from engine.files.text_files import read_text
from engine.files.versions import FORMAT_VERSION, read_stored
from engine.runs.events import Ended, Queued, append_event, checkpoint_steps, last_event
from engine.runs.settings import Settings
from engine.system.errors import BeamscopeError, RunError

RUN_FILE = "run.json"
PROGRESS_FILE = "progress.json"
OPTIMISER_FILE = "optimiser.safetensors"
ORIGIN_FILE = "origin.json"
VALID_TEXT_FILE = "valid.json"
AVERAGED = 5  # how many checkpoints are averaged, as in "Attention Is All You Need"
_GATE = "gate"  # locked while a hold is taken and while the trainer deletes, so the two never overlap
_LONGEST_DELETION_SECONDS = 60


class RunConfig(BaseModel, frozen=True):
    """What `run.json` holds."""

    format_version: int = FORMAT_VERSION
    corpus: CorpusSpec
    valid: CorpusSpec | None = None
    base_model: str | None = None  # what is fine-tuned
    settings: Settings
    device: str = "auto"
    threads: int | None = None


class Validation(BaseModel, frozen=True):
    loss: float
    perplexity: float
    bleu: float


class Position(BaseModel):
    """How far a run has come."""

    format_version: int = FORMAT_VERSION
    step: int = 0
    epoch: int = 0
    batch: int = 0  # within the epoch
    seconds: float = 0
    validation: Validation | None = None


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    step: int
    validation: Validation

    def merit(self) -> tuple[float, float]:
        """The best has the highest validation BLEU and, among equals, the lowest loss."""
        return self.validation.bleu, -self.validation.loss


def perplexity_in_words(perplexity: float) -> str:
    """A diverged model's is capped, and its digits say nothing."""
    return f"{perplexity:.2f}" if perplexity < 1e6 else "over 1e6"


def step_name(step: int) -> str:
    return f"step-{step:07d}"


def step_folders(parent: Path) -> dict[int, Path]:
    """By step, in rising order."""
    found = ((path.name.removeprefix("step-"), path) for path in parent.glob("step-*"))
    return dict(sorted((int(digits), path) for digits, path in found if digits.isdecimal()))


def _validated(folders: Iterable[Path]) -> Iterator[Checkpoint]:
    for folder in folders:
        try:
            position = read_stored(folder / PROGRESS_FILE, Position, RunError)
        except BeamscopeError:
            if (folder / PROGRESS_FILE).exists():
                raise
            continue  # pruned just now, or an average that is still being validated
        if position.validation is not None:
            yield Checkpoint(folder, position.step, position.validation)


class Run:
    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder).expanduser().resolve()
        self.config_file = self.folder / RUN_FILE
        self.events_file = self.folder / "events.jsonl"
        self.log_file = self.folder / "train.log"
        self.stop_file = self.folder / "stop"
        self.data_folder = self.folder / "data"
        self.checkpoints_folder = self.folder / "checkpoints"
        self.snapshots_folder = self.folder / "snapshots"
        self.averages_folder = self.folder / "averages"
        self.base_folder = self.folder / "base"
        self._lock_file = self.folder / "lock"
        self._holds_folder = self.folder / "holds"

    @property
    def name(self) -> str:
        return self.folder.name

    def read_config(self) -> RunConfig:
        if not self.config_file.is_file():
            raise RunError(f"{self.folder} is not a training run: it has no {RUN_FILE}.")
        config = read_stored(self.config_file, RunConfig, RunError)
        if "split_seed" in config.settings.model_fields_set:
            return config
        # In the first release, the one seed also picked the validation pairs.
        settings = config.settings.model_copy(update={"split_seed": config.settings.seed})
        return config.model_copy(update={"settings": settings})

    def checkpoints(self) -> list[Checkpoint]:
        """Oldest first."""
        return list(_validated(step_folders(self.checkpoints_folder).values()))

    def averages(self) -> list[Checkpoint]:
        return list(_validated(sorted(self.averages_folder.glob("average*"))))

    def best_checkpoint(self) -> Checkpoint:
        checkpoints = self.checkpoints()
        if not checkpoints:
            raise RunError(f"The run {self.folder} has no checkpoint yet.")
        return max(checkpoints, key=Checkpoint.merit)

    def last_checkpoints(self, count: int) -> list[Path]:
        """Fewer, if fewer were kept. The best one counts only if it is among the last."""
        self.best_checkpoint()  # raises if there is none
        count = min(count, self.read_config().settings.keep)
        kept = {checkpoint.step: checkpoint.folder for checkpoint in self.checkpoints()}
        deleted = [step for step in checkpoint_steps(self.events_file) if step < max(kept) and step not in kept]
        return [folder for step, folder in kept.items() if step > max(deleted, default=0)][-count:]

    def held(self) -> AbstractContextManager[None]:
        """Within this block, the run's trainer deletes no checkpoint or snapshot. It does so later."""
        return holding(self._holds_folder) if self.is_alive() else nullcontext()

    def unless_held(self) -> AbstractContextManager[bool]:
        """For the trainer: whether it may delete within this block."""
        return unless_held(self._holds_folder)

    def can_go_on(self) -> bool:
        """False once what a resume needs has been freed."""
        return (self.data_folder / "train.ids").exists() or not self.data_folder.exists()

    def require_resumable(self) -> None:
        self.read_config()
        if not self.can_go_on():
            raise RunError(
                f"{self.name} can't train on: its encoded pairs were deleted to free space. "
                "Start a new run like it, or fine-tune its model."
            )

    def validation_pairs(self) -> list[list[str]]:
        file = self.data_folder / VALID_TEXT_FILE
        try:
            return json.loads(read_text(file, limit=2**31))
        except json.JSONDecodeError as cause:
            raise RunError(f"{file} is not valid JSON: {cause}.") from cause

    def history(self) -> dict[int, Path]:
        """A model folder for each step that can be looked at: snapshots and checkpoints."""
        folders = step_folders(self.snapshots_folder) | step_folders(self.checkpoints_folder)
        return dict(sorted(folders.items()))

    def request_stop(self) -> None:
        """A trainer saves a checkpoint and stops, and a run that waits in a queue leaves it."""
        if isinstance(last_event(self.events_file), Queued):
            append_event(self.events_file, Ended(state="stopped"))
        else:
            self.stop_file.touch()

    def is_alive(self) -> bool:
        """Whether a trainer holds the lock, which the system frees however the trainer ends."""
        return is_locked(self._lock_file)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The sole right to write to the folder. A request to stop ends with it."""
        self.read_config()  # leave no lock in a folder that isn't a run
        lock = FileLock(self._lock_file)
        try:
            lock.acquire(timeout=2)  # `is_alive` and `launch` hold it for an instant
        except Timeout as cause:
            raise RunError(f"Another trainer is already working on {self.folder}.") from cause
        except OSError as cause:
            raise RunError(f"Can't write to {self.folder}: {cause.strerror}.") from cause
        try:
            yield
        finally:
            with suppress(OSError):
                self.stop_file.unlink(missing_ok=True)
            lock.release()


def is_locked(file: Path) -> bool:
    if not file.exists():
        return False
    try:
        with FileLock(file, timeout=0):
            return False
    except Timeout:
        return True
    except OSError:  # nobody holds a lock in a read-only folder
        return False


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """A shared lock. Each reader locks a file of its own, so none waits for another, and a killed one holds nothing."""
    own = folder / f"{uuid.uuid4().hex}.hold"
    with ExitStack() as stack:
        # Who may not write there reads without a hold.
        with suppress(OSError), FileLock(folder / _GATE, timeout=_LONGEST_DELETION_SECONDS):
            stack.enter_context(FileLock(own))
        yield


@contextmanager
def unless_held(folder: Path) -> Iterator[bool]:
    """Gives whether deleting is safe until the block ends. It never waits."""
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(folder / _GATE, timeout=0))
        except Timeout:
            is_safe = False
        else:
            is_safe = _clear_released(folder)
        yield is_safe


def _clear_released(folder: Path) -> bool:
    """Returns whether no hold is left."""
    for hold in folder.glob("*.hold"):
        if is_locked(hold):
            return False
        with suppress(OSError):
            hold.unlink()
    return True
