"""Weights that stay in their file."""

import numpy as np
import psutil
import pytest
import torch
from torch.testing import assert_close

import engine
from engine.models.weights import FrozenLinear, MappedLinear, mean_embedding, weight_in
from engine.store.loading import load_model
from tests.engine.causal_peers import open_causal_peer, write_causal

PAIR = "A dog runs.", "Ein Hund rennt."


@pytest.fixture(scope="module", params=["llama", "gemma3", "gpt2"])
def folder(request, tmp_path_factory):
    folder = write_causal(tmp_path_factory.mktemp("mapped"), request.param)
    open_causal_peer(folder).bfloat16().save_pretrained(folder)
    return folder


@pytest.fixture
def all_are_large(monkeypatch):
    monkeypatch.setattr("engine.models.weights._SLICE", 400)


@pytest.mark.skipif(not psutil.LINUX, reason="reads the process's map")
def test_each_matrix_lies_in_the_file(folder, all_are_large):
    network = load_model(folder, mapped=True).network
    own = str(folder / "model.safetensors")
    places = [each.addr.split("-") for each in psutil.Process().memory_maps(grouped=False) if each.path == own]
    copied = [
        name
        for name, weight in network.named_parameters()
        if weight.dim() == 2 and not any(int(start, 16) <= weight.data_ptr() < int(end, 16) for start, end in places)
    ]
    assert copied in ([], ["position_embedding.weight"])


def test_a_backward_pass_keeps_no_weight(folder, all_are_large):
    layer = load_model(folder, mapped=True).network.decoder[0].feed_forward.up
    x = torch.randn(3, layer.in_features, requires_grad=True)
    kept = []
    with torch.autograd.graph.saved_tensors_hooks(kept.append, lambda _: None):
        found = layer(x)
    assert kept == []
    expected = torch.nn.functional.linear(x, layer.weight, layer.bias)
    assert_close(*(torch.autograd.grad(each.square().sum(), x)[0] for each in (found, expected)))


def test_the_views_are_those_of_a_copy_in_float32(folder, request):
    copied = engine.Translator(folder, device="cpu")
    request.getfixturevalue("all_are_large")
    mapped = engine.Translator(folder, device="cpu")
    ours, theirs = (each.decoding.exact for each in (mapped, copied))
    assert isinstance(ours.output, MappedLinear) and not isinstance(theirs.output, MappedLinear)
    assert_close(mean_embedding(ours.embedding), theirs.embedding.weight.mean(0))

    def views(translator):
        why = translator.why(*PAIR, word="Hund")
        methods = "gradient", "integrated", "occlusion", "alti"
        return [
            engine.inspect(translator, *PAIR).weights["cross"],
            *(why.attribution(method, 4).of_source for method in methods),
            why.lens().log_probs,
            translator.translate(PAIR[0]).sentences[0].candidates[0].token_log_probs,
        ]

    for found, expected in zip(views(mapped), views(copied), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-3)


def test_on_another_device_a_back_end_can_share_each_matrix(folder, all_are_large):
    network = load_model(folder, mapped=True).network.to("meta")
    layer = network.decoder[0].attention.query_key_value
    (whole,) = layer.parts
    assert (whole.dtype, len(whole)) == (torch.bfloat16, layer.out_features)
    assert weight_in(layer, torch.bfloat16).untyped_storage() is whole.untyped_storage()


@pytest.mark.parametrize("shape", [(3,), (70,), (5, 33)])
@pytest.mark.parametrize("dtypes", [(), (torch.float32,), (torch.bfloat16, torch.bfloat16)])
def test_a_product_and_its_gradient_are_float64s_at_any_size(shape, dtypes):
    torch.manual_seed(0)
    layer = FrozenLinear(300, 130)
    if dtypes:
        parts = layer.weight.detach().chunk(len(dtypes))
        layer = MappedLinear([torch.nn.Parameter(each.to(dtypes[0]), False) for each in parts], layer.bias)
    x = torch.randn(*shape, 600)[..., ::2].requires_grad_()
    found = layer(x)
    expected = torch.nn.functional.linear(x.double(), layer.weight.double(), layer.bias.double()).float()
    assert_close(found, expected)
    for slopes in (torch.randn_like(found), torch.ones(1).expand_as(found)):
        assert_close(*(torch.autograd.grad(each, x, slopes, retain_graph=True)[0] for each in (found, expected)))
