"""What a run takes on the disk, and freeing the parts that it can do without."""

import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from engine.files.writing import remove_folder
from engine.runs.monitor import polled
from engine.runs.run import OPTIMISER_FILE, ORIGIN_FILE, Checkpoint, Run, step_folders
from engine.system.errors import RunError, SettingError

PartName = Literal["snapshots", "checkpoints", "resume"]
KEPT = "The best and the last checkpoint, the averages, the curves, the settings and the validation pairs always stay."


@dataclass(frozen=True)
class SparePart:
    name: PartName
    title: str
    loss: str  # what can no longer be done without it
    paths: tuple[Path, ...]
    size: int  # in bytes


def bytes_on_disk(path: Path) -> int:
    """In bytes. What a trainer deletes meanwhile doesn't count."""
    files = [path] if path.is_file() else [Path(folder, name) for folder, _, names in os.walk(path) for name in names]
    total = 0
    for file in files:
        with suppress(OSError):
            total += file.lstat().st_size
    return total


def spare_parts(run: Run) -> list[SparePart]:
    """Those that the run still has. No two share a file."""
    checkpoints = run.checkpoints()
    kept = {checkpoints[-1].folder, max(checkpoints, key=Checkpoint.merit).folder} if checkpoints else set()
    older = [checkpoint.folder for checkpoint in checkpoints if checkpoint.folder not in kept]
    older += [*run.damaged_checkpoints(), *run.checkpoints_folder.glob("damaged-*")] if checkpoints else []
    snapshots = list(step_folders(run.snapshots_folder).values())
    # The first to go is what offers the data to other runs, and the next is what `Run.can_go_on` looks for.
    pairs = [run.data_folder / name for name in (ORIGIN_FILE, "train.ids", "train.lengths")]
    state = [*pairs, *(folder / OPTIMISER_FILE for folder in sorted(kept))] if checkpoints else []
    parts = (
        _part(
            "snapshots",
            f"Snapshots ({len(snapshots)})",
            "You would no longer be able to play or study how the model changed over training.",
            snapshots,
        ),
        _part(
            "checkpoints",
            f"Other checkpoints ({len(older)})",
            "You would no longer be able to translate with them, average them or make an ensemble of them.",
            older,
        ),
        _part(
            "resume",
            "The optimiser's state and the encoded training pairs",
            "You would no longer be able to resume or extend the run, or search its training pairs.",
            [path for path in state if path.exists()],
        ),
    )
    return [part for part in parts if part.paths]


def _part(name: PartName, title: str, loss: str, paths: list[Path]) -> SparePart:
    return SparePart(name, title, loss, tuple(paths), sum(map(bytes_on_disk, paths)))


def free(run: Run, names: Collection[str]) -> list[SparePart]:
    """Deletes those parts for good. Returns the ones that the run had."""
    if unknown := set(names) - set(get_args(PartName)):
        raise SettingError(f"A run has no part {min(unknown)!r}. Choose from: {', '.join(get_args(PartName))}.")
    monitor = polled(run)
    if monitor.is_pending:
        raise RunError(f"{run.name} is {monitor.state}. Stop it before you free its space.")
    with run.locked():
        parts = [part for part in spare_parts(run) if part.name in names]
        for path in (path for part in parts for path in part.paths):
            if path.is_dir():
                remove_folder(path)
            else:
                path.unlink()
    return parts
