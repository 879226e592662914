"""BLEU against time, for each beam width and alpha."""

from itertools import groupby

import numpy as np
from PySide6.QtWidgets import QWidget

from app.drawings.curves import Plot, Series
from app.drawings.exporter import TABLE, Exporter
from app.state.bridge import Bridge
from app.widgets.parts import button, column, readout, row, tooltip
from engine.evaluation.exports import as_lines
from engine.evaluation.sweeps import Sweep


class SweepView(QWidget):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._sweep: Sweep | None = None
        self.plot = Plot("Quality against time: press Sweep to fill this", "seconds", ".2f", y_name="BLEU")
        self.plot.set_legend_corner(bottom=True)
        self.plot.view.setLimits(minYRange=1)  # or equal scores would be told apart in their twelfth digit
        self.caption = readout()
        self.exporter = Exporter(bridge)
        self.export_button = button("Export sweep…", self._export, "Save every point, as CSV or JSON.")
        self.export_button.setEnabled(False)
        self.setLayout(column(row((self.caption, 1), self.export_button), self.exporter, (self.plot, 1)))

    def show_sweep(self, sweep: Sweep) -> None:
        self._sweep = sweep
        series = []
        for colour, (alpha, group) in enumerate(groupby(sweep, lambda point: point.alpha)):
            own = list(group)
            seconds, bleu = np.array([(point.seconds, point.bleu) for point in own]).T
            beams = [str(point.beam) for point in own]
            series.append(Series(f"alpha {alpha:g}", seconds, bleu, colour, marked=True, notes=beams))
        self.plot.set_title("Quality against time; each point has its beam width")
        self.plot.show_series(series)
        facts = sweep.setup.facts()
        test_set = f"on {sweep.test_set.name}, {sweep.test_set.size()}"
        self.caption.setText(f"{sweep.model}, {facts['direction']}, {test_set}, {facts['precision']}")
        self.caption.setToolTip(tooltip(as_lines(sweep.record())))
        self.export_button.setEnabled(True)

    def _export(self) -> None:
        if self._sweep is not None:
            self.exporter.ask("sweep", TABLE | {".json": "JSON"}, self._sweep.save)
