"""The commands that make a model folder of others: `average` and `export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from app.cli import options
from app.cli.console import progress_bar, tell
from engine.system.errors import SettingError


def average(
    models: Annotated[list[str], Argument(metavar="RUN | CHECKPOINT...", help="A run, or the models to average.")],
    output: Annotated[Path, Option("-o", "--output", metavar="MODEL", help="The new model folder.")],
    last: Annotated[
        int | None, Option("--last", metavar="N", min=1, help="How many of a run's checkpoints. [default: 5]")
    ] = None,
    half: Annotated[bool, Option("--half", help="Store float16 weights, at half the size.")] = False,
) -> None:
    """Average the weights of a run's last checkpoints, or of the given ones."""
    from engine.runs.run import AVERAGED, Run
    from engine.store.locate import held

    chosen: list[str] | list[Path] = models
    run = Run(models[0])
    with held(*models):
        if len(models) == 1 and run.config_file.is_file():
            wanted = last or AVERAGED
            chosen = run.last_checkpoints(wanted)
            if len(chosen) < wanted:
                tell(f"Warning: the run keeps only its last {len(chosen)}, so those are averaged.")
        elif last is not None:
            raise SettingError(f"--last goes with one run folder, and {' '.join(models)} is not one.")
        from engine.store.average import average as write_average

        with progress_bar() as progress:
            print(write_average(chosen, output, half=half, progress=progress))


def export(
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="The new folder.")],
    model: options.Model = options.STARTER,
) -> None:
    """Write a Transformer as a Hugging Face Marian folder, for transformers and CTranslate2."""
    from engine.store.export import export as write_marian

    print(write_marian(model, output))
