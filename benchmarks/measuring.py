"""What the benchmarks share: reading time and memory, a process of its own, and the news."""

import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import TypeVar

from engine.files.text_files import read_lines

Result = TypeVar("Result")


def timed(work: Callable[..., Result], *arguments: object) -> tuple[float, Result]:
    """Its seconds, and its result."""
    began = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - began, result


def seconds_of(work: Callable[..., object], *arguments: object) -> float:
    return timed(work, *arguments)[0]


def peak_bytes(usage: resource.struct_rusage | None = None) -> int:
    """The most memory that this process has held, or the one whose `usage` is given."""
    usage = usage or resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def in_a_process(work: Callable[..., Result], *arguments: object) -> Result:
    """A new one, whose memory and imports owe nothing to this one's."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def newstest(wmt14: Path, language: str = "de", part: slice = slice(None)) -> tuple[list[str], list[str]]:
    """The English sources of newstest2014, and their references."""
    sources, references = (list(read_lines(wmt14 / f"en-{language}.{side}"))[part] for side in ("en", language))
    return sources, references
