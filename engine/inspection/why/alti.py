"""ALTI+ (Ferrando et al., 2022): how much of each input token is mixed into each state.

A block of attention gives each token a sum of vectors, one from each token that it looks at, and one from its own
stream. The nearer a vector lies to the sum, the greater its share. Shares are multiplied from block to block.
"""

from functools import partial
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from engine.inspection.teacher_forcing import Recorder
from engine.inspection.why.question import ProgressHook, Question
from engine.models.config import Part
from engine.models.protocol import AttentionBlock
from engine.models.tap import Chain, Site
from engine.system.errors import ModelError
from engine.system.progress import Progress

_ACTIVITY = "Following each token"
_PARTS: tuple[Part, ...] = ("stream", "weights", "values")
_NUMBERS_AT_ONCE = 2**22


class Seen(NamedTuple):
    """One block's part of a pass. Its keys are those of each of its kinds in turn."""

    stream: Tensor  # [query, d_model]
    weights: Tensor  # [head, query, key]
    projected: Tensor  # [head, key, d_model]: each value, through its head's part of the output projection


@torch.inference_mode()
def alti(question: Question, progress: Progress) -> Tensor:
    """[row, column]. What a row lacks of 1 for each of its tokens is the share of the start token and of the word."""
    topic = question.topic
    sources = len(topic.source)
    flow = rolled_out(question, progress)
    shares = nn.functional.pad(flow[:, sources + 1 :], (0, len(topic.target) + 1 - len(flow)))  # [token, target token]
    if topic.word is None:
        return torch.cat([flow[:, :sources], shares], 1)
    shares[:, topic.word.start :] = 0
    return torch.cat([flow[:, :sources], shares], 1)[topic.word.start :].sum(0, keepdim=True)


def rolled_out(question: Question, progress: Progress) -> Tensor:
    """[target token, source token + decoder input], up to the word's end. Each row adds up to 1."""
    blocks = seen_blocks(question, progress)
    sources = len(question.topic.source)
    inputs = torch.eye(sources + question.topic.positions.stop, device=question.network.device)
    if question.network.config.decoder_only:  # its first input is the prompt's last token
        inputs[sources] = inputs[sources - 1]
    flows = {"encoder": inputs[:sources], "decoder": inputs[sources:]}
    for number, (block, recorder) in enumerate(blocks):
        progress(_ACTIVITY, number, len(blocks))
        side = "encoder" if block.kinds == ("encoder",) else "decoder"
        origins = [flows["decoder" if kind == "decoder" else "encoder"] for kind in block.kinds]
        shares = _shares(block, seen_by(block, recorder))
        flows[side] = shares[:, :-1] @ torch.cat(origins) + shares[:, -1:] * flows[side]
    return flows["decoder"]


def seen_blocks(question: Question, progress: Progress) -> list[tuple[AttentionBlock, Recorder]]:
    """Each block, with a recorder that has seen it work on the target."""
    topic = question.topic
    blocks = question.network.attention_blocks()
    if not blocks:
        raise ModelError(
            f"ALTI+ needs a model whose tokens mix by attention alone, and those of {topic.model} mix in other ways. "
            "Use another method."
        )
    recorders = [
        Recorder([Site(kind, part) for kind in each.kinds for part in _PARTS], [each.layer]) for each in blocks
    ]
    branch = question.branches[0]._replace(target=topic.target.ids[: topic.positions.stop], picks=())
    question.features(branch, Chain(*recorders, ProgressHook(partial(progress, _ACTIVITY, 0, len(blocks)))))
    off = [name for head in topic.heads_off for name in question.network.config.names_of(head)]
    for block, recorder in zip(blocks, recorders, strict=True):
        for kind, layer, head in off:
            if kind in block.kinds and layer == block.layer:
                recorder.recorded(Site(kind, "weights"))[0][:, head] = 0
    return list(zip(blocks, recorders, strict=True))


def seen_by(block: AttentionBlock, recorder: Recorder) -> Seen:
    weights, values = ([recorder.recorded(Site(kind, part))[0][0] for kind in block.kinds] for part in _PARTS[1:])
    stream = recorder.recorded(Site(block.kinds[0], "stream"))[0][0]
    out = block.out.weight.unflatten(1, (len(values[0]), -1)).permute(1, 2, 0)  # [head, d_head, d_model]
    joined = torch.cat(weights, 2)
    if len(weights) > 1:  # a prompt's last token shows in both parts
        joined[:, :, -1] = 0
    return Seen(stream, joined, torch.cat(values, 1) @ out)


def contributions(block: AttentionBlock, seen: Seen, queries: Tensor) -> tuple[Tensor, Tensor]:
    """Vectors [query, key + 1, d_model] and a bias [query, d_model], which add up to the block's output.

    The last vector is the query's own stream. Where it is among its own keys, that key gets the stream instead.
    """
    vectors = torch.einsum("hqk,hkd->qkd", seen.weights[:, queries], seen.projected)
    if isinstance(rms := block.output_norm, nn.RMSNorm):  # once its size is known, it is linear
        vectors *= rms.weight * (vectors.sum(1, keepdim=True).square().mean(2, keepdim=True) + (rms.eps or 0)).rsqrt()
    vectors = nn.functional.pad(vectors, (0, 0, 0, 1))
    vectors[range(len(queries)), -1 if block.kinds[0] == "cross" else queries] += seen.stream[queries]
    bias = torch.zeros_like(vectors[:, 0])
    if block.out.bias is not None:
        bias += block.out.bias
    if block.norm_after is None:
        return vectors, bias
    # Once its spread is known, a layer norm is linear.
    norm = cast(nn.LayerNorm, block.norm_after)
    spread = ((vectors.sum(1) + bias).var(1, correction=0, keepdim=True) + norm.eps).sqrt()
    gain = norm.weight / spread  # [query, d_model]
    return _centred(vectors) * gain[:, None], _centred(bias) * gain + norm.bias


def _shares(block: AttentionBlock, seen: Seen) -> Tensor:
    """[query, key + 1], of `contributions`."""
    queries = torch.arange(len(seen.stream), device=seen.stream.device)
    rows = []
    for batch in queries.split(max(1, _NUMBERS_AT_ONCE // seen.projected[0].numel())):
        vectors, bias = contributions(block, seen, batch)
        output = (vectors.sum(1) + bias).unsqueeze(1)
        rows.append((output.abs() - (output - vectors).abs()).sum(2).clamp(min=0))
    nearness = torch.cat(rows)
    nearness[:, -1] += nearness.sum(1) == 0  # where no vector is nearer than nothing, the state stays its own
    return nearness / nearness.sum(1, keepdim=True)


def _centred(x: Tensor) -> Tensor:
    return x - x.mean(-1, keepdim=True)
