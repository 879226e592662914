"""kNN-MT (Khandelwal et al., 2021): stored decoder states that are like the present one vote for their next tokens.

This is the part that runs at each step, on tensors alone. `translation/knn_mt.py` builds each sentence's datastore.
A sentence's result doesn't depend on its batch: products are taken on whole numbers, whose sums are exact in any order.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import torch
from torch import Tensor

from engine.models.config import Head
from engine.models.ensemble import Ensemble, mean_distribution
from engine.models.protocol import Model, Seq2Seq, State, feed_by_steps, pad_batch
from engine.models.tap import Tap
from engine.text.tokens import Ids
from engine.tokenizers.base import Tokenizer, Vocabulary

NEIGHBOURS = 8
LEAST_LOG_PROB = -20.0  # anything less likely counts as this
_EMPTY = -1e4  # the weight of a row that only pads
_GATE_SLOPE = 2.0
_MOST_SHARE = 0.99  # with more, a search may rather say something else than the model's own word
_KEY_LENGTH = 2000  # float16 holds every whole number up to this, and float32 any sum of two such vectors' products
_RIDGE = 0.01  # of the mean variance, added in every direction
_SAMPLED_SOURCES = 96
_SAMPLED_SOURCE_TOKENS = 12
_SAMPLED_STEPS = 16
_COMMON_PIECES = 50  # flattens Zipf's law at its head


class Coefficients(NamedTuple):
    """A vote's strength is a weighted sum. `benchmarks/learning.py tune` fits these."""

    cosine: float = 9.03  # of the stored state and the present one
    likely_now: float = 0.44  # the token's log-probability here, without the memory
    likely_then: float = -0.28  # and where it is stored: what the model got wrong there is what it has to learn
    overlap: float = 1.97  # the share of words that the two sources have in common
    # Where a person overruled the model. Each is divided by the number of such places in the entry.
    corrected: float = 2.1
    replaced: float = 0.52  # with a word of substance for the model's own, which is a choice of term
    # The same two, times the cosine and the probability that the model now gives to what was overruled.
    corrected_again: float = -4.11
    replaced_again: float = 16.75
    finished: float = 2.84  # the later tokens of any word that overruled the model
    # The neighbours' share of the distribution is sigmoid(slope × log Σ exp(strength) + offset).
    slope: float = 1.2
    offset: float = -9.85


TUNED = Coefficients()


class Whitening:
    """PCA whitening: it turns states into keys whose cosines mean something. Raw ones all point much the same way."""

    def __init__(self, sample: Tensor) -> None:
        """`sample` [state, d_model] gives the mean that is taken out, and the covariance that is evened out."""
        self._mean = sample.mean(0)
        variances, axes = torch.linalg.eigh(sample.cpu().double().T.cov())
        floor = (_RIDGE * variances.mean()).clamp(min=1e-12)
        self._axes = (2 * _KEY_LENGTH * axes).round().float().to(sample.device)
        self._scales = (variances + floor).rsqrt().float().to(sample.device)

    def __call__(self, features: Tensor) -> Tensor:
        """Keys [..., d_model] of whole numbers, all of about one length."""
        return _rounded(_rounded(features.float() - self._mean, 2 * _KEY_LENGTH) @ self._axes * self._scales)


def _rounded(vectors: Tensor, length: int = _KEY_LENGTH) -> Tensor:
    return torch.nn.functional.normalize(vectors, dim=-1).mul_(length).round_()


def cosines_of(queries: Tensor, keys: Tensor) -> Tensor:
    """[..., query, key], of a whitening's `queries` [..., query, d_model] and `keys` [..., key, d_model]."""
    return queries @ keys.mT / _KEY_LENGTH**2


class Datastore(NamedTuple):
    """One sentence's stored states. After `stack`, a batch's: each tensor then starts with [sentence]."""

    whitening: Whitening
    keys: Tensor  # [state, d_model]
    values: Tensor  # [state], the token that followed
    weights: Tensor  # [state], the part of a vote's strength that is the same at every step
    corrections: Tensor  # [state], and the part that grows with the cosine and the greedy token's probability now
    greedy_tokens: Tensor  # [state], the model's own choice there
    floors: Tensor  # [state]. A vote fades as the greedy token's present log-probability falls below this


