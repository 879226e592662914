"""Pipes, devices and the standard streams, which can be neither read twice nor replaced."""

import os
import queue
import re
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

STANDARD = Path("-")  # standard input or standard output
_DESCRIPTOR = re.compile(r"/(?:dev|proc/self)/fd/(\d+)")
_OUTPUT = 1


def is_pipe(path: Path) -> bool:
    """Whether reading uses it up."""
    return path == STANDARD or path.is_fifo() or path.is_char_device()


def is_stream(path: Path) -> bool:
    """Whether what is written goes on from what is there, and can't be taken back."""
    return _descriptor(path) is not None or (path.exists() and not path.is_file() and not path.is_dir())


def is_standard_output(path: Path | None) -> bool:
    return path is not None and _descriptor(path) == _OUTPUT


def standard_input() -> BinaryIO:
    """Unbuffered: Python can't exit while another thread waits inside the buffer."""
    return getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)


@contextmanager
def open_to_write(path: Path) -> Iterator[BinaryIO]:
    descriptor = _descriptor(path)
    if descriptor == _OUTPUT:
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    # Opening /dev/fd/3 by its name would empty the file that the shell is appending to.
    with path.open("wb") if descriptor is None else os.fdopen(descriptor, "wb", closefd=False) as file:
        try:
            yield file
        except BaseException:
            file.raw.close()  # or closing would wait until a stalled reader has taken the rest
            raise


def _descriptor(path: Path) -> int | None:
    """The open file that a name stands for. /dev/stdout and /dev/stderr are links to such names."""
    if path == STANDARD:
        return _OUTPUT
    if numbered := _DESCRIPTOR.fullmatch(path.as_posix()):
        return int(numbered[1])
    return _descriptor(path.parent / path.readlink()) if path.is_symlink() and path.exists() else None


class Arrivals:
    """A pipe's lines, read ahead by a thread, so that those that have come needn't wait for those that haven't."""

    def __init__(self, lines: Iterable[str], most: int) -> None:
        self._waiting = queue.Queue[str | Exception | None](most)  # None is the end
        threading.Thread(target=self._read, args=(lines,), name="arrivals", daemon=True).start()

    def __iter__(self) -> Iterator[str]:
        while (arrived := self._waiting.get()) is not None:
            if isinstance(arrived, Exception):
                raise arrived
            yield arrived

    def ready(self) -> int:
        """How many lines can be had without waiting; or, if none, the one to wait for."""
        return max(1, self._waiting.qsize())

    def _read(self, lines: Iterable[str]) -> None:
        try:
            for line in lines:
                self._waiting.put(line)
        except Exception as error:
            self._waiting.put(error)
        else:
            self._waiting.put(None)
