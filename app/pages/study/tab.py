"""One question, put to every sentence of a file."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent

from app.drawings.exporting import TABLE
from app.drawings.study_drawings import study as study_figure
from app.pages.study.form import StudyForm
from app.pages.study.results import StudyResults
from app.pages.translate.tab import Tab
from app.state.bridge import Task
from app.state.document import DocumentState
from app.state.inspection import InspectionState
from app.state.model import ModelState
from app.widgets.files import attempt, dropped_files
from app.widgets.notices import Activity, Notice, in_window_terms
from app.widgets.parts import menu_button, row
from engine.service.job import Priority
from engine.service.requests import RunStudy, Studied
from engine.studies.findings import Findings
from engine.studies.ledger import Evidence
from engine.studies.study import KINDS

_WARNING_CHARS = 170


class StudyTab(Tab):
    sentence_opened = Signal()

    def __init__(self, model: ModelState, document: DocumentState, inspection: InspectionState) -> None:
        super().__init__(inspection)
        self._model = model
        self._document = document
        self._request: RunStudy | None = None  # what the results answer
        self.setAcceptDrops(True)
        self.form = StudyForm()
        self.results = StudyResults()
        self.export = menu_button(
            "Export",
            "Each export carries the study's settings.",
            {
                "The figures, as CSV…": self._export_figures,
                "Every sentence's values, as CSV…": self._export_sentences,
                "The picture…": self._export_picture,
            },
        )
        # It doesn't follow the model: a study goes on with the one that it began with.
        self.studying = Task[Studied](model.bridge, Priority.BACKGROUND)
        self.activity = Activity(self.studying)
        self.warnings = Notice("warning", ("Dismiss", self._dismiss))
        self.fill(row((self.form, 1), self.export), self.form.options, self.activity, self.warnings, (self.results, 1))
        self.form.options.hide()
        self.form.submitted.connect(self.start)
        self.form.kind_changed.connect(self.show_selection)
        self.results.opened.connect(self._open)
        self.results.switched.connect(self._switch)
        self.results.chosen.connect(self.show_selection)
        self.studying.on_done(self._take)
        self.studying.busy_changed.connect(self.show_selection)
        model.options_changed.connect(self.refresh)

    def show_selection(self) -> None:
        current = self._model.current
        self.form.run.setEnabled(current is not None)
        self.form.example.setEnabled(current is not None)
        self.form.offer_run(current is not None and current.run is not None)
        self.export.setEnabled(self.results.findings is not None)
        measure = self.results.measure
        heads = measure.heads if measure and self._is_of_this_model else ()
        self.results.switch.setVisible(bool(heads))
        self.results.switch.setText("Switch on" if self._model.heads_shown_off.issuperset(heads) else "Switch off")
        advice = "Working…" if self.studying.busy else "Choose a file and press Run, or press Example."
        self.results.picture.placeholder = f"{KINDS[self.form.kind].question}\n\n{advice}"
        self.results.picture.update()

    def start(self) -> None:
        attempt(self.activity.notice, self._start)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(bool(dropped_files(event)))

    def dropEvent(self, event: QDropEvent) -> None:
        self.form.set_files(*dropped_files(event)[:2])
        self.form.run.setFocus(Qt.FocusReason.OtherFocusReason)

    @property
    def _is_of_this_model(self) -> bool:
        current = self._model.current
        if current is None or self._request is None:
            return False
        return (
            current.run == self._request.run
            if self._request.run
            else current.choice.models == self._request.model.models
        )

    def _start(self) -> None:
        if current := self._model.current:
            run = current.run if self.form.over_run.isChecked() else None
            self.studying.start(RunStudy(current.choice, self.form.study(), self._model.options, run))

    def _take(self, studied: Studied) -> None:
        self._request = studied.request
        self.results.show_findings(studied.findings)
        self._warn(studied.findings)

    def _warn(self, findings: Findings) -> None:
        """A bad row comes first, and Details has them all."""
        warnings = [in_window_terms(each) for each in findings.warnings()]
        message = " ".join(warnings)
        if count := findings.left_out:
            message = f"{count:,} row{'s were' if count > 1 else ' was'} left out. {findings.problems[0]}"
        shown = message if len(message) <= _WARNING_CHARS else message[:_WARNING_CHARS] + "…"
        self.warnings.say(shown, "\n".join(warnings) if len(warnings) > 1 or shown != message else "")

    def _dismiss(self) -> None:
        self.warnings.clear()

    def _switch(self) -> None:
        if measure := self.results.measure:
            self._model.switch_heads(list(measure.heads))

    def _open(self, evidence: Evidence) -> None:
        """As an example, so that the person's own text is kept."""
        self._document.desk.show_example(evidence.case.source)
        measure = self.results.measure
        if measure and measure.place and measure.heads and self._is_of_this_model:
            kind, layer, head = measure.heads[0]
            self._inspection.set_view(kind=kind, layer=layer, head=head)
        self.sentence_opened.emit()

    def _export_figures(self) -> None:
        if findings := self.results.findings:
            self.exporter.ask("study", TABLE, findings.save)

    def _export_sentences(self) -> None:
        if findings := self.results.findings:
            self.exporter.ask("study-sentences", TABLE, findings.save_sentences)

    def _export_picture(self) -> None:
        results = self.results
        if results.findings and results.outcome:
            step = None if results.shows_curve else results.outcome.step
            self.exporter.ask_for_figure("study", study_figure(results.findings, results.name, step))
