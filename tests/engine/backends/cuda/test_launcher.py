"""The launcher that needs no C compiler, beside Triton's own. Both call a stand-in for NVIDIA's driver."""

import ctypes
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

ROOT = Path(__file__).parents[4]
DRIVER = r"""
#include <stdio.h>
char calls[9999], bits[99];
int used;
#define NOTE(...) (used += sprintf(calls + used, __VA_ARGS__), 0)
int cuLaunchKernel(void *f, int x, int y, int z, int bx, int by, int bz, int shared, void *stream, void **values) {
    NOTE("launch %p %d %d %d %d %d %d %d %p", f, x, y, z, bx, by, bz, shared, stream);
    for (int i = 0; bits[i]; i++) NOTE(" %lx", bits[i] == '3' ? *(unsigned *)values[i] : *(long *)values[i]);
    return 0;
}
int cuLaunchKernelEx(int *c, void *f, void **values) {
    return cuLaunchKernel(f, c[0], c[1], c[2], c[3], c[4], c[5], c[6], *(void **)(c + 8), values);
}
// Triton 3.8 first asks for oversized shared memory (17), which we never need and this driver lacks.
int cuFuncSetAttribute(void *f, int which, int value) { return which == 17 || NOTE("set %p %d %d ", f, which, value); }
int cuFuncSetCacheConfig(void *f, int value) { return NOTE("cache %p %d ", f, value); }
int cuModuleGetFunction(void **f) { *f = (void *)0x7f0012345678; return 0; }
int cuFuncGetAttribute(int *value, int which) { *value = which == 0 ? 1024 : 0; return 0; }
int cuDeviceGetAttribute(int *value, int which) { *value = which == 97 ? 101376 : 1; return 0; }
int cuCtxGetCurrent(void **context) { *context = (void *)1; return 0; }
int cuPointerGetAttribute(void **found, int which, void *address) { *found = address; return 0; }
"""


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("gcc"), reason="Triton's own launcher needs gcc")
def test_without_a_compiler_the_driver_gets_the_very_same_calls(tmp_path):
    triton = pytest.importorskip("triton")
    wanted = set(re.findall(r"\bcu[A-Z]\w+", (Path(triton.__file__).parent / "backends/nvidia/driver.c").read_text()))
    others = (f"int {name}{version}() {{ return 0; }}\n" for name in wanted for version in ("", "_v2"))
    source = DRIVER + "".join(each for each in others if each.split("(")[0] + "(" not in DRIVER)
    command = ["gcc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", tmp_path / "libcuda.so.1", "-xc", "-"]
    subprocess.run(command, input=source, text=True, check=True)
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    environment |= dict.fromkeys(("LD_LIBRARY_PATH", "TRITON_LIBCUDA_PATH"), str(tmp_path))
    environment["PYTHONPATH"] = os.pathsep.join(map(str, (ROOT, ROOT / "scripts")))
    outcome = subprocess.run([sys.executable, __file__], env=environment, capture_output=True, text=True)
    assert (outcome.returncode, outcome.stderr) == (0, "")
    lines = outcome.stdout.splitlines()
    theirs, ours = ([line.split(" ", 1) for line in lines[start : start + 9]] for start in (0, 9))
    assert [{name for name, _ in each} for each in (theirs, ours)] == [{"CudaLauncher"}, {"Launcher"}]
    assert [calls for _, calls in theirs] == [calls for _, calls in ours]
    assert any("set 0x7f0012345678 8 101376" in calls for _, calls in ours)


def print_both_launchers_calls():
    import triton
    from gpu_compile import CARDS, launches_for, parameter_bits
    from triton.backends.nvidia.driver import CudaDriver

    from engine.backends.cuda import launcher

    driver = ctypes.CDLL("libcuda.so.1")
    torch.cuda.get_device_capability = lambda _: (8, 6)
    torch.cuda.current_device = lambda: 0
    torch.cuda.current_stream = lambda _: SimpleNamespace(cuda_stream=0x7FABCDEF0000, synchronize=lambda: None)
    torch._C._cuda_getCurrentRawStream = lambda _: 0x7FABCDEF0000  # which Triton prefers, in a CUDA build of torch
    launches = [
        (each, [torch.empty(8, dtype=one.dtype) if isinstance(one, torch.Tensor) else one for one in each.args])
        for each in launches_for(CARDS[1], small=True)
    ]
    for choose in (lambda: triton.runtime.driver.set_active(CudaDriver()), launcher.use_a_launcher):
        triton.runtime.driver._active = None  # with no card, Triton then fails to make its own
        choose()
        for launch, arguments in launches:
            launch.args[0].device_caches.clear()
            kernel = launch.func(*arguments, **launch.keywords)
            (ctypes.c_char * 99).in_dll(driver, "bits").value = "".join(n[0] for n in parameter_bits(kernel)).encode()
            ctypes.c_int.in_dll(driver, "used").value = 0
            launch.func(*arguments, **launch.keywords | {"warmup": False})
            print(type(kernel.run).__name__, (ctypes.c_char * 9999).in_dll(driver, "calls").value.decode())


if __name__ == "__main__":
    print_both_launchers_calls()
