"""What a study found: a picture, every figure with its interval, and the sentences behind the chosen one."""

from PySide6.QtCore import Signal
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QWidget

from app.drawings.canvas import Canvas
from app.drawings.study import Pickable, over_steps, picture_of
from app.widgets.parts import STRETCH, Segments, button, column, combo_box, panel, readout, row, splitter
from app.widgets.tables import Column, Table
from engine.studies.findings import Evidence, Findings, Outcome
from engine.studies.study import Measure

_SENTENCES_SHOWN = 200
_FIGURES = (
    Column("Figure", tip="A head is named kind:layer:head.", stretches=True),
    Column("Mean", "s"),
    Column("95% interval", "s", "Where the mean of many more such sentences would probably lie."),
    Column("n", ",", "How many sentences it comes from."),
)
_ORDERS = {"highest": "Highest first", "lowest": "Lowest first", "line": "In the file's order"}
_PICTURES = {"curve": "The chosen figure at each checkpoint.", "step": "Every figure at the chosen checkpoint."}


class _Picture(Canvas[Pickable]):
    picked = Signal(str)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if name := self.drawing and self.drawing.name_at(event.position()):
            self.picked.emit(name)


class StudyResults(QWidget):
    opened = Signal(object)  # an Evidence
    switched = Signal()  # the chosen figure's heads are to be switched off or on
    chosen = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.findings: Findings | None = None
        self.name = ""  # of the chosen figure
        self._evidence: list[Evidence] = []
        self.picture = _Picture("The study's picture")
        self.pictures = Segments(_PICTURES)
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
        self.switch = button("Switch off", self.switched.emit, "Switch this figure's heads off, or on again.")
        left = panel(column(self._over_run, (self.picture, 1), spacing=4))
        right = panel(column(row((self._heading, 1), self.switch, self.order), (self.sentences, 1), spacing=4))
        self.setLayout(row(splitter("study", False, (left, 9), (self.figures, 7), (right, 10))))
        self.picture.picked.connect(self._pick_in_picture)
        self.figures.picked.connect(self._pick_row)
        self.pictures.chosen.connect(self._draw)
        self.steps.activated.connect(self._list_figures)
        self.order.activated.connect(self._list_sentences)
        self.sentences.opened.connect(self._open)
        self.show_findings(None)

    @property
    def outcome(self) -> Outcome | None:
        return self.findings.outcomes[self.steps.currentIndex()] if self.findings else None

    @property
    def measure(self) -> Measure | None:
        return self.outcome.measures[self.name] if self.outcome else None

    @property
    def shows_curve(self) -> bool:
        return bool(self.findings and self.findings.is_over_a_run and self.pictures.current == "curve")

    def show_findings(self, findings: Findings | None) -> None:
        self.findings = findings
        self.name = findings.lead if findings else ""
        self.steps.clear()
        self.steps.addItems([f"step {each.step or 0:,}" for each in findings.outcomes] if findings else [])
        self.steps.setCurrentIndex(self.steps.count() - 1)
        self._over_run.setVisible(bool(findings and findings.is_over_a_run))
        self.order.setEnabled(findings is not None)
        self._list_figures()

    def choose(self, name: str) -> None:
        self.name = name
        self.figures.select(list(self.outcome.measures).index(name) if self.outcome else None)
        self._draw()
        self._list_sentences()
        self.chosen.emit()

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

    def _draw(self) -> None:
        findings = self.findings
        outcome = self.outcome
        if findings is None or outcome is None:
            self.picture.show_drawing(None)
            return
        drawing = over_steps(findings, self.name) if self.shows_curve else picture_of(findings, outcome)
        drawing.selected = str(outcome.step) if self.shows_curve else self.name
        self.picture.show_drawing(drawing)

    def _list_sentences(self) -> None:
        outcome = self.outcome
        if outcome is None:
            self._heading.clear()
            self.sentences.set_rows([])
            return
        self._evidence = list(outcome.behind(self.name, self.order.currentData(), _SENTENCES_SHOWN))
        total = outcome.estimates[self.name].sentences
        count = f"{len(self._evidence):,} of {total:,}" if total > len(self._evidence) else f"{total:,}"
        self._heading.setText(f"{count} sentence{'s' * (total > 1)} behind “{self.name}”")
        unit = outcome.measures[self.name].unit
        columns = [
            Column("Line", ","),
            Column(unit.of_one, unit.format_of_one, f"This sentence's own {unit.of_one}."),
            Column("Source", tip="Double-click a row to open it in the text pane.", stretches=True),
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
        self.opened.emit(self._evidence[row])


def _wording_title(evidence: Evidence) -> str:
    if evidence.case.rival:
        return "Target and rival"
    return "The model wrote" if evidence.translation and not evidence.case.word else "Target"
