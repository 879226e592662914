"""Graphs' lifetimes, on a stand-in for CUDA that frees a stream's workspace as torch's CUDAGraph::reset does."""

import gc
from contextlib import contextmanager, nullcontext
from itertools import cycle
from unittest.mock import Mock

import pytest
import torch

from engine.backends.cuda.capture import GraphGroup
from engine.backends.cuda.torch_graphs import Graphed, GraphState
from engine.training.cuda_graph import UpdateGraph
from tests.builders import random_network, transformer_config

SOURCE = torch.tensor([[5, 9, 0]])


class Cuda:
    def __init__(self):
        self.pool = cycle(range(32))
        self.current = None
        self.workspaces = {}  # by stream
        self.graphs = 0  # how many are alive
        self.capturing = False
        self.out_of_memory = False

    @contextmanager
    def stream(self, stream):
        self.current = stream
        yield


class Graph:
    def __init__(self, cuda):
        self.cuda = cuda
        self.stream = None
        cuda.graphs += 1

    def capture_begin(self, pool, capture_error_mode):
        self.stream = self.cuda.current
        self.workspace = self.cuda.workspaces.setdefault(self.stream, object())
        self.cuda.capturing = True

    def capture_end(self):
        self.cuda.capturing = False
        if self.cuda.out_of_memory:
            raise RuntimeError("CUDA error: operation failed due to a previous error during capture")

    def replay(self):
        assert self.cuda.workspaces.get(self.stream) is self.workspace, "an illegal memory access"

    def __del__(self):
        self.cuda.graphs -= 1
        self.cuda.workspaces.pop(self.stream, None)


@pytest.fixture
def cuda(monkeypatch):
    cuda = Cuda()
    monkeypatch.setattr(torch.cuda, "CUDAGraph", lambda: Graph(cuda))
    monkeypatch.setattr(torch.cuda, "Stream", lambda device: next(cuda.pool))
    monkeypatch.setattr(torch.cuda, "stream", cuda.stream)
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    monkeypatch.setattr(torch.cuda, "synchronize", lambda device: None)
    monkeypatch.setattr(torch.cuda, "graph_pool_handle", object)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "default_generators", [Mock()])
    for name in ("_cuda_endAllocateToPool", "_cuda_releasePool"):
        monkeypatch.setattr(torch._C, name, Mock(), raising=False)
    return cuda


@pytest.fixture
def network(cuda):
    def allocate(*_):
        if cuda.capturing and cuda.out_of_memory:
            raise torch.OutOfMemoryError("CUDA out of memory.")

    network = random_network(transformer_config())
    network.decoder_norm.register_forward_hook(allocate)
    return network


def replay(graphed, state, beams=1):
    assert isinstance(state, GraphState)
    graphed.step(torch.zeros(1, beams, dtype=torch.long), state)


def test_making_room_for_new_sizes_frees_no_workspace_in_use(cuda, network):
    graphed = Graphed(network)
    paused = graphed.start(SOURCE, 1, 4)
    for beams in range(2, 40):
        replay(graphed, graphed.start(SOURCE, beams, 4), beams)
        replay(graphed, paused)
    del paused
    assert 0 < cuda.graphs <= 16


def test_closing_a_model_frees_its_graphs_and_no_other_models_workspace(cuda, network):
    kept = Graphed(network)
    for _ in range(40):  # more models than there are streams
        replay(kept, kept.start(SOURCE, 1, 4))
        Graphed(network).start(SOURCE, 1, 4)
    gc.collect()
    assert cuda.graphs == 1


def test_running_out_of_memory_in_a_capture_harms_neither_a_paused_search_nor_the_next(cuda, network):
    graphed = Graphed(network)
    paused = graphed.start(SOURCE, 1, 4)
    cuda.out_of_memory = True
    assert not isinstance(graphed.start(SOURCE, 2, 4), GraphState)
    cuda.out_of_memory = False
    gc.collect()
    replay(graphed, paused)
    replay(graphed, graphed.start(SOURCE, 2, 4), 2)
    assert graphed.slowdown is None
    torch._C._cuda_releasePool.assert_called_once()


def test_no_number_of_validations_frees_the_workspace_of_the_trainers_graph(cuda):
    card = torch.device("cuda")
    update = UpdateGraph(card)
    update.capture(lambda: None)
    for _ in range(40):  # more than there are streams
        GraphGroup(card, uses_cublas=False)(lambda: None)
        update.replay()


def test_any_number_of_groups_without_cublas_share_a_stream_that_no_other_has(cuda):
    card = torch.device("cuda")
    first, plain, last = GraphGroup(card), [GraphGroup(card, uses_cublas=False) for _ in range(40)], GraphGroup(card)
    assert len({id(group.stream) for group in plain}) == 1
    assert len({id(group.stream) for group in (first, plain[0], last)}) == 3
