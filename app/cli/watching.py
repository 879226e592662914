"""Telling how runs go in a terminal, and stopping them on Ctrl+C."""

import shlex
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import PurePath

from app.cli.console import progress_bar, tell
from engine.runs import events
from engine.runs.health import symptoms
from engine.runs.monitor import RunMonitor, polled
from engine.runs.run import Run, perplexity_in_words
from engine.system.progress import Progress

_POLL_SECONDS = 0.5
_HEALTH_SECONDS = 2


def train_here(run: Run, is_leader: bool) -> None:
    from engine.system.threads import tune_training_process
    from engine.training.process import train_run

    tune_training_process()
    with (
        _on_signals(partial(_stop_here, run, is_leader)),
        progress_bar(is_leader) as progress,
        _telling_symptoms(run, is_leader),
    ):
        finished = train_run(run, partial(_show, progress))
    if not is_leader:
        return
    if finished:
        print(run.best_checkpoint().folder)
    else:
        tell(f"Stopped. To go on, pass --resume {shell_quoted(run.folder, sys.platform)}")


def watch_queue(runs: Sequence[Run]) -> None:
    """Until the last has ended."""
    with _on_signals(partial(stop, runs)), progress_bar() as progress:
        for number, run in enumerate(runs, 1):
            tell(f"Run {number} of {len(runs)}: {run.name}")
            with _telling_symptoms(run):
                _watch(run, progress)


def stop(runs: Sequence[Run]) -> None:
    pending = [run for run in runs if polled(run).is_pending]
    if not pending:
        tell("There is nothing to stop.")
    for run in pending:
        run.request_stop()
    for monitor in map(polled, pending):
        outcome = f"is stopping: waiting for {monitor.waiting_for}" if monitor.waiting_for else "is stopped"
        tell(f"{monitor.run.name} {outcome}.")


def _stop_here(run: Run, is_leader: bool) -> None:
    run.request_stop()
    if is_leader and (awaited := polled(run).waiting_for):
        tell(f"Stopping: waiting for {awaited}. A second Ctrl+C loses the steps since the last checkpoint.")


def _watch(run: Run, progress: Progress) -> None:
    monitor = RunMonitor(run)
    tail = events.EventTail(run.events_file)
    while True:
        monitor.poll()
        for event in tail.read():
            _show(progress, event)
        if not monitor.is_pending:
            break
        time.sleep(_POLL_SECONDS)
    if monitor.problem:
        tell(f"{run.name} {monitor.state}. {monitor.problem}")


@contextmanager
def _telling_symptoms(run: Run, wanted: bool = True) -> Iterator[None]:
    """Each kind once. A thread watches, since a trainer that hangs can't say so."""
    monitor = polled(run)
    told = dict(monitor.warned)  # to an earlier trainer
    has_ended = threading.Event()

    def look() -> None:
        monitor.poll()
        for kind, text in symptoms(monitor).items() if wanted else ():
            is_new = kind not in told or (kind in monitor.warned and told[kind] != text)
            if is_new and not (kind == "setback" and monitor.is_pending):
                told[kind] = text
                tell(f"Warning: {text}")

    def watch() -> None:
        while not has_ended.wait(_HEALTH_SECONDS):
            look()

    watcher = threading.Thread(target=watch, name="health", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        has_ended.set()
        watcher.join()
    look()


@contextmanager
def _on_signals(action: Callable[[], None]) -> Iterator[None]:
    def handle(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # a second one ends it at once
        with suppress(RuntimeError):  # Python refuses to print if the signal came in the middle of a print
            action()

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _show(progress: Progress, event: events.Event) -> None:
    match event:
        case events.Preparing():
            progress(event.activity, event.done, event.total)
        case events.CorpusPrepared():
            tell("\n".join(event.describe(examples=True)))
        case events.Started():
            tell(f"Training {event.parameters:,} parameters on {event.device}, in {event.precision}.")
        case events.Trained():
            activity = f"step {event.step:,}, loss {event.loss:.3f}, {event.tokens_per_second:,} tokens/s"
            progress(activity, event.progress, 1)
        case events.Scored():
            perplexity = perplexity_in_words(event.perplexity)
            bleu = f"BLEU {event.bleu:.1f}" + (f" ({event.bleu_method})" if event.bleu_method else "")
            tell(f"Step {event.step:,}: valid loss {event.loss:.3f}, perplexity {perplexity}, {bleu}")
            for sample in event.samples:
                if not sample.reference:  # one of the user's own
                    tell(f"  {sample.source} → {sample.translation}")


def shell_quoted(folder: PurePath, platform: str) -> str:
    """As it must be typed into that system's shell."""
    if platform == "win32":
        # cmd.exe takes single quotes for part of the name. It and PowerShell both know double quotes,
        # which no Windows name can hold.
        return f'"{folder}"'
    return shlex.quote(str(folder))
