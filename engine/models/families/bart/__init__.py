"""BART (Lewis et al., 2020), and the models that grew from it: mBART, M2M-100 and NLLB."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from engine.files.versions import read_json
from engine.models.config import Activation, EncoderDecoderConfig, LayerConfig, Positions
from engine.models.families.bart import vocabulary
from engine.models.families.bart.vocabulary import language_of_token
from engine.models.families.transformer import OUTPUT_BIAS, common_shape, stack_names
from engine.models.huggingface import (
    CONFIG_FILE,
    OUTPUT,
    Description,
    Family,
    Importer,
    Json,
    Names,
    Weights,
    generation_settings,
    is_tied,
    tokenizer_settings,
    with_alias,
    with_output_bias,
)
from engine.system.errors import ModelError
from engine.text.languages import pick_language
from engine.tokenizers.base import Tokenizer
from engine.tokenizers.tokenizer_json import OPENING

Variant = Literal["BART", "mBART", "M2M-100"]  # NLLB is an M2M-100 with another vocabulary


class BartConfig(EncoderDecoderConfig, frozen=True):
    title = "BART"

    family: Literal["bart"] = "bart"
    variant: Variant = "BART"
    activation: Activation = "gelu"
    scale_embedding: bool = False
    tied_output: bool = True

    @property
    def positions(self) -> Positions:
        return "sinusoids" if self.variant == "M2M-100" else "learned"

    @property
    def shape(self) -> str:
        return self.variant + super().shape.removeprefix(self.title)

    def layer_config(self, layer: int = 0) -> LayerConfig:
        return replace(super().layer_config(), pre_norm=self.variant != "BART")


_VARIANTS: dict[str, Variant] = {"bart": "BART", "mbart": "mBART", "m2m_100": "M2M-100"}
_EMBEDDING = "shared.weight"


class BartImporter(Importer[BartConfig]):
    model_type = "bart"
    other_model_types = ("mbart", "m2m_100")
    title = "BART, mBART, M2M-100, NLLB"
    vocabulary_files = vocabulary.FILES

    def describe(self, settings: Json, folder: Path) -> Description:
        generation = generation_settings(settings, folder)
        tokens = vocabulary.language_tokens(settings, folder)
        if not tokens:
            forces = generation.get("forced_bos_token_id") is not None or settings.get(
                "force_bos_token_to_be_generated"
            )
            config = _config(settings, generation.get("decoder_start_token_id"))
            return Description(config, target_tokens={"": OPENING} if forces else {})
        by_language = {language_of_token(token): token for token in tokens}
        by_id = {i: language_of_token(token) for token, i in tokens.items()}
        stated = tokenizer_settings(folder)
        source = pick_language(language_of_token(stated.get("src_lang") or "en"), by_language) or next(
            iter(by_language)
        )
        # `transformers` copies the source's language there, if it is given no other.
        target = next(
            (each for each in by_language.keys() - {source} if stated.get("tgt_lang") in (each, by_language[each])),
            None,
        )
        start_id = generation.get("decoder_start_token_id")
        if vocabulary.is_first_mbart(settings, folder):
            # Its decoder starts from the language's token, so the language is a part of the config.
            target = by_id.get(start_id or -1, target)
            config = _config(settings, tokens[by_language[target or source]])
            return Description(config, source, {target or "": ""}, source_tokens=by_language, source_token_last=True)
        target = by_id.get(generation.get("forced_bos_token_id", -1), target)
        return Description(
            _config(settings, start_id),
            source,
            dict.fromkeys([*filter(None, [target]), *by_language], ""),
            needs_target=target is None,
            source_tokens=by_language,
            target_tokens=by_language,
            source_token_last=bool(stated.get("legacy_behaviour")),
        )

    def read_tokenizer(self, folder: Path) -> Tokenizer:
        return vocabulary.read_tokenizer(read_json(folder / CONFIG_FILE, ModelError), folder)

    def weight_names(self, config: BartConfig) -> Names:
        return {
            "embedding": ("shared",),
            "output.weight": (OUTPUT,),
            "output.bias": (OUTPUT_BIAS,),
            "source_positions.table": ("encoder.embed_positions",),
            "source_positions.norm": ("encoder.layernorm_embedding",),
            "target_positions.table": ("decoder.embed_positions",),
            "target_positions.norm": ("decoder.layernorm_embedding",),
            "encoder_norm": ("encoder.layer_norm",),
            "decoder_norm": ("decoder.layer_norm",),
            **stack_names(config, ""),
        }

    def tidy(self, config: BartConfig, stored: Weights) -> Weights:
        stored = {name.removeprefix("model."): weight for name, weight in stored.items()}
        stored = with_alias(stored, _EMBEDDING, ("encoder.embed_tokens.weight", "decoder.embed_tokens.weight", OUTPUT))
        return with_output_bias(stored, OUTPUT_BIAS, _EMBEDDING, config.vocab_size)

    def complete(self, config: BartConfig, stored: Weights) -> BartConfig:
        return config.model_copy(update={"tied_output": is_tied(stored, _EMBEDDING, OUTPUT)})


def _config(settings: Json, start_id: int | None) -> BartConfig:
    variant = _VARIANTS[settings["model_type"]]
    return BartConfig(
        **common_shape(settings, variant),
        variant=variant,
        vocab_size=settings["vocab_size"],
        start_id=settings["eos_token_id"] if start_id is None else start_id,
    )


FAMILY = Family(BartConfig, f"{__name__}.network:Bart", BartImporter())
