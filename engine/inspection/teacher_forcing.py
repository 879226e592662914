"""Teacher forcing: a pass over a given target, its tokens' log-probabilities, and the tap that records activations."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import torch
from torch import Tensor

from engine.models.protocol import Model, TextEncoder, pad_batch
from engine.models.tap import CROSS_WEIGHTS, Site, Tap
from engine.system.progress import OnStep
from engine.text.tokens import Tokens


def token_log_probs(logits: Tensor, tokens: Tensor) -> Tensor:
    """[..., position]: log P of each of `tokens` [..., position] under `logits` [..., position, vocab]."""
    return logits.float().log_softmax(-1).gather(-1, tokens.expand(logits.shape[:-1]).unsqueeze(-1)).squeeze(-1)


@torch.inference_mode()
def score_targets(model: Model, sources: Iterable[Sequence[int]], targets: Sequence[Sequence[int]]) -> list[float]:
    """Forced decoding: log P of each target after its source, in one batch."""
    target = pad_batch(targets, model.config.pad_id, model.device)
    found = token_log_probs(model.forward(pad_batch(sources, model.source_pad_id, model.device), target), target)
    return [own[: len(ids)].sum().item() for own, ids in zip(found, targets, strict=True)]


@dataclass(frozen=True, eq=False)
class PairPass:
    """A translation model reads `source`, and is made to write `target`."""

    name: str  # the model's
    model: Model
    source: Tokens
    target: Tokens
    pieces: Sequence[str]  # the target vocabulary, by id

    def run(self, tap: Tap) -> Tensor:
        """The logits [1, target, vocab]."""
        source, target = (torch.tensor([side.ids], device=self.model.device) for side in (self.source, self.target))
        return self.model.forward(source, target, tap)


@dataclass(frozen=True, eq=False)
class TextPass:
    """An encoder alone reads `source`."""

    name: str  # the model's
    model: TextEncoder
    source: Tokens
    segments: Sequence[int]  # which sentence each token belongs to
    pieces: Sequence[str]  # the vocabulary, by id
    mask_id: int | None

    def run(self, tap: Tap) -> Tensor:
        """The last layer's states [1, token, d_model]."""
        tokens = torch.tensor([self.source.ids], device=self.model.device)
        segments = torch.tensor([self.segments], device=self.model.device)
        return self.model.forward(tokens, segments, tap)


Pass = PairPass | TextPass


class Recorder(Tap):
    """Keeps the tensors of `sites`, in `layers` or else in every layer."""

    def __init__(self, sites: Iterable[Site], layers: Collection[int] | None = None) -> None:
        self._sites = frozenset(sites)
        self._layers = layers
        self._visits: dict[Site, dict[int, list[Tensor]]] = defaultdict(lambda: defaultdict(list))

    def wants(self, site: Site, layer: int) -> bool:
        return site in self._sites and (self._layers is None or layer in self._layers)

    def __call__(self, site: Site, layer: int, x: Tensor) -> Tensor:
        self._visits[site][layer].append(x)
        return x

    def recorded(self, site: Site) -> list[Tensor]:
        """One tensor for each layer that was kept, the lowest first."""
        return [_joined(site, visits) for visits in self._visits[site].values()]


def _joined(site: Site, visits: list[Tensor]) -> Tensor:
    """Bahdanau's attention is visited once for each query, always with the same keys and values."""
    if len(visits) == 1 or site.part in ("keys", "values"):
        return visits[0]
    return torch.cat(visits, -2)


class _Enough(Exception):
    """Ends a pass that has nothing more to show."""


class _CrossRecorder(Recorder):
    only_watches = True

    def __init__(self, layers: Collection[int], rows: int, on_layer: OnStep | None) -> None:
        super().__init__([CROSS_WEIGHTS], layers)
        self._rows_to_come = rows * len(set(layers))
        self._on_layer = on_layer

    def __call__(self, site: Site, layer: int, x: Tensor) -> Tensor:
        super().__call__(site, layer, x)
        self._rows_to_come -= x.shape[2]
        if self._rows_to_come == 0:
            raise _Enough
        if self._on_layer is not None:
            self._on_layer()
        return x


def cross_weights(
    model: Model, source: Tensor, target: Tensor, layers: Collection[int], on_layer: OnStep | None = None
) -> list[Tensor]:
    """[batch, head, target, source] for each of `layers`, the lowest first. The pass ends at the last of them."""
    recorder = _CrossRecorder(layers, target.shape[1], on_layer)
    with suppress(_Enough):
        model.forward(source, target, recorder)
    return recorder.recorded(CROSS_WEIGHTS)
