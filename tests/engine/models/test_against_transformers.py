import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers
from torch.testing import assert_close

from engine import Head, SearchOptions, Translator, inspect
from engine.inspection.teacher_forcing import Recorder
from engine.models.protocol import pad_batch
from engine.models.tap import Chain, HeadAblation, Site
from engine.search.beam import beam_search
from engine.store.loading import load_model
from tests.builders import PAIRS
from tests.engine.peers import greedy, open_peer, randomised, write_marian

SOURCES = ["Hi.", "The house is small, but the garden is large.", "A dog runs."]
TARGETS = ["Hallo.", "Das Haus ist klein, aber der Garten ist groß.", "Ein Hund rennt."]
AWKWARD = [*SOURCES, "  5 m²,  Straße…  l'été ", "The 🦊 sleeps.", "แมว 你好，", "a\u00a0b ﬁn", "x=1+1 & <b>"]
GREEDY = SearchOptions(beam=1, extra_length=3)


@torch.no_grad()
def assert_same_model(ours, peer, options=GREEDY):
    sources = [ours.direction.encode_source(text).ids for text in SOURCES]
    targets = [ours.decoding.tokenizer.encode_target(text).ids for text in TARGETS]
    source = pad_batch(sources, ours.decoding.exact.source_pad_id)
    target = pad_batch(targets, peer.config.pad_token_id)
    recorder = Recorder(Site(kind, "weights") for kind in ours.card.attention_kinds)
    tap = Chain(HeadAblation(ours.card.config, ours.model.device, options.heads_off), recorder)
    theirs = peer(source, source != ours.decoding.exact.source_pad_id, labels=target, output_attentions=True)
    assert_close(ours.decoding.exact(source, target, tap), theirs.logits, atol=1e-4, rtol=1e-5)
    written = greedy(peer, sources, ours.decoding.exact.source_pad_id, max(map(len, sources)) + options.extra_length)
    batched = beam_search(ours.decoding.fast, sources, options)
    for kind in ("encoder", "decoder", "cross"):
        expected = torch.stack(theirs[f"{kind}_attentions"])
        assert_close(torch.stack(recorder.recorded(Site(kind, "weights"))), expected, atol=1e-4, rtol=0)
        alone = inspect(ours, SOURCES[0], TARGETS[0], options).weights[kind]
        np.testing.assert_allclose(alone, expected[:, 0, :, : alone.shape[2], : alone.shape[3]], atol=1e-4)
    for ids, result, expected in zip(sources, batched, written, strict=True):
        assert result.hypotheses[0].ids == expected[: len(ids) + options.extra_length]
    best = ours.translate(SOURCES[0], options).sentences[0].candidates[0]
    assert best.tokens.ids == batched[0].hypotheses[0].ids
    loss = peer(torch.tensor(sources[:1]), labels=torch.tensor([best.tokens.ids])).loss.item()
    assert best.score == pytest.approx(-loss * len(best.tokens) / ((5 + len(best.tokens)) / 6) ** 0.6, abs=1e-4)


def assert_same_ids(tokenizer, theirs, prompt=""):
    for text in AWKWARD:
        assert list(tokenizer.encode_source(text, prompt).ids) == theirs(f"{prompt} {text}".strip()).input_ids, text
        assert list(tokenizer.encode_target(text).ids) == theirs(text_target=text).input_ids, text


@pytest.fixture(scope="module")
def t5(t5_small):
    return Translator(t5_small, "de", device="cpu", precision="float32")


@pytest.fixture(scope="module")
def t5_tokenizer(t5_small):
    return transformers.AutoTokenizer.from_pretrained(t5_small)


def test_t5_small(t5, t5_small, t5_tokenizer):
    assert_same_model(t5, open_peer(t5_small))
    assert_same_ids(t5.decoding.tokenizer, t5_tokenizer, "translate English to German:")
    assert t5.into("fr").translate("The house is small.", GREEDY).text == "La maison est petite."


