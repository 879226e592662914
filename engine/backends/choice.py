"""The back-end choice: loaded models, moved to their device and given their fastest form there."""

import logging
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, cast

import torch
from torch import nn

from engine.backends.base import FastModel, PlainLinear, is_standard, with_linears
from engine.backends.cpu import compiler
from engine.backends.cpu.float_linears import packed
from engine.backends.cpu.instruction_sets import KERNELS_VARIABLE, TRITON
from engine.backends.cpu.model import CompiledTransformer, OneByOne
from engine.backends.cpu.quantisation import integer_linears
from engine.backends.cuda.torch_graphs import Graphed, triton_failure
from engine.backends.cuda.weights import in_int8, move_to_card
from engine.models.config import DecoderOnlyConfig, EncoderDecoderConfig, ModelConfig, Seq2SeqConfig
from engine.models.encoder_decoder import EncoderDecoder
from engine.models.ensemble import Ensemble
from engine.models.protocol import Model, Seq2Seq, TextEncoder
from engine.models.weights import weight_in
from engine.store.capacity import require_fit, this_computer, total_size, ways_to_fit
from engine.store.folder import LoadedEncoder, LoadedModel, size_of
from engine.system.errors import BeamscopeError, Cancelled, ModelError, SettingError
from engine.system.hardware import choose_device, cuda_problem
from engine.system.progress import Progress, quietly
from engine.system.runtime import COMPILED_PRECISIONS, Runtime
from engine.tokenizers.base import Tokenizer
from engine.tokenizers.encoder_only import EncoderTokenizer

_TRITON_PRECISIONS = "auto", "float16", "int8"


class Accelerated(NamedTuple):
    model: Model
    precision: str  # the one it runs in, never "auto"
    slowdown: str | None = None  # why it has no kernels, though it was to


def accelerate(
    model: Seq2Seq, precision: str = "auto", progress: Progress = quietly, device: torch.device | None = None
) -> Accelerated:
    """The form of `model` to decode with, which stays as it is. Only int8 can have another `device` than the model."""
    device = device or model.device
    if device.type == "cpu" and not _is_interpreted(device):
        return _on_cpu(model, precision, progress)
    uses_triton = _uses_triton(model, device, precision)
    if precision == "float16" and not model.config.float16_safe and not uses_triton:
        raise SettingError(f"{model.config.title} overflows in float16. Use bfloat16 or float32.")
    if precision == "int8":
        network = in_int8(model, device)
    elif precision == "bfloat16" or (precision == "float16" and not uses_triton):
        network = with_linears(model, _plain_linears(model, getattr(torch, precision)))
    else:
        network = model
    plain = "float32" if network is model else precision
    graphed = Graphed(cast(EncoderDecoder, network)) if device.type == "cuda" and model.config.graphable else network
    if not uses_triton:
        return Accelerated(graphed, plain)
    try:
        from engine.backends.cuda import compiler as triton_compiler
        from engine.backends.cuda.decoder import TritonModel

        triton_compiler.require_no_crash(device)
        triton_compiler.compile_kernels(model.config, device, precision == "int8", progress)
        fast = TritonModel(network, graphed)
        if device.type == "cuda":
            fast.self_test()
    except (BeamscopeError, Cancelled):  # a lost card, or damaged weights, which torch can't serve either
        raise
    except Exception as error:  # Triton may be missing, or fail in any way
        return Accelerated(graphed, plain, triton_failure(error))
    if fast.slowdown:
        return Accelerated(graphed, plain, fast.slowdown)
    return Accelerated(fast, "int8" if precision == "int8" else "float16")


def _is_interpreted(device: torch.device) -> bool:
    """Whether Triton's interpreter is to run the GPU's kernels on the CPU."""
    if device.type != "cpu" or os.environ.get(KERNELS_VARIABLE) != TRITON:
        return False
    if os.environ.get("TRITON_INTERPRET") != "1":
        raise SettingError(f"{KERNELS_VARIABLE}={TRITON} needs an NVIDIA card, or TRITON_INTERPRET=1 on a CPU.")
    return True


def _uses_triton(model: Seq2Seq, device: torch.device, precision: str) -> bool:
    is_nvidia = device.type == "cuda" and torch.version.hip is None
    return (is_nvidia or _is_interpreted(device)) and precision in _TRITON_PRECISIONS and is_standard(model)


def _plain_linears(model: Seq2Seq, dtype: torch.dtype) -> dict[nn.Module, PlainLinear]:
    linears = (each for each in model.modules() if isinstance(each, nn.Linear))
    return {
        each: PlainLinear(weight_in(each, dtype), None if each.bias is None else each.bias.to(dtype))
        for each in linears
    }


def _on_cpu(model: Seq2Seq, asked: str, progress: Progress) -> Accelerated:
    if asked not in COMPILED_PRECISIONS:
        return Accelerated(packed(model, asked), asked)
    kernels = compiler.best_kernels(progress)
    if kernels is None:
        return Accelerated(packed(model, "float32"), "float32", compiler.failure())
    precision = COMPILED_PRECISIONS[asked]
    quantised = with_linears(model, integer_linears(model, kernels, getattr(torch, precision)))
    if is_standard(model):
        return Accelerated(CompiledTransformer(cast(EncoderDecoder, quantised)), precision)
    return Accelerated(OneByOne(quantised), precision)


