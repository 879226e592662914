"""What an encoder would put in the place of each mask that was typed."""

from app.state.inspection import InspectionState
from app.state.model import ModelState
from app.widgets.tables import Column, Table
from engine.inspection.masks import Mask

_GUESSES = 8
_ROWS = 2
_WORDS_BEFORE = 2
_COLUMNS = (Column("Mask"), *(Column(f"Guess {rank}", stretches=True) for rank in range(1, _GUESSES + 1)))


class Masks(Table):
    """It stands there for as long as an encoder is open, so that the editors keep their size while someone types."""

    def __init__(self, model: ModelState, inspection: InspectionState) -> None:
        super().__init__(
            "The likeliest words for each mask. Pick a row, and Inside shows where that mask looks.", _COLUMNS
        )
        self._model = model
        self._inspection = inspection
        self._masks: tuple[Mask, ...] = ()
        self.horizontalHeader().hide()
        self.setFixedHeight(_ROWS * self.verticalHeader().defaultSectionSize() + 6)
        self.picked.connect(self._look_from)
        model.changed.connect(self._show)
        inspection.attention_changed.connect(self._show)
        self.hide()

    def _show(self) -> None:
        model = self._model.current
        attention = self._inspection.attention
        self.setVisible(not self._model.translates)
        self._masks = attention.masks if attention else ()
        self.set_rows([_row(attention.source.text, mask) for mask in self._masks] if attention else [])
        if model and model.mask:
            self.placeholder = f"Type {model.mask} in the place of a word to see what the model would put there."
        else:
            self.placeholder = "This model was saved without the layer that predicts words, so it fills no mask."

    def _look_from(self, row: int) -> None:
        self._inspection.set_view(token=self._masks[row].position)


def _row(text: str, mask: Mask) -> tuple[str, ...]:
    words = text[: mask.span[1]].split()
    place = "… " * (len(words) > _WORDS_BEFORE + 1) + " ".join(words[-_WORDS_BEFORE - 1 :])
    guesses = [f"{guess.text}  {guess.probability:.1%}" for guess in mask.guesses]
    return place, *(guesses + [""] * _GUESSES)[:_GUESSES]
