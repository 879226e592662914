import copy
import random
from functools import partial

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

from engine.models.config import EncoderDecoderConfig
from engine.models.encoder_decoder import EncoderDecoder
from engine.models.weights import new_model, weights_of
from engine.runs.run import Position
from engine.system.threads import start_thread_pool
from engine.training.dataset import BatchStream, PackedPairs, Pairs, write_pairs
from engine.training.distributed import ProcessGroup
from engine.training.loss import Objective
from engine.training.prepare import model_config
from engine.training.presets import make_settings
from engine.training.update import Updater
from tests.builders import random_network
from tests.engine.models.examples import CONFIGS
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
    stream = BatchStream(partial(pairs.batches, 20_000), 3)
    seen = [((stream.epoch, stream.batch), next(stream).tolist()) for _ in range(25)]
    assert stream.epoch >= 2
    for place, rows in seen:
        assert next(BatchStream(partial(pairs.batches, 20_000), 3, *place)).tolist() == rows


def test_accumulation_reaches_the_papers_batch(pairs):
    updater = Updater(model_and_settings()[0], pairs, make_settings("base"), ALONE)
    stream = updater.stream(Position())
    passes = np.array([pairs.lengths[next(stream)].sum(0) for _ in range(3 * updater.passes)])
    assert passes.max() <= 4096
    assert passes.sum(0) / 3 == pytest.approx([25_000, 25_000], rel=0.1)


def test_accumulated_passes_equal_plain_descent_on_one_big_batch(pairs):
    model, settings = model_and_settings(device_tokens=50)
    plain = copy.deepcopy(model)
    batches = [np.arange(2), np.arange(2, 11), np.arange(11, 15)]
    updater = Updater(model, pairs, settings, ALONE)
    updater.update(batches, 1, 0.5)
    means = updater.take_means()

    source, target = pairs.tensors(np.arange(15))
    mean = cross_entropy(plain.forward(source, target).mT, target, ignore_index=PAD, label_smoothing=0.1)
    mean.backward()
    plain.embedding.weight.grad[PAD] = 0
    norm = torch.cat([each.grad.flatten() for each in plain.parameters()]).norm()
    right = (plain.forward(source, target).argmax(2) == target)[target != PAD]
    torch.optim.SGD(plain.parameters(), 0.5).step()
    assert means == pytest.approx((len(right), mean.item(), right.float().mean().item(), norm.item()), rel=1e-5)
    torch.testing.assert_close(weights_of(model), weights_of(plain))


@pytest.mark.parametrize("family", ["transformer", "recurrent"])
def test_lanes_equal_no_lanes_dropout_included(pairs, family, two_threads):
    models = []
    for threads in (2, 1):
        torch.set_num_threads(threads)
        model, settings = model_and_settings(family=family, device_tokens=32, dropout=0.3, teacher_forcing=0.8)
        updater = Updater(model, pairs, settings, ALONE)
        assert (updater._pool is not None) == (threads == 2)
        for step in (1, 2):
            updater.update(np.split(np.arange(12) + 12 * step, updater.passes), step, 0.5)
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
    Updater(roomy, pairs, settings, ALONE).update([np.arange(12)], 1, 0.5)
    forward = Objective.__call__

    def at_most_three(self, batch, *rest):
        if len(batch.source) > 3:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return forward(self, batch, *rest)

    monkeypatch.setattr(Objective, "__call__", at_most_three)
    Updater(tight, pairs, settings, ALONE).update([np.arange(12)], 1, 0.5)
    torch.testing.assert_close(weights_of(tight), weights_of(roomy))


def pairs_in(batch):
    """Of a padded or a packed batch."""
    if not isinstance(batch, torch.Tensor):
        return [
            tuple([i for i in side if i != PAD] for side in pair)
            for pair in zip(*(x.tolist() for x in batch[:2]), strict=True)
        ]
    found = []
    for row in batch:
        for segment in set(row[0, 2].tolist()) - {0}:
            ids, positions = zip(*(side[:2, side[2] == segment].tolist() for side in row), strict=True)
            assert all(each == list(range(len(each))) for each in positions)
            found.append(ids)
    return found


