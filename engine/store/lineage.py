"""Which training runs a model's weights come from."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from pydantic import BaseModel

from engine.files.versions import FORMAT_VERSION, read_stored, write_stored
from engine.runs.run import Run
from engine.store.locate import ModelName, pinned, run_of
from engine.system.errors import ModelError

_AVERAGED_FILE = "averaged.json"


class _Averaged(BaseModel, frozen=True):
    """Apart from the card, so that neither an export nor a fine-tuned model takes these paths along."""

    format_version: int = FORMAT_VERSION
    models: tuple[str, ...]


def note_averaged(folder: Path, models: Iterable[ModelName]) -> None:
    write_stored(folder / _AVERAGED_FILE, _Averaged(models=tuple(pinned(str(model)) for model in models)))


def runs_of(models: Iterable[str]) -> list[Run]:
    """The runs that trained these pinned models, or the models that they are averages of."""
    runs: dict[Path, Run] = {}
    found = list(models)
    for model in found:
        averaged = Path(model) / _AVERAGED_FILE
        if run := run_of(model):
            runs[run.folder] = run
        elif averaged.is_absolute() and averaged.is_file():
            found += [each for each in read_stored(averaged, _Averaged, ModelError).models if each not in found]
    return list(runs.values())


def runs_behind(models: Iterable[str]) -> list[Run]:
    """Their own runs, then those of the models that they were fine-tuned from, and so on."""
    runs = runs_of(models)
    for run in runs:
        if base := run.read_config().base_model:
            known = [each.folder for each in runs]
            runs += [each for each in runs_of([base]) if each.folder not in known]
    return runs


def base_of(models: Sequence[str]) -> str | None:
    """What they were fine-tuned from. None if they weren't, or not all from one model."""
    bases = {run.read_config().base_model for run in runs_of(models)}
    return bases.pop() if len(bases) == 1 and all(runs_of([model]) for model in models) else None
