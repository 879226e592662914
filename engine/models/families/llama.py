"""Llama (Touvron et al., 2023), and the models of its shape: SmolLM2, Mistral, Qwen2 and Qwen3.

Pre-norm with RMS norm, a gated feed-forward block, RoPE and grouped queries.
"""

from dataclasses import replace
from pathlib import Path
from typing import ClassVar, Literal, TypeVar

from pydantic import PositiveInt

from engine.models.config import DecoderOnlyConfig, LayerConfig, Rope, stored_as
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

# Many promise 100,000 and more. The memory of a pass grows with the square of that.
_MOST_TOKENS = 4096
LAYER_NAMES = {
    "attention.query_key_value": "self_attn.q_proj self_attn.k_proj self_attn.v_proj",
    "attention.query_norm": "self_attn.q_norm",
    "attention.key_norm": "self_attn.k_norm",
    "attention.out": "self_attn.o_proj",
    "attention_norm": "input_layernorm",
    "feed_forward.up": "mlp.gate_proj mlp.up_proj",
    "feed_forward.down": "mlp.down_proj",
    "feed_forward_norm": "post_attention_layernorm",
}


class LlamaShape(DecoderOnlyConfig, frozen=True):
    """What Llama shares with the families that grew from it."""

    float16_safe = False

    key_heads: PositiveInt  # each serves a group of query heads
    d_head: PositiveInt
    rope: Rope = stored_as("rotation", Rope())

    def layer_config(self, layer: int = 0) -> LayerConfig:
        return replace(
            super().layer_config(),
            d_head=self.d_head,
            scale=self.d_head**-0.5,
            norm="rms",
            norm_eps=self.norm_eps,
            pre_norm=True,
            bias=False,
            gated=True,
            group=self.heads // self.key_heads,
            rope=self.rope,
        )

    @property
    def flaw(self) -> str | None:
        if self.heads % self.key_heads:
            return f"its {self.heads} heads can't be divided among {self.key_heads} groups"
        return f"a head of width {self.d_head} can't be rotated in pairs" if self.d_head % 2 else None


class LlamaConfig(LlamaShape, frozen=True):
    title = "Llama"

    family: Literal["llama"] = "llama"
    query_bias: bool = False  # of queries, keys and values alone, as in Qwen2
    qk_norm: bool = stored_as("norms_heads", False)  # as in Qwen3

    def layer_config(self, layer: int = 0) -> LayerConfig:
        plain = replace(super().layer_config(), query_bias=self.query_bias)
        return replace(plain, qk_norm="before_rope") if self.qk_norm else plain


Shape = TypeVar("Shape", bound=LlamaShape)


class LlamaShapeImporter(CausalImporter[Shape]):
    embedding = "embed_tokens.weight"
    layer = LAYER_NAMES
    # Fields of config.json that are implemented only as set, or only as unset.
    fixed: ClassVar[dict[str, bool]] = {"attention_bias": False, "mlp_bias": False}

    def read_shape(self, settings: Json, folder: Path) -> Json:
        """The fields of a `LlamaShape`, but for its RoPE."""
        for name, known in self.fixed.items():
            if bool(settings.get(name, known)) != known:
                raise ModelError(f"Beamscope doesn't open a {self.title} whose config has {name} = {settings[name]}.")
        heads = settings["num_attention_heads"]
        return {
            "vocab_size": settings["vocab_size"],
            "d_model": settings["hidden_size"],
            "decoder_layers": settings["num_hidden_layers"],
            "heads": heads,
            "key_heads": settings.get("num_key_value_heads") or heads,
            "d_head": settings.get("head_dim") or settings["hidden_size"] // max(heads, 1),
            "d_ff": settings["intermediate_size"],
            "activation": activation_named(settings.get("hidden_act", "silu")),
            "norm_eps": settings.get("rms_norm_eps", 1e-6),
            "max_tokens": min(settings.get("max_position_embeddings", 2048), _MOST_TOKENS),
            **token_ids(settings, folder),
        }

    def weight_names(self, config: Shape) -> Names:
        return {
            "embedding": ("embed_tokens",),
            "decoder_norm": ("norm",),
            "output": ("lm_head",),
            **layer_names("decoder", "layers", config.decoder_layers, self.layer),
        }

    def tidy(self, config: Shape, stored: Weights) -> Weights:
        plain = {name.removeprefix("model."): weight for name, weight in stored.items()}
        return with_alias(plain, self.embedding, (OUTPUT,))


class LlamaImporter(LlamaShapeImporter[LlamaConfig]):
    model_type = "llama"
    other_model_types = "mistral", "qwen2", "qwen3"
    title = "Llama"

    def read_config(self, settings: Json, folder: Path) -> LlamaConfig:
        shape = self.read_shape(settings, folder)
        # Within its window, sliding attention is the ordinary kind.
        if settings.get("sliding_window") and settings.get("use_sliding_window", True):
            shape["max_tokens"] = min(shape["max_tokens"], settings["sliding_window"])
        return LlamaConfig(
            **shape,
            rope=read_rope(rope_settings(settings)),
            query_bias=settings["model_type"] == "qwen2",
            qk_norm=settings["model_type"] == "qwen3",
        )


def rope_settings(settings: Json) -> Json:
    """As `transformers` 5 states them, from a config.json of any age."""
    stated = settings.get("rope_scaling") or settings.get("rope_parameters") or {}
    kind = stated.get("rope_type") or stated.get("type") or "default"
    if stated.get("partial_rotary_factor", settings.get("partial_rotary_factor")) not in (None, 1):
        kind = "partial"
    return stated | {"rope_type": kind, "rope_theta": stated.get("rope_theta") or settings.get("rope_theta") or 10_000}


def read_rope(stated: Json) -> Rope:
    kind, base = stated["rope_type"], stated["rope_theta"]
    if kind in ("default", "dynamic"):  # the second differs only past the model's own length
        return Rope(base=base)
    if kind == "linear":
        return Rope(base=base, scaling_factor=stated["factor"])
    if kind == "llama3" and 0 < stated["low_freq_factor"] < stated["high_freq_factor"]:
        length = stated["original_max_position_embeddings"]
        blended = length / stated["high_freq_factor"], length / stated["low_freq_factor"]
        return Rope(base=base, scaling_factor=stated["factor"], blended=blended)
    raise ModelError(f"Beamscope doesn't know {kind!r} rotary positions, only default, linear, dynamic and llama3.")


FAMILY = Family(LlamaConfig, DECODER_ONLY, LlamaImporter())
