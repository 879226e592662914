"""Nearest neighbours among a decoder's last states, on any model that translates."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor

from engine.backends.cuda.graphed import Graphed
from engine.models.ensemble import Ensemble
from engine.models.protocol import Model, Seq2Seq, pad_batch
from engine.search.batches import pair_batches
from engine.system.progress import OnStep
from engine.text.tokens import Ids
from engine.tokenizers.tokenizer import Tokenizer, Vocabulary

_RIDGE = 0.01  # of the mean variance, added in every direction
_SAMPLED_SOURCES = 96
_SAMPLED_SOURCE_TOKENS = 12
_SAMPLED_STEPS = 16
_COMMON_PIECES = 50  # flattens Zipf's law at its head


class States(NamedTuple):
    """Of one pair, teacher-forced. Row t is the state that predicts target token t."""

    features: Tensor  # [target token, d_model]
    log_probs: Tensor  # [target token], of that token
    favourites: Tensor  # [target token], the model's own choice there
    leads: Tensor  # [target token], how much higher that choice's log-probability is


class Whitening:
    """Turns states into unit keys whose cosines mean something. Raw ones all point much the same way."""

    def __init__(self, sample: Tensor) -> None:
        """`sample` [state, d_model] gives the mean that is taken out, and the covariance that is evened out."""
        self._mean = sample.mean(0)
        variances, axes = torch.linalg.eigh(sample.cpu().double().T.cov())
        floor = (_RIDGE * variances.mean()).clamp(min=1e-12)
        self._scaled_axes = (axes / (variances + floor).sqrt()).float().to(sample.device)

    def __call__(self, features: Tensor) -> Tensor:
        return torch.nn.functional.normalize((features.float() - self._mean) @ self._scaled_axes, dim=-1)


def nearest(queries: Tensor, keys: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The cosines and the rows, each [query, count], of the unit `keys` [key, d_model] nearest to each of `queries`."""
    return (queries @ keys.T).topk(count)


def networks_of(model: Model) -> list[Seq2Seq]:
    """An ensemble's members, or the one model, in a form that shows its states. A CUDA graph keeps them to itself."""
    members = model.members if isinstance(model, Ensemble) else [model]
    return [member.eager if isinstance(member, Graphed) else cast(Seq2Seq, member) for member in members]


@torch.inference_mode()
def read_states(network: Seq2Seq, pairs: Sequence[tuple[Ids, Ids]], on_batch: OnStep) -> Iterator[tuple[int, States]]:
    """Each (source, target)'s place in `pairs`, with its states. The longest come first."""
    for batch in pair_batches(pairs, range(len(pairs))):
        on_batch()
        source = pad_batch((pairs[place][0] for place in batch), network.source_pad_id, network.device)
        target = pad_batch((pairs[place][1] for place in batch), network.config.pad_id, network.device)
        counts = [len(pairs[place][1]) for place in batch]
        is_real = torch.arange(target.shape[1]) < torch.tensor(counts).unsqueeze(1)
        features = network.features(source, network.decoder_inputs(target))[is_real]  # [token, d_model]
        of_all = network.log_probs(features)  # [token, vocab]
        log_probs = of_all.gather(1, target[is_real].unsqueeze(1)).squeeze(1)
        highest, favourites = of_all.max(1)
        columns = (each.split(counts) for each in States(features, log_probs, favourites, highest - log_probs))
        yield from zip(batch, map(States, *columns), strict=True)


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
