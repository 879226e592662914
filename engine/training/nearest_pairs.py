"""The training pairs of a run that are nearest to its model's state at a word."""

from pathlib import Path

import numpy as np

from engine.inspection.why.answers import NearestPairs, NearPair, Topic
from engine.inspection.why.nearest import nearest_states
from engine.runs.run import Run
from engine.store.folder import read_tokenizer
from engine.system.errors import ModelError, RunError, SettingError
from engine.system.progress import Progress, quietly
from engine.training.dataset import Pairs
from engine.translation.inspection import Why

MOST_SEARCHED = 1000
_PAIRS_AT_ONCE = 8192


def nearest_training_pairs(
    why: Why, run: Run | Path | str, count: int = 10, most_searched: int = MOST_SEARCHED, progress: Progress = quietly
) -> NearestPairs:
    """`why` is about a model of `run`. Of a large corpus, only the pairs that share the most rare pieces are read."""
    run = run if isinstance(run, Run) else Run(run)
    run.read_config()
    if most_searched < 1:
        raise SettingError(f"Search one pair or more, not {most_searched}.")
    if not run.has_training_pairs():
        raise RunError(f"The run {run.folder} no longer has its training pairs.")
    tokenizer = why.translator.decoding.tokenizer
    if not tokenizer.same_vocabulary(read_tokenizer(run.data_folder)):
        raise ModelError(f"{why.topic.model} is not a model of the run {run.name}: their vocabularies differ.")
    pairs = Pairs(run.data_folder / "train", -1, -1)
    rows = candidate_rows(pairs, why.topic, most_searched, progress)
    read = [tuple(tuple(side[0].tolist()) for side in pairs.tensors(np.array([row]))) for row in rows]
    ids = [(source, target) for source, target in read]
    found = []
    for place, position, cosine in nearest_states(why.question, ids, count, progress):
        source, target = ids[place]
        as_read = tokenizer.source.decode(source)
        found.append(NearPair(int(rows[place]), as_read, tokenizer.decode(target), position, cosine))
    return NearestPairs(why.topic, tuple(found), len(rows), len(pairs))


def candidate_rows(pairs: Pairs, topic: Topic, most: int, progress: Progress) -> np.ndarray:
    """The rows that share most with the source, the word, the piece before it and the foil. Rare pieces weigh more."""
    if len(pairs) <= most:
        return np.arange(len(pairs))
    near = topic.target.ids[max(0, topic.positions.start - 1) : topic.positions.stop]
    wanted = np.unique(topic.source.ids), np.unique([*near, *(topic.foil.ids if topic.foil else ())])
    found = []  # packed, since there is a row for each pair of the corpus
    counts = np.zeros(sum(map(len, wanted)))
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        progress("Looking through the corpus", start, len(pairs))
        sides = pairs.tensors(np.arange(start, min(start + _PAIRS_AT_ONCE, len(pairs))))
        holds = np.hstack([_holds(side.numpy(), pieces) for side, pieces in zip(sides, wanted, strict=True)])
        counts += holds.sum(0)
        found.append(np.packbits(holds, 1))
    rarity = np.log(len(pairs) / np.maximum(counts, 1))
    # The target's few pieces together weigh as much as the source's many.
    on_source, on_target = np.split(rarity, [len(wanted[0])])
    weights = np.concatenate([side / max(side.sum(), 1e-9) for side in (on_source, on_target)]).astype(np.float32)
    scores = np.concatenate([np.unpackbits(holds, 1, len(weights)) @ weights for holds in found])
    return np.sort(np.argsort(-scores, kind="stable")[:most])


def _holds(rows: np.ndarray, pieces: np.ndarray) -> np.ndarray:
    """[row, piece]: whether each of `rows` [row, token] has each of the sorted `pieces`."""
    holds = np.zeros((len(rows), len(pieces)), bool)
    row, token = np.nonzero(np.isin(rows, pieces))
    holds[row, pieces.searchsorted(rows[row, token])] = True
    return holds
