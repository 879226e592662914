"""One tap serves recording, switching off, patching and gradients, in every family."""

from copy import deepcopy

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from engine.inspection.teacher_forcing import Recorder
from engine.models.config import Head
from engine.models.families.bert import BertConfig
from engine.models.tap import Chain, HeadAblation, Site, Tap
from tests.builders import random_network, recurrent_config, t5_config, transformer_config

CONFIGS = {
    "transformer": transformer_config(),
    "t5": t5_config(),
    "luong": recurrent_config(),
    "bahdanau": recurrent_config(attention="bahdanau"),
    "bert": BertConfig(vocab_size=400, d_model=32, encoder_layers=2, heads=4, d_ff=48, pad_id=399),
}
SOURCE = torch.tensor([[300, 301, 9, 280, 0]])
OTHER_SOURCE = torch.tensor([[5, 310, 44, 270, 0]])
TARGET = torch.tensor([[1, 0, 1, 1, 0]])  # for BERT, the segments
SOURCE_WORDS = Site("encoder", "embedding")


@pytest.fixture(params=CONFIGS)
def model(request):
    return random_network(CONFIGS[request.param])


class Change(Tap):
    def __init__(self, site, layer, change):
        self.place = (site, layer)
        self.change = change

    def wants(self, site, layer):
        return (site, layer) == self.place

    def __call__(self, site, layer, x):
        return self.change(x)


class Places(Tap):
    def __init__(self):
        self.seen = {}

    def __call__(self, site, layer, x):
        self.seen[site, layer] = x
        return x


def test_a_tap_that_changes_nothing_changes_no_result(model):
    assert_close(model(SOURCE, TARGET, Tap()), model(SOURCE, TARGET), atol=1e-5, rtol=0)


def test_patching_in_another_sources_embeddings_gives_that_sources_result(model):
    patch = Change(SOURCE_WORDS, 0, lambda _: model.embedding.weight[OTHER_SOURCE])
    assert_close(model(SOURCE, TARGET, patch), model(OTHER_SOURCE, TARGET))


@pytest.mark.parametrize("name", ["transformer", "t5", "bert"])
def test_patching_in_another_sources_residual_gives_that_sources_result(name):
    model = random_network(CONFIGS[name])
    site = Site("encoder", "residual")
    recorder = Recorder([site])
    expected = model(OTHER_SOURCE, TARGET, recorder)
    assert_close(model(SOURCE, TARGET, Change(site, 0, lambda _: recorder.recorded(site)[0])), expected)


def test_the_model_goes_on_with_what_the_tap_returns_at_every_site(model):
    places = Places()
    plain = model(SOURCE, TARGET, places)
    assert {site.part for site, _ in places.seen} >= {"embedding", "weights", "heads", "residual"}
    draw = torch.Generator().manual_seed(0)
    for site, layer in places.seen:
        noise = Change(site, layer, lambda x: x + torch.randn(x.shape, generator=draw))
        assert not torch.allclose(model(SOURCE, TARGET, noise), plain, atol=1e-5), (site, layer)


def test_a_gradient_through_the_tap_is_that_of_finite_differences(model):

    model = deepcopy(model).double()
    kind = next(iter(model.config.attention_grids))
    switch = HeadAblation(model.config, model.device, [Head(kind, 0, 0)])

    def result(words):
        tap = Chain(Change(SOURCE_WORDS, 0, lambda _: words), switch, Tap())
        return model(SOURCE, TARGET, tap)[0, -1, :3]

    words = model.embedding.weight[SOURCE].requires_grad_()
    assert torch.autograd.grad(result(words)[0], words)[0].any()
    assert torch.autograd.gradcheck(result, words, fast_mode=True)


def test_only_the_layers_whose_weights_are_wanted_leave_the_fused_kernel(monkeypatch):
    calls = []
    fused = F.scaled_dot_product_attention
    monkeypatch.setattr(F, "scaled_dot_product_attention", lambda *a, **k: calls.append(1) or fused(*a, **k))
    random_network(CONFIGS["t5"])(SOURCE, TARGET, Recorder([Site("cross", "weights")], layers=[1]))
    assert len(calls) == 5  # of 2 encoder, 2 decoder and 2 cross attentions
