"""The training loop, from a prepared run folder to its limit."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psutil
import torch

from engine.files.versions import read_stored
from engine.models.protocol import Seq2Seq
from engine.models.weights import new_model, restore_model, weights_of
from engine.runs.events import BaseScored, Checkpointed, Event, Sample, Started, Trained, Validating, Warned
from engine.runs.health import divergence, is_worse_than_chance
from engine.runs.monitor import polled
from engine.runs.run import OPTIMISER_FILE, PROGRESS_FILE, Position, Run, RunConfig, Validation, step_folders
from engine.store.card import read_card
from engine.store.folder import LoadedModel, read_tensors, read_tokenizer
from engine.store.loading import load_model
from engine.system.errors import RunError
from engine.training import checkpoints
from engine.training.dataset import Pairs
from engine.training.distributed import ProcessGroup
from engine.training.head_start import give_head_start
from engine.training.schedule import Pacer, learning_rate, progress_of
from engine.training.update import Updater, seed_generator
from engine.training.validation import validate

_MOST_SECONDS_BETWEEN_POINTS = 5


class _Stopwatch:
    """Since the last point of the curves."""

    def __init__(self) -> None:
        self.began = time.monotonic()
        self._used, self._idle = _processor_seconds()

    def processor_share(self) -> float:
        """Of the cores that it wants: those that it used or that were idle, unless it couldn't even keep one busy."""
        seconds = max(time.monotonic() - self.began, 1e-6)
        used, idle = _processor_seconds()
        own, spare = (used - self._used) / seconds, (idle - self._idle) / seconds
        return round(min(1, own, (own + spare) / torch.get_num_threads()), 2)


def _processor_seconds() -> tuple[float, float]:
    return sum(psutil.Process().cpu_times()[:2]), psutil.cpu_times().idle


