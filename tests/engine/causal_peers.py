"""Small decoder-only models that `transformers` builds and saves, and what it makes of them."""

import json

import torch
import transformers
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from tests.builders import PAIRS
from tests.engine.peers import randomised

CHAT = (
    "{{ bos_token }}{% for message in messages %}<|turn|>{{ message.role }}\n{{ message.content | trim }}<|end|>\n"
    "{% endfor %}{% if add_generation_prompt %}<|turn|>assistant\n{% endif %}"
)
_CONTROLS = ["<s>", "</s>", "<|turn|>", "<|end|>", "<unk>"]
_LLAMA = {
    "hidden_size": 24,
    "intermediate_size": 40,
    "num_hidden_layers": 2,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
}
_STRETCHED = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
_HUNYUAN = _LLAMA | {"head_dim": 8, "rms_norm_eps": 1e-3}
_GEMMA = _LLAMA | {"head_dim": 10, "num_hidden_layers": 3, "query_pre_attn_scalar": 30, "sliding_window": 5}
_GEMMA_ROPE = {
    "full_attention": {"rope_type": "linear", "factor": 8.0, "rope_theta": 500.0},
    "sliding_attention": {"rope_type": "default", "rope_theta": 30.0},
}
# By name: `transformers`' model type, its config, and the chat template.
VARIANTS = {
    "gpt2": ("gpt2", {"n_embd": 24, "n_layer": 2, "n_head": 3, "n_positions": 128}, None),
    "llama": ("llama", _LLAMA | {"tie_word_embeddings": True}, CHAT),
    "llama3": (
        "llama",
        _LLAMA | {"head_dim": 20, "rope_parameters": _STRETCHED | {"original_max_position_embeddings": 64}},
        None,
    ),
    "mistral": ("mistral", _LLAMA | {"rope_parameters": {"rope_type": "linear", "factor": 2.0}}, CHAT),
    "qwen2": ("qwen2", _LLAMA | {"num_key_value_heads": 3}, CHAT),
    "qwen3": ("qwen3", _LLAMA | {"head_dim": 10, "num_key_value_heads": 6}, CHAT),
    "hunyuan": (
        "hunyuan_v1_dense",
        _HUNYUAN | {"rope_parameters": {"rope_type": "dynamic", "alpha": 50.0, "factor": 1.0}},
        CHAT,
    ),
    "gemma3": ("gemma3_text", _GEMMA | {"sliding_window_pattern": 2, "rope_parameters": _GEMMA_ROPE}, CHAT),
}


def write_causal(folder, name, **changes):
    model_type, shape, chat = VARIANTS[name]
    tokenizer = _gemma_tokenizer() if name == "gemma3" else _tokenizer(name != "mistral", opens=name != "gpt2")
    tokenizer.chat_template = chat
    tokenizer.save_pretrained(folder)
    ids = {"vocab_size": len(tokenizer) + 3, "bos_token_id": 0, "eos_token_id": [1, 3] if chat else 1}
    config = transformers.AutoConfig.for_model(model_type, **shape | ids | changes)
    model = randomised(transformers.AutoModelForCausalLM.from_config(config))
    with torch.no_grad():
        model.lm_head.weight[len(tokenizer) :] = 0  # so that it never writes what has no piece
    model.save_pretrained(folder)
    return folder


def _tokenizer(in_bytes, opens):
    if in_bytes:
        learned = Tokenizer(models.BPE())
        learned.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        learned.decoder = decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
    else:
        learned = Tokenizer(models.BPE(unk_token="<unk>"))
        learned.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
        learned.pre_tokenizer = pre_tokenizers.Split(Regex(r"▁?\w+|."), "isolated")
        learned.decoder = decoders.Replace("▁", " ")
        alphabet = ["\n", *map(chr, range(33, 127))]
    trainer = trainers.BpeTrainer(special_tokens=_CONTROLS, initial_alphabet=alphabet, vocab_size=400)
    learned.train_from_iterator([sentence for pair in PAIRS for sentence in pair], trainer)
    if opens:
        learned.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 0)])
    return transformers.PreTrainedTokenizerFast(tokenizer_object=learned, bos_token="<s>", eos_token="</s>")


def _gemma_tokenizer():
    """BPE with byte fallback and no space before the first word, whose line break is also a piece."""
    learned = json.loads(_tokenizer(in_bytes=False, opens=True).backend_tokenizer.to_str())["model"]
    pieces = [*sorted(learned["vocab"], key=learned["vocab"].get), *(f"<0x{byte:02X}>" for byte in range(256))]
    return transformers.GemmaTokenizer(
        {piece: i for i, piece in enumerate(pieces)},
        list(map(tuple, learned["merges"])),
        bos_token="<s>",
        eos_token="</s>",
        pad_token="</s>",
        mask_token=None,
        additional_special_tokens=_CONTROLS[2:4],
    )


def open_causal_peer(name):
    return transformers.AutoModelForCausalLM.from_pretrained(name, attn_implementation="eager", dtype=torch.float32)


def prompt_ids(tokenizer, text):
    if tokenizer.chat_template is None:
        return tokenizer(text).input_ids
    return tokenizer.apply_chat_template([{"role": "user", "content": text}], add_generation_prompt=True).input_ids


def continued(peer, ids, limit, **settings):
    """The ids that it writes after `ids`, with no sampling."""
    prompt = torch.tensor([ids])
    found = peer.generate(prompt, attention_mask=prompt >= 0, max_new_tokens=limit, do_sample=False, **settings)
    return tuple(found[0, len(ids) :].tolist())
