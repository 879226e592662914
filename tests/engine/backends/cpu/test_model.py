"""Whole models on the kernels."""

import random
from dataclasses import replace

import pytest
import torch
from torch import nn

from engine.backends.choice import accelerate
from engine.backends.cpu.model import CompiledTransformer, OneByOne
from engine.inspection.teacher_forcing import cross_weights
from engine.models.config import Head
from engine.models.ensemble import Ensemble
from engine.models.layers import FeedForward
from engine.models.protocol import pad_batch
from engine.search import decoder
from engine.search.decoder import search
from engine.search.inputs import Input
from engine.search.options import Rules, SearchOptions
from tests.builders import random_network, t5_config, transformer_config
from tests.engine.models.examples import SOURCES, TARGETS, build, forced, stepped

ODD_SHAPES = [
    transformer_config(d_model=70, heads=5, d_ff=131, activation="swish"),
    transformer_config(d_model=34, heads=1, d_ff=3, activation="gelu", pre_norm=True),
    t5_config(d_model=65, heads=3, d_head=17, d_ff=33, gated=True, activation="gelu_new"),
]


@pytest.mark.parametrize("config", ODD_SHAPES)
def test_each_instruction_set_gives_the_models_own_distributions(kernels, config):
    model = random_network(config)
    expected = forced(model, SOURCES, TARGETS)
    fast = accelerate(model).model
    assert isinstance(fast, CompiledTransformer)
    assert (stepped(fast, SOURCES, TARGETS) - expected).abs().max() < 3e-3
    assert (forced(fast, SOURCES, TARGETS) - expected).abs().max() < 3e-3


@pytest.mark.parametrize("precision", ["auto", "int8"])
@pytest.mark.parametrize("names", ["transformer", "t5-gated", "bart", "lstm-all-bahdanau", "transformer t5"])
def test_a_result_depends_on_neither_its_batch_nor_the_threads_nor_the_order(
    names, precision, use_threads, monkeypatch
):
    def tune():
        members = [accelerate(build(name), precision).model for name in names.split()]
        return Ensemble(members) if len(members) > 1 else members[0]

    def tokens(count):
        return tuple(draw.randrange(1, 390) for _ in range(count))

    draw = random.Random(0)
    inputs = [Input((*tokens(draw.randrange(20)), 0), tokens(number % 4), id=number) for number in range(10)]
    options = SearchOptions(3, n_best=3, extra_length=2)
    model = tune()
    alone = [search(model, [each], options)[0] for each in inputs]
    assert search(model, inputs, options) == alone
    use_threads(3)
    model = tune()
    assert search(model, inputs[::-1], options) == alone[::-1]
    monkeypatch.setattr(decoder, "_CPU_LIMITS", decoder._Limits(6, 4096))
    in_parallel = {}
    for batch in decoder.search_batches(model, inputs, options, lambda: None):
        in_parallel |= batch
    assert in_parallel == dict(enumerate(alone))


@pytest.mark.parametrize("name", ["transformer", "t5"])
def test_the_last_state_and_the_whole_distribution_are_within_reach(name):
    model = build(name)
    fast = accelerate(model).model
    source = pad_batch(SOURCES, model.source_pad_id)
    inputs = model.decoder_inputs(torch.tensor(TARGETS))
    state = fast.start(source, 1, 5)
    features = torch.cat([fast.advance(column, state) for column in inputs.split(1, 1)], 1)
    assert torch.equal(features, fast.features(source, inputs))
    assert (features - model.features(source, inputs)).abs().max() < 3e-3
    assert torch.equal(fast.log_probs(features), stepped(fast, SOURCES, TARGETS))


