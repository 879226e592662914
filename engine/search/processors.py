"""Logits processors: a minimum length, n-gram blocking, the repetition penalty, and sampling.

Unlike a `Constraint`, they know what each beam has written. Each sentence has its own clock, no shape depends on a
value, and nothing waits for the device, so the reference search and a CUDA graph run this same code.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from engine.models.config import Seq2SeqConfig
from engine.search.inputs import Input
from engine.search.options import SearchOptions
from engine.search.ranking import top_k

_WHOLE = 2**40  # probabilities are summed as whole numbers, which is exact in any order


class Past(NamedTuple):
    """What the processors know of a batch."""

    written: Tensor  # [sentence, beam, step], of which each sentence's first `counts` are real
    counts: Tensor  # [sentence, 1, 1]
    prefix_lengths: Tensor  # [sentence, 1, 1]. A person's prefix is left alone, and may repeat itself
    context: Tensor  # [sentence, 1, token]: the prompt or the start token, filled up with its first token
    draws: Tensor  # [sentence, 1, step], in (0, 1]

    @classmethod
    def of(
        cls, sentences: Sequence[Input], options: SearchOptions, config: Seq2SeqConfig, width: int, steps: int
    ) -> Self:
        """Before the first step, on the CPU. `width` is room for the longest source."""
        count = len(sentences)
        context = np.full((count, 1, width if config.decoder_only else 1), config.start_id)
        draws = np.ones((count, 1, steps), np.float32)
        for row, each in enumerate(sentences):
            if config.decoder_only:
                context[row] = each.source[0]
                context[row, 0, : len(each.source)] = each.source
            if options.sample:  # by the sentence itself, and not by its place in a batch
                draws[row] -= np.random.default_rng([options.seed, each.sample, *each.source]).random(steps, np.float32)
        prefix_lengths = torch.tensor([len(each.prefix) for each in sentences]).view(-1, 1, 1)
        written = torch.zeros(count, options.beam, 0, dtype=torch.long)
        return cls(written, torch.zeros_like(prefix_lengths), prefix_lengths, *map(torch.from_numpy, (context, draws)))

    def followed_by(self, tokens: Tensor, parents: Tensor, kept: Tensor | None = None) -> Self:
        """As `State.select`, with the `tokens` [kept, beam, step] that the beams went on with."""
        past = self if kept is None else type(self)(*(each[kept] for each in self))
        written = torch.cat([past.written.take_along_dim(parents[:, :, None], 1), tokens], 2)
        return past._replace(written=written, counts=past.counts + tokens.shape[2])


class LogitsProcessor:
    """Each method changes `log_probs` [sentence, beam, vocab] in place."""

    def __init__(self, options: SearchOptions, config: Seq2SeqConfig, device: torch.device) -> None:
        self._options = options
        self._end_ids = torch.tensor(options.end_ids(config), device=device)
        # As in `transformers`, one hypothesis has its logits penalised, and a beam its log-probabilities.
        self.picks = options.sample or (options.beam == 1 and options.repetition_penalty != 1)
        self.needs_logits = self.picks and options.repetition_penalty != 1

    @staticmethod
    def is_needed(options: SearchOptions) -> bool:
        rules = options.rules
        return bool(rules.min_length or rules.no_repeat or options.sample or options.repetition_penalty != 1)

    def restrict(self, log_probs: Tensor, past: Past) -> None:
        """The minimum length, n-gram blocking (Paulus et al., 2018), and a beam's repetition penalty."""
        rules = self._options.rules
        written, counts = past.written, past.counts
        is_free = counts >= past.prefix_lengths
        if rules.min_length:
            ends = self._end_ids.expand(*log_probs.shape[:2], -1)
            _ban(log_probs, ends, (counts + 1 < rules.min_length).expand_as(ends))
        if 0 < (size := rules.no_repeat) <= written.shape[2]:
            places = torch.arange(written.shape[2], device=written.device)
            phrases = written.unfold(2, size, 1)  # [sentence, beam, place, size]
            last = (counts - (size - 1) + places[: size - 1]).clamp(min=0).expand(-1, written.shape[1], -1)
            is_begun = (phrases[..., :-1] == written.gather(2, last).unsqueeze(2)).all(3)
            _ban(log_probs, phrases[..., -1], is_begun & (places[size - 1 :] < counts) & is_free)
        if self._options.repetition_penalty != 1 and not self.picks:
            self._penalise(log_probs, past)

    def pick(self, log_probs: Tensor, past: Past, log_totals: Tensor | None) -> None:
        """Ancestral sampling with a temperature, top-k (Fan et al., 2018) and top-p (Holtzman et al., 2020).

        Only the token that is drawn stays possible, and it keeps the model's own log-probability. Adding `log_totals`
        [sentence, beam, 1] gives the logits, where a model has any.
        """
        options = self._options
        scores = log_probs
        if self.needs_logits:
            scores = log_probs.clone() if log_totals is None else log_probs + log_totals
            self._penalise(scores, past)
        vocab = scores.shape[2]
        kept = min(options.top_k or vocab, vocab) if options.sample and options.temperature else 1
        tokens = None
        if kept < vocab or options.top_p < 1:
            scores, tokens = top_k(scores, kept)
        shares = ((scores - scores.amax(2, keepdim=True)) / (options.temperature or 1)).exp_()
        shares = shares.nan_to_num_(0).mul_(_WHOLE).long()
        sums = shares.cumsum(2)
        if options.top_p < 1:
            sums = (shares * (sums - shares < sums[..., -1:] * options.top_p)).cumsum(2)
        draws = past.draws.gather(2, past.counts.clamp(max=past.draws.shape[2] - 1))
        drawn = (sums[..., -1:] * draws).ceil().long().minimum(sums[..., -1:])
        picked = (sums < drawn).sum(2, keepdim=True).clamp_(max=kept - 1)
        picked = picked if tokens is None else tokens.gather(2, picked)
        own = log_probs.gather(2, picked)
        log_probs.masked_fill_(past.counts >= past.prefix_lengths, -torch.inf).scatter_(2, picked, own)

    def _penalise(self, scores: Tensor, past: Past) -> None:
        """The repetition penalty of CTRL (Keskar et al., 2019), on each token that a beam has read or written."""
        written = past.written
        is_real = torch.arange(written.shape[2], device=written.device) < past.counts
        context = past.context.expand(-1, written.shape[1], -1)
        seen = torch.cat([context, written.where(is_real, context[..., :1])], 2)
        own = scores.gather(2, seen)
        penalty = self._options.repetition_penalty
        penalised = torch.where(own < 0, own * penalty, own / penalty)
        scores.scatter_(2, seen, penalised.where(past.counts >= past.prefix_lengths, own))


def _ban(log_probs: Tensor, tokens: Tensor, is_banned: Tensor) -> None:
    log_probs.scatter_add_(2, tokens, torch.where(is_banned, -torch.inf, 0.0))
