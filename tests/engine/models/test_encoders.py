"""BERT, DistilBERT, RoBERTa and XLM-R, as `transformers` saves them."""

import shutil

import pytest
import torch
import transformers
from torch.testing import assert_close

from engine import Head, SearchOptions, Translator, fill_masks, inspect
from engine.models.protocol import pad_batch
from engine.system.errors import InputError, ModelError
from engine.translation.batch_inspection import fill_each
from tests.engine.comparing import encoder_differences
from tests.engine.small_peers import split_into_older_files, write_encoder

MASKS = {"bert": "[MASK]", "distilbert": "[MASK]", "roberta": "<mask>", "xlm-roberta": "<mask>"}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {kind: write_encoder(tmp_path_factory.mktemp(kind), kind) for kind in MASKS}


@pytest.fixture(scope="module", params=MASKS)
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def encoder(folders, kind):
    return Translator(folders[kind], device="cpu")


def test_it_equals_transformers(folders, kind):
    found = encoder_differences(folders[kind])
    assert found.are_small, found


@pytest.mark.parametrize("name", ["bert", "roberta"])
def test_an_output_layer_of_its_own_is_used(name, tmp_path):
    found = encoder_differences(write_encoder(tmp_path, name, tie_word_embeddings=False))
    assert found.are_small, found


def test_roberta_with_the_older_files(folders, tmp_path):
    older = split_into_older_files(shutil.copytree(folders["roberta"], tmp_path / "m"))
    found, expected = (
        Translator(each).model.inference.tokenizer.encode("A <mask> </s> é", "runs.")
        for each in (older, folders["roberta"])
    )
    assert found == expected


def test_its_own_mask_is_one_token_and_any_other_control_token_is_text(encoder, kind):
    typed = ["[MASK]", "[SEP]", "[CLS]", "[PAD]", "<mask>", "</s>", "<s>", "<pad>"]
    found = inspect(encoder, " ".join(typed))
    own = [piece for piece, span in zip(found.source.pieces, found.source.spans, strict=True) if span]
    assert [piece for piece in own if piece in typed] == [MASKS[kind]]
    (mask,) = found.masks
    assert found.source.text[slice(*mask.span)] == found.source.pieces[mask.position] == MASKS[kind]


def test_a_batch_equals_its_texts_alone(encoder):
    rows = [encoder.model.inference.tokenizer.encode(text)[0].ids for text in ("Hi.", "A dog runs in the park.")]
    batch = pad_batch(rows, encoder.card.config.pad_id)
    with torch.no_grad():
        together = encoder.model.inference.exact(batch, torch.zeros_like(batch))
        alone = encoder.model.inference.exact(batch[:1, : len(rows[0])], torch.zeros(1, len(rows[0]), dtype=torch.long))
    assert_close(together[:1, : len(rows[0])], alone, atol=1e-5, rtol=0)


def test_a_head_that_is_off_equals_zeroing_its_output_projection(encoder, folders, kind):
    text = f"A {MASKS[kind]} runs."
    options = SearchOptions(heads_off=frozenset({Head("encoder", 1, 0)}))
    zeroed = Translator(folders[kind], device="cpu")
    out = zeroed.model.inference.exact.encoder[1].attention.out
    out.weight = torch.nn.Parameter(out.weight.index_fill(1, torch.arange(8), 0))
    plain, off, expected = (
        [guess.probability for guess in fill_masks(model, text, options=each)[0].guesses]
        for model, each in ((encoder, SearchOptions()), (encoder, options), (zeroed, SearchOptions()))
    )
    assert off == pytest.approx(expected, abs=1e-6)
    assert off != pytest.approx(plain, abs=1e-6)


def test_the_longest_text_fits_and_a_longer_one_is_refused(encoder, kind):
    most = 130 if MASKS[kind] == "[MASK]" else 128
    assert len(inspect(encoder, MASKS[kind] * (most - 2)).masks) == most - 2
    with pytest.raises(InputError, match=f"takes at most {most}"):
        inspect(encoder, MASKS[kind] * (most - 1))


def test_a_model_without_the_predicting_layer_is_still_inspected(tmp_path, tiny_model):
    classifier = Translator(write_encoder(tmp_path, "roberta", transformers.AutoModelForSequenceClassification))
    found = inspect(classifier, "A <mask> runs.")
    assert "<mask>" in found.source.pieces
    assert found.masks == ()
    with pytest.raises(ModelError, match="saved without the layer that predicts words"):
        fill_masks(classifier, "A <mask> runs.")
    with pytest.raises(ModelError, match="is no encoder"):
        fill_masks(Translator(tiny_model, precision="float32"), "A <mask> runs.")


def test_masks_filled_in_a_batch_are_those_of_each_text_alone(encoder, kind):
    mask = MASKS[kind]
    texts = [(f"A {mask}.", ""), ("No gap.", ""), (f"The {mask} runs far from the {mask} today.", ""), ("A dog.", mask)]
    for text, found in zip(texts, fill_each(encoder, texts), strict=True):
        expected = inspect(encoder, *text).masks
        assert [each.span for each in found] == [each.span for each in expected]
        for ours, theirs in zip(found, expected, strict=True):
            assert_close(*([guess.probability for guess in each.guesses] for each in (ours, theirs)))
