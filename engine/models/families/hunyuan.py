"""Hunyuan's dense models, such as Hy-MT2: Qwen3's shape, but with QK-norm after RoPE."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from engine.models.config import LayerConfig, Rope
from engine.models.families.llama import LAYER_NAMES, LlamaShape, LlamaShapeImporter, read_rope, rope_settings
from engine.models.huggingface import DECODER_ONLY, Family, Json


class HunyuanConfig(LlamaShape, frozen=True):
    title = "Hunyuan"

    family: Literal["hunyuan"] = "hunyuan"

    def layer_config(self, layer: int = 0) -> LayerConfig:
        return replace(super().layer_config(), qk_norm="after_rope")


class HunyuanImporter(LlamaShapeImporter[HunyuanConfig]):
    model_type = "hunyuan_v1_dense"
    title = "Hunyuan"
    layer = LAYER_NAMES | {
        "attention.query_norm": "self_attn.query_layernorm",
        "attention.key_norm": "self_attn.key_layernorm",
    }
    fixed = LlamaShapeImporter.fixed | {"use_cla": False, "use_qk_norm": True, "use_rotary_pos_emb": True}

    def read_config(self, settings: Json, folder: Path) -> HunyuanConfig:
        shape = self.read_shape({"rms_norm_eps": 1e-5} | settings, folder)
        return HunyuanConfig(**shape, rope=_rope(rope_settings(settings), shape["d_head"]))


def _rope(stated: Json, d_head: int) -> Rope:
    """NTK-aware scaling: an `alpha` stretches the base at every length, though its config calls that "dynamic"."""
    rope = read_rope(stated)
    if stated["rope_type"] == "dynamic" and stated.get("alpha") and d_head > 2:
        return Rope(base=rope.base * stated["alpha"] ** (d_head / (d_head - 2)))
    return rope


FAMILY = Family(HunyuanConfig, DECODER_ONLY, HunyuanImporter())
