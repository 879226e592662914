"""Loaded models, moved to their device and made ready for use."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import torch

from engine.backends.cuda.graphed import Graphed
from engine.backends.kernels.loading import failure
from engine.backends.tuning import tuned
from engine.models.ensemble import Ensemble
from engine.models.protocol import Model, TextEncoder
from engine.store.folder import LoadedEncoder, LoadedModel
from engine.system.errors import ModelError
from engine.system.progress import Progress, quietly
from engine.system.runtime import COMPILED_PRECISIONS
from engine.tokenizers.base import Tokenizer
from engine.tokenizers.encoder_only import EncoderTokenizer


@dataclass(frozen=True)
class Decoding:
    """A model that translates, or an ensemble of several."""

    exact: Model  # in float32, for inspection
    fast: Model  # tuned, for search
    tokenizer: Tokenizer
    precision: str  # of `fast`
    graphed: tuple[Graphed, ...]  # those members of `fast` that use CUDA graphs
    without_kernels: str | None = None  # why `fast` isn't compiled, though it was to be

    @property
    def slowdown(self) -> str | None:
        """Why decoding is slower than the device allows, if it is."""
        return next((member.failure for member in self.graphed if member.failure), self.without_kernels)


@dataclass(frozen=True)
class Encoding:
    """A model that only reads. It has no tuned form."""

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
    tunings = [tuned(network, precision, progress) for network in exact]
    fast = [tuning.model for tuning in tunings]
    graphed = tuple(model for model in fast if isinstance(model, Graphed))
    without_kernels = failure() if device.type == "cpu" and precision in COMPILED_PRECISIONS else None
    return Decoding(_as_one(exact), _as_one(fast), first.tokenizer, tunings[0].precision, graphed, without_kernels)


def _as_one(models: Sequence[Model]) -> Model:
    return Ensemble(models) if len(models) > 1 else models[0]
