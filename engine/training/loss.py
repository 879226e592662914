"""Label-smoothed cross-entropy (Szegedy et al., 2016) and R-Drop (Liang et al., 2021), fused with the output layer.

The logits are by far a step's largest tensor. Here they exist a chunk at a time, and each chunk becomes
its gradient while it is still in the cache.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from engine.models.encoder_decoder import EncoderDecoder, PackedRows, Wrapper, as_it_is
from engine.models.layers import CPU_NOISE
from engine.models.protocol import Seq2Seq
from engine.training.dataset import Batch, PaddedBatch
from engine.training.professor_forcing import ProfessorForcing, run_freely

_CPU_CHUNK_LOGITS = 2_000_000
_GPU_CHUNK_LOGITS = 200_000_000
_FLATTENING = 0.75  # rare tokens are drawn more often than they occur
_UNSEEN = 0.05  # the count of a token that no target has, which must be drawn now and then to be ruled out


class Shortlist(NamedTuple):
    """Each drawn token stands for 1 / its chance of them, so that sums over the vocabulary are right on average."""

    ids: Tensor  # [drawn], ascending
    chances: Tensor  # [drawn]


class Shortlister:
    """Sampled softmax (Jean et al., 2015). In a small model on a CPU, the whole output layer is a third of a step.

    `counts` [vocab] is how often each token occurs in the targets. About `size` are drawn.
    """

    def __init__(self, counts: Tensor, size: int) -> None:
        weights = (counts + _UNSEEN) ** _FLATTENING
        ranked = weights.sort(descending=True).values
        # The commonest are sure of a place, and the others share the rest: as few are sure as leaves no chance over 1.
        places_left = size - torch.arange(len(ranked))
        scales = places_left / ranked.flip(0).cumsum(0).flip(0)
        fitting = scales[scales * ranked <= 1]
        self.chances = (weights * fitting[0]).clamp(max=1) if len(fitting) else torch.ones_like(weights)

    def draw(self, target: Tensor) -> Shortlist:
        """Every token of `target` is on it."""
        chances = self.chances.index_fill(0, target.flatten(), 1)
        ids = (torch.rand(len(chances), generator=CPU_NOISE.get()) < chances).nonzero().squeeze(1)
        return Shortlist(ids, chances[ids])


class Loss(NamedTuple):
    """Sums over a batch's target tokens. Under R-Drop, each is the mean of a token's two passes."""

    objective: Tensor  # what is minimised
    tally: Tensor  # [2]: the cross-entropy alone, and how many tokens were the model's first choice


class _Criterion(NamedTuple):
    """What the logits are held to, beside the gold tokens."""

    smoothing: float
    spread: Tensor  # [vocab]: where `smoothing` goes
    consistency: float
    offsets: Tensor | None  # [vocab]: what a shortlist has added to each logit


def _chunk_loss(logits: Tensor, gold: Tensor, real: Tensor | None, criterion: _Criterion) -> tuple[Tensor, Tensor]:
    """The objective and the tally [3], and the objective's gradient, for which `logits` [copy, token, vocab] serve."""
    dtype = logits.dtype
    is_compiled = torch.compiler.is_compiling()  # it fuses what would be costly here, but stops at a scatter
    gold = gold[:, None].expand(len(logits), -1, 1)
    logits = logits.float()
    log_probs = logits.log_softmax(2) if is_compiled else torch.log_softmax(logits, 2, out=logits)
    of_gold = log_probs.gather(2, gold).squeeze(2)
    losses = -(1 - criterion.smoothing) * of_gold - log_probs @ criterion.spread  # [copy, token]
    is_right = of_gold >= (log_probs if criterion.offsets is None else log_probs - criterion.offsets).amax(2)
    objective = losses
    gaps = log_probs - log_probs.flip(0) if criterion.consistency else None
    slope = log_probs.exp_()
    if gaps is not None:
        # With p and q the two passes' predictions, the gradient of KL(p‖q) + KL(q‖p) at p's logits
        # is p (log p - log q - KL(p‖q)) + p - q.
        divergences = (slope * gaps).sum(2, keepdim=True)
        objective = losses + criterion.consistency / 2 * divergences.squeeze(2)
        slope.add_(gaps.sub_(divergences - 1).mul_(slope).sub_(slope.flip(0)), alpha=criterion.consistency / 2)
    # The cross-entropy's gradient is the prediction less the target, (1 - smoothing) × one-hot + spread.
    slope.sub_(criterion.spread)
    if is_compiled:
        slope = slope - (1 - criterion.smoothing) * (torch.arange(slope.shape[2], device=slope.device) == gold)
    else:
        slope.scatter_add_(2, gold, slope.new_full(gold.shape, criterion.smoothing - 1))
    by_token = torch.stack([objective, losses, is_right.float()])
    if real is not None:
        by_token, slope = by_token * real, slope.mul_(real[:, None])
    return by_token.sum((1, 2)), slope.to(dtype)


