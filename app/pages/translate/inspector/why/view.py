"""What the Why tab's views share."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from app.drawings.figures import Figure
from app.drawings.head_drawing import Cell
from app.drawings.head_view import HeadView
from app.drawings.why.matrices import Matrix
from app.drawings.why.tall_view import LEAST_HEIGHT, TallView
from app.pages.translate.inspector.why.answer import Answer, Awaited
from app.state.model import ModelState
from app.widgets.parts import row
from engine.models.config import Kind
from engine.service.job import Result
from engine.service.requests import Choice

_MOST_KINDS = 3


class Export(NamedTuple):
    figure: Figure
    save_arrays: Callable[[Path], None] | None


class View(QWidget):
    picked = Signal(int)  # a target token's position
    stepped = Signal(int)  # so many words on
    drawn = Signal()

    def __init__(self, model: ModelState) -> None:
        super().__init__()
        self._model = model
        self.answers: list[Awaited] = []
        self.choice: Choice | None = None
        self._why_no_choice = ""

    def show_choice(self, choice: Choice | None, why_none: str) -> None:
        if (choice, why_none) != (self.choice, self._why_no_choice) or not any(
            each.is_current for each in self.answers
        ):
            self.choice = choice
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

    def export(self) -> Export | None:
        """Of what is shown, with drawings of its own: painting a figure lays a drawing out anew."""
        raise NotImplementedError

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

    def choose(self, kind: Kind | None, cell: Cell = (None, None)) -> None:
        for own, view in zip(self._kinds, self.views, strict=False):
            view.choose(cell if own == kind else (None, None))

    def _report(self, place: int, cell: Cell) -> None:
        if None not in cell:
            self.clicked.emit(self._kinds[place], *cell)
