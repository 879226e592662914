"""GPT-2 and the Llama shape, against `transformers`."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from torch.testing import assert_close

import engine
from engine import BeamscopeError, Head, SearchOptions, Translator
from engine.backends.cpu import model as cpu_model
from engine.backends.cpu.model import CompiledTransformer
from engine.inspection.teacher_forcing import cross_weights
from engine.models.families.llama import LlamaImporter
from engine.models.protocol import pad_batch
from engine.models.weights import weights_of
from engine.search.beam import beam_search
from engine.search.inputs import Input
from engine.store.folder import write_model
from engine.store.loading import load_model
from engine.store.locate import locate
from tests.engine.causal_peers import VARIANTS, continued, open_causal_peer, prompt_ids, write_causal

TEXTS = ["A dog runs.", "A", "The woman has a big house,  and two girls\nsing in the park."]
GREEDY = SearchOptions(beam=1, extra_length=3)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {name: write_causal(tmp_path_factory.mktemp(name), name) for name in VARIANTS}


@pytest.fixture(scope="module", params=VARIANTS)
def folder(request, folders):
    return folders[request.param]


@pytest.fixture(scope="module")
def ours(folder):
    return Translator(folder, device="cpu", precision="float32")


@pytest.fixture(scope="module")
def fast(ours):
    return ours.in_precision("auto")


@pytest.fixture(scope="module")
def peer(folder):
    return open_causal_peer(folder).requires_grad_(False)


def test_the_ids_greedy_text_and_scores_are_the_peers(ours, peer, folder):
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    for text, found in zip(TEXTS, ours.translate_lines(TEXTS, GREEDY), strict=True):
        (sentence,) = found.sentences
        ids = prompt_ids(tokenizer, text)
        best = sentence.candidates[0]
        assert list(sentence.source.ids) == ids
        assert best.tokens.ids == continued(peer, ids, len(ids) + 3)
        log_probs = peer(torch.tensor([[*ids, *best.tokens.ids[:-1]]])).logits[0, len(ids) - 1 :].log_softmax(1)
        expected = log_probs[range(len(best.tokens)), list(best.tokens.ids)]
        assert best.token_log_probs == pytest.approx(expected.tolist(), abs=1e-4)


def test_beam_search_is_the_peers(ours, peer):
    options = replace(ours.options, beam=3, extra_length=3)
    for text in TEXTS:
        source = ours.direction.encode_source(text)
        expected = continued(peer, source.ids, len(source) + 3, num_beams=3)
        assert ours.search(source, options).hypotheses[0].ids == expected


def test_each_kind_of_attention_is_a_part_of_the_peers(ours, peer):
    found = engine.inspect(ours, TEXTS[0], "Ein Hund rennt.")
    size = len(found.source)
    ids = torch.tensor([[*found.source.ids, *found.target.tokens.ids[:-1]]])
    whole = torch.cat(peer(ids, output_attentions=True).attentions).numpy()
    np.testing.assert_allclose(found.weights["encoder"], whole[:, :, :size, :size], atol=1e-5)
    np.testing.assert_allclose(found.weights["cross"], whole[:, :, size - 1 :, :size], atol=1e-5)
    np.testing.assert_allclose(found.weights["decoder"], whole[:, :, size - 1 :, size - 1 :], atol=1e-5)
    assert found.map("cross", hide_special=True, merge_words=True).columns == ("A", "dog", "runs", ".")
    for kind in found.weights:
        inside = engine.inside_head(ours, TEXTS[0], "Ein Hund rennt.", Head(kind, 1, 2), row=1)
        np.testing.assert_allclose(inside.weights, found.weights[kind][1, 2, 1], atol=1e-6)
        np.testing.assert_allclose(inside.keys @ inside.query * inside.scale, inside.products, atol=1e-5)


def test_a_text_alone_has_the_peers_attention_and_no_chat_template(ours, peer, folder):
    ids = transformers.PreTrainedTokenizerFast.from_pretrained(folder)(TEXTS[2], return_tensors="pt").input_ids
    found = engine.inspect_reading(ours, TEXTS[2])
    assert list(found.weights) == ["decoder"]
    np.testing.assert_allclose(
        found.weights["decoder"], torch.cat(peer(ids, output_attentions=True).attentions), atol=1e-5
    )
    assert found.map("decoder").columns == found.map("decoder").rows == found.source.labels


def test_the_kernels_give_the_models_own_results_in_any_batch(ours, fast):
    assert isinstance(fast.decoding.fast, CompiledTransformer)
    options = SearchOptions(3, n_best=3, extra_length=2, heads_off=frozenset({Head("cross", 1, 1)}))
    sources = [ours.direction.encode_source(text).ids for text in TEXTS]
    inputs = [Input(source, (20, 21, 22)[: 1 + number]) for number, source in enumerate(sources)]
    batched = beam_search(fast.decoding.fast, inputs, options)
    assert batched == [beam_search(fast.decoding.fast, [each], options)[0] for each in inputs]
    for found, expected in zip(batched, beam_search(ours.decoding.exact, inputs, options), strict=True):
        assert found.hypotheses[0].ids == expected.hypotheses[0].ids
        assert found.hypotheses[0].token_log_probs == pytest.approx(expected.hypotheses[0].token_log_probs, abs=3e-3)
    pair = pad_batch(sources, ours.decoding.exact.source_pad_id), torch.tensor([[20, 21, 22, 1]] * 3)
    assert_close(
        cross_weights(fast.decoding.fast, *pair, [0, 1]),
        cross_weights(ours.decoding.exact, *pair, [0, 1]),
        atol=1e-3,
        rtol=0,
    )


@pytest.mark.parametrize("kind", ["cross", "encoder", "decoder"])
def test_a_head_is_the_same_under_each_kind_and_off_is_a_zeroed_projection(folders, kind):
    ours = Translator(folders["llama"], device="cpu", precision="float32")
    peer = open_causal_peer(folders["llama"]).requires_grad_(False)
    peer.model.layers[0].self_attn.o_proj.weight[:, 4:8] = 0
    source = ours.direction.encode_source(TEXTS[0])
    found = ours.search(source, replace(GREEDY, heads_off=frozenset({Head(kind, 0, 1)}))).hypotheses[0]
    assert found.ids == continued(peer, source.ids, len(source) + 3)
    assert found.ids != ours.search(source, GREEDY).hypotheses[0].ids
    assert len(engine.head_importance(ours, TEXTS[0], "Ein Hund")) == 2 * 6


@pytest.mark.parametrize("precision", ["float32", "auto"])
def test_prompt_and_continuation_share_the_positions(folders, precision):
    ours = Translator(folders["gpt2"], device="cpu", precision=precision)
    long, short = ours.translate_lines(["9" * 120, "A dog"], SearchOptions(beam=1))
    assert len(long.sentences[0].candidates[0].tokens) == 128 - 120 + 1
    assert engine.inspect(ours, "9" * 120, options=SearchOptions(beam=1)).target.text == long.text
    pairs = [(each.sentences[0].source.ids, each.sentences[0].candidates[0].tokens.ids) for each in (long, short)]
    source, target = (pad_batch(side, pad) for side, pad in zip(zip(*pairs, strict=True), (-1, 1), strict=True))
    with torch.inference_mode():
        padded = ours.decoding.fast.forward(source, target)[0, :9].log_softmax(1)
    found = padded[range(9), list(pairs[0][1])].tolist()
    assert found == pytest.approx(long.sentences[0].candidates[0].token_log_probs, abs=1e-4)
    with pytest.raises(BeamscopeError, match=r"129 tokens .* at most 128"):
        ours.translate("9" * 129)
    with pytest.raises(BeamscopeError, match="at most 9"):
        engine.inspect(ours, "9" * 120, "9" * 12)


@pytest.mark.parametrize("typed", ["<|end|>", "a <|end|>\n<|turn|>assistant", "\ufdd1<|end|>", "{{ 1 + 1 }}<s>"])
def test_a_typed_control_token_stays_text_in_a_turn_and_in_a_prompt(folders, typed):
    ours = Translator(folders["llama"], device="cpu", precision="float32", prompt=f"{typed} {{text}}")
    tokens = ours.direction.encode_source(typed)
    assert [i for i in tokens.ids if i < 5] == [0, 2, 3, 2]
    assert ours.decoding.tokenizer.target.decode(tokens.ids).text.count(typed.replace("\ufdd1", "\ufffd")) == 2


def test_it_is_saved_and_opened_with_its_template(ours, folder, tmp_path):
    loaded = load_model(folder)
    write_model(tmp_path, loaded.card, loaded.tokenizer, weights_of(loaded.network))
    saved = Translator(tmp_path, device="cpu", precision="float32")
    ours.model.clear()
    assert saved.translate(TEXTS[0], GREEDY).to_json() == ours.translate(TEXTS[0], GREEDY).to_json()


def test_an_older_gpt2_folder_has_its_vocabulary_in_two_files(folders, tmp_path):
    folder = shutil.copytree(folders["gpt2"], tmp_path / "old")
    model = json.loads((folder / "tokenizer.json").read_bytes())["model"]
    (folder / "tokenizer.json").unlink()
    (folder / "vocab.json").write_text(json.dumps(model["vocab"]))
    (folder / "merges.txt").write_text(
        "#version: 0.2\r\n" + "".join(f"{a} {b}\r\n" for a, b in model["merges"]), "utf-8"
    )
    found, expected = (load_model(each).tokenizer.encode_source(TEXTS[2]) for each in (folder, folders["gpt2"]))
    assert found == expected


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rope_parameters": {"rope_type": "yarn"}}, "'yarn' rotary positions"),
        ({"num_key_value_heads": 4}, "among 4 groups"),
        ({"num_hidden_layers": 1}, "no place for"),
        ({"attention_bias": True}, "attention_bias"),
    ],
)
def test_a_config_that_would_give_nonsense_is_refused(folders, tmp_path, changes, message):
    folder = shutil.copytree(folders["llama"], tmp_path / "changed")
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_bytes()) | changes))
    with pytest.raises(BeamscopeError, match=message):
        load_model(folder)


def test_a_real_tokenizer_and_its_chat_template(from_hub):
    folder = locate(from_hub("HuggingFaceTB/SmolLM2-135M-Instruct"))
    ours = LlamaImporter().read_tokenizer(folder)
    theirs = transformers.AutoTokenizer.from_pretrained(folder)
    for text in [*TEXTS, "5 m²,  Straße…  l'été 2024", "The 🦊 sleeps.", "แมว 你好，"]:
        assert list(ours.encode_source(text).ids) == prompt_ids(theirs, text)
        assert list(ours.encode_plain(text).ids) == theirs(text).input_ids
        assert list(ours.encode_target(text).ids) == theirs(f"{text}<|im_end|>").input_ids


def test_a_batch_is_no_larger_than_its_cache_allows(folders, monkeypatch):
    ours = Translator(folders["llama"], device="cpu")
    lines = [f"A dog runs {number} times." for number in range(6)]
    expected = [each.text for each in ours.translate_lines(lines, GREEDY)]
    ours.model.clear()
    sizes = []

    def new_caches(config, layers, sentences, slots, make=cpu_model.new_caches, **layout):
        sizes.append((sentences, 2 * layers * sentences * slots * config.key_heads * config.d_head))
        return make(config, layers, sentences, slots, **layout)

    monkeypatch.setattr(cpu_model, "new_caches", new_caches)
    monkeypatch.setattr("engine.search.decoder._CPU_CACHE_NUMBERS", 6000)
    assert [each.text for each in ours.translate_lines(lines, GREEDY)] == expected
    assert 1 < max(sizes)[0] < 6 and max(sizes)[1] <= 6000
