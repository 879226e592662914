import pytest
import torch

from engine.backends.cpu.compiler import kernels_for
from engine.backends.cpu.instruction_sets import INSTRUCTION_SETS, KERNELS_VARIABLE, runnable_sets


@pytest.fixture(params=list(INSTRUCTION_SETS))
def kernels(request, monkeypatch):
    """Each instruction set in turn, also for whatever the test tunes."""
    isa = INSTRUCTION_SETS[request.param]
    if isa not in runnable_sets():
        pytest.skip(f"this processor has no {isa.name}")
    monkeypatch.setenv(KERNELS_VARIABLE, isa.name)
    return kernels_for(isa)


@pytest.fixture
def use_threads():
    yield torch.set_num_threads
    torch.set_num_threads(1)
