"""The command line. A command imports the engine when it runs, so `--help` needs neither torch nor Qt."""

import io
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from app.cli import (
    check,
    corpus,
    evaluate,
    inspection,
    models,
    options,
    runs,
    serve,
    study,
    train,
    translate,
)
from app.cli.console import plain_warnings
from app.cli.overwriting import guarded
from app.exits import plain_errors, tidy_ending
from engine.system import VERSION
from engine.system.runtime import Runtime, tune_process


def gui(
    model: options.Ensemble = None,
    run: Annotated[Path | None, typer.Option("--run", metavar="RUN", help="A run to show on the Train page.")] = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    precision: options.Precision = "auto",
) -> None:
    """Open the window."""
    runtime = Runtime(device, threads, precision)
    from app.shell.startup import run_window

    raise typer.Exit(run_window(runtime, tuple(model or ()), run))


cli = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    gui,
    translate.translate,
    check.check,
    inspection.attention,
    inspection.explain,
    inspection.align,
    inspection.fill,
    corpus.corpus,
    train.train,
    runs.runs,
    train.settings,
    models.average,
    evaluate.evaluate,
    study.study,
    models.export,
    serve.serve,
):
    cli.command(cls=evaluate.SeveralFiles if command is evaluate.evaluate else None)(
        guarded(options.with_groups(command))
    )


@cli.callback(invoke_without_command=True)
def beamscope(
    context: typer.Context,
    show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """A workbench for neural machine translation. With no command, it opens the window."""
    if show_version:
        print(f"beamscope {VERSION}")
        raise typer.Exit
    if context.invoked_subcommand != "train":  # which has settings of its own
        tune_process()
    if context.invoked_subcommand is None:
        gui()


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    with tidy_ending(), plain_errors(), plain_warnings():
        try:
            cli(prog_name="beamscope")
        except BrokenPipeError:  # the reader has left, as `head` does
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(1)
