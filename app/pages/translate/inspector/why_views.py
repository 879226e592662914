"""The Why tab's views: attribution, the logit lens, head ablation, patching and the training pairs."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Generic, cast

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtWidgets import QSpinBox, QStackedWidget, QWidget

from app.drawings.answers import (
    Matrix,
    SentenceLens,
    WordLens,
    attribution_matrix,
    head_matrices,
    nearest_pairs,
    patching_matrices,
    tinted_text,
)
from app.drawings.heatmap import RowColumn
from app.drawings.heatmap_view import HeadView
from app.drawings.text_flow import LEAST_HEIGHT, TallView
from app.state.bridge import Task
from app.state.inspection import InspectionState
from app.state.model import ModelState
from app.widgets.parts import (
    STRETCH,
    Segments,
    button,
    check_box,
    column,
    combo_box,
    explained,
    label,
    line_edit,
    readout,
    row,
    silently,
    tooltip,
)
from app.widgets.tables import Column, Table
from engine.inspection.why.answers import (
    METHODS,
    MOST_STEPS,
    Attribution,
    By,
    Cell,
    Found,
    HeadEffects,
    Lens,
    Method,
    NearestPairs,
    Patching,
    groups_of,
)
from engine.models.config import Head, Kind
from engine.search.results import Candidate
from engine.service.requests import (
    Attribute,
    Choice,
    FindNearestPairs,
    Inspect,
    PatchEach,
    ReadLens,
    TranslatePatched,
    WeighHeads,
)
from engine.service.worker import Priority, Request, Result
from engine.system.errors import Failure

_KEEP_THE_OLD_MS = 300  # so that a quick answer replaces the last one without a flicker
_MOST_KINDS = 3
_FORMS = {
    "text": "The sentence, tinted by what each token did for the chosen word.",
    "matrix": "A row for every token of the translation. It takes longer, and has no rival.",
}
_STEPS = "How many points integrated gradients take between blank tokens and these."
_QUICK: tuple[Method, ...] = ("gradient", "alti")
_SCOPES = {"word": "The chosen word and its rival, layer by layer.", "sentence": "Every token of the translation."}
_OF_THE_LENS = (
    "What the model would write if it ended after each layer. Early layers were never trained to be read this way."
)
_COLUMNS = (
    Column("Head", stretches=True),
    Column("Effect", "+.2f", "How far log P, or the margin over a rival, falls without this head."),
)
_OF_ABLATION = (
    "Each head is switched off in turn. Red ones speak for the word. Heads that cover for each other look idle."
)
_ABLATION_SCOPES = {"word": "What the chosen word loses.", "sentence": "What the whole translation loses."}
_TABLE_WIDTH = 250
_WAYS = {
    "by head": "Patch one head's output at every token.",
    "by token": "Patch one token's state after one layer.",
}
_OTHER = "The same sentence with a small change that bears on the word, such as “he” for “she”."
_HOW = (
    "Change a word in the second source above, and press Enter. "
    "Each place in the model then gets, in turn, the values that it has under that source."
)
_NO_RUN = (
    "Only a model that you trained has its training pairs at hand. "
    "Train one on the Train page, where the demo takes a minute, and open it here."
)


class Answer(QObject, Generic[Result]):
    """What a view shows of a task: its result, for a moment the last one, or else why there is none."""

    changed = Signal()

    def __init__(self, model: ModelState, parent: QObject) -> None:
        super().__init__(parent)
        self.task = Task[Result](model.bridge)
        self.result: Result | None = None
        self._wanted: Request[Result] | None = None  # it outlasts a cancel, so that the next redraw doesn't undo that
        self._failure = ""
        self._expiry = QTimer(self, singleShot=True, interval=_KEEP_THE_OLD_MS)
        self._expiry.timeout.connect(self._show)
        self.task.on_done(self._show)
        self.task.on_failed(self._note_failure)
        self.task.busy_changed.connect(self._follow)
        model.replaced.connect(self._forget)

    @property
    def is_current(self) -> bool:
        return self.task.result is not None

    @property
    def why_empty(self) -> str:
        """Empty if nothing was asked."""
        if self._wanted is None:
            return ""
        return "Working…" if self.task.busy else self._failure or "Cancelled. Choose this view again to go on."

    def want(self, request: Request[Result] | None, is_quick: bool = False) -> None:
        """What isn't quick gives way to the document's other work as well as to typing."""
        if request == self._wanted:
            return
        self._wanted = request
        self._failure = ""
        if request is None:
            self.task.cancel()
            self._show()
        else:
            self.task.priority = Priority.SOON if is_quick else Priority.BACKGROUND
            self._expiry.start()
            self.task.ensure(request)

    def pause(self) -> None:
        """Ends any work. The next `want` starts it again, unless it has been answered."""
        if not self.is_current:
            self.want(None)

    def _note_failure(self, failure: Failure) -> None:
        self._failure = failure.message
        self._show()

    def _follow(self, is_busy: bool) -> None:
        if self.result is None or not is_busy:  # the last result may be of another form, with nothing to draw
            self.changed.emit()

    def _forget(self, same_run: bool) -> None:
        self.want(None)

    def _show(self, _: object = None) -> None:
        self._expiry.stop()
        self.result = self.task.result
        self.changed.emit()


class WhyView(QWidget):
    picked = Signal(int)  # a target token's position
    stepped = Signal(int)  # so many words on
    drawn = Signal()

    def __init__(self, model: ModelState) -> None:
        super().__init__()
        self._model = model
        self.answers: list[Answer[Any]] = []
        self.choice: Choice | None = None
        self.asked_of: Inspect | None = None  # it outlasts a pause
        self._why_no_choice = ""

    def show_choice(self, choice: Choice | None, why_none: str) -> None:
        if (choice, why_none) != (self.choice, self._why_no_choice) or not any(
            each.is_current for each in self.answers
        ):
            self.choice = choice
            self.asked_of = choice.of if choice else None
            self._why_no_choice = why_none
            self.refresh()

    def refresh(self) -> None:
        self.ask()
        self._redraw()

    def pause(self) -> None:
        self.choice = None
        for answer in self.answers:
            answer.pause()

    def ask(self) -> None:
        raise NotImplementedError

    def draw(self) -> None:
        raise NotImplementedError

    @property
    def found(self) -> list[Found]:
        """The answers that are shown, for an export."""
        return [each.result for each in self.answers if each.is_current and isinstance(each.result, Found)]

    def _watch(self, answer: Answer[Result]) -> Answer[Result]:
        self.answers.append(answer)
        answer.changed.connect(self._redraw)
        return answer

    def _tall_view(self, name: str) -> TallView:
        view = TallView(name)
        view.picked.connect(self.picked)
        view.stepped.connect(self.stepped)
        return view

    def _why_empty(self, answer: Answer[Result]) -> str:
        return answer.why_empty or self._why_no_choice

    def _redraw(self) -> None:
        self.draw()
        self.drawn.emit()


class Grids(QWidget):
    """A matrix for each kind, side by side, with one cell chosen among them all."""

    clicked = Signal(str, int, int)  # the kind, the row and the column

    def __init__(self, name: str) -> None:
        super().__init__()
        self.views = [HeadView(f"{name}, part {number + 1}") for number in range(_MOST_KINDS)]
        self._kinds: list[Kind] = []
        self._row = row(*((view, 1) for view in self.views))
        self.setLayout(self._row)
        for place, view in enumerate(self.views):
            view.setMinimumHeight(LEAST_HEIGHT)
            view.clicked.connect(partial(self._report, place))
        self.show_matrices({}, "")

    def show_matrices(self, matrices: Mapping[Kind, Matrix], placeholder: str) -> None:
        self._kinds = list(matrices)
        drawings = list(matrices.values())
        for place, view in enumerate(self.views):
            drawing = drawings[place] if place < len(drawings) else None
            view.setVisible(place == 0 or drawing is not None)
            view.show_drawing(drawing, placeholder)
            self._row.setStretch(place, drawing.natural_size().width() if drawing else 1)

    def choose(self, kind: Kind | None, cell: RowColumn = (None, None)) -> None:
        for own, view in zip(self._kinds, self.views, strict=False):
            view.choose(cell if own == kind else (None, None))

    def _report(self, place: int, cell: RowColumn) -> None:
        if None not in cell:
            self.clicked.emit(self._kinds[place], *cell)


class Side:
    """One method, and its answer."""

    def __init__(self, name: str, method: Method, answer: Answer[Attribution], text: TallView) -> None:
        titles = {each: about.title for each, about in METHODS.items()}
        self.methods = combo_box(f"{name} method", "How the tokens' parts are worked out.", titles)
        self.methods.setCurrentIndex(self.methods.findData(method))
        self.answer = answer
        self.text = text
        self.matrix = HeadView(f"{name} method's matrix")
        self.matrix.setMinimumHeight(LEAST_HEIGHT)
        self.forms = QStackedWidget()
        self.forms.addWidget(text.frame)
        self.forms.addWidget(self.matrix)
        self.tells = readout()

    @property
    def method(self) -> Method:
        method: Method = self.methods.currentData()
        return method


class AttributionView(WhyView):
    def __init__(self, model: ModelState) -> None:
        super().__init__(model)
        defaults: dict[str, Method] = {"First": "gradient", "Second": "occlusion"}
        self.sides = [
            Side(name, method, self._watch(Answer[Attribution](model, self)), self._tall_view(f"{name} method's text"))
            for name, method in defaults.items()
        ]
        self.forms = Segments(_FORMS)
        self.whole_words = check_box("Whole words", self.refresh, "Add up the numbers of each word's pieces.")
        with silently(self.whole_words):
            self.whole_words.setChecked(True)
        self.steps = explained(QSpinBox(maximum=MOST_STEPS), "Steps", _STEPS)
        self.steps.setSpecialValueText("until they converge")
        self.steps.setSuffix(" steps")
        self.steps.setSingleStep(16)
        self.steps.setKeyboardTracking(False)
        first, second = self.sides
        controls = row(
            first.methods, label("beside"), second.methods, self.steps, STRETCH, self.forms, self.whole_words
        )
        halves = row(*((column((side.forms, 1), side.tells, spacing=2), 1) for side in self.sides))
        self.setLayout(column(controls, (halves, 1)))
        for side in self.sides:
            side.methods.currentIndexChanged.connect(self.refresh)
            side.matrix.clicked.connect(self._pick_row)
        self.forms.chosen.connect(self.refresh)
        self.steps.valueChanged.connect(self.refresh)

    def ask(self) -> None:
        choice = self.choice
        is_matrix = self.forms.current == "matrix"
        if choice and is_matrix:
            choice = choice.of_every_token()
        for side in self.sides:
            steps = (self.steps.value() or None) if side.method == "integrated" else None
            request = Attribute(choice, side.method, steps) if choice else None
            side.answer.want(request, is_quick=side.method in _QUICK and not is_matrix)

    def draw(self) -> None:
        by_word = self.whole_words.isChecked()
        self.steps.setVisible(any(side.method == "integrated" for side in self.sides))
        for side in self.sides:
            found = side.answer.result
            of_word = found if found and found.topic.word is not None else None
            of_all = None if of_word else found
            placeholder = self._why_empty(side.answer)
            side.forms.setCurrentIndex(self.forms.current == "matrix")
            side.text.show_drawing(tinted_text(of_word, by_word) if of_word else None, placeholder)
            side.matrix.show_drawing(attribution_matrix(of_all, by_word) if of_all else None, placeholder)
            has_no_rival = of_all and self.choice and self.choice.foil
            side.tells.setText(("With no rival. " if has_no_rival else "") + METHODS[side.method].tells)
            side.tells.setToolTip(tooltip(side.tells.text()))
            if of_all:
                self._mark_row(side.matrix, of_all)

    def _mark_row(self, matrix: HeadView, found: Attribution) -> None:
        word = self.choice.word if self.choice else None
        rows = [place for place, (_, group) in enumerate(self._rows(found)) if word and group[0] in word]
        if rows and matrix.drawing and matrix.drawing.marked[0] not in rows:
            matrix.choose((rows[0], None))

    def _pick_row(self, cell: RowColumn) -> None:
        found = next((side.answer.result for side in self.sides if side.matrix is self.sender()), None)
        if found and cell[0] is not None:
            self.picked.emit(self._rows(found)[cell[0]][1][0])

    def _rows(self, found: Attribution) -> list[tuple[str, tuple[int, ...]]]:
        return groups_of(found.topic.target, self.whole_words.isChecked())


class LensView(WhyView):
    def __init__(self, model: ModelState) -> None:
        super().__init__(model)
        self.answer = self._watch(Answer[Lens](model, self))
        self.scopes = Segments(_SCOPES)
        self.view = self._tall_view("The lens")
        tells = readout()
        tells.setText(_OF_THE_LENS)
        self.setLayout(column(row((tells, 1), self.scopes), (self.view.frame, 1)))
        self.scopes.chosen.connect(self.refresh)

    def ask(self) -> None:
        choice = self.choice
        is_word = self.scopes.current == "word"
        if choice and not is_word:
            choice = choice.of_every_token()
        self.answer.want(ReadLens(choice) if choice else None, is_quick=is_word)

    def draw(self) -> None:
        found = self.answer.result
        if found is None:
            self.view.show_drawing(None, self._why_empty(self.answer))
        elif found.topic.word is None:
            self.view.show_drawing(SentenceLens(found, self.choice.word if self.choice else None))
        else:
            self.view.show_drawing(WordLens(found))


class HeadsView(WhyView):
    def __init__(self, model: ModelState, inspection: InspectionState) -> None:
        super().__init__(model)
        self._inspection = inspection
        self.answer = self._watch(Answer[HeadEffects](model, self))
        self.table = Table("Heads by their effect", _COLUMNS)
        self.table.setFixedWidth(_TABLE_WIDTH)
        self.grids = Grids("The heads' effects")
        self.switch = button("Switch off", self._switch, "Translate without the chosen head, or with it again.")
        self.scopes = Segments(_ABLATION_SCOPES)
        self.scopes.chosen.connect(self.refresh)
        self._heads: list[Head] = []
        self._chosen: Head | None = None
        tells = readout()
        tells.setText(_OF_ABLATION)
        self.setLayout(column(row((tells, 1), self.switch, self.scopes), (row(self.table, (self.grids, 1)), 1)))
        self.table.picked.connect(self._pick_row)
        self.grids.clicked.connect(self._pick_cell)

    def ask(self) -> None:
        choice = self.choice and (self.choice if self.scopes.current == "word" else self.choice.of_every_token())
        self.answer.want(WeighHeads(choice) if choice else None)

    def draw(self) -> None:
        found = self.answer.result
        effects = found.effects if found else {}
        self._heads = list(effects)
        self.table.set_rows(
            [(f"{kind} layer {layer}, head {head}", fall) for (kind, layer, head), fall in effects.items()]
        )
        self.table.setVisible(found is not None)
        self.grids.show_matrices(head_matrices(found) if found else {}, self._why_empty(self.answer))
        self._mark()

    def _pick_row(self, place: int) -> None:
        self._pick_cell(*self._heads[place])

    def _pick_cell(self, kind: Kind, layer: int, head: int) -> None:
        """The Attention tab follows."""
        self._chosen = Head(kind, layer, head)
        self._inspection.set_view(kind=kind, layer=layer, head=head)
        self._mark()

    def _mark(self) -> None:
        head = self._chosen if self._chosen in self._heads else None
        self.table.select(head and self._heads.index(head))
        self.grids.choose(head and head.kind, (head.layer, head.head) if head else (None, None))
        self.switch.setEnabled(head is not None)
        self.switch.setText("Switch on" if head in self._model.options.heads_off else "Switch off")

    def _switch(self) -> None:
        if self._chosen:
            self._model.switch_heads([self._chosen])


class PatchingView(WhyView):
    def __init__(self, model: ModelState) -> None:
        super().__init__(model)
        self.answer = self._watch(Answer[Patching](model, self))
        self.translation = self._watch(Answer[Candidate](model, self))
        self.other = line_edit("Second source", "The source, with a word changed", _OTHER)
        self.start = button("Patch", self._take_other, "Try every place (Enter).", primary=True)
        self.ways = Segments(_WAYS)
        self.grids = Grids("The patched places")
        self.summary = readout()
        self.patched = readout("")
        self._source = ""  # that the second one was made from
        self._other = ""
        self._request: PatchEach | None = None
        self._cell: Cell | None = None
        controls = row(label("Second source"), (self.other, 1), self.start, self.ways)
        self.setLayout(column(controls, (self.grids, 1), column(self.summary, self.patched, spacing=0)))
        self.other.returnPressed.connect(self._take_other)
        self.ways.chosen.connect(self.refresh)
        self.grids.clicked.connect(self._pick)

    def ask(self) -> None:
        choice = self.choice
        if choice:
            self._follow_source(choice.of.source if isinstance(choice.of.source, str) else choice.of.source.text)
        by = cast(By, self.ways.current.removeprefix("by "))
        request = PatchEach(choice, self._other, by) if choice and self._other else None
        if request != self._request:
            self._request = request
            self._cell = None
        self.answer.want(request)
        self.translation.want(TranslatePatched(request, self._cell) if request and self._cell else None)

    def draw(self) -> None:
        found = self.answer.result
        cell = self._cell
        self.other.setEnabled(self.choice is not None)
        self.start.setEnabled(self.choice is not None)
        placeholder = self._why_empty(self.answer) if self._other or not self.choice else _HOW
        self.grids.show_matrices(patching_matrices(found) if found else {}, placeholder)
        self.grids.choose(cell and cell.kind, (cell.layer, cell.number) if cell else (None, None))
        self.summary.setText(found.summary if found else "")
        self.patched.setText(self._patched_text(found) if found else "")
        for line in (self.summary, self.patched):
            line.setToolTip(tooltip(line.text()) if line.text() else "")

    def _follow_source(self, source: str) -> None:
        """Another sentence needs a second source of its own."""
        if source != self._source:
            self._source = source
            self._other = ""
            self.other.setText(source)

    def _patched_text(self, found: Patching) -> str:
        if self._cell is None:
            return "Click a cell to translate with it patched, from the chosen word on."
        translation = self.translation.result if self.translation.is_current else None
        text = translation.text if translation else self.translation.why_empty
        return f"With {found.name_of(self._cell)} patched ({found.share(self._cell):.0%}): {text}"

    def _take_other(self) -> None:
        self._other = self.other.text().strip()
        for answer in self.answers:
            answer.pause()  # so that what was cancelled starts again
        self.refresh()

    def _pick(self, kind: Kind, layer: int, number: int) -> None:
        found = self.answer.result
        if found and self.answer.is_current and (cell := Cell(found.by, kind, layer, number)) in found.changes:
            self._cell = cell
            self.refresh()


class PairsView(WhyView):
    def __init__(self, model: ModelState) -> None:
        super().__init__(model)
        self.answer = self._watch(Answer[NearestPairs](model, self))
        self.view = self._tall_view("The nearest training pairs")
        self.setLayout(column((self.view.frame, 1)))

    def ask(self) -> None:
        run = self._model.current.run if self._model.current else None
        self.answer.want(FindNearestPairs(self.choice, run) if self.choice and run else None)

    def draw(self) -> None:
        found = self.answer.result
        has_run = self._model.current and self._model.current.run
        self.view.show_drawing(
            nearest_pairs(found) if found else None, self._why_empty(self.answer) if has_run else _NO_RUN
        )
