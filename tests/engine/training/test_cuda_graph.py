"""A card is stood in for by `fake_card`. `scripts/gpu-check` does the same on a real one."""

from functools import cache, partial

import pytest
import torch

from engine.runs.monitor import polled
from engine.training import cuda_graph, update
from engine.training.dataset import PackedPairs, Pairs, write_pairs
from engine.training.loss import Objective
from engine.training.presets import make_settings
from engine.training.process import train
from tests.builders import bart_config, random_network, t5_config, transformer_config, write_random_model
from tests.engine.training.fake_card import FakeGraph, pretend_card
from tests.engine.training.small_runs import assert_same_weights, curve, events, stop_at

PACKED = {"packing": "on", "steps": 5, "batch_tokens": 400}
RECIPE = {"optimiser": "muon", "consistency": 2, "both_directions": 0.5, "weight_decay": 0.1}


@pytest.fixture
def eager(new_run):
    def trained(**settings):
        run = new_run(**PACKED | settings)
        train(run.folder)
        return run

    return trained


@pytest.mark.parametrize(
    "settings",
    [RECIPE, {"precision": "bfloat16"}, {"precision": "float16", "optimiser": "muon"}, {"optimiser": "nesterov"}],
    ids=["the recipe", "bfloat16", "a card without it", "an optimiser outside the graph"],
)
def test_replays_equal_eager_updates_and_resume_exactly(new_run, eager, monkeypatch, settings):
    expected = eager(**settings)
    pretend_card(monkeypatch)
    run = new_run(**PACKED | settings | {"packing": "auto"})
    assert not train(run.folder, stop_at(run, 3))
    assert train(run.folder)
    assert (FakeGraph.captures, FakeGraph.replays, events(run, "warning")) == (2, 3, [])
    assert curve(run) == curve(expected)
    assert_same_weights(run, expected)


@pytest.mark.parametrize("config", [t5_config, bart_config])
def test_the_other_families_are_replayed_too(new_run, eager, monkeypatch, tmp_path, config):
    base = write_random_model(tmp_path / "base", config())
    expected = eager(base_model=base, steps=3)
    pretend_card(monkeypatch)
    assert_same_weights(eager(base_model=base, steps=3), expected)
    assert FakeGraph.replays == 2


def test_a_failed_capture_is_said_once_and_changes_nothing(eager, monkeypatch):
    expected = eager(**RECIPE)
    mended = pretend_card(monkeypatch)
    step = update.Optimiser.step
    monkeypatch.setattr(update.Optimiser, "step", lambda self: torch.tensor(step(self).item()))
    run = eager(**RECIPE)
    (warning,) = events(run, "warning")
    assert "CUDA graph" in warning["message"] and "waits for the device" in warning["message"]
    assert (FakeGraph.captures, FakeGraph.replays) == (1, 0)
    assert mended == ["untouched", "_cuda_endAllocateToPool", "_cuda_releasePool"]
    assert polled(run).state == "finished"
    assert_same_weights(run, expected)


@pytest.mark.parametrize("only_in_capture", [False, True])
def test_running_out_of_memory_cuts_the_pass_and_keeps_the_graph(eager, monkeypatch, only_in_capture):
    plain = {"dropout": 0, "optimiser": "sgd"}
    expected = eager(**plain)
    pretend_card(monkeypatch)
    whole = Objective.__call__

    def at_most_two_rows(self, batch, *rest):
        if len(batch) > 2 and (FakeGraph.captures or not only_in_capture):
            raise torch.OutOfMemoryError("CUDA out of memory")
        return whole(self, batch, *rest)

    monkeypatch.setattr(Objective, "__call__", at_most_two_rows)
    run = eager(**plain)
    assert (FakeGraph.replays, events(run, "warning")) == (4 - only_in_capture, [])
    assert_same_weights(run, expected, 1e-6)


def test_a_compiler_that_fails_is_said_once_and_the_graph_stays(eager, monkeypatch):
    expected = eager()
    pretend_card(monkeypatch)
    monkeypatch.setattr(update, "compiled", lambda function: lambda *_: 1 / 0)
    run = eager(compile_layers="on")
    assert [each["kind"] for each in events(run, "warning")] == ["compiler"] and FakeGraph.replays == 4
    assert_same_weights(run, expected)


def test_the_layers_and_the_loss_compile_whole_and_once(tmp_path):
    model = random_network(transformer_config(dropout=0, encoder_layers=2, decoder_layers=2)).requires_grad_().train()
    write_pairs(tmp_path / "pairs", [[([5, 6, 0], [7, 0]), ([8, 0], [9, 10, 0])]])
    packed = PackedPairs(Pairs(tmp_path / "pairs", 0, 0), 8)
    batch = packed.batch(packed.batches([0])[0])
    objective = Objective(model, 0.1, consistency=1)
    expected = objective(batch)
    graphs = []
    objective.wrap = cache(
        partial(torch.compile, backend=lambda graph, _: graphs.append(graph) or graph, fullgraph=True)
    )
    found = objective(batch)
    assert len(graphs) == 3
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each.objective, model.parameters()) for each in (found, expected)))


def test_only_a_long_run_is_compiled(monkeypatch):
    monkeypatch.setattr(cuda_graph, "find_spec", lambda name: name)
    monkeypatch.setattr(cuda_graph.shutil, "which", lambda name: name)
    long, short = (make_settings("base"), 65e6), (make_settings("gpu"), 8e6)
    assert [cuda_graph.should_compile(*each, 4e5) for each in (long, short)] == [True, False]
    monkeypatch.setattr(cuda_graph, "find_spec", lambda name: None)
    assert not cuda_graph.should_compile(*long, 4e5)
