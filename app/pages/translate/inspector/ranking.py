"""The heads in order of where they look: by a pattern, or by a link between two words."""

from collections.abc import Sequence
from typing import Literal

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QWidget

from app.state.bridge import Task
from app.state.inspection import InspectionState
from app.state.model import ModelState
from app.widgets.notices import Activity
from app.widgets.parts import column, combo_box, explained, label, panel
from app.widgets.tables import Column, Table
from engine.inspection.heads import Pattern, counterpart, rank_by_link, rank_by_pattern
from engine.inspection.maps import AttentionMap
from engine.models.config import Head
from engine.service import requests
from engine.service.worker import Priority

_Order = Literal["", "importance", "link"] | Pattern
_CHOICES: dict[_Order, str] = {
    "": "Rank heads…",
    "importance": "By importance",
    "link": "By a link",
    "previous token": "Previous token",
    "next token": "Next token",
    "diagonal": "Diagonal",
    "end token": "End token",
    "entropy": "Lowest entropy",
}
_VALUES = {
    "importance": Column("Drop", "z.2f", "How far the translation's log P falls without this head."),
    "link": Column("Weight", ".2f", "The weight that the first word gives the second."),
    "entropy": Column("Bits", ".2f", "The mean entropy of its rows. A sharp head has few bits."),
}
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
            "List the heads by what the translation loses without them, by how they link two words, or by pattern.",
            _CHOICES,
        )
        self.table = Table("Ranked heads", [Column("Head")], _NOTHING)
        self.link_from = WordChooser("From", "The word that looks.")
        self.link_to = WordChooser("To", "The word it looks at.")
        self._link = panel(column(self.link_from, label("looks at", "muted"), self.link_to, spacing=1))
        self.measuring = Task[dict[Head, float]](model.bridge, Priority.BACKGROUND)
        model.follow(self.measuring)
        activity = Activity(self.measuring, stacked=True)
        self.setLayout(column(self._link, activity, (self.table, 1), spacing=4))
        self.setFixedWidth(176)
        self.hide()
        self.scores: dict[Head, float] = {}
        self._listed: AttentionMap | None = None
        self._drops: dict[Head, float] = {}
        self.chooser.currentIndexChanged.connect(self._rank)
        self.link_from.activated.connect(self._choose_link)
        self.link_to.activated.connect(self._choose_link)
        self.table.picked.connect(self._pick)
        self.measuring.on_done(self._take_drops)
        inspection.attention_changed.connect(self._rank)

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

    def set_link(self, row: int, column: int) -> None:
        self._list_words()
        self.link_from.pick(row)
        self.link_to.pick(column)
        self._rank()

    def show_best(self) -> None:
        self._choose_link()
        if self.heads:
            self.table.select(0)
            self._pick(0)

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

    def _rank(self) -> None:
        choice = self.chooser.currentData()
        self.setVisible(bool(choice))
        self._link.setVisible(choice == "link")
        if choice == "link":
            self.table.placeholder = "Choose two words above, or click their cell."
        else:
            needs_another = choice == "importance" and not self._model.translates
            self.table.placeholder = "Importance needs a model that translates." if needs_another else _NOTHING
        if choice != "importance" and self.measuring.busy:
            self.measuring.cancel()
        self.scores = self._scores(choice)
        rows = [(f"{head.layer}, {head.head}", value) for head, value in self.scores.items()]
        self.table.set_rows(rows, [Column("Layer, head", stretches=True), _VALUES.get(choice, _PATTERN)])

    def _scores(self, choice: _Order) -> dict[Head, float]:
        shown = self._inspection.shown
        if not choice or shown is None or self._inspection.attention is None or self._inspection.request is None:
            return {}
        if choice == "link":
            self._list_words()
            return rank_by_link(shown, *self.link) if self.link else {}
        if choice != "importance":
            return rank_by_pattern(self._inspection.attention, shown.kind, choice)
        if not self._model.translates or self.measuring.ensure(requests.RankHeads(self._inspection.request)):
            self._drops = {}
        config = self._model.current.card.config if self._model.current else None
        named = (
            (name, drop) for head, drop in self._drops.items() for name in (config.names_of(head) if config else ())
        )
        return {head: drop for head, drop in named if head.kind == shown.kind}

    def _take_drops(self, result: dict[Head, float]) -> None:
        self._drops = result
        self._rank()

    def _pick(self, row: int) -> None:
        self._inspection.set_view(layer=self.heads[row].layer, head=self.heads[row].head)


class WordChooser(QComboBox):
    def __init__(self, name: str, tip: str) -> None:
        super().__init__(placeholderText="Choose a word")
        explained(self, name, tip)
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

    def pick(self, index: int) -> None:
        if 0 <= index < len(self._groups):
            self.setCurrentIndex(index)
            self._chosen = self._pieces, self._groups[index][0]
