"""A model's shape, as its folder stores it, and what a model of that shape can do. No torch.

Each family subclasses one of these. The rest of Beamscope asks the config, never which family it is.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

from pydantic import BaseModel, Field, NonNegativeInt, PositiveFloat, PositiveInt

from engine.system.errors import SettingError

Kind = Literal["encoder", "decoder", "cross"]
Activation = Literal["relu", "swish", "gelu", "gelu_new"]
# What a tap is offered.
Part = Literal[
    "embedding",  # [batch, token, d_model], as looked up: unscaled, with no position. Its layer is 0.
    "positions",  # [batch or 1, token, d_model], added to that, in layer 0. Or, in each layer, RoPE's cosines and sines
    "stream",  # [batch, token, d_model]: what a block of attention starts from, and adds its output to
    "queries",  # [batch, head, query, d_head]
    "keys",  # [batch, head, key, d_head]
    "values",  # [batch, head, key, d_head]
    "products",  # [batch, head, query, key], scaled, before the bias
    "bias",  # the position bias and the masks; broadcasts to the products
    "weights",  # [batch, head, query, key]
    "heads",  # [batch, head, query, d_head]: what each head passes on
    "feed_forward",  # [batch, token, d_ff]: the neurons, after their activation
    "residual",  # [batch, token, d_model]: a layer's output. A recurrent model offers its last layers' only.
]
NO_ATTENTION = (
    "This model has no attention. Its decoder starts from one vector that must hold the whole source, "
    "and never looks back, which is why it loses track of long sentences."
)
Positions = Literal["sinusoids", "learned", "buckets", "rope", "none"]


class Head(NamedTuple):
    """One attention head, counted from zero."""

    kind: Kind
    layer: int
    head: int


class Grid(NamedTuple):
    """How many heads one kind of attention has."""

    layers: int
    heads: int


def stored_as(key: str, default: object) -> Any:
    """A field that `model.json` has under another name."""
    return Field(default, validation_alias=key, serialization_alias=key)


class _Stored(BaseModel, frozen=True, extra="forbid", validate_by_name=True, serialize_by_alias=True):
    pass


class Rope(_Stored, frozen=True):
    """RoPE's frequencies: how fast each pair of a head's elements rotates from one position to the next."""

    base: PositiveFloat = 10_000.0
    scaling_factor: PositiveFloat = stored_as("slowing", 1.0)  # position interpolation (Chen et al., 2023)
    # Llama 3 scales only the wavelengths above the second, and blends those between the two.
    blended: tuple[PositiveFloat, PositiveFloat] | None = None


@dataclass(frozen=True)
class LayerConfig:
    """All in which two Transformer layers can differ. A back end reads this, and never asks for the family."""

    d_model: int
    heads: int
    d_head: int
    d_ff: int
    activation: Activation
    dropout: float
    scale: float  # of query · key
    norm: Literal["layer", "rms"] = "layer"
    norm_eps: float = 1e-5
    pre_norm: bool = False
    sandwich_norm: bool = False  # x + post_norm(block(norm(x)))
    bias: bool = True
    query_bias: bool = False  # of queries, keys and values, where the other linear layers have none
    gated: bool = False  # a GLU feed-forward block
    group: int = 1  # how many heads share their keys and values
    rope: Rope | None = None
    qk_norm: Literal["before_rope", "after_rope"] | None = None
    window: int | None = None  # sliding: a query sees so many positions, its own included

    @property
    def key_heads(self) -> int:
        return self.heads // self.group


class ModelConfig(_Stored, frozen=True):
    title: ClassVar[str]  # the family's name in a message
    translates: ClassVar[bool]
    # Whether its activations stay within float16's range.
    float16_safe: ClassVar[bool] = True
    # Its source is then a prompt, so it can be asked for anything, in any language.
    decoder_only: ClassVar[bool] = False

    family: str
    vocab_size: PositiveInt
    d_model: PositiveInt
    encoder_layers: PositiveInt
    pad_id: NonNegativeInt
    max_tokens: PositiveInt = 512
    dropout: float = 0.0

    @property
    @abstractmethod
    def shape(self) -> str:
        """In one line, for a reader."""

    @property
    @abstractmethod
    def attention_grids(self) -> dict[Kind, Grid]:
        """Each kind of attention that the model has, the most telling first."""

    @property
    @abstractmethod
    def attention_scale(self) -> float | None:
        """What query · key is multiplied by. None where a score is no such product."""

    @property
    def positions(self) -> Positions:
        """How it knows the order of the tokens."""
        return "none"

    @property
    def special_ids(self) -> tuple[int, ...]:
        return (self.pad_id,)

    @property
    def flaw(self) -> str | None:
        """Why no model can have this shape, if none can."""
        return None

    def names_of(self, head: Head) -> tuple[Head, ...]:
        """Every kind of attention that shows this same head, its own first."""
        return (head,)

    def require_head(self, head: Head) -> None:
        kind, layer, number = head
        grid = self.attention_grids.get(kind)
        if grid is None:
            raise SettingError(
                f"This model has no {kind} attention. It has: {', '.join(self.attention_grids) or 'none'}."
            )
        if not 0 <= layer < grid.layers:
            raise SettingError(f"This model has no layer {layer} in its {kind} attention, only 0 to {grid.layers - 1}.")
        if not 0 <= number < grid.heads:
            raise SettingError(f"This model has no head {number} in its {kind} attention, only 0 to {grid.heads - 1}.")


class LayeredConfig(ModelConfig, frozen=True):
    """A model of Transformer layers."""

    heads: PositiveInt
    d_ff: PositiveInt
    activation: Activation

    def layer_config(self, layer: int = 0) -> LayerConfig:
        """The original Transformer's. A family replaces what it does differently."""
        d_head = max(self.d_model // self.heads, 1)
        return LayerConfig(self.d_model, self.heads, d_head, self.d_ff, self.activation, self.dropout, d_head**-0.5)

    @property
    def attention_scale(self) -> float:
        return self.layer_config().scale

    @property
    def flaw(self) -> str | None:
        is_uneven = self.d_model % self.heads and "d_head" not in type(self).model_fields
        return f"its width {self.d_model} can't be divided among {self.heads} heads" if is_uneven else None


class EncoderConfig(ModelConfig, frozen=True):
    """A model that only reads. Its network is a `TextEncoder`, and its tokenizer a `EncoderTokenizer`."""

    translates = False

    fills_masks: bool = False  # one that was fine-tuned for another task has lost the layer for that


class Seq2SeqConfig(ModelConfig, frozen=True):
    """A model that translates. Its network is a `Seq2Seq`, and its tokenizer a `Tokenizer`."""

    translates = True
    # Whether its network is an `EncoderDecoder`, whose step can be captured as a CUDA graph.
    graphable: ClassVar[bool] = False

    decoder_layers: PositiveInt
    start_id: NonNegativeInt
    end_id: NonNegativeInt
    banned_ids: tuple[int, ...] = ()

    @property
    def end_ids(self) -> tuple[int, ...]:
        """Each ends what the model writes."""
        return (self.end_id,)

    @property
    def special_ids(self) -> tuple[int, ...]:
        return (self.pad_id, self.start_id, *self.end_ids, *self.banned_ids)

    def longest_target(self, source_length: int) -> int:
        return self.max_tokens

    def fits(self, source_length: int, target_length: int) -> bool:
        return source_length <= self.max_tokens and target_length <= self.longest_target(source_length)

    @property
    def source_embeddings(self) -> int:
        """How many source tokens have an embedding."""
        return self.vocab_size


class EncoderDecoderConfig(Seq2SeqConfig, LayeredConfig, frozen=True):
    """An encoder and a decoder of attention layers. Its network is an `EncoderDecoder`."""

    graphable = True

    @property
    def shape(self) -> str:
        layers = f"{self.encoder_layers} + {self.decoder_layers} layers"
        return f"{self.title}, {layers}, {self.heads} heads, width {self.d_model}"

    @property
    def attention_grids(self) -> dict[Kind, Grid]:
        encoder = Grid(self.encoder_layers, self.heads)
        decoder = Grid(self.decoder_layers, self.heads)
        return {"cross": decoder, "encoder": encoder, "decoder": decoder}


class DecoderOnlyConfig(Seq2SeqConfig, LayeredConfig, frozen=True):
    """One stack, which reads a prompt and writes on. Its network is a `DecoderOnly`, and `max_tokens` holds both."""

    decoder_only = True

    encoder_layers: NonNegativeInt = 0
    norm_eps: float = 1e-5
    tied_output: bool = True
    other_end_ids: tuple[int, ...] = ()

    @property
    def positions(self) -> Positions:
        return "rope" if self.layer_config().rope else "learned"

    @property
    def cache_width(self) -> int:
        """The numbers that one token takes in the KV cache."""
        layer = self.layer_config()
        return 2 * self.decoder_layers * layer.key_heads * layer.d_head

    @property
    def embedding_scale(self) -> float:
        return 1.0

    @property
    def shape(self) -> str:
        return f"{self.title}, {self.decoder_layers} layers, {self.heads} heads, width {self.d_model}"

    @property
    def attention_grids(self) -> dict[Kind, Grid]:
        """Three parts of one attention: see `decoder_only.py`."""
        grid = Grid(self.decoder_layers, self.heads)
        return {"cross": grid, "encoder": grid, "decoder": grid}

    @property
    def end_ids(self) -> tuple[int, ...]:
        return (self.end_id, *self.other_end_ids)

    def names_of(self, head: Head) -> tuple[Head, ...]:
        return head._replace(kind="decoder"), head._replace(kind="cross"), head._replace(kind="encoder")

    def longest_target(self, source_length: int) -> int:
        return self.max_tokens - source_length + 1  # the last token that it writes is never read
