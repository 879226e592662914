"""How strongly the words of many sentence pairs attend to each other, read on any model, tuned or exact.

The pass ends at the last layer that is needed, before the costly output layer.
"""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from engine.inspection.alignment import mix_heads, pool_words, pooling_tables
from engine.inspection.teacher_forcing import cross_weights
from engine.models.config import Seq2SeqConfig
from engine.models.protocol import Model, pad_batch
from engine.search.decoder import pair_batches
from engine.system.errors import is_out_of_memory
from engine.system.progress import OnStep
from engine.system.threads import run_in_parallel
from engine.text.tokens import Tokens, Word, words_of

Heads = Sequence[tuple[int, int]]  # (layer, head) of cross attention
WordsOf = Callable[[Tokens], list[Word]]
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
    model: Model, pairs: Sequence[tuple[Tokens, Tokens]], heads: Heads, on_step: OnStep, words_in: WordsOf = words_of
) -> list[Links | None]:
    """With no `heads`, each pair chooses its own. `on_step` runs between layers, so that typing never waits long.

    None where there is no attention, no word, or more tokens than the model takes.
    """
    found: list[Links | None] = [None] * len(pairs)
    grids = model.config.attention_grids
    if "cross" not in grids:
        return found
    wanted = list(heads) or [(layer, head) for layer, head in np.ndindex(grids["cross"])]

    on_cpu = _pools_on_host(model)

    def read(batch: list[int], on_step: OnStep) -> list[tuple[int, Links | None]]:
        """No recursion: a function that calls itself is a cycle, and would keep the model open until a collection."""
        done: list[tuple[int, Links | None]] = []
        waiting = [batch]
        while waiting:
            on_step()
            part = waiting.pop()
            own = [pairs[i] for i in part]
            try:
                pool = _links_on_host if on_cpu else _links_on_device
                cross = _cross(model, own, wanted, on_step)
                done += zip(part, pool(cross, own, model.config, bool(heads), words_in), strict=True)
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error) or len(part) == 1:
                    raise
                waiting += part[len(part) // 2 :], part[: len(part) // 2]
        return done

    fitting = (place for place, pair in enumerate(pairs) if all(pair) and model.config.fits(*map(len, pair)))
    batches = pair_batches(pairs, fitting, 0 if on_cpu else len(wanted))
    with closing(run_in_parallel(read, batches, len(batches) // _BATCHES_A_LANE if on_cpu else 1, on_step)) as results:
        for index, links in chain.from_iterable(results):
            found[index] = links
    return found


def links_from(
    cross: np.ndarray, source: Tokens, target: Tokens, config: Seq2SeqConfig, aligns: bool, words_in: WordsOf = words_of
) -> Links | None:
    """`cross` is [head, target token, source token]. Unless each of its heads `aligns`, the pair chooses among them."""
    sources = words_in(source)
    targets = words_in(target)
    if not (sources and targets):
        return None
    tables = pooling_tables(sources, targets, len(target), len(source), config.attention_grids, config.decoder_only)
    weights = pool_words(cross[:, : len(target), : len(source)], *tables, config.decoder_only)
    return Links(sources, targets, (weights.mean(-1) if aligns else mix_heads(weights)).T)


def _pools_on_host(model: Model) -> bool:
    return model.device.type == "cpu"


def _links_on_host(
    cross: Tensor, pairs: Sequence[tuple[Tokens, Tokens]], config: Seq2SeqConfig, aligns: bool, words_in: WordsOf
) -> list[Links | None]:
    """One by one, so that not even the last bit depends on the batch."""
    return [links_from(own, *pair, config, aligns, words_in) for own, pair in zip(cross.numpy(), pairs, strict=True)]


def _links_on_device(
    cross: Tensor, pairs: Sequence[tuple[Tokens, Tokens]], config: Seq2SeqConfig, aligns: bool, words_in: WordsOf
) -> list[Links | None]:
    """`links_from` for a padded batch [pair, head, target token, source token]. Only the mixture reaches the host."""
    words = [(words_in(source), words_in(target)) for source, target in pairs]
    keys = np.zeros((len(pairs), max(1, *(len(sources) for sources, _ in words)), cross.shape[3]), np.float32)
    queries = np.zeros((len(pairs), max(1, *(len(targets) for _, targets in words)), cross.shape[2]), np.float32)
    kinds = config.attention_grids
    for row, ((source, target), (sources, targets)) in enumerate(zip(pairs, words, strict=True)):
        keys[row, : len(sources), : len(source)], queries[row, : len(targets), : len(target)] = pooling_tables(
            sources, targets, len(target), len(source), kinds, config.decoder_only
        )
    mixtures = _mixed(cross, keys, queries, config.decoder_only, aligns)
    return [
        Links(sources, targets, mixture[: len(sources), : len(targets)].T) if sources and targets else None
        for mixture, (sources, targets) in zip(mixtures, words, strict=True)
    ]


@torch.inference_mode()
def _mixed(cross: Tensor, keys: np.ndarray, queries: np.ndarray, decoder_only: bool, aligns: bool) -> np.ndarray:
    tables = (torch.from_numpy(table).to(cross.device) for table in (keys, queries))
    # In float64, the padding's part in the order of the sums is far below what float32 shows.
    weights = pool_words(cross, next(tables), next(tables), decoder_only).double()
    return (weights.mean(-1) if aligns else mix_heads(weights)).float().cpu().numpy()


def _cross(model: Model, pairs: Sequence[tuple[Tokens, Tokens]], heads: Heads, on_layer: OnStep) -> Tensor:
    """[pair, head, target token, source token], padded."""
    source = pad_batch((source.ids for source, _ in pairs), model.source_pad_id, model.device)
    target = pad_batch((target.ids for _, target in pairs), model.config.pad_id, model.device)
    return _attention(model, source, target, heads, on_layer)


@torch.inference_mode()
def _attention(model: Model, source: Tensor, target: Tensor, heads: Heads, on_layer: OnStep) -> Tensor:
    wanted = sorted({layer for layer, _ in heads})
    layers = dict(zip(wanted, cross_weights(model, source, target, wanted, on_layer), strict=True))
    if len(heads) == sum(each.shape[1] for each in layers.values()):
        return torch.cat(list(layers.values()), 1).float()
    return torch.stack([layers[layer][:, head] for layer, head in heads], 1).float()


def diagonal(rows: int, columns: int) -> np.ndarray:
    """For a model without attention: words are taken to keep their order."""
    distances = np.linspace(0, 1, rows)[:, None] - np.linspace(0, 1, columns)
    return np.exp(-((distances * columns) ** 2))
