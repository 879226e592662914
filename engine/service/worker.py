"""Jobs, their reports, and the threads that run them.

One thread owns the models, and runs their jobs in turn. A job there stops at each report of progress to serve those
of a higher priority, so typing stays quick. Those then run inside its progress callback, and must never wait for
anything that it may hold. So whatever can wait is an `IOJob`, which runs on a thread of its own: never inside
another job, and with no other job inside it.
"""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from typing import Generic, Protocol, TypeVar, TypeVarTuple

from engine.system.errors import Cancelled, Failure, failure_of
from engine.system.progress import Progress
from engine.system.runtime import release_freed_memory

_IDLE_SECONDS = 10  # longer than a pause in typing, since memory that was handed back must be faulted in again

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")
_SECONDS_BETWEEN_REPORTS = 0.1


class Priority(IntEnum):
    """A job gives way, as it goes, to those of a higher priority."""

    BACKGROUND = 0  # long work, such as a file or a test set
    SOON = 1  # it is waited for, but must not hold up typing
    NOW = 2


class Request(Generic[Result]):
    """Something to ask of the worker. A subclass names the class of its result: `Load(Request[OpenModel])`."""


@dataclass(init=False)
class IOJob(Request[Result]):
    """Work that needs no model and may wait for a disk, the network or a lock. It gets a thread of its own."""

    function: Callable[..., Result]
    arguments: tuple[object, ...]  # kept apart, so that two jobs that ask the same are equal

    def __init__(self, function: Callable[[*Arguments, Progress], Result], *arguments: *Arguments) -> None:
        self.function = function
        self.arguments = arguments

    def work(self, progress: Progress) -> Result:
        return self.function(*self.arguments, progress)


@dataclass(frozen=True)
class Progressed:
    activity: str
    done: float
    total: float  # 0 if unknown


@dataclass(frozen=True)
class PartlyDone(Generic[Result]):
    result: Result


@dataclass(frozen=True)
class Done(Generic[Result]):
    result: Result


@dataclass(frozen=True)
class Failed:
    failure: Failure


@dataclass(frozen=True)
class Abandoned:
    """The job was cancelled."""


# A job's last report is always exactly one of Done, Failed and Abandoned.
Report = Progressed | PartlyDone[Result] | Done[Result] | Failed | Abandoned


class Handler(Protocol):
    def __call__(self, job: "Job[Result]", /) -> Result: ...


class BaseJob(ABC):
    """What the worker needs of a job, whatever its result."""

    def __init__(self, is_io: bool, priority: Priority) -> None:
        self.is_io = is_io
        self.priority = priority
        self.cancelled = False
        self.give_way: Callable[[], None] | None = None  # the worker sets it, to serve others in the middle of this one

    @abstractmethod
    def run(self, handle: Handler) -> None:
        """Does the work, and sends the last report."""

    @abstractmethod
    def abandon(self) -> None:
        """Sends the last report of a job that will never run."""


class Job(BaseJob, Generic[Result]):
    """`notify` is called from any thread."""

    def __init__(
        self,
        request: Request[Result],
        notify: Callable[["Job[Result]", Report[Result]], None],
        priority: Priority = Priority.NOW,
    ) -> None:
        super().__init__(isinstance(request, IOJob), priority)
        self.request = request
        self._notify = notify
        self._reported_at = 0.0

    def progress(self, activity: str, done: float, total: float) -> None:
        """Also where a cancelled job ends, and where a job gives way to more urgent ones."""
        if self.give_way and not self.cancelled:
            self.give_way()
        if self.cancelled:
            raise Cancelled
        now = time.monotonic()
        if now - self._reported_at >= _SECONDS_BETWEEN_REPORTS:
            self._reported_at = now
            self._notify(self, Progressed(activity, done, total))

    def partly_done(self, result: Result) -> None:
        self._notify(self, PartlyDone(result))

    def run(self, handle: Handler) -> None:
        report: Report[Result]
        try:
            report = Done(self.request.work(self.progress) if isinstance(self.request, IOJob) else handle(self))
        except Cancelled:
            report = Abandoned()
        except BaseException as error:  # a panic in a Rust library is no `Exception`
            report = Failed(failure_of(error))
        self._notify(self, Abandoned() if self.cancelled else report)

    def abandon(self) -> None:
        self._notify(self, Abandoned())


class Worker:
    """`handle` answers every request but the I/O jobs, on the models' thread."""

    def __init__(self, handle: Handler) -> None:
        self._handle = handle
        self._changed = threading.Condition()
        self._waiting: list[BaseJob] = []
        self._running: list[BaseJob] = []
        self._closed = False
        # Daemons, so that a stalled download can't hold the program open.
        self._threads = [threading.Thread(target=self._serve, name="models", daemon=True)]
        self._threads[0].start()

    def submit(self, job: BaseJob) -> None:
        with self._changed:
            if self._closed:
                job.abandon()
            elif job.is_io:
                self._start_io(job)
            else:
                self._waiting.append(job)
                self._changed.notify()

    def cancel(self, job: BaseJob) -> None:
        """A running job ends at its next report of progress."""
        with self._changed:
            job.cancelled = True
            if job in self._waiting:
                self._waiting.remove(job)
                job.abandon()

    def close(self, timeout: float) -> bool:
        """Cancels everything. Returns whether every thread ended in time."""
        with self._changed:
            self._closed = True
            for job in [*self._waiting, *self._running]:
                self.cancel(job)
            self._changed.notify()
        deadline = time.monotonic() + timeout
        for thread in self._threads:
            thread.join(deadline - time.monotonic())
        return not any(thread.is_alive() for thread in self._threads)

    def _start_io(self, job: BaseJob) -> None:
        self._running.append(job)
        thread = threading.Thread(target=self._run, args=(job,), name="io", daemon=True)
        thread.start()
        self._threads = [each for each in [*self._threads, thread] if each.is_alive()]

    def _serve(self) -> None:
        while not self._closed:
            if not self._await_job(_IDLE_SECONDS):
                release_freed_memory()
                self._await_job()
            self._serve_above(-1)

    def _await_job(self, seconds: float | None = None) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: bool(self._waiting) or self._closed, seconds)

    def _serve_above(self, priority: int) -> None:
        while job := self._take_above(priority):
            job.give_way = partial(self._serve_above, job.priority)
            self._run(job)

    def _take_above(self, priority: int) -> BaseJob | None:
        """The most urgent, and of those the earliest."""
        with self._changed:
            urgent = (each for each in self._waiting if each.priority > priority)
            job = max(urgent, key=lambda each: each.priority, default=None)
            if job:
                self._waiting.remove(job)
                self._running.append(job)
            return job

    def _run(self, job: BaseJob) -> None:
        job.run(self._handle)
        with self._changed:
            self._running.remove(job)
