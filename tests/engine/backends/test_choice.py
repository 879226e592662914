import pytest
import torch

from engine.backends.choice import accelerate
from engine.system.errors import SettingError
from tests.engine.models.examples import SOURCES, TARGETS, build, forced, stepped


@pytest.mark.parametrize("onednn", [True, False])
@pytest.mark.parametrize(
    ("precision", "error"), [("auto", 3e-4), ("float32", 1e-5), ("float16", 0.01), ("bfloat16", 0.05), ("int8", 0.03)]
)
@pytest.mark.parametrize("name", ["transformer", "t5-gated", "lstm-all-bahdanau", "gru-last-luong"])
def test_each_precision_stays_near_float32(name, precision, error, onednn, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", onednn)
    model = build(name)
    expected = forced(model, SOURCES, TARGETS)
    fast = accelerate(model, precision).model
    assert (stepped(fast, SOURCES, TARGETS) - expected).abs().mean() < error
    assert torch.equal(forced(model, SOURCES, TARGETS), expected)


@pytest.mark.parametrize("precision", ["float32", "float16"])
def test_floating_point_works_without_torchs_private_operators(precision, monkeypatch):
    monkeypatch.setattr("engine.backends.cpu.float_linears._works", lambda *_: False)
    model = build("transformer")
    fast, used, _ = accelerate(model, precision)
    assert used == precision
    assert (stepped(fast, SOURCES, TARGETS) - forced(model, SOURCES, TARGETS)).abs().mean() < 0.01


def test_the_fast_model_shares_the_embeddings():
    model = build("t5")
    assert accelerate(model, "int8").model.embedding.weight.data_ptr() == model.embedding.weight.data_ptr()


def test_without_kernels_a_gpu_runs_in_float32_and_in_float16_only_if_that_is_safe():
    assert accelerate(build("transformer").to("meta")).precision == "float32"
    assert accelerate(build("transformer").to("meta"), "float16").precision == "float16"
    t5 = build("t5").to("meta")
    assert accelerate(t5).precision == "float32"
    with pytest.raises(SettingError, match="T5 overflows in float16"):
        accelerate(t5, "float16")
