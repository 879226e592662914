"""The training part of `gpu-check`: a card's updates against the CPU's, and the figures that the docs await."""

import copy
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor

from benchmarks.training import stock
from engine import Run, SearchOptions, Translator, evaluate, read_test_set
from engine.models.config import Seq2SeqConfig
from engine.models.protocol import Seq2Seq
from engine.models.weights import new_model, weights_of
from engine.runs.events import Warned
from engine.runs.monitor import polled
from engine.runs.run import Position
from engine.training.dataset import Pairs, write_pairs
from engine.training.distributed import ProcessGroup
from engine.training.prepare import model_config
from engine.training.presets import make_settings
from engine.training.update import Updater

Finding = tuple[str, float, float]  # what was compared, how far apart, and the most allowed
CPU = torch.device("cpu")
_SMALL = {"d_model": 16, "heads": 2, "d_ff": 32, "encoder_layers": 1, "decoder_layers": 1, "vocab_size": 300}


@contextmanager
def random_pairs(config: Seq2SeqConfig, count: int, usual_length: int) -> Iterator[Pairs]:
    """With lengths spread as those of real sentences are."""
    chance = random.Random(0)

    def sentence(length: float) -> list[int]:
        return [*chance.choices(range(1, config.pad_id), k=min(round(length), 5 * usual_length)), config.end_id]

    lengths = [usual_length * chance.lognormvariate(-0.12, 0.5) for _ in range(count)]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        stem = Path(folder, "pairs")
        write_pairs(stem, [[(sentence(each), sentence(each * chance.uniform(0.85, 1.2))) for each in lengths]])
        yield Pairs(stem, config.pad_id, config.pad_id)


def compare_training(reference: Seq2Seq, device: torch.device) -> Iterator[Finding]:
    """Each update takes all the pairs, so the CPU's padded batches and a card's packed ones hold the same."""
    warned: list[Warned] = []

    def trained(device: torch.device, waits: bool = False, **changes: Any) -> tuple[Tensor, Tensor]:
        """Three updates' losses, and how far each weight moved. One that `waits` for the device can't be captured."""
        network = copy.deepcopy(reference).to(device).train()
        if waits:
            network.embedding.register_forward_hook(lambda *given: given[2] + 0 * given[2].sum().item())
        plain = {"batch_tokens": 1000, "optimiser": "sgd", "precision": "float32", "compile_layers": "off"}
        settings = make_settings("base", plain, changes)
        losses = []
        with closing(Updater(network, pairs, settings, ProcessGroup(device), warned.append)) as updater:
            stream = updater.stream(Position())
            for step in (1, 2, 3):
                updater.update([next(stream)], step, 0.01 if settings.optimiser == "sgd" else 1e-4)
                losses.append(updater.take_means().loss)
        before = weights_of(reference)
        moves = [(weight.cpu() - before[name]).ravel() for name, weight in weights_of(network).items()]
        return torch.tensor(losses), torch.cat(moves)

    with random_pairs(reference.config, 16, 10) as pairs:
        losses, moves = trained(CPU)
        ways: dict[str, tuple[dict[str, Any], float]] = {
            "float32": ({}, 0.01),
            "bfloat16": ({"precision": "bfloat16"}, 0.3),
            "compiled": ({"compile_layers": "on"}, 0.01),
        }
        if reference.config.float16_safe:
            ways["float16"] = {"precision": "float16"}, 0.2
        for name, (changes, allowed) in ways.items():
            found_losses, found_moves = trained(device, packing="on", **changes)
            yield f"{name} training, losses", (found_losses - losses).abs().max().item(), allowed / 5
            yield f"{name} training, updates (relative)", ((found_moves - moves).norm() / moves.norm()).item(), allowed
        for name in ("adam", "muon"):
            found, expected = (trained(each, optimiser=name, consistency=1)[0] for each in (device, CPU))
            yield f"{name}, losses", (found - expected).abs().max().item(), 0.02
        yield "; ".join(["failed captures and compilations", *(each.message for each in warned)]), len(warned), 0
        yield "losses after a failed capture", (trained(device, waits=True)[0] - losses).abs().max().item(), 0.002
        torch.rand(1, device=device)  # which raises, if that has left the generator capturing


