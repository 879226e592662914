"""What a model needs, and whether this computer has room for it. The window asks without torch."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

from engine.system.errors import ModelError
from engine.text.wording import size_in_words

_PROGRAM_MEGABYTES = 700  # with a batch's KV cache
_CUDA_MEGABYTES = 1000  # of the card, for CUDA itself and for a batch
_OVERHEAD = 1.03  # scales and padding
_USABLE = 0.85  # of the main memory: the system and other programs need the rest
_BYTES = {"auto": 2, "int8": 1}  # of a weight that a back end has packed
# Each token reads every weight once, so the speed is the memory's.
_MEGABYTES_A_SECOND = {"core": 12_000, "most cores": 50_000, "card": 300_000}
_SENTENCE_TOKENS = 30
TYPING_SECONDS = 2.0  # for a sentence


class Size(NamedTuple):
    """Of a model's weights, as their file has them."""

    megabytes: float
    bits: int = 32

    @property
    def millions(self) -> float:
        return self.megabytes * 8 / self.bits


class Computer(NamedTuple):
    megabytes: float
    cores: int
    card_megabytes: float = 0  # of the CUDA card that would be used


class Fit(NamedTuple):
    """One way to run a model."""

    on_card: bool
    precision: str  # auto or int8
    megabytes: float  # that the system can't drop. The mapped file doesn't count
    seconds: float  # a rough estimate, for a sentence


def this_computer(device: str = "auto") -> Computer:
    card = 0.0
    if device != "cpu":
        from engine.system.hardware import card_megabytes, choose_device  # it imports torch

        card = card_megabytes(choose_device(device))
    return Computer(psutil.virtual_memory().total / 1e6, psutil.cpu_count(logical=False) or 1, card)


def total_size(sizes: Iterable[Size]) -> Size:
    """Of an ensemble."""
    sizes = list(sizes)
    bits = max((size.bits for size in sizes), default=32)
    return Size(sum(size.millions for size in sizes) * bits / 8, bits)


def weights_need(size: Size, precision: str = "auto", on_card: bool = False) -> float:
    """In megabytes."""
    packed = size.millions * _BYTES.get(precision, 2)
    if on_card and precision != "int8":  # inspection reads the file's weights there. A back end shares those of 16 bits
        packed = size.megabytes + (packed if size.bits > 16 else 0)
    return _OVERHEAD * packed


def need(size: Size, precision: str = "auto", on_card: bool = False) -> float:
    return (_CUDA_MEGABYTES if on_card else _PROGRAM_MEGABYTES) + weights_need(size, precision, on_card)


def ways_to_fit(size: Size, computer: Computer) -> Iterator[Fit]:
    """Each way for which there is room, the best first."""
    on_cores = min(_MEGABYTES_A_SECOND["core"] * computer.cores, _MEGABYTES_A_SECOND["most cores"])
    places = (True, computer.card_megabytes, _MEGABYTES_A_SECOND["card"]), (False, _usable(computer), on_cores)
    for on_card, room, speed in places:
        for precision, each in _BYTES.items():
            if (megabytes := need(size, precision, on_card)) <= room:
                yield Fit(on_card, precision, megabytes, _SENTENCE_TOKENS * size.millions * each / speed)


def best_fit(size: Size, computer: Computer) -> Fit | None:
    return next(ways_to_fit(size, computer), None)


def require_fit(name: str, size: Size, computer: Computer, precision: str = "int8") -> Fit:
    """The best way in `precision`. Where only int8 fits, the refusal offers that."""
    ways = list(ways_to_fit(size, computer))
    wanted = "int8" if precision == "int8" else "auto"
    if found := next((way for way in ways if way.precision == wanted), None):
        return found
    has = f"{size_in_words(_usable(computer))} to spare"
    if computer.card_megabytes:
        has += f", and {size_in_words(computer.card_megabytes)} on its card"
    cure = (
        f"With `precision=int8` it fits, in {size_in_words(ways[0].megabytes)}." if ways else "Choose a smaller model."
    )
    raise ModelError(
        f"{name} needs about {size_in_words(need(size, wanted))} of memory, and this computer has {has}. {cure}"
    )


def _usable(computer: Computer) -> float:
    return _USABLE * computer.megabytes


def require_disk(name: str, megabytes: float, folder: Path) -> None:
    free = shutil.disk_usage(folder).free / 1e6
    if megabytes > free:
        raise ModelError(
            f"{name} needs {size_in_words(megabytes)} on the disk, and {folder} has {size_in_words(free)} free, "
            "so it wasn't downloaded. Free some space, or set HF_HOME to a folder on another disk."
        )
