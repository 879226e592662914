"""T5's network: relative position bias, learned for each bucket of distances."""

import math

import torch
from torch import Tensor, nn

from engine.models.encoder_decoder import EncoderDecoder
from engine.models.families.t5 import T5Config
from engine.models.protocol import NormFold


class T5(EncoderDecoder):
    config: T5Config

    def __init__(self, config: T5Config) -> None:
        super().__init__(config)
        self.embedding = nn.Embedding(config.vocab_size, config.d_model)
        self.encoder_distances = nn.Embedding(config.buckets, config.heads)
        self.decoder_distances = nn.Embedding(config.buckets, config.heads)
        self.output = nn.Linear(config.d_model, config.vocab_size, bias=False)
        if config.tied_output:
            self.output.weight = self.embedding.weight
        if config.scale_output:
            self.output_scale = config.d_model**-0.5

    def position_bias(self, length: int, causal: bool) -> Tensor:
        positions = torch.arange(length, device=self.device)
        ahead = positions - positions[:, None]  # [query, key]
        buckets = self.config.buckets
        farthest = self.config.max_distance
        if causal:
            bias = self.decoder_distances(_bucket(ahead.neg().clamp(min=0), buckets, farthest))
        else:
            half = buckets // 2
            bias = self.encoder_distances(_bucket(ahead.abs(), half, farthest) + half * (ahead > 0))
        return bias.permute(2, 0, 1).contiguous()[None]

    def norm_folds(self) -> list[NormFold]:
        """All of them: T5's norm weights differ a hundredfold, and a byte can't hold an input scaled by them."""
        readers = {
            self.encoder_norm: [layer.cross.key_value for layer in self.decoder],
            self.decoder_norm: [self.output],
        }
        for layer in (*self.encoder, *self.decoder):
            readers[layer.attention_norm] = [layer.attention.query_key_value]
            readers[layer.feed_forward_norm] = [layer.feed_forward.up]
        for layer in self.decoder:
            readers[layer.cross_norm] = [layer.cross.query]
        return [NormFold(norm, linears) for norm, linears in readers.items()]


def _bucket(distance: Tensor, buckets: int, farthest: int) -> Tensor:
    """Near distances get a bucket each; the other half of the buckets widen logarithmically."""
    near = buckets // 2
    share = (distance.clamp(min=near) / near).log() / math.log(farthest / near)
    far = (near + (share * (buckets - near)).long()).clamp(max=buckets - 1)
    return torch.where(distance < near, distance, far)
