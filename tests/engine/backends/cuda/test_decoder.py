"""The Triton kernels' search beside the reference's, on tiny models of odd sizes."""


import pytest

from engine.search.decoder import search
from engine.search.options import Rules, SearchOptions
from tests import builders
from tests.builders import random_network

IDS = {"vocab_size": 150, "pad_id": 149, "start_id": 149, "banned_ids": (149,)}
SMALL = IDS | {"d_model": 14, "heads": 1, "d_ff": 11, "decoder_layers": 1}
TWO_SIDED = SMALL | {"encoder_layers": 1}
GROUPED = SMALL | {"heads": 2, "key_heads": 1, "d_head": 6, "decoder_layers": 2}
FAMILIES = {
    "marian": builders.transformer_config(**TWO_SIDED | {"heads": 2}, activation="swish", source_vocab_size=170),
    "t5": builders.t5_config(**TWO_SIDED | {"heads": 2}, d_head=5, gated=True, activation="gelu_new"),
    "mbart": builders.bart_config(**TWO_SIDED, variant="mBART", scale_embedding=True),
    "gpt2": builders.gpt2_config(**SMALL | {"heads": 2}),
    "qwen": builders.llama_config(**GROUPED, query_bias=True, norms_heads=True),
    "hunyuan": builders.hunyuan_config(**GROUPED | {"decoder_layers": 1}),
    "gemma3": builders.gemma3_config(**GROUPED),
}
PLAIN = builders.transformer_config(**TWO_SIDED, pre_norm=True)
PROMPTED = builders.llama_config(**GROUPED | {"heads": 1, "decoder_layers": 1})
SOURCES = [[5, 140, 31, 9, 0], [77, 0]]


def assert_same(found, expected):
    for one, other in zip(found, expected, strict=True):
        assert [(node.ids, node.fate) for node in one.nodes] == [(node.ids, node.fate) for node in other.nodes]
        assert [node.log_prob for node in one.nodes] == pytest.approx([node.log_prob for node in other.nodes], abs=0.02)
        for ours, theirs in zip(one.hypotheses + one.spares, other.hypotheses + other.spares, strict=True):
            assert (ours.ids, ours.cut_off) == (theirs.ids, theirs.cut_off)
            assert ours.token_log_probs == pytest.approx(theirs.token_log_probs, abs=0.01)
            assert (ours.log_prob, ours.score) == pytest.approx((theirs.log_prob, theirs.score), abs=0.02)


def check(model, inputs, options):
    found = search(model, inputs, options, trace=True)
    assert not model.overflows
    assert_same(found, search(model.network, inputs, options, trace=True))
    return found


@pytest.mark.parametrize("name", FAMILIES)
def test_each_family_finds_what_the_reference_does(on_kernels, name):
    check(on_kernels(random_network(FAMILIES[name])), SOURCES, SearchOptions(2, n_best=2, rules=Rules(max_length=4)))
