"""A library call changes nothing process-wide. The entry points do."""

import ctypes
import gc
import json
import os
import platform
import random
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch

from tests.engine.training.small_runs import ROOT, child_environment

_LARGE_BLOCK = 30 * 2**20
_KERNEL_CACHES = "ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"


def maps_large_blocks():
    """Whether glibc still gives a large block a mapping of its own. The word before the block says so."""
    if platform.libc_ver()[0] != "glibc":
        return None
    libc = ctypes.CDLL(None)
    libc.malloc.restype = ctypes.c_void_p
    block = libc.malloc(_LARGE_BLOCK)  # never freed, since glibc would then raise its own threshold
    return bool(ctypes.c_size_t.from_address(block - ctypes.sizeof(ctypes.c_size_t)).value & 2)


def process_state():
    environment = dict(os.environ)
    return {
        "maps large blocks": maps_large_blocks(),
        "keeps denormals": (torch.tensor(1e-30) * 1e-10).item() > 0,
        "torch's generator": hash(tuple(torch.get_rng_state().tolist())),
        "numpy's generator": hash(tuple(np.random.get_state()[1].tolist())),
        "Python's generator": hash(random.getstate()[1]),
        "threads": torch.get_num_threads(),
        "gradients": torch.is_grad_enabled(),
        "default type": str(torch.get_default_dtype()),
        "back ends": [
            torch.backends.cuda.cudnn_sdp_enabled(),
            torch.backends.cudnn.enabled,
            torch.backends.mkldnn.enabled,
        ],
        "signals": [repr(signal.getsignal(number)) for number in (signal.SIGINT, signal.SIGTERM)],
        "niceness": int(psutil.Process().nice()),
        "kept kernels": [environment.pop(name, None) for name in _KERNEL_CACHES],
        "environment": environment,
        "folder": str(Path.cwd()),
        "collector": gc.isenabled(),
    }


def use_the_library():
    import engine
    from engine.corpora.toy_language import toy_pairs
    from tests.engine.training.small_runs import small_run, write_corpus

    pairs = toy_pairs(40)
    run = small_run("run", write_corpus(Path("toy.tsv"), pairs), steps=2)
    engine.train(run.folder)
    translator = engine.Translator(engine.average(run.last_checkpoints(1), "average"))
    engine.inspect(translator, "a cat")
    engine.evaluate([translator], pairs[:2])
    engine.export("average", "marian")


def tune_for_translating():
    from app.cli import cli

    cli(["settings", "tiny"], standalone_mode=False)


def tune_for_training():
    from app.cli import cli
    from engine.corpora.toy_language import toy_pairs
    from tests.engine.training.small_runs import small_run, write_corpus

    small_run("run", write_corpus(Path("toy.tsv"), toy_pairs(40)), steps=1)
    cli(["train", "--resume", "run"], standalone_mode=False)


def changed_by(work, folder):
    """In a new process, since this one has been through other tests."""
    program = f"""
import json, torch._dynamo  # torch's optimisers import it, and the import sets a variable of torch's own
from tests.engine.system.test_runtime import process_state, {work.__name__} as work
before = process_state()
work()
print(json.dumps([key for key, value in process_state().items() if value != before[key]]))
"""
    # A fixed threshold: glibc otherwise moves it by itself, as blocks are freed.
    environment = child_environment() | {"MALLOC_MMAP_THRESHOLD_": str(2**17)}
    environment = {name: value for name, value in environment.items() if name not in _KERNEL_CACHES}
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=folder, env=environment, timeout=600)
    return json.loads(printed.splitlines()[-1])


def test_the_library_leaves_the_process_as_it_was(tmp_path):
    assert changed_by(use_the_library, tmp_path) == []


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc's allocator is tuned")
@pytest.mark.parametrize(
    ("work", "changed"),
    [
        (tune_for_translating, ["maps large blocks", "kept kernels"]),
        (tune_for_training, ["maps large blocks", "keeps denormals", "kept kernels"]),
    ],
)
def test_the_command_line_tunes_its_process(tmp_path, work, changed):
    assert changed_by(work, tmp_path) == changed


def test_tuning_for_translation_loads_no_torch():
    program = (
        "import sys; from engine.system.runtime import tune_process; tune_process(); print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True).strip() == "False"


_PRODUCTS = """
import psutil, torch
from engine.system.runtime import tune_process
tune_process()
for first in (0, 300):
    for shape in range(first, first + 300):
        rows, columns = 4 + shape % 30, 256 + shape // 30
        torch.ops.mkldnn._linear_pointwise(torch.ones(rows, 256), torch.ones(columns, 256), None, "none", [], "")
    print(psutil.Process().memory_info().rss >> 20)
"""


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
def test_products_of_ever_new_shapes_take_no_more_memory():
    half, whole = map(int, subprocess.check_output([sys.executable, "-c", _PRODUCTS], cwd=ROOT).split())
    assert whole - half < 30
