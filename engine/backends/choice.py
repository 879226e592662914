"""The back-end choice: loaded models, moved to their device and given their fastest form there."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import torch

from engine.backends.base import FastModel, is_standard
from engine.backends.cpu import compiler
from engine.backends.cpu.float_linears import packed, with_linears
from engine.backends.cpu.model import CompiledTransformer, OneByOne
from engine.backends.cpu.quantisation import integer_linears
from engine.backends.cuda.torch_graphs import Graphed
from engine.models.encoder_decoder import EncoderDecoder
from engine.models.ensemble import Ensemble
from engine.models.protocol import Model, Seq2Seq, TextEncoder
from engine.store.capacity import require_fit, this_computer, total_size
from engine.store.folder import LoadedEncoder, LoadedModel, size_of
from engine.system.errors import ModelError, SettingError
from engine.system.hardware import choose_device, cuda_problem, has_bfloat16
from engine.system.progress import Progress, quietly
from engine.system.runtime import COMPILED_PRECISIONS, Runtime
from engine.tokenizers.base import Tokenizer
from engine.tokenizers.encoder_only import EncoderTokenizer


class Accelerated(NamedTuple):
    model: Model
    precision: str  # the one it runs in, never "auto"
    slowdown: str | None = None  # why it has no kernels, though it was to


def accelerate(model: Seq2Seq, precision: str = "auto", progress: Progress = quietly) -> Accelerated:
    """The form of the float32 `model` to decode with. `model` itself stays as it is."""
    if model.device.type == "cpu":
        return _on_cpu(model, precision, progress)
    precision = _gpu_precision(model, precision)
    if precision != "float32":
        model = copy.deepcopy(model).to(getattr(torch, precision))
    if model.device.type == "cuda" and model.config.graphable:
        return Accelerated(Graphed(cast(EncoderDecoder, model)), precision)
    return Accelerated(model, precision)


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


def must_compile(device: torch.device, precision: str) -> bool:
    """Whether `accelerate` would wait for a compiler. `compile_kernels` does that ahead of time, on any thread."""
    return device.type == "cpu" and precision in COMPILED_PRECISIONS and compiler.must_compile()


def compile_kernels(progress: Progress) -> None:
    compiler.best_kernels(progress)


def _gpu_precision(model: Seq2Seq, asked: str) -> str:
    config = model.config
    if asked == "int8":
        raise SettingError("int8 runs on the CPU only. Use `device=cpu`, or another precision.")
    if asked == "float16" and not config.float16_safe:
        raise SettingError(f"{config.title} overflows in float16. Use bfloat16 or float32.")
    if asked != "auto":
        return asked
    if config.float16_safe:
        return "float16"
    return "bfloat16" if has_bfloat16(model.device) else "float32"


@dataclass(frozen=True)
class Decoding:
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
class Encoding:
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


def place(members: Sequence[LoadedModel | LoadedEncoder], runtime: Runtime) -> tuple[torch.device, str | None]:
    """The device that has room for them, and why that isn't the card, if it isn't. Refuses where none has."""
    device = choose_device(runtime.device)
    why_not = cuda_problem() if runtime.device == "auto" else None
    if device.type == "cpu" and runtime.precision == "float32":  # a large model then runs straight from its file
        return device, why_not
    name = members[0].card.name
    fit = require_fit(name, total_size(map(size_of, members)), this_computer(runtime.device), runtime.precision)
    if device.type == "cuda" and runtime.device == "auto" and not fit.on_card:
        return torch.device("cpu"), f"{name} is too large for the GPU, so it runs on the CPU."
    return device, why_not


def make_ready(
    members: Sequence[LoadedModel | LoadedEncoder], device: torch.device, precision: str, progress: Progress = quietly
) -> Decoding | Encoding:
    """Several `members` form an ensemble."""
    first = members[0]
    if len(members) == 1 and isinstance(first, LoadedEncoder):
        return Encoding(first.network.to(device), first.tokenizer)
    for member in members:
        member.card.require_decoder()
    return _decoding(cast(Sequence[LoadedModel], members), device, precision, progress)


def _decoding(members: Sequence[LoadedModel], device: torch.device, precision: str, progress: Progress) -> Decoding:
    first = members[0]
    for other in members[1:]:
        if not first.tokenizer.same_vocabulary(other.tokenizer):
            raise ModelError(
                f"{first.card.name} and {other.card.name} have different vocabularies, so they can't form an ensemble."
            )
    exact = [member.network.to(device) for member in members]
    forms = tuple(accelerate(network, precision, progress) for network in exact)
    return Decoding(_as_one(exact), _as_one([each.model for each in forms]), first.tokenizer, forms[0].precision, forms)


def _as_one(models: Sequence[Model]) -> Model:
    return Ensemble(models) if len(models) > 1 else models[0]
