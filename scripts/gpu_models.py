"""Models of real shapes with random weights, for the checks of a GPU, which so need no network."""

import random
from typing import Any

import torch

from engine.backends.cuda.weights import move_to_card
from engine.models.config import Seq2SeqConfig
from engine.models.families.gemma3 import Gemma3Config
from engine.models.families.gpt2 import Gpt2Config
from engine.models.families.hunyuan import HunyuanConfig
from engine.models.families.llama import LlamaConfig
from engine.models.families.recurrent import RecurrentConfig
from engine.models.families.t5 import T5Config
from engine.models.families.transformer import TransformerConfig
from engine.models.protocol import Seq2Seq
from engine.models.weights import empty_model, new_model, restore_model, weights_of


def _common(vocab: int, width: int, layers: int) -> dict[str, Any]:
    ids = {"pad_id": vocab - 1, "start_id": vocab - 1, "end_id": 0, "banned_ids": (vocab - 1,)}
    return {"vocab_size": vocab, "d_model": width, "decoder_layers": layers, **ids}


def _llama(vocab: int, width: int, layers: int, heads: int, key_heads: int, d_head: int, d_ff: int) -> dict[str, Any]:
    shape = {"heads": heads, "key_heads": key_heads, "d_head": d_head, "d_ff": d_ff, "activation": "swish"}
    return _common(vocab, width, layers) | shape


def configs(small: bool) -> dict[str, Seq2SeqConfig]:
    width, layers, heads = (16, 1, 2) if small else (512, 6, 8)

    def common(vocab: int, layers: int) -> dict[str, Any]:
        return _common(64 if small else vocab, width, layers) | {"encoder_layers": layers}

    blocks: dict[str, Any] = {"heads": heads, "d_ff": 4 * width}
    return {
        "t5-small": T5Config(**common(32_128, layers), **blocks, d_head=width // heads),
        "OPUS-MT": TransformerConfig(**common(58_101, layers), **blocks, activation="swish"),
        "LSTM, Luong": RecurrentConfig(**common(8000, 2), cell="lstm", attention="luong"),
        "GRU, Bahdanau": RecurrentConfig(**common(8000, 1), cell="gru", attention="bahdanau"),
    }


def llama(small: bool) -> LlamaConfig:
    """Of 1.8B weights."""
    return LlamaConfig(**_llama(64, 16, 1, 2, 1, 8, 32) if small else _llama(120_818, 2048, 32, 16, 4, 128, 6144))


_GEMMA = _llama(262_208, 2560, 2, 8, 4, 256, 10_240) | {"activation": "gelu_new", "query_scale": 256**-0.5}
# Two layers of each reach every branch of the kernels. With whether its weights are in int8.
KERNEL_SHAPES: dict[str, tuple[Seq2SeqConfig, bool]] = {
    "t5-small": (configs(False)["t5-small"], False),
    "OPUS-MT": (configs(False)["OPUS-MT"], False),
    "GPT-2": (Gpt2Config(**_common(50_257, 200, 2), heads=5, d_ff=801, activation="gelu"), False),
    "Hunyuan": (HunyuanConfig(**_llama(120_818, 2048, 2, 16, 4, 128, 6144)), True),
    "Gemma 3": (Gemma3Config(**_GEMMA, windows=(1024, None)), False),
}


def random_network(config: Seq2SeqConfig) -> Seq2Seq:
    torch.manual_seed(0)
    network = new_model(config).eval()
    if isinstance(config, T5Config):
        # T5 doesn't scale its attention. Without small weights it is all but one-hot, and magnifies rounding.
        for name, weight in weights_of(network).items():
            if "attention" in name and weight.ndim == 2:
                weight.mul_(config.d_head**-0.25)
    return network


def random_mapped(config: Seq2SeqConfig, device: torch.device) -> Seq2Seq:
    """As a translator holds a file in bfloat16. It is drawn on the device, since a large one takes long elsewhere."""
    torch.manual_seed(0)
    weights = {
        name: torch.empty_like(empty, dtype=torch.bfloat16, device=device).normal_(float(empty.ndim == 1), 0.02)
        for name, empty in empty_model(config).named_parameters()
    }
    return move_to_card(restore_model(config, weights, mapped=True), device)


def sentences(config: Seq2SeqConfig, count: int, shortest: int, longest: int, seed: int = 0) -> list[list[int]]:
    chance = random.Random(seed)
    lengths = [chance.randint(shortest, longest) for _ in range(count)]
    return [[*chance.choices(range(1, config.pad_id), k=length - 1), config.end_id] for length in lengths]
