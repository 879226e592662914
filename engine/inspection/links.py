"""How strongly the words of many sentence pairs attend to each other, read on any model, tuned or exact.

The pass ends at the last layer that is needed, before the costly output layer.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch

from engine.inspection.alignment import automatic_mixture, pool_words
from engine.inspection.teacher_forcing import cross_weights
from engine.models.config import Seq2SeqConfig
from engine.models.protocol import Model, pad_batch
from engine.search.decoder import pair_batches
from engine.system.progress import OnStep
from engine.system.threads import run_in_parallel
from engine.text.tokens import Tokens, Word, words_of

Heads = Sequence[tuple[int, int]]  # (layer, head) of cross attention
_BATCHES_A_LANE = 8  # only a file's many batches run side by side, since each then takes longer


@dataclass(frozen=True, eq=False)
class Links:
    source_words: list[Word]
    target_words: list[Word]
    weights: np.ndarray  # [target word, source word], mixed from the heads that align


def best_sum(gains: np.ndarray) -> range:
    """The neighbours, at least one, whose gains add up to the most."""
    totals = np.concatenate([[0], gains.astype(np.float64).cumsum()])
    end = int((totals[1:] - np.minimum.accumulate(totals[:-1])).argmax()) + 1
    return range(int(totals[:end].argmin()), end)


def read_links(
    model: Model, pairs: Sequence[tuple[Tokens, Tokens]], heads: Heads, on_step: OnStep
) -> list[Links | None]:
    """With no `heads`, each pair chooses its own. `on_step` runs between layers, so that typing never waits long.

    None where there is no attention, no word, or more tokens than the model takes.
    """
    found: list[Links | None] = [None] * len(pairs)
    grids = model.config.attention_grids
    if "cross" not in grids:
        return found
    wanted = list(heads) or [(layer, head) for layer, head in np.ndindex(grids["cross"])]

    def read(batch: list[int], on_step: OnStep) -> Iterator[tuple[int, np.ndarray]]:
        on_step()
        return zip(batch, _cross(model, [pairs[i] for i in batch], wanted, on_step), strict=True)

    fitting = (place for place, pair in enumerate(pairs) if all(pair) and model.config.fits(*map(len, pair)))
    batches = pair_batches(pairs, fitting)
    lanes = len(batches) // _BATCHES_A_LANE if model.device.type == "cpu" else 1
    with closing(run_in_parallel(read, batches, lanes, on_step)) as results:
        for index, cross in chain.from_iterable(results):
            found[index] = links_from(cross, *pairs[index], model.config, bool(heads))
    return found


def links_from(cross: np.ndarray, source: Tokens, target: Tokens, config: Seq2SeqConfig, aligns: bool) -> Links | None:
    """`cross` is [head, target token, source token]. Unless each of its heads `aligns`, the pair chooses among them."""
    sources = words_of(source)
    targets = words_of(target)
    if not (sources and targets):
        return None
    weights = pool_words(
        cross[:, : len(target), : len(source)], sources, targets, config.attention_grids, config.decoder_only
    )
    return Links(sources, targets, weights.mean(0) if aligns else automatic_mixture(weights[None]))


@torch.inference_mode()
def _cross(model: Model, pairs: Sequence[tuple[Tokens, Tokens]], heads: Heads, on_layer: OnStep) -> np.ndarray:
    """[pair, head, target token, source token], padded."""
    source = pad_batch((source.ids for source, _ in pairs), model.source_pad_id, model.device)
    target = pad_batch((target.ids for _, target in pairs), model.config.pad_id, model.device)
    wanted = sorted({layer for layer, _ in heads})
    layers = dict(zip(wanted, cross_weights(model, source, target, wanted, on_layer), strict=True))
    if len(heads) == sum(each.shape[1] for each in layers.values()):
        return torch.cat(list(layers.values()), 1).float().cpu().numpy()
    return torch.stack([layers[layer][:, head] for layer, head in heads], 1).float().cpu().numpy()


def diagonal(rows: int, columns: int) -> np.ndarray:
    """For a model without attention: words are taken to keep their order."""
    distances = np.linspace(0, 1, rows)[:, None] - np.linspace(0, 1, columns)
    return np.exp(-((distances * columns) ** 2))
