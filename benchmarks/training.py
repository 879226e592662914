"""Our training step beside a stock `nn.Transformer` loop of the same shape, in turns, on Multi30k.

python benchmarks/training.py ../shared/data/multi30k/tok
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import torch
from torch import nn

from engine import CorpusSpec, RunConfig, create_run, make_settings
from engine.models.families.transformer.network import sinusoids
from engine.models.weights import new_model
from engine.runs.run import Position
from engine.store.card import read_card
from engine.system.progress import quietly
from engine.system.threads import tune_training_process
from engine.training.dataset import BatchStream, Pairs
from engine.training.distributed import ProcessGroup
from engine.training.loss import to_device
from engine.training.prepare import prepare_data
from engine.training.update import Updater

STEPS = 3
Step = Callable[[], int]  # one update; returns its target tokens


def stock(config, settings, pairs: Pairs, device: torch.device | str = "cpu") -> Step:
    """As in torch's tutorial, but with tied embeddings, batches sorted by length, and bfloat16 on a card."""
    on_a_card = torch.device(device).type == "cuda"
    embedding = nn.Embedding(config.vocab_size, config.d_model, device=device)
    nn.init.normal_(embedding.weight, std=config.d_model**-0.5)
    shape = config.d_model, config.heads, config.encoder_layers, config.decoder_layers, config.d_ff, config.dropout
    model = nn.Transformer(*shape, batch_first=True, device=device)
    positions = sinusoids(512, config.d_model).to(device)
    parameters = [*model.parameters(), embedding.weight]
    optimiser = torch.optim.Adam(parameters, 1e-4, (0.9, 0.98), 1e-9, fused=on_a_card or None)
    batches = BatchStream(partial(pairs.batches, settings.batch_tokens), seed=1)

    def embed(tokens):
        return nn.functional.dropout(
            embedding(tokens) * config.d_model**0.5 + positions[: tokens.shape[1]], config.dropout
        )

    @torch.autocast("cuda", torch.bfloat16, enabled=on_a_card)
    def loss_of(source, target):
        inputs = nn.functional.pad(target[:, :-1], (1, 0), value=config.start_id)
        padding = source == config.pad_id
        causal = nn.Transformer.generate_square_subsequent_mask(inputs.shape[1], device=device)
        features = model(
            embed(source),
            embed(inputs),
            tgt_mask=causal,
            tgt_is_causal=True,
            src_key_padding_mask=padding,
            memory_key_padding_mask=padding,
        )
        logits = (features @ embedding.weight.T).flatten(0, 1)
        return nn.functional.cross_entropy(logits, target.flatten(), ignore_index=config.pad_id, label_smoothing=0.1)

    def step() -> int:
        source, target = pairs.tensors(next(batches))
        loss = loss_of(*(to_device(side, torch.device(device)) for side in (source, target)))
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(parameters, 1.0)
        optimiser.step()
        return int((target != config.pad_id).sum())

    return step


def ours(updater: Updater) -> Step:
    batches = updater.stream(Position())

    def step() -> int:
        updater.update([next(batches) for _ in range(updater.passes)], batches.batch, 1e-4)
        return updater.take_means().tokens

    return step


def compare(corpus: Path, rounds: int) -> None:
    settings = make_settings("plain")
    wanted = RunConfig(corpus=CorpusSpec(files=(corpus / "train.en.gz", corpus / "train.de.gz")), settings=settings)
    with tempfile.TemporaryDirectory() as scratch:
        run = create_run(Path(scratch) / "run", wanted)
        prepare_data(run, wanted, quietly)
        config = read_card(run.data_folder).config
        group = ProcessGroup(torch.device("cpu"))
        pairs = Pairs(run.data_folder / "train", config.pad_id, config.pad_id)
        adam, muon, packed = (
            Updater(new_model(config), pairs, make_settings(settings, changes), group)
            for changes in ({"optimiser": "adam"}, {}, {"packing": "on"})
        )
        loops = {
            "stock, Adam": stock(config, settings, pairs),
            "ours, Adam": ours(adam),
            "ours, Muon": ours(muon),
            "ours, Muon, packed as for a GPU": ours(packed),
        }
        print(f"{torch.get_num_threads()} threads; ours in {adam.dtype}")
        with closing(adam), closing(muon), closing(packed):
            race(loops, rounds)


def race(loops: dict[str, Step], rounds: int) -> None:
    speeds = {name: [] for name in loops}
    for _ in range(1 + rounds):  # the first warms up
        for name, step in loops.items():
            began = time.perf_counter()
            tokens = sum(step() for _ in range(STEPS))
            speeds[name].append(tokens / (time.perf_counter() - began))
    print("| loop | target tokens a second | ratio |")
    medians = [statistics.median(own[1:]) for own in speeds.values()]
    for name, speed in zip(loops, medians, strict=True):
        print(f"| {name} | {speed:,.0f} | {speed / medians[0]:.2f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    tune_training_process()  # as in a real run; the stock loop gains from it too
    compare(arguments.folder, arguments.rounds)
