"""The answer to each request. A new request needs its class in `requests.py`, and one function here."""

import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TypeVar, cast

import torch

from engine.backends.choice import InferenceEncoder
from engine.documents.translating import translate_document
from engine.evaluation.compare import checked_lines, evaluate
from engine.evaluation.record import Provenance
from engine.evaluation.report import Evaluation
from engine.evaluation.sweep import sweep
from engine.evaluation.sweep_report import Sweep
from engine.evaluation.test_sets import Output, TestSet, read_test_set
from engine.evaluation.translators import for_test_set
from engine.formats import format_class
from engine.formats.opening import chosen_format
from engine.inspection.alignment import Alignment, align, aligning_head
from engine.inspection.architecture import Activation
from engine.inspection.maps import Attention, InsideHead
from engine.inspection.search_tree import SearchTree
from engine.inspection.why.answers import Attribution, HeadEffects, Lens, NearestPairs, Patching
from engine.runs.events import Sample
from engine.runs.example_batch import ExampleBatch
from engine.runs.run import AVERAGED, VALID_TEXT_FILE, Run
from engine.search.results import Candidate
from engine.service import requests
from engine.service.open_models import OpenModels, pin, require_local
from engine.service.passages import translate_passages
from engine.service.requests import ModelChoice, OpenModel, PassageResults, Scoring, Translated
from engine.service.worker import Job, Priority, Request, Result
from engine.store.export import export
from engine.store.loading import load_translation_model
from engine.store.locate import held, run_of
from engine.studies.findings import Findings
from engine.studies.runner import run_study
from engine.studies.store import keep
from engine.system.contention import ContentionMonitor
from engine.system.errors import BeamscopeError
from engine.system.hardware import choose_device
from engine.system.progress import Progress
from engine.system.runtime import Runtime, tune_process
from engine.system.threads import one_thread, use_threads
from engine.text.check import Check
from engine.text.tokens import words_of
from engine.training.example_batch import example_batch
from engine.training.nearest_pairs import nearest_training_pairs
from engine.training.validation import average_in_run, translate_samples
from engine.translation.completion import alternative_words, next_word, rest_of_sentence
from engine.translation.exact_matches import beside_matches
from engine.translation.inspection import (
    Why,
    activation,
    inside_head,
    inspect,
    inspect_control,
    memory_sways,
    trace_search,
    web_page,
)
from engine.translation.results import Influence, Translation, WordChoice
from engine.translation.translator import Translator

Asked = TypeVar("Asked")
Answer = Callable[[Asked, OpenModels, Job[Result]], Result]
HANDLERS: dict[type, object] = {}  # by the class of their request
_EXAMPLES = 5


def answer(job: Job[Result], models: OpenModels) -> Result:
    handler = cast(Answer[Request[Result], Result], HANDLERS[type(job.request)])  # `answers` vouches for the types
    return handler(job.request, models, job)


def answers(kind: type[Request[Result]]) -> Callable[[Answer[Asked, Result]], Answer[Asked, Result]]:
    """Registers a handler. mypy checks that it returns what its request names."""

    def register(handler: Answer[Asked, Result]) -> Answer[Asked, Result]:
        HANDLERS[kind] = handler
        return handler

    return register


class Session:
    def __init__(self, runtime: Runtime) -> None:
        tune_process()
        use_threads(runtime.threads)
        self._models = OpenModels(runtime)
        self._contention = ContentionMonitor()
        weakref.finalize(self, self._contention.close)

    def handle(self, job: Job[Result]) -> Result:
        # Beside a busy program, one thread answers sooner than several that wait for each other.
        is_contended = job.priority > Priority.BACKGROUND and self._contention.is_contended(torch.get_num_threads())
        # A job may run inside another's inference mode, and weights loaded there would never give a gradient.
        with one_thread() if is_contended else nullcontext(), torch.inference_mode(False):
            return answer(job, self._models)


# Choosing, opening and exporting a model.


