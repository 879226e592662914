"""Averages that a run keeps, with validation scores that compare with its checkpoints'."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from engine.files.versions import write_stored
from engine.runs.run import AVERAGED, PROGRESS_FILE, Position, Run, step_folders
from engine.store.average import average
from engine.store.loading import load_translation_model
from engine.system.hardware import choose_device
from engine.system.progress import Progress, quietly
from engine.training.validation import validate


def average_in_run(run: Run, checkpoints: Sequence[Path], device: str = "auto", progress: Progress = quietly) -> Path:
    """The folder of their average, which is made and validated unless the run has it already.

    With no `checkpoints`, it is of those that are the last now.
    """
    with run.held():
        checkpoints = checkpoints or run.last_checkpoints(AVERAGED)
        steps = sorted(int(folder.name.removeprefix("step-")) for folder in checkpoints)
        folder = run.averages_folder / _name(run, steps)
        if not folder.exists():
            average(checkpoints, folder, progress=progress, name=f"{run.name}, {folder.name}")
    if not (folder / PROGRESS_FILE).exists():
        model = load_translation_model(folder)
        network = model.network.to(choose_device(device))
        settings = run.read_config().settings
        tokenizer = model.card.framed(model.tokenizer)
        validation, _ = validate(network, tokenizer, run, settings, lambda: progress("Validating the average", 0, 0))
        write_stored(folder / PROGRESS_FILE, Position(step=steps[-1], validation=validation))
    return folder


def _name(run: Run, steps: list[int]) -> str:
    name = f"average of {len(steps)}, steps {steps[0]}-{steps[-1]}"
    if steps == [step for step in step_folders(run.checkpoints_folder) if steps[0] <= step <= steps[-1]]:
        return name
    # Some checkpoints in between were left out, so another choice could have the same first and last step.
    digest = hashlib.sha256(str(steps).encode()).hexdigest()
    return f"{name} ({digest[:4]})"
