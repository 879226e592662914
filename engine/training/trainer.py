"""The training loop, from a prepared run folder to its limit."""

import math
import time
from collections.abc import Callable

import torch

from engine.files.versions import read_stored
from engine.models.protocol import Seq2Seq
from engine.models.weights import new_model, restore_model, weights_of
from engine.runs.events import BaseScored, Checkpointed, Event, Sample, Started, Trained, Validating
from engine.runs.monitor import polled
from engine.runs.run import OPTIMISER_FILE, PROGRESS_FILE, Position, Run, RunConfig, Validation, step_folders
from engine.store.card import read_card
from engine.store.folder import LoadedModel, read_tensors, read_tokenizer
from engine.store.loading import load_model
from engine.system.errors import RunError
from engine.training import checkpoints
from engine.training.dataset import BatchStream, Pairs
from engine.training.distributed import ProcessGroup
from engine.training.head_start import give_head_start
from engine.training.schedule import is_shortlisted, learning_rate, progress_of, teacher_forcing_ratio
from engine.training.update import Updater, seed_generator
from engine.training.validation import validate

_MOST_SECONDS_BETWEEN_POINTS = 5


class Trainer:
    """`emit` takes the events. `began` is when this process took up the run, by `time.monotonic`."""

    # Since the last point of the curves.
    _loss: torch.Tensor
    _tokens: int
    _point_began: float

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
        pairs = _training_pairs(run, network)
        self.updater = Updater(network, pairs, self.settings, group)
        if last:
            self.updater.optimiser.restore(read_tensors(last / OPTIMISER_FILE))
        self.batches = BatchStream(
            pairs, self.updater.tokens_a_pass, self.settings.seed, self.position.epoch, self.position.batch
        )
        self._clock_zero = began - self.position.seconds  # as if the run had never been stopped
        self._saved = self.position.model_copy()  # at the last checkpoint
        self._saved_progress = self.progress
        self._start_point()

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
        return self.progress >= 1

    def _update(self) -> float:
        """Take one step. Returns its learning rate."""
        position = self.position
        progress = self.progress
        position.step += 1
        rate = learning_rate(self.settings, position.step, progress)
        teacher_forcing = teacher_forcing_ratio(self.settings, progress)
        batches = [next(self.batches) for _ in range(self.updater.passes)]
        loss, tokens = self.updater.update(batches, position.step, rate, teacher_forcing, is_shortlisted(progress))
        self._loss += loss
        self._tokens += tokens
        position.epoch = self.batches.epoch
        position.batch = self.batches.batch
        return rate

    def _record(self, rate: float) -> bool:
        """Write whatever is due after this step. Returns whether the run was asked to stop."""
        step = self.position.step
        now = time.monotonic()
        seconds, stopping, point_is_overdue = self.group.broadcast(
            now - self._clock_zero,
            self.run.stop_file.exists(),
            now - self._point_began > _MOST_SECONDS_BETWEEN_POINTS,
        )
        self.position.seconds = seconds
        saves = stopping or self._checkpoint_is_due()
        if saves or point_is_overdue or step == 1 or step % self.settings.log_steps == 0:
            self._log(rate)
        if saves or checkpoints.is_snapshot_step(step):
            self._snapshot()
        if saves:
            self._checkpoint()
        return bool(stopping)

    def _announce(self) -> None:
        started = Started(
            from_step=self.position.step,
            device=str(self.group.device),
            processes=self.group.size,
            precision=str(self.updater.dtype).removeprefix("torch."),
            parameters=sum(parameter.numel() for parameter in self.model.network.parameters()),
        )
        self.emit(started)

    def _checkpoint_is_due(self) -> bool:
        settings = self.settings
        position = self.position
        if self.progress >= 1:
            return True
        if settings.checkpoint_steps:
            return position.step % settings.checkpoint_steps == 0
        if position.seconds - self._saved.seconds >= 60 * settings.checkpoint_minutes:
            return True
        return self._parts_done(self.progress) > self._parts_done(self._saved_progress)

    def _parts_done(self, progress: float) -> int:
        """A run is cut into `min_checkpoints` equal parts, and each ends with a checkpoint."""
        return int(progress * self.settings.min_checkpoints + 1e-9)  # rounding may fall just short of a whole part

    def _start_point(self) -> None:
        self._loss = torch.zeros((), device=self.group.device)
        self._tokens = 0
        self._point_began = time.monotonic()

    def _log(self, rate: float) -> None:
        loss = self._finite(self.group.total(self._loss) / self._tokens)
        professor = self.updater.professor
        accuracy = round(self.group.total(professor.take_accuracy()) / self.group.size, 4) if professor else None
        point = Trained(
            step=self.position.step,
            loss=loss,
            rate=rate,
            tokens_per_second=round(self._tokens / max(time.monotonic() - self._point_began, 1e-6)),
            epoch=round(self.batches.epochs, 3),
            seconds=round(self.position.seconds, 2),
            progress=round(self.progress, 8),
            discriminator=accuracy,
        )
        self.emit(point)
        self._start_point()

    def _snapshot(self) -> None:
        if self.group.leads:
            checkpoints.save_snapshot(self.run, self.model, self.position.step, self.settings.snapshot_megabytes)

    def _score_base(self) -> None:
        """Once, though a run that ended before its first checkpoint starts from step 0 again."""
        if self._fine_tunes and self.position.step == 0 and self.group.leads and polled(self.run).base is None:
            validation, samples = self._validate()
            self.emit(BaseScored(step=0, **validation.model_dump(), samples=samples))
            self._start_point()

    def _validate(self) -> tuple[Validation, list[Sample]]:
        self.emit(Validating(step=self.position.step))
        tokenizer = self.model.card.framed(self.model.tokenizer)
        validation, samples = validate(self.model.network, tokenizer, self.run, self.settings)
        self._finite(validation.loss)
        return validation, samples

    def _checkpoint(self) -> None:
        position = self.position
        if self.group.leads:
            position.validation, samples = self._validate()
            # The event goes first: a resume forgets events past the last checkpoint, but can't add one.
            self.emit(Checkpointed(step=position.step, **position.validation.model_dump(), samples=samples))
            checkpoints.save_checkpoint(self.run, self.model, self.updater.optimiser, position)
            checkpoints.prune_checkpoints(self.run, self.settings.keep)
        self._saved = position.model_copy()
        self._saved_progress = self.progress
        self._start_point()

    def _finite(self, loss: float) -> float:
        if not math.isfinite(loss):
            kept = f"The checkpoint of step {self._saved.step:,} is intact. " if self._saved.step else ""
            raise RunError(
                f"The loss stopped being a number (NaN) by step {self.position.step:,}. {kept}"
                "Try a lower rate, a longer warm-up, or precision float32."
            )
        return loss


def _model_to_train(run: Run, config: RunConfig, checkpoint: str | None, device: torch.device) -> LoadedModel:
    card = read_card(run.data_folder)
    start = checkpoint or config.base_model
    if start:
        # Copied, since the file behind them will be pruned.
        weights = weights_of(load_model(start).network)
        network = restore_model(card.translation_config(), {name: weight.clone() for name, weight in weights.items()})
    else:
        seed_generator(torch.device("cpu"), config.settings.seed)
        network = new_model(card.translation_config())
        if config.settings.head_start:
            give_head_start(network, _training_pairs(run, network))
    return LoadedModel(card, network.to(device).train(), read_tokenizer(run.data_folder))


def _training_pairs(run: Run, network: Seq2Seq) -> Pairs:
    return Pairs(run.data_folder / "train", network.source_pad_id, network.config.pad_id)
