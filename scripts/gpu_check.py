"""Checks a GPU against float32, races it against CTranslate2 and transformers, and prints one table.

It needs no network. A failed check fails the command, and a figure under its target is only marked.
`--device cpu --small` runs the same code in seconds, with no GPU.
To add rows, write a generator of `Row`s, and name it in `sections`.
"""

import argparse
import copy
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import gpu_peers
import torch
from gpu_models import configs, llama, random_mapped, random_network, sentences
from gpu_peers import BEAM
from gpu_training import Finding, compare_replays, compare_training, time_training, train_multi30k
from torch import Tensor

from engine.backends.choice import accelerate
from engine.files.text_files import read_lines
from engine.inspection.teacher_forcing import Recorder
from engine.models.config import Head, Seq2SeqConfig
from engine.models.protocol import Seq2Seq, pad_batch
from engine.models.tap import HeadAblation, Site
from engine.search.decoder import search
from engine.search.inputs import Input
from engine.search.options import Rules, SearchOptions
from engine.store.locate import STARTER_NAME, find_local
from engine.system.errors import SettingError
from engine.system.hardware import choose_device
from engine.system.runtime import tune_process
from engine.translation.translator import Translator

_ALLOWED = {"float32": 2e-3, "auto": 0.05, "bfloat16": 0.3, "int8": 0.3}  # of a token's log P


class Row(NamedTuple):
    what: str
    found: str = ""
    wanted: str = ""
    verdict: str = ""  # ok, short or FAILED


def checked(findings: Iterable[Finding]) -> Iterator[Row]:
    for what, found, allowed in findings:
        yield Row(what, f"{found:.2g}", f"at most {allowed:g}", "ok" if found <= allowed else "FAILED")  # NaN fails


def gap(found: Tensor, expected: Tensor) -> float:
    return (found.cpu().float() - expected.cpu()).abs().max().item()


@torch.inference_mode()
def compare_forward(reference: Seq2Seq, network: Seq2Seq) -> Iterator[Finding]:
    config = reference.config
    batch = [pad_batch(sentences(config, 4, 3, 20, seed), config.pad_id) for seed in (0, 1)]
    moved = [side.to(network.device) for side in batch]
    sites = [Site(kind, "weights") for kind in config.attention_grids]
    ours, theirs = Recorder(sites), Recorder(sites)
    yield "logits", gap(network.forward(moved[0], moved[1]), reference.forward(batch[0], batch[1], theirs)), 2e-3
    network.forward(moved[0], moved[1], ours)
    pairs = (pair for site in sites for pair in zip(ours.recorded(site), theirs.recorded(site), strict=True))
    yield "attention", max(gap(*pair) for pair in pairs), 2e-4


@torch.inference_mode()
def compare_search(reference: Seq2Seq, network: Seq2Seq, precision: str) -> Iterator[Finding]:
    """Random weights make near ties, which rounding may break either way, so scores are compared, not words."""
    config = reference.config
    inputs = [Input(ids, (5, 6)[:number]) for number, ids in enumerate(sentences(config, 3, 3, 12))]
    fast, used, slowdown = accelerate(network, precision)
    off = frozenset(Head(kind, 0, 0) for kind in list(config.attention_grids)[:1])
    plain = SearchOptions(n_best=4, extra_length=4)
    ruled = SearchOptions(3, n_best=3, extra_length=4, heads_off=off, rules=Rules(min_length=4, no_repeat=2))
    gaps = []
    for options in (plain, ruled, SearchOptions(n_best=2, extra_length=4, sample=True, top_k=40, top_p=0.9)):
        search(fast, inputs[::-1], options)  # so that a CUDA graph is checked in its second use
        tap = HeadAblation(config, reference.device, options.heads_off)
        for each, result in zip(inputs, search(fast, inputs, options), strict=True):
            for found in result.hypotheses:
                source, target = (torch.tensor([ids], device=reference.device) for ids in (each.source, found.ids))
                expected = reference.forward(source, target, tap).log_softmax(2).gather(2, target[..., None]).ravel()
                gaps.append(gap(torch.tensor(found.token_log_probs), expected))
    yield f"{precision} search, each token's log P", torch.tensor(gaps).max().item(), _ALLOWED[precision]
    if precision == "auto" and used != "float32":
        many = sentences(config, 10 if network.device.type == "cpu" else 300, 3, 30)
        together = search(fast, many, plain)
        changed = sum(search(fast, [many[at]], plain)[0] != together[at] for at in range(0, len(many), 10))
        yield "sentences that differ alone and in a batch, in any bit", changed, 0
    slowdown = slowdown or getattr(fast, "slowdown", None)
    yield f"{precision}, fallbacks. {slowdown or ''}", bool(slowdown) + getattr(fast, "overflows", 0), 0


