"""Loading and launching Triton's machine code with no C compiler.

Triton brings its own assembler, but builds its launcher from C, with Python's headers. Where either is missing, these
make the same calls to NVIDIA's driver through ctypes.
"""

import ctypes
import sys
from ctypes import byref, c_float, c_int, c_int64, c_uint, c_void_p
from functools import cache
from types import SimpleNamespace
from typing import Any

import torch
import triton
from triton.backends.driver import GPUDriver
from triton.backends.nvidia.driver import CudaDriver

# From cuda.h.
_MAX_THREADS_PER_BLOCK, _STATIC_SHARED_BYTES, _MAX_DYNAMIC_SHARED_BYTES = 0, 1, 8
_MAX_SHARED_MEMORY_OPT_IN = 97
_PREFER_SHARED = 1
_USUAL_SHARED_BYTES = 48 * 1024
_SCALARS = {"i32": c_int, "i64": c_int64, "fp32": c_float}


@cache
def use_a_launcher() -> None:
    """Triton's own, if it can be built."""
    try:
        _ = triton.runtime.driver.active
    except Exception:  # whatever the search for a compiler, or the compiler, raises
        triton.runtime.driver.set_active(_Driver())


def shared_memory(device: int) -> int:
    """The most bytes of one block."""
    return _number("cuDeviceGetAttribute", _MAX_SHARED_MEMORY_OPT_IN, device)


class _Driver(CudaDriver):
    def __init__(self) -> None:
        GPUDriver.__init__(self)
        self.launcher_cls = Launcher
        self.utils = SimpleNamespace(
            load_binary=_load,
            unload_module=lambda module: None,  # Triton 3.8 asks as the process ends, which frees it anyway
            get_device_properties=lambda device: {"max_shared_mem": shared_memory(device)},
        )


class Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        if metadata.global_scratch_size or metadata.profile_scratch_size or metadata.num_ctas != 1:
            raise RuntimeError(f"{metadata.name} needs Triton's own launcher, and so a C compiler")
        self._types = list(source.signature.values())
        self._block = 32 * metadata.num_warps, 1, 1
        self._shared = metadata.shared

    def __call__(self, x: int, y: int, z: int, stream: int, function: int, *rest: Any) -> None:
        """`rest` has four entries for Triton's profiler, and then the kernel's arguments."""
        pairs = ((kind, value) for kind, value in zip(self._types, rest[4:], strict=True) if kind != "constexpr")
        values: list[Any] = [
            c_void_p(value.data_ptr()) if kind[0] == "*" else _SCALARS[kind](value) for kind, value in pairs
        ]
        values += c_void_p(), c_void_p()  # the two scratch buffers
        addresses = (c_void_p * len(values))(*map(ctypes.addressof, values))
        shape = map(c_uint, (x, y, z, *self._block, self._shared))
        _call("cuLaunchKernel", c_void_p(function), *shape, c_void_p(stream), addresses, None)


def _load(name: str, code: bytes, shared: int, device: int) -> tuple[int | None, int | None, int, int, int]:
    """The module, the function, two counts for a profiler, and the most threads of a block."""
    # This gives the thread the card's context. A wait for the whole card would break another thread's capture.
    torch.cuda.current_stream(device).synchronize()
    module, function = c_void_p(), c_void_p()
    _call("cuModuleLoadData", byref(module), code)
    _call("cuModuleGetFunction", byref(function), module, name.encode())
    if shared > _USUAL_SHARED_BYTES:
        most = shared_memory(device) - _number("cuFuncGetAttribute", _STATIC_SHARED_BYTES, function)
        _call("cuFuncSetCacheConfig", function, _PREFER_SHARED)
        _call("cuFuncSetAttribute", function, _MAX_DYNAMIC_SHARED_BYTES, most)
    return module.value, function.value, 0, 0, _number("cuFuncGetAttribute", _MAX_THREADS_PER_BLOCK, function)


def _number(name: str, *arguments: object) -> int:
    number = c_int()
    _call(name, byref(number), *arguments)
    return number.value


def _call(name: str, *arguments: object) -> None:
    if code := getattr(_library(), name)(*arguments):
        raise RuntimeError(f"CUDA error: {'out of memory' if code == 2 else code}, in {name}")


@cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
