import platform
import queue
import threading
from collections import Counter
from dataclasses import dataclass

import psutil
import pytest

from engine.service.worker import Abandoned, Done, Failed, IOJob, Job, Priority, Request, Worker
from engine.system.errors import InputError

PATIENCE = 60  # only so that a deadlock fails


@dataclass
class Compute(Request):
    """Like an I/O job, a function of `Progress`, but it runs on the models' thread."""

    work: object


class Harness:
    def __init__(self):
        self._endings = queue.SimpleQueue()
        self.worker = Worker(lambda job: job.request.work(job.progress))

    def submit(self, work, priority=Priority.NOW, kind=Compute):
        job = Job(kind(work), self._note, priority)
        self.worker.submit(job)
        return job

    def endings(self, count):
        """Each with its job."""
        return [self._endings.get(timeout=PATIENCE) for _ in range(count)]

    def reports(self, count):
        return [report for _, report in self.endings(count)]

    def hold(self, priority=Priority.NOW, kind=Compute, checks=True, lock=None):
        """Starts a job that runs, holding `lock`, until the returned event is set."""
        started = threading.Event()
        release = threading.Event()

        def run(progress):
            with lock or threading.Lock():
                started.set()
                while not release.wait(0.001):
                    if checks:
                        progress("Holding", 0, 0)
            return "held"

        job = self.submit(run, priority, kind)
        assert started.wait(PATIENCE)
        return job, release

    def close(self):
        assert self.worker.close(PATIENCE)
        assert self._endings.empty()

    def _note(self, job, report):
        if isinstance(report, Done | Failed | Abandoned):
            self._endings.put((job, report))


@pytest.fixture
def harness():
    harness = Harness()
    yield harness
    harness.close()


def test_a_cancelled_job_gives_no_result_whether_it_waits_or_runs(harness):
    running, release = harness.hold(checks=False)
    waiting = harness.submit(lambda _: "stale")
    newest = harness.submit(lambda _: "fresh")
    harness.worker.cancel(running)
    harness.worker.cancel(waiting)
    release.set()
    assert harness.endings(3) == [(waiting, Abandoned()), (running, Abandoned()), (newest, Done("fresh"))]


@pytest.mark.parametrize("kind", [Compute, IOJob])
def test_a_running_job_stops_at_its_next_report(harness, kind):
    running, _ = harness.hold(kind=kind)
    harness.worker.cancel(running)
    assert harness.endings(1) == [(running, Abandoned())]


def test_a_job_waits_its_turn(harness):
    _, release = harness.hold()
    harness.submit(lambda _: "second")
    release.set()
    assert harness.reports(2) == [Done("held"), Done("second")]


def test_a_background_job_yields_to_typing(harness):
    _, release = harness.hold(priority=Priority.BACKGROUND)
    harness.submit(lambda _: "later", priority=Priority.BACKGROUND)
    harness.submit(lambda _: "typed")
    assert harness.reports(1) == [Done("typed")]
    release.set()
    assert harness.reports(2) == [Done("held"), Done("later")]


def test_the_rows_in_sight_come_after_typing_and_before_the_background(harness):
    _, release_background = harness.hold(priority=Priority.BACKGROUND)
    _, release_rows = harness.hold(priority=Priority.SOON)
    harness.submit(lambda _: "more rows", priority=Priority.SOON)
    harness.submit(lambda _: "typed")
    assert harness.reports(1) == [Done("typed")]
    release_rows.set()
    assert harness.reports(2) == [Done("held"), Done("more rows")]
    release_background.set()
    assert harness.reports(1) == [Done("held")]


@pytest.mark.parametrize("holder", [Compute, IOJob])
def test_an_io_job_that_waits_for_another_jobs_lock_holds_nothing_up(harness, holder):
    lock = threading.Lock()
    waits = threading.Event()

    def wait_for_lock(progress):
        waits.set()
        with lock:
            return "waited"

    _, release = harness.hold(priority=Priority.BACKGROUND, kind=holder, lock=lock)
    harness.submit(wait_for_lock, kind=IOJob)
    assert waits.wait(PATIENCE)
    for kind in (Compute, IOJob):
        harness.submit(lambda _: "meanwhile", kind=kind)
        assert harness.reports(1) == [Done("meanwhile")]
    release.set()
    assert set(harness.reports(2)) == {Done("held"), Done("waited")}


class Panic(BaseException):
    """What a library written in Rust raises."""


@pytest.mark.parametrize("error", [InputError("Bad file."), KeyError("Bad file."), Panic("Bad file.")])
def test_the_worker_outlives_a_failure(harness, error):
    def fail(_):
        raise error

    harness.submit(fail)
    harness.submit(lambda _: "fine")
    failed, done = harness.reports(2)
    assert "Bad file." in failed.failure.message
    assert done == Done("fine")


def test_each_job_ends_exactly_once(harness):
    def work(progress):
        for step in range(20):
            progress("Working", step, 20)

    jobs = []
    for turn in range(600):
        jobs.append(harness.submit(work, priority=Priority(turn % 3), kind=IOJob if turn % 7 == 0 else Compute))
        if turn % 2:
            harness.worker.cancel(jobs[turn // 2])
    assert harness.worker.close(PATIENCE)
    jobs.append(harness.submit(work))
    assert Counter(job for job, _ in harness.endings(601)) == Counter(jobs)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="tunes glibc's allocator")
def test_what_a_job_has_freed_goes_back_to_the_system_once_the_worker_is_idle(monkeypatch, qtbot):
    def resident():
        return psutil.Process().memory_info().rss >> 20

    def leave_holes(progress):
        blocks = [b"x" * 100_000 for _ in range(2000)]
        kept = blocks[::50]
        del blocks
        return resident(), kept

    monkeypatch.setattr("engine.service.worker._IDLE_SECONDS", 0.05)
    harness = Harness()
    harness.submit(leave_holes)
    (report,) = harness.reports(1)
    qtbot.waitUntil(lambda: resident() < report.result[0] - 150, timeout=1000 * PATIENCE)
    assert harness.worker.close(PATIENCE)
