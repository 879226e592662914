"""The list of runs, beside the chosen one, the table of them all, or the form for a new one."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QFileDialog, QStackedWidget, QWidget

from app.pages.train.new_run import ATTENTION_DEMO, NewRun
from app.pages.train.results_view import ResultsView
from app.pages.train.run_view import FactsCache, RunView
from app.state.bridge import Bridge
from app.state.library import Library
from app.state.runs import Runs
from app.widgets.files import attempt
from app.widgets.notices import Notice
from app.widgets.parts import button, column, label, panel, row, splitter
from app.widgets.tables import Column, Table
from engine.runs.monitor import RunMonitor
from engine.runs.run import Run


class TrainPage(QWidget):
    models_chosen = Signal(object)
    compare_requested = Signal(object)
    announced = Signal(str)

    def __init__(self, bridge: Bridge, library: Library, runs: Runs) -> None:
        super().__init__()
        self._library = library
        self._runs = runs
        self._listed: list[RunMonitor] = []
        self._overlaid: list[RunMonitor] = []
        self._current = next((monitor for monitor in runs.monitors.values() if monitor.is_active), None)
        self._facts = FactsCache(bridge, self)
        self.form = NewRun(bridge, library)
        self.view = RunView(bridge, self._facts)
        self.results = ResultsView()
        self._without_run: QWidget = self.form  # what shows while no run is chosen
        self.notice = Notice()
        self.table = Table(
            "Runs",
            [Column("Run", stretches=True), Column("State")],
            "No runs yet.\nThe demo takes a minute or two.",
        )
        self.table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.new = button("New run", self.show_form, "Set up a run on your own corpus.")
        self.demo = button(
            "Run the demo",
            self._start_demo,
            "Train a small Transformer on a generated toy language. It needs no download.",
        )
        self.attention_demo = button(
            "What attention adds",
            self._start_attention_demo,
            "Train a recurrent model with and without attention on the toy language, and see both by sentence length.",
        )
        self.all_runs = button("All runs", self.show_results, "In a table that sorts by result.")
        self.cancel_queue = button(
            "Cancel the queue", self._cancel_queue, "The runs that wait stay listed, and one that is training goes on."
        )
        self._hint = label("Tick runs to overlay their curves.", "muted")
        self._forget = button("Remove", self._remove, "Take the run off this list. Its folder stays.")
        self._shown = QStackedWidget()
        for each in (self.form, self.view, self.results):
            self._shown.addWidget(each)
        side = column(
            row(self.new, self.demo),
            self.attention_demo,
            (self.table, 1),
            self._hint,
            self.all_runs,
            self.cancel_queue,
            row(
                button("Open a run…", self._ask_to_open, "Follow a run folder from elsewhere, such as a cluster."),
                self._forget,
            ),
        )
        self.setLayout(column(self.notice, (splitter("train", False, (panel(side), 20), (self._shown, 80)), 1)))
        self.table.picked.connect(self._pick)
        self.table.ticked_changed.connect(self._note_ticks)
        self.form.started.connect(self._open_started)
        self.results.opened.connect(self._open_result)
        self.view.models_chosen.connect(self.models_chosen)
        self.view.checkpoints.averaging.on_done(self._list_average)
        self.view.buttons.changed.connect(self._note_change)
        self.view.buttons.compare_requested.connect(self.compare_requested)
        self.view.buttons.copy_requested.connect(self._copy)
        self.view.buttons.listing_requested.connect(self._list_run)
        self.view.buttons.announced.connect(self.announced)
        self._facts.changed.connect(self._list)
        runs.listed.connect(self._list)
        runs.updated.connect(self._list)
        self._clock = QTimer(self, interval=30_000)  # a run that hangs sends no update
        self._clock.timeout.connect(self._list)
        self._clock.start()

    def open_run(self, folder: Path) -> None:
        attempt(self.notice, partial(self._follow, folder))
        self._list()

    def show_form(self) -> None:
        self._leave_run_for(self.form)

    def show_results(self) -> None:
        self._leave_run_for(self.results)
        self.results.table.setFocus()

    def show_attention_demo(self, side: str) -> None:
        """For the tour: one side of the demo's runs. Those of an earlier day will do."""
        runs = [each for each in self._runs.monitors.values() if each.checkpoints or each.is_pending]
        pair = sorted(each.run.folder for each in runs if each.run.name.startswith(f"{ATTENTION_DEMO}-"))[-2:]
        if len(pair) == 2:
            self._open_started(pair)
        else:
            self._start_attention_demo()
        self.view.sides.buttons[side].click()

    def restyle(self) -> None:
        for plot in (*self.view.curves.plots, self.view.by_length, self.form.schedule.plot):
            plot.restyle()

    def showEvent(self, event: QShowEvent) -> None:
        self._list()

    def _leave_run_for(self, view: QWidget) -> None:
        self._current = None
        self._without_run = view
        self._show()

    def _open_started(self, folders: Sequence[Path]) -> None:
        """Runs that differ in one setting are there to be compared, so they are overlaid."""
        for folder in reversed(folders):
            self.open_run(folder)
        if len(folders) > 1:
            self._overlaid = [each for each in self._runs.monitors.values() if each.run.folder in folders]
            self._list()
        if self.isVisible():
            self.table.setFocus()

    def _open_result(self, monitor: RunMonitor) -> None:
        self._current = monitor
        self._show()
        self.table.setFocus()

    def _copy(self) -> None:
        if (monitor := self._current) and attempt(self.notice, partial(self.form.copy, monitor.run)):
            self.show_form()
            self.form.varied.setFocus()

    def _note_change(self, run: Run) -> None:
        self._facts.outdate(run)
        self._list()

    def _list_average(self, folder: Path) -> None:
        """Unlike a checkpoint it lasts, so the other pages offer it as a model."""
        self._library.add(str(folder))
        self.announced.emit(f"The {folder.name} is now among your models.")
        self._note_change(Run(folder.parent.parent))

    def _list_run(self) -> None:
        if self._current:
            self._library.add(str(self._current.run.folder))
            self.announced.emit(f"The best checkpoint of {self._current.run.name} is now among your models.")

    def _cancel_queue(self) -> None:
        attempt(self.notice, self._runs.cancel_queue)

    def _follow(self, folder: Path) -> None:
        self._current = self._runs.add(folder)

    def _start_demo(self) -> None:
        self.show_form()
        self.form.start_demo()
        self.view.sides.buttons["curves"].click()

    def _start_attention_demo(self) -> None:
        self.show_form()
        self.form.start_demo("attention")
        self.view.sides.buttons["lengths"].click()

    def _ask_to_open(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "Open a run folder"):
            self.open_run(Path(folder))

    def _remove(self) -> None:
        if self._current:
            self._runs.remove(self._current.run.folder)

    def _pick(self, row: int) -> None:
        self._current = self._listed[row]
        self._show()

    def _note_ticks(self) -> None:
        self._overlaid = [self._listed[row] for row in self.table.ticked]
        self._show()

    def _list(self) -> None:
        if not self.isVisible():
            return
        self._listed = list(self._runs.monitors.values())
        self._overlaid = [each for each in self._listed if each in self._overlaid]
        self._facts.refresh(self._listed)
        rows = [
            (each.run.name, f"{each.progress:.0%}" if each.state == "training" else each.state) for each in self._listed
        ]
        self.table.set_rows(rows, ticked={row for row, each in enumerate(self._listed) if each in self._overlaid})
        for each in (self._hint, self.all_runs):
            each.setVisible(len(self._listed) > 1)
        self.cancel_queue.setVisible(any(each.state == "queued" for each in self._listed))
        self.form.queue_button.setVisible(any(each.is_pending for each in self._listed))
        self._show()

    def _show(self) -> None:
        current = self._current if self._current in self._listed else None
        self.table.select(self._listed.index(current) if current else None)
        self._forget.setEnabled(current is not None and current.state != "queued")  # or it would start unseen
        self._shown.setCurrentWidget(self.view if current else self._without_run)
        if current:
            self.view.show_run(current, [each for each in self._listed if each is current or each in self._overlaid])
        elif self._without_run is self.results:
            self.results.show_runs([(each, facts) for each in self._listed if (facts := self._facts.of(each))])
