"""Gemma 3 (Gemma Team, 2025), under TranslateGemma and MiLMMT.

Llama's shape with scaled embeddings, QK-norm and sandwich norms. Most layers have sliding-window attention, with a
RoPE base of their own. Of a checkpoint that also has a vision tower, only the text model is read.
"""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import PositiveFloat, PositiveInt

from engine.models.config import LayerConfig, Rope
from engine.models.families.llama import LAYER_NAMES, LlamaShape, LlamaShapeImporter, read_rope, rope_settings
from engine.models.huggingface import DECODER_ONLY, Family, Json, Weights
from engine.system.errors import ModelError

# As `transformers` has them. The published configs of 4B and more leave most of these out.
_DEFAULTS: Json = {
    "vocab_size": 262_208,
    "hidden_size": 2304,
    "intermediate_size": 9216,
    "num_hidden_layers": 26,
    "num_attention_heads": 8,
    "num_key_value_heads": 4,
    "head_dim": 256,
    "hidden_activation": "gelu_pytorch_tanh",
    "max_position_embeddings": 131_072,
    "query_pre_attn_scalar": 256,
    "sliding_window": 4096,
    "sliding_window_pattern": 6,
    "rope_theta": 1_000_000.0,
    "rope_local_base_freq": 10_000.0,
    "eos_token_id": 1,
}
_SLIDING = "sliding_attention"
_FULL = "full_attention"


class Gemma3Config(LlamaShape, frozen=True):
    title = "Gemma 3"

    family: Literal["gemma3"] = "gemma3"
    windows: tuple[PositiveInt | None, ...]  # each layer's, if it has one
    window_rope: Rope = Rope()
    query_scale: PositiveFloat

    @property
    def embedding_scale(self) -> float:
        return self.d_model**0.5

    @property
    def flaw(self) -> str | None:
        if len(self.windows) != self.decoder_layers:
            return f"it names the attention of {len(self.windows)} layers, and has {self.decoder_layers}"
        return super().flaw

    def layer_config(self, layer: int = 0) -> LayerConfig:
        window = self.windows[layer]
        return replace(
            super().layer_config(),
            scale=self.query_scale,
            sandwich_norm=True,
            qk_norm="before_rope",
            rope=self.window_rope if window else self.rope,
            window=window,
        )


class Gemma3Importer(LlamaShapeImporter[Gemma3Config]):
    model_type = "gemma3_text"
    other_model_types = ("gemma3",)
    title = "Gemma 3"
    layer = LAYER_NAMES | {
        "attention_post_norm": "post_attention_layernorm",
        "feed_forward_norm": "pre_feedforward_layernorm",
        "feed_forward_post_norm": "post_feedforward_layernorm",
    }
    fixed = LlamaShapeImporter.fixed | dict.fromkeys(
        ("final_logit_softcapping", "attn_logit_softcapping", "use_bidirectional_attention"), False
    )

    def read_config(self, settings: Json, folder: Path) -> Gemma3Config:
        text = _DEFAULTS | (settings.get("text_config") or settings)
        text |= {"hidden_act": text["hidden_activation"]}
        text |= {"eos_token_id": settings.get("eos_token_id") or text["eos_token_id"]}
        by_type = text.get("rope_parameters") or {}
        full = {"rope_theta": text["rope_theta"], "rope_parameters": by_type.get(_FULL) or {}}
        full["rope_parameters"] |= text.get("rope_scaling") or {}
        sliding = {"rope_theta": text["rope_local_base_freq"], "rope_parameters": by_type.get(_SLIDING)}
        return Gemma3Config(
            **self.read_shape(text, folder),
            windows=tuple(text["sliding_window"] if each == _SLIDING else None for each in _layer_types(text)),
            rope=read_rope(rope_settings(full)),
            window_rope=read_rope(rope_settings(sliding)),
            query_scale=text["query_pre_attn_scalar"] ** -0.5,
        )

    def tidy(self, config: Gemma3Config, stored: Weights) -> Weights:
        """Its norms multiply by 1 + weight. With the 1 added here, in float32, they are ordinary ones."""
        text = {name.replace("language_model.", ""): weight for name, weight in stored.items()}
        plain = super().tidy(config, text)
        return plain | {name: 1 + weight.float() for name, weight in plain.items() if name.endswith("norm.weight")}


def _layer_types(text: Json) -> list[str]:
    numbers = range(1, text["num_hidden_layers"] + 1)
    types = text.get("layer_types") or [_SLIDING if i % text["sliding_window_pattern"] else _FULL for i in numbers]
    if unknown := set(types) - {_SLIDING, _FULL}:
        raise ModelError(f"Beamscope doesn't know Gemma 3 layers of the type {min(unknown)!r}.")
    return types


FAMILY = Family(Gemma3Config, DECODER_ONLY, Gemma3Importer())
