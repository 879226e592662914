"""A model's architecture as blocks that can be looked into, from its config alone. No torch."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from engine.inspection.origin import Origin
from engine.models.config import Kind, LayerConfig, LayeredConfig, ModelConfig, Part


class Block(NamedTuple):
    """One tensor. A decoder-only model's are all of the kind "decoder", over its prompt and its output together."""

    name: str  # unique in its group
    kind: Kind
    part: Part | Literal["softmax"]
    explanation: str
    layer: int | None = None  # if it has but one; else it is in each layer of its stack


class Group(NamedTuple):
    title: str  # a titled one is a sublayer
    blocks: tuple[Block, ...]
    joint: str = ""  # between the blocks


class Stack(NamedTuple):
    """From the input to the output."""

    title: str
    layers: int  # how often `repeated` comes; 0 if it is no stack of like layers
    inputs: Group
    repeated: tuple[Group, ...]
    outputs: tuple[Group, ...] = ()

    @property
    def blocks(self) -> list[Block]:
        return [block for group in self.groups for block in group.blocks]

    @property
    def groups(self) -> tuple[Group, ...]:
        return self.inputs, *self.repeated, *self.outputs


@dataclass(frozen=True, eq=False)
class Activation:
    """A block's tensor for one sentence."""

    block: Block
    layer: int
    values: np.ndarray  # [head, row, column]; with one head if it has none. Not a number where it is masked
    axes: dict[str, int]  # the whole tensor's, by name
    rows: tuple[str, ...]
    columns: tuple[str, ...]  # empty where they are only numbered
    origin: Origin = field(default_factory=dict)

    @property
    def shape(self) -> str:
        return "[" + " × ".join(f"{size:,} {name}" for name, size in self.axes.items()) + "]"


_POSITIONS = {
    "sinusoids": "Sines and cosines of each token's place, fast to slow, are added: attention alone knows no order.",
    "learned": "A learned vector for each place is added to the embedding: attention alone knows no order.",
    "buckets": "The embeddings get nothing. Each head adds a learned bias to its scores, by buckets of distance.",
    "rope": "RoPE: each pair of numbers in a query or key is turned by an angle that grows with its place. "
    "These are the cosines, then the sines.",
}
_TURNED = {
    None: " They are shown after RoPE has turned them.",
    "before_rope": " They are shown normed, and then turned by RoPE.",
    "after_rope": " They are shown turned by RoPE, and then normed.",
}
_SOFTMAX = "The last state, times the output matrix, scores every token. The softmax makes those probabilities."


def stacks_of(config: ModelConfig) -> tuple[Stack, ...]:
    if not isinstance(config, LayeredConfig):
        return _recurrent(config)
    softmax = (Group("", (Block("Softmax", "decoder", "softmax", _SOFTMAX, 0),)),)
    layers = {kind: grid.layers for kind, grid in config.attention_grids.items()}
    if config.decoder_only:
        return (_stack("Decoder", config, layers["decoder"], ("decoder",))._replace(outputs=softmax),)
    encoder = _stack("Encoder", config, layers["encoder"], ("encoder",))
    if "decoder" in layers:
        return encoder, _stack("Decoder", config, layers["decoder"], ("decoder", "cross"))._replace(outputs=softmax)
    return (encoder._replace(outputs=softmax if getattr(config, "fills_masks", False) else ()),)


