"""What holds for every family."""

import pytest
import torch
from torch.testing import assert_close

from engine.backends.choice import accelerate
from engine.inspection.teacher_forcing import Recorder
from engine.models.config import Head
from engine.models.protocol import pad_batch
from engine.models.tap import HeadAblation, Site
from engine.models.weights import weights_of
from engine.search.beam import beam_search
from engine.search.options import SearchOptions
from engine.store.loading import load_model
from tests.builders import write_random_model
from tests.engine.models.examples import CONFIGS, SOURCES, TARGETS, build, forced, stepped


@pytest.fixture(params=[*CONFIGS, "ensemble"])
def model(request):
    return build(request.param)


def test_steps_equal_the_teacher_forced_pass(model):
    assert_close(stepped(model, SOURCES, TARGETS), forced(model, SOURCES, TARGETS), atol=1e-4, rtol=0)


def test_a_batch_equals_its_sentences_alone_even_as_beams_are_reordered(model):
    options = SearchOptions(3, n_best=3, extra_length=2)
    sources = [SOURCES[0], SOURCES[1][-9:], SOURCES[2]]  # the first ends first, so another takes its place
    for source, batched in zip(sources, beam_search(model, sources, options), strict=True):
        alone = beam_search(model, [source], options)[0]
        assert [each.ids for each in batched.hypotheses] == [each.ids for each in alone.hypotheses]
        for each in batched.hypotheses:
            expected = forced(model, [source], [each.ids])[0, range(len(each.ids)), list(each.ids)]
            assert each.token_log_probs == pytest.approx(expected.tolist(), abs=1e-4)


@pytest.mark.parametrize("name", [name for name in CONFIGS if "-last-" not in name and "-transform-" not in name])
def test_heads_are_off_alike_in_the_search_on_the_tuned_model_and_in_the_second_pass(name):
    model = build(name)
    grids = model.config.attention_grids
    off = frozenset(Head(kind, grid.layers - 1, grid.heads - 1) for kind, grid in grids.items())
    options = SearchOptions(2, extra_length=2, heads_off=off)
    for searched, tolerance in ((model, 1e-4), (accelerate(model).model, 5e-3)):
        best = beam_search(searched, SOURCES[2:], options)[0].hypotheses[0]
        with_all, without = (
            forced(model, SOURCES[2:], [best.ids], tap)[0, range(len(best.ids)), list(best.ids)].tolist()
            for tap in (None, HeadAblation(model.config, model.device, off))
        )
        assert best.token_log_probs == pytest.approx(without, abs=tolerance)
        assert (with_all != pytest.approx(without, abs=1e-4)) == bool(off)


@pytest.mark.parametrize("name", ["transformer", "t5"])
@pytest.mark.parametrize(("longest", "beams", "steps"), [(80, 3, 27), (2, 3, 60), (2, 4, 60), (2, 5, 60)])
def test_sweeping_out_pruned_branches_changes_no_beams_history(name, longest, beams, steps):
    """Short sources get a small cache, which then has to grow between sweeps."""
    model = build(name)
    draw = torch.Generator().manual_seed(0)
    sources = [source[:longest] for source in (*SOURCES, SOURCES[0], SOURCES[2])]
    state = model.start(pad_batch(sources, model.source_pad_id), beams, steps)
    paths = torch.full((len(sources), beams, 1), model.config.start_id)
    for _ in range(steps - 1):
        model.step(paths[:, :, -1], state)
        parents = torch.randint(beams, (len(sources), beams), generator=draw)
        state.select(parents)
        tokens = torch.randint(260, 340, (len(sources), beams, 1), generator=draw)
        paths = torch.cat([paths.take_along_dim(parents[:, :, None], 1), tokens], 2)
    found = model.step(paths[:, :, -1], state).flatten(0, 1)
    targets = paths.flatten(0, 1).roll(-1, 1).tolist()
    expected = forced(model, [source for source in sources for _ in range(beams)], targets)[:, -1]
    assert_close(found, expected, atol=1e-4, rtol=0)
    assert state.layers[0].used < beams * steps * 2 / 3


def test_padding_and_the_future_get_no_attention(model):
    sites = [Site(kind, "weights") for kind in ("cross", "encoder", "decoder")]
    recorder = Recorder(sites)
    beside_eighty = forced(model, SOURCES, TARGETS, recorder)
    cross, encoder, decoder = map(recorder.recorded, sites)
    assert_close(beside_eighty[:1], forced(model, SOURCES[:1], TARGETS[:1]), atol=1e-4, rtol=0)
    assert bool(cross) == (getattr(model.config, "attention", "") != "none")
    if model.config.decoder_only:  # one softmax runs over the prompt and the written tokens, and padding sees itself
        encoder = [weights[:, :, :2] for weights in encoder]
        rests = [weights[..., 1:].sum(-1) for weights in decoder]
    else:
        rests = [0] * len(cross)
    for weights, rest in zip(cross + encoder, rests + [0] * len(encoder), strict=True):
        assert not weights[0, :, :, 2:].any()
        assert_close(weights.sum(-1) + rest, torch.ones(weights.shape[:3]))
    assert all(weights.shape[2] == 5 for weights in cross)
    assert not any(weights.triu(1).any() for weights in decoder)


@pytest.mark.parametrize("name", CONFIGS)
def test_a_saved_model_loads_unchanged(name, tmp_path):
    original = build(name)
    loaded = load_model(write_random_model(tmp_path / "m", CONFIGS[name])).network
    assert loaded.config == original.config
    assert_close(weights_of(loaded), weights_of(original), atol=0, rtol=0)
    with torch.no_grad():
        assert_close(forced(loaded, SOURCES, TARGETS), forced(original, SOURCES, TARGETS), atol=1e-5, rtol=0)


@pytest.mark.parametrize("name", ["transformer", "pre-norm", "t5", "bart", "m2m-100"])
def test_the_training_kernel_computes_the_same(name):
    model = build(name)
    expected = forced(model, SOURCES[::2], TARGETS[::2])
    assert_close(forced(model.train(), SOURCES[::2], TARGETS[::2]), expected, atol=1e-4, rtol=0)


def test_an_ensemble_averages_probabilities():
    ensemble = build("ensemble")
    members = torch.stack([forced(member, SOURCES, TARGETS).exp() for member in ensemble.members])
    assert_close(stepped(ensemble, SOURCES, TARGETS).exp(), members.mean(0))
