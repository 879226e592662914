"""The installed models, for every list that offers them."""

from pathlib import Path

from PySide6.QtCore import QObject, Signal

from app.preferences import Preferences
from app.state.bridge import Task
from app.state.model import ModelState
from engine.service.worker import IOJob
from engine.store.locate import ModelInfo, installed
from engine.system.progress import Progress


class Library(QObject):
    changed = Signal()

    def __init__(self, model: ModelState, preferences: Preferences) -> None:
        super().__init__(model)
        self.models: list[ModelInfo] = []
        self._model = model
        self._preferences = preferences
        self.scanning = Task[list[ModelInfo]](model.bridge)
        self.scanning.on_done(self._take)
        model.changed.connect(self._note_open_model)

    def refresh(self) -> None:
        self.scanning.start(IOJob(_scan, tuple(self._preferences.opened_models)))

    def add(self, model: str) -> None:
        opened = self._preferences.opened_models
        if model not in opened and Path(model).is_absolute():  # the starter and hub models are found without a note
            opened.append(model)
        self.refresh()

    def can_remove(self, model: str) -> bool:
        return model in self._preferences.opened_models

    def remove(self, model: str) -> None:
        """From the list only."""
        self._preferences.opened_models.remove(model)
        self.refresh()

    def _note_open_model(self) -> None:
        model = self._model.current
        assert model is not None
        name = model.choice.models[0]
        # A run's checkpoints come and go, so only the Train page lists them.
        if model.run is None and all(info.model != name for info in self.models):
            self.add(name)

    def _take(self, models: list[ModelInfo]) -> None:
        self.models = models
        self.changed.emit()


def _scan(remembered: tuple[str, ...], progress: Progress) -> list[ModelInfo]:
    return installed(remembered)