@pytest.mark.parametrize("precision", ["auto", "bfloat16", "float16"])
def test_t5_small_in_reduced_precision(t5, t5_small, precision):
    reduced = Translator(t5_small, "de", device="cpu", precision=precision)
    assert reduced.model.precision == ("int16" if precision == "auto" else precision)
    exact, found = (each.translate(SOURCES[1], GREEDY).sentences[0].candidates[0] for each in (t5, reduced))
    assert found.text == exact.text
    assert found.score == pytest.approx(exact.score, abs=0.25)


def test_int8_keeps_t5s_predictions(t5, t5_small):
    """The mean KL divergence from float32, in nats."""
    reduced = Translator(t5_small, "de", device="cpu", precision="int8")
    source = pad_batch([t5.direction.encode_source(english).ids for english, _ in PAIRS], 0)
    target = pad_batch([t5.decoding.tokenizer.encode_target(german).ids for _, german in PAIRS], 0)
    with torch.inference_mode():
        exact, found = (
            m.forward(source, target)[target != 0].log_softmax(1) for m in (t5.decoding.exact, reduced.decoding.fast)
        )
    assert (exact.exp() * (exact - found)).sum(1).mean() < 0.01


def test_a_processor_with_only_avx2_translates_the_same(t5, t5_small):
    limits = {"ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2", "FBGEMM_ENABLE_INSTRUCTIONS": "AVX2"}
    command = [sys.executable, "-m", "main", "translate", "-m", t5_small, "--beam", "1", "--device", "cpu"]
    done = subprocess.run(command, input=SOURCES[1], env=os.environ | limits, capture_output=True, encoding="utf-8")
    assert done.stdout == t5.translate(SOURCES[1], GREEDY).text + "\n"


def write_t5(folder, tokenizer, **changes):
    shape = {"d_model": 16, "d_kv": 6, "d_ff": 24, "num_layers": 3, "num_decoder_layers": 2, "num_heads": 2}
    config = transformers.T5Config(**shape, decoder_start_token_id=0, relative_attention_num_buckets=8, **changes)
    model = transformers.T5ForConditionalGeneration(config)
    if changes.get("tie_word_embeddings") is False:
        model.lm_head.weight = torch.nn.Parameter(torch.empty_like(model.shared.weight))
    randomised(model).save_pretrained(folder, max_shard_size="1MB")
    tokenizer.save_pretrained(folder)
    return folder


@pytest.mark.parametrize("changes", [{}, {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}])
def test_a_t5_that_transformers_saved(changes, t5, t5_tokenizer, tmp_path):
    ours = Translator(write_t5(tmp_path, t5_tokenizer, **changes), device="cpu", precision="float32")
    assert ours.card.config.tied_output == (not changes)
    assert_same_model(ours, open_peer(tmp_path))
    assert_same_ids(ours.decoding.tokenizer, t5_tokenizer)
    assert ours.decoding.tokenizer.same_vocabulary(t5.decoding.tokenizer)
    for text in [*AWKWARD, "</s> <unk> <pad> <extra_id_0>"]:
        tokens = t5.decoding.tokenizer.encode_target(text)
        assert ours.decoding.tokenizer.encode_target(text) == tokens
        assert ours.decoding.tokenizer.decode(tokens.ids) == t5.decoding.tokenizer.decode(tokens.ids)


