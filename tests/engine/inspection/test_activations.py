import numpy as np
import pytest
import torch

import engine
from engine.system.errors import ModelError, SettingError
from tests.builders import (
    gemma3_config,
    gpt2_config,
    recurrent_config,
    t5_config,
    transformer_config,
    write_random_model,
)

SOURCE = "A dog runs."
TARGET = "Ein Hund rennt."
CONFIGS = {
    "transformer": transformer_config(),
    "t5": t5_config(),
    "gpt2": gpt2_config(),
    "gemma3": gemma3_config(),
    "bahdanau": recurrent_config(attention="bahdanau"),
}


@pytest.fixture(scope="module", params=CONFIGS)
def model(request, tmp_path_factory):
    return engine.Translator(
        write_random_model(tmp_path_factory.mktemp("model") / "m", CONFIGS[request.param]), precision="float32"
    )


def blocks_of(translator):
    return {(block.kind, block.name): block for stack in engine.architecture(translator) for block in stack.blocks}


def test_every_block_has_a_tensor_with_a_label_for_each_row(model):
    for block in blocks_of(model).values():
        found = engine.activation(model, SOURCE, TARGET, block, layer=1)
        assert len(found.rows) == found.values.shape[1] == list(found.axes.values())[-2], block
        assert len(found.columns) in (0, found.values.shape[2]) and np.nanstd(found.values) > 0


def test_attentions_blocks_follow_from_each_other(model):
    blocks = blocks_of(model)
    scale = model.card.config.attention_scale
    for kind in {kind for kind, name in blocks if name == "Q"}:
        q, k, v, weights, heads = (
            engine.activation(model, SOURCE, TARGET, blocks[kind, name], layer=1).values
            for name in ("Q", "K", "V", "Weights", "Heads")
        )
        scores = q @ k.transpose(0, 2, 1) * scale
        if kind != "cross" and blocks[kind, "Positions"].part == "bias":
            scores += engine.activation(model, SOURCE, TARGET, blocks[kind, "Positions"]).values
        if kind == "decoder":
            size = scores.shape[1]
            window = model.card.config.layer_config(1).window or size
            scores = np.where(np.tri(size) - np.tri(size, k=-window), scores, -np.inf)
        np.testing.assert_allclose(weights, torch.tensor(scores).softmax(-1), atol=1e-4)
        np.testing.assert_allclose(heads, weights @ v, atol=1e-4)


def test_the_softmax_is_what_the_model_weighed(model):
    found = engine.activation(model, SOURCE, TARGET, blocks_of(model)["decoder", "Softmax"])
    for row, (best, *_) in enumerate(engine.inspect(model, SOURCE, TARGET).alternatives):
        assert np.isclose(found.values[0, row], best.probability, atol=1e-5).any()


def test_the_positions_are_the_papers_sinusoids(tiny_model):
    translator = engine.Translator(tiny_model, precision="float32")
    (values,) = engine.activation(translator, SOURCE, TARGET, blocks_of(translator)["encoder", "Positions"]).values
    width = values.shape[1]
    assert values[3, 2] == pytest.approx(np.sin(3 / 10_000 ** (4 / width)))
    with pytest.raises(SettingError, match="layer 9"):
        engine.activation(translator, SOURCE, TARGET, blocks_of(translator)["encoder", "Q"], layer=9)


class Deaf(engine.Tap):
    def wants(self, site, layer):
        return site == engine.Site("cross", "heads")

    def __call__(self, site, layer, x):
        return x * 0


@pytest.mark.parametrize(
    "config", [transformer_config(), t5_config(), recurrent_config()], ids=lambda each: each.family
)
def test_a_tap_changes_scores_and_translations_as_heads_off_do(config, tmp_path):
    translator = engine.Translator(write_random_model(tmp_path / "m", config), precision="float32", raw=True)
    off = frozenset(engine.Head("cross", *place) for place in np.ndindex(config.attention_grids["cross"]))
    short, without = (engine.SearchOptions(beam=2, extra_length=2, heads_off=each) for each in (frozenset(), off))
    recorder = engine.Recorder([engine.Site("encoder", "embedding")])
    scored = [engine.inspect(translator, SOURCE, TARGET, tap=tap).target.log_prob for tap in (Deaf(), recorder)]
    assert scored[0] == pytest.approx(engine.inspect(translator, SOURCE, TARGET, without).target.log_prob) != scored[1]
    assert recorder.recorded(engine.Site("encoder", "embedding"))[0].shape[2] == config.d_model
    expected = translator.translate(SOURCE, without).sentences[0].candidates[0]
    found = engine.translate_with_tap(translator, SOURCE, Deaf(), short)
    assert (found.tokens.ids, found.score) == (expected.tokens.ids, pytest.approx(expected.score, abs=1e-4))


def test_an_ensemble_cannot_translate_under_a_tap(tiny_model):
    with pytest.raises(ModelError, match="ensemble"):
        engine.translate_with_tap(engine.Translator([tiny_model] * 2, precision="float32"), SOURCE, Deaf())