@answers(requests.Load)
def _load(request: requests.Load, models: OpenModels, job: Job[OpenModel]) -> OpenModel:
    choice = pin(request.model)
    translator = models.use(choice, job.progress)
    run = run_of(Path(choice.models[0]))
    examples = []
    if run:
        with suppress(BeamscopeError, ValueError):  # the model works without them
            examples = [source for source, _ in run.validation_pairs()[:_EXAMPLES]]
    return OpenModel(
        ModelChoice(
            choice.models, translator.language, source=translator.source_language, task=choice.task, via=choice.via
        ),
        translator.name,
        translator.card,
        translator.model.device.type.upper(),
        translator.model.precision,
        run.folder if run else None,
        tuple(examples),
        translator.card.needs_target and not translator.card.find_target(choice.language),
        mask=translator.model.inference.mask if isinstance(translator.model.inference, InferenceEncoder) else "",
        computer=models.computer,
        only_int8=models.fits_only_int8(choice),
    )


@answers(requests.PrepareBackend)
def _prepare_backend(
    request: requests.PrepareBackend, models: OpenModels, job: Job[requests.BackendState]
) -> requests.BackendState:
    compiling = models.compiling(request.model)  # first, lest the kernels arrive between the two lines
    return requests.BackendState(models.translator(request.model, job.progress).model.precision, compiling)


@answers(requests.Close)
def _close(request: requests.Close, models: OpenModels, job: Job[str]) -> str:
    models.close(request.model)
    return request.model


@answers(requests.Export)
def _export(request: requests.Export, models: OpenModels, job: Job[Path]) -> Path:
    require_local(request.model)
    return export(request.model, request.output)


# Translating, completing and checking text.


@answers(requests.Translate)
def _translate(request: requests.Translate, models: OpenModels, job: Job[Translated]) -> Translated:
    translator = models.translator(request.model, job.progress)
    began = time.perf_counter()
    lines = (_as_read(text, translator) for text in request.texts)

    def translate(using: Translator, texts: Iterable[str], preceding: Iterable[str] = ()) -> Iterator[Translation]:
        return using.with_apostrophe(request.apostrophe).translate_lines(
            texts,
            request.options,
            split=False,
            prefix=request.prefix,
            preceding=preceding,
            check=False,
            progress=job.progress,
        )

    alone = models.translator(replace(request.model, memory=None), job.progress)
    translations = beside_matches(list(translate(translator, lines, request.preceding)), partial(translate, alone))
    return Translated(request, translations, time.perf_counter() - began, translator.model.slowdown)


def _as_read(segment: str, translator: Translator) -> str:
    return segment.replace("\n", " ") if translator.task == "translate" else segment


@answers(requests.Complete)
def _complete(request: requests.Complete, models: OpenModels, job: Job[requests.Completed]) -> requests.Completed:
    translator = models.translator(request.model, job.progress)
    ask = _as_read(request.source, translator), request.typed, request.options, job.progress
    if word := next_word(translator, *ask):
        job.partly_done(requests.Completed(request, word, is_whole=False))
    return requests.Completed(request, rest_of_sentence(translator, *ask, first_word=word), is_whole=True)


@answers(requests.WeighWords)
def _weigh_words(request: requests.WeighWords, models: OpenModels, job: Job[list[WordChoice]]) -> list[WordChoice]:
    translator = models.translator(request.model, job.progress)
    source = _as_read(request.source, translator)
    return alternative_words(translator, source, request.before, request.options, job.progress)


@answers(requests.FindInfluence)
def _find_influence(request: requests.FindInfluence, models: OpenModels, job: Job[list[Influence]]) -> list[Influence]:
    translator = models.translator(request.model, job.progress)
    return memory_sways(translator, request.sentence, request.rank, request.options, job.progress)


@answers(requests.CheckSegments)
def _check(
    request: requests.CheckSegments, models: OpenModels, job: Job[list[tuple[Check, ...]]]
) -> list[tuple[Check, ...]]:
    translator = models.translator(request.model, job.progress)
    decoded = [each for each in request.subjects if isinstance(each, Translation)]
    pairs = [each for each in request.subjects if not isinstance(each, Translation)]
    picks = [(sentence, sentence.chosen) for each in decoded for sentence in each.sentences]
    of_sentences = iter(translator.check(picks, job.progress))
    of_decoded = (tuple(each.with_checks(of_sentences).checks()) for each in decoded)
    as_read = [(_as_read(source, translator), target) for source, target in pairs]
    of_pairs = iter(translator.check_pairs(as_read, job.progress))
    return [next(of_decoded if isinstance(each, Translation) else of_pairs) for each in request.subjects]


