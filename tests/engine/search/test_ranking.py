import math

import numpy as np
import pytest
import torch

from engine.backends.cpu.compiler import kernels_for
from engine.backends.cpu.instruction_sets import runnable_sets
from engine.backends.cpu.model import CompiledRanker
from engine.search import beam
from engine.search.inputs import Input
from engine.search.options import SearchOptions
from engine.search.ranking import ArrayNamespace, best_extensions
from tests.engine.search.scripted import at_random


@pytest.fixture(params=[None, *runnable_sets()], ids=lambda isa: isa.name if isa else "torch")
def rank(request):
    if request.param is None:
        return best_extensions
    return CompiledRanker(kernels_for(request.param))


@pytest.mark.parametrize("size", [9, 40, 2048, 2049, 32128])
@pytest.mark.parametrize("width", [1, 4])
def test_the_extensions_are_the_best_of_all_beams_and_tokens(rank, size, width):
    generator = torch.Generator().manual_seed(size)
    log_probs = torch.randn(3, width, size, generator=generator)
    log_probs[0, 0, -1] = 9  # in the ragged tail
    log_probs[1, -1, :8] = 9 + torch.arange(8)  # all in one block
    so_far = torch.randn(3, width, generator=generator)
    so_far[2, 1:] = -math.inf
    found = rank(so_far.numpy(), log_probs)
    totals, places = (so_far.unsqueeze(2) + log_probs).flatten(1).topk(2 * width)
    assert np.array_equal(found.log_probs, totals)
    assert np.array_equal(found.token_log_probs, log_probs.flatten(1).gather(1, places))
    assert np.array_equal(found.tokens, places % size)
    assert np.array_equal(found.parents, places // size)


def test_with_too_few_ways_to_go_the_rest_are_impossible_but_valid(rank):
    log_probs = torch.full((1, 3, 5), -math.inf)
    log_probs[0, 1, 4] = -1
    found = rank(np.zeros((1, 3), np.float32), log_probs)
    assert found.log_probs.tolist() == [[-1] + [-math.inf] * 5]
    assert (found.parents[0, 0], found.tokens[0, 0]) == (1, 4)
    assert set(found.parents[0]) <= set(range(3))
    assert set(found.tokens[0]) <= set(range(5))


@pytest.mark.parametrize("options", [SearchOptions(1, extra_length=5), SearchOptions(3, n_best=2, extra_length=5)])
def test_books_kept_in_torch_as_on_a_gpu_give_the_same_search(options, monkeypatch):
    def in_torch(device):
        xp = ArrayNamespace(device)
        xp.in_numpy = False
        xp.library = torch
        return xp

    inputs = [Input([i] * (1 + i % 4), (1 + i % 3,) * (1 + i % 2)) for i in range(1, 12)]
    expected = beam.beam_search(at_random(), inputs, options, trace=True)
    monkeypatch.setattr(beam, "ArrayNamespace", in_torch)
    assert beam.beam_search(at_random(), inputs, options, trace=True) == expected
