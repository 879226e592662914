"""Plays through the snapshots and checkpoints of the run that the model comes from."""

from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QFrame

from app.state.inspection import InspectionState
from app.state.model import ModelState
from app.widgets.notices import in_banner
from app.widgets.parts import button, label, row, silently, slider
from engine.runs.run import Run
from engine.system.errors import Failure

_FRAME_MS = 350


class Timeline(QFrame):
    def __init__(self, model: ModelState, inspection: InspectionState) -> None:
        super().__init__()
        self.setProperty("role", "info")
        self._model = model
        self._inspection = inspection
        self._history: list[tuple[int, Path]] = []
        self.slider = slider("Training step", "Move through the run, and watch the heads form.")
        self.play = button("Play", self._toggle, "Step through the run from here.")
        self._step = label()
        self._step.setMinimumWidth(110)
        self.setLayout(
            in_banner(row(label("Over training", "heading"), self.play, (self.slider, 1), self._step, spacing=10))
        )
        self._timer = QTimer(self, interval=_FRAME_MS)
        self._timer.timeout.connect(self._advance)
        self.slider.valueChanged.connect(self._open)
        model.changed.connect(self._show)
        model.loading_ended.connect(self._show)
        model.loading.on_failed(self._note_failure)
        model.fetching.on_failed(self._note_failure)
        self.hide()

    def _show(self) -> None:
        model = self._model.current
        if model is None:
            return
        self._history = list(Run(model.run).history().items()) if model.run and len(model.choice.models) == 1 else []
        names = [folder.name for _, folder in self._history]
        name = Path(model.choice.models[0]).name
        self.setVisible(name in names)
        if name in names:
            with silently(self.slider):
                self.slider.setRange(0, len(names) - 1)
                self.slider.setValue(names.index(name))
            self._step.setText(f"step {self._history[names.index(name)][0]:,}")
        else:
            self._pause()

    def _note_failure(self, failure: Failure) -> None:
        self._pause()

    def _pause(self) -> None:
        if self._timer.isActive():
            self._toggle()

    def _open(self, index: int) -> None:
        self._step.setText(f"step {self._history[index][0]:,}")
        self._model.open(str(self._history[index][1]))

    def _toggle(self) -> None:
        if self._timer.isActive():
            self._timer.stop()
        else:
            self._timer.start()
            if self.slider.value() == self.slider.maximum():
                self.slider.setValue(0)
        self.play.setText("Pause" if self._timer.isActive() else "Play")

    def _advance(self) -> None:
        if self.slider.value() == self.slider.maximum():
            self._toggle()
        elif not self._inspection.busy:  # wait until this step is on screen
            self.slider.setValue(self.slider.value() + 1)
