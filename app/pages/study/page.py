"""The Study page: one question, put to every sentence of a file."""

from functools import partial
from pathlib import Path
from typing import get_args

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QFileDialog, QSpinBox, QWidget

from app.pages.study.results import StudyResults
from app.places import studies_folder
from app.state.bridge import Task
from app.state.model import ModelState
from app.widgets.files import CorpusFields, attempt, dropped_files
from app.widgets.notices import Activity
from app.widgets.parts import button, check_box, column, combo_box, explained, label, line_edit, panel, row
from engine.inspection.heads import Pattern
from engine.models.config import Kind
from engine.service.requests import RunStudy
from engine.service.worker import Priority
from engine.studies import store
from engine.studies.findings import Findings
from engine.studies.study import KINDS, USUAL_CHECKPOINTS, USUAL_RANKING_ROWS, Study, StudyKind
from engine.system.errors import InputError
from resources import EXAMPLE_STUDY


class StudyForm(QWidget):
    """One line. The owner places `options`, which holds what is seldom needed."""

    kind_changed = Signal()
    submitted = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.kinds = combo_box(
            "Study",
            "\n".join(f"{about.title}: {about.question}" for about in KINDS.values()),
            {kind: about.title for kind, about in KINDS.items()},
        )
        self.pattern = combo_box("Pattern", "Where a head should look, to rank high.", get_args(Pattern))
        self.by = combo_box(
            "Patch by",
            "Patch each head, or each layer's tokens before, at and after the place that differs.",
            {"head": "by head", "token": "by token"},
        )
        self.prune = combo_box(
            "Prune", "Which heads may go.", {kind: f"{kind or 'all'} heads" for kind in (None, *get_args(Kind))}
        )
        self.file = line_edit(
            "Study file",
            "Sentences, a corpus, or a table of contrastive pairs",
            "One sentence a line; any corpus; or a table whose first row names its columns: source, target, "
            "rival (a wrong translation), word (what the rival replaces), other (a second source) and group.",
        )
        self.over_run = check_box(
            "Over training", self._fit, "Repeat the study at checkpoints from all over this model's run."
        )
        self.example = button("Example", self.run_example, "Run it on 40 model-labelled English-German pairs.")
        self._more = button("Options", self._fit, "How the file is read, and how much of it.")
        self._more.setCheckable(True)
        self.run = button("Run", self.submitted.emit, "It runs in the background, so you can go on.", primary=True)
        browse = button("Browse…", self._browse)
        choices = self.kinds, self.pattern, self.by, self.prune
        self.setLayout(row(*choices, (self.file, 1), browse, self.example, self._more, self.over_run, self.run))
        self._add_options()
        self.kinds.currentIndexChanged.connect(self._change_kind)
        self.file.returnPressed.connect(self.run.click)
        self._fit()

    @property
    def kind(self) -> StudyKind:
        return self.kinds.currentData()

    def choose(self, kind: StudyKind) -> None:
        self.kinds.setCurrentIndex(self.kinds.findData(kind))

    def offer_run(self, has_run: bool) -> None:
        self.over_run.setVisible(has_run)
        if not has_run:
            self.over_run.setChecked(False)

    def set_files(self, first: Path, second: Path | None = None) -> None:
        self.file.setText(str(first))
        self.targets.setText(str(second or ""))
        self._fit()

    def run_example(self) -> None:
        self.set_files(EXAMPLE_STUDY)
        for name in self._fields.controls:
            self._fields.set(name, None)
        self.run.click()

    def study(self) -> Study:
        """Raises for a field that is empty or mistyped."""
        file = self._fields.spec(self.file.text(), self.targets.text())
        if file is None or not self.file.text().strip():
            raise InputError("Choose a file, or press Example.")
        return Study(
            self.kind,
            file,
            pattern=self.pattern.currentData(),
            by=self.by.currentData(),
            prune=self.prune.currentData(),
            ranking_rows=self.ranking_rows.value(),
            most_rows=self.most_rows.value() or None,
            most_checkpoints=self.checkpoints.value(),
        )

    def _add_options(self) -> None:
        self.targets = line_edit("Target lines", "Target lines, if any", "Line n must translate line n of the file.")
        fields = self._fields = CorpusFields()
        fields.name_themselves()
        self.most_rows = _count("Rows", "Use only so many rows, from the top.", 0, 0)
        self.most_rows.setSpecialValueText("all")
        self.ranking_rows = _count(
            "Rank on",
            "So many rows, and at most half, decide the order of pruning. They aren't scored.",
            1,
            USUAL_RANKING_ROWS,
        )
        self.checkpoints = _count("Checkpoints", "At most so many, evenly spread over the run.", 1, USUAL_CHECKPOINTS)
        self._counts = {
            box: panel(row(label(box.accessibleName()), box))
            for box in (self.most_rows, self.ranking_rows, self.checkpoints)
        }
        edits = (self.targets, 3), (fields.columns, 1), (fields.languages, 1)
        self.options = panel(row(*edits, fields.encoding, fields.header, fields.quotes, *self._counts.values()))

    def _change_kind(self) -> None:
        self._fit()
        self.kind_changed.emit()

    def _fit(self) -> None:
        if self.targets.text():  # out of sight, it would be paired with the next file too
            self._more.setChecked(True)
        for box, kind in ((self.pattern, "pattern"), (self.by, "patch"), (self.prune, "pruning")):
            box.setVisible(self.kind == kind)
        self._counts[self.ranking_rows].setVisible(self.kind == "pruning")
        self._counts[self.checkpoints].setVisible(self.over_run.isChecked())
        if self.options.parent():  # or it would open as a window of its own
            self.options.setVisible(self._more.isChecked())

    def _browse(self) -> None:
        if file := QFileDialog.getOpenFileName(self, "Choose the study's file")[0]:
            self.set_files(Path(file))


