"""Why a model chose a word."""

from engine.inspection.why.answers import Attribution, HeadEffects, Lens, NearestPairs, Patching
from engine.search.candidate import Candidate
from engine.service import requests
from engine.service.handlers.registry import answers
from engine.service.job import Job
from engine.service.open_models import OpenModels
from engine.system.progress import Progress
from engine.training.nearest_pairs import nearest_training_pairs
from engine.translation.inspection import Why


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
