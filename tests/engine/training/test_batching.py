import copy
import random

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

from engine.models.weights import new_model, weights_of
from engine.system.threads import start_thread_pool
from engine.training.dataset import BatchStream, Pairs, write_pairs
from engine.training.distributed import ProcessGroup
from engine.training.loss import Objective
from engine.training.prepare import model_config
from engine.training.presets import make_settings
from engine.training.update import Updater
from tests.engine.training.small_runs import SMALL

PAD = 29
ALONE = ProcessGroup(torch.device("cpu"))


@pytest.fixture(scope="module")
def encoded():
    chance = random.Random(0)
    sources = (chance.randint(1, 30) for _ in range(6000))
    lengths = [(source, max(1, source + chance.randint(-4, 4))) for source in sources]
    return [tuple(chance.choices(range(PAD), k=length) for length in pair) for pair in [*lengths, (1, 200), (200, 1)]]


@pytest.fixture(scope="module")
def pairs(encoded, tmp_path_factory):
    stem = tmp_path_factory.mktemp("pairs") / "train"
    write_pairs(stem, [encoded[:100], [], encoded[100:]])
    return Pairs(stem, PAD, PAD)


@pytest.fixture
def two_threads():
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(1)


def model_and_settings(**changes):
    settings = make_settings("base", SMALL, {"optimiser": "sgd", "clip": "none", "dropout": 0}, changes)
    torch.manual_seed(0)
    return new_model(model_config(settings, PAD + 1)), settings


def test_tensors_hold_the_written_ids_then_padding(pairs, encoded):
    rows = np.array([5, len(encoded) - 1, 0, 100])
    for side, found in enumerate(pairs.tensors(rows)):
        assert found.tolist() == [
            ids + [PAD] * (found.shape[1] - len(ids)) for ids in (encoded[row][side] for row in rows)
        ]


@pytest.mark.parametrize("tokens", [8, 300, 4096, 10**6])
def test_an_epoch_has_each_pair_once_within_the_token_limit(pairs, tokens):
    batches = pairs.batches(tokens, (1, 0))
    assert sorted(np.concatenate(batches)) == list(range(len(pairs)))
    for lengths in (pairs.lengths[rows] for rows in batches if len(rows) > 1):
        assert lengths.sum(0).max() <= tokens
        assert lengths.max() * len(lengths) <= 2 * tokens


def test_batches_are_grouped_by_length(pairs):
    padded = sum(pairs.lengths[rows].max(0).sum() * len(rows) for rows in pairs.batches(500, (1, 0)))
    assert padded < 1.08 * pairs.lengths.sum()


def test_each_epoch_and_seed_has_batches_of_its_own(pairs):
    first, again, *others = (
        [frozenset(rows) for rows in pairs.batches(500, seed)] for seed in [(1, 0), (1, 0), (1, 1), (2, 0)]
    )
    assert first == again
    assert all(len(set(first) & set(other)) < len(first) / 10 for other in others)


def test_a_stream_goes_on_from_any_place_across_epochs(pairs):
    stream = BatchStream(pairs, 20_000, 3)
    seen = [((stream.epoch, stream.batch), next(stream).tolist()) for _ in range(25)]
    assert stream.epoch >= 2
    for place, rows in seen:
        assert next(BatchStream(pairs, 20_000, 3, *place)).tolist() == rows


def test_accumulation_reaches_the_papers_batch(pairs):
    updater = Updater(model_and_settings()[0], pairs, make_settings("base"), ALONE)
    stream = BatchStream(pairs, updater.tokens_a_pass, 1)
    passes = np.array([pairs.lengths[next(stream)].sum(0) for _ in range(3 * updater.passes)])
    assert passes.max() <= 4096
    assert passes.sum(0) / 3 == pytest.approx([25_000, 25_000], rel=0.1)


def test_accumulated_passes_equal_plain_descent_on_one_big_batch(pairs):
    model, settings = model_and_settings(device_tokens=50)
    plain = copy.deepcopy(model)
    batches = [np.arange(2), np.arange(2, 11), np.arange(11, 15)]
    loss, tokens = Updater(model, pairs, settings, ALONE).update(batches, 1, 0.5, 1.0)

    source, target = pairs.tensors(np.arange(15))
    mean = cross_entropy(plain.forward(source, target).mT, target, ignore_index=PAD, label_smoothing=0.1)
    mean.backward()
    plain.embedding.weight.grad[PAD] = 0
    torch.optim.SGD(plain.parameters(), 0.5).step()
    torch.testing.assert_close(loss / tokens, mean.detach())
    torch.testing.assert_close(weights_of(model), weights_of(plain))


@pytest.mark.parametrize("family", ["transformer", "recurrent"])
def test_lanes_equal_no_lanes_dropout_included(pairs, family, two_threads):
    models = []
    for threads in (2, 1):
        torch.set_num_threads(threads)
        model, settings = model_and_settings(family=family, device_tokens=32, dropout=0.3)
        updater = Updater(model, pairs, settings, ALONE)
        assert (updater._lanes is not None) == (threads == 2)
        for step in (1, 2):
            updater.update(np.split(np.arange(12) + 12 * step, updater.passes), step, 0.5, 0.8)
        updater.close()
        models.append(weights_of(model))
    torch.testing.assert_close(*models, rtol=0, atol=0)


def test_lanes_share_out_the_threads_and_leave_the_callers_alone(two_threads):
    with start_thread_pool(2) as lanes:
        assert set(lanes.map(lambda _: torch.get_num_threads(), range(8))) == {1}
    assert torch.get_num_threads() == 2


def test_running_out_of_memory_cuts_the_pass_and_changes_nothing(pairs, monkeypatch):
    (roomy, settings) = model_and_settings()
    (tight, _) = model_and_settings()
    Updater(roomy, pairs, settings, ALONE).update([np.arange(12)], 1, 0.5, 1.0)
    forward = Objective.forward

    def at_most_three(self, source, *rest):
        if len(source) > 3:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return forward(self, source, *rest)

    monkeypatch.setattr(Objective, "forward", at_most_three)
    Updater(tight, pairs, settings, ALONE).update([np.arange(12)], 1, 0.5, 1.0)
    torch.testing.assert_close(weights_of(tight), weights_of(roomy))
