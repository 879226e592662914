"""Recurrent sequence-to-sequence models (Sutskever et al., 2014). They have no Hugging Face format."""

from typing import Literal

from engine.models.config import Grid, Kind, Seq2SeqConfig
from engine.models.huggingface import Family

Cell = Literal["rnn", "lstm", "gru"]
Bridge = Literal["last", "transform", "all"]
RecurrentAttention = Literal["none", "bahdanau", "luong"]


class RecurrentConfig(Seq2SeqConfig, frozen=True):
    title = "recurrent"

    family: Literal["recurrent"] = "recurrent"
    cell: Cell = "lstm"
    bidirectional: bool = True
    bridge: Bridge = "transform"
    attention: RecurrentAttention = "luong"

    @property
    def shape(self) -> str:
        layers = f"{self.encoder_layers} + {self.decoder_layers} layers"
        attention = "no" if self.attention == "none" else self.attention.title()
        return f"{self.cell.upper()}, {layers}, {attention} attention, width {self.d_model}"

    @property
    def attention_grids(self) -> dict[Kind, Grid]:
        return {} if self.attention == "none" else {"cross": Grid(layers=1, heads=1)}

    @property
    def attention_scale(self) -> float | None:
        return None if self.attention == "bahdanau" else 1.0


FAMILY = Family(RecurrentConfig, f"{__name__}.network:Recurrent")