def stack(datastores: Sequence[Datastore | None], size: int = NEIGHBOURS) -> Datastore:
    """Padded to at least `size` states. They share one whitening, and a sentence without one gets no votes."""
    present = {row: each for row, each in enumerate(datastores) if each is not None}
    whitening, *first = next(iter(present.values()))
    if any(each.whitening is not whitening for each in present.values()):
        raise ValueError("a batch's datastores must be of one pair of languages")
    shape = len(datastores), max(size, *(len(each.keys) for each in present.values()))
    columns = [cast(Tensor, column).new_zeros(*shape, *cast(Tensor, column).shape[1:]) for column in first]
    batch = Datastore(whitening, columns[0].float(), *columns[1:])
    batch.weights.fill_(_EMPTY)
    for row, each in present.items():
        for column, own in zip(batch[1:], each[1:], strict=True):
            column[row, : len(own)] = own
    return batch


class Neighbours(NamedTuple):
    """Each is [sentence, query, neighbour]."""

    rows: Tensor  # of the datastore
    tokens: Tensor
    cosines: Tensor
    log_probs: Tensor  # the model's own, of `tokens`
    weights: Tensor
    corrections: Tensor
    greedy_probs: Tensor
    gates: Tensor  # from 0 to 1: how far the model still wants what it wanted at the stored place


def lookup(log_probs: Tensor, features: Tensor, batch: Datastore) -> Neighbours:
    """`features` [sentence, query, d_model] are the states from which the model has `log_probs` [.., .., vocab]."""
    all_cosines = cosines_of(batch.whitening(features), batch.keys)
    cosines, rows = all_cosines.masked_fill_(batch.weights[:, None] <= _EMPTY, -1).topk(NEIGHBOURS)
    tokens, weights, corrections, greedy_tokens, floors = (
        each.gather(1, rows.flatten(1)).view_as(rows) for each in batch[2:]
    )
    own, of_greedy = (log_probs.gather(2, each).clamp_(min=LEAST_LOG_PROB) for each in (tokens, greedy_tokens))
    gates = (_GATE_SLOPE * (of_greedy - floors).clamp_(max=0)).exp_()
    return Neighbours(rows, tokens, cosines, own, weights, corrections, of_greedy.exp(), gates)


def votes_of(found: Neighbours, by: Coefficients = TUNED) -> Tensor:
    """The probability that each neighbour gives to its token. What they don't take stays with the model."""
    strengths = by.cosine * found.cosines + by.likely_now * found.log_probs + found.weights
    strengths = strengths + found.corrections * found.greedy_probs * found.cosines
    total = strengths.logsumexp(-1, keepdim=True)
    return (
        (strengths - total).exp()
        * found.gates
        * _MOST_SHARE
        / (1 + (-by.slope * total - by.offset).clamp(max=80).exp())
    )


def interpolate(log_probs: Tensor, features: Tensor, batch: Datastore) -> None:
    """Mixes the votes into `log_probs`, in place. The arguments are `lookup`'s. Nothing waits for the device."""
    found = lookup(log_probs, features, batch)
    votes = votes_of(found)
    log_probs += (1 - votes.sum(2, keepdim=True)).log()
    totals = ((found.tokens.unsqueeze(3) == found.tokens.unsqueeze(2)) * votes.unsqueeze(2)).sum(3)
    own = log_probs.gather(2, found.tokens)
    mixed = (own.exp() + totals).log().clamp_(max=0)  # the search's early stop relies on that bound
    log_probs.scatter_(2, found.tokens, torch.where(totals > 1e-12, mixed, own))


@dataclass
class KnnState:
    members: list[State]
    datastore: Datastore

    def select(self, beams: Tensor, sentences: Tensor | None = None) -> None:
        for state in self.members:
            state.select(beams, sentences)
        if sentences is not None:
            self.datastore = Datastore(self.datastore.whitening, *(each[sentences] for each in self.datastore[1:]))


