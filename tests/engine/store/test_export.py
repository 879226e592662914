import ctranslate2
import pytest
import torch
import transformers
from torch.testing import assert_close

from engine import SearchOptions, Translator, export
from engine.store.loading import load_model
from engine.system.errors import ModelError
from tests.builders import recurrent_config, t5_config, transformer_config, write_random_model
from tests.engine.peers import greedy, open_peer

SOURCES = ["A dog runs.", "Two girls are singing in the park.", "A man in a blue shirt sits on a bench."]


def test_the_starter_writes_the_same_in_transformers_and_ctranslate2(tmp_path):
    ours = Translator("starter", device="cpu", precision="float32")
    folder = export("starter", tmp_path / "marian")
    expected = [each.text for each in ours.translate_lines(SOURCES, SearchOptions(beam=1))]
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    peer = open_peer(folder)
    written = peer.generate(**tokenizer(SOURCES, return_tensors="pt", padding=True), num_beams=1)
    assert tokenizer.batch_decode(written, skip_special_tokens=True) == expected

    converted = ctranslate2.converters.TransformersConverter(str(folder)).convert(str(tmp_path / "converted"))
    pieces = [tokenizer.convert_ids_to_tokens(tokenizer.encode(text)) for text in SOURCES]
    results = ctranslate2.Translator(converted, compute_type="float32", intra_threads=1).translate_batch(
        pieces, beam_size=1
    )
    assert [tokenizer.convert_tokens_to_string(result.hypotheses[0]) for result in results] == expected


@pytest.mark.parametrize("changes", [{}, {"tied_output": False, "activation": "swish", "scale_embedding": False}])
def test_an_export_is_the_same_model_there_and_back(changes, tmp_path):
    ours = Translator(write_random_model(tmp_path / "m", transformer_config(**changes)), device="cpu")
    folder = export(tmp_path / "m", tmp_path / "marian")
    peer = open_peer(folder)
    source = ours.direction.encode_source("Straße 🦊")
    assert tuple(transformers.AutoTokenizer.from_pretrained(folder).encode(source.text)) == source.ids
    ids = ours.search(source, SearchOptions(beam=1, extra_length=0)).hypotheses[0].ids
    assert greedy(peer, [source.ids], ours.decoding.exact.source_pad_id, len(source)) == [ids]
    rows = torch.tensor([source.ids]), torch.tensor([ids])
    assert_close(ours.decoding.exact(*rows), peer(rows[0], labels=rows[1]).logits, atol=1e-4, rtol=0)
    back = load_model(folder)
    assert (back.card.config, back.card.prompts) == (ours.card.config, ours.card.prompts)
    assert_close(back.network.state_dict(), ours.decoding.exact.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize(
    ("config", "named"),
    [(transformer_config(pre_norm=True), "pre_norm"), (t5_config(), "t5"), (recurrent_config(), "recurrent")],
)
def test_what_marian_cannot_hold_is_refused_by_name(config, named, tmp_path):
    with pytest.raises(ModelError, match=named):
        export(write_random_model(tmp_path / "m", config), tmp_path / "marian")
    assert not (tmp_path / "marian").exists()
