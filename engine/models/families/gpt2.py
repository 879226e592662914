"""GPT-2 (Radford et al., 2019): pre-norm with layer norm, and a learned embedding of each position."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from engine.models.config import DecoderOnlyConfig, LayerConfig
from engine.models.huggingface import (
    DECODER_ONLY,
    OUTPUT,
    CausalImporter,
    Family,
    Json,
    Names,
    Weights,
    activation_named,
    layer_names,
    token_ids,
    with_alias,
)
from engine.system.errors import ModelError
from engine.tokenizers.sentence_piece import SOURCE_IDS
from engine.tokenizers.tokenizer_json import MERGES, read_json_tokenizer


class Gpt2Config(DecoderOnlyConfig, frozen=True):
    title = "GPT-2"

    family: Literal["gpt2"] = "gpt2"

    def layer_config(self, layer: int = 0) -> LayerConfig:
        return replace(super().layer_config(), pre_norm=True, norm_eps=self.norm_eps)


_LAYER = {
    "attention.query_key_value": "attn.c_attn",
    "attention.out": "attn.c_proj",
    "attention_norm": "ln_1",
    "feed_forward.up": "mlp.c_fc",
    "feed_forward.down": "mlp.c_proj",
    "feed_forward_norm": "ln_2",
}
_TRANSPOSED = ("c_attn.weight", "c_proj.weight", "c_fc.weight")  # stored as [input, output]


class Gpt2Importer(CausalImporter[Gpt2Config]):
    model_type = "gpt2"
    title = "GPT-2"
    vocabulary_files = (*CausalImporter.vocabulary_files, SOURCE_IDS, MERGES)
    embedding = "wte.weight"
    body = "transformer"

    def read_config(self, settings: Json, folder: Path) -> Gpt2Config:
        if not settings.get("scale_attn_weights", True) or settings.get("scale_attn_by_inverse_layer_idx"):
            raise ModelError("Beamscope opens only GPT-2 models that scale their attention as the original does.")
        return Gpt2Config(
            vocab_size=settings["vocab_size"],
            d_model=settings["n_embd"],
            decoder_layers=settings["n_layer"],
            heads=settings["n_head"],
            d_ff=settings.get("n_inner") or 4 * settings["n_embd"],
            activation=activation_named(settings.get("activation_function", "gelu_new")),
            norm_eps=settings.get("layer_norm_epsilon", 1e-5),
            max_tokens=settings["n_positions"],
            **token_ids(settings, folder),
        )

    def read_pieces(self, folder: Path) -> bytes:
        return read_json_tokenizer(folder, controls=["<|endoftext|>"])

    def weight_names(self, config: Gpt2Config) -> Names:
        return {
            "embedding": ("wte",),
            "position_embedding": ("wpe",),
            "decoder_norm": ("ln_f",),
            "output": ("lm_head",),
            **layer_names("decoder", "h", config.decoder_layers, _LAYER),
        }

    def tidy(self, config: Gpt2Config, stored: Weights) -> Weights:
        plain = {
            name.removeprefix("transformer."): weight.t() if name.endswith(_TRANSPOSED) else weight
            for name, weight in stored.items()
        }
        return with_alias(plain, self.embedding, (OUTPUT,))


FAMILY = Family(Gpt2Config, DECODER_ONLY, Gpt2Importer())
