import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from engine import Head, SearchOptions, Translator, head_importance, inside_head, inspect, trace_search
from engine.backends.choice import accelerate
from engine.inspection.search_tree import SearchTree
from engine.search.beam import beam_search
from engine.system.errors import InputError, ModelError, SettingError
from tests.builders import recurrent_config, t5_config, transformer_config, write_random_model
from tests.engine.search.scripted import nice_woman

SOURCE = "A dog runs."
TARGET = "Ein Hund rennt im Park."
QUICK = SearchOptions(beam=3, n_best=3, extra_length=2)
CONFIGS = {
    "transformer": transformer_config(),
    "t5": t5_config(),
    "luong": recurrent_config(),
    "bahdanau": recurrent_config(attention="bahdanau"),
}


@pytest.fixture(params=CONFIGS)
def model(request, tmp_path):
    return Translator(write_random_model(tmp_path / "m", CONFIGS[request.param]), device="cpu", precision="float32")


def test_inspecting_a_candidate_reproduces_its_score(model):
    for candidate in model.translate(SOURCE, QUICK).sentences[0].candidates:
        found = inspect(model, SOURCE, candidate.tokens.ids, QUICK).target
        assert (found.text, found.cut_off) == (candidate.text, candidate.cut_off)
        assert found.score == pytest.approx(candidate.score, abs=1e-4)


def test_row_t_belongs_to_the_token_being_predicted(model):
    first, second = (inspect(model, SOURCE, (300, 301, third, 303, 0)) for third in (302, 310))
    ours = first.weights["cross"]
    theirs = second.weights["cross"]
    np.testing.assert_allclose(ours[:, :, :3], theirs[:, :, :3], atol=1e-6)
    assert not np.allclose(ours[:, :, 3:], theirs[:, :, 3:], atol=1e-6)
    likeliest = inspect(model, SOURCE, (300, 301, first.alternatives[2][0].id))
    assert math.exp(likeliest.target.token_log_probs[2]) == pytest.approx(first.alternatives[2][0].probability, 1e-4)


def test_the_inside_of_a_head_reproduces_the_heatmaps_row(model):
    for kind, weights in inspect(model, SOURCE, TARGET).weights.items():
        layer = weights.shape[0] - 1
        head = weights.shape[1] - 1
        inside = inside_head(model, SOURCE, TARGET, Head(kind, layer, head), 2)
        if inside.scale is not None:
            np.testing.assert_allclose(inside.keys @ inside.query * inside.scale, inside.products, atol=1e-4)
        powers = np.exp(inside.products + inside.bias)
        np.testing.assert_allclose(powers / powers.sum(), weights[layer, head, 2], atol=1e-5)
        np.testing.assert_array_equal(inside.weights, weights[layer, head, 2])
    with pytest.raises(SettingError):
        inside_head(model, SOURCE, TARGET, Head("cross", 0, 0), 99)


def test_importance_is_the_drop_with_each_head_off_alone(model):
    whole = inspect(model, SOURCE, TARGET)
    drops = head_importance(model, SOURCE, TARGET)
    assert len(drops) == sum(weights[:, :, 0, 0].size for weights in whole.weights.values())
    assert list(drops.values()) == sorted(drops.values(), reverse=True)
    for head, drop in drops.items():
        without = inspect(model, SOURCE, TARGET, SearchOptions(heads_off=frozenset({head})))
        assert drop == pytest.approx(whole.target.log_prob - without.target.log_prob, abs=1e-3)


@pytest.mark.parametrize("precision", ["float32", "float16", "bfloat16", "int8"])
def test_on_the_tuned_path_a_head_off_equals_zeroed_weights(tiny_model, precision):
    model = Translator(tiny_model, device="cpu", precision=precision)
    source = model.direction.encode_source(SOURCE)
    off = frozenset(Head("cross", 1, head) for head in range(4))
    found = model.search(source, SearchOptions(extra_length=2, heads_off=off))
    assert found != model.search(source, SearchOptions(extra_length=2))
    model.decoding.exact.decoder[1].cross.out.weight = torch.nn.Parameter(torch.zeros(32, 32))
    expected = beam_search(accelerate(model.decoding.exact, precision)[0], [source.ids], SearchOptions(extra_length=2))[
        0
    ]
    assert found.hypotheses[0].ids == expected.hypotheses[0].ids
    assert found.hypotheses[0].score == pytest.approx(expected.hypotheses[0].score, abs=1e-3)


def test_a_model_without_attention_says_so(tmp_path):
    model = Translator(write_random_model(tmp_path / "m", recurrent_config(attention="none")), device="cpu")
    with pytest.raises(ModelError, match="no attention"):
        inspect(model, SOURCE, TARGET).map("cross")


@pytest.mark.parametrize(
    ("source", "target"), [(" ", "x"), ("red " * 600, "x"), ("x", "rot " * 600), ("x", ()), ("x", (100_000,))]
)
def test_what_cannot_be_inspected_is_refused(tiny_model, source, target):
    with pytest.raises(InputError):
        inspect(Translator(tiny_model, device="cpu"), source, target)


def test_the_traced_winner_is_the_translation(model):
    tree = trace_search(model, SOURCE, QUICK)
    assert tree.winner.ids == model.translate(SOURCE, QUICK).sentences[0].candidates[0].tokens.ids
    assert {i for node in tree.nodes for i in node.ids} <= tree.pieces.keys()
    assert tree.stop_reason.startswith(f"It stopped at step {len(tree.nodes[-1].ids)}")


def test_a_tree_of_samples_tells_no_story_of_a_beam_and_carries_its_seed():
    options = SearchOptions(beam=3, n_best=3, sample=True, temperature=1.5, seed=2)
    tree = trace_search(Translator("starter"), "I have never seen such a beautiful garden.", options)
    told = " ".join([tree.comparison, tree.stop_reason, *map(tree.describe_step, range(1, tree.steps + 1))])
    assert tree.winner.ids != tree.greedy.ids
    assert "drawn by chance" in told
    assert not any(word in told for word in ("beam", "winner", "overtakes"))
    assert (tree.origin["temperature"], tree.origin["seed"]) == ("1.5", "2")


def test_the_tree_tells_where_greedy_search_was_overtaken():
    options = SearchOptions(beam=2, alpha=0)
    found, greedy = (beam_search(nice_woman(), [[1]], o, trace=True)[0] for o in (options, SearchOptions(1, 0)))
    tree = SearchTree(found.nodes, {}, found.hypotheses[0], greedy.hypotheses[0], options, 51)
    assert tree.comparison == (
        "The winner leaves the greedy path at step 1 and overtakes it at step 2, with log P -1.02 against -1.61. "
        "The final scores are -1.022 and -1.609."
    )
    later = replace(tree.winner, token_log_probs=(*tree.winner.token_log_probs[:2], -0.25), score=-1.272)
    assert "log P -1.02 against -1.61. The final scores are -1.272" in replace(tree, winner=later).comparison
    assert tree.stop_reason == "It stopped at step 3: every branch had ended."
