"""One run, live or finished."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QProgressBar, QStackedWidget, QWidget

from app.drawings.curves import Plot, Series
from app.pages.train.batch_view import BatchView
from app.pages.train.checkpoint_table import CheckpointTable
from app.pages.train.results_view import RunSettings
from app.pages.train.run_actions import RunActions
from app.pages.train.run_curves import RunCurves
from app.state.bridge import Bridge, Task
from app.state.runs import status_of
from app.widgets.files import attempt
from app.widgets.notices import Notice, in_window_terms
from app.widgets.parts import (
    ChoiceButtons,
    column,
    explained,
    label,
    line_edit,
    panel,
    readout,
    row,
    scrolling,
    splitter,
    tooltip,
)
from app.widgets.tables import Column, Table
from engine.runs.comparison import RunFacts, differences_in_words, differing_settings, read_facts, why_incomparable
from engine.runs.events import Sample
from engine.runs.health import symptoms
from engine.runs.monitor import RunMonitor
from engine.runs.run import Run
from engine.service import requests
from engine.service.worker import IOJob, Priority
from engine.system.errors import BeamscopeError
from engine.system.progress import Progress
from engine.text.wording import bytes_in_words

_WIDEST_TITLE = 320
_SAMPLE_COLUMNS = [Column(name, stretches=True) for name in ("Source", "Model", "Reference")]


class FactsCache(QObject):
    """The runs' settings, validation sets and sizes, read off the window's thread."""

    changed = Signal()

    def __init__(self, bridge: Bridge, parent: QObject) -> None:
        super().__init__(parent)
        self._known: dict[Path, RunFacts] = {}
        self._read_at: dict[Path, tuple[object, ...]] = {}
        self._reading = Task[list[RunFacts]](bridge)
        self._reading.on_done(self._take)

    def of(self, monitor: RunMonitor) -> RunFacts | None:
        return self._known.get(monitor.run.folder)

    def refresh(self, monitors: Iterable[RunMonitor]) -> None:
        """Reads those anew that have moved on. While it is busy it doesn't, and `changed` says when to ask again."""
        stale = [each for each in monitors if self._read_at.get(each.run.folder) != _stage(each)]
        if stale and not self._reading.busy:
            self._read_at |= {each.run.folder: _stage(each) for each in stale}
            self._reading.start(IOJob(_read, [each.run for each in stale]))

    def outdate(self, run: Run) -> None:
        """For a change that leaves no event."""
        self._read_at.pop(run.folder, None)

    def _take(self, found: list[RunFacts]) -> None:
        self._known |= {facts.run.folder: facts for facts in found}
        self.changed.emit()


def _stage(monitor: RunMonitor) -> tuple[object, ...]:
    return monitor.state, len(monitor.checkpoints), monitor.started


def _read(runs: list[Run], progress: Progress) -> list[RunFacts]:
    found = []
    for done, run in enumerate(runs):
        progress("Reading the runs", done, len(runs))
        with suppress(BeamscopeError, OSError):  # a damaged run says why once something is asked of it
            found.append(read_facts(run))
    return found


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60} min"


