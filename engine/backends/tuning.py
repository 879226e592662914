"""Choosing how a model runs on its device."""

import copy
from typing import NamedTuple, cast

import torch

from engine.backends.cpu.compiled_causal import CompiledCausal
from engine.backends.cpu.compiled_stack import CompiledStack
from engine.backends.cpu.integer_linear import integer_linears
from engine.backends.cpu.integer_model import OneByOne
from engine.backends.cpu.packed import packed, with_stand_ins
from engine.backends.cuda.graphed import Graphed
from engine.backends.kernels.loading import best_kernels
from engine.models.decoder_only import DecoderOnly
from engine.models.encoder_decoder import EncoderDecoder
from engine.models.protocol import Model, Seq2Seq
from engine.system.errors import SettingError
from engine.system.hardware import has_bfloat16
from engine.system.progress import Progress, quietly
from engine.system.runtime import COMPILED_PRECISIONS


class Tuned(NamedTuple):
    model: Model
    precision: str  # the one it runs in, never "auto"


def tuned(model: Seq2Seq, precision: str = "auto", progress: Progress = quietly) -> Tuned:
    """The form of the float32 `model` to decode with. `model` itself stays as it is."""
    if model.device.type == "cpu":
        return _on_cpu(model, precision, progress)
    precision = _gpu_precision(model, precision)
    if precision != "float32":
        model = copy.deepcopy(model).to(getattr(torch, precision))
    if model.device.type == "cuda" and model.config.graphable:
        return Tuned(Graphed(cast(EncoderDecoder, model)), precision)
    return Tuned(model, precision)


def _on_cpu(model: Seq2Seq, asked: str, progress: Progress) -> Tuned:
    if asked not in COMPILED_PRECISIONS:
        return Tuned(packed(model, asked), asked)
    kernels = best_kernels(progress)
    if kernels is None:
        return Tuned(packed(model, "float32"), "float32")
    precision = COMPILED_PRECISIONS[asked]
    twin = with_stand_ins(model, integer_linears(model, kernels, getattr(torch, precision)))
    if isinstance(twin, DecoderOnly):
        return Tuned(CompiledCausal(twin), precision)
    if CompiledStack.stands_for(twin):
        return Tuned(CompiledStack(cast(EncoderDecoder, twin)), precision)
    return Tuned(OneByOne(twin), precision)


def _gpu_precision(model: Seq2Seq, asked: str) -> str:
    config = model.config
    if asked == "int8":
        raise SettingError("int8 runs on the CPU only. Use --device cpu, or another precision.")
    if asked == "float16" and not config.float16_safe:
        raise SettingError(f"{config.title} overflows in float16. Use bfloat16 or float32.")
    if asked != "auto":
        return asked
    if config.float16_safe:
        return "float16"
    return "bfloat16" if has_bfloat16(model.device) else "float32"