@pytest.mark.parametrize("tokens", [8, 4096])
def test_packed_rows_have_one_shape_and_hold_each_pair_once_however_long(pairs, encoded, tokens):
    packed = PackedPairs(pairs, tokens)
    batches = list(map(packed.batch, packed.batches((1, 0))))
    assert {each.shape for each in batches} == {(packed.rows, 2, 3, 208)}
    assert sorted(pair for each in batches for pair in pairs_in(each)) == sorted(encoded)
    assert pairs.lengths.sum() > 0.9 * sum(each[:, :, 0].numel() for each in batches)
    assert tokens == 8 or pairs.lengths[:, 1].sum() / len(batches) == pytest.approx(tokens, rel=0.06)


@pytest.mark.parametrize("packing", ["on", "off"])
def test_both_directions_swaps_half_of_the_pairs_for_its_share_of_the_run(pairs, encoded, packing, monkeypatch):
    model, settings = model_and_settings(both_directions=0.6, packing=packing, batch_tokens=2000)
    updater = Updater(model, pairs, settings, ALONE)
    stream = updater.stream(Position())
    whole = Objective.__call__
    seen = []
    monkeypatch.setattr(
        Objective, "__call__", lambda self, batch, *rest: seen.append(batch) or whole(self, batch, *rest)
    )
    forward = set(map(str, encoded))
    for step, (progress, share) in enumerate([(0, 0.5), (0.59, 0.5), (0.6, 0)], 1):
        updater.update([next(stream)], step, 0.1, progress)
        found = pairs_in(seen.pop())
        swapped = [pair for pair in found if str(pair) not in forward]
        assert all(str(pair[::-1]) in forward for pair in swapped)
        assert len(swapped) / len(found) == pytest.approx(share, abs=0.1 * bool(share))
        assert updater.take_means().tokens == sum(len(target) for _, target in found)


@pytest.mark.parametrize(
    "name",
    [name for name, config in CONFIGS.items() if isinstance(config, EncoderDecoderConfig) and not config.decoder_only],
)
@pytest.mark.parametrize("consistency", [0, 1])
def test_packed_and_padded_batches_have_the_same_loss_and_gradients(name, consistency, tmp_path):
    model = random_network(CONFIGS[name].model_copy(update={"dropout": 0})).requires_grad_().train()
    assert isinstance(model, EncoderDecoder)
    chance = random.Random(0)
    some = [[chance.choices(range(1, 300), k=chance.randint(1, 12)) for _ in range(2)] for _ in range(20)]
    write_pairs(tmp_path / "pairs", [[*some, (some[0][0] * 9, some[0][1] * 2)]])
    pairs = Pairs(tmp_path / "pairs", model.source_pad_id, model.config.pad_id)
    packed = PackedPairs(pairs, 600)
    (placements,) = packed.batches([0])
    assert placements[:, 1].max() + 1 < min(packed.rows, 10), "rows should be shared, and one should be empty"
    objective = Objective(model, 0.1, consistency)
    losses = objective(packed.batch(placements)), objective(pairs.batch(np.arange(len(pairs))))
    torch.testing.assert_close(*losses)
    gradients = (torch.autograd.grad(each.objective, list(model.parameters())) for each in losses)
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("counted", [False, True], ids=["as an older run stored it", "with its count"])
def test_a_run_goes_on_as_far_into_its_epoch_in_other_batches(pairs, counted):
    padded, packed = (Updater(m, pairs, s, ALONE) for m, s in (model_and_settings(packing=x) for x in ("off", "on")))
    count = len(padded.stream(Position(epoch=2)))
    position = Position(epoch=2, batch=count // 3, batches=count if counted else None)
    assert padded.stream(position).batch == count // 3
    assert packed.stream(position).epochs == pytest.approx(2 + 1 / 3, abs=0.01)
