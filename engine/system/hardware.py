"""Choosing the device, and what it can do."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from engine.system.errors import SettingError

_INSTALL_PAGE = "pytorch.org/get-started"


def choose_device(name: str = "auto") -> torch.device:
    """`auto` takes a CUDA card that works, else MPS, else the CPU."""
    if name == "auto":
        return _best_device()
    try:
        device = torch.device(name)
    except RuntimeError as cause:
        raise SettingError(f"Unknown device {name!r}. Use auto, cpu, cuda, cuda:N or mps.") from cause
    problem = cuda_problem(device.index) if device.type == "cuda" else None
    if problem:
        raise SettingError(f"The device {name!r} can't be used. {problem} Until then, use auto or cpu.")
    present = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    if (device.index or 0) >= present.get(device.type, 0):
        raise SettingError(f"The device {name!r} isn't available on this machine. Use auto or cpu.")
    return device


def card_megabytes(device: torch.device) -> float:
    """0 for any other device than a CUDA card. Apple's shares the main memory."""
    return torch.cuda.get_device_properties(device).total_memory / 1e6 if device.type == "cuda" else 0


def _best_device() -> torch.device:
    problem = cuda_problem()
    if problem:
        _warn_once(f"{problem} Going on with the CPU.")
        return torch.device("cpu")
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


@cache
def _warn_once(message: str) -> None:
    logging.getLogger(__name__).warning("%s", message)  # to standard error, unless the program keeps a log


def cuda_problem(index: int | None = None) -> str | None:
    """Why torch can't use this machine's NVIDIA card, and the fix. None if it can, or if there is no such card."""
    if torch.version.cuda is None:
        # NVIDIA's driver installs this program. A build for AMD's cards has no CUDA on purpose.
        if torch.version.hip is None and shutil.which("nvidia-smi"):
            return (
                "This machine has NVIDIA's driver, but the installed torch was built without CUDA. "
                f"Install a CUDA build from {_INSTALL_PAGE}."
            )
        return None
    if not torch.cuda.is_available() or (index or 0) >= torch.cuda.device_count():
        return None
    # torch calls a card available even if it has no code for it, and fails at the first computation.
    card = torch.cuda.get_device_capability(index)
    targets = torch.cuda.get_arch_list()
    if not targets or any(_runs_on(target, card) for target in targets):
        return None
    is_old = card < max(map(_capability_of, targets))
    return (
        f"The {torch.cuda.get_device_name(index)} is too {'old' if is_old else 'new'} for the installed torch, "
        f"which has no code for compute capability {card[0]}.{card[1]}. "
        f"Install a build for {'an older' if is_old else 'a newer'} CUDA from {_INSTALL_PAGE}."
    )


def _capability_of(target: str) -> tuple[int, int]:
    """(8, 6) for `sm_86`, and (12, 0) for `compute_120a`."""
    return divmod(int("".join(filter(str.isdecimal, target))), 10)


def _runs_on(target: str, card: tuple[int, int]) -> bool:
    """Machine code (`sm_`) runs on later cards of its generation, and portable code (`compute_`) on any later card."""
    built_for = _capability_of(target)
    return built_for <= card and (target.startswith("compute_") or built_for[0] == card[0])


@contextmanager
def without_cudnn_attention() -> Iterator[None]:
    """cuDNN's attention builds a plan for each new shape, and here nearly every step has one."""
    if not torch.backends.cuda.cudnn_sdp_enabled():  # by the caller's choice, or by another thread just now
        yield
        return
    torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        torch.backends.cuda.enable_cudnn_sdp(True)


def has_bfloat16(device: torch.device) -> bool:
    """In hardware: elsewhere it is emulated, and far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type == "cpu" and torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled:
        return torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.cpu._is_avx512_bf16_supported()
    return False
