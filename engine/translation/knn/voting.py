"""Nearest-neighbour decoding: stored states that are like the decoder's present one vote for the token they led to."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from engine.models.config import Head
from engine.models.ensemble import mean_of
from engine.models.protocol import Seq2Seq, State, feed_by_steps
from engine.models.tap import Tap
from engine.search.knn import Whitening, nearest
from engine.text.tokens import Ids

VOTERS = 8
LEAST_LOG_PROB = -20.0  # anything less likely counts as this


class Rule(NamedTuple):
    """A vote's strength is a weighted sum. `benchmarks/learning.py tune` finds the weights."""

    cosine: float = 11.76  # of the stored state and the present one
    likely_now: float = 0.46  # the token's log-probability here, without the memory
    likely_then: float = -0.36  # and where it is stored: what the model got wrong there is what it has to learn
    overlap: float = 6.11  # the share of words that the two sources have in common
    corrected: float = 2.32  # where a person overruled the model, divided by the number of such places in the entry
    repeated: float = 2.96  # the same, times the probability that the model now gives to what was overruled there
    # The voters' share of the distribution is sigmoid(slope × log Σ exp(strength) + offset).
    slope: float = 0.74
    offset: float = -8.94


TUNED = Rule()


class Voters(NamedTuple):
    """One sentence's stored states, at least `VOTERS` of them."""

    keys: Tensor  # [state, d_model]
    tokens: Tensor  # [state]
    standing: Tensor  # [state], the part of a vote's strength that is the same at every step
    overruled: Tensor  # [state], the model's own choice there
    corrections: Tensor  # [state], from 0 to 1: how surely a person overruled it on purpose


class Votes(NamedTuple):
    rows: Tensor  # [query, voter], of `Voters`
    tokens: Tensor  # [query, voter]
    weights: Tensor  # [query, voter], which add up to the voters' share of the distribution
    log_rest: Tensor  # [query, 1], the logarithm of the model's share


def poll(voters: Voters, queries: Tensor, log_probs: Tensor, rule: Rule) -> Votes:
    """The votes on whitened states `queries` [query, d_model], from which the model has `log_probs` [query, vocab]."""
    cosines, rows = nearest(queries, voters.keys, VOTERS)
    tokens = voters.tokens[rows]
    likely_now = log_probs.gather(1, tokens).clamp(min=LEAST_LOG_PROB)
    strengths = rule.cosine * cosines + rule.likely_now * likely_now + voters.standing[rows]
    repeating = log_probs.gather(1, voters.overruled[rows]).exp()
    strengths += voters.corrections[rows] * (rule.corrected + rule.repeated * repeating)
    return Votes(rows, tokens, *shares(strengths, rule))


def shares(strengths: Tensor, rule: Rule) -> tuple[Tensor, Tensor]:
    """The `weights` and the `log_rest` of votes with these `strengths` [query, voter]."""
    odds = rule.slope * strengths.logsumexp(1, keepdim=True) + rule.offset
    return strengths.softmax(1) * odds.sigmoid(), torch.nn.functional.logsigmoid(-odds)


def mix(log_probs: Tensor, votes: Votes) -> None:
    """Gives the voters their share of `log_probs` [query, vocab], in place."""
    log_probs += votes.log_rest
    agreeing = votes.tokens.unsqueeze(2) == votes.tokens.unsqueeze(1)  # [query, voter, voter]
    totals = (agreeing * votes.weights.unsqueeze(1)).sum(2)
    mixed = torch.logaddexp(log_probs.gather(1, votes.tokens), totals.log())
    log_probs.scatter_(1, votes.tokens, mixed.clamp_(max=0))  # the search's early stop relies on that bound


@dataclass
class VotingState:
    members: list[State]
    voters: list[Voters]  # for each sentence

    def select(self, beams: Tensor, sentences: Tensor | None = None) -> None:
        for state in self.members:
            state.select(beams, sentences)
        if sentences is not None:
            self.voters = [self.voters[index] for index in sentences.tolist()]


class Voting:
    """A model behind the protocol, for the sources that `voters` names. An ensemble's first member gives the states.

    Each sentence is polled alone, so that its batch can't change its votes.
    """

    def __init__(
        self, networks: Sequence[Seq2Seq], whitening: Whitening, voters: Mapping[Ids, Sequence[Voters]], rule: Rule
    ) -> None:
        """A source's `voters` come in parts, which are joined only while it is decoded."""
        first = networks[0]
        shortest = min(network.config.max_tokens for network in networks)
        self.config = first.config.model_copy(update={"max_tokens": shortest})
        self.device = first.device
        self.source_pad_id = first.source_pad_id
        self._networks = networks
        self._whitening = whitening
        self._voters = {self._unpadded(source): parts for source, parts in voters.items()}
        self._rule = rule

    def start(self, source: Tensor, beams: int, steps: int, off: Iterable[Head] = ()) -> VotingState:
        first, *others = self._networks
        states = [first.start(source, beams, steps, off), *(other.start(source, beams, steps) for other in others)]
        return VotingState(states, [self._voters_of(row) for row in source.tolist()])

    def step(self, tokens: Tensor, state: VotingState) -> Tensor:
        first, *others = self._networks
        features = first.advance(tokens, state.members[0])  # [batch, beam, d_model]
        rest = [other.step(tokens, own) for other, own in zip(others, state.members[1:], strict=True)]
        log_probs = self._own(features, rest)
        for voters, states, rows in zip(state.voters, features, log_probs, strict=True):
            mix(rows, poll(voters, self._whitening(states), rows, self._rule))
        return log_probs

    def feed(self, tokens: Tensor, state: VotingState, beams: int) -> Tensor:
        return feed_by_steps(self, tokens, state, beams)

    @torch.inference_mode()
    def forward(self, source: Tensor, target: Tensor, tap: Tap | None = None) -> Tensor:
        log_probs, all_votes = self.polled(source, target, tap)
        for rows, votes in zip(log_probs, all_votes, strict=True):
            mix(rows, votes)
        return log_probs

    def polled(self, source: Tensor, target: Tensor, tap: Tap | None = None) -> tuple[Tensor, list[Votes]]:
        """Teacher-forced: the model's own log-probabilities [batch, target, vocab], and each sentence's votes."""
        first, *others = self._networks
        features = first.features(source, first.decoder_inputs(target), tap)
        log_probs = self._own(features, [other.forward(source, target).float().log_softmax(-1) for other in others])
        sentences = zip(source.tolist(), features, log_probs, strict=True)
        return log_probs, [
            poll(self._voters_of(ids), self._whitening(states), rows, self._rule) for ids, states, rows in sentences
        ]

    def _own(self, features: Tensor, other_members: list[Tensor]) -> Tensor:
        log_probs = self._networks[0].log_probs(features)
        return mean_of([log_probs, *other_members]) if other_members else log_probs

    def _voters_of(self, source: Sequence[int]) -> Voters:
        """The source's stored states. Too few are filled up with states that never vote."""
        parts = self._voters[self._unpadded(source)]
        if (lacking := VOTERS - sum(len(part.tokens) for part in parts)) > 0:
            mute = Voters(*(column.new_zeros(lacking, *column.shape[1:]) for column in parts[0]))
            parts = [*parts, mute._replace(standing=mute.standing - torch.inf)]
        voters = Voters(*map(torch.cat, zip(*parts, strict=True)))
        return voters._replace(keys=voters.keys.float())

    def _unpadded(self, source: Sequence[int]) -> Ids:
        return tuple(token for token in source if token != self.source_pad_id)
