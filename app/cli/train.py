import json
import os
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from app.cli import options
from app.cli.console import progress_bar, tell
from app.cli.corpus import Clean
from app.cli.runs import print_results
from app.places import corpora_folder, forget_run, known_runs, remember_run
from engine.system.errors import InputError, RunError, SettingError

if TYPE_CHECKING:
    from engine.corpora.spec import CorpusSpec
    from engine.runs.run import Run, RunConfig


def train(
    *,
    output: Annotated[Path | None, Option("-o", "--output", metavar="RUN", help="The new run folder.")] = None,
    corpus: Annotated[
        list[Path] | None,
        Option("--corpus", metavar="FILE", help="A table or TMX file; or twice, two aligned files."),
    ] = None,
    valid: Annotated[
        list[Path] | None,
        Option("--valid", metavar="FILE", help="Validation pairs. [default: split off the corpus]"),
    ] = None,
    preset: Annotated[
        str | None,
        Option(
            "--preset",
            metavar="NAME",
            help="See `beamscope settings`. [default: tiny; with --from, finetune or lora]",
        ),
    ] = None,
    config: Annotated[Path | None, Option("--config", metavar="TOML", help="Settings over the preset's.")] = None,
    assignments: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="One setting.")] = None,
    steps: Annotated[int | None, Option("--steps", metavar="N", help="Stop after N updates.")] = None,
    epochs: Annotated[float | None, Option("--epochs", metavar="N", help="Stop after N passes.")] = None,
    minutes: Annotated[float | None, Option("--minutes", metavar="N", help="Stop after N minutes.")] = None,
    seed: Annotated[int | None, Option("--seed", metavar="N", help="The random seed.")] = None,
    base: Annotated[str | None, Option("--from", metavar="MODEL", help="Fine-tune this model.")] = None,
    resume: Annotated[
        Path | None, Option("--resume", metavar="RUN", help="Go on with a run; a new limit extends it.")
    ] = None,
    like: Annotated[
        Path | None, Option("--like", metavar="RUN", help="Start from this run's corpus and settings, not a preset.")
    ] = None,
    vary: Annotated[
        str | None,
        Option("--vary", metavar="KEY=A,B,…", help="A run for each value, one after another, named RUN-KEY-VALUE."),
    ] = None,
    queue: Annotated[
        bool, Option("--queue", help="Train in the background, after the runs that train or wait now.")
    ] = False,
    clean: Clean = False,
    samples: Annotated[
        list[str] | None, Option("--sample", metavar="TEXT", help="A sentence to translate at each checkpoint.")
    ] = None,
    reading: options.Reading,
    device: options.Device = "auto",
    threads: options.Threads = None,
    precision: Annotated[
        str | None, Option("--precision", metavar="NAME", help="auto, float32, bfloat16 or float16.")
    ] = None,
) -> None:
    """Train a model. Ctrl+C stops it at a checkpoint, from which --resume goes on."""
    from engine.corpora.toy_language import TOY_PRESETS
    from engine.runs.run import Run, RunConfig
    from engine.training.presets import make_settings, parse_assignments, read_settings_file

    limits = _given(steps=steps, epochs=epochs, minutes=minutes)
    if (vary or queue) and os.environ.get("WORLD_SIZE", "1") != "1":
        raise SettingError("A queue starts one process for each run, so --vary and --queue don't go with torchrun.")
    if resume:
        fixed = _given(
            output=output,
            corpus=corpus,
            valid=valid,
            preset=preset,
            config=config,
            set=assignments,
            seed=seed,
            precision=precision,
            columns=reading.columns,
            languages=reading.languages,
            header=reading.header,
            quotes=reading.quotes,
            like=like,
            vary=vary,
            clean=clean or None,
        )
        if fixed or base:
            flag = next(iter(fixed), "from")
            raise SettingError(f"A resumed run keeps its corpus and settings, so --{flag} can't be used.")
        runs = [Run(resume)]
        _make_ready_to_resume(runs[0], limits, device, threads)
    elif output and (corpus or like or preset in TOY_PRESETS):
        if like and preset:
            raise SettingError("--like takes the place of a preset. Leave out one of --like and --preset.")
        old = Run(like).read_config() if like else None
        settings = make_settings(
            old.settings if old else preset or _usual_preset(base),
            read_settings_file(config) if config else {},
            parse_assignments(assignments or []),
            limits | _given(seed=seed, precision=precision),
        )
        given = reading.spec(corpus or [])
        spec, valid_spec = _corpora(given, valid, old, preset or "")
        wanted = RunConfig(
            corpus=spec,
            valid=valid_spec,
            base_model=base or (old.base_model if old else None),
            settings=settings,
            device=device,
            threads=threads,
            clean=clean or bool(old and old.clean),
        )
        runs = _create(output, wanted, vary)
    else:
        raise SettingError("Give -o RUN and --corpus FILE for a new run, or --resume RUN.")
    for run in runs if _is_leader() else ():
        remember_run(run.folder)
        if samples:
            run.add_samples(samples)
    if queue or vary:
        _train_in_queue(runs, in_background=queue)
        return
    if not (resume or preset or like or base) and _is_leader():
        _propose_preset(device)
    _train_here(runs[0], is_new=not resume)


