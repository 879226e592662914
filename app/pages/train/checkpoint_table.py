"""A run's checkpoints and averages: translate with any, or tick some and average them."""

from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from app.state.bridge import Bridge, Task
from app.widgets.notices import Activity
from app.widgets.parts import STRETCH, button, column, label, readout, row
from app.widgets.tables import Column, Table
from engine.runs.run import AVERAGED, PROGRESS_FILE, Checkpoint, Run, passed_over, perplexity_in_words
from engine.service import requests
from engine.service.worker import Priority
from engine.system.errors import BeamscopeError, failure_of

_COLUMNS = (
    Column("Checkpoint", stretches=True),
    Column("Loss", ".3f", "Validation loss a token, without smoothing."),
    Column("Perplexity", "s", "e to the loss: about how many tokens the model hesitates between."),
    Column("BLEU", ".1f", "Of greedy translations of the validation pairs."),
)


class CheckpointTable(QWidget):
    chosen = Signal(object)  # model folders to translate with

    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._run: Run | None = None
        self._listed: list[Checkpoint] = []
        self._folders: list[Path] | None = None
        self._untouched = True  # until the user ticks, the ticks follow the last checkpoints
        self.table = Table("Checkpoints", _COLUMNS, "Checkpoints appear here as they are saved.")
        self.translate = button(
            "Translate",
            self._translate_selected,
            "Translate with the selected one, or else the best. Training goes on.",
        )
        self.average = button(
            "Average",
            self._average,
            "Average the weights of the ticked checkpoints, and validate the result.",
        )
        self.ensemble = button("Ensemble", self._ensemble, "Translate with the ticked checkpoints together.")
        self.method = readout()
        self.averaging = Task[Path](bridge, Priority.BACKGROUND)
        self.activity = Activity(self.averaging)
        self.setLayout(
            column(
                row(label("Checkpoints", "heading"), STRETCH, self.translate, self.average, self.ensemble),
                (self.table, 1),
                self.method,
                spacing=4,
            )
        )
        self.table.opened.connect(self._translate_selected)
        self.table.ticked_changed.connect(self._note_ticks)
        self.averaging.on_done(self._show_average)

    def show_run(self, run: Run) -> None:
        if self._run is None or run.folder != self._run.folder:
            self._untouched = True
            self.activity.notice.clear()
        self._run = run
        folders = [*run.checkpoints_folder.glob("step-*"), *run.averages_folder.glob(f"average*/{PROGRESS_FILE}")]
        try:
            if folders != self._folders:
                self._list(run)
                self._folders = folders
        except BeamscopeError as error:
            self.activity.notice.fail(failure_of(error))

    def _list(self, run: Run) -> None:
        checkpoints = run.checkpoints()[::-1]
        averages = run.averages()
        if damaged := run.damaged_checkpoints():
            self.activity.notice.say(" ".join(map(passed_over, damaged.values())))
        listed = [*averages, *checkpoints]
        selected = self.table.selected
        if listed != self._listed:
            ticked = run.last_checkpoints(AVERAGED, verify=False) if self._untouched else self._ticked()
            before = None if selected is None else self._listed[selected]
            best = max(checkpoints, key=Checkpoint.merit, default=None)
            self._listed = listed
            method = best and best.validation.bleu_method
            self.method.setText(f"BLEU: {method}." if method else "")
            rows = []
            for each in listed:
                name = each.folder.name if each in averages else f"step {each.step:,}"
                scores = each.validation
                perplexity = perplexity_in_words(scores.perplexity)
                rows.append((f"{name} (best)" if each == best else name, scores.loss, perplexity, scores.bleu))
            self.table.set_rows(rows, ticked={i for i, each in enumerate(listed) if each.folder in ticked})
            self.table.select(listed.index(before) if before in listed else None)
        self._enable()

    def _ticked(self) -> list[Path]:
        return [self._listed[row].folder for row in self.table.ticked]

    def _note_ticks(self) -> None:
        self._untouched = False
        self._enable()

    def _enable(self) -> None:
        ticked = self._ticked()
        self.translate.setEnabled(bool(self._listed))
        self.average.setText(f"Average {len(ticked)}" if len(ticked) > 1 else "Average")
        self.average.setEnabled(len(ticked) > 1 and all(folder.name.startswith("step-") for folder in ticked))
        self.ensemble.setEnabled(len(ticked) > 1)

    def _translate_selected(self) -> None:
        row = self.table.selected
        checkpoint = max(self._listed, key=Checkpoint.merit) if row is None else self._listed[row]
        self.chosen.emit([checkpoint.folder])

    def _ensemble(self) -> None:
        self.chosen.emit(self._ticked())

    def _average(self) -> None:
        assert self._run is not None
        # A live run may have moved on by the time that the request has its turn.
        chosen = () if self._untouched else tuple(self._ticked())
        self.averaging.start(requests.AverageCheckpoints(self._run.folder, chosen))

    def _show_average(self, folder: Path) -> None:
        assert self._run is not None
        self.show_run(self._run)
        self.table.select(next((row for row, each in enumerate(self._listed) if each.folder == folder), None))
