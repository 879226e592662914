"""The fixed-shape path, on the CPU. `taped` stands in for CUDA's capture, and is as strict: a replay runs no Python."""

import pytest
import torch

from engine.backends.cuda.torch_graphs import Graphed
from engine.search.beam import beam_search
from engine.search.options import SearchOptions
from tests.builders import bart_config, random_network, t5_config, transformer_config
from tests.engine.backends.cuda.stand_ins import taped

CONFIGS = {"transformer": transformer_config, "t5": t5_config, "bart": bart_config}
SOURCES = [[5, 9, 0], [7, 8, 30, 41, 12, 66, 17, 0], [11, 0], [*range(3, 40), 0], [21, 22, 23, 24, 0]]
OPTIONS = SearchOptions(n_best=4, extra_length=6)


class Counting:
    captures = 0

    def __call__(self, step):
        self.captures += 1
        return taped(step)


def graphed_by(network, capture):
    return Graphed(network, lambda device: capture)


def assert_same(found, expected):
    for one, other in zip(found, expected, strict=True):
        assert [each.ids for each in one.hypotheses] == [each.ids for each in other.hypotheses]
        assert [each.score for each in one.hypotheses] == pytest.approx(
            [each.score for each in other.hypotheses], abs=1e-3
        )


@pytest.fixture(params=CONFIGS)
def network(request):
    return random_network(CONFIGS[request.param]())


@pytest.mark.parametrize("beam", [1, 4])
def test_a_replayed_search_equals_the_eager_one(network, beam):
    capture = Counting()
    options = SearchOptions(beam, n_best=beam, extra_length=6)
    assert_same(beam_search(graphed_by(network, capture), SOURCES, options), beam_search(network, SOURCES, options))
    assert capture.captures == 1


def test_requests_of_a_size_share_one_graph_and_nothing_else(network):
    capture = Counting()
    graphed = graphed_by(network, capture)
    for source in (SOURCES[1], SOURCES[0], SOURCES[2]):
        assert_same(beam_search(graphed, [source], OPTIONS), beam_search(network, [source], OPTIONS))
    assert capture.captures == 1


def test_a_search_that_interrupts_another_leaves_it_intact(network):
    graphed = graphed_by(network, taped)
    typed = []
    outer = beam_search(
        graphed, SOURCES[:1], OPTIONS, on_step=lambda: typed.extend(beam_search(graphed, SOURCES[2:3], OPTIONS))
    )
    assert_same(outer, beam_search(network, SOURCES[:1], OPTIONS))
    assert_same(typed[-1:], beam_search(network, SOURCES[2:3], OPTIONS))


def test_switched_off_heads_reach_no_graph(network):
    graphed = graphed_by(network, taped)
    off = SearchOptions(n_best=4, extra_length=6, heads_off=frozenset({("cross", 0, 1)}))
    for options in (OPTIONS, off, OPTIONS):
        assert_same(beam_search(graphed, SOURCES[:2], options), beam_search(network, SOURCES[:2], options))


def test_a_failed_capture_is_reported_once_and_decoding_goes_on(network, caplog):
    def failing(step):
        raise RuntimeError("operation not permitted when stream is capturing")

    graphed = graphed_by(network, failing)
    for _ in range(2):
        assert_same(beam_search(graphed, SOURCES, OPTIONS), beam_search(network, SOURCES, OPTIONS))
    assert "goes on without them" in graphed.slowdown
    assert caplog.text.count("operation not permitted") == 1


def test_running_out_of_memory_in_one_capture_leaves_graphs_on(network):
    attempts = []

    def short_of_memory_once(step):
        attempts.append(step)
        if len(attempts) == 1:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
        return taped(step)

    graphed = graphed_by(network, short_of_memory_once)
    for _ in range(3):
        assert_same(beam_search(graphed, SOURCES[:2], OPTIONS), beam_search(network, SOURCES[:2], OPTIONS))
    assert graphed.slowdown is None
    assert len(attempts) == 2
