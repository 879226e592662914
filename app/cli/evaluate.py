import json
import shlex
import sys
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option
from typer.core import TyperCommand

from app.cli import options
from app.cli.console import print_result, progress_bar, tell
from app.cli.translator_options import AidFlags, TaskFlags, open_translator
from engine.system.errors import SettingError

if TYPE_CHECKING:
    from engine.corpora.spec import CorpusSpec
    from engine.evaluation.report import Evaluation
    from engine.evaluation.sweep_report import Sweep
    from engine.evaluation.test_sets import TestSet
    from engine.translation.translator import Translator

_WEIGHTS_AND_CARDS = (".safetensors", ".bin", ".json")


class SeveralFiles(TyperCommand):
    """Reads `--hypothesis A B` as `--hypothesis A --hypothesis B`, and likewise `--reference`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spelled_out: list[str] = []
        flag = ""
        for word in args:
            if word.startswith("-") and word != "-":
                flag = word.partition("=")[0]
            elif spelled_out[-1:] != [flag] and _is_another_file(flag, Path(word)):
                spelled_out.append(flag)
            spelled_out.append(word)
        return super().parse_args(ctx, spelled_out)


def _is_another_file(flag: str, path: Path) -> bool:
    """A model may follow the references with no flag of its own."""
    return flag == "--hypothesis" or (
        flag == "--reference" and path.is_file() and path.suffix not in _WEIGHTS_AND_CARDS
    )


def evaluate(
    *,
    context: Context,
    source: Annotated[
        Path | None, Option("--source", metavar="FILE", help="Source lines; or a table or TMX with both sides.")
    ] = None,
    references: Annotated[
        list[Path] | None, Option("--reference", metavar="FILE...", help="Their translations, in one file or several.")
    ] = None,
    hypotheses: Annotated[
        list[Path] | None,
        Option("--hypothesis", metavar="FILE...", help="Other systems' output, or - for standard input."),
    ] = None,
    models: Annotated[
        list[str] | None,
        Option(
            "-m",
            "--model",
            metavar="MODEL",
            help="Each is scored, and tested against the first. [default: starter, unless there is a --hypothesis]",
        ),
    ] = None,
    more_models: Annotated[
        list[str] | None, Argument(metavar="[MODEL]...", help="More models: -m A B is -m A -m B.")
    ] = None,
    setup: options.Setup,
    any_language: Annotated[
        bool, Option("--any-language", help="Score output even if it is in another language than the references.")
    ] = False,
    ensemble: Annotated[bool, Option("--ensemble", help="Score the models together, as one ensemble.")] = False,
    no_base: Annotated[bool, Option("--no-base", help="Don't score the model that a run was fine-tuned from.")] = False,
    beam: options.Beam = 4,
    alpha: options.Alpha = 0.6,
    length_rule: options.LengthRule = "gnmt",
    sweep: Annotated[bool, Option("--sweep", help="Score one model at beams 1 to 16, with three alphas.")] = False,
    tokenize: Annotated[
        str,
        Option("--tokenize", metavar="auto|13a|char|zh|intl|none", help="BLEU's tokenizer. auto fits the script."),
    ] = "auto",
    first: Annotated[int | None, Option("--first", metavar="N", min=1, help="Score only so many sentences.")] = None,
    raw: options.Raw = False,
    aids: options.Aids,
    learn: Annotated[
        bool, Option("--learn", help="Learn each reference after translating its source. Nothing is stored.")
    ] = False,
    errors: Annotated[bool, Option("--errors", help="Also count search errors and model errors.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print a list with an object for each system.")] = False,
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="FILE", help="Save a report as .html, or every sentence as .csv or .json."),
    ] = None,
    reading: options.Reading,
) -> None:
    """Score models, or other systems' output, with sacreBLEU's BLEU and chrF. Each line is one sentence."""
    from engine.evaluation.compare import checked_lines
    from engine.evaluation.compare import evaluate as score
    from engine.evaluation.sweep_report import require_table
    from engine.evaluation.test_sets import Output
    from engine.files.writing import refuse_overwriting, replacing
    from engine.search.options import SearchOptions
    from engine.store.locate import find_local, held

    references = references or []
    hypotheses = hypotheses or []
    names = [*(models or []), *(more_models or [])] or ([] if hypotheses else [options.STARTER])
    groups = [names] if ensemble and names else [[name] for name in names]
    if not source and (names or not references):
        wanted = "a model needs --source FILE" if names else "--hypothesis needs --reference FILE"
        raise SettingError(f"There is no test set: {wanted}.")
    if sweep and (len(groups) != 1 or hypotheses or learn):
        raise SettingError("--sweep takes one model or ensemble, with no --hypothesis or --learn.")
    if learn and raw:
        raise SettingError("--raw is the model alone, which learns nothing. Leave out --raw or --learn.")
    if not names and (aids.glossary or aids.memory or learn or errors):
        tell("Warning: --glossary, --memory, --learn and --errors are for a model, so they aren't used.")
    task_flags = TaskFlags(context, setup, SearchOptions(beam, alpha, length_rule))
    aid_flags = AidFlags(aids, reading.encoding, reading.quotes, raw)
    if output:
        for file in filter(None, [source, *references, *hypotheses]):
            refuse_overwriting(file, output)
        if sweep:
            require_table(output)
    spec = reading.spec([source] if source else [])
    test_set = _test_set(spec, references)[:first]
    if not names:
        test_set = test_set.labelled(setup.from_language, setup.to)
    outputs = [Output.read(file, reading.encoding) for file in hypotheses]
    for each in outputs:
        checked_lines(each, test_set, any_language)
    for name in names:  # a mistyped folder shouldn't wait for the models before it
        find_local(name)

    # The output is claimed first, so that a path that can't be written doesn't waste the work.
    with held(*names), replacing(output) if output else nullcontext() as saved, progress_bar() as progress:

        def opened(group: list[str]) -> "Translator":
            from engine.evaluation.translators import for_test_set

            translator = open_translator(group, setup, raw=raw, progress=progress).named(" + ".join(group))
            return aid_flags.given_to(task_flags.given_to(for_test_set(translator, test_set)))

        found: Evaluation | Sweep
        command = shlex.join(["beamscope", *sys.argv[1:]])
        if sweep:
            from engine.evaluation.sweep import sweep as try_each

            found = try_each(opened(names), test_set, tokenizer=tokenize, progress=progress, any_language=any_language)
            found.command = command
        else:
            systems: chain[Translator | Output] = chain(map(opened, groups), outputs)
            checks = {"learn": learn, "bases": not no_base, "any_language": any_language}
            found = replace(score(systems, test_set, None, tokenize, errors, progress, **checks), command=command)
            found.compare(progress)
        if saved:
            found.save(saved)
    print_result(_as_text(found, as_json), output)


def _test_set(spec: "CorpusSpec", references: list[Path]) -> "TestSet":
    from engine.corpora.reading import CorpusReport
    from engine.evaluation.test_sets import read_test_set

    report = CorpusReport()
    test_set = read_test_set(spec, *references, report=report)
    if report.notes or report.dropped:
        tell("\n".join(report.summary()))
    return test_set


def _as_text(found: "Evaluation | Sweep", as_json: bool) -> str:
    """Warnings go to standard error on the way."""
    from engine.evaluation.report import Evaluation

    lines = found.summary()
    if isinstance(found, Evaluation):
        verdicts = [found.verdict(*pair) for pair in found.pairings()]
        for warning in [*found.warnings, *(each.text for each in verdicts if each.is_setback and as_json)]:
            tell(f"Warning: {warning}")
        for each in found.compare():
            lines += ["", *each.summary()]
    return json.dumps(found.to_json(), ensure_ascii=False, indent=2) if as_json else "\n".join(lines)