def compare_replays(device: torch.device) -> Iterator[Finding]:
    """A resume's first update is eager where the unbroken run's was replayed. Both must draw the same dropout."""
    settings = make_settings("gpu", _SMALL, {"batch_tokens": 256, "packing": "on", "precision": "float32"})
    config = cast(Seq2SeqConfig, model_config(settings, 300))
    network = new_model(config).to(device).train()
    losses = []
    with (
        random_pairs(config, 16, 10) as pairs,
        closing(Updater(network, pairs, settings, ProcessGroup(device))) as updater,
    ):
        batch = next(updater.stream(Position()))
        for step in (1, 2, 1):
            updater.update([batch], step, 0, progress=1)
            losses.append(updater.take_means().loss)
    yield "a replay's dropout, against the eager one of its step", abs(losses[2] - losses[0]), 1e-5
    yield "two steps with the same dropout", float(losses[1] == losses[0]), 0


def time_training(device: torch.device, small: bool) -> Iterator[str]:
    for preset, usual_length, wanted in (("base", 29, 1.9), ("tiny", 15, 8)):
        settings = make_settings(preset, _SMALL | {"batch_tokens": 128} if small else {})
        config = cast(Seq2SeqConfig, model_config(settings, settings.vocab_size))
        updates = 1 if small else 30
        with random_pairs(config, 50 if small else 50_000, usual_length) as pairs:
            fast = _speed(_updates(config, pairs, settings, device), device, updates)
            if preset == "base":
                other, peer = stock(config, settings, pairs, device), "a stock nn.Transformer loop"
            else:
                slow = make_settings(settings, {"packing": "off"})
                other, peer = _updates(config, pairs, slow, device, parts=2), "padded and eager, in two passes"
            ratio = fast / _speed(other, device, updates)
            del other
        yield f"training {preset}: {fast:,.0f} target tokens a second, {ratio:.1f} times {peer} (wanted: {wanted})"


def _updates(
    config: Seq2SeqConfig, pairs: Pairs, settings: Any, device: torch.device, parts: int = 1
) -> Callable[[], int]:
    network = new_model(config).to(device).train()
    updater = Updater(network, pairs, settings, ProcessGroup(device), lambda warned: print(f"  {warned.message}"))
    updater.parts = parts
    stream = updater.stream(Position())

    def update() -> int:
        drawn = [next(stream) for _ in range(updater.passes)]
        updater.update(drawn, stream.batch, 1e-4)
        numbers = (each if each.ndim == 1 else each[:, 0] for each in drawn)
        return sum(int(pairs.lengths[each, 1].sum()) for each in numbers)

    return update


def _speed(update: Callable[[], int], device: torch.device, updates: int) -> float:
    """In target tokens a second, after as many updates that warm up."""
    for _ in range(2):
        began = time.perf_counter()
        tokens = sum(update() for _ in range(updates))
        if device.type != "cpu":
            torch.accelerator.synchronize(device)
    return tokens / (time.perf_counter() - began)


def train_multi30k(folder: Path, device: torch.device, *more: str) -> str:
    """The command from start to end, on the tokenised files, and then the test BLEU of its best checkpoint."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        run = Run(Path(scratch, "run"))
        command = [sys.executable, str(Path(__file__).parents[1] / "main.py"), "train", "-o", str(run.folder)]
        for flag, split in (("--corpus", "train"), ("--valid", "val")):
            command += [flag, str(folder / f"{split}.en.gz"), flag, str(folder / f"{split}.de.gz")]
        began = time.perf_counter()
        subprocess.run([*command, "--preset=gpu", "--set=bleu_tokenizer=none", f"--device={device}", *more], check=True)
        seconds = time.perf_counter() - began
        test_set = read_test_set(*(folder / f"test_2016_flickr.{side}.gz" for side in ("en", "de")))
        model = Translator(run.folder, device=str(device), raw=True)
        options = SearchOptions(beam=5, alpha=1, length_rule="power")
        (system,) = evaluate([model], test_set, options, "none", count_errors=False, any_language=True).systems
        count = len(polled(run).checkpoints)
    return f"Multi30k: {system.scores.bleu:.1f} BLEU in {seconds:.0f} s, {count} checkpoints (wanted: 42 in 90)"
