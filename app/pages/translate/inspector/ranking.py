"""The heads in order of where they look: by a pattern, or by a link between two words."""

from collections.abc import Sequence
from typing import Literal

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QWidget

from app.pages.translate.examples import Example
from app.state.bridge import Task
from app.state.inspection import InspectionState
from app.state.model import ModelState
from app.widgets.notices import Activity
from app.widgets.parts import column, combo_box, explained, label, panel, row
from app.widgets.tables import Column, Table
from engine.inspection.comparison import counterpart
from engine.inspection.heads import Pattern, rank_by_link, rank_by_pattern
from engine.inspection.maps import Attention, AttentionMap
from engine.models.config import Head
from engine.service import requests

_Order = Literal["", "link"] | Pattern
_CHOICES: dict[_Order, str] = {
    "": "Rank heads…",
    "link": "By a link",
    "previous token": "Previous token",
    "next token": "Next token",
    "diagonal": "Diagonal",
    "end token": "End token",
    "entropy": "Lowest entropy",
}
_VALUES = {
    "link": Column("Weight", ".2f", "The weight that the first word gives the second."),
    "entropy": Column("Bits", ".2f", "The mean entropy of its rows. A sharp head has few bits."),
}
_CONTROL = Column(
    "Control", ".2f", "The weight between the same two places, with every word replaced by an unrelated one."
)
_TELLING_SHARE = 0.5  # of a link's weight, which a control may have
_NOTHING = "Nothing to rank yet."
_PATTERN = Column("Weight", ".2f", "The mean weight that it puts on this pattern.")


