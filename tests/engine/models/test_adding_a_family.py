"""One file and one line of registration give a family all that Beamscope does."""

import json

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

import engine
from engine.models import families
from engine.store.locate import describe
from engine.system.errors import ModelError
from tests.builders import random_network, tiny_tokenizer, write_random_model
from tests.engine.models.toy_family import ToyConfig

SIZE = len(tiny_tokenizer().target)
CONFIG = ToyConfig(
    vocab_size=SIZE, d_model=16, encoder_layers=1, decoder_layers=1, pad_id=SIZE - 1, start_id=1, end_id=0, sharpness=3
)
SOURCE = "A dog runs."
QUICK = engine.SearchOptions(beam=2, extra_length=2)
HEAD = engine.Head("cross", 0, 0)


@pytest.fixture
def folder(monkeypatch, tmp_path):
    monkeypatch.setattr(families, "HOMES", [*families.HOMES, "tests.engine.models.toy_family"])
    return write_random_model(tmp_path / "toy", CONFIG)


def best(model, precision="float32"):
    translator = engine.Translator(model, device="cpu", precision=precision)
    return translator.translate(SOURCE, QUICK).sentences[0].candidates[0]


def test_it_is_described_and_what_it_cannot_do_is_refused(folder, tmp_path):
    card = describe(str(folder)).card
    assert card.config == CONFIG
    assert (card.shape, card.attention_kinds, card.exportable) == ("Toy, width 16", ("cross",), False)
    with pytest.raises(ModelError, match="Only a Transformer"):
        engine.export(folder, tmp_path / "exported")


def test_it_translates_and_is_inspected(folder):
    translator = engine.Translator(folder, device="cpu", precision="float32")
    attention = engine.inspect(translator, SOURCE, None, QUICK)
    assert attention.target.score == pytest.approx(best(folder).score, abs=1e-4)
    table = random_network(CONFIG).embedding.weight
    expected = torch.softmax(3 * table[list(attention.source.ids)] @ table[CONFIG.start_id], 0)
    np.testing.assert_allclose(attention.weights["cross"][0, 0, 0], expected, atol=1e-6)
    assert engine.inside_head(translator, SOURCE, "Ein Hund.", HEAD, 0).scale == 3
    assert engine.head_importance(translator, SOURCE, "Ein Hund.")[HEAD] != 0


def test_it_is_packed_averaged_and_joins_an_ensemble(folder, tmp_path):
    expected = best(folder).score
    assert best(folder, "int8").score == pytest.approx(expected, rel=0.02)
    assert best(engine.average([folder, folder], tmp_path / "mean")).score == expected
    assert best([folder, folder]).score == pytest.approx(expected, abs=1e-4)


def test_it_is_imported_from_its_hugging_face_format(folder):
    expected = best(folder)
    network = random_network(CONFIG)
    (folder / "model.json").unlink()
    (folder / "model.safetensors").unlink()
    (folder / "config.json").write_text(json.dumps({"model_type": "plaything", "shape": CONFIG.model_dump()}))
    weights = {"words.weight": network.embedding.weight, "head.weight": network.output.weight}
    save_file(weights, folder / "model.safetensors")
    found = best(folder)
    assert found.tokens == expected.tokens
    assert found.score == pytest.approx(expected.score, abs=1e-4)
