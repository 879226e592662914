"""Head ablation (Michel et al., 2019): how far a score falls while one head's output is zero."""

from functools import partial

import torch

from engine.inspection.why.answers import HeadEffects
from engine.inspection.why.question import ProgressHook, Question, margin
from engine.models.config import NO_ATTENTION, Head
from engine.models.tap import Chain, HeadAblation
from engine.system.errors import ModelError
from engine.system.progress import Progress, quietly


@torch.inference_mode()
def ablate_heads(question: Question, progress: Progress = quietly) -> HeadEffects:
    model = question.model
    layers = [heads for heads in heads_by_layer(question) if model.config.names_of(heads[0])[0] == heads[0]]
    total = sum(map(len, layers))
    whole = margin(question)
    falls: dict[Head, float] = {}
    for batch in (batch for heads in layers for batch in question.batches(heads)):
        switch = HeadAblation(model.config, model.device, (), off_by_row=batch)
        tap = Chain(switch, ProgressHook(partial(progress, "Trying each head", len(falls), total)))
        scores = [question.scores(branch, tap, question.copies_for(len(batch))) for branch in question.branches]
        falls.update(zip(batch, (whole - torch.cat(scores, 1).sum(1)).tolist(), strict=True))
    return HeadEffects(question.topic, whole, dict(sorted(falls.items(), key=lambda item: -item[1])))


def heads_by_layer(question: Question) -> list[list[Head]]:
    """The heads of one kind and layer make a good batch: its copies are alike up to there."""
    grids = question.model.config.attention_grids
    if not grids:
        raise ModelError(NO_ATTENTION)
    return [
        [Head(kind, layer, head) for head in range(grid.heads)]
        for kind, grid in grids.items()
        for layer in range(grid.layers)
    ]