class RunView(QWidget):
    models_chosen = Signal(object)  # folders to translate with

    def __init__(self, bridge: Bridge, facts: FactsCache) -> None:
        super().__init__()
        self.monitor: RunMonitor | None = None
        self._facts = facts
        self._title = label(role="title")
        self.status = readout("")
        self.summary = readout()
        self._bar = explained(QProgressBar(textVisible=False), "Progress")
        self.buttons = RunActions(bridge)
        self.problem = Notice(action=("Open the log", self.buttons.open_log))
        self.waiting = Notice("info")
        self.warning = Notice("warning")
        self.sides = ChoiceButtons(
            {
                "curves": "How the run goes.",
                "lengths": "Its latest BLEU by the sources' length, beside that of overlaid runs.",
                "batch": "One real batch: its tokens and padding, and the smoothed target beside the prediction.",
                "settings": "What it was given, and how overlaid runs differ from it.",
            }
        )
        self.curves = RunCurves(bridge)
        self.by_length = Plot("Validation BLEU by source length", "source length", ".1f", y_name="BLEU")
        self.by_length.set_legend_corner(bottom=True, left=True)  # quality falls with length
        self.batch = BatchView(bridge)
        self.settings = RunSettings()
        self._own_samples: list[Sample] = []  # translated since the last checkpoint
        self.translating = Task[list[Sample]](bridge, Priority.BACKGROUND)
        self.new_sample = line_edit(
            "Your own sample",
            "Add a sentence of your own",
            "Enter adds it to the run's samples.txt. Each checkpoint translates it.",
        )
        self.checkpoints = CheckpointTable(bridge)
        self.samples = Table(
            "Sample translations",
            _SAMPLE_COLUMNS,
            "Translations of a few validation sentences appear with each checkpoint.",
        )
        self.samples.wrap_rows()
        self._samples_title = label("Sample translations", "heading")
        self._samples_title.setMinimumHeight(self.buttons.stop.sizeHint().height())
        below = splitter(
            "run tables",
            False,
            (self.checkpoints, 4),
            (
                panel(column(row(self._samples_title, (self.new_sample, 1), spacing=12), (self.samples, 1), spacing=4)),
                5,
            ),
        )
        self._shown = QStackedWidget()
        self._shown.addWidget(scrolling(splitter("run", True, (self.curves, 63), (below, 37))))
        for each in (self.by_length, self.batch, self.settings):
            self._shown.addWidget(scrolling(each))
        self.setLayout(
            column(
                row(self._title, (self.status, 1), self.buttons, spacing=8),
                self._bar,
                row((self.summary, 1), self.sides),
                self.problem,
                self.waiting,
                self.warning,
                self.buttons.activity,
                self.checkpoints.activity,  # here a long message has room
                (self._shown, 1),
            )
        )
        self.sides.chosen.connect(self._turn_to)
        self.new_sample.returnPressed.connect(self._add_sample)
        self.translating.on_done(self._take_samples)
        self.translating.on_failed(self.buttons.activity.notice.fail)
        self.checkpoints.chosen.connect(self.models_chosen)
        self.curves.step_clicked.connect(self.open_step)
        self.settings.copy_requested.connect(self.buttons.copy_requested)

    def show_run(self, monitor: RunMonitor, overlaid: Sequence[RunMonitor]) -> None:
        """`overlaid` has `monitor` among them, in the order that gives them their colours."""
        if monitor is not self.monitor:
            self.translating.cancel()
            self._own_samples = []
        self.monitor = monitor
        facts = list(filter(None, map(self._facts.of, overlaid)))
        self._show_heading(monitor)
        self._show_summary(monitor, facts)
        self.buttons.show_run(monitor)
        self.problem.say(in_window_terms(monitor.problem), monitor.log_tail() if monitor.problem else "")
        self.waiting.say(_waiting_in_words(monitor))
        self.warning.say(" ".join(filter(None, (*symptoms(monitor).values(), why_incomparable(facts)))))
        self.curves.show_runs(overlaid, monitor)
        self.by_length.show_series([_by_length(each, colour) for colour, each in enumerate(overlaid)])
        if self.sides.current == "batch":
            self.batch.show_run(monitor)
        self.settings.show_runs(facts)
        self.checkpoints.show_run(monitor.run)
        self._show_samples()

    def open_step(self, step: float) -> None:
        """Translate with the snapshot or checkpoint nearest to this step."""
        history = self.monitor.run.history() if self.monitor else {}
        if history:
            self.models_chosen.emit([history[min(history, key=lambda each: abs(each - step))]])

    def _turn_to(self, side: str) -> None:
        self._shown.setCurrentIndex(list(self.sides.buttons).index(side))
        if side == "batch" and self.monitor:
            self.batch.show_run(self.monitor)

    def _add_sample(self) -> None:
        monitor, text = self.monitor, self.new_sample.text()
        if monitor and text.strip() and attempt(self.buttons.activity.notice, lambda: monitor.run.add_samples([text])):
            self.new_sample.clear()
            self._take_samples(
                [Sample(source=each, reference="", translation="…") for each in monitor.run.own_samples()]
            )
            if monitor.run.checkpoints():
                self.translating.start(requests.TranslateSamples(monitor.run.folder))

    def _take_samples(self, samples: list[Sample]) -> None:
        self._own_samples = samples
        self._show_samples()

    def _show_samples(self) -> None:
        assert self.monitor is not None
        last = self.monitor.checkpoints[-1] if self.monitor.checkpoints else self.monitor.base
        stored = last.samples if last else []
        since = [each for each in self._own_samples if all(each.source != other.source for other in stored)]
        self._samples_title.setText(f"Samples at step {last.step:,}" if last else "Samples")
        self.samples.set_rows([(each.source, each.translation, each.reference) for each in (*since, *stored)])

    def _show_heading(self, monitor: RunMonitor) -> None:
        name = monitor.run.name
        self._title.setText(self._title.fontMetrics().elidedText(name, Qt.TextElideMode.ElideMiddle, _WIDEST_TITLE))
        self._title.setToolTip(tooltip(str(monitor.run.folder)))
        status = [status_of(monitor)]
        if monitor.seconds_left is not None:
            status.append(f"about {duration(monitor.seconds_left)} left")
        elif monitor.step and not monitor.is_active:
            status.append(f"after {duration(monitor.seconds)}")
        if monitor.step and (facts := self._facts.of(monitor)):
            status.append(f"{bytes_in_words(facts.size)} on disk")
        if not monitor.run.can_go_on():
            status.append("can't resume since its space was freed")
        self.status.setText(", ".join(status))
        self.status.setToolTip(tooltip(self.status.text()))
        self._bar.setMaximum(0 if monitor.state in ("starting", "preparing") else 1000)
        self._bar.setValue(round(1000 * monitor.progress))

    def _show_summary(self, monitor: RunMonitor, facts: Sequence[RunFacts]) -> None:
        lines = list(map(in_window_terms, monitor.corpus.describe())) if monitor.corpus else []
        if start := monitor.started:
            lines.insert(0, f"{start.parameters:,} parameters on {start.device.upper()}.")
        if len(facts) > 1:
            lines = [differences_in_words(differing_settings(facts))]
        self.summary.setText(" ".join(lines))
        self.summary.setToolTip(tooltip("\n".join(lines)))


def _by_length(monitor: RunMonitor, colour: int) -> Series:
    last = monitor.checkpoints[-1] if monitor.checkpoints else None
    lengths, bleu = np.reshape((last and last.by_length) or [], (-1, 2)).T
    return Series(f"{monitor.run.name}, step {last.step if last else 0:,}", lengths, bleu, colour, marked=True)


def _waiting_in_words(monitor: RunMonitor) -> str:
    if monitor.state == "queued":
        return "It starts once the runs before it have ended, also if you close the window."
    return f"Stopping: waiting for {monitor.waiting_for}." if monitor.waiting_for else ""
