import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from app.cli.console import json_line, tell
from app.places import known_runs
from engine.system.errors import RunError, SettingError

if TYPE_CHECKING:
    from engine.runs.comparison import RunResult
    from engine.runs.run import Run

_TITLES = "run", "state", "step", "BLEU", "loss", "set", "disk", "differs in"


def runs(
    folders: Annotated[
        list[Path] | None, Argument(metavar="[RUN]...", help="[default: those that the Train page lists]")
    ] = None,
    stop: Annotated[bool, Option("--stop", help="Stop those that train, and take the rest off the queue.")] = False,
    cancel: Annotated[bool, Option("--cancel", help="Only take those that wait off the queue.")] = False,
    disk: Annotated[bool, Option("--disk", help="Show what can be freed, and what would be lost.")] = False,
    parts: Annotated[
        list[str] | None, Option("--free", metavar="PART", help="Delete snapshots, checkpoints or resume, for good.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="One JSON object a run, with every setting.")] = False,
) -> None:
    """List runs by their best validation BLEU, with the settings in which they differ."""
    from app.cli import watching
    from engine.runs.monitor import polled
    from engine.runs.run import Run

    if parts and not folders:
        raise SettingError("--free deletes for good, so name the runs.")
    chosen = list(map(Run, folders)) if folders else _listed()
    for run in chosen:
        run.read_config()
    if not chosen:
        tell("There are no runs yet. Try: beamscope train -o runs/demo --preset demo")
    elif stop or cancel:
        watching.stop([run for run in chosen if stop or polled(run).state == "queued"])
    elif parts:
        _free(chosen, parts)
    elif disk:
        _print_disk(chosen)
    else:
        print_results(chosen, as_json)


def _listed() -> list["Run"]:
    """One that is damaged doesn't keep the others from being seen or stopped."""
    from engine.runs.run import Run

    sound = []
    for run in map(Run, known_runs()):
        try:
            run.read_config()
            sound.append(run)
        except RunError as error:
            if run.config_file.exists():
                tell(f"Warning: {error}")
    return sound


def print_results(chosen: Sequence["Run"], as_json: bool = False) -> None:
    from engine.runs.comparison import bleu_methods, ranked, read_facts, why_incomparable
    from engine.runs.health import symptoms
    from engine.runs.monitor import polled

    results = ranked([(polled(run), read_facts(run)) for run in chosen])
    if as_json:
        print("\n".join(json_line(result.to_json()) for result in results))
    else:
        rows = [_TITLES, *map(_row, results)]
        widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
        for row in rows:
            print("  ".join(map(str.ljust, row, widths)).rstrip())
        for line in bleu_methods(results):
            tell(line)
    if doubt := why_incomparable([result.facts for result in results]):
        tell(f"Warning: {doubt}")
    for monitor in (result.monitor for result in results):
        for text in filter(None, (monitor.problem, *symptoms(monitor).values())):
            tell(f"Warning about {monitor.run.name}: {text}")


def _row(result: "RunResult") -> tuple[str, ...]:
    from engine.text.wording import bytes_in_words

    monitor = result.monitor
    best = monitor.best
    return (
        monitor.run.name,
        monitor.state,
        f"{monitor.step:,}",
        f"{best.bleu:.1f}" if best else "",
        f"{best.loss:.3f}" if best else "",
        result.validation_set,
        bytes_in_words(result.facts.size),
        shlex.join(f"{key}={value}" for key, value in result.differing.items()),
    )


def _print_disk(chosen: Sequence["Run"]) -> None:
    from engine.runs.disk import KEPT, bytes_on_disk, spare_parts
    from engine.text.wording import bytes_in_words

    for run in chosen:
        print(f"{run.name} takes {bytes_in_words(bytes_on_disk(run.folder))}.")
        for part in spare_parts(run):
            print(f"  --free {part.name}: {bytes_in_words(part.size)}. {part.title}. {part.loss}")
    print(KEPT)


def _free(chosen: Sequence["Run"], names: list[str]) -> None:
    from engine.runs.disk import free
    from engine.text.wording import bytes_in_words

    for run in chosen:
        for part in free(run, names):
            print(f"{run.name}: freed {bytes_in_words(part.size)}. {part.title}.")
