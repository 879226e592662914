"""What a family says about its Hugging Face form. engine.store does the reading and writing. No torch."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from engine.files.versions import read_json
from engine.models.config import Activation, ModelConfig
from engine.system.errors import ModelError
from engine.tokenizers.json_vocabulary import JSON_TOKENIZER
from engine.tokenizers.readers import Reader
from engine.tokenizers.tokenizer import Tokenizer

if TYPE_CHECKING:
    from torch import Tensor

CONFIG_FILE = "config.json"
TOKENIZER_SETTINGS = "tokenizer_config.json"
GENERATION_SETTINGS = "generation_config.json"
Json = dict[str, Any]
Weights = dict[str, "Tensor"]
# From our name for a module, or for a single weight, to theirs. Several of theirs are stacked, in that order.
Names = dict[str, tuple[str, ...]]
Config = TypeVar("Config", bound=ModelConfig)
_ACTIVATIONS = {"silu": "swish", "gelu_pytorch_tanh": "gelu_new"}


@dataclass(frozen=True)
class Description:
    """The parts of a model's card that both forms hold."""

    config: ModelConfig
    source_language: str = ""
    # Each target language, the default first, with the text or token that asks for it.
    prompts: dict[str, str] = field(default_factory=lambda: {"": ""})
    needs_target: bool = False
    source_token_last: bool = False
    source_tokens: dict[str, str] = field(default_factory=dict)
    target_tokens: dict[str, str] = field(default_factory=dict)
    chats: bool = False


class Importer(ABC, Generic[Config]):
    model_type: str  # as config.json has it
    other_model_types: tuple[str, ...] = ()
    title: str  # as users know it
    vocabulary_files: tuple[str, ...]  # all that `read_tokenizer` may read

    @abstractmethod
    def describe(self, settings: Json, folder: Path) -> Description:
        """From `settings`, the folder's config.json. The caller explains a KeyError or a ValidationError."""

    @abstractmethod
    def read_tokenizer(self, folder: Path) -> Tokenizer | Reader: ...

    @abstractmethod
    def weight_names(self, config: Config) -> Names: ...

    def tidy(self, config: Config, stored: Weights) -> Weights:
        """The stored weights as `weight_names` expects them, however old or sparing the checkpoint is."""
        return stored

    def complete(self, config: Config, stored: Weights) -> Config:
        """The config, with what only the tidied weights can tell."""
        return config


@dataclass(frozen=True)
class Exported:
    weights: Weights
    documents: dict[str, Json]  # by file name
    files: dict[str, bytes]  # by file name


class Exporter(ABC):
    @abstractmethod
    def export(self, name: str, description: Description, weights: Weights, tokenizer: Tokenizer) -> Exported:
        """Raises ModelError for a model that the foreign form can't hold."""


def foreign_keys(names: Names, ours: str) -> tuple[str, ...]:
    """Their names for our weight `ours`."""
    module, _, leaf = ours.rpartition(".")
    return names.get(ours) or tuple(f"{theirs}.{leaf}" for theirs in names[module])


def layer_names(ours: str, theirs: str, count: int, parts: Mapping[str, str]) -> Names:
    """`parts` for each of `count` layers. Spaces separate several of their names."""
    return {
        f"{ours}.{i}.{part}": tuple(f"{theirs}.{i}.{name}" for name in names.split())
        for i in range(count)
        for part, names in parts.items()
    }


def with_alias(stored: Weights, name: str, aliases: tuple[str, ...]) -> Weights:
    """`stored` with `name` in it: a tied table may be stored under any one of its names."""
    found = next((each for each in (name, *aliases) if each in stored), None)
    return stored if found is None else stored | {name: stored[found]}


def is_tied(stored: Weights, embedding: str, output: str) -> bool:
    """Whether both are one table. A config isn't always right about it."""
    return output not in stored or embedding not in stored or stored[output].equal(stored[embedding])


def activation_named(theirs: str) -> Activation:
    """Our name for it. The config refuses one that we lack."""
    return cast(Activation, _ACTIVATIONS.get(theirs, theirs))


def generation_settings(settings: Json, folder: Path) -> Json:
    """Older models have them among `settings`, their config.json."""
    path = folder / GENERATION_SETTINGS
    stated = read_json(path, ModelError) if path.is_file() else {}
    return settings | {name: value for name, value in stated.items() if value is not None}


def tokenizer_settings(folder: Path) -> Json:
    path = folder / TOKENIZER_SETTINGS
    return read_json(path, ModelError) if path.is_file() else {}


def added_tokens(folder: Path) -> dict[str, int]:
    """Those of the folder's tokenizer.json, with their ids."""
    try:
        return tokens_added_in((folder / JSON_TOKENIZER).read_bytes())
    except (OSError, ValueError, KeyError, TypeError) as cause:
        raise ModelError(f"The vocabulary in {folder} is damaged ({cause}).") from cause


def tokens_added_in(content: bytes) -> dict[str, int]:
    """The same from the file's content. Its pieces, which take a second to parse, are skipped."""
    text = content.decode(json.detect_encoding(content))
    start = re.search(r'"added_tokens"\s*:\s*', text)
    tokens = json.JSONDecoder().raw_decode(text, start.end())[0] if start else None
    return {token["content"]: token["id"] for token in tokens or ()}
