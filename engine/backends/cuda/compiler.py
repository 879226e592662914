"""Compiling a model's Triton kernels ahead of time. That needs only its config, and touches no memory of the card."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, cast

import torch
import triton

from engine.backends.cuda.batch import BatchShape, DeviceBatch, Processing
from engine.backends.cuda.launcher import shared_memory, use_a_launcher
from engine.backends.cuda.layers import Card, Weights, launch
from engine.backends.cuda.weights import in_int8
from engine.models.config import Seq2SeqConfig
from engine.models.protocol import Seq2Seq
from engine.models.weights import empty_model
from engine.system.errors import BeamscopeError, Cancelled
from engine.system.progress import Progress

ACTIVITY = "Compiling kernels for this card, once"
_INTERPRETED = Card(90, 227 * 1024)
# Between them they use every tile, and the usual beam widths. Another width compiles three small kernels when it comes.
_SIZES = BatchShape(1, 4, 32, 32), BatchShape(4, 1, 32, 32), BatchShape(16, 8, 32, 32), BatchShape(512, 4, 32, 32)
_tried: set[Path] = set()


@cache
def card_of(device: torch.device) -> Card:
    if device.type != "cuda":
        return _INTERPRETED
    major, minor = torch.cuda.get_device_capability(device)
    return Card(
        10 * major + minor, shared_memory(torch.cuda.current_device() if device.index is None else device.index)
    )


def must_compile(config: Seq2SeqConfig, device: torch.device, int8: bool) -> bool:
    mark = _mark(config, card_of(device), int8)
    return device.type == "cuda" and mark not in _tried and not mark.exists()


def compile_kernels(config: Seq2SeqConfig, device: torch.device, int8: bool, progress: Progress) -> None:
    """Into Triton's cache. After a failure, `must_compile` is false too: the self-test will meet it, and say so."""
    if device.type == "cuda":
        use_a_launcher()
    if not must_compile(config, device, int8):
        return
    mark = _mark(config, card_of(device), int8)
    progress(ACTIVITY, 0, 0)
    try:
        compilations = launches_of(config, card_of(device), int8)
        for done, compile_one in enumerate(compilations):
            progress(ACTIVITY, done, len(compilations))
            with torch.cuda.device(device):
                compile_one()
        mark.touch()
    except Cancelled:
        raise
    except Exception:
        logging.getLogger(__name__).debug("The kernels weren't compiled ahead", exc_info=True)
    _tried.add(mark)


def require_live_card(device: torch.device) -> None:
    """A kernel that crashes takes the card from its process, so the fallback can only serve from the next start on."""
    try:
        if device.type == "cuda":
            torch.cuda.current_stream(device).synchronize()
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        if "illegal" in cause or "misaligned" in cause:  # a laptop's sleep loses the card too, by no fault of theirs
            with suppress(OSError):
                _crash_mark(device).touch()
        raise BeamscopeError(f"The GPU has stopped working ({cause}). Start Beamscope again.") from error


def require_no_crash(device: torch.device) -> None:
    if (mark := _crash_mark(device)).exists():
        raise RuntimeError(f"they crashed on this card before. To try them again, delete {mark}")


def _crash_mark(device: torch.device) -> Path:
    return _mark(None, card_of(device), False)


@torch.inference_mode()
def launches_of(config: Seq2SeqConfig, card: Card, int8: bool, sizes: tuple[BatchShape, ...] = _SIZES) -> list[Any]:
    """A call for each different launch of a search, which compiles it and returns the compiled kernel."""
    meta = torch.device("meta")
    network = cast(Seq2Seq, empty_model(config)).to(meta)
    network = in_int8(network, meta) if int8 else network
    weights = Weights(network)
    found = {}

    def note(kernel: Any, grid: tuple[int, ...], *arguments: object, **options: object) -> None:
        key = kernel.__name__, *_specialised(kernel, arguments), *options.items()
        found[key] = partial(launch, kernel, grid, *arguments, warmup=True, **options)

    for size in sizes:
        batch = DeviceBatch(network, weights, card, size, Processing(has_constraints=True), None, note)
        batch.prefill(size.prefill_rows(network))
        batch.predict()
        batch.choose()
        batch.backtrack(torch.zeros(1, dtype=torch.long, device=meta))
    return list(found.values())


def _specialised(kernel: Any, arguments: tuple[object, ...]) -> Iterator[object]:
    for parameter, value in zip(kernel.params, arguments, strict=True):
        yield value if parameter.is_constexpr else getattr(value, "dtype", type(value))


@cache
def _mark(config: Seq2SeqConfig | None, card: Card, int8: bool) -> Path:
    """An empty file which says that this config is compiled. It lies in Triton's cache, and goes with that."""
    sources = b"".join(Path(__file__).with_name(name).read_bytes() for name in ("kernels.py", "layers.py"))
    digest = hashlib.sha256(sources + repr((config, card, int8, triton.__version__)).encode())
    return Path(triton.knobs.cache.dir, f"beamscope-{digest.hexdigest()[:16]}")