@answers(requests.TranslateFile)
def _translate_file(
    request: requests.TranslateFile, models: OpenModels, job: Job[requests.TranslatedFile]
) -> requests.TranslatedFile:
    name = chosen_format(request.source)
    translated = translate_document(
        models.translator(request.model, job.progress),
        request.source,
        request.output,
        request.options,
        encoding=request.encoding,
        overwrite=not (name and format_class(name).can_merge),  # the dialog has asked
        progress=job.progress,
    )
    return requests.TranslatedFile(request.output, translated.warnings)


@answers(requests.TranslatePassages)
def _translate_passages(
    request: requests.TranslatePassages, models: OpenModels, job: Job[PassageResults]
) -> PassageResults:
    return translate_passages(models.translator(request.model, job.progress), request.passages, job.progress)


# Attention, alignment, the search tree and studies.


@answers(requests.Inspect)
def _inspect(request: requests.Inspect, models: OpenModels, job: Job[requests.Inspected]) -> requests.Inspected:
    translator = models.translator(request.model, job.progress)
    attention = inspect(translator, request.source, request.target, request.options)
    return requests.Inspected(request, attention, aligning_head(attention))


@answers(requests.AlignWords)
def _align_words(request: requests.AlignWords, models: OpenModels, job: Job[Alignment]) -> Alignment:
    of = request.of
    attention = inspect(models.translator(of.model, job.progress), of.source, of.target, of.options)
    return align(attention, words_of)


@answers(requests.InspectControl)
def _inspect_control(request: requests.InspectControl, models: OpenModels, job: Job[Attention]) -> Attention:
    of = request.of
    return inspect_control(models.translator(of.model, job.progress), of.source, of.target, of.options)


@answers(requests.ReadBlock)
def _read_block(request: requests.ReadBlock, models: OpenModels, job: Job[Activation]) -> Activation:
    of = request.of
    translator = models.translator(of.model, job.progress)
    return activation(translator, of.source, of.target, request.block, request.layer, of.options)


@answers(requests.LookInside)
def _look_inside(request: requests.LookInside, models: OpenModels, job: Job[InsideHead]) -> InsideHead:
    of = request.of
    translator = models.translator(of.model, job.progress)
    return inside_head(translator, of.source, of.target, request.head, request.row, of.options)


@answers(requests.TraceSearch)
def _trace_search(request: requests.TraceSearch, models: OpenModels, job: Job[SearchTree]) -> SearchTree:
    translator = models.translator(request.model, job.progress)
    return trace_search(translator, request.source, request.options, request.prefix, job.progress)


@answers(requests.SaveWebPage)
def _save_web_page(request: requests.SaveWebPage, models: OpenModels, job: Job[None]) -> None:
    of = request.of
    translator = models.translator(of.model, job.progress)
    web_page(translator, of.source, of.target, of.options, request.found, request.prefix, job.progress).save(
        request.path
    )


@answers(requests.RunStudy)
def _run_study(request: requests.RunStudy, models: OpenModels, job: Job[Findings]) -> Findings:
    translator = models.translator(request.model, job.progress)
    found = run_study(translator, request.study, request.options, run=request.run, progress=job.progress)
    return keep(found, request.folder)


# Why a model chose a word.


def _why(choice: requests.Choice, models: OpenModels, progress: Progress) -> Why:
    of = choice.of
    return Why(models.translator(of.model, progress), of.source, of.target, choice.word, choice.foil, of.options)


@answers(requests.WeighChoice)
def _weigh_choice(request: requests.WeighChoice, models: OpenModels, job: Job[requests.Odds]) -> requests.Odds:
    why = _why(request.choice, models, job.progress)
    return requests.Odds(why.topic, *why.log_probs())


@answers(requests.Attribute)
def _attribute(request: requests.Attribute, models: OpenModels, job: Job[Attribution]) -> Attribution:
    return _why(request.choice, models, job.progress).attribution(request.method, request.steps, job.progress)


@answers(requests.ReadLens)
def _read_lens(request: requests.ReadLens, models: OpenModels, job: Job[Lens]) -> Lens:
    return _why(request.choice, models, job.progress).lens(job.progress)


@answers(requests.WeighHeads)
def _weigh_heads(request: requests.WeighHeads, models: OpenModels, job: Job[HeadEffects]) -> HeadEffects:
    return _why(request.choice, models, job.progress).heads(job.progress)


@answers(requests.PatchEach)
def _patch_each(request: requests.PatchEach, models: OpenModels, job: Job[Patching]) -> Patching:
    return _why(request.choice, models, job.progress).patching(request.other, request.by, job.progress)


