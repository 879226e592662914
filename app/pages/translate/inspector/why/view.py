"""What the Why tab's views share: asking in the background, and saying why there is no answer yet."""

from typing import Any, Generic

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtWidgets import QWidget

from app.drawings.text_flow import TallView
from app.state.bridge import Task
from app.state.model import ModelState
from app.widgets.notices import in_window_terms
from engine.inspection.why.answers import (
    Found,
)
from engine.service.requests import (
    Choice,
    Inspect,
)
from engine.service.worker import Priority, Request, Result
from engine.system.errors import Failure

_KEEP_THE_OLD_MS = 300  # so that a quick answer replaces the last one without a flicker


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

    def why_empty(self, button: str) -> str:
        """Empty if nothing was asked. `button` is the one that asks again."""
        if self._wanted is None:
            return ""
        return "Working…" if self.task.busy else self._failure or f"Cancelled. Press {button} above to start again."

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
        self._failure = in_window_terms(failure.message)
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
    """A subclass says what to `ask` for the choice, and how to `draw` its answers."""

    name: str  # of its button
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
        is_answered = any(each.is_current for each in self.answers)
        if (choice, why_none) != (self.choice, self._why_no_choice) or not is_answered:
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
        return answer.why_empty(self.name.capitalize()) or self._why_no_choice

    def _redraw(self) -> None:
        self.draw()
        self.drawn.emit()