def compilation(
    device: torch.device, precision: str, configs: Iterable[ModelConfig]
) -> Callable[[Progress], None] | None:
    """What `accelerate` would wait for a compiler to do. It can be done ahead, on any thread, while float32 stands in.

    A model in int8 may not fit a card in any other form, so there it waits.
    """
    if device.type == "cpu":
        waits = precision in COMPILED_PRECISIONS and not _is_interpreted(device) and compiler.must_compile()
        return _compile_for_cpu if waits else None
    if device.type != "cuda" or precision not in ("auto", "float16"):
        return None
    with suppress(Exception):  # `accelerate` will meet it again, and say so
        from engine.backends.cuda import compiler as triton_compiler

        config, *others = configs
        is_served = not others and isinstance(config, EncoderDecoderConfig | DecoderOnlyConfig)
        if is_served and triton_compiler.must_compile(cast(Seq2SeqConfig, config), device, False):
            return partial(triton_compiler.compile_kernels, cast(Seq2SeqConfig, config), device, False)
    return None


def _compile_for_cpu(progress: Progress) -> None:
    compiler.best_kernels(progress)


@dataclass(frozen=True)
class InferenceModel:
    """A model that translates, or an ensemble of several."""

    exact: Model  # in float32, for inspection
    fast: Model  # for search
    tokenizer: Tokenizer
    precision: str  # of `fast`
    members: tuple[Accelerated, ...]

    @property
    def slowdown(self) -> str | None:
        """Why decoding is slower than the device allows, if it is."""
        later = (member.model.slowdown for member in self.members if isinstance(member.model, FastModel))
        return next(filter(None, later), self.members[0].slowdown)


@dataclass(frozen=True)
class InferenceEncoder:
    """A model that only reads. It has no faster form."""

    exact: TextEncoder
    tokenizer: EncoderTokenizer
    precision: str = "float32"
    slowdown: None = None

    @property
    def mask(self) -> str:
        """Its mask token. Empty if it can't fill one."""
        mask_id = self.tokenizer.mask_id
        return self.tokenizer.pieces[mask_id] if mask_id is not None and self.exact.config.fills_masks else ""

    @property
    def fast(self) -> TextEncoder:
        return self.exact


def device_for(members: Sequence[LoadedModel | LoadedEncoder], runtime: Runtime) -> tuple[torch.device, str | None]:
    """The device that has room for them, and why that isn't the card, if it isn't. Refuses where none has."""
    device = choose_device(runtime.device)
    why_not = cuda_problem() if runtime.device == "auto" else None
    if device.type == "cpu" and runtime.precision == "float32":  # a large model then runs straight from its file
        return device, why_not
    name = members[0].card.name
    size, computer = total_size(map(size_of, members)), this_computer(runtime.device)
    fit = require_fit(name, size, computer, runtime.precision)
    if device.type == "cuda" and runtime.device == "auto" and not fit.on_card:
        cure = " In the precision int8 it would fit." * any(each.on_card for each in ways_to_fit(size, computer))
        why_not = f"{name} is too large for the GPU, so it runs on the CPU.{cure}"
        logging.getLogger(__name__).warning("%s", why_not)
        return torch.device("cpu"), why_not
    return device, why_not


def for_inference(
    members: Sequence[LoadedModel | LoadedEncoder], device: torch.device, precision: str, progress: Progress = quietly
) -> InferenceModel | InferenceEncoder:
    """Several `members` form an ensemble."""
    first = members[0]
    if len(members) == 1 and isinstance(first, LoadedEncoder):
        return InferenceEncoder(first.network.to(device), first.tokenizer)
    for member in members:
        member.card.require_decoder()
    return _inference_model(cast(Sequence[LoadedModel], members), device, precision, progress)


def _inference_model(
    members: Sequence[LoadedModel], device: torch.device, precision: str, progress: Progress
) -> InferenceModel:
    first = members[0]
    for other in members[1:]:
        if not first.tokenizer.same_vocabulary(other.tokenizer):
            raise ModelError(
                f"{first.card.name} and {other.card.name} have different vocabularies, so they can't form an ensemble."
            )
    exact = [member.network for member in members]
    if device.type != "cpu" and precision != "int8":  # in int8, inspection runs on the host
        exact = [move_to_card(network, device) for network in exact]
    if len(members) > 1 and device.type == "cuda" and precision == "auto":
        precision = "float32"  # an ensemble takes the reference search, which has no use for Triton's kernels
    forms = tuple(accelerate(network, precision, progress, device) for network in exact)
    return InferenceModel(
        _as_one(exact), _as_one([each.model for each in forms]), first.tokenizer, forms[0].precision, forms
    )


def _as_one(models: Sequence[Model]) -> Model:
    return Ensemble(models) if len(models) > 1 else models[0]