def _stack(title: str, config: LayeredConfig, layers: int, kinds: tuple[Kind, ...]) -> Stack:
    side = kinds[0]
    layer = config.layer_config()
    width = f"{config.d_model} numbers"
    looked_up = f"Each token's own {width}, looked up in a table of {config.vocab_size:,}. They know no context yet."
    embeddings = Block("Embeddings", side, "embedding", looked_up, 0)
    is_added = config.positions in ("sinusoids", "learned")
    part: Part = "bias" if config.positions == "buckets" else "positions"
    positions = Block("Positions", side, part, _POSITIONS[config.positions], 0 if is_added else None)
    norm = "RMS norm" if layer.norm == "rms" else "norm"
    around = f"{norm}, {{}}, {'norm, ' * layer.sandwich_norm}add" if layer.pre_norm else f"{{}}, add, {norm}"
    windows = [window for number in range(layers) if (window := config.layer_config(number).window)]
    sliding = f" In {len(windows)} of the {layers} layers, it sees only the last {windows[0]:,}." if windows else ""
    names = {"encoder": "self-attention", "decoder": "masked self-attention", "cross": "cross attention"}
    how = f"a {layer.activation} gate times a second projection" if layer.gated else layer.activation
    neurons = f"Each token alone is widened to {layer.d_ff:,} neurons, here after {how}, and narrowed again."
    entering = f"What enters this layer: {width} for each token. Each sublayer adds its result to them."
    leaving = "The residual stream after this layer: its input, plus what attention and the feed-forward block added."
    return Stack(
        title,
        layers,
        Group("", (embeddings, positions), "+" if is_added else ""),
        (
            Group("", (Block("Input", side, "stream", entering),)),
            *(Group(around.format(names[kind]), _attention(kind, layer, sliding)) for kind in kinds),
            Group(around.format("feed-forward"), (Block("Neurons", side, "feed_forward", neurons),)),
            Group("", (Block("Residual", side, "residual", leaving),)),
        ),
    )


def _attention(kind: Kind, layer: LayerConfig, sliding: str) -> tuple[Block, ...]:
    whose = "source token, from the encoder's last layer," if kind == "cross" else "token"
    turned = _TURNED[layer.qk_norm] if layer.rope else ""
    shared = f" Each {layer.group} heads share theirs." if layer.group > 1 else ""
    scores = "Q · K" if layer.scale == 1 else f"Q · K × {layer.scale:.3g}"
    masked = f" A token can't see those after it.{sliding}" if kind == "decoder" else ""
    return (
        Block("Q", kind, "queries", f"Queries: what each token looks for, as {layer.d_head} numbers a head.{turned}"),
        Block("K", kind, "keys", f"Keys: what each {whose} offers to be found by.{turned}{shared}"),
        Block("V", kind, "values", f"Values: what each {whose} hands over once it is found.{shared}"),
        Block("Weights", kind, "weights", f"softmax({scores}): each row shares out a weight of 1.{masked}"),
        Block("Heads", kind, "heads", "Weights × V: what each head fetched. All heads are then joined and projected."),
    )


def _recurrent(config: ModelConfig) -> tuple[Stack, ...]:
    def group(name: str, kind: Kind, part: Part | Literal["softmax"], explanation: str, layer: int = 0) -> Group:
        return Group("", (Block(name, kind, part, explanation, layer),))

    looked_up = f"Each token's own {config.d_model} numbers, looked up in a table. Order comes from reading in turn."
    read = "The top layer's state at each token. Each is made from the state before it and the token."
    first = "The decoder's first state, a row for each layer. Without attention, it is all that it knows of the source."
    written = "The top layer's state at each step, made from the state before it and the last token."
    weights = Block("Weights", "cross", "weights", "How well the decoder's state fits each of the encoder's.", 0)
    context = Block("Context vector", "cross", "heads", "The encoder's states, averaged anew by those weights.", 0)
    states = group("States", "encoder", "residual", read, config.encoder_layers - 1)
    summary = group("Summary vector" if config.attention_grids else "Context vector", "cross", "stream", first)
    attention = (Group("attention", (weights, context)),) if config.attention_grids else ()
    decoding = (
        group("States", "decoder", "stream", written),
        *attention,
        group("Softmax", "decoder", "softmax", _SOFTMAX),
    )
    return (
        Stack("Encoder", 0, group("Embeddings", "encoder", "embedding", looked_up), (), (states, summary)),
        Stack("Decoder", 0, group("Embeddings", "decoder", "embedding", looked_up), (), decoding),
    )
