"""Runs side by side: their results in one table that sorts, and their settings in another."""

import math
from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QWidget

from app.widgets.notices import Notice
from app.widgets.parts import button, check_box, column, combo_box, label, readout, row, silently
from app.widgets.tables import Column, Table
from engine.runs.comparison import (
    NOT_USED,
    RunFacts,
    RunResult,
    bleu_methods,
    differing_settings,
    ranked,
    setting_description,
    side_by_side,
)
from engine.runs.monitor import RunMonitor

_COLUMNS = (
    Column("Run"),
    Column("State"),
    Column("BLEU", ".1f", "Of its best checkpoint, on its validation pairs."),
    Column("Loss", ".3f", "The validation loss of that checkpoint."),
    Column("Set", tip="Runs with the same letter are scored on the same validation pairs. Only those compare."),
    Column("Steps done", ",d", "How far the run has come. Its best checkpoint may be an earlier one."),
    Column("Minutes", ",.1f"),
    Column("Disk, MB", ",.1f"),
)


class ResultsView(QWidget):
    opened = Signal(object)  # a RunMonitor

    def __init__(self) -> None:
        super().__init__()
        self._results: list[RunResult] = []
        self._columns: Sequence[Column] = _COLUMNS
        self.table = Table("All runs", _COLUMNS, "No runs yet. Press New run, or Run the demo.", sortable=True)
        self.table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.table.horizontalHeader().setSortIndicatorShown(False)  # it would cover a title, and Sort by says it
        self.order = combo_box("Sort by", "A click on a column's title sorts too.", (each.title for each in _COLUMNS))
        self.warning = Notice("warning")
        hint = readout()
        hint.setText("The last columns are the settings in which the runs differ. Enter opens a run.")
        heading = row(label("All runs", "title"), (hint, 1), label("Sort by"), self.order, spacing=8)
        self.methods = label(role="muted", wrap=True)
        self.setLayout(column(heading, self.warning, (self.table, 1), self.methods))
        self.order.currentIndexChanged.connect(self._sort)
        self.order.setCurrentText("BLEU")
        self.table.horizontalHeader().sortIndicatorChanged.connect(self._show_order)
        self.table.opened.connect(self._open)

    def show_runs(self, runs: Sequence[tuple[RunMonitor, RunFacts]]) -> None:
        selected = self.table.selected
        before = None if selected is None else self._results[selected].monitor
        self._results = ranked(runs)
        keys = dict.fromkeys(key for result in self._results for key in result.differing)
        texts = {key: [result.differing.get(key, NOT_USED) for result in self._results] for key in keys}
        settings = {key: _as_numbers(values) or values for key, values in texts.items()}
        formats = {key: "" if values is texts[key] else ".10g" for key, values in settings.items()}
        columns = [*_COLUMNS, *(Column(key, formats[key], setting_description(key)) for key in keys)]
        rows = [(*_row(result), *(own[i] for own in settings.values())) for i, result in enumerate(self._results)]
        self.table.set_rows(rows, None if columns == self._columns else columns)
        if columns != self._columns:
            self._columns = columns
            self._offer_orders()
        monitors = [result.monitor for result in self._results]
        if self.table.selected is None and before in monitors:
            self.table.select(monitors.index(before))
        self.methods.setText(" ".join(bleu_methods(self._results)))
        several_sets = len({result.validation_set for result in self._results} - {""}) > 1
        advice = (
            "These runs are scored on different validation pairs. Compare only those with the same letter under Set."
        )
        self.warning.say(advice if several_sets else "")

    def _offer_orders(self) -> None:
        title = self.order.currentText()
        with silently(self.order):
            self.order.clear()
            self.order.addItems([each.title for each in self._columns])
            self.order.setCurrentText(title if self.order.findText(title) >= 0 else "BLEU")
        self._sort()

    def _sort(self) -> None:
        higher_is_better = self.order.currentText() == "BLEU"
        order = Qt.SortOrder.DescendingOrder if higher_is_better else Qt.SortOrder.AscendingOrder
        self.table.sortByColumn(self.order.currentIndex(), order)

    def _show_order(self, index: int) -> None:
        with silently(self.order):
            self.order.setCurrentIndex(index)

    def _open(self, index: int) -> None:
        self.opened.emit(self._results[index].monitor)


def _row(result: RunResult) -> tuple[object, ...]:
    monitor = result.monitor
    best = monitor.best
    scores = (best.bleu, best.loss) if best else (None, None)
    sizes = monitor.step, monitor.seconds / 60, result.facts.size / 1e6
    return monitor.run.name, monitor.state, *scores, result.validation_set, *sizes


def _as_numbers(values: list[str]) -> Sequence[object] | None:
    """So that 128 sorts after 64."""
    try:
        numbers = [None if value in (NOT_USED, "none") else float(value) for value in values]
    except ValueError:
        return None
    return numbers if all(number is None or math.isfinite(number) for number in numbers) else None


class RunSettings(QWidget):
    copy_requested = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._runs: Sequence[RunFacts] = ()
        self.table = Table("Settings", [Column("Setting", stretches=True)])
        self.table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.only_differences = check_box("Only differences", self._fill, "Hide what all these runs have in common.")
        self.only_differences.setChecked(True)
        self._hint = readout()
        self.copy = button(
            "New run like this", self.copy_requested.emit, "Fill the form with the selected run's corpus and settings."
        )
        self.setLayout(column(row((self._hint, 1), self.only_differences, self.copy), (self.table, 1)))

    def show_runs(self, runs: Sequence[RunFacts]) -> None:
        if _shown_of(runs) != _shown_of(self._runs):
            self._runs = runs
            self._fill()

    def _fill(self) -> None:
        if not self._runs:
            self.table.placeholder = ""
            self.table.set_rows([])
            return
        several = len(self._runs) > 1
        self.only_differences.setVisible(several)
        self._hint.setText("" if several else "Tick other runs in the list to see how they differ from this one.")
        chosen = differing_settings if several and self.only_differences.isChecked() else side_by_side
        columns = [
            Column("Setting"),
            *(Column(facts.run.name) for facts in self._runs),
            Column("Meaning", stretches=True),
        ]
        self.table.placeholder = "These runs have the same settings."
        self.table.set_rows(
            [(key, *values, setting_description(key)) for key, values in chosen(self._runs).items()], columns
        )


def _shown_of(runs: Sequence[RunFacts]) -> list[object]:
    return [(facts.run.folder, facts.config) for facts in runs]
