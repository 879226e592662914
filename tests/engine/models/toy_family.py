"""A whole family in one file: one head of attention from the last token to the source's words."""

from dataclasses import dataclass
from typing import Literal

from torch import Tensor, nn

from engine.models.config import Grid, Seq2SeqConfig
from engine.models.huggingface import Description, Family, Importer
from engine.models.layers import padding_bias
from engine.models.protocol import Seq2Seq
from engine.models.tap import HeadAblation, Tap, offer, offer_weights
from engine.tokenizers.sentence_piece import SOURCE_MODEL, load_tokenizer


class ToyConfig(Seq2SeqConfig, frozen=True):
    title = "Toy"

    family: Literal["toy"] = "toy"
    sharpness: float = 1.0

    @property
    def shape(self):
        return f"Toy, width {self.d_model}"

    @property
    def attention_grids(self):
        return {"cross": Grid(layers=1, heads=1)}

    @property
    def attention_scale(self):
        return self.sharpness


@dataclass
class ToyState:
    words: Tensor  # [batch, 1, source, d_model]
    bias: Tensor  # [batch, 1, 1, source]
    tap: Tap | None

    def select(self, beams, sentences=None):
        if sentences is not None:
            self.words = self.words[sentences]
            self.bias = self.bias[sentences]


class Toy(Seq2Seq):
    def __init__(self, config):
        super().__init__()
        self.config = config
        self.embedding = nn.Embedding(config.vocab_size, config.d_model)
        self.output = nn.Linear(config.d_model, config.vocab_size, bias=False)

    def start(self, source, beams, steps, off=()):
        return self._read(source, HeadAblation(self.config, self.device, off))

    def advance(self, tokens, state):
        queries = offer(state.tap, "cross", "queries", 0, self.embedding(tokens)[:, None])
        keys = offer(state.tap, "cross", "keys", 0, state.words)
        weights = offer_weights(state.tap, "cross", 0, queries @ keys.mT * self.config.sharpness, state.bias)
        return (queries + offer(state.tap, "cross", "heads", 0, weights @ state.words))[:, 0]

    def features(self, source, inputs, tap=None):
        return self.advance(inputs, self._read(source, tap))

    def _read(self, source, tap):
        words = self.embedding(source)
        return ToyState(words[:, None], padding_bias(source == self.config.pad_id, words.dtype), tap)


class ToyImporter(Importer[ToyConfig]):
    model_type = "plaything"
    title = "Plaything"
    vocabulary_files = (SOURCE_MODEL,)

    def describe(self, settings, folder):
        return Description(ToyConfig(**settings["shape"]), "en", {"de": ""})

    def read_tokenizer(self, folder):
        return load_tokenizer(folder)

    def weight_names(self, config):
        return {"embedding": ("words",), "output": ("head",)}


FAMILY = Family(ToyConfig, f"{__name__}:Toy", ToyImporter())