def _propose_preset(device: str) -> None:
    from engine.system.hardware import choose_device

    if choose_device(device).type == "cuda":
        tell("The default preset is made for a CPU. On this card, --preset gpu should learn more, and sooner.")


def _is_leader() -> bool:
    """torchrun starts several of these processes, and only the first writes."""
    return os.environ.get("RANK", "0") == "0"


def _usual_preset(base: str | None) -> str:
    from engine.training.create import fine_tuning_preset

    with progress_bar(_is_leader()) as progress:
        return fine_tuning_preset(base, progress) if base else "tiny"


def _given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _corpora(
    given: "CorpusSpec", valid: list[Path] | None, old: "RunConfig | None", preset: str
) -> tuple["CorpusSpec", "CorpusSpec | None"]:
    """For training and for validation. With no files given, they are the old run's, or else the preset's toy corpus."""
    from engine.corpora.toy_language import write_toy_corpus

    corpus, inherited = given, None
    if not given.files:
        corpus, inherited = (old.corpus, old.valid) if old else (write_toy_corpus(corpora_folder(), preset), None)
        corpus = corpus.model_copy(update=given.given_options())
    return corpus, corpus.model_copy(update={"files": tuple(valid)}) if valid else inherited


def _create(output: Path, config: "RunConfig", vary: str | None) -> list["Run"]:
    from engine.runs.run import Run
    from engine.training.create import create_runs
    from engine.training.presets import parse_assignments
    from engine.training.run_queue import variations

    if not _is_leader():
        return [Run(output)]
    planned = {output: config}
    if vary:
        ((key, values),) = parse_assignments([vary]).items()
        planned = variations(Run(output).folder, config, key, values)
    with progress_bar() as progress:
        return create_runs(planned, progress)


def _make_ready_to_resume(run: "Run", limits: dict[str, float], device: str, threads: int | None) -> None:
    from engine.runs.monitor import polled
    from engine.training.create import extend_run
    from engine.training.schedule import is_past, plan_extension

    run.require_resumable()
    if not _is_leader():
        return
    settings = run.read_config().settings
    monitor = polled(run)
    point = monitor.trained
    if limits and point and monitor.state == "finished" and is_past(settings, point, limits):
        limits = {}  # its settings go on saying how it was trained
    if limits or threads or device != "auto":
        extend_run(run, limits, device, threads)
    if not run.is_alive():
        run.stop_file.unlink(missing_ok=True)  # a trainer that was killed while stopping leaves it
    if limits and point and not is_past(settings, point, limits):
        tell(plan_extension(settings, point, limits).describe())
    elif monitor.state == "finished":
        tell(f"The run has reached its limit, at step {monitor.step:,}. A higher --steps extends it.")


def _train_here(run: "Run", is_new: bool) -> None:
    from app.cli.watching import train_here

    try:
        train_here(run, _is_leader())
    except RunError as error:
        # Some settings prove wrong only once the corpus is read. The empty run goes, to free its name for a new try.
        if _is_leader() and is_new and isinstance(error.__cause__, SettingError | InputError) and not run.history():
            shutil.rmtree(run.folder, ignore_errors=True)
            forget_run(run.folder)
        raise


def _train_in_queue(runs: list["Run"], in_background: bool) -> None:
    from app.cli.watching import watch_queue
    from engine.runs.monitor import polled
    from engine.runs.run import Run
    from engine.training.run_queue import enqueue

    enqueue(runs, after=map(Run, known_runs()) if in_background else ())
    if in_background:
        print("\n".join(str(run.folder) for run in runs))
        tell("Queued. `beamscope runs` shows how they go, and `beamscope runs --stop RUN` stops one.")
        return
    watch_queue(runs)
    print_results(runs)
    if failed := [run.name for run in runs if polled(run).problem]:
        raise RunError(f"{len(failed)} of {len(runs)} runs failed: {', '.join(failed)}.")


def settings(
    preset: Annotated[str | None, Argument(help="A preset, or a run. [default: list the presets, then base]")] = None,
) -> None:
    """Print a preset's or a run's training settings, with their meanings, as TOML for `train --config`."""
    from engine.runs.run import Run
    from engine.runs.settings import Settings
    from engine.training.presets import make_settings, preset_names, preset_summary

    if preset and preset not in preset_names() and Run(preset).config_file.is_file():
        values = Run(preset).read_config().settings.model_dump()
    else:
        values = make_settings(preset or "base").model_dump()
        for name in [preset] if preset else preset_names():
            print(f"# {name}: {preset_summary(name)}")
    for key, value in values.items():
        print(f"\n# {Settings.model_fields[key].description}")
        print(f"{key} = {json.dumps('none' if value is None else value)}")
