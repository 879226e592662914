"""What the window remembers between launches: `settings.json`."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, Field

from app import places
from engine.files.versions import FORMAT_VERSION, read_stored, write_stored
from engine.search.options import MAX_ALPHA, MAX_BEAM, LengthRule
from engine.store.locate import STARTER_NAME, run_of
from engine.store.prompts import Formality
from engine.system.errors import BeamscopeError
from engine.text.template import TEXT
from engine.translation.tasks import TaskChoice, TaskName

if TYPE_CHECKING:
    from engine.service.requests import OpenModel

ThemeName = Literal["system", "light", "dark"]
SMALLEST_FONT_STEP = -3
LARGEST_FONT_STEP = 16
_REMEMBERED = 10


class Preferences(BaseModel):
    format_version: int = FORMAT_VERSION
    text: str = ""  # only read: typed text from a settings file that predates works
    work: str = ""  # the name of the file to reopen
    models: tuple[str, ...] = (STARTER_NAME,)
    language: str | None = None
    source_language: str | None = None
    via: str | None = None  # the model that translates into English before `models`
    task: TaskName | None = None
    formality: Formality | None = None
    prompt: str | None = None
    beam: int = Field(default=4, ge=1, le=MAX_BEAM)
    alpha: float = Field(default=0.6, ge=0, le=MAX_ALPHA)
    length_rule: LengthRule = "gnmt"
    raw: bool = False
    fast: bool = False
    unwrap: bool = True
    completes: bool = True
    memory: str = ""  # the names of the two that a new work gets
    glossary: str = ""
    learning: bool = True
    memory_run: str = ""  # the folder of a run on a memory that is yet to be compared with its base
    font_step: int = Field(default=0, ge=SMALLEST_FONT_STEP, le=LARGEST_FONT_STEP)  # points above the usual size
    shows_inspector: bool = True
    figure_width: float | None = None  # in millimetres; None is the figure's own
    figure_font_size: float | None = None  # in points
    figure_caption: bool = True
    scale: float = Field(default=1, ge=1, le=3)  # of the whole window, for a projector
    welcomed: bool = False  # whether the first launch's question was answered
    theme: ThemeName = "system"
    encoding: str = "utf-8"
    opened_models: list[str] = []
    recent_files: list[str] = []
    geometry: str = ""  # Qt's own record, in base64
    splitters: dict[str, list[int]] = {}

    def last_task(self) -> TaskChoice:
        return TaskChoice(self.task, self.prompt if self.prompt and TEXT in self.prompt else None, self.formality)

    def note_model(self, model: "OpenModel") -> None:
        """As the one to open at the next launch."""
        choice = model.choice
        self.models, self.via, self.source_language = choice.models, choice.via, choice.source
        self.language = None if model.has_arbitrary_target else choice.language
        self.task, self.prompt, self.formality = choice.task.name, choice.task.prompt, choice.task.formality

    def note_file(self, path: str) -> None:
        self.recent_files = list(dict.fromkeys([path, *self.recent_files]))[:_REMEMBERED]

    def save(self) -> None:
        places.home().mkdir(parents=True, exist_ok=True)
        write_stored(places.settings_file(), self)


def load_preferences() -> tuple[Preferences, str]:
    """With a message if the file was unusable. It is then set aside, so that nothing in it is lost."""
    path = places.settings_file()
    if not path.exists():
        return Preferences(), ""
    try:
        return read_stored(path, Preferences, BeamscopeError), ""
    except BeamscopeError as error:
        logging.getLogger(__name__).warning("%s", error)
        with suppress(OSError):  # where it can't be renamed, it can't be overwritten either
            aside = path.replace(path.with_name(f"settings-{int(path.stat().st_mtime)}.json"))
            return Preferences(), f"{error} It was kept as {aside.name}, and the defaults are in use."
        return Preferences(), f"{error} The defaults are in use."


def still_there(models: tuple[str, ...]) -> tuple[tuple[str, ...], str]:
    """The remembered models or, with a message, what stands in for one whose folder has gone."""
    for folder in map(Path, models):
        if folder.is_absolute() and not folder.exists():
            run = run_of(folder)
            instead = "the run's best checkpoint" if run else "the starter model"
            return (str(run.folder) if run else STARTER_NAME,), f"{folder} is gone, so {instead} is open instead."
    return models or (STARTER_NAME,), ""
