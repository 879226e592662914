import os
from contextlib import closing, nullcontext

import pytest
import torch

from engine.backends.cuda.capture import GraphGroup
from tests.engine.backends.cuda.stand_ins import Interpreter, taped


@pytest.fixture(scope="session")
def device():
    """The CPU, with Triton's interpreter, unless `test_all_of_this_on_a_card` started this process."""
    pytest.importorskip("triton")
    return torch.device(os.environ.get("BEAMSCOPE_TEST_DEVICE", "cpu"))


@pytest.fixture
def on_kernels(device, monkeypatch):
    """Gives a network's form on the kernels. Unless a test `may_give_up`, nothing may fall back on the reference."""
    from engine.backends.cuda.decoder import TritonModel

    def fail(cause):
        raise cause if isinstance(cause, Exception) else AssertionError(cause)

    def make(network, may_give_up=False):
        model = TritonModel(network.to(device), network, GraphGroup if device.type == "cuda" else lambda *_: taped)
        if not may_give_up:
            model.give_up = fail
        return model

    with closing(Interpreter(monkeypatch)) if device.type == "cpu" else nullcontext():
        yield make
