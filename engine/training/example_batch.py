"""Drawing one real batch of a run, with its model's predictions, for the Batch view."""

import math

import numpy as np
import torch
from torch import Tensor

from engine.runs.example_batch import PADDING, ExampleBatch, ExamplePair, Prediction
from engine.runs.run import Run
from engine.store.loading import load_translation_model
from engine.system.errors import RunError
from engine.tokenizers.base import Vocabulary
from engine.training.dataset import Pairs

_PAIRS_SHOWN = 8
_WIDTH_SHOWN = 9
_FAVOURITES = 7


@torch.inference_mode()
def example_batch(run: Run, step: int) -> ExampleBatch:
    """One of the run's first batches, as a CPU pads it, with the predictions of its model at `step`."""
    if not run.can_go_on():
        raise RunError(f"The run {run.name} no longer has its training pairs.")
    settings = run.read_config().settings
    with run.held():
        history = run.history()
        step = step if step in history else max(history)
        model = load_translation_model(history[step])
    network, tokenizer = model.network, model.tokenizer
    pairs = Pairs(run.data_folder / "train", network.source_pad_id, network.config.pad_id)
    tokens = math.ceil(settings.batch_tokens / math.ceil(settings.batch_tokens / settings.device_tokens))

    def fitness(rows: np.ndarray) -> tuple[int, float]:
        """Short enough to be seen whole, and with the most padding to see."""
        own = pairs.lengths[rows]
        return -max(own.max(), _WIDTH_SHOWN), own.max(0).sum() / own.sum(1).mean()

    rows = max(pairs.batches(tokens, (settings.seed, 0))[:500], key=fitness)
    lengths = pairs.lengths[rows]
    shown = np.unique(np.linspace(0, len(rows) - 1, _PAIRS_SHOWN).astype(int))
    source, target = (side[shown] for side in pairs.tensors(rows))
    vocabulary, smoothing = network.output.out_features, settings.label_smoothing

    def pieces(ids: Tensor, length: int, side: Vocabulary = tokenizer.target) -> list[str]:
        named = [side.pieces[each] if each < len(side) else f"<{each}>" for each in ids[:length].tolist()]
        return named + [PADDING] * (len(ids) - length)

    def prediction(gold: Tensor, logits: Tensor) -> Prediction:
        ids = torch.cat([gold[None], logits.index_fill(0, gold, -torch.inf).topk(_FAVOURITES).indices])
        targets = [(1 - smoothing) * (place == 0) + smoothing / vocabulary for place in range(len(ids))]
        return Prediction(pieces(ids, len(ids)), targets, logits.softmax(0)[ids].tolist())

    found = []
    for row, (read, written) in enumerate(lengths[shown].tolist()):
        logits = network.forward(source[row : row + 1], target[row : row + 1])[0]
        start = tokenizer.source.pieces[source[row, read - 1]] if network.config.decoder_only else "<start>"
        inputs = [start, *pieces(target[row, :-1], written - 1)]
        predictions = list(map(prediction, target[row, :written], logits))
        found.append(
            ExamplePair(pieces(source[row], read, tokenizer.source), inputs, pieces(target[row], written), predictions)
        )
    places = int(lengths.max(0).sum()) * len(rows)
    return ExampleBatch(step, found, len(rows), places, places - int(lengths.sum()), vocabulary)
