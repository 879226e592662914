"""The Transformer of "Attention Is All You Need", in Marian's shape."""

import torch
from torch import Tensor, nn

from engine.models.config import Kind
from engine.models.encoder_decoder import EncoderDecoder, Index
from engine.models.families.transformer import TransformerConfig
from engine.models.tap import Tap, add_tapped_positions


class Transformer(EncoderDecoder):
    config: TransformerConfig
    positions: Tensor

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__(config)
        d_model = config.d_model
        self.embedding = nn.Embedding(config.vocab_size, d_model, config.pad_id)
        self.source_embedding = self.embedding
        if config.source_vocab_size:
            self.source_embedding = nn.Embedding(config.source_vocab_size, d_model, self.source_pad_id)
        self.output = nn.Linear(d_model, config.vocab_size)
        if config.tied_output:
            self.output.weight = self.embedding.weight
        self.embedding_scale = d_model**0.5 if config.scale_embedding else 1.0
        self.register_buffer("positions", sinusoids(config.max_tokens, d_model), persistent=False)

    @property
    def source_pad_id(self) -> int:
        return self.config.pad_id if self.config.source_pad_id is None else self.config.source_pad_id

    def look_up_source(self, source: Tensor) -> Tensor:
        return self.source_embedding(source)

    def add_positions(self, words: Tensor, positions: Index, kind: Kind = "decoder", tap: Tap | None = None) -> Tensor:
        return add_tapped_positions(words * self.embedding_scale, self.positions[positions], kind, tap)


def sinusoids(length: int, d_model: int) -> Tensor:
    """[position, d_model]: sines in the first half, cosines in the second."""
    # On the CPU by name: a model is built on the meta device, and no file holds this table.
    wavelengths = 10_000 ** (torch.arange(0, d_model, 2, dtype=torch.float64, device="cpu") / d_model)
    angles = torch.arange(length, device="cpu")[:, None] / wavelengths
    return torch.cat([angles.sin(), angles[:, : d_model // 2].cos()], 1).float()
