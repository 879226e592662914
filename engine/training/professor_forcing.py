"""Professor Forcing (Lamb et al., 2016).

A discriminator learns to tell the decoder's states when it is fed the right words from its states when it runs on
its own samples. The model learns, beside its usual loss, to make the second kind pass for the first.
"""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence

from engine.models.layers import CPU_NOISE
from engine.models.protocol import Seq2Seq

_WIDTH = 64
# The paper's limits on the discriminator's accuracy, judged here for each pass.
_WORTH_FOOLING = 0.75
_GOOD_ENOUGH = 0.99


class Discriminator(nn.Module):
    def __init__(self, d_model: int) -> None:
        super().__init__()
        self.reader = nn.GRU(d_model, _WIDTH, batch_first=True, bidirectional=True)
        self.judge = nn.Sequential(nn.Linear(2 * _WIDTH, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, 1))

    def forward(self, states: Tensor, lengths: Tensor) -> Tensor:
        """The logit [batch] that `states` [batch, step, d_model] were teacher-forced. `lengths` are on the CPU."""
        _, final = self.reader(pack_padded_sequence(states, lengths, batch_first=True, enforce_sorted=False))
        return self.judge(final.transpose(0, 1).flatten(1)).squeeze(1)


class ProfessorForcing(nn.Module):
    """`weight` is that of fooling the discriminator, against a sentence's own loss."""

    def __init__(self, d_model: int, weight: float) -> None:
        super().__init__()
        self.discriminator = Discriminator(d_model)
        self._weight = weight
        self._verdicts: list[Tensor] = []  # whether each was right; passes add to it side by side

    def forward(self, forced: Tensor, free: Tensor, lengths: Tensor) -> Tensor:
        """Zero, but with the gradients of both players' losses, so that the run's loss stays comparable.

        `forced` and `free` are the states [batch, step, d_model] of the two modes.
        """
        # Cut off from the model, which must not help the discriminator.
        seen = torch.cat([forced, free]).detach().float().requires_grad_()
        with torch.autocast(seen.device.type, enabled=False):
            of_forced, of_free = self.discriminator(seen, lengths.repeat(2)).chunk(2)
        verdicts = torch.cat([of_forced > 0, of_free <= 0])
        self._verdicts.append(verdicts)
        accuracy = verdicts.float().mean()

        telling = nn.functional.softplus(-of_forced).sum() + nn.functional.softplus(of_free).sum()
        fooling = nn.functional.softplus(-of_free).sum()
        # This gradient goes to the states alone, or the discriminator would learn to be fooled.
        slope = torch.autograd.grad(fooling, seen, retain_graph=True)[0][len(forced) :]
        loss = (accuracy <= _GOOD_ENOUGH) * telling + (accuracy > _WORTH_FOOLING) * self._weight * (slope * free).sum()
        return loss - loss.detach()

    def take_accuracy(self) -> Tensor:
        """The share of its verdicts that were right, since this was last asked."""
        verdicts = torch.cat(self._verdicts)
        self._verdicts.clear()
        return verdicts.float().mean()


def run_freely(model: Seq2Seq, source: Tensor, steps: int) -> Tensor:
    """The states [batch, step, d_model] of a decoder that is fed samples of its own predictions."""
    state = model.start(source, 1, steps)
    tokens = torch.full((len(source), 1), model.config.start_id, device=source.device)
    generator = CPU_NOISE.get() if source.is_cpu else None
    states = []
    for _ in range(steps):
        states.append(model.advance(tokens, state))
        totals = model.output(states[-1].squeeze(1)).detach().float().softmax(1).cumsum(1)  # [batch, vocab]
        # One random number a sentence; `multinomial` would draw one for each token of the vocabulary.
        draws = torch.rand(len(source), 1, generator=generator, device=source.device) * totals[:, -1:]
        tokens = torch.searchsorted(totals, draws)
    return torch.cat(states, 1)
