"""A Transformer as a Hugging Face Marian folder, which CTranslate2 also converts."""

from typing import cast

from engine.models.families.transformer.config import TransformerConfig
from engine.models.families.transformer.importer import (
    OUTPUT_BIAS,
    SHARED_EMBEDDING,
    SOURCE_EMBEDDING,
    TARGET_EMBEDDING,
    MarianImporter,
)
from engine.models.foreign import (
    CONFIG_FILE,
    TOKENIZER_SETTINGS,
    Description,
    Exported,
    Exporter,
    Json,
    Weights,
    foreign_keys,
)
from engine.system.errors import ModelError
from engine.tokenizers.tokenizer import END, PAD, SOURCE_IDS, SOURCE_MODEL, TARGET_IDS, TARGET_MODEL, UNKNOWN, Tokenizer


class MarianExporter(Exporter):
    def export(self, name: str, description: Description, weights: Weights, tokenizer: Tokenizer) -> Exported:
        config = cast(TransformerConfig, description.config)
        if config.pre_norm:
            raise ModelError(f"{name} was trained with pre_norm, but Marian is post-norm. It can't be exported.")
        documents = {
            CONFIG_FILE: _settings(config),
            "generation_config.json": _generation_settings(config),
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
        keys = foreign_keys(names, ours)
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
