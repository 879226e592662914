import pytest
import torch
from torch.testing import assert_close

from engine import BeamscopeError, average
from engine.models.weights import weights_of
from engine.store.folder import write_model
from engine.store.loading import load_model
from engine.system.errors import Cancelled, ModelError
from tests.builders import recurrent_config, t5_config, tiny_tokenizer, transformer_config, write_random_model


@pytest.mark.parametrize("config", [transformer_config, t5_config, recurrent_config])
def test_ones_and_threes_average_to_twos_and_stay_tied(config, tmp_path):
    folders = [write_random_model(tmp_path / name, config()) for name in "ab"]
    model = load_model(write_random_model(tmp_path / "shape", config()))
    for folder, value in zip(folders, (1.0, 3.0), strict=True):
        weights = {name: torch.full_like(weight, value) for name, weight in weights_of(model.network).items()}
        write_model(folder, model.card, model.tokenizer, weights)
    mean = load_model(average(folders, tmp_path / "mean")).network
    assert all((weight == 2).all() for weight in mean.parameters())
    assert mean.output.weight is mean.embedding.weight


def test_a_model_averaged_with_itself_is_unchanged(tiny_model, tmp_path):
    mean = load_model(average([tiny_model] * 3, tmp_path / "mean"))
    assert_close(weights_of(mean.network), weights_of(load_model(tiny_model).network), atol=0, rtol=0)


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"tokenizer": tiny_tokenizer(380)}, "different vocabularies"),
        ({"config": transformer_config(heads=2)}, "differ in heads"),
        ({"config": recurrent_config()}, "differ in family"),
    ],
)
def test_unlike_models_are_refused(other, cause, tiny_model, tmp_path):
    with pytest.raises(ModelError, match=cause):
        average([tiny_model, write_random_model(tmp_path / "other", **other)], tmp_path / "mean")
    assert [path.name for path in tmp_path.iterdir()] == ["other"]


def test_nothing_is_overwritten_or_left_half_written(tiny_model, tmp_path):
    def cancel(*_):
        raise Cancelled

    with pytest.raises(BeamscopeError, match="already exists"):
        average([tiny_model], tiny_model)
    with pytest.raises(Cancelled):
        average([tiny_model] * 2, tmp_path / "mean", progress=cancel)
    assert not list(tmp_path.iterdir())
