"""What one of the kept studies found: a picture, every figure with its interval, and the sentences behind one."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QWidget

from app.drawings.canvas import Canvas
from app.drawings.exporter import TABLE, FigureExporter
from app.drawings.study import Pickable, over_steps, picture_of
from app.drawings.study import study as study_figure
from app.state.model import ModelState
from app.widgets.files import attempt
from app.widgets.notices import Notice, in_window_terms
from app.widgets.parts import (
    STRETCH,
    ChoiceButtons,
    button,
    column,
    combo_box,
    menu_button,
    panel,
    readout,
    row,
    scrolling,
    silently,
    splitter,
    tooltip,
)
from app.widgets.tables import Column, Table
from engine.inspection.origin import caption_lines
from engine.models.config import Head
from engine.studies.database import Evidence
from engine.studies.findings import Findings, Outcome
from engine.studies.study import Measure
from engine.text.wording import counted

_SENTENCES_SHOWN = 200
_FIGURES = (
    Column("Figure", tip="A head is named kind:layer:head.", stretches=True),
    Column("Mean", "s"),
    Column("95% interval", "s", "Where the mean of many more such sentences would probably lie."),
    Column("n", ",", "How many sentences it comes from."),
)
_ORDERS = {"highest": "Highest first", "lowest": "Lowest first", "line": "In the file's order"}
_PICTURES = {"curve": "The chosen figure at each checkpoint.", "step": "Every figure at the chosen checkpoint."}
_WARNING_CHARS = 170


class _Picture(Canvas[Pickable]):
    picked = Signal(str)

    def show_drawing(self, drawing: Pickable | None, placeholder: str | None = None) -> None:
        super().show_drawing(drawing, placeholder)
        self.setMinimumHeight(drawing.least_height if drawing else 0)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if name := self.drawing and self.drawing.name_at(event.position()):
            self.picked.emit(name)


class StudyResults(QWidget):
    opened = Signal(str, object)  # a sentence, and the head to look at, if any
    changed = Signal()  # another outcome is shown
    deleted = Signal(int)  # the place of a study that is to go

    def __init__(self, model: ModelState, name: str, kept: list[Findings]) -> None:
        """The owner changes `kept`, and then calls `list_studies`."""
        super().__init__()
        self._model = model
        self._kept = kept
        self.beside: Outcome | None = None  # whose picture shares its scale
        self.findings: Findings | None = None
        self.name = ""  # of the chosen figure
        self._evidence: list[Evidence] = []
        self.picture = _Picture("The study's picture")
        self.pictures = ChoiceButtons(_PICTURES)
        self.steps = combo_box("Checkpoint", "Whose figures and sentences are listed.")
        self.steps.setSizeAdjustPolicy(self.steps.SizeAdjustPolicy.AdjustToContents)
        self._over_run = panel(row(self.pictures, STRETCH, self.steps))
        self.figures = Table("The study's figures", _FIGURES, "Each figure appears here, with its interval.")
        self.sentences = Table(
            "The sentences behind it", [Column("Sentences", stretches=True)], "Click a figure to see its sentences."
        )
        self.sentences.wrap_rows()
        self._heading = readout()
        self.order = combo_box("Order", f"Which {_SENTENCES_SHOWN} sentences are listed. An export has all.", _ORDERS)
        self.switch = button("Switch off", self._switch, "Switch this figure's heads off, or on again.")
        left = panel(column(self._over_run, (scrolling(self.picture), 1), spacing=4))
        right = panel(column(row((self._heading, 1), self.switch, self.order), (self.sentences, 1), spacing=4))
        self.studies = combo_box(name, "Each finished study is kept until you delete it.")
        self.studies.setSizeAdjustPolicy(self.studies.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.studies.setPlaceholderText("No study has run yet")
        self.made_with = readout()
        self.export = menu_button(
            "Export",
            "Each export carries the study's settings.",
            {
                "The figures, as CSV…": self._export_figures,
                "Every sentence's values, as CSV…": self._export_sentences,
                "The picture…": self._export_picture,
            },
        )
        self.delete = menu_button("Delete", "Delete this study's results.", {"This study, for good": self._delete})
        self.exporter = FigureExporter(model.bridge)
        self.warnings = Notice("warning", ("Dismiss", self._dismiss))
        self._upper = splitter(f"{name} figures", False, (left, 3), (self.figures, 2))
        views = splitter(name, True, (self._upper, 3), (right, 2))
        top = row((self.studies, 1), self.delete, self.export)
        self.setLayout(column(top, self.made_with, self.exporter, self.warnings, (views, 1), spacing=4))
        self.studies.currentIndexChanged.connect(self._show_kept)
        for changed in (model.changed, model.options_changed):
            changed.connect(self._offer_switch)
        self.picture.picked.connect(self._pick_in_picture)
        self.figures.picked.connect(self._pick_row)
        self.pictures.chosen.connect(self.draw)
        self.steps.activated.connect(self._list_figures)
        self.order.activated.connect(self._list_sentences)
        self.sentences.opened.connect(self._open)

    @property
    def outcome(self) -> Outcome | None:
        return self.findings.outcomes[self.steps.currentIndex()] if self.findings else None

    @property
    def measure(self) -> Measure | None:
        return self.outcome.measures[self.name] if self.outcome else None

    @property
    def shows_curve(self) -> bool:
        return bool(self.findings and self.findings.is_over_a_run and self.pictures.current == "curve")

    def list_studies(self, shown: int) -> None:
        with silently(self.studies):
            self.studies.clear()
            self.studies.addItems([f"{each.title}  ({each.ended:%Y-%m-%d %H:%M})" for each in self._kept])
            self.studies.setCurrentIndex(min(max(shown, 0), len(self._kept) - 1))
        self._show_kept()

    def set_narrow(self, is_narrow: bool) -> None:
        self._upper.setOrientation(Qt.Orientation.Vertical if is_narrow else Qt.Orientation.Horizontal)

    def _show_kept(self) -> None:
        findings = self.findings = self._kept[self.studies.currentIndex()] if self._kept else None
        for control in (self.delete, self.export, self.order):
            control.setEnabled(findings is not None)
        made_with = caption_lines(findings.origin) if findings else []
        self.made_with.setText(". ".join(made_with))
        self.made_with.setToolTip(tooltip("\n".join(made_with)))
        self._warn()
        self.name = findings.lead if findings else ""
        self.steps.clear()
        self.steps.addItems([f"step {each.step or 0:,}" for each in findings.outcomes] if findings else [])
        self.steps.setCurrentIndex(self.steps.count() - 1)
        self._over_run.setVisible(bool(findings and findings.is_over_a_run))
        self._list_figures()

    def choose(self, name: str) -> None:
        self.name = name
        self.figures.select(list(self.outcome.measures).index(name) if self.outcome else None)
        self.draw()
        self._list_sentences()
        self._offer_switch()

    def _list_figures(self) -> None:
        outcome = self.outcome
        rows = (
            [(name, *outcome.in_words(name), each.sentences) for name, each in outcome.estimates.items()]
            if outcome
            else []
        )
        self.figures.set_rows(rows, _FIGURES)
        is_kept = outcome is None or self.name in outcome.measures
        self.choose(self.name if is_kept else rows[0][0])
        self.changed.emit()

    def draw(self) -> None:
        findings = self.findings
        outcome = self.outcome
        if findings is None or outcome is None:
            self.picture.show_drawing(None)
            return
        drawing = over_steps(findings, self.name) if self.shows_curve else picture_of(findings, outcome, self.beside)
        drawing.selected = str(outcome.step) if self.shows_curve else self.name
        self.picture.show_drawing(drawing)

    def _list_sentences(self) -> None:
        self._evidence = []
        self._heading.clear()
        self.sentences.set_rows([], [Column("Sentences", stretches=True)])
        if self.outcome:
            attempt(self.exporter.notice, partial(self._read_sentences, self.outcome))

    def _read_sentences(self, outcome: Outcome) -> None:
        self._evidence = list(outcome.behind(self.name, self.order.currentData(), _SENTENCES_SHOWN))
        total = outcome.estimates[self.name].sentences
        count = f"{len(self._evidence):,} of {total:,}" if total > len(self._evidence) else f"{total:,}"
        self._heading.setText(f"{count} sentence{'s' * (total > 1)} behind “{self.name}”")
        unit = outcome.measures[self.name].unit
        columns = [
            Column("Line", ","),
            Column(unit.of_one, unit.format_of_one, f"This sentence's own {unit.of_one}."),
            Column("Source", tip="Double-click a row to inspect it. Your own text is kept.", stretches=True),
            Column(_wording_title(self._evidence[0]), stretches=True),
        ]
        rows = [(each.case.line, each.value, each.case.source, each.wording) for each in self._evidence]
        self.sentences.set_rows(rows, columns)
        self.sentences.scrollToTop()

    def _pick_in_picture(self, name: str) -> None:
        if self.findings and self.shows_curve:
            self.steps.setCurrentIndex([str(each.step) for each in self.findings.outcomes].index(name))
            self._list_figures()
        else:
            self.choose(name)

    def _pick_row(self, row: int) -> None:
        self.choose(str(self.figures.rows[row][0]))

    def _open(self, row: int) -> None:
        is_a_head = self.measure and self.measure.place and self._heads
        self.opened.emit(self._evidence[row].case.source, self._heads[0] if is_a_head else None)

    @property
    def _heads(self) -> tuple[Head, ...]:
        """Those of the chosen figure, if the study was of the model in use."""
        current = self._model.current
        if current is None or self.findings is None or self.measure is None:
            return ()
        name = (current.run and current.run.name) if self.findings.is_over_a_run else current.name
        return self.measure.heads if name == self.findings.model else ()

    def _offer_switch(self) -> None:
        self.switch.setVisible(bool(self._heads))
        self.switch.setText("Switch on" if self._model.heads_shown_off.issuperset(self._heads) else "Switch off")

    def _switch(self) -> None:
        self._model.switch_heads(list(self._heads))

    def _warn(self) -> None:
        """A bad row comes first, and Details has them all."""
        findings = self.findings
        warnings = [in_window_terms(each) for each in findings.warnings()] if findings else []
        message = " ".join(warnings)
        if findings and (count := findings.left_out):
            message = f"{counted(count, 'row was', 'rows were')} left out. {findings.problems[0]}"
        shown = message if len(message) <= _WARNING_CHARS else message[:_WARNING_CHARS] + "…"
        self.warnings.say(shown, "\n".join(warnings) if len(warnings) > 1 or shown != message else "")

    def _delete(self) -> None:
        self.deleted.emit(self.studies.currentIndex())

    def _dismiss(self) -> None:
        self.warnings.clear()

    def _export_figures(self) -> None:
        if self.findings:
            self.exporter.ask("study", TABLE, self.findings.save)

    def _export_sentences(self) -> None:
        if self.findings:
            self.exporter.ask("study-sentences", TABLE, self.findings.save_sentences)

    def _export_picture(self) -> None:
        if self.findings and self.outcome:
            step = None if self.shows_curve else self.outcome.step
            self.exporter.ask_for_figure("study", study_figure(self.findings, self.name, step))


def _wording_title(evidence: Evidence) -> str:
    if evidence.case.rival:
        return "Target and rival"
    return "The model wrote" if evidence.translation and not evidence.case.word else "Target"
