"""The models of gpu-check in `transformers` and CTranslate2, where these are installed, to time beside ours."""

import tempfile
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch

from engine.models.config import Seq2SeqConfig
from engine.models.families.t5 import T5Config
from engine.models.families.transformer import TransformerConfig

BEAM = 4
Decode = Callable[[list[list[int]], int], object]  # searches these sources for exactly this many steps


def peers(config: Seq2SeqConfig, device: torch.device, precision: str) -> dict[str, Decode]:
    if not isinstance(config, T5Config | TransformerConfig) or not find_spec("transformers"):
        return {}
    model = _same_shape(config)
    found = {}
    if find_spec("ctranslate2") and device.type in ("cpu", "cuda"):
        found["CTranslate2"] = _converted(model, config, device, precision)
    model.to(device, torch.float32 if precision.startswith("int") else getattr(torch, precision))

    def generate(sources: list[list[int]], steps: int) -> object:
        ids = torch.tensor(sources, device=device)
        mask = torch.ones_like(ids)
        return model.generate(ids, attention_mask=mask, num_beams=BEAM, min_new_tokens=steps, max_new_tokens=steps)

    return {"transformers": generate} | found


def _same_shape(config: T5Config | TransformerConfig) -> Any:
    import transformers

    shape: dict[str, Any] = {"vocab_size": config.vocab_size, "d_model": config.d_model, "eos_token_id": config.end_id}
    shape |= {"pad_token_id": config.pad_id, "decoder_start_token_id": config.start_id}
    if isinstance(config, T5Config):
        shape |= {"num_layers": config.encoder_layers, "num_heads": config.heads}
        shape |= {"d_kv": config.d_head, "d_ff": config.d_ff}
        return transformers.T5ForConditionalGeneration(transformers.T5Config(**shape)).eval()
    for side in ("encoder", "decoder"):
        shape |= {f"{side}_layers": config.encoder_layers, f"{side}_attention_heads": config.heads}
        shape[f"{side}_ffn_dim"] = config.d_ff
    return transformers.MarianMTModel(transformers.MarianConfig(**shape, activation_function="swish")).eval()


def _converted(model: Any, config: Seq2SeqConfig, device: torch.device, precision: str) -> Decode:
    import ctranslate2

    pieces = [f"piece{i}" for i in range(config.vocab_size)]
    pieces[config.end_id] = "</s>"
    pieces[1] = "<unk>"
    pieces[config.pad_id] = "<pad>"
    tokenizer = SimpleNamespace(
        get_vocab=lambda: {piece: i for i, piece in enumerate(pieces)},
        convert_ids_to_tokens=pieces.__getitem__,
        eos_token="</s>",
        unk_token="<unk>",
        pad_token="<pad>",
    )
    with tempfile.TemporaryDirectory() as folder:
        model.config.save_pretrained(folder)
        converter = ctranslate2.converters.TransformersConverter(folder)
        converter.load_model = lambda *_, **__: model
        converter.load_tokenizer = lambda *_, **__: tokenizer
        converted = converter.convert(str(Path(folder, "converted")))
        index = device.index or 0
        offered = precision in ctranslate2.get_supported_compute_types(device.type, index)
        translator = ctranslate2.Translator(
            converted, device.type, device_index=index, compute_type=precision if offered else "auto"
        )

    def translate(sources: list[list[int]], steps: int) -> object:
        batch = [[pieces[i] for i in source] for source in sources]
        return translator.translate_batch(batch, beam_size=BEAM, min_decoding_length=steps, max_decoding_length=steps)

    return translate
