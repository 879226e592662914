"""The list of what can be scored: models, runs, and other systems' output."""

from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QFileDialog, QWidget

from app.state.library import Library
from app.state.model import ModelState
from app.state.runs import Runs
from app.widgets.files import dropped_files
from app.widgets.parts import STRETCH, Yielding, button, column, label, language_name, row
from app.widgets.tables import Column, Table
from engine.runs.run import Run
from engine.service.requests import ModelChoice
from engine.store.card import ModelCard, read_card
from engine.system.errors import BeamscopeError
from engine.translation.tasks import usual_task

_INTO = "The languages that it offers. It takes the one that the test set names, and otherwise its first."


class Systems(QWidget):
    def __init__(self, model: ModelState, library: Library, runs: Runs) -> None:
        super().__init__()
        self.setAcceptDrops(True)
        self._model = model
        self._library = library
        self._runs = runs
        self._outputs: list[Path] = []
        self._proposed: set[object] = set()  # the tick that follows the model in use, until the user makes another
        self.offered: list[ModelChoice | Path] = []
        self.table = Table(
            "Systems to evaluate",
            [Column("System", stretches=True), Column("Into", tip=_INTO)],
            "No model that translates is installed. Get one on the Models page, or add a system's output.",
        )
        self.table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.add_button = button(
            "Add output…",
            self._ask_for_outputs,
            "Score what another system wrote: a file with one line for each sentence. You can also drop files here.",
        )
        heading = row(label("1. Systems", "heading"), STRETCH, self.add_button)
        self.setLayout(column(heading, (Yielding(self.table, 100), 1)))
        library.changed.connect(self.refresh)
        model.changed.connect(self.refresh)

    @property
    def ticked_models(self) -> tuple[ModelChoice, ...]:
        return tuple(each for each in self._ticked if isinstance(each, ModelChoice))

    @property
    def ticked_outputs(self) -> tuple[Path, ...]:
        return tuple(each for each in self._ticked if isinstance(each, Path))

    def add_outputs(self, *files: Path) -> None:
        self._outputs = list(dict.fromkeys([*self._outputs, *files]))
        self._list([*self._ticked, *files])
        self.table.scrollToBottom()

    def refresh(self) -> None:
        self._list(self._ticked)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(bool(dropped_files(event)))

    def dropEvent(self, event: QDropEvent) -> None:
        self.add_outputs(*dropped_files(event))

    @property
    def _ticked(self) -> list[ModelChoice | Path]:
        return [self.offered[place] for place in self.table.ticked]

    def _ask_for_outputs(self) -> None:
        self.add_outputs(*map(Path, QFileDialog.getOpenFileNames(self, "Choose other systems' output")[0]))

    def _list(self, ticked: list[ModelChoice | Path]) -> None:
        rows = self._models() | {file: (self._name_of(file), "output") for file in self._outputs}
        kept = {_identity(each) for each in ticked}
        self.offered = list(rows)
        places = {place for place, each in enumerate(rows) if _identity(each) in kept}
        if not places or kept == self._proposed:
            places, self._proposed = set(range(len(rows))[:1]), set(map(_identity, self.offered[:1]))
        self.table.set_rows(list(rows.values()), ticked=places)

    def _name_of(self, output: Path) -> str:
        has_namesake = any(other.name == output.name and other != output for other in self._outputs)
        return f"{output.name}, in {output.parent.name}" if has_namesake else output.name

    def _models(self) -> dict[ModelChoice, tuple[str, str]]:
        """The one in use comes first, with no glossary, and no memory that may hold the test set."""
        found = {}
        model = self._model.current
        if model and model.card.translates and not self._model.reads_whole:
            choice = ModelChoice(model.choice.models, model.choice.language, source=model.choice.source)
            choice = replace(choice, task=model.choice.task) if model.card.config.decoder_only else choice
            found[choice] = model.name, _targets(model.card, model.choice.language)
        in_use = [each.models for each in found]
        for info in self._library.models:
            if info.card.translates and usual_task(info.card) == "translate" and (info.model,) not in in_use:
                found[ModelChoice((info.model,))] = info.card.name, _targets(info.card)
        for run in (monitor.run for monitor in self._runs.monitors.values() if monitor.checkpoints):
            averages = {path: path.name for path in sorted(run.averages_folder.glob("average*"))}
            targets = _targets_of_run(run)
            for path, name in ({run.folder: "best"} | averages).items():
                if (str(path),) not in in_use:
                    found[ModelChoice((str(path),))] = f"{run.name}, {name}", targets
        return found


def _identity(system: ModelChoice | Path) -> object:
    """A model stays ticked when its language changes."""
    return system.models if isinstance(system, ModelChoice) else system


def _targets_of_run(run: Run) -> str:
    try:
        return _targets(read_card(run.data_folder))
    except BeamscopeError:  # a damaged run says why once it is scored
        return ""


def _targets(card: ModelCard, chosen: str | None = None) -> str:
    first = language_name(chosen or next(iter(card.prompts)))
    others = len(card.target_languages) - 1
    return f"{first} +{others}" if others > 0 else first