class Ranking(QWidget):
    link_chosen = Signal(object)  # a row and a column

    def __init__(self, model: ModelState, inspection: InspectionState) -> None:
        super().__init__()
        self._model = model
        self._inspection = inspection
        self.chooser = combo_box(
            "Rank heads",
            "List the heads by how they link two words, or by pattern. Why > Heads tells what each one is needed for.",
            _CHOICES,
        )
        self.table = Table("Ranked heads", [Column("Head")], _NOTHING)
        self.link_from = WordChooser("From", "The word that looks.")
        self.link_to = WordChooser("To", "The word it looks at.")
        self._link = panel(column(self.link_from, row(label("looks at", "muted"), (self.link_to, 1)), spacing=2))
        self.controlling = Task[Attention](model.bridge)
        model.follow(self.controlling)
        self.verdict = label(role="muted", wrap=True)
        activity = Activity(self.controlling, stacked=True)
        self.setLayout(column(self._link, activity, (self.table, 1), self.verdict, spacing=4))
        self.setFixedWidth(200)
        self.hide()
        self.scores: dict[Head, float] = {}
        self._listed: AttentionMap | None = None
        self.controls: dict[Head, float] = {}  # of a link
        self._example: Example | None = None
        self.chooser.currentIndexChanged.connect(self._rank)
        self.link_from.activated.connect(self._choose_link)
        self.link_to.activated.connect(self._choose_link)
        self.table.picked.connect(self._pick)
        self.controlling.on_done(self._rank)
        inspection.view_reset.connect(self._forget)
        inspection.attention_changed.connect(self._rank)
        inspection.attention_changed.connect(self._link_example)
        inspection.changed.connect(self._mark_shown_head)

    @property
    def heads(self) -> list[Head]:
        return list(self.scores)

    def choose(self, ranking: _Order) -> None:
        self.chooser.setCurrentIndex(self.chooser.findData(ranking))

    @property
    def link(self) -> tuple[int, int] | None:
        """A row and a column, while the heads are ranked by a link whose words are both in sight."""
        cell = self.link_from.currentIndex(), self.link_to.currentIndex()
        return cell if self.chooser.currentData() == "link" and min(cell) >= 0 else None

    @property
    def title(self) -> str:
        words = f": {self.link_from.currentText()} looks at {self.link_to.currentText()}" if self.link else ""
        return self.chooser.currentText() + words

    def set_link(self, looking: int, looked_at: int) -> None:
        self._list_words()
        self.link_from.pick(looking)
        self.link_to.pick(looked_at)
        self._rank()

    def expect(self, example: Example) -> None:
        """Once its attention has come, the heads are ranked by the link that it names."""
        self._example = example
        self._inspection.set_view(hide_special=True, merge_words=True)
        self._link_example()

    def _link_example(self) -> None:
        example = self._example
        attention = self._inspection.attention
        if example and example.link and attention and attention.source.text.startswith(example.text):
            self._example = None
            self.choose("link")
            self.set_link(*example.link)
            if self.heads:
                self._pick(0)
                self._choose_link()

    def _forget(self) -> None:
        for words in (self.link_from, self.link_to):
            words.forget()
        self.choose("")

    def _choose_link(self) -> None:
        self._rank()
        if self.link:
            self.link_chosen.emit(self.link)

    def _list_words(self) -> None:
        attention = self._inspection.attention
        shown = self._inspection.shown
        if shown is not self._listed and shown is not None and attention is not None:
            plain = attention.map(shown.kind)
            self.link_from.offer(shown.rows, shown.row_tokens, plain.rows)
            self.link_to.offer(shown.columns, shown.column_tokens, plain.columns)
        self._listed = shown

    def _rank(self, _: object = None) -> None:
        choice = self.chooser.currentData()
        attention = self._inspection.attention
        shown = self._inspection.shown
        self.setVisible(bool(choice))
        self._link.setVisible(choice == "link")
        self.table.placeholder = "Choose two words above, or click their cell." if choice == "link" else _NOTHING
        self.scores, self.controls = {}, {}
        if choice == "link" and shown:
            self._list_words()
            self._rank_link(shown)
        elif choice and attention and shown:
            self.scores = rank_by_pattern(attention, shown.kind, choice)
        columns = [Column("Head", tip="Its layer, and its number.", stretches=True), _VALUES.get(choice, _PATTERN)]
        rows = [(f"{head.layer}, {head.head}", value, self.controls.get(head)) for head, value in self.scores.items()]
        self.table.set_rows(rows, columns + [_CONTROL] * (choice == "link"))
        self._mark_shown_head()
        self.verdict.setText(self._verdict())
        self.verdict.setVisible(bool(self.controls))

    def _mark_shown_head(self) -> None:
        view = self._inspection.view
        place = next((place for place, head in enumerate(self.scores) if head[1:] == (view.layer, view.head)), None)
        if place != self.table.selected:
            self.table.select(place)

    def _rank_link(self, shown: AttentionMap) -> None:
        if self.link is None or self._inspection.request is None:
            return
        self.scores = rank_by_link(shown, *self.link)
        self.controlling.ensure(requests.InspectControl(self._inspection.request))
        if control := self.controlling.result:
            view = self._inspection.view
            self.controls = rank_by_link(control.map(view.kind, view.hide_special, view.merge_words), *self.link)

    def _verdict(self) -> str:
        if not self.controls:
            return ""
        best = self.heads[0]
        if self.controls[best] >= _TELLING_SHARE * self.scores[best]:
            return "The top head links these in nonsense too: by position or sameness, not meaning."
        return "In nonsense the top head loses this link: it needs the words."

    def _pick(self, place: int) -> None:
        self._inspection.set_view(layer=self.heads[place].layer, head=self.heads[place].head)


class WordChooser(QComboBox):
    def __init__(self, name: str, tip: str) -> None:
        super().__init__(placeholderText="Choose a word")
        explained(self, name, tip)
        self.setSizeAdjustPolicy(self.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self._groups: Sequence[tuple[int, ...]] = ()
        self._pieces: Sequence[str] = ()
        # All pieces at the time of the choice, and the chosen one's place. It outlasts the word's absence.
        self._chosen: tuple[Sequence[str], int] | None = None
        self.activated.connect(self.pick)

    def offer(self, labels: Sequence[str], groups: Sequence[tuple[int, ...]], pieces: Sequence[str]) -> None:
        """Each label stands for a group of places among `pieces`."""
        self._groups = groups
        self._pieces = pieces
        self.clear()
        self.addItems([f"{label}  ({place + 1})" for place, label in enumerate(labels)])
        place = counterpart(self._chosen[0], pieces, self._chosen[1]) if self._chosen else None
        self.setCurrentIndex(next((index for index, group in enumerate(groups) if place in group), -1))

    def forget(self) -> None:
        self._chosen = None
        self.clear()

    def pick(self, index: int) -> None:
        if 0 <= index < len(self._groups):
            self.setCurrentIndex(index)
            self._chosen = self._pieces, self._groups[index][0]
