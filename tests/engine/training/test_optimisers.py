import copy
from typing import get_args

import pytest
import torch

from engine.models.weights import new_model, weights_of
from engine.runs.settings import Settings
from engine.training import optimiser as optimisers
from engine.training.optimiser import Optimiser
from engine.training.prepare import model_config
from engine.training.presets import make_settings
from engine.training.process import train
from tests.engine.training.small_runs import SMALL, assert_same_weights, curve, last_weights, stop_at


def stepped(optimiser):
    optimiser.set_rate(0.01)
    optimiser.step()


@pytest.mark.parametrize("bfloat16", [False, True])
def test_muon_moves_as_torchs_does(monkeypatch, bfloat16):
    monkeypatch.setattr(optimisers, "has_bfloat16", lambda device: bfloat16)
    torch.manual_seed(0)
    start = [torch.randn(shape) for shape in [(16, 48), (16, 48), (48, 16), (1, 16)]]
    ours, theirs = ([matrix.clone().requires_grad_() for matrix in start] for _ in range(2))
    both = (
        optimisers.Muon(ours, 0.02, 0.1),
        torch.optim.Muon(theirs, 0.02, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
    )
    for _ in range(4):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = torch.randn_like(one)
            other.grad = one.grad.clone()
        for optimiser in both:
            optimiser.step()
    for before, one, other in zip(start, ours, theirs, strict=True):
        assert (one - other).norm() < 0.03 * (other - before).norm()  # torch's rounds to bfloat16


def test_adam_has_the_papers_constants_and_clips_first():
    settings = make_settings("base", SMALL)
    model = new_model(model_config(settings, 20))
    plain = copy.deepcopy(model)
    ours = Optimiser(model, settings)
    theirs = torch.optim.Adam(plain.parameters(), 0.01, (0.9, 0.98), 1e-9)
    for size in (5, 1e-3, 1):
        for one, other in zip(model.parameters(), plain.parameters(), strict=True):
            one.grad = size * torch.randn_like(one)
            other.grad = one.grad.clone()
        stepped(ours)
        torch.nn.utils.clip_grad_norm_(plain.parameters(), 1.0)
        theirs.step()
    torch.testing.assert_close(weights_of(model), weights_of(plain))


def test_clipping_works_on_a_mac():
    """The meta device stands in: as with MPS, torch's clipping has no `foreach` for it."""
    settings = make_settings("base", SMALL, {"optimiser": "sgd"})
    with torch.device("meta"):
        model = new_model(model_config(settings, 20))
        for parameter in model.parameters():
            parameter.grad = torch.ones_like(parameter)
        with pytest.raises(RuntimeError, match="foreach API on meta"):
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
        before = [parameter._version for parameter in model.parameters()]
        stepped(Optimiser(model, settings))
    assert all(parameter._version > version for parameter, version in zip(model.parameters(), before, strict=True))


@pytest.mark.parametrize("name", ["muon", "adam"])
@pytest.mark.parametrize("overflow", [torch.nan, torch.inf])
@pytest.mark.parametrize("dimensions", [1, 2], ids=["in a vector", "in a layer's matrix"])
def test_an_overflow_anywhere_skips_the_whole_update(name, overflow, dimensions):
    settings = make_settings("base", SMALL, {"optimiser": name})
    model = new_model(model_config(settings, 20))
    optimiser = Optimiser(model, settings, scale_loss=True)
    before = copy.deepcopy(weights_of(model))
    scale = optimiser.scaler.get_scale()

    def backward():
        optimiser.zero_grad()
        optimiser.scaler.scale(sum(parameter.sum() for parameter in model.parameters())).backward()

    backward()
    in_layers = [each for each in model.parameters() if each.ndim == dimensions and each is not model.output.weight]
    in_layers[-1].grad[0] = overflow
    stepped(optimiser)
    torch.testing.assert_close(weights_of(model), before, rtol=0, atol=0)
    assert optimiser.scaler.get_scale() == scale / 2

    backward()
    stepped(optimiser)
    assert all(weight.isfinite().all() and not weight.equal(before[key]) for key, weight in weights_of(model).items())


@pytest.mark.parametrize("name", get_args(Settings.model_fields["optimiser"].annotation))
def test_every_optimiser_learns_resumes_exactly_and_leaves_the_pad_row_zero(new_run, name):
    rate = {"sgd": 1.0, "nesterov": 0.3, "adagrad": 0.05}.get(name, 0.01)
    whole, broken = (new_run(optimiser=name, rate=rate, weight_decay=0.001, steps=12) for _ in range(2))
    train(whole.folder)
    assert not train(broken.folder, stop_at(broken, 5))
    train(broken.folder)
    assert curve(whole)[-1][1] < curve(whole)[0][1] - 0.3
    assert_same_weights(whole, broken)
    assert not last_weights(whole)["embedding.weight"][-1].any()
