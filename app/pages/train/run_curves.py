"""The curves of one run, with others overlaid."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from app.drawings.curves import Plot, Series, smoothed
from app.drawings.exporter import TABLE, Exporter
from app.drawings.figure import Figure
from app.state.bridge import Bridge
from app.widgets.parts import check_box, column, label, menu_button, readout, row, slider, tooltip
from engine.files.text_files import write_csv
from engine.runs.monitor import CURVES, RunMonitor

_COLUMNS = "run", "event", "field", "step", "value"
_DISCRIMINATOR_TIP = (
    "How often a second network tells the decoder that is fed the reference from the one that is fed its own words. "
    "At 0.5 it only guesses: the two behave alike, which is what Professor Forcing trains for."
)


class RunCurves(QWidget):
    step_clicked = Signal(float)

    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self.exporter = Exporter(bridge)
        self._monitors: Sequence[RunMonitor] = ()
        self.loss = Plot("Loss by step", "step")
        self.bleu = Plot("Validation BLEU by step", "step", ".1f")
        self.rate = Plot("Learning rate by step", "step", ".2e", legend=False)
        self.speed = Plot("Tokens a second, by step", "step", ",.0f", legend=False)
        self.discriminator = Plot("Discriminator's accuracy by step", "step", ".2f", legend=False)
        self.discriminator.setToolTip(tooltip(_DISCRIMINATOR_TIP))
        self.plots = self.loss, self.bleu, self.rate, self.speed, self.discriminator
        self.bleu.set_legend_corner(bottom=True)
        self.smoothing = slider("Smoothing", "Average the training loss and the speed over nearby steps.", 20)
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
                row((self._hint, 1), label("Smoothing"), self.smoothing, self.log_scale, self._export),
                self.exporter,
                (row((self.loss, 1), (self.bleu, 1)), 3),
                (row((self.rate, 1), (self.speed, 1), (self.discriminator, 1)), 2),
            )
        )
        self._show_discriminator(False)
        self.smoothing.valueChanged.connect(self._draw)
        self.loss.clicked.connect(self.step_clicked)

    def show_runs(self, monitors: Sequence[RunMonitor]) -> None:
        self._monitors = monitors
        # Two lines of legend for each of several runs would cover the plot.
        self.loss.legend_has_dashed = len(monitors) == 1
        marks = "Dots are checkpoints" if len(monitors) == 1 else "Dashed is validation"
        start = ", and step 0 is the starting model" if any(each.base for each in monitors) else ""
        self._hint.setText(f"{marks}{start}. Click the loss curve to see the model's heads at that step.")
        self._draw()

    def _draw(self) -> None:
        strength = self.smoothing.value() / self.smoothing.maximum()
        several = len(self._monitors) > 1
        series: dict[Plot, list[Series]] = {plot: [] for plot in self.plots}
        for colour, monitor in enumerate(self._monitors):
            name = monitor.run.name
            steps, loss = monitor.curve("train", "loss")
            _, speed = monitor.curve("train", "tokens_per_second")
            series[self.loss] += [
                Series(f"{name} training" if several else "training", steps, smoothed(loss, strength), colour),
                Series(
                    f"{name} validation" if several else "validation",
                    *monitor.curve("checkpoint", "loss"),
                    colour if several else 1,
                    marked=True,
                    dashed=True,
                ),
            ]
            series[self.bleu].append(Series(name, *monitor.curve("checkpoint", "bleu"), colour, marked=True))
            series[self.rate].append(Series(name, *monitor.curve("train", "rate"), colour))
            series[self.speed].append(Series(name, steps, smoothed(speed, strength), colour))
            judged, accuracy = monitor.curve("train", "discriminator")
            if len(judged):
                series[self.discriminator].append(Series(name, judged, smoothed(accuracy, strength), colour))
        self._show_discriminator(bool(series[self.discriminator]))
        for plot, own in series.items():
            plot.show_series(own)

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
