"""BERT (Devlin et al., 2019), DistilBERT, RoBERTa and XLM-R: encoders, which are inspected and fill masks."""

from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import NonNegativeInt

from engine.files.text_files import read_lines
from engine.files.versions import read_json
from engine.models.config import Activation, EncoderConfig, Grid, Kind, LayerConfig, LayeredConfig, Positions
from engine.models.huggingface import (
    Description,
    Family,
    Importer,
    Json,
    Names,
    Weights,
    activation_named,
    added_tokens,
    is_tied,
    layer_names,
    tokenizer_settings,
    with_alias,
)
from engine.system.errors import ModelError
from engine.tokenizers.encoder_only import SEPARATOR, EncoderTokenizer, JsonEncoderTokenizer, WordPiece
from engine.tokenizers.sentence_piece import SOURCE_IDS
from engine.tokenizers.tokenizer_json import JSON_TOKENIZER, MASK, MERGES, Framing, json_files

Variant = Literal["BERT", "DistilBERT", "RoBERTa", "XLM-R"]


class BertConfig(EncoderConfig, LayeredConfig, frozen=True):
    title = "BERT"

    family: Literal["bert"] = "bert"
    variant: Variant = "BERT"
    activation: Activation = "gelu"
    segments: NonNegativeInt = 2  # DistilBERT has none
    first_position: NonNegativeInt = 0
    tied_output: bool = True
    norm_eps: float = 1e-12

    @property
    def shape(self) -> str:
        return f"{self.variant}, {self.encoder_layers} layers, {self.heads} heads, width {self.d_model}"

    @property
    def attention_grids(self) -> dict[Kind, Grid]:
        return {"encoder": Grid(self.encoder_layers, self.heads)}

    @property
    def positions(self) -> Positions:
        return "learned"

    def layer_config(self, layer: int = 0) -> LayerConfig:
        return replace(super().layer_config(), norm_eps=self.norm_eps)


_VARIANTS: dict[str, Variant] = {
    "bert": "BERT",
    "distilbert": "DistilBERT",
    "roberta": "RoBERTa",
    "xlm-roberta": "XLM-R",
}
_EMBEDDING = "embeddings.word_embeddings.weight"
_PIECES = "vocab.txt"
_LAYER = {
    "attention.query_key_value": "attention.self.query attention.self.key attention.self.value",
    "attention.out": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "feed_forward.up": "intermediate.dense",
    "feed_forward.down": "output.dense",
    "feed_forward_norm": "output.LayerNorm",
}
_DISTILLED_LAYER = {
    "attention.query_key_value": "attention.q_lin attention.k_lin attention.v_lin",
    "attention.out": "attention.out_lin",
    "attention_norm": "sa_layer_norm",
    "feed_forward.up": "ffn.lin1",
    "feed_forward.down": "ffn.lin2",
    "feed_forward_norm": "output_layer_norm",
}
# DistilBERT's config has other words for the same things.
_DISTILLED_SETTINGS = {
    "hidden_size": "dim",
    "num_hidden_layers": "n_layers",
    "num_attention_heads": "n_heads",
    "intermediate_size": "hidden_dim",
    "hidden_act": "activation",
}


class _Predictor(NamedTuple):
    """Their names for its parts."""

    hidden: str
    norm: str
    output: str
    bias: str  # the output's


_ROBERTAS = _Predictor("lm_head.dense", "lm_head.layer_norm", "lm_head.decoder", "lm_head.bias")
_PREDICTORS: dict[Variant, _Predictor] = {
    "BERT": _Predictor(
        "cls.predictions.transform.dense",
        "cls.predictions.transform.LayerNorm",
        "cls.predictions.decoder",
        "cls.predictions.bias",
    ),
    "DistilBERT": _Predictor("vocab_transform", "vocab_layer_norm", "vocab_projector", "vocab_projector.bias"),
    "RoBERTa": _ROBERTAS,
    "XLM-R": _ROBERTAS,
}


