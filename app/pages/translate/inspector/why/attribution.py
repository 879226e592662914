"""Input attribution by two methods, side by side."""

from PySide6.QtWidgets import QSpinBox, QStackedWidget

from app.drawings.answers import tinted_text
from app.drawings.heatmap import Heatmap, RowColumn
from app.drawings.matrix_view import MatrixView
from app.drawings.text_flow import LEAST_HEIGHT, TallView
from app.pages.translate.inspector.why.view import Answer, WhyView
from app.state.model import ModelState
from app.widgets.parts import (
    STRETCH,
    ChoiceButtons,
    check_box,
    column,
    combo_box,
    explained,
    label,
    readout,
    row,
    silently,
    tooltip,
)
from engine.inspection.why.answers import (
    METHODS,
    MOST_STEPS,
    Attribution,
    Group,
    Method,
    groups_of,
)
from engine.service.requests import (
    Attribute,
)

_FORMS = {
    "text": "The sentence, tinted by what each token did for the chosen word.",
    "matrix": "A row for every token of the translation. It takes longer, and has no rival.",
}
_STEPS = "How many points integrated gradients take between blank tokens and these."
_QUICK: tuple[Method, ...] = ("gradient", "alti")


class Side:
    """One method, and its answer."""

    def __init__(self, name: str, method: Method, answer: Answer[Attribution], text: TallView) -> None:
        titles = {each: about.title for each, about in METHODS.items()}
        self.methods = combo_box(f"{name} method", "How the tokens' parts are worked out.", titles)
        self.methods.setCurrentIndex(self.methods.findData(method))
        self.answer = answer
        self.text = text
        self.matrix = MatrixView(f"{name} method's matrix")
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
    name = "attribution"

    def __init__(self, model: ModelState) -> None:
        super().__init__(model)
        defaults: dict[str, Method] = {"First": "gradient", "Second": "occlusion"}
        self.sides = [
            Side(name, method, self._watch(Answer[Attribution](model, self)), self._tall_view(f"{name} method's text"))
            for name, method in defaults.items()
        ]
        self.forms = ChoiceButtons(_FORMS)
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
            side.matrix.show_drawing(Heatmap(of_all.matrix(by_word)) if of_all else None, placeholder)
            has_no_rival = of_all and self.choice and self.choice.foil
            side.tells.setText(("With no rival. " if has_no_rival else "") + METHODS[side.method].tells)
            side.tells.setToolTip(tooltip(side.tells.text()))
            if of_all:
                self._mark_row(side.matrix, of_all)

    def _mark_row(self, matrix: MatrixView, found: Attribution) -> None:
        word = self.choice.word if self.choice else None
        rows = [place for place, (_, group) in enumerate(self._rows(found)) if word and group[0] in word]
        if rows and matrix.drawing and matrix.drawing.marked[0] not in rows:
            matrix.choose((rows[0], None))

    def _pick_row(self, cell: RowColumn) -> None:
        found = next((side.answer.result for side in self.sides if side.matrix is self.sender()), None)
        if found and cell[0] is not None:
            self.picked.emit(self._rows(found)[cell[0]][1][0])

    def _rows(self, found: Attribution) -> list[Group]:
        return groups_of(found.topic.target, self.whole_words.isChecked())