class StudyPage(QWidget):
    sentence_opened = Signal(str, object)  # with the head to look at, if any

    def __init__(self, model: ModelState) -> None:
        super().__init__()
        self._model = model
        self.setAcceptDrops(True)
        self.form = StudyForm()
        self._kept, unreadable = store.kept_in(studies_folder())
        self.results = StudyResults(model, "Study", self._kept)
        self.second = StudyResults(model, "Second study", self._kept)
        self.side_by_side = check_box("Side by side", self._set_beside, "Show a second study, on the same scale.")
        # It doesn't follow the model: a study goes on with the one that it began with.
        self.studying = Task[Findings](model.bridge, Priority.BACKGROUND)
        self.activity = Activity(self.studying)
        both = row((self.results, 1), (self.second, 1), spacing=12)
        self.setLayout(column(row((self.form, 1), self.side_by_side), self.form.options, (both, 1), self.activity))
        self.form.options.hide()
        self.second.hide()
        self.form.submitted.connect(self.start)
        for results in (self.results, self.second):
            results.opened.connect(self.sentence_opened)
            results.changed.connect(self._share_scales)
            results.deleted.connect(self._delete)
        self.studying.on_done(self._take)
        for changed in (self.form.kind_changed, self.studying.busy_changed, model.changed):
            changed.connect(self._show)
        self._list(len(self._kept) - 1, len(self._kept) - 2)
        self.activity.notice.say(" ".join(unreadable))

    def start(self) -> None:
        attempt(self.activity.notice, self._start)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(bool(dropped_files(event)))

    def dropEvent(self, event: QDropEvent) -> None:
        self.form.set_files(*dropped_files(event)[:2])
        self.form.run.setFocus(Qt.FocusReason.OtherFocusReason)

    def _show(self) -> None:
        current = self._model.current
        for control in (self.form.run, self.form.example):  # a second study would cancel the first
            control.setEnabled(current is not None and not self.studying.busy)
        self.form.offer_run(current is not None and current.run is not None)
        self.side_by_side.setEnabled(len(self._kept) > 1)
        if len(self._kept) < 2:
            self.side_by_side.setChecked(False)
        advice = "Working…" if self.studying.busy else "Choose a file and press Run, or press Example."
        self.results.picture.placeholder = f"{KINDS[self.form.kind].question}\n\n{advice}"
        self.results.picture.update()

    def _start(self) -> None:
        if current := self._model.current:
            run = current.run if self.form.over_run.isChecked() else None
            request = RunStudy(current.choice, self.form.study(), self._model.options, studies_folder(), run)
            self.studying.start(request)

    def _take(self, findings: Findings) -> None:
        """The one that was shown moves over to the second place."""
        self._kept.append(findings)
        self._list(len(self._kept) - 1, self.results.studies.currentIndex())
        if findings.database.file is None:  # why it couldn't be kept
            self.activity.notice.say(findings.notes[0])

    def _delete(self, place: int) -> None:
        if attempt(self.activity.notice, partial(store.delete, self._kept[place])):
            del self._kept[place]
            shown = (each.studies.currentIndex() for each in (self.results, self.second))
            self._list(*(index - (index > place) for index in shown))

    def _list(self, first: int, second: int) -> None:
        self.results.list_studies(first)
        self.second.list_studies(second)
        self._show()

    def _set_beside(self) -> None:
        self.second.setVisible(self.side_by_side.isChecked())
        for results in (self.results, self.second):
            results.set_narrow(self.side_by_side.isChecked())
        self._share_scales()

    def _share_scales(self) -> None:
        for own, other in ((self.results, self.second), (self.second, self.results)):
            own.beside = other.outcome if self.side_by_side.isChecked() else None
            own.draw()


def _count(name: str, tip: str, least: int, value: int) -> QSpinBox:
    found = explained(QSpinBox(), name, tip)
    found.setRange(least, 999_999)
    found.setValue(value)
    return found
