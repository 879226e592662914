import math
import random

import pytest
import torch
from torch.nn.functional import normalize

from engine.models.weights import new_model
from engine.training.dataset import Pairs, write_pairs
from engine.training.head_start import _association, give_head_start
from engine.training.prepare import model_config
from engine.training.presets import make_settings
from engine.training.process import train
from tests.engine.training.small_runs import SMALL, assert_same_weights, stop_at

PAD = 99


def started(tmp_path, pairs, **changes):
    write_pairs(tmp_path / "train", [pairs])
    torch.manual_seed(0)
    model = new_model(model_config(make_settings("base", SMALL, {"d_model": 32}, changes), PAD + 1))
    give_head_start(model, Pairs(tmp_path / "train", PAD, PAD))
    return model


@pytest.mark.parametrize("family", ["transformer", "recurrent"])
def test_a_word_starts_nearest_to_its_translation(tmp_path, family):
    chance = random.Random(0)
    sentences = [chance.sample(range(1, 31), 4) for _ in range(600)]
    model = started(
        tmp_path, [([*words, 0], [word + 40 for word in words] + [0]) for words in sentences], family=family
    )
    vectors = normalize(model.embedding.weight, dim=1)
    assert (vectors[1:31] @ vectors[41:71].T).argmax(1).tolist() == list(range(30))
    assert not model.embedding.weight[PAD].any()


def test_the_output_starts_at_the_targets_frequencies(tmp_path):
    model = started(tmp_path, [([1, 0], [2, 2, 2, 3, 0])] * 1000)
    assert model.output.bias.softmax(0)[[0, 1, 2, 3]].tolist() == pytest.approx([0.2, 0, 0.6, 0.2], abs=0.002)


def test_association_on_a_worked_example():
    tokens = torch.tensor([[0, 1, 1], [0, 1, 4], [2, 4, 4], [0, 2, 4]])
    association = _association(tokens, 5, pad_id=4).to_dense()
    assert association[0, 1].item() == pytest.approx(math.log((2 / 4) / (3 / 4 * 2 / 4)) * 2 / 3)
    assert association[0, 2] == 0  # less often than by chance
    assert not association[3:].any()


@pytest.mark.parametrize("d_model", [32, 128])
def test_one_pair_is_enough_also_for_a_model_wider_than_its_vocabulary(tmp_path, d_model):
    model = started(tmp_path, [([1, 0], [2, 0])], d_model=d_model)
    assert all(parameter.isfinite().all() for parameter in model.parameters())
    assert len(model.embedding.weight[:3].unique(dim=0)) == 3


def test_a_run_with_a_head_start_and_a_shortlist_resumes_exactly(new_run):
    settings = {"head_start": True, "shortlist": 40, "steps": 22}
    whole, broken = (new_run(**settings) for _ in range(2))
    train(whole.folder)
    train(broken.folder, stop_at(broken, 5))
    assert broken.checkpoints()[-1].step == 5
    train(broken.folder)
    assert_same_weights(whole, broken)
