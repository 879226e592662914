"""Hunyuan and Gemma 3 against `transformers`, with each field of config.json drawn at random."""

import json
import random
import shutil

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from torch.testing import assert_close

from engine import BeamscopeError, SearchOptions, Translator
from engine.inspection.teacher_forcing import Recorder
from engine.models.protocol import pad_batch
from engine.models.tap import Site
from engine.store.loading import load_model
from tests.engine.causal_peers import continued, open_causal_peer, write_causal
from tests.engine.peers import randomised

TEXT = "The woman has a big house."
TARGET = [20, 31, 42, 53, 64, 75, 86, 97, 108, 119, 1]


def drawn_rope(draw, *kinds):
    stretched = {"low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 32}
    kinds = [{"rope_type": "default"}, {"rope_type": "linear"}, {"rope_type": "llama3", **stretched}, *kinds]
    found = draw(kinds) | {"rope_theta": draw([40.0, 1e4, 1e6])}
    return found if found["rope_type"] == "default" else found | {"factor": draw([2.0, 8.0])}


def drawn_fields(name, seed):
    draw = random.Random(seed).choice
    layers = draw([1, 2, 4])
    fields = {
        "hidden_size": draw([12, 36]),
        "intermediate_size": draw([16, 50]),
        "num_hidden_layers": layers,
        "num_key_value_heads": draw([1, 2, 3, 6]),
        "head_dim": draw([4, 10, 18]),
        "rms_norm_eps": draw([1e-6, 0.05]),
        "max_position_embeddings": draw([128, 9000]),
        "tie_word_embeddings": draw([False, True]),
        "attention_dropout": draw([0.0, 0.5]),
        "hidden_act" if name == "hunyuan" else "hidden_activation": draw(["silu", "gelu", "gelu_pytorch_tanh", "relu"]),
    }
    if name == "hunyuan":
        dynamic = [{"rope_type": "dynamic", "alpha": alpha} for alpha in (3.0, 1000.0)]
        return fields | {"rope_parameters": drawn_rope(draw, {"rope_type": "dynamic"}, *dynamic)}
    kinds = ["sliding_attention", "full_attention"]
    return fields | {
        "query_pre_attn_scalar": draw([3, 256]),
        "sliding_window": draw([2, 6, 30, 500]),
        "layer_types": [draw(kinds) for _ in range(layers)],
        "rope_parameters": {kind: drawn_rope(draw) for kind in kinds},
    }


@torch.no_grad()
def assert_same(folder, peer):
    ours = Translator(folder, device="cpu", precision="float32")
    ids = ours.direction.encode_source(TEXT).ids
    expected = peer(torch.tensor([[*ids, *TARGET[:-1]]]), output_attentions=True)
    whole = torch.cat(expected.attentions)
    last = len(ids) - 1
    parts = {"encoder": whole[..., : last + 1, : last + 1], "cross": whole[..., last:, : last + 1]}
    parts["decoder"] = whole[..., last:, last:]
    recorder = Recorder([Site(kind, "weights") for kind in parts])
    pair = pad_batch([ids, ids[:4]], -1), torch.tensor([TARGET] * 2)
    found = ours.decoding.exact.forward(*pair, recorder)
    assert_close(found[0].log_softmax(1), expected.logits[0, last:].log_softmax(1), atol=1e-3, rtol=0)
    for kind, part in parts.items():
        assert_close(torch.stack(list(recorder.recorded(Site(kind, "weights"))))[:, 0], part, atol=1e-4, rtol=0)
    (best,) = ours.translate(TEXT, SearchOptions(beam=1, extra_length=0)).sentences[0].candidates
    assert best.tokens.ids == continued(peer, ids, len(ids), suppress_tokens=list(ours.card.config.banned_ids))
    compiled = ours.in_precision("auto").decoding.fast.forward(*pair)
    assert_close(compiled.log_softmax(2), found.log_softmax(2), atol=0.02, rtol=0)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("name", ["hunyuan", "gemma3"])
def test_any_config_is_the_peers(name, seed, tmp_path):
    assert_same(write_causal(tmp_path, name, **drawn_fields(name, seed)), open_causal_peer(tmp_path))


def changed(folder, changes, without=()):
    settings = json.loads((folder / "config.json").read_bytes()) | changes
    (folder / "config.json").write_text(json.dumps({key: settings[key] for key in settings.keys() - set(without)}))
    return folder


@pytest.mark.parametrize(
    ("name", "older"),
    [
        ("hunyuan", {"rope_theta": 500.0, "rope_scaling": {"type": "dynamic", "alpha": 1000.0, "factor": 1.0}}),
        ("gemma3", {"rope_local_base_freq": 20.0, "rope_scaling": {"rope_type": "linear", "factor": 8.0}}),
        ("gemma3", {"rope_theta": 90.0, "sliding_window_pattern": 3}),
    ],
)
def test_a_config_as_transformers_4_wrote_it(name, older, tmp_path):
    folder = changed(write_causal(tmp_path, name), older, ["rope_parameters", "layer_types", "rms_norm_eps"])
    assert_same(folder, open_causal_peer(folder))


@pytest.mark.parametrize("name", ["hunyuan", "gemma3"])
def test_rope_scaling_that_a_person_adds_counts(name, tmp_path):
    folder = changed(write_causal(tmp_path, name), {"rope_scaling": {"rope_type": "linear", "factor": 3.0}})
    assert_same(folder, open_causal_peer(folder))


@pytest.mark.parametrize("prefix", ["language_model.model.", "model.language_model."])
def test_gemmas_text_model_beside_a_vision_tower(tmp_path, prefix):
    text = transformers.AutoConfig.from_pretrained(write_causal(tmp_path, "gemma3"))
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    vision = sizes | {"image_size": 28, "patch_size": 14}
    config = transformers.Gemma3Config(text_config=text, vision_config=vision, mm_tokens_per_image=4)
    randomised(transformers.Gemma3ForConditionalGeneration(config)).save_pretrained(tmp_path)
    peer = open_causal_peer(tmp_path)
    stored = load_file(tmp_path / "model.safetensors")
    assert any("vision_tower" in name for name in stored) and any("language_model.model." in name for name in stored)
    (tmp_path / "model.safetensors").unlink()
    renamed = {name.replace("language_model.model.", prefix): weight for name, weight in stored.items()}
    save_file(renamed, tmp_path / "model.safetensors")
    assert_same(tmp_path, peer)


def test_a_control_token_without_an_embedding_is_left_out(tmp_path):
    """Gemma 3 1B has the larger models' tokenizer."""
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(write_causal(tmp_path, "gemma3"))
    tokenizer.add_special_tokens({"additional_special_tokens": ["<a>", "<b>", "<c>", "<image_soft_token>"]})
    tokenizer.save_pretrained(tmp_path)
    loaded = load_model(tmp_path)
    assert loaded.tokenizer.target.pieces[-1] == "<c>"
    assert len(loaded.tokenizer.target) == loaded.card.config.vocab_size


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {name: write_causal(tmp_path_factory.mktemp(name), name) for name in ("hunyuan", "gemma3")}


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("hunyuan", {"attention_bias": True}, "attention_bias"),
        ("hunyuan", {"use_cla": True}, "use_cla"),
        ("hunyuan", {"rope_parameters": {"rope_type": "yarn"}}, "yarn"),
        ("hunyuan", {"quantization_config": {"quant_method": "fp8"}}, "quantised"),
        ("gemma3", {"attention_bias": True}, "attention_bias"),
        ("gemma3", {"final_logit_softcapping": 30.0}, "final_logit_softcapping"),
        ("gemma3", {"attn_logit_softcapping": 50.0}, "attn_logit_softcapping"),
        ("gemma3", {"use_bidirectional_attention": True}, "use_bidirectional_attention"),
        ("gemma3", {"layer_types": ["chunked_attention"] * 3}, "chunked_attention"),
        ("gemma3", {"layer_types": ["full_attention"]}, "attention of 1 layers"),
        ("gemma3", {"hidden_activation": "mish"}, "activation"),
        ("gemma3", {"query_pre_attn_scalar": 0}, "can't use"),
    ],
)
def test_a_field_that_is_not_implemented_is_refused_by_name(folders, tmp_path, name, changes, message):
    with pytest.raises(BeamscopeError, match=message):
        load_model(changed(shutil.copytree(folders[name], tmp_path / "changed"), changes))


def test_gemmas_line_break_is_its_piece_and_not_its_byte(folders):
    vocabulary = load_model(folders["gemma3"]).tokenizer.target
    assert (vocabulary.ids["↵"],) == vocabulary.encode("\n").ids
