"""Attention, alignment, the search tree and studies."""

from engine.inspection.alignment import align, aligning_head
from engine.service import requests
from engine.service.handlers.registry import answers
from engine.service.job import Job
from engine.service.open_models import OpenModels
from engine.studies.runner import run_study
from engine.text.words import words_of
from engine.translation.inspection import head_importance, inside_head, inspect, trace_search


@answers(requests.Inspect)
def _inspect(request: requests.Inspect, models: OpenModels, job: Job[requests.Inspected]) -> requests.Inspected:
    translator = models.translator(request.model, job.progress)
    attention = inspect(translator, request.source, request.target, request.options)
    return requests.Inspected(request, attention, aligning_head(attention))


@answers(requests.AlignWords)
def _align_words(request: requests.AlignWords, models: OpenModels, job: Job[requests.Aligned]) -> requests.Aligned:
    of = request.of
    attention = inspect(models.translator(of.model, job.progress), of.source, of.target, of.options)
    return requests.Aligned(request, align(attention, words_of))


@answers(requests.RankHeads)
def _rank_heads(
    request: requests.RankHeads, models: OpenModels, job: Job[requests.RankedHeads]
) -> requests.RankedHeads:
    of = request.of
    translator = models.translator(of.model, job.progress)
    return requests.RankedHeads(head_importance(translator, of.source, of.target, of.options, job.progress))


@answers(requests.LookInside)
def _look_inside(
    request: requests.LookInside, models: OpenModels, job: Job[requests.LookedInside]
) -> requests.LookedInside:
    of = request.of
    translator = models.translator(of.model, job.progress)
    inside = inside_head(translator, of.source, of.target, request.head, request.row, of.options)
    return requests.LookedInside(request, inside)


@answers(requests.TraceSearch)
def _trace_search(request: requests.TraceSearch, models: OpenModels, job: Job[requests.Traced]) -> requests.Traced:
    translator = models.translator(request.model, job.progress)
    return requests.Traced(trace_search(translator, request.source, request.options, request.prefix, job.progress))


@answers(requests.RunStudy)
def _run_study(request: requests.RunStudy, models: OpenModels, job: Job[requests.Studied]) -> requests.Studied:
    translator = models.translator(request.model, job.progress)
    findings = run_study(translator, request.study, request.options, run=request.run, progress=job.progress)
    return requests.Studied(request, findings)