@answers(requests.TranslatePatched)
def _translate_patched(request: requests.TranslatePatched, models: OpenModels, job: Job[Candidate]) -> Candidate:
    return _why(request.of.choice, models, job.progress).translate_patched(request.of.other, request.cell, job.progress)


@answers(requests.FindNearestPairs)
def _find_nearest_pairs(request: requests.FindNearestPairs, models: OpenModels, job: Job[NearestPairs]) -> NearestPairs:
    return nearest_training_pairs(_why(request.choice, models, job.progress), request.run, progress=job.progress)


# Scoring models on a test set.


@answers(requests.Evaluate)
def _evaluate(request: requests.Evaluate, models: OpenModels, job: Job[Evaluation]) -> Evaluation:
    scoring = request.scoring
    test_set = read_test_set(request.test_set, *request.references)[: scoring.most_sentences]
    outputs = [Output.read(file, request.test_set.encoding, file.name) for file in request.outputs]
    for output in outputs:
        checked_lines(output, test_set, scoring.any_language)
    # Each is opened when its turn comes, to save memory.
    translators = (_opened(each, models, test_set, scoring, job.progress) for each in request.models)
    systems: Iterator[Translator | Output] = chain(translators, outputs)
    with held(*(name for choice in request.models for name in choice.models)):
        return evaluate(
            systems,
            test_set,
            scoring.options,
            scoring.tokenizer,
            progress=job.progress,
            any_language=scoring.any_language,
        )


@answers(requests.CompareRun)
def _compare_run(request: requests.CompareRun, models: OpenModels, job: Job[Evaluation]) -> Evaluation:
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
        translators = [
            _opened(choice, models, test_set, scoring, job.progress).named(name) for name, choice in choices.items()
        ]
    any_language = scoring.any_language or not request.test_set  # its own pairs are in its own language
    evaluation = evaluate(
        translators, test_set, scoring.options, tokenizer, progress=job.progress, any_language=any_language
    )
    if len(last) == 1:
        lack = f"{run.name} keeps no checkpoint just before its last, so there is no average or ensemble to compare."
        evaluation = replace(evaluation, warnings=(*evaluation.warnings, lack))
    return evaluation


@answers(requests.RunSweep)
def _sweep(request: requests.RunSweep, models: OpenModels, job: Job[Sweep]) -> Sweep:
    scoring = request.scoring
    test_set = read_test_set(request.test_set, *request.references)[: scoring.most_sentences]
    return sweep(
        _opened(request.model, models, test_set, scoring, job.progress),
        test_set,
        options=scoring.options,
        tokenizer=scoring.tokenizer,
        progress=job.progress,
        any_language=scoring.any_language,
    )


def _opened(
    choice: ModelChoice, models: OpenModels, test_set: TestSet, scoring: Scoring, progress: Progress
) -> Translator:
    """The choice's own languages serve only for a test set that names none."""
    return for_test_set(models.latest(scoring.of(choice), progress), test_set, insist=True)


def _validation_set(run: Run) -> TestSet:
    pairs = TestSet.of([(source, reference) for source, reference in run.validation_pairs()])
    origin = Provenance(str(run.data_folder / VALID_TEXT_FILE), title=f"the validation pairs of {run.name}")
    return TestSet(pairs.sources, pairs.references, provenance=origin)


# What a training run needs of the models' thread.


@answers(requests.NameDevice)
def _name_device(request: requests.NameDevice, models: OpenModels, job: Job[str]) -> str:
    return choose_device(models.runtime.device).type


@answers(requests.ShowBatch)
def _show_batch(request: requests.ShowBatch, models: OpenModels, job: Job[ExampleBatch]) -> ExampleBatch:
    return example_batch(Run(request.run), request.step)


@answers(requests.TranslateSamples)
def _translate_samples(request: requests.TranslateSamples, models: OpenModels, job: Job[list[Sample]]) -> list[Sample]:
    run = Run(request.run)
    with run.held():
        model = load_translation_model(run.last_checkpoints(1)[0])
    return translate_samples(model, run.own_samples(), lambda: job.progress("Translating the samples", 0, 0))


@answers(requests.AverageCheckpoints)
def _average_checkpoints(request: requests.AverageCheckpoints, models: OpenModels, job: Job[Path]) -> Path:
    return average_in_run(Run(request.run), request.checkpoints, models.runtime.device, job.progress)
