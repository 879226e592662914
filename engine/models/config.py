"""Each family's shape, as a model folder stores it."""

from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt

Kind = Literal["encoder", "decoder", "cross"]
Activation = Literal["relu", "swish", "gelu", "gelu_new"]
Cell = Literal["rnn", "lstm", "gru"]
Bridge = Literal["last", "transform", "all"]
RecurrentAttention = Literal["none", "bahdanau", "luong"]


class Head(NamedTuple):
    """One attention head, counted from zero."""

    kind: Kind
    layer: int
    head: int


class CommonConfig(BaseModel, frozen=True, extra="forbid"):
    vocab_size: PositiveInt
    d_model: PositiveInt
    encoder_layers: PositiveInt
    pad_id: NonNegativeInt
    max_tokens: PositiveInt = 512
    dropout: float = 0.0


class Seq2SeqConfig(CommonConfig, frozen=True):
    decoder_layers: PositiveInt
    start_id: NonNegativeInt
    end_id: NonNegativeInt
    banned_ids: tuple[int, ...] = ()


class TransformerConfig(Seq2SeqConfig, frozen=True):
    family: Literal["transformer"] = "transformer"
    heads: PositiveInt
    d_ff: PositiveInt
    activation: Activation = "relu"
    pre_norm: bool = False
    scale_embedding: bool = True
    tied_output: bool = True
    # Set where the source has a vocabulary and an embedding of its own.
    source_vocab_size: PositiveInt | None = None
    source_pad_id: NonNegativeInt | None = None


class T5Config(Seq2SeqConfig, frozen=True):
    family: Literal["t5"] = "t5"
    heads: PositiveInt
    d_head: PositiveInt
    d_ff: PositiveInt
    activation: Activation = "relu"
    gated: bool = False
    tied_output: bool = True
    scale_output: bool = True
    buckets: PositiveInt = 32
    max_distance: PositiveInt = 128
    norm_eps: float = 1e-6


class RecurrentConfig(Seq2SeqConfig, frozen=True):
    family: Literal["recurrent"] = "recurrent"
    cell: Cell = "lstm"
    bidirectional: bool = True
    bridge: Bridge = "transform"
    attention: RecurrentAttention = "luong"


class BertConfig(CommonConfig, frozen=True):
    family: Literal["bert"] = "bert"
    heads: PositiveInt
    d_ff: PositiveInt
    activation: Activation = "gelu"
    segments: PositiveInt = 2
    norm_eps: float = 1e-12


ModelConfig = Annotated[TransformerConfig | T5Config | RecurrentConfig | BertConfig, Field(discriminator="family")]