@pytest.mark.parametrize("name", ["opus-mt-en-mg", "tc-big-fr-en"])
def test_marian(name, shared_data, tmp_path):
    folder = write_marian(tmp_path / "bin", shared_data / "marian" / name)
    ours = Translator(folder, device="cpu", precision="float32")
    peer = open_peer(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    assert_same_model(ours, peer)
    assert_same_ids(ours.decoding.tokenizer, tokenizer)
    # The table is shared, so these include pieces that only the source's SentencePiece model has.
    ids = [i for i in range(100, 50_000, 997) if i not in tokenizer.all_special_ids]
    assert ours.decoding.tokenizer.decode(ids).text == tokenizer.decode(ids, clean_up_tokenization_spaces=False)

    peer.save_pretrained(tmp_path / "saved")
    tokenizer.save_pretrained(tmp_path / "saved")
    saved = load_model(tmp_path / "saved")
    assert_close(saved.network.state_dict(), ours.decoding.exact.state_dict(), atol=0, rtol=0)
    assert saved.tokenizer.same_vocabulary(ours.decoding.tokenizer)


def test_marian_with_separate_vocabularies_and_language_tokens(shared_data, tmp_path):
    real = shared_data / "marian" / "opus-mt-en-mg"
    pieces = [piece for piece in json.loads((real / "vocab.json").read_bytes()) if piece != "<pad>"]
    tables = {"vocab.json": [*pieces[:3000], ">>deu<<", ">>fra<<"], "target_vocab.json": pieces[:2] + pieces[2:4000:2]}
    for file, own in tables.items():
        (tmp_path / file).write_text(json.dumps({piece: i for i, piece in enumerate([*own, "<pad>"])}))
    (tmp_path / "tokenizer_config.json").write_text('{"separate_vocabs": true}')
    sizes = {"vocab_size": 3003, "decoder_vocab_size": 2002, "pad_token_id": 2001, "decoder_start_token_id": 2001}
    write_marian(tmp_path, real, share_encoder_decoder_embeddings=False, bad_words_ids=[[2001]], **sizes)
    ours = Translator(tmp_path, "fra", device="cpu", precision="float32")
    assert list(ours.card.prompts) == ["deu", "fra"]
    assert ours.direction.encode_source("Hi.").pieces[0] == ">>fra<<"
    assert_same_model(ours, open_peer(tmp_path))
    assert_same_ids(ours.decoding.tokenizer, transformers.MarianTokenizer.from_pretrained(tmp_path), ">>fra<<")


def test_a_switched_off_head_equals_zeroing_its_output_projection(t5_tokenizer, tmp_path):
    ours = Translator(write_t5(tmp_path, t5_tokenizer), device="cpu", precision="float32")
    before = ours.translate(SOURCES[0], GREEDY)
    peer = open_peer(tmp_path)
    with torch.no_grad():
        peer.encoder.block[0].layer[0].SelfAttention.o.weight[:, 6:] = 0
        peer.decoder.block[1].layer[0].SelfAttention.o.weight[:, :6] = 0
        peer.decoder.block[0].layer[1].EncDecAttention.o.weight[:, 6:] = 0
    off = frozenset({Head("encoder", 0, 1), Head("decoder", 1, 0), Head("cross", 0, 1)})
    options = SearchOptions(beam=1, extra_length=3, heads_off=off)
    assert_same_model(ours, peer, options)
    assert ours.translate(SOURCES[0], options) != before
    assert ours.translate(SOURCES[0], GREEDY) == before
    ours.model.clear()
    assert ours.translate(SOURCES[0], GREEDY) == before


@torch.no_grad()
def assert_same_bert(name):
    ours = Translator(name, device="cpu")
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    peer = transformers.BertModel.from_pretrained(name, attn_implementation="eager")
    for text in AWKWARD:
        assert list(ours.model.inference.tokenizer.encode(text)[0].ids) == tokenizer(text).input_ids, text
    for texts in (["The cat said she was tired."], ["Où is the Café?", "It's unaffordable."]):
        inputs = tokenizer(*texts, return_tensors="pt")
        theirs = peer(**inputs, output_attentions=True)
        np.testing.assert_allclose(inspect(ours, *texts).weights["encoder"], torch.cat(theirs.attentions), atol=1e-4)
        assert_close(
            ours.model.inference.exact(inputs.input_ids, inputs.token_type_ids),
            theirs.last_hidden_state,
            atol=1e-4,
            rtol=0,
        )


def test_bert_base(from_hub):
    assert_same_bert(from_hub("google-bert/bert-base-uncased"))


@pytest.mark.parametrize("settings", [{}, {"do_lower_case": False}, {"strip_accents": False}])
def test_a_bert_that_transformers_saved(settings, tmp_path):
    letters = "abcdefghijklmnopqrstuvwxyzéùCHIOT"
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{each}" for each in letters), *".?'"]
    transformers.BertTokenizer({piece: i for i, piece in enumerate(pieces)}, **settings).save_pretrained(tmp_path)
    shape = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}
    model = transformers.BertForMaskedLM(transformers.BertConfig(vocab_size=len(pieces), **shape))
    randomised(model).save_pretrained(tmp_path)
    assert_same_bert(tmp_path)
