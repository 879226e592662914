"""Nearest neighbours: the pairs at whose words the decoder's state is nearest to its state at the question's word."""

from collections.abc import Sequence
from typing import NamedTuple

import torch

from engine.inspection.why.question import Question
from engine.models.tap import Chain
from engine.search.decoder import pair_batches
from engine.search.knn import Whitening, cosines_of, read_states
from engine.system.errors import InputError, SettingError
from engine.system.progress import Progress, quietly
from engine.text.tokens import Ids


class Neighbour(NamedTuple):
    row: int  # in the pairs
    position: int  # of the target token that the state predicts
    cosine: float


@torch.inference_mode()
def nearest_states(
    question: Question, pairs: Sequence[tuple[Ids, Ids]], count: int, progress: Progress = quietly
) -> list[Neighbour]:
    """Each pair's nearest state, for the `count` nearest of the (source, target) `pairs`.

    The question's state is the one that predicts the word's first piece. The pairs' own states give the whitening.
    """
    topic = question.topic
    if topic.word is None:
        raise InputError("Choose a word of the translation, to find the pairs that are nearest at it.")
    if topic.heads_off:
        raise SettingError("The training pairs are read with every head on. Switch the heads on to compare with them.")
    if count < 1:
        raise SettingError(f"Ask for one pair or more, not {count}.")
    query = question.features(question.branches[0], Chain())[0, :1]
    states: dict[int, torch.Tensor] = {}
    for batch in pair_batches(pairs, range(len(pairs))):
        progress("Reading pairs", len(states), len(pairs))
        read = read_states(question.network, [pairs[row] for row in batch])
        states |= {row: each.features for row, each in zip(batch, read, strict=True)}
    places = [(row, position) for row, features in states.items() for position in range(len(features))]
    sample = torch.cat([*states.values(), query])
    keys = Whitening(sample)(sample)
    cosines, ranked = cosines_of(keys[-1:], keys[:-1])[0].clamp(max=1).sort(descending=True)
    found: dict[int, Neighbour] = {}
    for cosine, key in zip(cosines.tolist(), ranked.tolist(), strict=True):
        row, position = places[key]
        found.setdefault(row, Neighbour(row, position, cosine))
    return list(found.values())[:count]
