"""T5 as Hugging Face stores it."""

import re
from pathlib import Path

from engine.models.families.t5 import vocabulary
from engine.models.families.t5.config import T5Config
from engine.models.foreign import (
    Description,
    Importer,
    Json,
    Names,
    Weights,
    activation_named,
    is_tied,
    layer_names,
    with_alias,
)
from engine.tokenizers.tokenizer import Tokenizer

_EMBEDDING = "shared.weight"
_OUTPUT = "lm_head.weight"


class T5Importer(Importer[T5Config]):
    model_type = "t5"
    other_model_types = ("mt5",)
    title = "T5, mT5, MADLAD-400"
    vocabulary_files = vocabulary.FILES

    def describe(self, settings: Json, folder: Path) -> Description:
        tasks = _translation_tasks(settings)
        if tags := vocabulary.language_prompts(folder):
            return Description(_config(settings), prompts=tags, needs_target=len(tags) > 1)
        if not tasks:
            return Description(_config(settings))
        # A card has one source language: that of the first task.
        source, _ = next(iter(tasks))
        prompts = {target: prefix for (language, target), prefix in tasks.items() if language == source}
        return Description(_config(settings), source, prompts)

    def read_tokenizer(self, folder: Path) -> Tokenizer:
        return vocabulary.read_tokenizer(folder)

    def weight_names(self, config: T5Config) -> Names:
        encoder = _block_names(config, feed_forward=1)
        decoder = _block_names(config, feed_forward=2) | {
            "cross.query": "layer.1.EncDecAttention.q",
            "cross.key_value": "layer.1.EncDecAttention.k layer.1.EncDecAttention.v",
            "cross.out": "layer.1.EncDecAttention.o",
            "cross_norm": "layer.1.layer_norm",
        }
        return {
            "embedding": ("shared",),
            "output": ("lm_head",),
            "encoder_norm": ("encoder.final_layer_norm",),
            "decoder_norm": ("decoder.final_layer_norm",),
            "encoder_distances": ("encoder.block.0.layer.0.SelfAttention.relative_attention_bias",),
            "decoder_distances": ("decoder.block.0.layer.0.SelfAttention.relative_attention_bias",),
            **layer_names("encoder", "encoder.block", config.encoder_layers, encoder),
            **layer_names("decoder", "decoder.block", config.decoder_layers, decoder),
        }

    def tidy(self, config: T5Config, stored: Weights) -> Weights:
        return with_alias(stored, _EMBEDDING, ("encoder.embed_tokens.weight", "decoder.embed_tokens.weight", _OUTPUT))

    def complete(self, config: T5Config, stored: Weights) -> T5Config:
        return config.model_copy(update={"tied_output": is_tied(stored, _EMBEDDING, _OUTPUT)})


def _translation_tasks(settings: Json) -> dict[tuple[str, str], str]:
    """The task prefix of each source and target language."""
    tasks = {}
    for name, task in (settings.get("task_specific_params") or {}).items():
        if found := re.fullmatch(r"translation_(\w+)_to_(\w+)", name):
            tasks[found[1], found[2]] = task.get("prefix", "")
    return tasks


def _config(settings: Json) -> T5Config:
    is_mt5 = settings["model_type"] == "mt5"
    gated, _, activation = settings.get("feed_forward_proj", "gated-gelu" if is_mt5 else "relu").rpartition("-")
    tied = settings.get("tie_word_embeddings", True)
    pad_id = settings.get("pad_token_id", 0)
    start_id = settings.get("decoder_start_token_id")
    return T5Config(
        vocab_size=settings["vocab_size"],
        d_model=settings["d_model"],
        encoder_layers=settings["num_layers"],
        decoder_layers=settings.get("num_decoder_layers") or settings["num_layers"],
        heads=settings["num_heads"],
        d_head=settings["d_kv"],
        d_ff=settings["d_ff"],
        activation=activation_named("gelu_new" if gated and activation == "gelu" else activation),
        gated=bool(gated),
        tied_output=tied,
        scale_output=not is_mt5 and bool(settings.get("scale_decoder_outputs", tied)),
        buckets=settings.get("relative_attention_num_buckets", 32),
        max_distance=settings.get("relative_attention_max_distance", 128),
        norm_eps=settings.get("layer_norm_epsilon", 1e-6),
        pad_id=pad_id,
        start_id=pad_id if start_id is None else start_id,
        end_id=settings.get("eos_token_id", 1),
        banned_ids=(pad_id,),
    )


def _block_names(config: T5Config, feed_forward: int) -> dict[str, str]:
    """They number a block's parts, and `feed_forward` is the last part's number."""
    dense = f"layer.{feed_forward}.DenseReluDense"
    return {
        "attention.query_key_value": " ".join(f"layer.0.SelfAttention.{part}" for part in "qkv"),
        "attention.out": "layer.0.SelfAttention.o",
        "attention_norm": "layer.0.layer_norm",
        "feed_forward.up": f"{dense}.wi_0 {dense}.wi_1" if config.gated else f"{dense}.wi",
        "feed_forward.down": f"{dense}.wo",
        "feed_forward_norm": f"layer.{feed_forward}.layer_norm",
    }
