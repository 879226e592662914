"""The learning rate that the form's settings will give, beside others."""

import numpy as np
from PySide6.QtWidgets import QWidget

from app.drawings.curves import Plot, Series
from app.widgets.parts import STRETCH, button, check_box, column, row
from engine.runs.settings import Settings
from engine.training.extension import MOST_STEPS_DRAWN
from engine.training.presets import make_settings
from engine.training.schedule import learning_rate

_TITLE = "Learning rate by step"
_POINTS = 400
_WARMUPS_SHOWN = 12  # the plot's length, in warm-ups, for a run that is limited by time or epochs


class SchedulePlot(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.plot = Plot(_TITLE, "step", ".2e")
        self._settings: Settings | None = None
        self._kept: list[Settings] = []
        self._paper = check_box(
            "Show the paper's", self._draw, "Overlay the schedules of the two models of “Attention Is All You Need”."
        )
        keep = button("Keep for comparison", self.keep, "Leave this curve in the plot while you change the settings.")
        self._clear = button("Clear", self._forget, "Remove the kept curves.")
        self.setLayout(column((self.plot, 1), row(keep, self._clear, self._paper, STRETCH)))

    def show_settings(self, settings: Settings) -> None:
        self._settings = settings
        self._draw()

    def keep(self) -> None:
        if self._settings:
            self._kept.append(self._settings)
            self._draw()

    def _forget(self) -> None:
        self._kept.clear()
        self._draw()

    def _draw(self) -> None:
        if self._settings is None:
            return
        others = [*self._kept, *(map(make_settings, ("base", "big")) if self._paper.isChecked() else ())]
        self.plot.show_series([_series(each, colour) for colour, each in enumerate([self._settings, *others])])
        self._clear.setEnabled(bool(self._kept))
        self.plot.set_title(_TITLE if self._settings.steps else f"{_TITLE} (the run's length is a guess)")


def _series(settings: Settings, colour: int) -> Series:
    total = min(settings.steps or _WARMUPS_SHOWN * settings.warmup, MOST_STEPS_DRAWN)
    steps = np.unique([*np.linspace(1, total, _POINTS).round(), min(settings.warmup, total)]).astype(int)
    rates = [learning_rate(settings, int(step), (step - 1) / total) for step in steps]
    peak = f"rate {settings.rate:g}" if settings.rate else f"d_model {settings.d_model}"
    return Series(f"{peak}, warmup {settings.warmup}", steps, np.array(rates), colour, dashed=colour > 0)
