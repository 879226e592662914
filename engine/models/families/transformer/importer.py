"""Marian (OPUS-MT) as Hugging Face stores it."""

import re
from pathlib import Path

from engine.files.versions import read_json
from engine.models.config import StackConfig
from engine.models.families.transformer.config import TransformerConfig
from engine.models.foreign import (
    Description,
    Importer,
    Json,
    Names,
    Weights,
    activation_named,
    is_tied,
    layer_names,
    tokenizer_settings,
    with_alias,
)
from engine.system.errors import ModelError
from engine.tokenizers.tokenizer import PAD, SOURCE_IDS, TOKENIZER_FILES, Tokenizer, load_tokenizer

SHARED_EMBEDDING = "model.shared.weight"
SOURCE_EMBEDDING = "model.encoder.embed_tokens.weight"
TARGET_EMBEDDING = "model.decoder.embed_tokens.weight"
OUTPUT_BIAS = "final_logits_bias"  # [1, vocab]
_OUTPUT = "lm_head.weight"
_ENCODER_LAYER = {
    "attention.query_key_value": "self_attn.q_proj self_attn.k_proj self_attn.v_proj",
    "attention.out": "self_attn.out_proj",
    "attention_norm": "self_attn_layer_norm",
    "feed_forward.up": "fc1",
    "feed_forward.down": "fc2",
    "feed_forward_norm": "final_layer_norm",
}
_DECODER_LAYER = _ENCODER_LAYER | {
    "cross.query": "encoder_attn.q_proj",
    "cross.key_value": "encoder_attn.k_proj encoder_attn.v_proj",
    "cross.out": "encoder_attn.out_proj",
    "cross_norm": "encoder_attn_layer_norm",
}


class MarianImporter(Importer[TransformerConfig]):
    model_type = "marian"
    title = "Marian (OPUS-MT)"
    vocabulary_files = TOKENIZER_FILES

    def describe(self, settings: Json, folder: Path) -> Description:
        if not (folder / SOURCE_IDS).is_file():
            raise ModelError(f"{folder} has no {SOURCE_IDS}, the model's vocabulary.")
        source_ids = read_json(folder / SOURCE_IDS, ModelError)
        languages = tokenizer_settings(folder)
        prompts = {piece[2:-2]: piece for piece in sorted(source_ids) if re.fullmatch(r">>.+<<", piece)}
        return Description(
            _config(settings, source_ids),
            languages.get("source_lang") or "",
            prompts or {languages.get("target_lang") or "": ""},
            needs_target=len(prompts) > 1,
        )

    def read_tokenizer(self, folder: Path) -> Tokenizer:
        return load_tokenizer(folder)

    def weight_names(self, config: TransformerConfig) -> Names:
        return {
            "embedding.weight": (_embedding(config),),
            "source_embedding.weight": (SOURCE_EMBEDDING,),
            "output.weight": (_OUTPUT,),
            "output.bias": (OUTPUT_BIAS,),
            **stack_names(config, "model."),
        }

    def tidy(self, config: TransformerConfig, stored: Weights) -> Weights:
        stored = with_alias(stored, SHARED_EMBEDDING, (SOURCE_EMBEDDING, TARGET_EMBEDDING, _OUTPUT))
        stored = with_alias(stored, TARGET_EMBEDDING, (_OUTPUT,))
        if OUTPUT_BIAS in stored:
            return stored | {OUTPUT_BIAS: stored[OUTPUT_BIAS].flatten()}
        if SHARED_EMBEDDING in stored:
            return stored | {OUTPUT_BIAS: stored[SHARED_EMBEDDING].new_zeros(config.vocab_size)}
        return stored

    def complete(self, config: TransformerConfig, stored: Weights) -> TransformerConfig:
        return config.model_copy(update={"tied_output": is_tied(stored, _embedding(config), _OUTPUT)})


def _embedding(config: TransformerConfig) -> str:
    return TARGET_EMBEDDING if config.source_vocab_size else SHARED_EMBEDDING


def _config(settings: Json, source_ids: Json) -> TransformerConfig:
    shared = settings.get("share_encoder_decoder_embeddings", True)
    return TransformerConfig(
        **common_shape(settings, "Marian"),
        vocab_size=settings["vocab_size"] if shared else settings["decoder_vocab_size"],
        source_vocab_size=None if shared else settings["vocab_size"],
        source_pad_id=None if shared else source_ids[PAD],
        start_id=settings["decoder_start_token_id"],
    )


def common_shape(settings: Json, title: str) -> Json:
    """The fields of a config that Marian and BART state alike."""
    for part in ("attention_heads", "ffn_dim"):
        if settings[f"encoder_{part}"] != settings[f"decoder_{part}"]:
            raise ModelError(f"Beamscope can't open a {title} model whose encoder_{part} and decoder_{part} differ.")
    return {
        "d_model": settings["d_model"],
        "encoder_layers": settings["encoder_layers"],
        "decoder_layers": settings["decoder_layers"],
        "heads": settings["encoder_attention_heads"],
        "d_ff": settings["encoder_ffn_dim"],
        "activation": activation_named(settings.get("activation_function", "gelu")),
        "scale_embedding": settings.get("scale_embedding", False),
        "tied_output": settings.get("tie_word_embeddings", True),
        "max_tokens": settings.get("max_position_embeddings", 512),
        "pad_id": settings["pad_token_id"],
        "end_id": settings["eos_token_id"],
        "banned_ids": (settings["pad_token_id"],),
    }


def stack_names(config: StackConfig, prefix: str) -> Names:
    """Of the layers, which Marian and BART name alike."""
    encoder = layer_names("encoder", f"{prefix}encoder.layers", config.encoder_layers, _ENCODER_LAYER)
    return encoder | layer_names("decoder", f"{prefix}decoder.layers", config.decoder_layers, _DECODER_LAYER)
