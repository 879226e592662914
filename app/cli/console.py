"""A command's input and output. Progress and warnings go to standard error."""

import json
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from app.exits import as_flags
from engine.system.progress import Progress, quietly

# JSON allows these as they are, but many readers end a line at them.
_LINE_ESCAPES = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def json_line(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).translate(_LINE_ESCAPES)


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Python's warnings, without their file and line."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {message}")
        yield


def tell(message: str) -> None:
    print(as_flags(message), file=sys.stderr)


@contextmanager
def progress_bar(wanted: bool = True) -> Iterator[Progress]:
    """A bar that disappears when done. Logs and pipes get none."""
    if not wanted or not sys.stderr.isatty():
        yield quietly
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)
        yield lambda activity, done, total: bar.update(task, description=activity, completed=done, total=total or None)


def input_lines(path: Path | None, encoding: str, unwrap: bool = False) -> tuple[Iterator[str], int]:
    """The lines of a file or of standard input, and their number (0 if unknown). A bad file fails here."""
    from engine.files.streams import STANDARD, is_pipe
    from engine.files.text_files import read_lines
    from engine.text.wrapping import unwrap_lines

    def read(source: Path) -> Iterator[str]:
        lines = read_lines(source, encoding)
        return unwrap_lines(lines) if unwrap else lines

    path = path or STANDARD
    return read(path), 0 if is_pipe(path) else sum(1 for _ in read(path))


def as_they_arrive(lines: Iterator[str], path: Path | None) -> tuple[Iterator[str], Callable[[], int]]:
    """The `lines` of `path`, and how many of them to take next: of a pipe, no more than have come."""
    from engine.files.streams import STANDARD, Arrivals, is_pipe
    from engine.translation.translator import LINES_AT_ONCE

    if not is_pipe(path or STANDARD):
        return lines, lambda: LINES_AT_ONCE
    arrivals = Arrivals(lines, LINES_AT_ONCE)
    return iter(arrivals), arrivals.ready


def print_result(text: str, *outputs: Path | None) -> None:
    """To standard error, if one of the command's `outputs` has taken standard output."""
    from engine.files.streams import is_standard_output

    print(text, file=sys.stderr if any(map(is_standard_output, outputs)) else sys.stdout)


def watched(lines: Iterable[str], expected: str) -> Iterator[str]:
    """The same lines. It warns once, when it has seen enough of them or all."""
    from engine.text.identifying import SAMPLE_CHARACTERS, other_language, source_warning

    rest = iter(lines)
    sample = ""
    for line in rest:
        yield line
        sample += f"{line}\n"
        if len(sample) >= SAMPLE_CHARACTERS:
            break
    if found := other_language(sample, expected):
        tell(f"Warning: {source_warning(found, expected)} See --from and --model.")
    yield from rest
