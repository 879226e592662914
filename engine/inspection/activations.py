"""Any block's activations for one sentence, with labelled axes; and a search under a tap."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from engine.inspection.architecture import Activation, Block
from engine.inspection.maps import START
from engine.inspection.teacher_forcing import PairPass, Pass, Recorder, TextPass
from engine.models.config import Head, Kind, Part
from engine.models.protocol import Seq2Seq, State, feed_by_steps
from engine.models.tap import Chain, HeadAblation, Site, Tap
from engine.system.errors import SettingError

_LIKELY = 0.1  # a token that is as likely anywhere gets a column of the softmax
_OF_KEYS = "keys", "values"
_OF_PAIRS = "weights", "bias", "products"


@torch.inference_mode()
def record_block(subject: Pass, block: Block, layer: int, heads_off: Iterable[Head]) -> Activation:
    layer = layer if block.layer is None else block.layer
    ablation = HeadAblation(subject.model.config, subject.model.device, heads_off)
    if block.part == "softmax":
        return _softmax(subject, block, subject.run(ablation)[0])
    is_whole = subject.model.config.decoder_only
    kinds: tuple[Kind, ...] = ("encoder", "decoder", "cross") if is_whole else (block.kind,)
    recorder = Recorder((Site(kind, block.part) for kind in kinds), [layer])
    subject.run(Chain(ablation, recorder))
    found = {kind: each[0] for kind in kinds for each in recorder.recorded(Site(kind, block.part))}
    if block.kind not in found:
        raise SettingError(f"{subject.name} has no {block.part} in layer {layer} of its {block.kind}.")
    tensor = _with_its_prompt(block.part, found) if is_whole else found[block.kind]
    queries, keys = _tokens(subject, block.kind)
    rows = keys if block.part in _OF_KEYS else queries
    names = ["tokens", "neurons" if block.part == "feed_forward" else "numbers"]
    if block.part in _OF_PAIRS:
        names = ["queries", "keys"]
    if block[1:3] == ("cross", "stream") and not subject.model.config.attention_grids.get("decoder"):
        names[0], rows = "layers", tuple(f"layer {number}" for number in range(len(tensor)))  # a recurrent first state
    tensor = tensor.squeeze(0) if tensor.dim() == 3 else tensor  # a recurrent model has one head
    axes = dict(zip(["heads", *names][-tensor.dim() :], tensor.shape, strict=True))
    values = tensor.reshape(-1, *tensor.shape[-2:]).float().nan_to_num(neginf=torch.nan).cpu().numpy()
    return Activation(block, layer, values, axes, rows, keys if block.part in _OF_PAIRS else ())


def _tokens(subject: Pass, kind: Kind) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The tokens that are read where the queries are made, and where the keys are."""
    source = tuple(subject.source.labels)
    if isinstance(subject, TextPass) or kind == "encoder":
        return source, source
    fed = (*(source if subject.model.config.decoder_only else [START]), *subject.target.labels[:-1])
    return fed, source if kind == "cross" else fed


def _with_its_prompt(part: Part, found: dict[Kind, Tensor]) -> Tensor:
    """A decoder-only model's tensor as one. The prompt's last token is the first of the output's pass too."""
    prompt, output = found["encoder"][..., :-1, :], found["decoder"]
    if part in _OF_PAIRS:
        prompt = F.pad(prompt[..., :-1], (0, output.shape[-1]))
        output = torch.cat([found["cross"][..., :-1], output], -1)
    return torch.cat([prompt, output + found["cross"] if part == "heads" else output], -2)


def _softmax(subject: Pass, block: Block, output: Tensor) -> Activation:
    """Its columns are the few tokens that are likeliest somewhere."""
    logits = output if isinstance(subject, PairPass) else subject.model.predict(output)
    probabilities = logits.softmax(-1)[:, : len(subject.pieces)]
    is_shown = probabilities >= probabilities.amax(1, keepdim=True).clamp(max=_LIKELY)
    shown = list(dict.fromkeys(is_shown.nonzero()[:, 1].tolist()))
    rows = _tokens(subject, "decoder")[0][-len(logits) :]
    axes = {"tokens": len(logits), "vocabulary entries": logits.shape[1]}
    values = probabilities[None, :, shown].cpu().numpy()
    return Activation(block, 0, values, axes, rows, tuple(subject.pieces[i] for i in shown))


class Tapped:
    """A network as a `Model` for the reference search, with `tap` on the source's pass and on every step."""

    def __init__(self, network: Seq2Seq, tap: Tap) -> None:
        self._network = network
        self._tap = tap
        self.config = network.config
        self.device = network.device
        self.source_pad_id = network.source_pad_id

    def start(self, source: Tensor, beams: int, steps: int, off: Iterable[Head] = ()) -> State:
        ablation = HeadAblation(self.config, self.device, off)
        return self._network.start_tapped(source, beams, steps, Chain(self._tap, ablation))

    def step(self, tokens: Tensor, state: Any) -> Tensor:
        return self._network.step(tokens, state)

    def feed(self, tokens: Tensor, state: Any, beams: int) -> Tensor:
        return feed_by_steps(self, tokens, state, beams)

    def forward(self, source: Tensor, target: Tensor, tap: Tap | None = None) -> Tensor:
        return self._network.forward(source, target, Chain(self._tap, tap or Chain()))
