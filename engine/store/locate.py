"""From whatever names a model to its folder and its card; and the models on this computer."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from engine.models.huggingface import CONFIG_FILE
from engine.runs.run import RUN_FILE, Run
from engine.store.capacity import Size
from engine.store.card import CARD_FILE, ModelCard, read_card
from engine.store.huggingface_folder import hub_name_of, read_huggingface_card, stored_bits, weight_files
from engine.system.errors import BeamscopeError, ModelError
from engine.system.progress import Progress, quietly
from resources import STARTER

STARTER_NAME = "starter"
ModelName = str | Path


def find_local(model: ModelName) -> Path | None:
    """A model folder, a checkpoint, a run's best, a Hugging Face folder or a downloaded hub model.

    None for a hub name that is yet to be downloaded.
    """
    name = str(model).strip()
    path = Path(name).expanduser()
    if not name:
        raise ModelError("Name a model: a folder, or a hub name such as google-t5/t5-small.")
    if name == STARTER_NAME:
        return STARTER
    if path.is_file() and path.suffix in (".safetensors", ".bin", ".json"):
        path = path.parent
    if (path / RUN_FILE).is_file():
        return Run(path).best_checkpoint().folder
    if (path / CARD_FILE).is_file() or (path / CONFIG_FILE).is_file():
        return path
    if path.exists():
        raise ModelError(f"{path} is not a model or run folder: it has no {CARD_FILE}, {CONFIG_FILE} or {RUN_FILE}.")
    if path.name.startswith("step-") and (run := run_of(path.absolute())):
        raise ModelError(
            f"The model folder {name} doesn't exist. A run keeps only its last checkpoints and its best: "
            f"name {run.folder} itself, or choose a later step."
        )

    from engine.store import hub  # slow to import, and most models are folders

    if hub.is_hub_name(name):
        if folder := hub.cached_folder(name):
            return folder
        # In "runs/typo" the user means a folder, since "runs" is one.
        in_a_folder = path.parent != Path() and path.parent.is_dir()
        if not in_a_folder and not isinstance(model, Path):
            return None
    raise ModelError(f"The model folder {name} doesn't exist.")


def locate(model: ModelName, progress: Progress = quietly) -> Path:
    """Downloads it if need be."""
    if folder := find_local(model):
        return folder
    from engine.store import hub

    return hub.download(str(model).strip(), progress)


def pinned(model: str) -> str:
    """A name that means the same later and from anywhere: a run's best checkpoint of now, a folder's full path."""
    is_path = model != STARTER_NAME and Path(model.strip()).expanduser().exists()
    return str(locate(model).resolve()) if is_path else model.strip()


def card_at(folder: Path) -> ModelCard:
    """A hub model has its name even when it is opened by its path, since its prompt goes by that."""
    if (folder / CARD_FILE).is_file():
        return read_card(folder)
    path = folder if _is_in_hub_cache(folder) else folder.resolve()  # the cache may link to another disk
    return read_huggingface_card(folder, hub_name_of(path.parents[1]) if _is_in_hub_cache(path) else path.name)


def is_from_hub(folder: Path, model: ModelName) -> bool:
    """Whether `model` is a hub name, which led to `folder` in the hub's cache."""
    return _is_in_hub_cache(folder) and not Path(model).expanduser().exists()


def _is_in_hub_cache(folder: Path) -> bool:
    return folder.match("models--*/snapshots/*")


def run_of(model: ModelName) -> Run | None:
    """The run that a checkpoint, snapshot or average lies in or, given its full path, lay in."""
    name = str(model).strip()
    path = Path(name).expanduser()
    if name == STARTER_NAME or not (path.is_absolute() or path.exists()):
        return None  # no path, though a hub name looks like one
    above = path.resolve().parent.parent
    return Run(above) if (above / RUN_FILE).is_file() else None


@contextmanager
def held(*models: ModelName) -> Iterator[None]:
    """Within this block, no trainer deletes a checkpoint of the runs that `models` name or lie in."""
    paths = (Path(str(model).strip()).expanduser() for model in models)
    runs = (Run(path) if (path / RUN_FILE).is_file() else run_of(path) for path in paths)
    with ExitStack() as stack:
        for folder in {run.folder for run in runs if run}:
            stack.enter_context(Run(folder).held())
        yield


@dataclass(frozen=True)
class ModelInfo:
    model: str  # what to open it by
    folder: Path
    card: ModelCard
    size: Size

    @property
    def is_downloaded(self) -> bool:
        return is_from_hub(self.folder, self.model)


def describe(model: str, progress: Progress = quietly) -> ModelInfo:
    """Downloads a hub model if need be, but loads no weights."""
    with held(model):
        folder = locate(model, progress)
        size = sum(file.stat().st_size for file in weight_files(folder) if file.exists())
        return ModelInfo(model, folder, card_at(folder), Size(size / 1e6, stored_bits(folder)))


def installed(remembered: Iterable[str] = ()) -> list[ModelInfo]:
    """The starter model, then all of `remembered` and of the hub's cache that Beamscope can open."""
    from engine.store import hub  # slow to import

    found = []
    for model in dict.fromkeys([STARTER_NAME, *remembered, *hub.cached_names()]):
        with suppress(BeamscopeError, OSError):
            if find_local(model):
                found.append(describe(model))
    return found
