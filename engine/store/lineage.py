"""Which training runs a model's weights come from."""

import uuid
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, Field

from engine.files.versions import FORMAT_VERSION, read_stored, write_stored
from engine.runs.run import Run
from engine.store.locate import ModelName, pinned, run_of
from engine.system.errors import BeamscopeError, ModelError
from engine.system.runtime import home

_AVERAGED_FILE = "averaged.json"


class _Averaged(BaseModel, frozen=True):
    """A model folder is made for sharing, so it holds only a key. The paths lie under that key in the user's home."""

    format_version: int = FORMAT_VERSION
    key: str = Field(default="", pattern="^[0-9a-f]*$")
    models: tuple[str, ...] = ()  # by their full paths


def note_averaged(folder: Path, models: Iterable[ModelName]) -> None:
    key = uuid.uuid4().hex
    write_stored(folder / _AVERAGED_FILE, _Averaged(key=key))
    paths = _Averaged(models=tuple(pinned(str(model)) for model in models))
    with suppress(OSError, BeamscopeError):  # a cluster's home may be read-only, and the average matters more
        _paths_file(key).parent.mkdir(parents=True, exist_ok=True)
        write_stored(_paths_file(key), paths)


def _paths_file(key: str) -> Path:
    return home() / "averages" / f"{key}.json"


def _averaged_from(note: Path) -> tuple[str, ...]:
    """Nothing, for an average that someone else made."""
    found = read_stored(note, _Averaged, ModelError)
    paths = _paths_file(found.key)
    return (read_stored(paths, _Averaged, ModelError) if paths.is_file() else found).models


def runs_of(models: Iterable[str]) -> list[Run]:
    """The runs that trained these pinned models, or the models that they are averages of."""
    runs: dict[Path, Run] = {}
    found = list(models)
    for model in found:
        averaged = Path(model) / _AVERAGED_FILE
        if run := run_of(model):
            runs[run.folder] = run
        elif averaged.is_absolute() and averaged.is_file():
            found += [each for each in _averaged_from(averaged) if each not in found]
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
