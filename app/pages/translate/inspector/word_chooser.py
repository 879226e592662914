"""A choice of one word on an axis of the attention, which stays with that word as the text or the filters change."""

from collections.abc import Sequence

from PySide6.QtWidgets import QComboBox

from app.widgets.parts import explained
from engine.inspection.heads import counterpart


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
