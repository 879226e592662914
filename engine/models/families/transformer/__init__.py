"""The original Transformer (Vaswani et al., 2017): the one that Beamscope trains, and Marian (OPUS-MT)."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Literal, cast

from pydantic import NonNegativeInt, PositiveInt

from engine.files.versions import read_json
from engine.models.config import Activation, EncoderDecoderConfig, LayerConfig, Positions
from engine.models.huggingface import (
    CONFIG_FILE,
    GENERATION_SETTINGS,
    OUTPUT,
    TOKENIZER_SETTINGS,
    Description,
    Exported,
    Exporter,
    Family,
    Importer,
    Json,
    Names,
    Weights,
    activation_named,
    is_tied,
    layer_names,
    their_names,
    tokenizer_settings,
    with_alias,
    with_output_bias,
)
from engine.system.errors import ModelError
from engine.tokenizers.base import END, PAD, UNKNOWN, Tokenizer
from engine.tokenizers.sentence_piece import (
    SOURCE_IDS,
    SOURCE_MODEL,
    TARGET_IDS,
    TARGET_MODEL,
    TOKENIZER_FILES,
    load_tokenizer,
)


class TransformerConfig(EncoderDecoderConfig, frozen=True):
    title = "Transformer"

    family: Literal["transformer"] = "transformer"
    activation: Activation = "relu"
    pre_norm: bool = False
    scale_embedding: bool = True
    tied_output: bool = True
    # Set where the source has a vocabulary and an embedding of its own.
    source_vocab_size: PositiveInt | None = None
    source_pad_id: NonNegativeInt | None = None

    @property
    def positions(self) -> Positions:
        return "sinusoids"

    @property
    def source_embeddings(self) -> int:
        return self.source_vocab_size or self.vocab_size

    def layer_config(self, layer: int = 0) -> LayerConfig:
        return replace(super().layer_config(), pre_norm=self.pre_norm)


SHARED_EMBEDDING = "model.shared.weight"
SOURCE_EMBEDDING = "model.encoder.embed_tokens.weight"
TARGET_EMBEDDING = "model.decoder.embed_tokens.weight"
OUTPUT_BIAS = "final_logits_bias"  # [1, vocab]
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
            "output.weight": (OUTPUT,),
            "output.bias": (OUTPUT_BIAS,),
            **stack_names(config, "model."),
        }

    def tidy(self, config: TransformerConfig, stored: Weights) -> Weights:
        stored = with_alias(stored, SHARED_EMBEDDING, (SOURCE_EMBEDDING, TARGET_EMBEDDING, OUTPUT))
        stored = with_alias(stored, TARGET_EMBEDDING, (OUTPUT,))
        return with_output_bias(stored, OUTPUT_BIAS, SHARED_EMBEDDING, config.vocab_size)

    def complete(self, config: TransformerConfig, stored: Weights) -> TransformerConfig:
        return config.model_copy(update={"tied_output": is_tied(stored, _embedding(config), OUTPUT)})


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


def stack_names(config: EncoderDecoderConfig, prefix: str) -> Names:
    """Of the layers, which Marian and BART name alike."""
    encoder = layer_names("encoder", f"{prefix}encoder.layers", config.encoder_layers, _ENCODER_LAYER)
    return encoder | layer_names("decoder", f"{prefix}decoder.layers", config.decoder_layers, _DECODER_LAYER)


class MarianExporter(Exporter):
    """CTranslate2 also converts what this writes."""

    def export(self, name: str, description: Description, weights: Weights, tokenizer: Tokenizer) -> Exported:
        config = cast(TransformerConfig, description.config)
        if config.pre_norm:
            raise ModelError(f"{name} was trained with pre_norm, but Marian is post-norm. It can't be exported.")
        documents = {
            CONFIG_FILE: _settings(config),
            GENERATION_SETTINGS: _generation_settings(config),
            TOKENIZER_SETTINGS: _tokenizer_settings(description, tokenizer),
            SOURCE_IDS: tokenizer.source.ids,
        }
        files = {TARGET_MODEL: tokenizer.files[SOURCE_MODEL]} | tokenizer.files
        return Exported(_renamed(config, weights), documents, files)


def _renamed(config: TransformerConfig, weights: Weights) -> Weights:
    """Each is a copy, since safetensors refuses tensors that share memory."""
    names = MarianImporter().weight_names(config)
    renamed = {}
    for ours, weight in weights.items():
        keys = their_names(names, ours)
        for key, part in zip(keys, weight.chunk(len(keys)), strict=True):
            renamed[key] = part.clone()
    renamed[OUTPUT_BIAS] = renamed[OUTPUT_BIAS][None]
    if not config.tied_output and not config.source_vocab_size:  # `transformers` then ties no table to another
        renamed[SOURCE_EMBEDDING] = renamed[SHARED_EMBEDDING].clone()
        renamed[TARGET_EMBEDDING] = renamed[SHARED_EMBEDDING].clone()
    return renamed


def _settings(config: TransformerConfig) -> Json:
    return {
        "model_type": "marian",
        "architectures": ["MarianMTModel"],
        "is_encoder_decoder": True,
        "vocab_size": config.source_vocab_size or config.vocab_size,
        "decoder_vocab_size": config.vocab_size,
        "share_encoder_decoder_embeddings": not config.source_vocab_size,
        "tie_word_embeddings": config.tied_output,
        "d_model": config.d_model,
        "encoder_layers": config.encoder_layers,
        "decoder_layers": config.decoder_layers,
        "encoder_attention_heads": config.heads,
        "decoder_attention_heads": config.heads,
        "encoder_ffn_dim": config.d_ff,
        "decoder_ffn_dim": config.d_ff,
        "activation_function": config.activation,
        "scale_embedding": config.scale_embedding,
        "max_position_embeddings": config.max_tokens,
        "dropout": config.dropout,
        "forced_eos_token_id": None,
        **_special_ids(config),
    }


def _special_ids(config: TransformerConfig) -> Json:
    return {
        "decoder_start_token_id": config.start_id,
        "eos_token_id": config.end_id,
        "pad_token_id": config.pad_id,
    }


def _generation_settings(config: TransformerConfig) -> Json:
    return {
        **_special_ids(config),
        "bad_words_ids": [[i] for i in config.banned_ids],
        "max_length": config.max_tokens,
        "num_beams": 4,
    }


def _tokenizer_settings(description: Description, tokenizer: Tokenizer) -> Json:
    return {
        "tokenizer_class": "MarianTokenizer",
        "source_lang": description.source_language or None,
        "target_lang": next(iter(description.prompts)) or None,
        "eos_token": END,
        "pad_token": PAD,
        "unk_token": UNKNOWN,
        "separate_vocabs": TARGET_IDS in tokenizer.files,
        "model_max_length": description.config.max_tokens,
        "clean_up_tokenization_spaces": False,
    }


FAMILY = Family(TransformerConfig, f"{__name__}.network:Transformer", MarianImporter(), MarianExporter())
