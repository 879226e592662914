"""Why this word, and not that one?"""

import math
from itertools import dropwhile

from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QComboBox, QStackedWidget

from app.drawings.answers import why
from app.pages.translate.inspector.tab import Tab
from app.pages.translate.inspector.why.attribution import AttributionView
from app.pages.translate.inspector.why.interventions import HeadsView, PatchingView
from app.pages.translate.inspector.why.states import LensView, PairsView
from app.pages.translate.inspector.why.view import Answer, WhyView
from app.state.inspection import InspectionState
from app.state.model import ModelState
from app.widgets.notices import Activity, Notice
from app.widgets.parts import ChoiceButtons, button, combo_box, label, line_edit, readout, row, silently, tooltip
from engine.inspection.why.answers import Found, Group, NearestPairs, groups_of
from engine.service.requests import Choice, Inspect, Odds, WeighChoice
from engine.text.tokens import Tokens

_VIEWS = {
    "attribution": "Which words of the source, and which earlier ones, the choice rests on.",
    "lens": "What each layer of the decoder would predict.",
    "heads": "Which heads speak for the word, and which against.",
    "patching": "Where in the model a small change of the source makes its difference.",
    "training pairs": "Where in its training data the model is in much the same state.",
}
_WORD = "The word to explain. You can also click it in the translation."
_RIVAL = "A word that the model might have written there. Each answer is then for the difference between the two."
_MARGIN = "The margin is log P of the word, less log P of the rival. It is the number that the views explain."


class WhyTab(Tab):
    def __init__(self, model: ModelState, inspection: InspectionState) -> None:
        super().__init__(inspection)
        self._model = model
        self._groups: list[Group] = []
        self._rival = ""
        self._rival_of = ""  # the word that it was typed for
        self.words = combo_box("Word", _WORD)
        self.words.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.words.setMinimumContentsLength(10)
        self.rival = line_edit("Rival", "a rival, if you like", _RIVAL)
        self.rival.setFixedWidth(150)
        self.odds = readout()
        self.weighing = Answer[Odds](model, self)
        self.chooser = ChoiceButtons(_VIEWS)
        self.export_button = button("Export…", self._save, "Save this view as a figure, or its numbers as .npz.")
        self.attribution = AttributionView(model)
        self.lens = LensView(model)
        self.heads = HeadsView(model, inspection)
        self.patching = PatchingView(model)
        self.pairs = PairsView(model)
        views = self.attribution, self.lens, self.heads, self.patching, self.pairs
        self._views: dict[str, WhyView] = {view.name: view for view in views}
        self._stack = QStackedWidget()
        for view in views:
            self._stack.addWidget(view)
            view.picked.connect(self._pick_token)
            view.stepped.connect(self._step)
            view.drawn.connect(self._offer_export)
        self.warning = Notice("warning")
        self.activity = Activity(*(answer.task for view in views for answer in view.answers), shows_failures=False)
        question = label("Why"), self.words, label("and not"), self.rival, (self.odds, 1)
        self.fill(row(*question, self.chooser, self.export_button), self.warning, (self._stack, 1), self.activity)
        self.words.currentIndexChanged.connect(self._pick_word)
        self.rival.editingFinished.connect(self._take_rival)
        self.rival.textChanged.connect(self._drop_empty_rival)
        self.chooser.chosen.connect(self._switch_view)
        self.weighing.changed.connect(self._show_odds)

    @property
    def view(self) -> WhyView:
        return self._views[self.chooser.current]

    def answers_about(self, request: Inspect) -> tuple[Found, ...]:
        """What its views have found for this very sentence, whichever of them is shown."""
        return tuple(found for view in self._views.values() if view.asked_of == request for found in view.found)

    def show_selection(self) -> None:
        choice = self._choice()
        self.words.setEnabled(choice is not None)
        self.weighing.want(WeighChoice(choice) if choice else None, is_quick=True)
        self.view.show_choice(choice, "" if choice else self._why_no_choice())

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():  # a minimised window works on
            self.view.pause()
            self.weighing.want(None)  # its warning would take room from the other tabs

    def _choice(self) -> Choice | None:
        """The selected word, which the list of words is made to show."""
        attention = self._inspection.attention
        request = self._inspection.request
        self._groups = _choices(attention.target.tokens) if attention and attention.target else []
        token = self._inspection.view.token
        place = max((i for i, (_, group) in enumerate(self._groups) if group[0] <= token), default=0)
        texts = [text for text, _ in self._groups]
        with silently(self.words):
            if texts != [self.words.itemText(i) for i in range(self.words.count())]:
                self.words.clear()
                self.words.addItems(texts)
            self.words.setCurrentIndex(place)
        if request is None or not self._groups:
            return None
        text, group = self._groups[place]
        if self._rival and text != self._rival_of:
            self._rival = ""
            with silently(self.rival):
                self.rival.clear()
        return Choice(request, range(group[0], group[-1] + 1), self._rival)

    def _why_no_choice(self) -> str:
        if self._model.current is None:
            return "Explanations appear here once a model is open."
        return self._inspection.why_no_result or "Type a sentence, then click a word of its translation."

    def _show_odds(self) -> None:
        odds = self.weighing.result
        text = ""
        if odds:
            text = f"Probability {_percent(odds.log_prob)}"
            if odds.topic.foil:
                margin = f"{odds.log_prob - odds.foil_log_prob:+.2f}".replace("-", "−")
                text = f"{_percent(odds.log_prob)} against {_percent(odds.foil_log_prob)}: margin {margin}"
        self.odds.setText(text)
        self.odds.setToolTip(tooltip(f"{text}\n{_MARGIN}") if text else "")
        self.warning.say("  ".join(odds.topic.warnings()) if odds else "")

    def _pick_word(self, place: int) -> None:
        if 0 <= place < len(self._groups):
            self._pick_token(self._groups[place][1][0])

    def _pick_token(self, position: int) -> None:
        self._inspection.set_view(token=position)

    def _step(self, by: int) -> None:
        self._pick_word(self.words.currentIndex() + by)

    def _take_rival(self) -> None:
        self._rival = self.rival.text().strip()
        self._rival_of = self.words.currentText()
        self.refresh()

    def _drop_empty_rival(self, text: str) -> None:
        if not text:
            self._take_rival()

    def _switch_view(self) -> None:
        for view in self._views.values():
            view.pause()
        self._stack.setCurrentWidget(self.view)
        self.refresh()
        self._offer_export()

    def _offer_export(self) -> None:
        self.export_button.setEnabled(bool(self.view.found))

    def _save(self) -> None:
        if found := self.view.found:
            first = found[0]
            others = {} if isinstance(first, NearestPairs) else {".npz": first.save}
            figure = why(*found, by_word=self.attribution.whole_words.isChecked())
            self.exporter.ask_for_figure(self.chooser.current.replace(" ", "-"), figure, others)


def _choices(target: Tokens) -> list[Group]:
    """Its words and its end, but not a language's token before them, which the model is made to write."""
    *groups, last = groups_of(target, by_word=True)
    return [*dropwhile(lambda group: target.spans[group[1][0]] is None, groups), last]


def _percent(log_prob: float) -> str:
    probability = math.exp(log_prob)
    return "<0.01%" if probability < 1e-4 else format(probability, ".2%" if probability < 0.01 else ".1%")
