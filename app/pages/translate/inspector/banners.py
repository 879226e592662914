"""Banners about the model's state: heads that are off, and the step of its run."""

from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QFrame

from app.state.bridge import Task
from app.state.document import DocumentState
from app.state.inspection import InspectionState
from app.state.model import ModelState
from app.widgets.notices import Notice, in_banner
from app.widgets.parts import button, label, row, silently, slider
from engine.runs.run import Run
from engine.service import requests
from engine.system.errors import Failure

_FRAME_MS = 350


class HeadsOff(Notice):
    def __init__(self, model: ModelState, document: DocumentState) -> None:
        super().__init__("warning", ("Restore all heads", self.restore))
        self._model = model
        self._document = document
        self._original = ""
        self._asking = Task[requests.Translated](model.bridge)
        model.follow(self._asking)
        self._asking.on_done(self._take)
        model.options_changed.connect(self._show)
        document.changed.connect(self._show)

    def restore(self) -> None:
        self._model.set_options(heads_off=frozenset())

    def _show(self) -> None:
        options = self._model.options
        sentence = self._document.sentence
        if not options.heads_off:
            self.clear()
            return
        count = len(options.heads_off)
        message = f"{count} head{'s are' if count > 1 else ' is'} switched off."
        if self._model.current and sentence and sentence.candidates and self._document.prepared:
            whole = replace(options, heads_off=frozenset())
            texts = (sentence.source.text,)
            request = requests.Translate(self._model.current.choice, texts, whole, self._document.prefix)
            if self._asking.ensure(request):
                self._original = ""
            message += f" The best score is now {sentence.candidates[0].score:.3f}. {self._original}"
        self.say(message)

    def _take(self, result: requests.Translated) -> None:
        best = result.translations[0].sentences[0].candidates[0]
        self._original = f"With every head, it is {best.score:.3f}: {best.text[:300]}"
        self._show()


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