def check_shape(config: Seq2SeqConfig, device: torch.device, precisions: Iterable[str]) -> Iterator[Row]:
    reference = random_network(config)
    network = copy.deepcopy(reference).to(device)
    # cuDNN's cells round to 10 bits by default, which would hide a small fault.
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False), warnings.catch_warnings():
        warnings.filterwarnings("error", "RNN module weights")
        yield from checked(compare_forward(reference, network))
        for precision in precisions:
            yield from checked(compare_search(reference, network, precision))
        yield from checked(compare_training(reference, device))


def seconds(work: Callable[[], object], device: torch.device) -> float:
    """The median of up to five runs, and of about a second, after one that warms up."""
    times: list[float] = []
    while len(times) < 2 or (len(times) < 6 and sum(times[1:]) < 1 and device.type != "cpu"):
        began = time.perf_counter()
        work()
        if device.type != "cpu":
            torch.accelerator.synchronize(device)
        times.append(time.perf_counter() - began)
    return sorted(times[1:])[(len(times) - 1) // 2]


def race(
    what: str, ours: Callable[[], object], peers: Mapping[str, Callable[[], object]], least: float, device: torch.device
) -> Row:
    """Against the peer's fastest setting."""
    own = seconds(ours, device)
    times, problem = {}, "no peer"
    for name, work in peers.items():
        try:
            times[name] = seconds(work, device)
        except RuntimeError as error:  # such as a wheel built for another CUDA
            problem = f"{name} doesn't run here: {error}"
    if not times:
        return Row(what, f"{1000 * own:,.1f} ms; {problem}", f"{least:g} times")
    best = min(times, key=times.__getitem__)
    found = f"{1000 * own:,.1f} ms, {times[best] / own:.1f} times as fast as {best}"
    return Row(what, found, f"{least:g} times", "ok" if times[best] / own >= least else "short")


def race_shape(network: Seq2Seq, targets: Mapping[int, float], length: int, alone: bool) -> Iterator[Row]:
    """`targets` has the least ratio for each number of sentences. With the end token banned, each writes `length`."""
    config = network.config
    network.config = config.model_copy(update={"banned_ids": (config.pad_id, config.end_id)})
    fast = accelerate(network).model
    peers = {} if alone else gpu_peers.of_shape(config, network.device)
    for count, least in targets.items():
        sources = sentences(config, count, length, length)
        others = {name: partial(decode, sources, length) for name, decode in peers.items()}
        ours = partial(search, fast, sources, SearchOptions(BEAM, extra_length=0))
        yield race(f"{count} × {length} tokens, beam {BEAM}", ours, others, least, network.device)


def race_llama(device: torch.device, small: bool, alone: bool) -> Iterator[Row]:
    network = random_mapped(llama(small), device)
    yield from checked(compare_search(network, network, "auto"))
    yield from race_shape(network, {1: 12, 2 if small else 64: 6}, 4 if small else 30, alone)


def same_words(model: str, device: torch.device, lines: list[str], least: int) -> Row:
    translators = (
        Translator(model, "de", device=str(device), precision=each, raw=True) for each in ("auto", "float32")
    )
    ours, exact = ([each.text for each in one.translate_lines(lines, split=False)] for one in translators)
    same = sum(map(str.__eq__, ours, exact))
    verdict = "ok" if 100 * same >= least * len(lines) else "short"
    return Row(f"the same words as float32, {model}", f"{same:,} of {len(lines):,}", f"{least}%", verdict)


def race_news(device: torch.device, file: Path, small: bool, alone: bool) -> Iterator[Row]:
    if not file.exists():
        yield Row(f"{file} is missing. Name its folder with --wmt14")
        return
    lines = list(read_lines(file))[: 4 if small else None]
    translator = Translator(device=str(device), raw=True)
    tokenizer = translator.decoding.tokenizer
    sources = [translator.direction.encode_source(line) for line in lines]
    peers = {} if alone else gpu_peers.of_model(STARTER_NAME, device)

    def translate() -> object:
        translator.model.clear()
        return list(translator.translate_lines(lines, split=False))

    def with_tokenizer(peer: gpu_peers.Translate) -> object:
        written = peer(gpu_peers.pieces_of(STARTER_NAME, lines))
        return ["".join(pieces).replace("▁", " ") for pieces in written]

    ours = partial(search, translator.decoding.fast, [each.ids for each in sources], SearchOptions(BEAM))
    pieces = [[tokenizer.source.pieces[token] for token in each.ids] for each in sources]
    yield race("the search", ours, {name: partial(peer, pieces) for name, peer in peers.items()}, 2, device)
    others = {name: partial(with_tokenizer, peer) for name, peer in peers.items()}
    yield race("--raw, from text to text", translate, others, 1, device)
    yield same_words(STARTER_NAME, device, lines, 96)
    if not small and find_local("google-t5/t5-small"):
        yield same_words("google-t5/t5-small", device, lines[::15], 99)


def training_rows(device: torch.device, small: bool, multi30k: Path | None) -> Iterator[Row]:
    yield from checked(compare_replays(device))
    for line in time_training(device, small):
        yield Row(*line.split(": ", 1))
    if multi30k:
        yield Row(*train_multi30k(multi30k, device).split(": ", 1))


def sections(device: torch.device, arguments: Any) -> Iterator[tuple[str, Iterator[Row]]]:
    small, alone = arguments.small, arguments.no_peer
    for name, config in configs(small).items():
        precisions = _ALLOWED if name == "OPUS-MT" else ("float32", "auto")
        yield name, check_shape(config, device, precisions)
        if config.graphable:
            targets = dict.fromkeys((1, 4) if small else (1, 128, 512), 4)
            yield name, race_shape(random_network(config).to(device), targets, 4 if small else 30, alone)
    yield "Llama, 1.8B", race_llama(device, small, alone)
    yield "newstest2014", race_news(device, arguments.wmt14 / "en-de.en", small, alone)
    yield "training", training_rows(device, small, arguments.multi30k)


def shown(name: str, rows: Iterator[Row]) -> bool:
    """Whether none failed. A crash fails its own section only, so that one run shows every fault."""
    verdicts = []
    try:
        for row in rows:
            verdicts.append(row.verdict)
            print("|", " | ".join([name, *row]), "|", flush=True)
    except Exception as error:
        traceback.print_exc()
        print(f"| {name} | crashed | {type(error).__name__} | | FAILED |", flush=True)
        return False
    return "FAILED" not in verdicts


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("gpu-check", description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--small", action="store_true", help="tiny models and batches")
    parser.add_argument("--no-peer", action="store_true", help="don't time transformers and CTranslate2")
    data = Path(__file__).resolve().parents[2] / "shared" / "data"
    parser.add_argument("--wmt14", type=Path, default=data / "wmt14", help="the folder of newstest2014's en-de.en")
    parser.add_argument("--multi30k", type=Path, help="its tokenised files, to train the gpu preset on")
    arguments = parser.parse_args(argv)
    try:
        device = choose_device(arguments.device)
    except SettingError as error:
        sys.exit(f"No GPU for torch {torch.__version__}, so nothing was checked. {error}")
    if device.type == "cuda" and argv is None and not arguments.no_peer:
        gpu_peers.restart_with_cublas_12()
    if device.type == "cuda":
        torch.cuda.set_device(device.index or 0)
    print(f"{torch.cuda.get_device_name(device) if device.type == 'cuda' else device}, torch {torch.__version__}\n")
    tune_process()
    print("| model | work | found | wanted | verdict |\n|---|---|---|---|---|")
    failed = []
    for name, rows in sections(device, arguments):
        if not shown(name, rows):
            failed.append(name)
        with suppress(RuntimeError):  # after a crash
            torch.cuda.empty_cache()  # a peer has an allocator of its own
    if failed:
        sys.exit(f"Failed: {'; '.join(failed)}.")
    print("\nAll checks passed.")


if __name__ == "__main__":
    main()
