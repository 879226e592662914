"""The models of gpu-check in CTranslate2 and `transformers`, where these are installed, each in its likely settings."""

import atexit
import ctypes
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import psutil
import sentencepiece
import torch

from engine import export
from engine.models.config import Seq2SeqConfig
from engine.models.families.llama import LlamaConfig
from engine.models.families.t5 import T5Config

BEAM = 4
Decode = Callable[[list[list[int]], int], object]  # searches these sources for exactly this many steps
Translate = Callable[[list[list[str]]], list[list[str]]]  # from pieces to pieces
_LINKED = "BEAMSCOPE_CUBLAS_LINK"


def restart_with_cublas_12() -> None:
    """CTranslate2's wheel asks for that version by name, and runs on the later one that torch has loaded."""
    if sys.platform != "linux" or _LINKED in os.environ:
        return
    try:
        ctypes.CDLL("libcublas.so.12")
    except OSError:
        for library in (each.path for each in psutil.Process().memory_maps() if "/libcublas.so" in each.path):
            folder = tempfile.mkdtemp()
            Path(folder, "libcublas.so.12").symlink_to(library)
            paths = os.pathsep.join(filter(None, [folder, os.environ.get("LD_LIBRARY_PATH")]))
            os.execve(sys.executable, sys.orig_argv, os.environ | {"LD_LIBRARY_PATH": paths, _LINKED: folder})


def of_shape(config: Seq2SeqConfig, device: torch.device) -> dict[str, Decode]:
    if not find_spec("transformers"):
        return {}
    if isinstance(config, LlamaConfig):
        return {"transformers": _llama(config, device)}
    pieces = [f"piece{i}" for i in range(config.vocab_size)]
    pieces[config.end_id], pieces[1], pieces[config.pad_id] = "</s>", "<unk>", "<pad>"
    vocabulary = SimpleNamespace(
        get_vocab=lambda: {piece: i for i, piece in enumerate(pieces)},
        convert_ids_to_tokens=pieces.__getitem__,
        eos_token="</s>",
        unk_token="<unk>",
        pad_token="<pad>",
    )

    def decode(translator: Any, sources: list[list[int]], steps: int) -> object:
        batch = [[pieces[i] for i in source] for source in sources]
        return translator.translate_batch(batch, beam_size=BEAM, min_decoding_length=steps, max_decoding_length=steps)

    folder = _scratch()
    model = _same_shape(config)
    model.config.save_pretrained(folder)
    loaders = {"load_model": lambda *_, **__: model, "load_tokenizer": lambda *_, **__: vocabulary}
    return {name: partial(decode, each) for name, each in _ctranslate2(folder, device, loaders)}


def of_model(name: str, device: torch.device) -> dict[str, Translate]:
    def translate(translator: Any, batch: int, sources: list[list[str]]) -> list[list[str]]:
        limit = max(map(len, sources)) + 50
        options = {"beam_size": BEAM, "length_penalty": 0.6, "max_batch_size": batch, "max_decoding_length": limit}
        return [each.hypotheses[0] for each in translator.translate_batch(sources, **options)]

    batches = (256, 1024, 4096) if device.type == "cuda" else (32,)
    return {
        f"{setting}, batches of {batch}": partial(translate, each, batch)
        for setting, each in _ctranslate2(_exported(name), device, {})
        for batch in batches
    }


def pieces_of(name: str, lines: list[str]) -> list[list[str]]:
    """By SentencePiece itself, as a user of CTranslate2 would."""
    return [[*pieces, "</s>"] for pieces in _sentencepiece(name).encode(lines, out_type=str)]


@cache
def _sentencepiece(name: str) -> Any:
    return sentencepiece.SentencePieceProcessor(str(_exported(name) / "source.spm"))


@cache
def _exported(name: str) -> Path:
    return export(name, _scratch() / "marian")


def _scratch() -> Path:
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder, True)
    return Path(folder)


def _ctranslate2(folder: Path, device: torch.device, loaders: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    if not (find_spec("ctranslate2") and find_spec("transformers") and device.type in ("cpu", "cuda")):
        return
    import ctranslate2

    converter = ctranslate2.converters.TransformersConverter(str(folder))
    vars(converter).update(loaders)
    converted = converter.convert(str(_scratch() / "converted"))
    index = device.index or 0
    offered = ctranslate2.get_supported_compute_types(device.type, index)
    for kind in [each for each in ("float16", "int8_float16") if each in offered] or ["float32"]:
        yield (
            f"CTranslate2 in {kind}",
            ctranslate2.Translator(converted, device.type, device_index=index, compute_type=kind),
        )


def _same_shape(config: Any) -> Any:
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


def _llama(config: LlamaConfig, device: torch.device) -> Decode:
    import transformers

    shape = transformers.LlamaConfig(
        vocab_size=config.vocab_size,
        hidden_size=config.d_model,
        intermediate_size=config.d_ff,
        num_hidden_layers=config.decoder_layers,
        num_attention_heads=config.heads,
        num_key_value_heads=config.key_heads,
        head_dim=config.d_head,
        tie_word_embeddings=True,
        pad_token_id=config.pad_id,
    )
    with device:
        model = transformers.AutoModelForCausalLM.from_config(shape, dtype=torch.bfloat16).eval()

    def generate(sources: list[list[int]], steps: int) -> object:
        ids = torch.tensor(sources, device=device)
        mask = torch.ones_like(ids)
        return model.generate(ids, attention_mask=mask, num_beams=BEAM, min_new_tokens=steps, max_new_tokens=steps)

    return generate
