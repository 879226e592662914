"""The buttons that act on one run, and their dialogs."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QDialog, QWidget

from app import places
from app.drawings.curves import Plot, Series
from app.state.bridge import Bridge, Task
from app.state.runs import BYTES_A_POLL
from app.widgets.files import attempt, reveal
from app.widgets.notices import Activity
from app.widgets.parts import STRETCH, button, check_box, column, combo_box, label, line_edit, menu_button, row
from engine.runs.disk import KEPT, SparePart, bytes_on_disk, free, spare_parts
from engine.runs.monitor import RunMonitor
from engine.runs.run import Run
from engine.runs.settings import LIMITS
from engine.service.worker import IOJob
from engine.system.errors import SettingError
from engine.system.progress import Progress
from engine.text.wording import bytes_in_words
from engine.training.create import extend_run
from engine.training.launch import launch
from engine.training.run_queue import enqueue
from engine.training.schedule import amounts_reached, plan_extension

_OFFERED_GROWTH = 1.5


class RunActions(QWidget):
    changed = Signal(object)  # the run
    compare_requested = Signal(object)  # its folder
    copy_requested = Signal()
    listing_requested = Signal()
    announced = Signal(str)

    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._monitor: RunMonitor | None = None
        self.dialog: ExtendDialog | FreeDialog | None = None  # the last that was opened
        self.stop = button("Stop", self._stop, "Save a checkpoint and stop, or leave the queue. You can resume later.")
        self.resume = button(
            "Resume", self._resume, "Go on from the last checkpoint, exactly as if it had never stopped.", primary=True
        )
        self.extend = button(
            "Extend…", self._ask_to_extend, "Train on past its limit. You first see what the rate does."
        )
        self.compare = button(
            "Evaluate", self._compare, "Compare the last checkpoint, the weight average and the ensemble."
        )
        self.more = menu_button(
            "More",
            "Start another run like it, list it among the models, queue it, or free its disk space.",
            {
                "New run like this": self.copy_requested.emit,
                "Add to the models": self.listing_requested.emit,
                "Add to the queue": self._enqueue,
                "Free disk space…": self._measure,
                "Show folder": self._open_folder,
            },
        )
        _, self._list_action, self._queue_action, self._free_action, _ = self.more.menu().actions()
        self._queueing = Task[Run](bridge)
        self._measuring = Task[tuple[Run, int, list[SparePart]]](bridge)
        self._freeing = Task[tuple[Run, int]](bridge)
        self.activity = Activity(self._queueing, self._measuring, self._freeing)
        self.setLayout(row(self.stop, self.resume, self.extend, self.compare, self.more, spacing=8))
        self._queueing.on_done(self.changed.emit)
        self._measuring.on_done(self._ask_to_free)
        self._freeing.on_done(self._announce_freed)

    def show_run(self, monitor: RunMonitor) -> None:
        if monitor is not self._monitor:
            self.activity.notice.clear()
        self._monitor = monitor
        can_go_on = not monitor.is_pending and monitor.run.can_go_on()
        is_finished = monitor.state == "finished"
        shown = {
            self.stop: monitor.is_pending,
            self.resume: can_go_on and not is_finished,
            self.extend: can_go_on and is_finished and monitor.trained is not None,
        }
        had_focus = any(each.hasFocus() and not is_shown for each, is_shown in shown.items())
        for each, is_shown in shown.items():
            each.setVisible(is_shown)
        if had_focus:  # it stays in the same place
            next((each for each, is_shown in shown.items() if is_shown), self.more).setFocus()
        self.stop.setText({"stopping": "Stopping…", "queued": "Leave the queue"}.get(monitor.state, "Stop"))
        self.resume.setText("Resume" if monitor.step else "Start")
        self.compare.setEnabled(bool(monitor.checkpoints))
        self._list_action.setEnabled(bool(monitor.checkpoints))
        self._queue_action.setEnabled(shown[self.resume])
        self._free_action.setEnabled(not monitor.is_pending)

    def open_log(self) -> None:
        self._act(lambda run: reveal(run.log_file if run.log_file.exists() else run.events_file))

    def _act(self, action: Callable[[Run], object]) -> None:
        if monitor := self._monitor:
            attempt(self.activity.notice, lambda: action(monitor.run))
            monitor.poll(BYTES_A_POLL)
            self.changed.emit(monitor.run)

    def _stop(self) -> None:
        self._act(Run.request_stop)

    def _resume(self) -> None:
        self._act(launch)

    def _enqueue(self) -> None:
        if self._monitor:
            self._queueing.start(IOJob(_enqueued, self._monitor.run))

    def _ask_to_extend(self) -> None:
        attempt(self.activity.notice, self._open_extension)

    def _open_extension(self) -> None:
        assert self._monitor is not None
        self.dialog = ExtendDialog(self._monitor, self)
        self.dialog.chosen.connect(self._extend)
        self.dialog.open()

    def _extend(self, limits: Mapping[str, object]) -> None:
        self._act(partial(_extended, limits))

    def _measure(self) -> None:
        if self._monitor:
            self._measuring.start(IOJob(_measured, self._monitor.run))

    def _ask_to_free(self, measured: tuple[Run, int, list[SparePart]]) -> None:
        self.dialog = FreeDialog(*measured, self)
        self.dialog.chosen.connect(self._free)
        self.dialog.open()

    def _free(self, run: Run, names: list[str]) -> None:
        self._freeing.start(IOJob(_freed, run, names))

    def _announce_freed(self, freed: tuple[Run, int]) -> None:
        run, size = freed
        self.announced.emit(f"Freed {bytes_in_words(size)} of {run.name}.")
        self.changed.emit(run)

    def _compare(self) -> None:
        if self._monitor:
            self.compare_requested.emit(self._monitor.run.folder)

    def _open_folder(self) -> None:
        self._act(lambda run: reveal(run.folder))


def _extended(limits: Mapping[str, object], run: Run) -> None:
    extend_run(run, limits)
    launch(run)


def _enqueued(run: Run, progress: Progress) -> Run:
    enqueue([run], after=map(Run, places.known_runs()))
    return run


def _measured(run: Run, progress: Progress) -> tuple[Run, int, list[SparePart]]:
    return run, bytes_on_disk(run.folder), spare_parts(run)


def _freed(run: Run, names: list[str], progress: Progress) -> tuple[Run, int]:
    return run, sum(part.size for part in free(run, names))


class ExtendDialog(QDialog):
    chosen = Signal(object)  # the new limit, as `extend_run` takes it

    def __init__(self, monitor: RunMonitor, parent: QWidget) -> None:
        assert monitor.trained is not None
        settings = monitor.run.read_config().settings
        super().__init__(parent)
        self._settings = settings
        self._point = monitor.trained
        self._so_far = Series("so far", *monitor.curve("train", "rate"), 0)
        self.setWindowTitle(f"Extend {monitor.run.name}")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.amount = line_edit("New limit", "", "Counted from the run's start.")
        self.unit = combo_box("Unit", "With epochs or minutes, the steps to come are estimated.", LIMITS)
        self.plot = Plot("Learning rate by step, dashed where it is still to come", "step", ".2e", legend=False)
        self.effect = label(wrap=True)
        self.effect.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.effect.setMinimumHeight(3 * self.fontMetrics().lineSpacing())
        self.extend = button("Extend", self._choose, "Go on from the last checkpoint.", primary=True)
        self.extend.setDefault(True)
        self.setLayout(
            column(
                row(label("Train until"), self.amount, self.unit, label("in all."), STRETCH),
                (self.plot, 1),
                self.effect,
                row(STRETCH, button("Cancel", self.reject), self.extend),
                spacing=10,
                margin=12,
            )
        )
        self.resize(620, 420)
        self.unit.setCurrentText(next(limit for limit in LIMITS if getattr(settings, limit)))
        self.unit.currentIndexChanged.connect(self._offer_amount)
        self.amount.textChanged.connect(self._preview)
        self._offer_amount()

    def _limit(self) -> dict[str, str]:
        return {self.unit.currentText(): self.amount.text().strip()}

    def _offer_amount(self) -> None:
        reached = amounts_reached(self._point)[self.unit.currentText()]
        self.amount.setText(str(math.ceil(_OFFERED_GROWTH * reached)))
        self.amount.selectAll()
        self._preview()

    def _preview(self) -> None:
        try:
            extension = plan_extension(self._settings, self._point, self._limit())
        except SettingError as error:
            self.effect.setText(str(error))
            self.plot.show_series([self._so_far])
            self.extend.setEnabled(False)
            return
        self.effect.setText(extension.describe())
        self.plot.show_series([self._so_far, Series("to come", extension.steps, extension.rates, 1, dashed=True)])
        self.extend.setEnabled(True)

    def _choose(self) -> None:
        self.chosen.emit(self._limit())
        self.accept()


class FreeDialog(QDialog):
    chosen = Signal(object, object)  # the run, and the parts' names

    def __init__(self, run: Run, size: int, parts: Sequence[SparePart], parent: QWidget) -> None:
        super().__init__(parent)
        self._run = run
        self.setWindowTitle("Free disk space")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.boxes = {
            part: check_box(f"{part.title}: {bytes_in_words(part.size)}", self._add_up, part.loss) for part in parts
        }
        self.delete = button("Delete", self._choose, "This can't be undone.", primary=True)
        self.delete.setAutoDefault(False)
        cancel = button("Cancel", self.reject)
        cancel.setDefault(True)
        choices = []
        for part, box in self.boxes.items():
            loss = label(part.loss, "muted", wrap=True)
            loss.setIndent(22)
            choices.append(column(box, loss, spacing=2))
        question = "Tick what to delete for good." if parts else "There is nothing more to free."
        self.setLayout(
            column(
                label(f"{run.name} takes {bytes_in_words(size)}. {question}", "heading", wrap=True),
                *choices,
                label(KEPT, wrap=True),
                row(STRETCH, cancel, self.delete),
                spacing=12,
                margin=12,
            )
        )
        self.setMinimumWidth(560)
        self._add_up()

    def _ticked(self) -> list[SparePart]:
        return [part for part, box in self.boxes.items() if box.isChecked()]

    def _add_up(self) -> None:
        ticked = self._ticked()
        self.delete.setEnabled(bool(ticked))
        self.delete.setText(f"Delete {bytes_in_words(sum(part.size for part in ticked))}" if ticked else "Delete")

    def _choose(self) -> None:
        self.chosen.emit(self._run, [part.name for part in self._ticked()])
        self.accept()