@pytest.mark.parametrize("name", ["transformer", "t5"])
def test_cross_attention_can_be_read(name):
    model = build(name)
    pair = pad_batch(SOURCES, model.source_pad_id), torch.tensor(TARGETS)
    found = cross_weights(accelerate(model).model, *pair, [0, 1])
    torch.testing.assert_close(found, cross_weights(model, *pair, [0, 1]), atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", ["transformer", "t5"])
def test_copies_of_one_source_are_decoded_as_each_would_be_alone(name):
    fast = accelerate(build(name)).model
    alone = torch.cat([stepped(fast, SOURCES[:1], [target]) for target in TARGETS])
    assert torch.equal(stepped(fast, SOURCES[:1] * len(TARGETS), TARGETS), alone)


def test_other_work_between_the_layers_leaves_cross_attention_as_it_was():
    model = build("t5")
    fast = accelerate(model).model
    pair = pad_batch(SOURCES, model.source_pad_id), torch.tensor(TARGETS)
    served = []
    found = cross_weights(fast, *pair, [0, 1], lambda: served.append(stepped(fast, SOURCES[::-1], TARGETS)))
    assert len(served) == 1
    assert all(map(torch.equal, found, cross_weights(fast, *pair, [0, 1])))


class Halving(nn.LayerNorm):
    def forward(self, x):
        return super().forward(x) / 2


def with_own_norm(model):
    model.decoder[0].feed_forward_norm = Halving(32).requires_grad_(False)


def with_own_block(model):
    block = model.decoder[1].feed_forward
    block.__class__ = type(
        "Doubling", (type(block),), {"forward": lambda self, *rest: 2 * FeedForward.forward(self, *rest)}
    )


def with_own_last_step(model):
    def log_probs(self, features):
        return (self.output(features) / 2).log_softmax(-1)

    model.__class__ = type("Tempered", (type(model),), {"log_probs": log_probs})


@pytest.mark.parametrize("change", [with_own_norm, with_own_block, with_own_last_step])
@pytest.mark.parametrize("name", ["transformer", "gpt2", "llama"])
def test_a_family_with_a_part_of_its_own_is_never_compiled_but_gets_integer_products(name, change):
    model = build(name)
    before = stepped(model, SOURCES, TARGETS)
    change(model)
    expected = stepped(model, SOURCES, TARGETS)
    assert (expected - before).abs().max() > 0.05
    fast, precision, _ = accelerate(model)
    assert isinstance(fast, OneByOne) and precision == "int16"
    assert not any(isinstance(module, nn.Linear) for module in fast.modules())
    assert (stepped(fast, SOURCES, TARGETS) - expected).abs().max() < 3e-3


def test_a_head_that_is_off_passes_nothing_on():
    model = build("t5")
    options = SearchOptions(2, extra_length=3, heads_off=frozenset({Head("encoder", 0, 1), Head("decoder", 1, 2)}))
    found, expected = (search(each, SOURCES[2:], options)[0] for each in (accelerate(model).model, model))
    assert found.hypotheses[0].token_log_probs == pytest.approx(expected.hypotheses[0].token_log_probs, abs=2e-3)


def test_a_step_past_a_states_room_is_refused():
    model = accelerate(build("transformer")).model
    state = model.start(torch.tensor([[5, 0]]), 1, 1)
    model.step(torch.tensor([[3]]), state)
    with pytest.raises(ValueError, match="room for 1 steps"):
        model.step(torch.tensor([[3]]), state)


@pytest.mark.parametrize("name", ["gpt2", "gemma3"])
def test_a_prompts_shared_start_is_read_once_within_a_batch_and_from_one_call_to_the_next(name, monkeypatch):
    start = list(range(20, 60))
    prompts = [[*start, 7, 8, 9], [*start, 10, 11], [*start[:30], 5, 6], [3]]
    options = SearchOptions(2, n_best=2, rules=Rules(max_length=3))
    without = replace(options, heads_off=frozenset({Head("decoder", 0, 0)}))
    calls = [(prompts[:2], options), (prompts[1:2], without), (prompts[1:2], options), (prompts[2:3], options)]
    calls.append((prompts, options))
    expected = [[search(accelerate(build(name)).model, [each], own)[0] for each in batch] for batch, own in calls]
    fast = accelerate(build(name)).model
    read = []
    prefill = fast._prefill_from
    monkeypatch.setattr(
        fast, "_prefill_from", lambda at, parts, state: (read.extend(map(len, parts)), prefill(at, parts, state))
    )
    for (batch, own), results, tokens in zip(calls, expected, [43, 41, 1, 1, 114], strict=True):
        read.clear()
        assert search(fast, batch, own) == results and sum(read) == tokens
