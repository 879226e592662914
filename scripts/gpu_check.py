"""Checks a GPU against float32 on the CPU, and times decoding and training on it.

The models have real sizes and random weights, so it needs no network and no data.
`--device cpu --small` runs the same code in seconds, with no GPU.
"""

import argparse
import copy
import random
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
from gpu_peers import BEAM, peers
from gpu_training import compare_replays, compare_training, time_training, train_multi30k
from torch import Tensor

from engine.backends.choice import accelerate
from engine.backends.cuda.torch_graphs import Graphed
from engine.inspection.teacher_forcing import Recorder
from engine.models.families.recurrent import RecurrentConfig
from engine.models.families.t5 import T5Config
from engine.models.families.transformer import TransformerConfig
from engine.models.protocol import Seq2Seq, pad_batch
from engine.models.tap import Site
from engine.models.weights import new_model, weights_of
from engine.search.beam import beam_search
from engine.search.options import SearchOptions
from engine.system.errors import SettingError
from engine.system.hardware import choose_device
from engine.system.runtime import tune_process

CPU = torch.device("cpu")
Config = T5Config | TransformerConfig | RecurrentConfig
Finding = tuple[str, float, float]  # what was compared, how far apart, and the most allowed


def configs(small: bool) -> dict[str, Config]:
    width = 16 if small else 512
    layers = 1 if small else 6
    heads = 2 if small else 8

    def common(real_vocab: int, layers: int) -> dict[str, Any]:
        vocab = 64 if small else real_vocab
        pad = vocab - 1
        ids = {"pad_id": pad, "start_id": pad, "end_id": 0, "banned_ids": (pad,)}
        return {"vocab_size": vocab, "d_model": width, "encoder_layers": layers, "decoder_layers": layers, **ids}

    blocks: dict[str, Any] = {"heads": heads, "d_ff": 4 * width}
    return {
        "T5-small": T5Config(**common(32_128, layers), **blocks, d_head=width // heads),
        "OPUS-MT": TransformerConfig(**common(58_101, layers), **blocks, activation="swish"),
        "LSTM, Luong": RecurrentConfig(**common(8000, 2), cell="lstm", attention="luong"),
        "GRU, Bahdanau": RecurrentConfig(**common(8000, 1), cell="gru", attention="bahdanau"),
    }


def random_network(config: Config) -> Seq2Seq:
    torch.manual_seed(0)
    network = new_model(config).eval()
    if isinstance(config, T5Config):
        # T5 doesn't scale its attention. Without small weights it is all but one-hot, and magnifies rounding.
        for name, weight in weights_of(network).items():
            if "attention" in name and weight.ndim == 2:
                weight.mul_(config.d_head**-0.25)
    return network


def sentences(config: Config, count: int, shortest: int, longest: int, seed: int = 0) -> list[list[int]]:
    chance = random.Random(seed)
    lengths = [chance.randint(shortest, longest) for _ in range(count)]
    return [[*chance.choices(range(1, config.pad_id), k=length - 1), config.end_id] for length in lengths]


def gap(found: Tensor, expected: Tensor) -> float:
    return (found.cpu().float() - expected).abs().max().item()


@torch.inference_mode()
def compare_forward(reference: Seq2Seq, config: Config, device: torch.device) -> Iterator[Finding]:
    batch = [pad_batch(sentences(config, 4, 3, 20, seed), config.pad_id) for seed in (0, 1)]
    network = copy.deepcopy(reference).to(device)
    moved = [side.to(device) for side in batch]
    sites = [Site(kind, "weights") for kind in config.attention_grids]
    ours = Recorder(sites)
    theirs = Recorder(sites)
    expected = reference.forward(batch[0], batch[1], theirs)
    yield "logits", gap(network.forward(moved[0], moved[1]), expected), 2e-3
    network.forward(moved[0], moved[1], ours)
    for site in sites:
        pairs = zip(ours.recorded(site), theirs.recorded(site), strict=True)
        yield f"{site.kind} attention", max(gap(one, other) for one, other in pairs), 2e-4


def compare_search(reference: Seq2Seq, config: Config, device: torch.device) -> Iterator[Finding]:
    """Random weights make near ties, which rounding may break either way, so scores are compared, not words."""
    sources = sentences(config, 4, 3, 12)
    options = SearchOptions(n_best=4, extra_length=4)
    network = copy.deepcopy(reference).to(device)
    expected = beam_search(reference, sources, options)
    for precision, allowed in (("float32", 2e-3), ("float16", 0.05), ("bfloat16", 0.3)):
        if precision == "float16" and not config.float16_safe:
            continue  # refused on a GPU, since real T5 weights overflow
        fast = accelerate(network, precision)[0]
        beam_search(fast, sources[::-1], options)  # so that a CUDA graph is checked in its second use
        found = beam_search(fast, sources, options)
        if isinstance(fast, Graphed):
            yield f"{precision} search, failed graph captures", float(fast.slowdown is not None), 0
        gaps = []
        for source, result in zip(sources, found, strict=True):
            for hypothesis in result.hypotheses:
                target = torch.tensor([hypothesis.ids])
                with torch.inference_mode():
                    log_probs = reference.forward(torch.tensor([source]), target).log_softmax(2)
                gaps.append(
                    gap(torch.tensor(hypothesis.token_log_probs), log_probs.gather(2, target[..., None]).ravel())
                )
        yield f"{precision} search, each token's log P", torch.tensor(gaps).max().item(), allowed
        if precision == "float32":
            scores = (torch.tensor([result.hypotheses[0].score for result in each]) for each in (found, expected))
            yield "float32 search, best scores", gap(*scores), 0.02


def seconds(work: Callable[[], object], device: torch.device, repeats: int) -> float:
    """The median, after a run that warms up."""
    times = []
    for _ in range(repeats + 1):
        began = time.perf_counter()
        work()
        if device.type != "cpu":
            torch.accelerator.synchronize(device)
        times.append(time.perf_counter() - began)
    return sorted(times[1:])[repeats // 2]


def time_decoding(reference: Seq2Seq, config: Config, device: torch.device, small: bool, alone: bool) -> Iterator[str]:
    # With the end token banned, every search takes exactly `length` steps.
    endless = copy.deepcopy(reference).to(device)
    endless.config = config.model_copy(update={"banned_ids": (config.pad_id, config.end_id)})
    network, precision, _ = accelerate(endless)
    length = 4 if small else 30
    repeats = 1 if small else 5
    others = {} if alone else peers(config, device, precision)
    for count in (1, 4 if small else 128):
        sources = sentences(config, count, length, length)
        taken = seconds(partial(beam_search, network, sources, SearchOptions(BEAM, extra_length=0)), device, repeats)
        yield f"decoding {count} x {length} tokens, beam {BEAM}, {precision}: {1000 * taken:,.0f} ms"
        for name, decode in others.items():
            try:
                other = seconds(partial(decode, sources, length), device, repeats)
                yield f"  {name}: {1000 * other:,.0f} ms, {other / taken:.1f} times as long"
            except RuntimeError as error:  # such as a wheel built for another CUDA
                yield f"  {name} doesn't run here: {error}"


def passes(findings: Iterator[Finding]) -> bool:
    """Prints each finding. A crash fails its own group only, so that one run shows every fault."""
    verdicts = []
    try:
        for what, found, allowed in findings:
            verdicts.append(found <= allowed)  # NaN fails
            print(f"  {'ok    ' if verdicts[-1] else 'FAILED'} {what}: {found:.1e} (at most {allowed:.0e})", flush=True)
    except Exception:
        print(f"  FAILED\n{traceback.format_exc()}", flush=True)
        return False
    return all(verdicts)


def check(config: Config, device: torch.device, arguments: argparse.Namespace) -> bool:
    reference = random_network(config)
    small = arguments.small
    # cuDNN's cells round to 10 bits by default, which would hide a small fault.
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        verdicts = [
            passes(compare_forward(reference, config, device)),
            passes(compare_search(reference, config, device)),
            passes(compare_training(reference, device)),
        ]

    def timings() -> Iterator[Finding]:
        for line in time_decoding(reference, config, device, small, arguments.no_peer):
            print(f"  {line}", flush=True)
        yield from ()  # no findings, but `passes` reports a crash here as it does elsewhere

    return passes(timings()) and all(verdicts)


def check_training(device: torch.device, arguments: argparse.Namespace) -> Iterator[Finding]:
    yield from compare_replays(device)
    for line in time_training(device, arguments.small):
        print(f"  {line}", flush=True)
    if arguments.multi30k:
        print(f"  {train_multi30k(arguments.multi30k, device)}", flush=True)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("gpu-check", description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--small", action="store_true", help="tiny models and batches")
    parser.add_argument("--no-peer", action="store_true", help="don't time transformers and CTranslate2")
    parser.add_argument("--multi30k", type=Path, help="its tokenised files, to train the gpu preset on")
    arguments = parser.parse_args(argv)
    try:
        device = choose_device(arguments.device)
    except SettingError as error:
        sys.exit(f"No GPU for torch {torch.__version__}, so nothing was checked. {error}")
    print(f"{torch.cuda.get_device_name(device) if device.type == 'cuda' else device}, torch {torch.__version__}")
    tune_process()
    failed = []
    for name, config in configs(arguments.small).items():
        print(name, flush=True)
        if not check(config, device, arguments):
            failed.append(name)
    print("Training", flush=True)
    if not passes(check_training(device, arguments)):
        failed.append("training")
    if failed:
        sys.exit(f"Failed: {'; '.join(failed)}.")
    print("All checks passed.")


if __name__ == "__main__":
    main()
