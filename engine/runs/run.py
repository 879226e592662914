"""A run folder: where its parts are, what they say, and the locks on them."""

import json
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel

from engine.corpora.reading import CorpusSpec
from engine.corpora.spec import composed
from engine.files.text_files import read_text
from engine.files.versions import FORMAT_VERSION, read_stored
from engine.files.writing import write_file
from engine.runs.events import Ended, Queued, append_event, checkpoint_steps, last_event
from engine.runs.integrity import changed_file, read_encoded, unreadable_file
from engine.runs.settings import Settings
from engine.system.errors import BeamscopeError, RunError
from engine.text.scripts import squeeze

RUN_FILE = "run.json"
PROGRESS_FILE = "progress.json"
OPTIMISER_FILE = "optimiser.safetensors"
ORIGIN_FILE = "origin.json"
VALID_TEXT_FILE = "valid.json"
_MOST_SAMPLES = 20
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
    clean: bool = False  # whether the corpus's doubtful pairs are dropped
    steps_like: tuple[str, ...] = ()  # runs beside it. The first that has finished gives its steps, for `minutes`


class Validation(BaseModel, frozen=True):
    loss: float
    perplexity: float
    bleu: float
    bleu_method: str | None = None  # how it was taken, in words
    by_length: list[list[float]] | None = None  # as in the event


class Position(BaseModel):
    """How far a run has come."""

    format_version: int = FORMAT_VERSION
    step: int = 0
    epoch: int = 0
    batch: int = 0  # within the epoch
    batches: int | None = None  # of that epoch
    seconds: float = 0
    paced_seconds: float | None = None  # how far the schedule has come: see `Pacer`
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


def _unreadable(folder: Path) -> str | None:
    """What is wrong with a checkpoint's, a snapshot's or an average's model, at a glance."""
    return unreadable_file([folder / "model.json", folder / "model.safetensors"])


def _validated(folders: Iterable[Path]) -> tuple[list[Checkpoint], dict[Path, str]]:
    """The sound ones, and what is wrong with each of the others."""
    sound, damaged = [], {}
    for folder in folders:
        flaw = _unreadable(folder) or unreadable_file([folder / PROGRESS_FILE])
        try:
            if not flaw and (position := read_stored(folder / PROGRESS_FILE, Position, RunError)).validation:
                sound.append(Checkpoint(folder, position.step, position.validation))
        except RunError as error:
            flaw = str(error)
        if flaw and folder.exists():  # unless it was pruned just now
            damaged[folder] = flaw
    return sound, damaged


