"""BERT: post-norm encoder layers over learned positions and segments."""

from torch import Tensor, nn

from engine.models.families.bert import BertConfig
from engine.models.layers import ACTIVATIONS, EncoderLayer, new_norm, padding_bias, stacked
from engine.models.protocol import TextEncoder
from engine.models.tap import Tap, add_tapped_positions, offer


class Bert(TextEncoder):
    config: BertConfig

    def __init__(self, config: BertConfig) -> None:
        super().__init__()
        self.config = config
        d_model = config.d_model
        layer = config.layer_config()
        self.embedding = nn.Embedding(config.vocab_size, d_model)
        self.position_embedding = nn.Embedding(config.first_position + config.max_tokens, d_model)
        self.segment_embedding = nn.Embedding(config.segments, d_model) if config.segments else None
        self.embedding_norm = new_norm(layer)
        self.encoder = stacked(EncoderLayer(layer, i) for i in range(config.encoder_layers))
        if config.fills_masks:
            self.predictor = Predictor(config)
            if config.tied_output:
                self.predictor.output.weight = self.embedding.weight

    def forward(self, tokens: Tensor, segments: Tensor, tap: Tap | None = None) -> Tensor:
        positions = self.position_embedding.weight[self.config.first_position :][: tokens.shape[1]]
        words = offer(tap, "encoder", "embedding", 0, self.embedding(tokens))
        if self.segment_embedding is not None:
            words = words + self.segment_embedding(segments)
        x = self.embedding_norm(add_tapped_positions(words, positions, "encoder", tap))
        bias = padding_bias(tokens == self.config.pad_id, x.dtype)
        for layer in self.encoder:
            x = layer.encode(x, bias, tap)
        return x

    def predict(self, states: Tensor) -> Tensor:
        return self.predictor(states)


class Predictor(nn.Module):
    def __init__(self, config: BertConfig) -> None:
        super().__init__()
        self.hidden = nn.Linear(config.d_model, config.d_model)
        self.activation = ACTIVATIONS[config.activation if config.variant.endswith("BERT") else "gelu"]
        self.norm = nn.LayerNorm(config.d_model, config.norm_eps)
        self.output = nn.Linear(config.d_model, config.vocab_size)

    def forward(self, states: Tensor) -> Tensor:
        return self.output(self.norm(self.activation(self.hidden(states))))
