"""The one crossing between the window's thread and the worker's."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Generic

from PySide6.QtCore import QObject, Qt, Signal

from engine.service.worker import (
    Abandoned,
    Done,
    Failed,
    Job,
    PartlyDone,
    Priority,
    Progressed,
    Report,
    Request,
    Result,
    Worker,
)
from engine.system.errors import Failure
from engine.system.runtime import Runtime

if TYPE_CHECKING:
    from engine.service.handlers import Session


class Bridge(QObject):
    _posted = Signal(object)  # a function to call on the window's thread

    def __init__(self, runtime: Runtime, parent: QObject) -> None:
        super().__init__(parent)
        self.runtime = runtime
        self._session: Session | None = None
        self._closed = False
        self._posted.connect(self._call, Qt.ConnectionType.QueuedConnection)
        self.worker = Worker(self._ask_models)

    @property
    def busy(self) -> bool:
        return any(task.busy for task in self.findChildren(Task))

    def post(self, call: Callable[[], None]) -> None:
        """From any thread: have it called on the window's."""
        if not self._closed:
            self._posted.emit(call)

    def close(self, timeout: float) -> bool:
        """Returns whether the worker's threads ended in time."""
        self._closed = True
        return self.worker.close(timeout)

    def _call(self, call: Callable[[], None]) -> None:
        if not self._closed:
            call()

    def _ask_models(self, job: Job[Result]) -> Result:
        if self._session is None:
            job.progress("Starting the engine", 0, 0)
            from engine.service.handlers import Session  # torch is imported here, off the window's thread

            self._session = Session(self.runtime)
        return self._session.handle(job)


class Task(QObject, Generic[Result]):
    """Asks one request at a time: a new one cancels the last, which is never heard of again.

    Make one as `Task[Translated](bridge)`. A view says what it wants now with `ensure`, and keeps no record of its own.
    Qt's signals carry no types that mypy can see, so listeners connect through the `on_…` methods.
    """

    busy_changed = Signal(bool)
    _progressed = Signal(object)
    _failed = Signal(object)
    _done = Signal(object)
    _partly_done = Signal(object)

    def __init__(self, bridge: Bridge, priority: Priority = Priority.NOW) -> None:
        super().__init__(bridge)
        self._bridge = bridge
        self.priority = priority  # of the requests to come
        self._job: Job[Result] | None = None
        self.request: Request[Result] | None = None  # under way, or last answered
        self.result: Result | None = None  # of that request, once it has come

    @property
    def busy(self) -> bool:
        return self._job is not None

    def on_done(self, listener: Callable[[Result], object]) -> None:
        self._done.connect(listener)

    def on_partly_done(self, listener: Callable[[Result], object]) -> None:
        self._partly_done.connect(listener)

    def on_progress(self, listener: Callable[[Progressed], object]) -> None:
        self._progressed.connect(listener)

    def on_failed(self, listener: Callable[[Failure], object]) -> None:
        self._failed.connect(listener)

    def start(self, request: Request[Result]) -> None:
        self._cancel_job()
        self.request = request
        self.result = None
        self._job = Job(request, self._notify, self.priority)
        self._bridge.worker.submit(self._job)
        self.busy_changed.emit(True)

    def ensure(self, request: Request[Result]) -> bool:
        """Start it, unless it is the one under way or last answered. Returns whether it was started."""
        is_new = request != self.request
        if is_new:
            self.start(request)
        return is_new

    def cancel(self) -> None:
        self._cancel_job()
        self.request = self.result = None
        self._settle()

    def refuse(self, failure: Failure) -> None:
        """Fail at once, with no request."""
        self.cancel()
        self._failed.emit(failure)

    def _cancel_job(self) -> None:
        if self._job:
            self._bridge.worker.cancel(self._job)

    def _notify(self, job: Job[Result], report: Report[Result]) -> None:
        self._bridge.post(partial(self._receive, job, report))

    def _receive(self, job: Job[Result], report: Report[Result]) -> None:
        if job is not self._job:
            return
        match report:
            case Progressed():
                self._progressed.emit(report)
            case PartlyDone(result):
                self._partly_done.emit(result)
            case Done(result):
                self.result = result
                self._settle()
                self._done.emit(result)
            case Failed(failure):
                self._settle()
                self._failed.emit(failure)
            case Abandoned():
                self._settle()

    def _settle(self) -> None:
        self._job = None
        self.busy_changed.emit(False)