def passed_over(flaw: str) -> str:
    return f"A damaged checkpoint is passed over. {flaw}"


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
        self.samples_file = self.folder / "samples.txt"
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
        # A run stored without it used its one seed also to pick the validation pairs.
        settings = config.settings.model_copy(update={"split_seed": config.settings.seed})
        return config.model_copy(update={"settings": settings})

    def checkpoints(self) -> list[Checkpoint]:
        """Oldest first, without those that are plainly damaged."""
        return _validated(step_folders(self.checkpoints_folder).values())[0]

    def damaged_checkpoints(self) -> dict[Path, str]:
        """What is wrong with each that `checkpoints` leaves out."""
        return _validated(step_folders(self.checkpoints_folder).values())[1]

    def averages(self) -> list[Checkpoint]:
        """Without one that is still being validated."""
        return _validated(sorted(self.averages_folder.glob("average*")))[0]

    def best_checkpoint(self) -> Checkpoint:
        """It warns of each damaged one that it passes over."""
        return self._sound(lambda found: sorted(found, key=Checkpoint.merit, reverse=True), 1)[0]

    def last_checkpoints(self, count: int, verify: bool = True) -> list[Path]:
        """Fewer, if fewer were kept. The best one counts only if it is among the last."""
        count = min(count, self.read_config().settings.keep)
        kept = step_folders(self.checkpoints_folder)
        last = max(kept, default=0)
        deleted = max(
            (step for step in checkpoint_steps(self.events_file) if step < last and step not in kept), default=0
        )

        def newest_first(found: list[Checkpoint]) -> list[Checkpoint]:
            return [each for each in found[::-1] if each.step > deleted] or found[-1:]

        chosen = self._sound(newest_first, count) if verify else newest_first(self.checkpoints())[:count]
        return [each.folder for each in reversed(chosen)]

    def _sound(self, in_order: Callable[[list[Checkpoint]], list[Checkpoint]], count: int) -> list[Checkpoint]:
        """The first `count` that also match their checksums."""
        listed, damaged = _validated(step_folders(self.checkpoints_folder).values())
        chosen: list[Checkpoint] = []
        for each in in_order(listed):
            if len(chosen) == count:
                break
            if not (flaw := changed_file(each.folder, but=OPTIMISER_FILE)):
                chosen.append(each)
            elif each.folder.exists():  # unless it was pruned just now
                damaged[each.folder] = flaw
        if not chosen:
            lack = f"no sound checkpoint. {' '.join(damaged.values())}" if damaged else "no checkpoint yet."
            raise RunError(f"The run {self.folder} has {lack}")
        for flaw in damaged.values():
            warnings.warn(passed_over(flaw), stacklevel=3)
        return chosen

    def set_damaged_aside(self) -> list[str]:
        """Renames the newest checkpoints until the last can be resumed from. Returns what was wrong with each."""
        flaws = []
        for folder in reversed(step_folders(self.checkpoints_folder).values()):
            flaw = _validated([folder])[1].get(folder) or unreadable_file([folder / OPTIMISER_FILE])
            if not (flaw := flaw or changed_file(folder)):
                break
            folder.rename(folder.with_name(f"damaged-{uuid.uuid4().hex[:4]}-{folder.name}"))
            flaws.append(flaw)
        return flaws

    def require_sound_data(self) -> None:
        try:
            for split in ("train", "valid"):
                read_encoded(self.data_folder / split)
            self.validation_pairs()
            flaw = changed_file(self.data_folder)
        except BeamscopeError as error:
            flaw = str(error)
        except OSError as error:
            flaw = f"{error.filename} can't be read: {error.strerror}."
        if flaw:
            raise RunError(f"{flaw} Put a sound copy back, or start a new run like {self.name}.")

    def held(self) -> AbstractContextManager[None]:
        """Within this block, the run's trainer deletes no checkpoint or snapshot. It does so later."""
        return holding(self._holds_folder) if self.is_alive() else nullcontext()

    def unless_held(self) -> AbstractContextManager[bool]:
        """For the trainer: whether it may delete within this block."""
        return unless_held(self._holds_folder)

    def has_training_pairs(self) -> bool:
        return (self.data_folder / "train.ids").is_file()

    def can_go_on(self) -> bool:
        """False once what a resume needs has been freed."""
        return self.has_training_pairs() or not self.data_folder.exists()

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

    def own_samples(self) -> list[str]:
        """The user's latest sentences, which each validation translates too. The file may be edited at any time."""
        latest_first = (squeeze(composed(line)) for line in reversed(self._sample_lines()))
        return list(dict.fromkeys(filter(None, latest_first)))[:_MOST_SAMPLES][::-1]

    def add_samples(self, sentences: Iterable[str]) -> None:
        lines = [*self._sample_lines(), *map(squeeze, sentences)]
        write_file(self.samples_file, "".join(f"{line}\n" for line in lines).encode(errors="replace"))

    def _sample_lines(self) -> list[str]:
        try:
            return read_text(self.samples_file).splitlines() if self.samples_file.exists() else []
        except BeamscopeError as cause:
            raise RunError(f"{self.samples_file} can't be read. Save it as UTF-8 text, a sentence a line.") from cause

    def history(self) -> dict[int, Path]:
        """A model folder for each step that can be looked at: snapshots and checkpoints."""
        folders = chain(step_folders(self.snapshots_folder).items(), step_folders(self.checkpoints_folder).items())
        return dict(sorted({step: folder for step, folder in folders if not _unreadable(folder)}.items()))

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
