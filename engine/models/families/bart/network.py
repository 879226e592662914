"""BART: the Transformer with fairseq's positions, of which the encoder and the decoder each have their own."""

import math

import torch
from torch import Tensor, nn

from engine.models.config import Kind
from engine.models.encoder_decoder import EncoderDecoder, Index
from engine.models.families.bart import BartConfig
from engine.models.tap import Tap, add_tapped_positions

_FIRST_POSITION = 2  # fairseq counts from after the id of its padding


class Bart(EncoderDecoder):
    config: BartConfig

    def __init__(self, config: BartConfig) -> None:
        super().__init__(config)
        d_model = config.d_model
        self.embedding = nn.Embedding(config.vocab_size, d_model, config.pad_id)
        self.output = nn.Linear(d_model, config.vocab_size)
        if config.tied_output:
            self.output.weight = self.embedding.weight
        self.embedding_scale = d_model**0.5 if config.scale_embedding else 1.0
        is_learned = config.positions == "learned"
        self.target_positions = LearnedPositions(config) if is_learned else Sinusoids(config)
        self.source_positions = LearnedPositions(config) if is_learned else self.target_positions

    def add_positions(self, words: Tensor, positions: Index, kind: Kind = "decoder", tap: Tap | None = None) -> Tensor:
        side = self.source_positions if kind == "encoder" else self.target_positions
        return side.norm(add_tapped_positions(words * self.embedding_scale, side(positions), kind, tap))


class LearnedPositions(nn.Module):
    def __init__(self, config: BartConfig) -> None:
        super().__init__()
        self.table = nn.Embedding(_FIRST_POSITION + config.max_tokens, config.d_model)
        self.norm = nn.LayerNorm(config.d_model)  # of their sum with the embeddings

    def forward(self, positions: Index) -> Tensor:
        return self.table.weight[_FIRST_POSITION:][positions]


class Sinusoids(nn.Module):
    """Unlike Marian's, the longest wavelength is exactly 10,000 × 2π."""

    table: Tensor

    def __init__(self, config: BartConfig) -> None:
        super().__init__()
        half = config.d_model // 2
        # On the CPU by name, since a model is built on the meta device. In float32, as the weights were trained.
        rates = (torch.arange(half, device="cpu") * -(math.log(10_000) / max(half - 1, 1))).exp()
        angles = (_FIRST_POSITION + torch.arange(config.max_tokens, device="cpu"))[:, None] * rates
        table = nn.functional.pad(torch.cat([angles.sin(), angles.cos()], 1), (0, config.d_model % 2))
        self.register_buffer("table", table, persistent=False)
        self.norm = nn.Identity()

    def forward(self, positions: Index) -> Tensor:
        return self.table[positions]
