"""Label-smoothed cross-entropy, computed together with the output projection.

The logits are by far a step's largest tensor. Here they exist a chunk at a time, for real
tokens only, and each chunk becomes its gradient while it is still in the cache.
"""

from typing import Any

import torch
from torch import Tensor, nn

from engine.models.layers import CPU_NOISE
from engine.models.protocol import Seq2Seq
from engine.training.professor_forcing import ProfessorForcing, run_freely
from engine.training.shortlist import Shortlist, Shortlister

_CPU_CHUNK_LOGITS = 2_000_000
_GPU_CHUNK_LOGITS = 200_000_000


class _SmoothedLoss(torch.autograd.Function):
    """The forward pass works out the gradients too, named `to_…`. The backward pass only scales them."""

    @staticmethod
    def forward(
        context: Any,
        features: Tensor,  # [token, d_model]
        weight: Tensor,  # [vocab, d_model]
        bias: Tensor | None,  # [vocab]
        gold: Tensor,  # [token]
        smoothing: float,
        shares: Tensor,  # [vocab]: how `smoothing` is spread; they add up to 1
        frozen: Tensor,  # [vocab]: true for the rows of `weight` that get no gradient
    ) -> Tensor:
        vocab = len(weight)
        spread = smoothing * shares
        loss = features.new_zeros((), dtype=torch.float32)
        to_features = torch.empty_like(features)
        to_weight = torch.zeros_like(weight)
        to_bias = None if bias is None else torch.zeros_like(bias)
        rows = max(256, (_CPU_CHUNK_LOGITS if features.is_cpu else _GPU_CHUNK_LOGITS) // vocab)
        for x, y, to_x in zip(features.split(rows), gold[:, None].split(rows), to_features.split(rows), strict=True):
            logits = nn.functional.linear(x, weight, bias).float()  # [token, vocab]
            log_probs = torch.log_softmax(logits, 1, out=logits)
            loss -= (1 - smoothing) * log_probs.gather(1, y).sum() + (log_probs.sum(0) * spread).sum()
            # The gradient is the prediction less the target, (1 - smoothing) × one-hot + spread.
            slope = log_probs.exp_().sub_(spread)
            slope.scatter_add_(1, y, slope.new_full(y.shape, smoothing - 1))
            to_x.copy_(slope @ weight)
            to_weight += slope.T @ x
            if to_bias is not None:
                to_bias += slope.sum(0)
        to_weight.masked_fill_(frozen[:, None], 0)
        context.save_for_backward(to_features, to_weight, to_bias)
        return loss

    @staticmethod
    def backward(context: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        gradients = [None if slope is None else slope * scale for slope in context.saved_tensors]
        return *gradients, None, None, None, None  # the other arguments have none


def smoothed_loss(
    features: Tensor, output: nn.Linear, gold: Tensor, smoothing: float, pad_id: int, shortlist: Shortlist | None = None
) -> Tensor:
    """The summed loss of predicting `gold` [token] from `features` [token, d_model]. A shortlist estimates it."""
    weight: Tensor = output.weight
    bias: Tensor | None = output.bias
    if shortlist is None:
        ids = torch.arange(len(weight), device=weight.device)
        stands_for = torch.ones(len(weight), device=weight.device)
    else:
        ids = shortlist.ids
        stands_for = 1 / shortlist.chances
        weight = weight.index_select(0, ids)
        bias = stands_for.log() + (0 if bias is None else bias.index_select(0, ids))
        gold = torch.searchsorted(ids, gold)
    is_pad = ids == pad_id  # the decoder starts from this row, which must stay zero
    shares = stands_for / stands_for.sum()
    loss = _SmoothedLoss.apply(features, weight, bias, gold, smoothing, shares, is_pad)
    # A token that stands for several holds the probability of them all, but the smoothed loss asks for each one's.
    return loss + smoothing * len(gold) * (shares * stands_for.log()).sum()


class Objective(nn.Module):
    """A batch's summed loss, as one module for DistributedDataParallel to wrap."""

    def __init__(self, model: Seq2Seq, smoothing: float, professor: ProfessorForcing | None = None) -> None:
        super().__init__()
        self.model = model
        self.professor = professor
        self.smoothing = smoothing

    def forward(
        self, source: Tensor, target: Tensor, teacher_forcing: float = 1.0, shortlister: Shortlister | None = None
    ) -> Tensor:
        """The batch comes on the CPU, where its real tokens are found without waiting for the device."""
        model = self.model
        pad_id = model.config.pad_id
        real = (target.flatten() != pad_id).nonzero().squeeze(1)
        lengths = (target != pad_id).sum(1)
        shortlist = None
        if shortlister is not None:
            shortlist = Shortlist(*(_send_ahead(each, model.device) for each in shortlister.draw(target)))
        source, target, real = (_send_ahead(each, model.device) for each in (source, target, real))
        inputs = model.decoder_inputs(target)
        if teacher_forcing < 1:
            inputs = mix_in_guesses(model, source, inputs, teacher_forcing)
        states = model.features(source, inputs)
        features = states.flatten(0, 1).index_select(0, real)
        loss = smoothed_loss(features, model.output, target.flatten()[real], self.smoothing, pad_id, shortlist)
        if self.professor is None:
            return loss
        return loss + self.professor(states, run_freely(model, source, target.shape[1]), lengths)


def _send_ahead(batch: Tensor, device: torch.device) -> Tensor:
    """From pinned memory the copy is only queued, so the next batches are fetched while the GPU works on this one."""
    return batch.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else batch.to(device)


@torch.no_grad()
def mix_in_guesses(model: Seq2Seq, source: Tensor, inputs: Tensor, teacher_forcing: float) -> Tensor:
    """`inputs` [batch, target], each kept with chance `teacher_forcing`, or else the model's own last guess."""
    inputs = inputs.clone()
    forced = (torch.rand(inputs.shape, generator=CPU_NOISE.get()) < teacher_forcing).to(inputs.device)
    state = model.start(source, 1, inputs.shape[1])
    for t in range(1, inputs.shape[1]):
        guesses = model.step(inputs[:, t - 1 : t], state).argmax(2).squeeze(1)
        inputs[:, t] = torch.where(forced[:, t], inputs[:, t], guesses)
    torch.clear_autocast_cache()  # or training would reuse the 16-bit weights cast here, which have no gradient
    return inputs
