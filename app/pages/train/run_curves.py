"""The curves of one run, with others overlaid."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from app.drawings.curves import Plot, Series, smoothed
from app.drawings.exporter import TABLE, FigureExporter
from app.drawings.figure import Figure
from app.state.bridge import Bridge
from app.widgets.parts import check_box, column, combo_box, label, menu_button, readout, row, slider, tooltip
from engine.files.writing import write_csv
from engine.runs.monitor import CURVES, RunMonitor

_COLUMNS = "run", "event", "field", "step", "value"
_AXES = {"step": "By step", "epoch": "By epoch", "seconds": "By time"}
_DISCRIMINATOR_TIP = (
    "How often a second network tells the decoder that is fed the reference from the one that is fed its own words. "
    "At 0.5 it only guesses: the two behave alike, which is what Professor Forcing trains for."
)


class RunCurves(QWidget):
    step_clicked = Signal(float)

    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self.exporter = FigureExporter(bridge)
        self._monitors: Sequence[RunMonitor] = ()
        self._current: RunMonitor | None = None
        self.loss = Plot("Loss", "step")
        self.bleu = Plot("Validation BLEU", "step", ".1f")
        self.accuracy = Plot("Token accuracy", "step", ".1%", legend=False)
        self.gradient_norm = Plot("Gradient norm", "step", ".3g", legend=False)
        self.rate = Plot("Learning rate", "step", ".2e", legend=False)
        self.speed = Plot("Tokens a second", "step", ",.0f", legend=False)
        self.discriminator = Plot("Discriminator", "step", ".2f", legend=False)
        self.loss.setToolTip(tooltip("The training loss includes label smoothing and dropout, so it may lie higher."))
        self.accuracy.setToolTip(tooltip("How often the right token is the model's first choice, in training."))
        self.gradient_norm.setToolTip(tooltip("Before clipping. Spikes that grow often come before a run diverges."))
        self.discriminator.setToolTip(tooltip(_DISCRIMINATOR_TIP))
        self.plots = self.loss, self.bleu, self.accuracy, self.gradient_norm, self.rate, self.speed, self.discriminator
        self._names = {plot: plot.title for plot in self.plots}
        self.axis = combo_box("X axis", "What the curves are drawn over.", _AXES)
        self.bleu.set_legend_corner(bottom=True)
        self.smoothing = slider("Smoothing", "Average the training curves over nearby steps.", 20)
        self.smoothing.setFixedWidth(110)
        self.log_scale = check_box("Log scale", self._set_scale, "Show the loss on a logarithmic axis.")
        exports = {f"{plot.title}…": partial(self._export_figure, plot) for plot in self.plots}
        self._export = menu_button(
            "Export",
            "Save a figure or the numbers.",
            exports | {"All numbers, as CSV…": self._export_numbers},
        )
        self._hint = readout()
        self.setLayout(
            column(
                row((self._hint, 1), self.axis, label("Smoothing"), self.smoothing, self.log_scale, self._export),
                self.exporter,
                (row((self.loss, 1), (self.bleu, 1)), 3),
                (row(*((plot, 1) for plot in self.plots[2:])), 2),
            )
        )
        self._show_discriminator(False)
        self.smoothing.valueChanged.connect(self._draw)
        self.axis.currentIndexChanged.connect(self._draw)
        self.loss.clicked.connect(self._click)

    def show_runs(self, monitors: Sequence[RunMonitor], current: RunMonitor) -> None:
        self._current = current
        self._monitors = monitors
        # Two lines of legend for each of several runs would cover the plot.
        self.loss.legend_has_dashed = len(monitors) == 1
        marks = "Dots are checkpoints" if len(monitors) == 1 else "Dashed is validation"
        start = ", and step 0 is the starting model" if any(each.base for each in monitors) else ""
        self._hint.setText(f"{marks}{start}. Click the loss curve to see the model's heads at that step.")
        self._draw()

    def _draw(self) -> None:
        axis = self.axis.currentData()
        strength = self.smoothing.value() / self.smoothing.maximum()
        several = len(self._monitors) > 1
        series: dict[Plot, list[Series]] = {plot: [] for plot in self.plots}
        fields = {
            self.loss: "loss",
            self.accuracy: "accuracy",
            self.gradient_norm: "gradient_norm",
            self.rate: "rate",
            self.speed: "tokens_per_second",
            self.discriminator: "discriminator",
        }
        for colour, monitor in enumerate(self._monitors):
            name = monitor.run.name
            lead = f"{name} " * several
            for plot, field in fields.items():
                places, values = monitor.curve("train", field, axis)
                values = values if plot is self.rate else smoothed(values, strength)
                series[plot].append(Series(f"{lead}training" if plot is self.loss else name, places, values, colour))
            validation = monitor.curve("checkpoint", "loss", axis)
            series[self.loss].append(
                Series(f"{lead}validation", *validation, colour if several else 1, marked=True, dashed=True)
            )
            series[self.bleu].append(Series(name, *monitor.curve("checkpoint", "bleu", axis), colour, marked=True))
        self._show_discriminator(any(len(each.x) for each in series[self.discriminator]))
        for plot, own in series.items():
            plot.set_title(self._names[plot] + f" by {axis}" * (plot in self.plots[:2]), axis)
            plot.show_series(own)

    def _click(self, place: float) -> None:
        if self._current and self._current.trained:
            steps, places = (
                self._current.curve("train", "loss", axis)[0] for axis in ("step", self.axis.currentData())
            )
            self.step_clicked.emit(np.interp(place, np.append(0, places), np.append(0, steps)))

    def _show_discriminator(self, is_shown: bool) -> None:
        """Only runs with Professor Forcing have one."""
        self.discriminator.setVisible(is_shown)
        self._export.menu().actions()[self.plots.index(self.discriminator)].setVisible(is_shown)

    def _set_scale(self) -> None:
        self.loss.set_log_scale(self.log_scale.isChecked())

    def _export_figure(self, plot: Plot) -> None:
        origin = {"model": ", ".join(monitor.run.name for monitor in self._monitors)}
        self.exporter.ask_for_figure(plot.title.lower(), Figure(plot.drawing(), origin))

    def _export_numbers(self) -> None:
        # Copied now, since the runs go on while the file is written.
        curves = [
            _Curve(monitor.run.name, kind, field, *monitor.curve(kind, field))
            for monitor in self._monitors
            for kind, fields in CURVES.items()
            for field in fields
        ]
        self.exporter.ask("curves", TABLE, partial(_save_csv, curves))


class _Curve(NamedTuple):
    run: str
    event: str
    field: str
    steps: np.ndarray
    values: np.ndarray


def _save_csv(curves: list[_Curve], path: Path) -> None:
    rows = (
        (curve.run, curve.event, curve.field, int(step), value)
        for curve in curves
        for step, value in zip(curve.steps, curve.values, strict=True)
    )
    write_csv(path, _COLUMNS, rows)
