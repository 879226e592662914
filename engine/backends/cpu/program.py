"""A list of operations that compiled code runs in one call, on torch's own threads."""

import ctypes
import struct
import sys
import threading
from array import array
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from engine.backends.cpu.instruction_sets import LANES, TILE_ROWS, InstructionSet
from engine.backends.cpu.operations import FIELDS, KIND, OPERATIONS, RECORD_WORDS, Operation, RunArguments
from engine.system.runtime import MAX_THREADS

_LEAST_SCRATCH = 1024  # holds a tile's sums, for every span
_SPARE_SCRATCH = 2 * LANES  # for a last vector that runs over


@dataclass(frozen=True)
class Kernels:
    isa: InstructionSet
    entry: int  # the interpreter's address
    owner: object  # whose memory the code lies in


class Program:
    """For at most `rows` rows. Use it from one thread at a time."""

    def __init__(self, kernels: Kernels, rows: int) -> None:
        self.kernels = kernels
        self.rows = rows
        self._operations: list[Operation] = []  # they keep their tensors alive
        self._records = bytearray()
        self._buffers: dict[tuple[str, int], Tensor] = {}
        self._scratch_size = _LEAST_SCRATCH

    @property
    def length(self) -> int:
        return len(self._operations)

    def buffer(self, name: str, width: int, dtype: torch.dtype = torch.float32) -> Tensor:
        """[row, width], in whole tiles of rows. The same name and width give the same memory."""
        if (name, width) not in self._buffers:
            self._buffers[name, width] = torch.empty(rounded_up(self.rows, TILE_ROWS), width, dtype=dtype)
        return self._buffers[name, width]

    def add(self, operation: Operation, scratch: int = 0) -> None:
        """`scratch` is how many floats the operation needs for itself."""
        self._operations.append(operation)
        self._records += _RECORDS[type(operation)].pack(_KINDS[type(operation)], *_words(operation))
        if scratch > self._scratch_size:
            self._scratch_size = rounded_up(scratch, LANES)

    def clear(self) -> None:
        """Drop the operations, and keep the buffers."""
        self._operations.clear()
        self._records.clear()

    def run(
        self, rows: int | None = None, sentences: int = 0, most_threads: int = MAX_THREADS, until: int | None = None
    ) -> None:
        """`until` is an earlier `length`: what was added since is left out."""
        operations = len(self._operations) if until is None else until
        threads = min(torch.get_num_threads(), most_threads)
        records = array("q", self._records)  # a copy, since the threads count their parts in it
        share = self._scratch_size + _SPARE_SCRATCH
        rows = self.rows if rows is None else rows
        scratch = _scratch.address_of(threads * share)
        run = _RUN.pack(records.buffer_info()[0], operations, rows, sentences, threads, scratch, share)
        _parallel_for()(0, threads, 1, self.kernels.entry, run)


class _Scratch(threading.local):
    """Each thread that runs programs keeps its own."""

    _size = 0

    def address_of(self, floats: int) -> int:
        if floats > self._size:
            self._memory = torch.empty(floats, dtype=torch.float32, device="cpu")
            self._size = floats
        return self._memory.data_ptr()


_scratch = _Scratch()


def rounded_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def _words(operation: tuple[Any, ...]) -> list[int | float]:
    return [field if type(field) in _NUMBERS else _address(field) for field in operation]


def _address(memory: Tensor | np.ndarray | None) -> int:
    if memory is None:
        return 0
    if isinstance(memory, np.ndarray):
        return ctypes.addressof(ctypes.c_char.from_buffer(memory.data))  # quicker than its `ctypes.data`
    return memory.data_ptr()


def _layout(record: type) -> str:
    return "".join("f4x" if hint is float else "q" for hint in record.__annotations__.values())


def _record(operation: type[Operation]) -> struct.Struct:
    spare = RECORD_WORDS - FIELDS - len(operation._fields)
    return struct.Struct(f"={8 * KIND}xq{_layout(operation)}{8 * spare}x")


_NUMBERS = {int, bool, float}
_KINDS = {operation: kind for kind, operation in enumerate(OPERATIONS)}
_RECORDS = {operation: _record(operation) for operation in OPERATIONS}
_RUN = struct.Struct(f"={_layout(RunArguments)}")


@cache
def _parallel_for() -> "ctypes._NamedFuncPointer":
    """From torch's stable C interface. Threads of our own would fight torch's for the cores."""
    folder = Path(torch.__file__).parent / "lib"
    library = folder / {"win32": "torch_cpu.dll", "darwin": "libtorch_cpu.dylib"}.get(sys.platform, "libtorch_cpu.so")
    # A distribution may keep the library elsewhere. torch's extension module then leads to it.
    function = ctypes.CDLL(str(library if library.exists() else torch._C.__file__)).torch_parallel_for
    function.argtypes = [ctypes.c_int64, ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p, ctypes.c_char_p]
    return function