class Trainer:
    """`emit` takes the events. `began` is when this process took up the run, by `time.monotonic`."""

    def __init__(
        self, run: Run, config: RunConfig, group: ProcessGroup, emit: Callable[[Event], None], began: float
    ) -> None:
        self.run = run
        self.settings = config.settings
        self._fine_tunes = config.base_model is not None
        self.group = group
        self.emit = emit
        folders = step_folders(run.checkpoints_folder)
        last = folders[max(folders)] if folders else None
        self.position = read_stored(last / PROGRESS_FILE, Position, RunError) if last else Position()
        self.model = _model_to_train(run, config, str(last) if last else None, group.device)
        network = self.model.network
        self.updater = Updater(network, _training_pairs(run, network), self.settings, group, emit)
        if last:
            self.updater.optimiser.restore(read_tensors(last / OPTIMISER_FILE))
        self.batches = self.updater.stream(self.position)
        self._clock_zero = began - self.position.seconds  # as if the run had never been stopped
        self._pacer = Pacer(self.settings)
        self._paced = min(self.position.seconds, self.position.paced_seconds or math.inf)
        self._saved = self.position.model_copy()  # at the last checkpoint
        self._saved_progress = self._first_progress = self.progress
        # A CPU's updates are slow enough, and its checkpoints then come at the same steps in every run.
        self._budget = checkpoints.TimeBudget() if self.updater.packs or group.device.type != "cpu" else None
        self._began = time.monotonic()
        self._point = _Stopwatch()

    @property
    def progress(self) -> float:
        return progress_of(self.settings, self.position.step, self.batches.epochs, self.position.seconds)

    def train(self) -> bool:
        """Returns whether the run reached its limit, rather than being stopped."""
        self._announce()
        self._snapshot()
        self._score_base()
        stopping = False
        while self.progress < 1 and not stopping:
            rate = self._update()
            stopping = self._record(rate)
        if self.progress >= 1 and self.group.is_leader:
            self._require_convergence()
        return self.progress >= 1

    def _update(self) -> float:
        """Take one step. Returns its learning rate."""
        position = self.position
        scheduled = progress_of(self.settings, position.step, self.batches.epochs, self._paced)
        position.step += 1
        rate = learning_rate(self.settings, position.step, scheduled)
        self.updater.update([next(self.batches) for _ in range(self.updater.passes)], position.step, rate, scheduled)
        position.epoch, position.batch, position.batches = self.batches.epoch, self.batches.batch, len(self.batches)
        return rate

    def _record(self, rate: float) -> bool:
        """Write whatever is due after this step. Returns whether the run was asked to stop."""
        position = self.position
        step = position.step
        now = time.monotonic()
        position.seconds, stopping, point_is_overdue, has_time = self.group.broadcast(
            now - self._clock_zero,
            self.run.stop_file.exists(),
            now - self._point.began > _MOST_SECONDS_BETWEEN_POINTS,
            self._has_time_for("checkpoint"),
        )
        position.paced_seconds = self._paced = self._pacer.after(step, position.seconds, self._paced)
        saves = stopping or self._checkpoint_is_due(bool(has_time))
        if saves or point_is_overdue or step == 1 or step % self.settings.log_steps == 0:
            self._log(rate)
        if saves:
            self._checkpoint()
        elif checkpoints.is_snapshot_step(step) and self._has_time_for("snapshot"):
            with self._timed("snapshot"):
                self._snapshot()
        return bool(stopping)

    def _announce(self) -> None:
        started = Started(
            from_step=self.position.step,
            device=str(self.group.device),
            processes=self.group.size,
            precision=str(self.updater.dtype).removeprefix("torch."),
            parameters=sum(map(torch.numel, (self.updater.lora or self.model.network).parameters())),
            packed=self.updater.packs,
        )
        self.emit(started)

    def _has_time_for(self, kind: str) -> bool:
        elapsed = time.monotonic() - self._began
        return not self._budget or self._budget.allows(kind, elapsed, self._first_progress, self.progress)

    @contextmanager
    def _timed(self, kind: str) -> Iterator[None]:
        if self.group.device.type != "cpu":
            torch.accelerator.synchronize(self.group.device)  # or the updates that are still queued would count
        began = time.monotonic()
        yield
        if self._budget:
            self._budget.note(kind, time.monotonic() - began)

    def _checkpoint_is_due(self, has_time: bool) -> bool:
        settings = self.settings
        position = self.position
        if self.progress >= 1:
            return True
        if settings.checkpoint_steps:
            return position.step % settings.checkpoint_steps == 0
        if position.seconds - self._saved.seconds >= 60 * settings.checkpoint_minutes:
            return True
        return has_time and self._parts_done(self.progress) > self._parts_done(self._saved_progress)

    def _parts_done(self, progress: float) -> int:
        """A run is cut into `min_checkpoints` equal parts, and each ends with a checkpoint."""
        return int(progress * self.settings.min_checkpoints + 1e-9)  # rounding may fall just short of a whole part

    def _log(self, rate: float) -> None:
        means = self.updater.take_means()
        professor = self.updater.professor
        told_apart = professor.take_accuracy() / self.group.size if professor else None
        if told_apart is not None:
            self.group.sum_in_place([told_apart])
        point = Trained(
            step=self.position.step,
            loss=self._finite(means.loss),
            rate=rate,
            tokens_per_second=round(means.tokens / max(time.monotonic() - self._point.began, 1e-6)),
            epoch=round(self.batches.epochs, 3),
            seconds=round(self.position.seconds, 2),
            progress=round(self.progress, 8),
            discriminator=None if told_apart is None else round(told_apart.item(), 4),
            accuracy=round(means.accuracy, 4),
            gradient_norm=float(f"{means.gradient_norm:.4g}"),
            processor=self._point.processor_share() if self.group.device.type == "cpu" else None,
            paced_seconds=round(self._paced, 2) if self.settings.minutes else None,
        )
        self.emit(point)
        self._point = _Stopwatch()

    def _snapshot(self) -> None:
        if self.group.is_leader:
            megabytes = self.settings.snapshot_megabytes
            checkpoints.save_snapshot(self.run, self.model, self.updater, self.position.step, megabytes)

    def _score_base(self) -> None:
        """Once, though a run that ended before its first checkpoint starts from step 0 again."""
        if self._fine_tunes and self.position.step == 0 and self.group.is_leader and polled(self.run).base is None:
            with self._timed("checkpoint"):
                validation, samples = self._validate()
            self.emit(BaseScored(step=0, **validation.model_dump(), samples=samples))
            self._point = _Stopwatch()

    def _validate(self) -> tuple[Validation, list[Sample]]:
        self.emit(Validating(step=self.position.step))
        try:
            own = self.run.own_samples()
        except RunError as error:
            own = []
            self.emit(Warned(kind="samples", message=str(error)))
        validation, samples = validate(self.model, self.run, self.settings, own)
        self._finite(validation.loss)
        return validation, samples

    def _checkpoint(self) -> None:
        position = self.position
        if self.group.is_leader:
            with self._timed("checkpoint"):
                self._snapshot()
                position.validation, samples = self._validate()
                if is_worse_than_chance(position.validation.loss, self.model.card.config.vocab_size):
                    self._require_convergence()
                # The event goes first: a resume forgets events past the last checkpoint, but can't add one.
                self.emit(Checkpointed(step=position.step, **position.validation.model_dump(), samples=samples))
                checkpoints.save_checkpoint(self.run, self.model, self.updater, position)
                checkpoints.prune_checkpoints(self.run, self.settings.keep)
        self._saved = position.model_copy()
        self._saved_progress = self.progress
        self._point = _Stopwatch()

    def _require_convergence(self) -> None:
        if problem := divergence(polled(self.run)):
            raise RunError(problem)

    def _finite(self, loss: float) -> float:
        if not math.isfinite(loss):
            kept = f"The checkpoint of step {self._saved.step:,} is intact. " if self._saved.step else ""
            raise RunError(
                f"This run has diverged: its loss stopped being a number (NaN) by step {self.position.step:,}. {kept}"
                "Try a lower rate, a longer warm-up, or precision float32."
            )
        return loss


def _model_to_train(run: Run, config: RunConfig, checkpoint: str | None, device: torch.device) -> LoadedModel:
    card = read_card(run.data_folder)
    is_frozen = card.config.decoder_only and config.settings.lora_rank  # what it has learned is the optimiser's
    start = config.base_model if is_frozen else checkpoint or config.base_model
    if start:
        weights = weights_of(load_model(start).network)
        if not is_frozen:  # the file behind them will be pruned
            weights = {name: weight.clone() for name, weight in weights.items()}
        network = restore_model(card.translation_config(), weights)
    else:
        seed_generator(torch.device("cpu"), config.settings.seed)
        network = new_model(card.translation_config())
        if config.settings.head_start:
            give_head_start(network, _training_pairs(run, network))
    return LoadedModel(card, network.to(device).train(), read_tokenizer(run.data_folder))


def _training_pairs(run: Run, network: Seq2Seq) -> Pairs:
    return Pairs(run.data_folder / "train", network.source_pad_id, network.config.pad_id)
