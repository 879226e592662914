"""The model card: all there is to know of a model without loading its weights.

It is our `model.json`. `huggingface_folder.py` reads one from a Hugging Face folder.
"""

import warnings
from pathlib import Path
from typing import Literal, cast

from pydantic import (
    BaseModel,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SerializeAsAny,
    field_validator,
)

from engine.files.versions import FORMAT_VERSION, read_stored
from engine.models.config import Kind, ModelConfig, Seq2SeqConfig
from engine.models.families import families
from engine.system.errors import ModelError, SettingError
from engine.text.languages import (
    english_name,
    is_one_language,
    is_written_by,
    known_tag,
    language_code,
    language_tag,
    pick_language,
    same_language,
    variety_name,
)
from engine.tokenizers.base import Tokenizer

CARD_FILE = "model.json"
WEIGHTS_FILE = "model.safetensors"


class Generation(BaseModel, frozen=True):
    """How a model's makers ask it to write. Lengths count the end token, and the defaults are `transformers`'."""

    prefix: str = ""  # of the source
    beam: PositiveInt | None = None
    length_penalty: float = 1.0  # log P is divided by the length to this power
    early_stopping: bool | Literal["never"] = False
    min_length: NonNegativeInt = 0
    max_length: PositiveInt | None = None
    no_repeat: NonNegativeInt = 0  # no run of so many tokens is written twice
    sample: bool = False
    temperature: NonNegativeFloat = 1.0
    top_k: NonNegativeInt = 0  # 0 keeps every token
    top_p: PositiveFloat = 1.0
    repetition_penalty: PositiveFloat = 1.0


class ModelCard(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    name: str
    config: SerializeAsAny[ModelConfig]  # with its family's own fields
    source_language: str = ""  # the default one, if it has several
    # Each target language, the default first, with the text or token that asks for it.
    prompts: dict[str, str] = {"": ""}
    needs_target: bool = False  # whether its first target language is merely the first, and no default
    # For a model that is told both languages: the token that marks each source, and that starts each translation.
    source_tokens: dict[str, str] = {}
    source_token_last: bool = False  # after the end token, and not before the text
    target_tokens: dict[str, str] = {}
    chats: bool = False  # whether it has a chat template
    prompt_format: str = ""  # a key of `prompts.toml`, if its publisher has a prompt for translation
    generation: Generation = Generation()  # its own settings, for a task other than translation
    summary: Generation | None = None
    licence: str = ""
    description: str = ""

    @field_validator("config", mode="before")
    @classmethod
    def _of_its_family(cls, stored: object) -> object:
        if not isinstance(stored, dict):
            return stored
        name = stored.get("family")
        family = families().get(str(name))
        if family is None:
            raise ValueError(f"its family is {name!r}, and Beamscope knows: {', '.join(families())}")
        return family.config.model_validate(stored)

    @property
    def translates(self) -> bool:
        return self.config.translates

    @property
    def attention_kinds(self) -> tuple[Kind, ...]:
        return tuple(self.config.attention_grids)

    @property
    def shape(self) -> str:
        return self.config.shape

    @property
    def exportable(self) -> bool:
        """Whether its family has a Hugging Face form to be written in."""
        return families()[self.config.family].exporter is not None

    @property
    def source_languages(self) -> tuple[str, ...]:
        """Empty if it doesn't say, or names only a group of languages. It may then be given any."""
        if self.source_tokens:
            return tuple(self.source_tokens)
        return (self.source_language,) if is_one_language(self.source_language) else ()

    @property
    def target_languages(self) -> tuple[str, ...]:
        """Empty if it doesn't say."""
        return tuple(filter(None, self.prompts))

    def translation_config(self) -> Seq2SeqConfig:
        """`config`, for a caller that needs a model that translates."""
        self.require_decoder()
        return cast(Seq2SeqConfig, self.config)

    def require_decoder(self) -> None:
        if not self.translates:
            raise ModelError(f"{self.name} is an encoder: its attention can be inspected, but it doesn't translate.")

    def target_language(self, wanted: str | None = None) -> str:
        """The language that `wanted` picks, or the default one. Empty if it has no default."""
        if not wanted:
            return "" if self.needs_target else next(iter(self.prompts))
        if self.config.decoder_only:  # it is told the language's name
            return known_tag(wanted)
        if list(self.prompts) == [""]:
            warnings.warn(f"{self.name} doesn't name its target language, so {wanted!r} is ignored.", stacklevel=3)
            return ""
        if language := pick_language(wanted, self.prompts):
            if same_language(wanted, language) and not is_written_by(wanted, [language]):
                raise SettingError(
                    f"{self.name} can't write {variety_name(wanted)}. It offers {variety_name(language)}: "
                    f"ask for that with `to={language_tag(language)}`."
                )
            return language
        raise SettingError(f"{self.name} can't translate to {wanted!r}. It offers: {', '.join(self.prompts)}.")

    def find_target(self, wanted: str | None) -> str | None:
        """The target language that `wanted` picks, if any."""
        if wanted in self.prompts:
            return wanted
        if wanted and self.config.decoder_only:
            return language_tag(wanted)
        return pick_language(wanted, self.target_languages) if wanted else None

    def require_target(self, language: str) -> None:
        """Refuses to go on without a target language, where the choice would be arbitrary."""
        if language not in self.prompts and not self.config.decoder_only:
            raise SettingError(
                f"{self.name} translates into {len(self.prompts)} languages, and none was chosen. "
                f"It offers: {', '.join(self.prompts)}. Name one with `to=…`."
            )

    def framed(self, tokenizer: Tokenizer, source: str | None = None, target: str | None = None) -> Tokenizer:
        """`tokenizer`, adding the tokens that name these languages, or else the default ones."""
        source_token = self.source_tokens.get(source or self.source_language)
        target_token = self.target_tokens.get(target or next(iter(self.prompts)))
        return tokenizer.between(source_token, target_token, self.source_token_last)

    def find_source(self, wanted: str | None) -> str | None:
        """The source language that `wanted` picks, or the default one. None if it doesn't read that language."""
        if not wanted or wanted == self.source_language:
            return self.source_language
        if self.source_languages:
            return pick_language(wanted, self.source_languages)
        return language_tag(wanted) if language_code(wanted) else None

    def pick_source(self, wanted: str | None) -> str:
        """Like `find_source`, but refuses."""
        if (language := self.find_source(wanted)) is not None:
            return language
        if not self.source_languages:
            return known_tag(wanted or "")
        offered = ", ".join(self.source_tokens) or english_name(self.source_language)
        raise SettingError(f"{self.name} can't translate from {wanted!r}. It reads: {offered}.")


def read_card(folder: Path) -> ModelCard:
    return read_stored(folder / CARD_FILE, ModelCard, ModelError)
