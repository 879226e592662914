"""Two routes to a sentence's terms, and the choice between their results.

A model that reads the target term builds the sentence around it, but tends to copy it uninflected. One that is forced
to write it inflects it, but keeps the sentence that it had begun.
"""

from collections.abc import Callable, Mapping

import torch

from engine.models.protocol import Model, pad_batch
from engine.system.progress import OnStep
from engine.translation.direction import Direction
from engine.translation.nbest import NBestList, SentenceRequest
from engine.translation.terms.steering import Steering, merit

Search = Callable[[list[SentenceRequest]], Mapping[SentenceRequest, NBestList]]


def steered(
    lists: Mapping[SentenceRequest, NBestList],
    search: Search,
    model: Model,
    direction: Direction,
    on_step: OnStep,
) -> dict[SentenceRequest, NBestList]:
    routes = {
        request: [Steering(nbest, direction, model.config, shows_terms) for shows_terms in (True, False)]
        for request, nbest in lists.items()
    }
    while tries := {
        route: requests for both in routes.values() for route in both if (requests := route.next_requests())
    }:
        found = search([request for requests in tries.values() for request in requests])
        for route, requests in tries.items():
            route.take([found[request] for request in requests])
    best = {}
    for request, (shown, forced) in routes.items():
        on_step()
        best[request] = _better(shown.nbest, forced.nbest, model)
    return best


def _better(shown: NBestList, forced: NBestList, model: Model) -> NBestList:
    """Of two that are equally whole, the likelier translation of the real source."""
    is_tie = shown.best.cost == forced.best.cost and shown.source.placeholders == forced.source.placeholders
    if not is_tie or shown.source.tokens == forced.source.tokens or shown.best.draft.text == forced.best.draft.text:
        return min(shown, forced, key=lambda nbest: nbest.best.cost)
    ids = shown.best.hypothesis.ids
    rival = forced.best.hypothesis
    own = merit(_log_prob(model, forced.source.tokens.ids, ids), len(ids))
    return shown if own > merit(rival.log_prob, len(rival.ids)) else forced


@torch.inference_mode()
def _log_prob(model: Model, source: tuple[int, ...], target: tuple[int, ...]) -> float:
    targets = pad_batch([target], model.config.pad_id, model.device)
    logits = model.forward(pad_batch([source], model.source_pad_id, model.device), targets)
    return float(logits.float().log_softmax(2).gather(2, targets[..., None]).sum())
