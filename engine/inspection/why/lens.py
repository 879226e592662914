"""The logit lens (nostalgebraist, 2020): each decoder layer's states, read out as if they were the last layer's."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from engine.inspection.why.answers import Lens
from engine.inspection.why.question import ProgressHook, Question
from engine.models.tap import Chain, Site, Tap
from engine.system.progress import Progress, quietly

_ACTIVITY = "Reading each layer"
_BEST = 5


class _AllAsLast(Tap):
    """Hands the end of the model every layer's states, as a batch."""

    def __init__(self, last: int) -> None:
        self._last = last
        self.states: dict[int, Tensor] = {}

    def wants(self, site: Site, layer: int) -> bool:
        return site == Site("decoder", "residual")

    def __call__(self, site: Site, layer: int, x: Tensor) -> Tensor:
        self.states[layer] = x
        return torch.cat(list(self.states.values())) if layer == self._last else x


@torch.inference_mode()
def lens(question: Question, progress: Progress = quietly) -> Lens:
    network = question.network
    tap = _AllAsLast(network.config.decoder_layers - 1)
    report = partial(progress, _ACTIVITY, 0, 0)
    # The word's picks come first, and then the foil's.
    features = torch.cat(
        [question.features(branch, Chain(tap, ProgressHook(report))) for branch in question.branches], 1
    )
    tokens = [pick.token for branch in question.branches for pick in branch.picks]
    own = len(question.topic.positions)
    banned = torch.tensor(network.config.banned_ids, dtype=torch.long, device=network.device)
    picked = []
    best = []
    for number, states in enumerate(features):
        progress(_ACTIVITY, number, len(features))
        log_probs = network.log_probs(states)  # [pick, vocab]
        picked.append(log_probs[range(len(tokens)), tokens])
        best.append(log_probs[:own].index_fill(1, banned, -torch.inf).topk(_BEST))
    pieces = question.tokenizer.target.pieces
    scores = torch.stack(picked).cpu().numpy()  # [layer, pick]
    return Lens(
        question.topic,
        layers=tuple(tap.states),
        log_probs=scores[:, :own],
        foil_log_probs=scores[:, own:] if question.topic.foil else None,
        best_pieces=np.array([[[pieces[i] for i in ids] for ids in each.indices.tolist()] for each in best]),
        best_log_probs=torch.stack([each.values for each in best]).cpu().numpy(),
    )
