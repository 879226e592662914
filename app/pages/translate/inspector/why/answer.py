"""A task, with the answer that a view should show."""

from typing import Generic, Protocol

from PySide6.QtCore import QObject, QTimer, Signal

from app.state.bridge import BaseTask, Task
from app.state.model import ModelState
from engine.service.job import Priority, Request, Result
from engine.system.errors import Failure

_KEEP_THE_OLD_MS = 300  # so that a quick answer replaces the last one without a flicker


class Awaited(Protocol):
    """An answer, whatever its result."""

    @property
    def task(self) -> BaseTask: ...

    @property
    def is_current(self) -> bool: ...

    def pause(self) -> None: ...


class Answer(QObject, Generic[Result]):
    changed = Signal()

    def __init__(self, model: ModelState, parent: QObject) -> None:
        super().__init__(parent)
        self.task = Task[Result](model.bridge)
        self.result: Result | None = None
        self._wanted: Request[Result] | None = None
        self._answered: Request[Result] | None = None
        self._failure = ""
        self._expiry = QTimer(self, singleShot=True, interval=_KEEP_THE_OLD_MS)
        self._expiry.timeout.connect(self._drop)
        self.task.on_done(self._take)
        self.task.on_failed(self._note_failure)
        self.task.busy_changed.connect(self._follow)
        model.replaced.connect(self._forget)

    @property
    def is_current(self) -> bool:
        return self.result is not None and self._answered == self._wanted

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
            self._drop()
        elif request == self._answered:
            self._expiry.stop()
            self.task.cancel()
        else:
            self.task.priority = Priority.SOON if is_quick else Priority.BACKGROUND
            self._expiry.start()
            self.task.start(request)

    def pause(self) -> None:
        """Ends any work. The next `want` starts it again, unless it has been answered."""
        if not self.is_current:
            self.want(None)

    def _take(self, result: Result) -> None:
        self._expiry.stop()
        self.result = result
        self._answered = self._wanted
        self.changed.emit()

    def _note_failure(self, failure: Failure) -> None:
        self._failure = failure.message
        self._drop()

    def _follow(self, is_busy: bool) -> None:
        if self.result is None:
            self.changed.emit()

    def _forget(self, same_run: bool) -> None:
        self.want(None)

    def _drop(self) -> None:
        self._expiry.stop()
        self.result = None
        self._answered = None
        self.changed.emit()