class _FusedLoss(torch.autograd.Function):
    """The forward pass works out the gradients too, named `to_…`. The backward pass only scales them."""

    @staticmethod
    def forward(
        context: Any,
        features: Tensor,  # [copy, token, d_model]
        weight: Tensor,  # [vocab, d_model]
        bias: Tensor | None,  # [vocab]
        gold: Tensor,  # [token]
        real: Tensor | None,  # [token]: 0 for padding
        frozen: Tensor,  # [vocab]: true for the rows of `weight` that get no gradient
        criterion: _Criterion,
        wrap: Wrapper,
    ) -> tuple[Tensor, Tensor]:
        kind = features.device.type
        dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else weight.dtype
        sums = features.new_zeros(3, dtype=torch.float32)
        to_features = torch.empty_like(features)
        _, wants_weight, wants_bias, *_ = context.needs_input_grad
        to_weight = torch.zeros_like(weight) if wants_weight else None
        to_bias = torch.zeros_like(bias) if bias is not None and wants_bias else None
        weight, bias = weight.to(dtype), None if bias is None else bias.to(dtype)
        size = max(256, (_CPU_CHUNK_LOGITS if features.is_cpu else _GPU_CHUNK_LOGITS) // len(weight) // len(features))
        with torch.autocast(kind, enabled=False):
            for chunk in (slice(start, start + size) for start in range(0, len(gold), size)):
                x = features[:, chunk].to(dtype).contiguous()
                logits = nn.functional.linear(x, weight, bias)
                own, slope = wrap(_chunk_loss)(logits, gold[chunk], None if real is None else real[chunk], criterion)
                sums += own
                to_features[:, chunk] = slope @ weight
                if to_weight is not None:
                    to_weight += slope.flatten(0, 1).T @ x.flatten(0, 1)
                if to_bias is not None:
                    to_bias += slope.sum((0, 1), dtype=torch.float32)
        if to_weight is not None:
            to_weight.masked_fill_(frozen[:, None], 0)
        context.save_for_backward(to_features, to_weight, to_bias)
        tally = sums[1:].clone()
        context.mark_non_differentiable(tally)
        return sums[0].clone(), tally

    @staticmethod
    def backward(context: Any, scale: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        gradients = [None if slope is None else slope * scale for slope in context.saved_tensors]
        return *gradients, None, None, None, None, None  # the other arguments have none


class Objective:
    """A batch's summed loss. With `consistency`, each pair passes twice, with dropout of its own."""

    def __init__(
        self, model: Seq2Seq, smoothing: float, consistency: float = 0, professor: ProfessorForcing | None = None
    ) -> None:
        self.model = model
        self.smoothing = smoothing
        self.consistency = consistency
        self.professor = professor
        self.wrap: Wrapper = as_it_is  # around the layers and the loss of a packed batch, to compile them
        self._copies = 2 if consistency else 1

    def __call__(self, batch: Batch, teacher_forcing: float = 1.0, shortlister: Shortlister | None = None) -> Loss:
        if isinstance(batch, PaddedBatch):
            return self._of_padded(batch, teacher_forcing, shortlister)
        return self._of_packed(batch)

    def _of_packed(self, batch: Tensor) -> Loss:
        """Nothing here depends on what the rows hold: no shape, and no branch."""
        model = self.model
        assert isinstance(model, EncoderDecoder)
        rows = to_device(batch, model.device).long().repeat(self._copies, 1, 1, 1)
        source, target = (PackedRows(*side.unbind(1)) for side in rows.unbind(1))
        inputs = target._replace(ids=target.ids.roll(1, 1).masked_fill(target.positions == 0, model.config.start_id))
        features = model.packed_features(source, inputs, self.wrap).view(self._copies, -1, model.output.in_features)
        gold, segments = (each[: len(batch)].flatten() for each in (target.ids, target.segments))
        return self.of_features(features, gold, (segments > 0).float())

    def _of_padded(self, batch: PaddedBatch, teacher_forcing: float, shortlister: Shortlister | None) -> Loss:
        """The batch comes on the CPU, where its real tokens are found without waiting for the device."""
        model = self.model
        real = (torch.arange(batch.target.shape[1]) < batch.lengths[:, None]).flatten().nonzero().squeeze(1)
        drawn = shortlister.draw(batch.target) if shortlister else ()
        shortlist = Shortlist(*(to_device(each, model.device) for each in drawn)) if drawn else None
        source, target, real = (to_device(each, model.device) for each in (batch.source, batch.target, real))
        inputs = model.decoder_inputs(target)
        if teacher_forcing < 1:
            inputs = scheduled_sampling(model, source, inputs, teacher_forcing)
        states = model.features(source.repeat(self._copies, 1), inputs.repeat(self._copies, 1))
        features = states.reshape(self._copies, -1, states.shape[2]).index_select(1, real)
        loss = self.of_features(features, target.flatten()[real], shortlist=shortlist)
        if self.professor is None:
            return loss
        adversarial = self.professor(states[: len(source)], run_freely(model, source, target.shape[1]), batch.lengths)
        return loss._replace(objective=loss.objective + adversarial)

    def of_features(
        self, features: Tensor, gold: Tensor, real: Tensor | None = None, shortlist: Shortlist | None = None
    ) -> Loss:
        """Of predicting `gold` [token] from `features` [copy, token, d_model]. A shortlist estimates it."""
        weight: Tensor = self.model.output.weight
        bias: Tensor | None = self.model.output.bias
        ids = torch.arange(len(weight), device=weight.device)
        stands_for = torch.ones(len(weight), device=weight.device)
        offsets = None
        if shortlist is not None:
            ids, stands_for = shortlist.ids, 1 / shortlist.chances
            offsets = stands_for.log()
            weight = weight.index_select(0, ids)
            bias = offsets if bias is None else offsets + bias.index_select(0, ids)
            gold = torch.searchsorted(ids, gold)
        is_pad = ids == self.model.config.pad_id  # the decoder starts from this row, which must stay zero
        criterion = _Criterion(
            self.smoothing, self.smoothing * stands_for / stands_for.sum(), self.consistency, offsets
        )
        both = _FusedLoss.apply(features, weight, bias, gold, real, is_pad, criterion, self.wrap)
        objective, tally = (each / len(features) for each in both)
        if offsets is not None:
            # A token that stands for several holds the probability of them all, but smoothing asks for each one's.
            lacking = len(gold) * (criterion.spread * offsets).sum()
            objective = objective + lacking
            tally[0] += lacking
        return Loss(objective, tally)


def to_device(batch: Tensor, device: torch.device) -> Tensor:
    """From pinned memory the copy is only queued, so the next batches are fetched while the GPU works on this one."""
    if batch.is_cpu and device.type == "cuda":
        return batch.pin_memory().to(device, non_blocking=True)
    return batch.to(device)


@torch.no_grad()
def scheduled_sampling(model: Seq2Seq, source: Tensor, inputs: Tensor, teacher_forcing: float) -> Tensor:
    """Scheduled sampling (Bengio et al., 2015).

    Each of `inputs` [batch, target] is kept with chance `teacher_forcing`, or else is the model's own last guess.
    """
    inputs = inputs.clone()
    forced = (torch.rand(inputs.shape, generator=CPU_NOISE.get()) < teacher_forcing).to(inputs.device)
    state = model.start(source, 1, inputs.shape[1])
    for t in range(1, inputs.shape[1]):
        guesses = model.step(inputs[:, t - 1 : t], state).argmax(2).squeeze(1)
        inputs[:, t] = torch.where(forced[:, t], inputs[:, t], guesses)
    torch.clear_autocast_cache()  # or training would reuse the 16-bit weights cast here, which have no gradient
    return inputs
