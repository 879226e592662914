"""The second pass: teacher-forced, with a tap that records."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from engine.inspection.maps import Alternative, Attention, InsideHead, Mask
from engine.inspection.teacher_forcing import PairPass, Pass, Recorder, TextPass, token_log_probs
from engine.models.config import Head, Part
from engine.models.protocol import Model, pad_batch
from engine.models.tap import Chain, HeadAblation, Site, Tap
from engine.search.decoder import longest_first
from engine.search.options import SearchOptions
from engine.search.results import Candidate
from engine.system.errors import SettingError
from engine.text.tokens import Tokens

_ALTERNATIVES = 10
_TOKENS_AT_ONCE = 512
_PARTS_OF_A_HEAD: tuple[Part, ...] = ("queries", "keys", "products", "bias", "weights")


@torch.inference_mode()
def record_attention(subject: Pass, options: SearchOptions, tap: Tap | None = None) -> Attention:
    """Every head's weights and, for a pair, what the model thinks of each target token."""
    sites = _all_weights(subject)
    recorder = Recorder(sites)
    output = subject.run(Chain(tap or Chain(), _switch(subject, options), recorder))
    weights = {site.kind: torch.cat(recorder.recorded(site)).cpu().numpy() for site in sites}
    if isinstance(subject, TextPass):
        return Attention(subject.name, subject.source, None, weights, masks=_masks(subject, output[0]))
    candidate = _candidate(subject, output[0], options)
    alternatives = _alternatives(subject, output[0].softmax(-1))
    decoder_only = subject.model.config.decoder_only
    return Attention(subject.name, subject.source, candidate, weights, alternatives, decoder_only=decoder_only)


@torch.inference_mode()
def record_reading(name: str, model: Model, text: Tokens, options: SearchOptions) -> Attention:
    """A decoder-only model's attention on a text alone. Row t belongs to token t, as it is read."""
    site = Site("encoder", "weights")
    recorder = Recorder([site])
    source = torch.tensor([text.ids], device=model.device)
    model.forward(source, source[:, :1], Chain(HeadAblation(model.config, model.device, options.heads_off), recorder))
    return Attention(name, text, None, {"decoder": torch.cat(recorder.recorded(site)).cpu().numpy()})


@torch.inference_mode()
def record_head(subject: Pass, head: Head, row: int, options: SearchOptions) -> InsideHead:
    sites = [Site(head.kind, part) for part in _PARTS_OF_A_HEAD]
    # With every layer off the fused kernel, the numbers round exactly as the heatmap's do.
    recorder = Recorder([*sites, *_all_weights(subject)])
    subject.run(Chain(_switch(subject, options), recorder))
    place = (0, head.head, row)
    try:
        queries, keys, products, bias, weights = (recorder.recorded(site)[head.layer] for site in sites)
        return InsideHead(
            query=_array(queries[place]),
            keys=_array(keys[0, head.head]),
            products=_array(products[place]),
            bias=_array(bias.expand_as(products)[place]),
            weights=_array(weights[place]),
            scale=subject.model.config.attention_scale,
        )
    except IndexError:
        raise SettingError(f"{subject.name} has no row {row} in {head}.") from None


@torch.inference_mode()
def predict_masks(subjects: Sequence[TextPass], options: SearchOptions) -> list[tuple[Mask, ...]]:
    """As `record_attention` gives them, but in batches, and without the cost of recording."""
    found: dict[TextPass, tuple[Mask, ...]] = {}
    for batch in longest_first(subjects, lambda each: len(each.source), lambda length: _TOKENS_AT_ONCE // length):
        model = batch[0].model
        tokens = pad_batch((each.source.ids for each in batch), model.config.pad_id, model.device)
        segments = pad_batch((each.segments for each in batch), 0, model.device)
        states = model.forward(tokens, segments, _switch(batch[0], options))
        found |= {each: _masks(each, own) for each, own in zip(batch, states, strict=True)}
    return [found[each] for each in subjects]


def _masks(subject: TextPass, states: Tensor) -> tuple[Mask, ...]:
    """From the last layer's `states` [token, d_model]."""
    source = subject.source
    places = {at: span for at, span in enumerate(source.spans) if span and source.ids[at] == subject.mask_id}
    if not (places and subject.model.config.fills_masks):
        return ()
    probabilities = subject.model.predict(states[list(places)]).softmax(1)  # [mask, vocab]
    guesses = _likeliest(probabilities[:, : len(subject.pieces)], subject.pieces, len(subject.pieces))
    return tuple(Mask(*place, own) for place, own in zip(places.items(), guesses, strict=True))


def _all_weights(subject: Pass) -> list[Site]:
    return [Site(kind, "weights") for kind in subject.model.config.attention_grids]


def _switch(subject: Pass, options: SearchOptions) -> HeadAblation:
    return HeadAblation(subject.model.config, subject.model.device, options.heads_off)


def _candidate(pair: PairPass, logits: Tensor, options: SearchOptions) -> Candidate:
    own = tuple(token_log_probs(logits, torch.tensor(pair.target.ids, device=logits.device)).tolist())
    score = options.score(sum(own[options.rules.unscored :]), len(own))
    cut_off = pair.target.ids[-1] not in options.end_ids(pair.model.config)
    return Candidate(pair.target, own, sum(own), score, cut_off)


def _alternatives(pair: PairPass, probabilities: Tensor) -> tuple[tuple[Alternative, ...], ...]:
    config = pair.model.config
    banned = torch.tensor(config.banned_ids, dtype=torch.long, device=probabilities.device)
    return _likeliest(probabilities.index_fill(1, banned, -1), pair.pieces, config.vocab_size - len(banned))


def _likeliest(probabilities: Tensor, pieces: Sequence[str], offered: int) -> tuple[tuple[Alternative, ...], ...]:
    """For each row of `probabilities` [place, vocab], of which `offered` tokens can be chosen."""
    best = probabilities.topk(min(_ALTERNATIVES, offered))
    return tuple(
        tuple(Alternative(i, pieces[i], probability) for i, probability in zip(ids, shares, strict=True))
        for ids, shares in zip(best.indices.tolist(), best.values.tolist(), strict=True)
    )


def _array(tensor: Tensor) -> np.ndarray:
    """A copy, so that it doesn't keep the whole layer's tensor alive."""
    return tensor.cpu().numpy().copy()
