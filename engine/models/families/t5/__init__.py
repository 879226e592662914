"""T5 (Raffel et al., 2020), Flan-T5, mT5 and MADLAD-400: RMS norm, no biases, and relative position buckets."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import PositiveInt

from engine.files.versions import read_json
from engine.models.config import Activation, EncoderDecoderConfig, LayerConfig, Positions
from engine.models.huggingface import (
    OUTPUT,
    Description,
    Family,
    Importer,
    Json,
    Names,
    Weights,
    activation_named,
    added_tokens,
    is_tied,
    layer_names,
    with_alias,
)
from engine.system.errors import ModelError
from engine.tokenizers.base import END, PAD, UNKNOWN, WORD_START, Tokenizer
from engine.tokenizers.sentence_piece import SOURCE_MODEL, SentencePieceTokenizer
from engine.tokenizers.tokenizer_json import JSON_TOKENIZER, Framing, JsonTokenizer, json_files
from engine.tokenizers.unigram import SENTINEL, sentencepiece_model, with_controls


class T5Config(EncoderDecoderConfig, frozen=True):
    title = "T5"
    float16_safe = False

    family: Literal["t5"] = "t5"
    d_head: PositiveInt
    activation: Activation = "relu"
    gated: bool = False
    tied_output: bool = True
    scale_output: bool = True
    buckets: PositiveInt = 32
    max_distance: PositiveInt = 128
    norm_eps: float = 1e-6

    @property
    def positions(self) -> Positions:
        return "buckets"

    def layer_config(self, layer: int = 0) -> LayerConfig:
        unscaled = replace(super().layer_config(), d_head=self.d_head, scale=1.0, bias=False, gated=self.gated)
        return replace(unscaled, norm="rms", norm_eps=self.norm_eps, pre_norm=True)


_EMBEDDING = "shared.weight"
_PIECES = "spiece.model"
_FILES = (_PIECES, JSON_TOKENIZER)
# MADLAD-400 asks for a language with <2de> or <2zh_Hant>. Its other tags, such as <2translate>, name none.
_TAG = re.compile(r"<2\w+>")
_LANGUAGE_TAG = re.compile(rb"<2([a-z]{2,3}(?:_[A-Z][A-Za-z]{1,3})*)>")


class T5Importer(Importer[T5Config]):
    model_type = "t5"
    other_model_types = ("mt5",)
    title = "T5, mT5, MADLAD-400"
    vocabulary_files = _FILES

    def describe(self, settings: Json, folder: Path) -> Description:
        tasks = _translation_tasks(settings)
        if tags := _language_prompts(folder):
            return Description(_config(settings), prompts=tags, needs_target=len(tags) > 1)
        if not tasks:
            return Description(_config(settings))
        # A card has one source language: that of the first task.
        source, _ = next(iter(tasks))
        prompts = {target: prefix for (language, target), prefix in tasks.items() if language == source}
        return Description(_config(settings), source, prompts)

    def read_tokenizer(self, folder: Path) -> Tokenizer:
        """spiece.model, unless tokenizer.json holds tokens that were added later."""
        has_additions = bool(_added(folder))
        if (folder / _PIECES).is_file() and not has_additions:
            return _from_pieces((folder / _PIECES).read_bytes())
        if not (folder / JSON_TOKENIZER).is_file():
            raise ModelError(f"{folder} has no {_PIECES}, the model's vocabulary.")
        document = read_json(folder / JSON_TOKENIZER, ModelError)
        if not has_additions and document["model"]["type"] == "Unigram" and not document["model"].get("byte_fallback"):
            return _from_pieces(sentencepiece_model(document))
        return JsonTokenizer(
            json_files(folder, Framing()) | {JSON_TOKENIZER: json.dumps(_tags_as_controls(document)).encode()}
        )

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
        return with_alias(stored, _EMBEDDING, ("encoder.embed_tokens.weight", "decoder.embed_tokens.weight", OUTPUT))

    def complete(self, config: T5Config, stored: Weights) -> T5Config:
        return config.model_copy(update={"tied_output": is_tied(stored, _EMBEDDING, OUTPUT)})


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


def _language_prompts(folder: Path) -> dict[str, str]:
    """The tag of each target language, if the vocabulary has such tags. Both files spell them out."""
    path = next((folder / name for name in reversed(_FILES) if (folder / name).is_file()), None)
    languages = sorted({code.decode() for code in _LANGUAGE_TAG.findall(path.read_bytes())}) if path else []
    added = _added(folder) if languages else set()
    # Only an added token is cut out of the text before its first word is marked.
    return {each: f"<2{each}>" if f"<2{each}>" in added else f"{WORD_START}<2{each}>" for each in languages}


def _added(folder: Path) -> set[str]:
    """The added tokens, but for those that every T5 has."""
    tokens = added_tokens(folder) if (folder / JSON_TOKENIZER).is_file() else {}
    return {token for token in tokens if token not in (PAD, END, UNKNOWN, "<s>") and not SENTINEL.search(token)}


def _from_pieces(model: bytes) -> Tokenizer:
    return SentencePieceTokenizer({SOURCE_MODEL: with_controls(model, _TAG)})


def _tags_as_controls(document: Json) -> Json:
    """So that a typed tag stays text."""
    added = {token["content"]: token for token in document.get("added_tokens") or []}
    plain = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False}
    for i, entry in enumerate(document["model"]["vocab"]):
        if _TAG.fullmatch(entry[0]):
            added.setdefault(entry[0], {"id": i, "content": entry[0], **plain})
    tokens = [token | {"special": True} if _TAG.fullmatch(name) else token for name, token in added.items()]
    return document | {"added_tokens": tokens}


FAMILY = Family(T5Config, f"{__name__}.network:T5", T5Importer())