class BertImporter(Importer[BertConfig]):
    model_type = "bert"
    other_model_types = ("distilbert", "roberta", "xlm-roberta")
    title = "BERT, DistilBERT, RoBERTa, XLM-R"
    vocabulary_files = (_PIECES, JSON_TOKENIZER, SOURCE_IDS, MERGES)

    def describe(self, settings: Json, folder: Path) -> Description:
        variant = _VARIANTS[settings["model_type"]]
        if settings.get("position_embedding_type", "absolute") != "absolute" or settings.get("is_decoder"):
            raise ModelError(f"Beamscope opens only {variant} encoders with absolute positions.")
        if variant == "DistilBERT":
            renamed = {berts: settings[own] for berts, own in _DISTILLED_SETTINGS.items()}
            settings = settings | renamed | {"type_vocab_size": 0}
        is_fairseqs = variant in ("RoBERTa", "XLM-R")
        pad_id = settings.get("pad_token_id")
        pad_id = int(is_fairseqs) if pad_id is None else pad_id
        first_position = pad_id + 1 if is_fairseqs else 0
        config = BertConfig(
            variant=variant,
            vocab_size=settings["vocab_size"],
            d_model=settings["hidden_size"],
            encoder_layers=settings["num_hidden_layers"],
            heads=settings["num_attention_heads"],
            d_ff=settings["intermediate_size"],
            activation=activation_named(settings["hidden_act"]),
            max_tokens=settings["max_position_embeddings"] - first_position,
            first_position=first_position,
            segments=settings["type_vocab_size"],
            norm_eps=settings.get("layer_norm_eps", 1e-12),
            pad_id=pad_id,
        )
        return Description(config)

    def read_tokenizer(self, folder: Path) -> EncoderTokenizer:
        """The files tell its kind, since some BERTs have XLM-R's, and some RoBERTas BERT's."""
        has_json = (folder / JSON_TOKENIZER).is_file()
        if (folder / _PIECES).is_file():
            lines = (line.rstrip(" \t") for line in read_lines(folder / _PIECES))
            ids = {piece: i for i, piece in enumerate(lines) if piece}
        elif has_json and SEPARATOR in added_tokens(folder):
            ids = read_json(folder / JSON_TOKENIZER, ModelError)["model"]["vocab"]
        elif has_json or (folder / MERGES).is_file():
            return JsonEncoderTokenizer(json_files(folder, Framing(typed=(MASK,))))
        else:
            raise ModelError(f"{folder} has no {_PIECES} or {JSON_TOKENIZER}, the model's vocabulary.")
        settings = tokenizer_settings(folder)
        return WordPiece(
            ids,
            lowercase=settings.get("do_lower_case", True),
            strip_accents=settings.get("strip_accents"),
            split_chinese=settings.get("tokenize_chinese_chars", True),
        )

    def weight_names(self, config: BertConfig) -> Names:
        predictor = _PREDICTORS[config.variant]
        is_distilled = config.variant == "DistilBERT"
        layers, parts = ("transformer.layer", _DISTILLED_LAYER) if is_distilled else ("encoder.layer", _LAYER)
        return {
            "embedding": ("embeddings.word_embeddings",),
            "position_embedding": ("embeddings.position_embeddings",),
            "segment_embedding": ("embeddings.token_type_embeddings",),
            "embedding_norm": ("embeddings.LayerNorm",),
            "predictor.hidden": (predictor.hidden,),
            "predictor.norm": (predictor.norm,),
            "predictor.output": (predictor.output,),
            **layer_names("encoder", layers, config.encoder_layers, parts),
        }

    def tidy(self, config: BertConfig, stored: Weights) -> Weights:
        predictor = _PREDICTORS[config.variant]
        plain = {_plain_name(name): weight for name, weight in stored.items()}
        plain = with_alias(plain, _EMBEDDING, (f"{predictor.output}.weight",))
        return with_alias(plain, f"{predictor.output}.bias", (predictor.bias,))

    def complete(self, config: BertConfig, stored: Weights) -> BertConfig:
        predictor = _PREDICTORS[config.variant]
        changes = {
            "fills_masks": {f"{predictor.hidden}.weight", f"{predictor.output}.bias"} <= stored.keys(),
            "tied_output": is_tied(stored, _EMBEDDING, f"{predictor.output}.weight"),
        }
        return config.model_copy(update=changes)


def _plain_name(name: str) -> str:
    """A model with a head has a prefix. Older checkpoints have TensorFlow's names for a norm's weights."""
    name = name.removeprefix("bert.").removeprefix("distilbert.").removeprefix("roberta.")
    return name.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")


FAMILY = Family(BertConfig, f"{__name__}.network:Bert", BertImporter())
