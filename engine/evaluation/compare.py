"""Scoring systems on a test set."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from engine.corpora.spec import Pair
from engine.evaluation.mismatch import other_output_language, require_one_language
from engine.evaluation.record import SystemSetup
from engine.evaluation.report import Evaluation
from engine.evaluation.system import System, SystemScorer
from engine.evaluation.test_sets import Output, TestSet
from engine.search.options import SearchOptions
from engine.system.errors import InputError
from engine.system.progress import Progress, quietly

if TYPE_CHECKING:
    from engine.translation.translator import Translator


def evaluate(
    translators: Iterable["Translator | Output"],
    pairs: Sequence[Pair],
    options: SearchOptions | None = None,
    tokenizer: str = "auto",
    count_errors: bool = True,
    progress: Progress = quietly,
    *,
    learn: bool = False,
    bases: bool = True,
    any_language: bool = False,
) -> Evaluation:
    """Each source is translated as one sentence. Pass a generator to hold one model in memory at a time.

    `pairs` is what `read_test_set` gives, or plain pairs. A translator takes the languages that the test set names,
    unless it was given its own. Output in another language than the references is refused, unless `any_language`.
    With `learn`, each pair is confirmed once its source is translated, in a copy of the translator's memory.
    With `bases`, the model that a run was fine-tuned from is scored too.
    """
    test_set = TestSet.of(pairs)
    scorer = SystemScorer(test_set, tokenizer, progress)
    evaluator = None
    results: list[tuple[System, System | None]] = []
    for each in translators:
        if isinstance(each, Output):
            lines = checked_lines(each, test_set, any_language)
            source, target = test_set.likely_languages
            written = other_output_language(lines, test_set.references[0]) if any_language else ""
            setup = SystemSetup(source, written or target, file=str(each.file) if each.file else None)
            results.append((scorer.score(each.name, setup, lines), None))
        else:
            from engine.evaluation.translators import ModelEvaluator  # imports torch, which finished outputs do without

            evaluator = evaluator or ModelEvaluator(scorer, options, count_errors, learn, any_language)
            results.append(evaluator.run(each, bases))
    if not results:
        raise InputError("There is nothing to score. Give a model, or a system's output.")
    everyone = _linked(results)
    warnings = evaluator.warnings if evaluator else []
    return Evaluation(
        test_set.sources,
        test_set.references[0],
        everyone[: len(results)],
        scorer.length_unit,
        more_references=test_set.references[1:],
        bases=everyone[len(results) :],
        test_set=test_set.described(),
        tokenizer=tokenizer,
        warnings=tuple(dict.fromkeys(filter(None, warnings))),
    )


def checked_lines(output: Output, test_set: TestSet, any_language: bool) -> tuple[str, ...]:
    """Its line for each sentence. Call it early, so that a wrong file doesn't wait for the models before it."""
    lines = test_set.aligned(output.lines, output.name)
    if not any_language:
        require_one_language(output.name, lines, test_set)
    return lines


def _linked(results: list[tuple[System, System | None]]) -> tuple[System, ...]:
    """The systems, then the bases that aren't among them. Each knows its base, and is tested against the first."""
    everyone = [system for system, _ in results]
    for place, (system, base) in enumerate(results):
        if base:
            if base.setup not in (each.setup for each in everyone):
                everyone.append(base)
            everyone[place] = replace(system, base=[each.setup for each in everyone].index(base.setup))
    first = everyone[0]
    return first, *(replace(each, p_value=each.p_against(first)) for each in everyone[1:])
