"""All that search, inspection and training know of a model."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from engine.models.config import EncoderConfig, Head, Kind, ModelConfig, Seq2SeqConfig
from engine.models.tap import HeadAblation, Tap


class State(Protocol):
    """A request's decoding state, opaque to search."""

    def select(self, beams: Tensor, sentences: Tensor | None = None) -> None:
        """Keep `sentences` [kept] (all if None), then let each beam go on from `beams` [kept, beam]."""


class Model(Protocol):
    @property
    def config(self) -> Seq2SeqConfig: ...

    @property
    def device(self) -> torch.device: ...

    @property
    def source_pad_id(self) -> int: ...

    def start(self, source: Tensor, beams: int, steps: int, off: Iterable[Head] = ()) -> State:
        """Encode the padded `source` [batch, source], with room for `steps` steps."""

    def step(self, tokens: Tensor, state: Any) -> Tensor:
        """The next token's log-probabilities [batch, beam, vocab], after `tokens` [batch, beam].

        `state` is what this model's own `start` returned. Its next step may overwrite the result.
        """

    def feed(self, tokens: Tensor, state: Any, beams: int) -> Tensor:
        """The log-probabilities [batch, step, vocab] after each of a new state's first `tokens` [batch, step].

        All its `beams` go on from them. A model with no quicker way returns `feed_by_steps`.
        """

    def forward(self, source: Tensor, target: Tensor, tap: Tap | None = None) -> Tensor:
        """Teacher-forced logits [batch, target, vocab]. Row t predicts `target[:, t]`."""


def feed_by_steps(model: Model, tokens: Tensor, state: Any, beams: int) -> Tensor:
    columns = tokens.split(1, 1)
    return torch.stack([model.step(column.repeat(1, beams), state)[:, 0].clone() for column in columns], 1)


class NormFold(NamedTuple):
    """A norm, and all the layers that read it."""

    norm: nn.Module
    readers: list[nn.Linear]


class AttentionBlock(NamedTuple):
    """Where tokens mix: `out` projects the heads' outputs, which are then added to the stream."""

    kinds: tuple[Kind, ...]  # several, if they share one softmax; the tap gets the stream under the first
    layer: int
    out: nn.Linear
    norm_after: nn.Module | None  # the layer norm of that sum, in a post-norm model
    output_norm: nn.Module | None = None  # the RMS norm of what `out` gives, in a model with sandwich norms


class Network(nn.Module):
    """The base of every family's model. Its constructor takes the config alone."""

    config: ModelConfig
    embedding: nn.Embedding

    @property
    def device(self) -> torch.device:
        return self.embedding.weight.device


class TextEncoder(Network):
    """A model that only reads. It can be inspected, but it doesn't translate."""

    config: EncoderConfig

    def forward(self, tokens: Tensor, segments: Tensor, tap: Tap | None = None) -> Tensor:
        """The last layer's states [batch, token, d_model]."""
        raise NotImplementedError

    def predict(self, states: Tensor) -> Tensor:
        """The logits [..., vocab] of the token behind each of `states` [..., d_model], if its config `fills_masks`."""
        raise NotImplementedError


class Seq2Seq(Network):
    """A trainable translation model: features, then one output projection."""

    config: Seq2SeqConfig
    output: nn.Linear
    # Whether a tap may widen a batch of one in mid-pass, so that what comes before is computed once.
    broadcasts = False

    @property
    def source_pad_id(self) -> int:
        return self.config.pad_id

    def start(self, source: Tensor, beams: int, steps: int, off: Iterable[Head] = ()) -> State:
        return self.start_tapped(source, beams, steps, HeadAblation(self.config, self.device, off) if off else None)

    def start_tapped(self, source: Tensor, beams: int, steps: int, tap: Tap | None) -> State:
        """`start`, with `tap` on the source's pass and on every step. A step's tokens are its beams."""
        raise NotImplementedError

    def advance(self, tokens: Tensor, state: Any) -> Tensor:
        """One step's features [batch, beam, d_model]."""
        raise NotImplementedError

    def features(self, source: Tensor, inputs: Tensor, tap: Tap | None = None) -> Tensor:
        """All steps' features [batch, target, d_model], given the decoder's `inputs` [batch, target]."""
        raise NotImplementedError

    def norm_folds(self) -> list[NormFold]:
        """For integer products: the norms whose weights should move into the layers that read them."""
        return []

    def attention_blocks(self) -> list[AttentionBlock]:
        """If tokens mix nowhere else: all of them. One that reads the source follows those that made what it reads."""
        return []

    def decoder_inputs(self, target: Tensor) -> Tensor:
        return nn.functional.pad(target[:, :-1], (1, 0), value=self.config.start_id)

    def step(self, tokens: Tensor, state: Any) -> Tensor:
        return self.log_probs(self.advance(tokens, state))

    def feed(self, tokens: Tensor, state: Any, beams: int) -> Tensor:
        return feed_by_steps(self, tokens, state, beams)

    def log_probs(self, features: Tensor) -> Tensor:
        logits = self.output(features).float()
        return torch.log_softmax(logits, -1, out=logits)  # in place: this is a step's largest tensor

    def forward(self, source: Tensor, target: Tensor, tap: Tap | None = None) -> Tensor:
        return self.output(self.features(source, self.decoder_inputs(target), tap))


def pad_batch(rows: Iterable[Iterable[int]], pad_id: int, device: torch.device | None = None) -> Tensor:
    lists = [list(row) for row in rows]
    width = max(map(len, lists))
    return torch.as_tensor(np.array([row + [pad_id] * (width - len(row)) for row in lists], np.int64), device=device)
