import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy

from engine.models.layers import CPU_NOISE
from engine.training.loss import Shortlist, Shortlister
from tests.engine.training.test_loss import smoothed_loss

ZIPF = 1000 / torch.arange(1, 301)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)
    CPU_NOISE.set(None)


@pytest.mark.parametrize("size", [1, 20, 150, 299, 300, 5000])
def test_the_chances_add_up_to_the_size_and_favour_common_tokens(size):
    chances = Shortlister(ZIPF, size).chances
    assert chances.sum().item() == pytest.approx(min(size, 300), rel=1e-4)
    assert (chances > 0).all()
    assert (chances <= 1).all()
    assert (chances.diff() <= 0).all()


def test_a_shortlist_has_the_passes_tokens_and_stands_for_each_token_once_on_average():
    shortlister = Shortlister(ZIPF, 100)
    target = torch.tensor([[299, 5, 250]])
    stood_for = torch.zeros(300)
    for _ in range(4000):
        ids, chances = shortlister.draw(target)
        stood_for[ids] += 1 / chances
    assert stood_for[target].tolist() == [[4000] * 3]
    torch.testing.assert_close(stood_for / 4000, torch.ones(300), rtol=0, atol=0.2)


@pytest.mark.parametrize("bias", [True, False])
def test_a_token_of_half_a_chance_counts_as_itself_and_its_twin(bias):
    output = nn.Linear(8, 6, bias)
    with torch.no_grad():
        for parameter in output.parameters():
            parameter[3] = parameter[2]
    features = torch.randn(9, 8, requires_grad=True)
    gold = torch.tensor([0, 1, 4] * 3)
    shortlist = Shortlist(torch.tensor([0, 1, 2, 4, 5]), torch.tensor([1, 1, 0.5, 1, 1]))
    ours = smoothed_loss(features, output, gold, 0.2, 5, shortlist)
    theirs = cross_entropy(output(features), gold, label_smoothing=0.2, reduction="sum")
    to_features, to_weight = torch.autograd.grad(ours, [features, output.weight])
    expected, expected_weight = torch.autograd.grad(theirs, [features, output.weight])
    expected_weight[2] *= 2
    expected_weight[[3, 5]] = 0
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(to_features, expected)
    torch.testing.assert_close(to_weight, expected_weight)
