"""Writing and pruning a run's checkpoints and snapshots. Each is a model folder of its own."""

import shutil
from contextlib import suppress
from pathlib import Path

import torch

from engine.evaluation.record import short_name
from engine.files.versions import write_stored
from engine.files.writing import PARTIAL, new_folder, remove_folder
from engine.models.weights import weights_of
from engine.runs.integrity import write_checksums
from engine.runs.run import OPTIMISER_FILE, PROGRESS_FILE, Checkpoint, Position, Run, step_folders, step_name
from engine.store.folder import LoadedModel, write_model, write_tensors
from engine.training.lora import Lora
from engine.training.update import Updater

_MOST_UPKEEP = 0.19  # of a run, with a little to spare for a slow write
_UP_FRONT = 0.3  # of that, for the early snapshots
_HEADER_BYTES = 65_536  # a generous guess at model.json and the weights' index
_EARLY_STEPS = 20  # added to each step, or the first few would lie so far apart on that scale that none ever went


class TimeBudget:
    """Keeps validation, checkpoints and snapshots within a fifth of a run, however fast its updates are."""

    def __init__(self) -> None:
        self._spent = 0.0
        self._costs = {"checkpoint": 0.0, "snapshot": 0.0}  # of the last of each

    def note(self, kind: str, seconds: float) -> None:
        self._spent += seconds
        self._costs[kind] = seconds

    def allows(self, kind: str, elapsed: float, since: float, progress: float) -> bool:
        """`elapsed` counts from the run's progress `since`. The checkpoint that ends the run is always paid for."""
        done = (progress - since) / max(1 - since, 1e-9)
        updating = (elapsed - self._spent) / max(done, 1e-9)  # over the whole run
        allowance = updating * _MOST_UPKEEP / (1 - _MOST_UPKEEP) * (_UP_FRONT + (1 - _UP_FRONT) * done)
        return self._spent + self._costs[kind] + self._costs["checkpoint"] * done <= allowance


def save_checkpoint(run: Run, model: LoadedModel, updater: Updater, position: Position) -> None:
    with new_folder(run.checkpoints_folder / step_name(position.step)) as folder:
        _write(folder, model, updater.lora, position.step, half=False)
        write_tensors(folder / OPTIMISER_FILE, updater.optimiser.state())
        if updater.lora:
            updater.lora.write_adapter(folder / "adapter", short_name(run.read_config().base_model or ""))
        write_stored(folder / PROGRESS_FILE, position)
        write_checksums(folder)


def prune_checkpoints(run: Run, keep: int) -> None:
    sound = run.checkpoints()
    best = max(sound, key=Checkpoint.merit)
    _delete(run, [checkpoint.folder for checkpoint in sound[:-keep] if checkpoint != best])


def _delete(run: Run, folders: list[Path]) -> None:
    """What somebody is reading stays, and the next pruning takes it."""
    if not folders:
        return
    with run.unless_held() as may_delete:
        for folder in folders if may_delete else ():
            with suppress(OSError):  # Windows keeps a file that is open
                remove_folder(folder)


def is_snapshot_step(step: int) -> bool:
    """0, 1, 2, 3, 4, 6, 8, 12, 16, 24 and so on: powers of two, and three times them.

    Attention heads form early in a run, so the early steps lie close.
    """
    return step == 0 or step.bit_count() == 1 or (step % 3 == 0 and (step // 3).bit_count() == 1)


def save_snapshot(run: Run, model: LoadedModel, updater: Updater, step: int, megabytes: float) -> None:
    """Weights alone, in float16. Over the budget, those that lie closest to their neighbours go."""
    room = int(megabytes * 1e6 // _snapshot_bytes(model))
    snapshots = step_folders(run.snapshots_folder)
    if room < 2 or step in snapshots:
        return
    if not torch.stack([parameter.isfinite().all() for parameter in updater.optimiser.parameters]).all():
        return  # broken weights aren't kept; the run fails when it next reads its loss
    steps = [*snapshots, step]
    while len(steps) > room:
        steps.pop(_least_missed(steps))
    _delete(run, [folder for earlier, folder in snapshots.items() if earlier not in steps])
    with new_folder(run.snapshots_folder / step_name(step)) as folder:
        _write(folder, model, updater.lora, step, half=True)


def _snapshot_bytes(model: LoadedModel) -> int:
    weights = 2 * sum(parameter.numel() for parameter in model.network.parameters())
    vocabulary = sum(map(len, model.tokenizer.files.values()))
    return weights + vocabulary + _HEADER_BYTES


def _least_missed(steps: list[int]) -> int:
    """The index of the step that leaves the smallest gap on a logarithmic scale. The first and the last stay."""
    shifted = [step + _EARLY_STEPS for step in steps]
    return min(range(1, len(steps) - 1), key=lambda i: shifted[i + 1] / shifted[i - 1])


def discard_after(run: Run, step: int) -> None:
    """Clear away what a crash left half-written, and snapshots of steps that will be trained again."""
    for parent in (run.folder, run.checkpoints_folder, run.snapshots_folder):
        for leftover in parent.glob(f".*{PARTIAL}"):
            shutil.rmtree(leftover, ignore_errors=True)
    for later, folder in step_folders(run.snapshots_folder).items():
        if later > step:
            remove_folder(folder)


def _write(folder: Path, model: LoadedModel, lora: Lora | None, step: int, half: bool) -> None:
    card = model.card.model_copy(update={"name": f"{model.card.name}, step {step:,}"})
    weights = weights_of(model.network)
    write_model(folder, card, model.tokenizer, lora.merged(weights) if lora else weights, half)
