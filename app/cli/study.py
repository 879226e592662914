import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Context, Option

from app.cli import options
from app.cli.console import print_result, progress_bar, tell
from app.cli.inspection import FIGURES, suffix_of
from app.cli.translator_options import TaskFlags, open_translator
from engine.system.errors import SettingError

if TYPE_CHECKING:
    from engine.runs.run import Run
    from engine.studies.findings import Findings

_SENTENCES_PRINTED = 10


def study(
    *,
    context: Context,
    kind: Annotated[Literal["contrast", "heads", "pattern", "patch", "bleu", "pruning"], Argument(metavar="KIND")],
    files: Annotated[
        list[Path] | None,
        Argument(metavar="[FILE]...", help="Sentences, a corpus, or contrastive pairs. [default: the example]"),
    ] = None,
    model: options.Model = options.STARTER,
    setup: options.Setup,
    pattern: Annotated[
        Literal["previous token", "next token", "diagonal", "end token", "entropy"],
        Option("--pattern", help="For a pattern."),
    ] = "previous token",
    by: Annotated[Literal["head", "token"], Option("--by", help="For a patch.")] = "head",
    prune: Annotated[
        Literal["cross", "encoder", "decoder"] | None,
        Option("--prune", help="For pruning: only this kind of attention. [default: all]"),
    ] = None,
    rank_on: Annotated[
        int, Option("--rank-on", min=1, metavar="N", help="For pruning: the rows that rank the heads, at most half.")
    ] = 16,
    heads_off: options.HeadsOff = None,
    rows: Annotated[int | None, Option("--rows", min=1, metavar="N", help="Only the first N.")] = None,
    checkpoints: Annotated[
        int | None, Option("--checkpoints", min=1, metavar="N", help="Repeat it at N checkpoints of the model's run.")
    ] = None,
    figure: Annotated[
        str | None,
        Option("--figure", metavar="NAME", help="Print the sentences behind this figure; over a run, also plot it."),
    ] = None,
    outputs: Annotated[
        list[Path] | None,
        Option("-o", "--output", metavar="FILE", help="The figures as .csv, or a picture: .png, .svg or .pdf."),
    ] = None,
    sentences: Annotated[
        Path | None, Option("--sentences", metavar="FILE", help="Every sentence's values, as CSV.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print every figure, the settings and the rows left out.")] = False,
    layout: options.FigureLayout,
    raw: options.Raw = False,
    beam: options.Beam = 4,
    alpha: options.Alpha = 0.6,
    length_rule: options.LengthRule = "gnmt",
    tokenize: Annotated[str, Option("--tokenize", metavar="NAME", help="BLEU's tokenizer, as in evaluate.")] = "auto",
    reading: options.Reading,
) -> None:
    """Ask one question of many sentences. KIND is contrast, heads, pattern, patch, bleu or pruning."""
    from engine.files.streams import is_stream
    from engine.files.text_files import unpacked_suffix
    from engine.files.writing import refuse_overwriting
    from engine.search.options import SearchOptions
    from engine.studies.study import Study
    from resources import EXAMPLE_STUDY

    files = files or [EXAMPLE_STUDY]
    for output in outputs or ():
        if not is_stream(output):
            suffix_of(output, ".csv")
    written = [*(outputs or ()), *([sentences] if sentences else ())]
    for output in written:
        refuse_overwriting(EXAMPLE_STUDY, output)
        _try_writing(output)
    spec = reading.spec(files)
    asked = Study(kind, spec, pattern, by, prune, rank_on, tokenize, rows, checkpoints or 1)
    task_flags = TaskFlags(context, setup, SearchOptions(beam, alpha, length_rule))
    off = options.heads(heads_off)
    run = _run_of(model) if checkpoints else None

    from engine.studies.runner import run_study

    translator = task_flags.given_to(open_translator(model, setup, raw=raw))
    with progress_bar() as progress:
        found = run_study(translator, asked, replace(translator.options, heads_off=off), run=run, progress=progress)
    for warning in found.warnings():
        tell(f"Warning: {warning}")
    # The tables are saved first, so that a mistyped --figure doesn't waste the work.
    if sentences:
        found.save_sentences(sentences)
    for output in sorted(outputs or (), key=lambda each: unpacked_suffix(each) in FIGURES):
        if unpacked_suffix(output) in FIGURES:
            from app import figures

            figures.study(found, figure).save(output, *layout)
        else:
            found.save(output)
    said = json.dumps(found.to_json(), ensure_ascii=False, indent=2) if as_json else "\n".join(_lines(found, figure))
    print_result(said, *written)


class _Tried(Exception):
    """Ends a trial write before it replaces anything."""


def _try_writing(path: Path) -> None:
    """So that a path that can't be written doesn't waste the work."""
    from engine.files.writing import replacing

    with suppress(_Tried), replacing(path):
        raise _Tried


def _run_of(model: str) -> "Run":
    from engine.store.locate import find_local, run_of

    folder = find_local(model)
    if run := folder and run_of(folder.resolve()):
        return run
    raise SettingError(f"--checkpoints needs a training run or one of its checkpoints, and {model} is neither.")


def _lines(found: "Findings", figure: str | None) -> list[str]:
    lines = found.summary()
    if figure is None:
        return lines
    unit = found.at().measure(figure).unit
    for order in ("highest", "lowest"):
        lines.append(f"Behind {figure}, the {order} {unit.of_one} first:")
        for each in found.behind(figure, order, _SENTENCES_PRINTED):
            value = format(each.value, unit.format_of_one)
            lines.append(f"  line {each.case.line:<5} {value:>7}  {each.case.source}  |  {each.wording}")
    return lines
