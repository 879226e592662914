from types import SimpleNamespace

import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy, kl_div

from engine.models.weights import new_model
from engine.training import loss
from engine.training.dataset import PaddedBatch
from engine.training.loss import Objective, scheduled_sampling
from engine.training.prepare import model_config
from engine.training.presets import make_settings
from tests.engine.training.small_runs import SMALL


def random_model(**changes):
    torch.manual_seed(0)
    return new_model(model_config(make_settings("base", SMALL, {"dropout": 0}, changes), 20))


def smoothed_loss(features, output, gold, smoothing, pad_id, shortlist=None):
    model = SimpleNamespace(output=output, config=SimpleNamespace(pad_id=pad_id))
    return Objective(model, smoothing).of_features(features[None], gold, shortlist=shortlist).objective


def test_smoothing_gives_the_worked_targets():
    output = nn.Linear(4, 4, bias=False)
    nn.init.eye_(output.weight)
    logits = torch.tensor([[0.3, -1.0, 2.0, 0.5]], requires_grad=True)
    found = smoothed_loss(logits, output, torch.tensor([2]), 0.4, pad_id=3)
    found.backward()
    targets = torch.tensor([[0.1, 0.1, 0.7, 0.1]])
    torch.testing.assert_close(logits.softmax(1) - logits.grad, targets)
    torch.testing.assert_close(found, -(targets * logits.log_softmax(1)).sum())


@pytest.mark.parametrize("smoothing", [0, 0.1, 0.4])
@pytest.mark.parametrize("bias", [True, False])
def test_the_fused_loss_and_its_gradients_equal_torchs_over_several_chunks(monkeypatch, smoothing, bias):
    monkeypatch.setattr(loss, "_CPU_CHUNK_LOGITS", 1)
    torch.manual_seed(0)
    output = nn.Linear(8, 11, bias)
    features = torch.randn(600, 8, requires_grad=True)
    gold = torch.randint(10, (600,))
    inputs = [features, *output.parameters()]
    ours = smoothed_loss(features, output, gold, smoothing, pad_id=10) / 600
    theirs = cross_entropy(output(features), gold, label_smoothing=smoothing)
    expected = torch.autograd.grad(theirs, inputs)
    expected[1][10] = 0
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(torch.autograd.grad(ours, inputs), expected)


@pytest.mark.parametrize("family", ["transformer", "recurrent"])
def test_a_padded_batch_has_the_loss_and_gradients_of_the_plain_forward_pass(family):
    model = random_model(family=family)
    source = torch.tensor([[3, 4, 5, 0], [6, 0, 19, 19]])
    target = torch.tensor([[7, 0, 19], [8, 9, 0]])
    ours = Objective(model, 0.1)(PaddedBatch(source, target, torch.tensor([2, 3]))).objective
    logits = model.forward(source, target).flatten(0, 1)
    theirs = cross_entropy(logits, target.flatten(), ignore_index=19, label_smoothing=0.1, reduction="sum")
    names, parameters = zip(*model.named_parameters(), strict=True)
    expected = torch.autograd.grad(theirs, parameters)
    expected[names.index("embedding.weight")][19] = 0
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(torch.autograd.grad(ours, parameters), expected)


def test_consistency_is_r_drop(monkeypatch):
    """Liang et al.'s equation 4, for each of its two passes: NLL + NLL' + α/2 (KL(P‖P') + KL(P'‖P))."""
    model = random_model(dropout=0.3)
    source, target = torch.randint(1, 19, (2, 3, 5))
    passes = []
    features = model.features
    monkeypatch.setattr(model, "features", lambda *given: passes.append(features(*given)) or passes[-1])
    ours = Objective(model, 0.1, consistency=5)(PaddedBatch(source, target, torch.tensor([5, 5, 5])))
    one, other = (each.flatten(0, 1) for each in model.output(passes[0]).log_softmax(2).chunk(2))
    nll = sum(cross_entropy(each, target.flatten(), label_smoothing=0.1, reduction="sum") for each in (one, other))
    kl = sum(kl_div(*order, reduction="sum", log_target=True) for order in ((one, other), (other, one))) / 2
    assert kl > 1, "each pass should have dropout of its own"
    theirs = (nll + 5 * kl) / 2
    names, parameters = zip(*model.named_parameters(), strict=True)
    expected = torch.autograd.grad(theirs, parameters, retain_graph=True)
    expected[names.index("embedding.weight")][19] = 0
    torch.testing.assert_close((ours.objective, ours.tally[0]), (theirs, nll / 2))
    torch.testing.assert_close(torch.autograd.grad(ours.objective, parameters), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("family", ["transformer", "recurrent"])
def test_without_teacher_forcing_each_input_is_the_models_own_guess(family):
    model = random_model(family=family)
    source = torch.randint(1, 19, (5, 6))
    target = torch.randint(1, 19, (5, 7))
    inputs = scheduled_sampling(model, source, model.decoder_inputs(target), 0.0)
    assert torch.equal(inputs[:, 1:], model.output(model.features(source, inputs)).argmax(2)[:, :-1])
    assert (inputs[:, 0] == model.config.start_id).all()


@pytest.mark.parametrize("ratio", [0.25, 0.8, 1.0])
def test_the_ratio_is_the_share_of_right_words_fed(ratio):
    model = random_model(family="recurrent")
    model.output.bias.data[0] = 100  # every guess is then 0, which no right word is
    source = torch.randint(1, 19, (400, 3))
    inputs = torch.randint(1, 19, (400, 11))
    kept = scheduled_sampling(model, source, inputs, ratio) == inputs
    assert kept[:, 1:].float().mean().item() == pytest.approx(ratio, abs=0.03)
