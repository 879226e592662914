"""Scoring models on a test set."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from engine.evaluation.compare import checked_lines, evaluate
from engine.evaluation.record import Provenance
from engine.evaluation.sweep import sweep
from engine.evaluation.test_sets import Output, TestSet, read_test_set
from engine.evaluation.translators import for_test_set
from engine.runs.run import AVERAGED, VALID_TEXT_FILE, Run
from engine.service import requests
from engine.service.handlers.registry import answers
from engine.service.job import Job
from engine.service.open_models import OpenModels
from engine.service.requests import Evaluated, ModelChoice, Scoring
from engine.store.locate import held
from engine.system.progress import Progress
from engine.training.validation import average_in_run
from engine.translation.translator import Translator


@answers(requests.Evaluate)
def _evaluate(request: requests.Evaluate, models: OpenModels, job: Job[Evaluated]) -> Evaluated:
    scoring = request.scoring
    test_set = read_test_set(request.test_set, *request.references)[: scoring.most_sentences]
    outputs = [Output.read(file, request.test_set.encoding, file.name) for file in request.outputs]
    for output in outputs:
        checked_lines(output, test_set, scoring.any_language)
    # Each is opened when its turn comes, to save memory.
    translators = (_opened(each, models, test_set, scoring, job.progress) for each in request.models)
    systems: Iterator[Translator | Output] = chain(translators, outputs)
    with held(*(name for choice in request.models for name in choice.models)):
        evaluation = evaluate(
            systems,
            test_set,
            scoring.options,
            scoring.tokenizer,
            progress=job.progress,
            any_language=scoring.any_language,
        )
    return Evaluated(request, evaluation)


@answers(requests.CompareRun)
def _compare_run(request: requests.CompareRun, models: OpenModels, job: Job[Evaluated]) -> Evaluated:
    run = Run(request.run)
    scoring = request.scoring
    tokenizer = scoring.tokenizer
    if request.test_set:
        test_set = read_test_set(request.test_set, *request.references)
    else:
        test_set = _validation_set(run)
        tokenizer = run.read_config().settings.bleu_tokenizer if tokenizer == "auto" else tokenizer
    test_set = test_set[: scoring.most_sentences]
    with run.held():
        last = run.last_checkpoints(AVERAGED)
        choices = {"last checkpoint": ModelChoice((str(last[-1]),))}
        if len(last) > 1:
            average = average_in_run(run, last, models.runtime.device, job.progress)
            choices[f"average of {len(last)}"] = ModelChoice((str(average),))
            choices[f"ensemble of {len(last)}"] = ModelChoice(tuple(map(str, reversed(last))))
        translators = [_opened(choice, models, test_set, scoring, job.progress) for choice in choices.values()]
    for translator, name in zip(translators, choices, strict=True):
        translator.name = name
    any_language = scoring.any_language or not request.test_set  # its own pairs are in its own language
    evaluation = evaluate(
        translators, test_set, scoring.options, tokenizer, progress=job.progress, any_language=any_language
    )
    if len(last) == 1:
        lack = f"{run.name} keeps no checkpoint just before its last, so there is no average or ensemble to compare."
        evaluation = replace(evaluation, warnings=(*evaluation.warnings, lack))
    return Evaluated(request, evaluation)


@answers(requests.Sweep)
def _sweep(request: requests.Sweep, models: OpenModels, job: Job[requests.Swept]) -> requests.Swept:
    scoring = request.scoring
    test_set = read_test_set(request.test_set, *request.references)[: scoring.most_sentences]
    points = sweep(
        _opened(request.model, models, test_set, scoring, job.progress),
        test_set,
        options=scoring.options,
        tokenizer=scoring.tokenizer,
        progress=job.progress,
        any_language=scoring.any_language,
    )
    return requests.Swept(request, points)


def _opened(
    choice: ModelChoice, models: OpenModels, test_set: TestSet, scoring: Scoring, progress: Progress
) -> Translator:
    """The choice's own languages serve only for a test set that names none."""
    return for_test_set(models.latest(scoring.of(choice), progress), test_set, insist=True)


def _validation_set(run: Run) -> TestSet:
    pairs = TestSet.of([(source, reference) for source, reference in run.validation_pairs()])
    origin = Provenance(str(run.data_folder / VALID_TEXT_FILE), title=f"the validation pairs of {run.name}")
    return TestSet(pairs.sources, pairs.references, provenance=origin)
