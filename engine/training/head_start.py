"""First weights that already know what counting can tell, which a short run would spend its first epochs on."""

import warnings

import torch
from torch import Tensor
from torch.nn.functional import normalize

from engine.models.layers import FeedForward, MultiHeadAttention
from engine.models.protocol import Seq2Seq
from engine.training.dataset import Pairs

_BLOCK_SCALE = 0.3
_UNSEEN = 0.1  # the count of a token that no target has
_MOST_TOKENS = 40  # of each side that are counted, since a pair's cost is the square of its length
_NOISE = 0.4  # of an embedding's length. It tells apart tokens that always come together.


@torch.no_grad()
def give_head_start(model: Seq2Seq, pairs: Pairs) -> None:
    """For a new model on the CPU, whose two languages share an embedding. Draws from torch's global generator."""
    embedding = model.embedding.weight  # [vocab, d_model]
    vocab, d_model = embedding.shape
    source, target = pairs.tensors(pairs.sample())
    tokens = torch.cat([source[:, :_MOST_TOKENS], target[:, :_MOST_TOKENS]], 1)
    association = _association(tokens, vocab, model.config.pad_id)
    seen = association.indices()[0].unique()
    embedding[seen] = _NOISE * embedding[seen] + (1 - _NOISE**2) ** 0.5 * _directions(association, seen, d_model)

    if model.output.bias is not None:
        log_counts = (pairs.target_counts(vocab) + _UNSEEN).log()
        model.output.bias.copy_(log_counts - log_counts.mean())

    # Blocks that add little at first let the embeddings through to the output.
    for module in model.modules():
        if isinstance(module, MultiHeadAttention):
            module.out.weight.mul_(_BLOCK_SCALE)
        elif isinstance(module, FeedForward):
            module.down.weight.mul_(_BLOCK_SCALE)


def _association(tokens: Tensor, vocab: int, pad_id: int) -> Tensor:
    """Sparse [vocab, vocab]: the positive log of how much more often than by chance two tokens share a pair.

    `tokens` is [pair, token], of both sides, so a word and its translation keep the same company.
    """
    pair, place = (tokens != pad_id).nonzero().unbind(1)
    occurrences = torch.stack([tokens[pair, place], pair])
    holds = _sparse(occurrences, torch.ones(len(pair)), (vocab, len(tokens))).sign()  # [vocab, pair]
    alone = torch.bincount(holds.indices()[0], minlength=vocab).float()
    with warnings.catch_warnings(action="ignore"):  # torch calls the format that it multiplies in a beta
        together = torch.sparse.mm(holds, holds.t()).coalesce()
    first, second = together.indices()
    count = together.values()
    surprise = (count * len(tokens) / (alone[first] * alone[second])).log().clamp(min=0)
    trust = count / (count + 1)  # meeting once may be chance
    return _sparse(together.indices(), surprise * trust, (vocab, vocab))


def _sparse(indices: Tensor, values: Tensor, shape: tuple[int, int]) -> Tensor:
    return torch.sparse_coo_tensor(indices, values, shape, check_invariants=False).coalesce()


def _directions(association: Tensor, seen: Tensor, d_model: int) -> Tensor:
    """[seen, d_model]: unit vectors, which are close for tokens whose rows of `association` are alike."""
    rank = min(d_model, len(association))
    vectors, strengths, _ = torch.svd_lowrank(association, rank, niter=3)
    places = (vectors * strengths**0.25)[seen]  # [seen, rank]
    rotation = torch.linalg.qr(torch.randn(d_model, rank)).Q.T  # so that no dimension stands out
    return normalize((places - places.mean(0)) @ rotation, dim=1)