class KnnModel:
    """A model behind the protocol, with a datastore for each row of its batch, or one for all.

    An ensemble's first member gives the states.
    """

    def __init__(self, model: Model, datastores: Sequence[Datastore | None]) -> None:
        self.config = model.config
        self.device = model.device
        self.source_pad_id = model.source_pad_id
        self._networks = networks_of(model)
        self._datastores = list(datastores)

    def start(self, source: Tensor, beams: int, steps: int, off: Iterable[Head] = ()) -> KnnState:
        first, *others = self._networks
        states = [first.start(source, beams, steps, off), *(other.start(source, beams, steps) for other in others)]
        return KnnState(states, self._stacked(source))

    def step(self, tokens: Tensor, state: KnnState) -> Tensor:
        first, *others = self._networks
        features = first.advance(tokens, state.members[0])  # [batch, beam, d_model]
        rest = [other.step(tokens, own) for other, own in zip(others, state.members[1:], strict=True)]
        log_probs = self._own(features, rest)
        interpolate(log_probs, features, state.datastore)
        return log_probs

    def feed(self, tokens: Tensor, state: KnnState, beams: int) -> Tensor:
        return feed_by_steps(self, tokens, state, beams)

    @torch.inference_mode()
    def forward(self, source: Tensor, target: Tensor, tap: Tap | None = None) -> Tensor:
        log_probs, features, batch = self.without_votes(source, target, tap)
        interpolate(log_probs, features, batch)
        return log_probs

    def without_votes(self, source: Tensor, target: Tensor, tap: Tap | None = None) -> tuple[Tensor, Tensor, Datastore]:
        """The arguments of `lookup`, for a teacher-forced pass."""
        first, *others = self._networks
        features = first.features(source, first.decoder_inputs(target), tap)
        rest = [other.forward(source, target).float().log_softmax(-1) for other in others]
        return self._own(features, rest), features, self._stacked(source)

    def _own(self, features: Tensor, other_members: list[Tensor]) -> Tensor:
        log_probs = self._networks[0].log_probs(features)
        return mean_distribution([log_probs, *other_members]) if other_members else log_probs

    def _stacked(self, source: Tensor) -> Datastore:
        return stack(self._datastores * (len(source) // len(self._datastores)))


class States(NamedTuple):
    """Of one pair, teacher-forced. Row t is the state that predicts target token t."""

    features: Tensor  # [target token, d_model]
    log_probs: Tensor  # [target token], of that token
    greedy_tokens: Tensor  # [target token], the model's own choice there
    greedy_log_probs: Tensor  # [target token]


def networks_of(model: Model) -> list[Seq2Seq]:
    """An ensemble's members, or the one model."""
    return cast(list[Seq2Seq], model.members if isinstance(model, Ensemble) else [model])


@torch.inference_mode()
def read_states(network: Seq2Seq, pairs: Sequence[tuple[Ids, Ids]], tap: Tap | None = None) -> list[States]:
    """Of one batch of (source, target) pairs."""
    source = pad_batch((source for source, _ in pairs), network.source_pad_id, network.device)
    target = pad_batch((target for _, target in pairs), network.config.pad_id, network.device)
    counts = [len(target) for _, target in pairs]
    is_real = torch.arange(target.shape[1]) < torch.tensor(counts).unsqueeze(1)
    features = network.features(source, network.decoder_inputs(target), tap)[is_real]  # [token, d_model]
    of_all = network.log_probs(features)  # [token, vocab]
    log_probs = of_all.gather(1, target[is_real].unsqueeze(1)).squeeze(1)
    greedy_log_probs, greedy_tokens = of_all.max(1)
    return list(map(States, *(each.split(counts) for each in (features, log_probs, greedy_tokens, greedy_log_probs))))


@torch.inference_mode()
def sample_states(network: Seq2Seq, tokenizer: Tokenizer, frame: tuple[Ids, Ids]) -> Iterator[Tensor]:
    """A step at a time, typical states [source, d_model]: those of the model's sampled translations of random pieces.

    They need no text, so a whitening by them stays the same whatever is stored later. `frame` is what the model reads
    before and after a source.
    """
    chance = torch.Generator().manual_seed(0)
    pieces = _random_pieces(tokenizer.source, _SAMPLED_SOURCES * _SAMPLED_SOURCE_TOKENS, chance)
    rows = [[*frame[0], *row, *frame[1]] for row in pieces.view(_SAMPLED_SOURCES, -1).tolist()]
    steps = min(_SAMPLED_STEPS, network.config.max_tokens)
    state = network.start(torch.tensor(rows, device=network.device), 1, steps)
    tokens = torch.full((len(rows), 1), network.config.start_id, device=network.device)
    opening = tokenizer.frame.forced_opening
    for step in range(steps):
        features = network.advance(tokens, state)  # [source, 1, d_model]
        yield features[:, 0].float()
        log_probs = network.log_probs(features)[:, 0]
        log_probs[:, [*network.config.end_ids, *network.config.banned_ids]] = -torch.inf
        totals = log_probs.softmax(1).cumsum(1)  # [source, vocab]
        draws = torch.rand(len(rows), 1, generator=chance).to(network.device)
        tokens = torch.searchsorted(totals, draws).clamp_(max=totals.shape[1] - 1)
        if step < len(opening):
            tokens.fill_(opening[step])
        state.select(torch.zeros_like(tokens))


def _random_pieces(vocabulary: Vocabulary, count: int, chance: torch.Generator) -> Tensor:
    """By Zipf's law, since vocabularies list their common pieces first. Special tokens are left out."""
    is_text = torch.tensor([not piece.startswith(("<", ">>")) for piece in vocabulary.pieces])
    return torch.multinomial(is_text / (torch.arange(len(vocabulary)) + _COMMON_PIECES), count, True, generator=chance)
