"""A card is stood in for by its device's name, and by what torch would say of it."""

from unittest.mock import Mock

import pytest
import torch

from engine.models.weights import new_model
from engine.training.distributed import ProcessGroup
from engine.training.prepare import model_config
from engine.training.presets import make_settings
from engine.training.process import train
from engine.training.update import Updater, training_dtype
from tests.builders import random_network, t5_config
from tests.engine.training.small_runs import SMALL, assert_same_weights, curve, events, stop_at

CUDA = torch.device("cuda")


def network(name):
    if name == "t5":
        return random_network(t5_config())
    changes = {} if name == "transformer" else {"family": "recurrent", "cell": name}
    return new_model(model_config(make_settings("base", SMALL, changes), 20))


@pytest.mark.parametrize(
    ("name", "has_bfloat16", "asked", "used"),
    [
        ("transformer", True, "auto", torch.bfloat16),
        ("transformer", False, "auto", torch.float16),
        ("t5", True, "auto", torch.bfloat16),
        ("t5", False, "auto", torch.float32),
        ("t5", False, "float16", torch.float16),
        ("lstm", True, "auto", torch.float16),
        ("gru", True, "bfloat16", torch.float16),
        ("rnn", False, "auto", torch.float16),
        ("lstm", True, "float32", torch.float32),
    ],
)
def test_a_card_trains_in_a_type_that_the_model_bears(monkeypatch, name, has_bfloat16, asked, used):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: has_bfloat16)
    assert training_dtype(asked, network(name), CUDA) == used


def test_recurrent_layers_on_a_card_get_loss_scaling():
    settings = make_settings("base", SMALL, {"precision": "bfloat16"})
    assert Updater(network("gru"), Mock(), settings, ProcessGroup(CUDA)).optimiser.scaler.is_enabled()


def test_muon_in_float16_learns_and_resumes_exactly(new_run):
    whole, broken = (new_run(optimiser="muon", precision="float16", steps=12) for _ in range(2))
    train(whole.folder)
    assert not train(broken.folder, stop_at(broken, 5))
    train(broken.folder)
    assert events(whole, "start")[0]["precision"] == "float16"
    assert curve(whole)[-1][1] < curve(whole)[0][1] - 0.3
    assert_same_weights(whole, broken)
