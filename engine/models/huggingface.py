"""What a family offers, and what it says of its Hugging Face format. engine.store does the reading and writing."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from engine.files.text_files import read_text
from engine.files.versions import read_json
from engine.models.config import Activation, DecoderOnlyConfig, ModelConfig
from engine.system.errors import ModelError
from engine.tokenizers.base import Tokenizer
from engine.tokenizers.chat_template import user_turn
from engine.tokenizers.decoder_only import CausalTokenizer, Prompting
from engine.tokenizers.encoder_only import EncoderTokenizer
from engine.tokenizers.tokenizer_json import JSON_TOKENIZER, read_json_tokenizer

if TYPE_CHECKING:
    from torch import Tensor

CONFIG_FILE = "config.json"
TOKENIZER_SETTINGS = "tokenizer_config.json"
GENERATION_SETTINGS = "generation_config.json"
OUTPUT = "lm_head.weight"
DECODER_ONLY = "engine.models.decoder_only:DecoderOnly"
Json = dict[str, Any]
Weights = dict[str, "Tensor"]
# From our name for a module, or for a single weight, to theirs. Several of theirs are stacked, in that order.
Names = dict[str, tuple[str, ...]]
Config = TypeVar("Config", bound=ModelConfig)
_CHAT_TEMPLATE = "chat_template.jinja"
DecoderConfig = TypeVar("DecoderConfig", bound=DecoderOnlyConfig)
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
    def read_tokenizer(self, folder: Path) -> Tokenizer | EncoderTokenizer: ...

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
        """Raises ModelError for a model that Hugging Face's format can't hold."""


@dataclass(frozen=True)
class Family:
    config: type[ModelConfig]  # the shape, and what a model of that shape can do
    network: str  # "module:Class", as text, since the window reads a card without torch
    importer: Importer | None = None
    exporter: Exporter | None = None

    @property
    def name(self) -> str:
        return str(self.config.model_fields["family"].default)


def their_names(names: Names, ours: str) -> tuple[str, ...]:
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


def with_output_bias(stored: Weights, name: str, embedding: str, vocab_size: int) -> Weights:
    """Marian and BART store it as [1, vocab], or leave it out."""
    if name in stored:
        return stored | {name: stored[name].flatten()}
    return stored | {name: stored[embedding].new_zeros(vocab_size)} if embedding in stored else stored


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
    return {token["content"]: token["id"] for token in _added_tokens_in(content)[2]}


def _added_tokens_in(content: bytes) -> tuple[str, tuple[int, int], list[Json]]:
    """The text, and the place and content of that list. The pieces, which take a second to parse, are skipped."""
    text = content.decode(json.detect_encoding(content))
    key = re.search(r'"added_tokens"\s*:\s*', text)
    tokens, end = json.JSONDecoder().raw_decode(text, key.end()) if key else (None, 0)
    return text, (key.end() if key else 0, end), tokens or []


class CausalImporter(Importer[DecoderConfig]):
    """What the decoder-only families share."""

    vocabulary_files: tuple[str, ...] = (JSON_TOKENIZER, _CHAT_TEMPLATE)
    embedding: str  # its name among the tidied weights
    body = "model"  # the module that holds the layers, which tidying takes off their names

    @abstractmethod
    def read_config(self, settings: Json, folder: Path) -> DecoderConfig: ...

    def describe(self, settings: Json, folder: Path) -> Description:
        return Description(self.read_config(settings, folder), chats=bool(_chat_template(folder)))

    def read_pieces(self, folder: Path) -> bytes:
        """The content of a tokenizer.json."""
        return read_json_tokenizer(folder)

    def read_tokenizer(self, folder: Path) -> CausalTokenizer:
        config = self.read_config(read_json(folder / CONFIG_FILE, ModelError), folder)
        template = _chat_template(folder)
        turn = user_turn(template, _named_tokens(folder)) if template else None
        pieces = _within(self.read_pieces(folder), config.vocab_size)
        return CausalTokenizer.of(pieces, Prompting(end_ids=config.end_ids, turn=turn))

    def complete(self, config: DecoderConfig, stored: Weights) -> DecoderConfig:
        return config.model_copy(update={"tied_output": is_tied(stored, self.embedding, OUTPUT)})


def token_ids(settings: Json, folder: Path) -> Json:
    """Such a model never reads its start token or a target's padding, so any id serves for those."""
    stated = generation_settings(settings, folder).get("eos_token_id")
    if stated is None or stated == []:
        raise KeyError("eos_token_id")
    first, *others = stated if isinstance(stated, list) else [stated]
    return {"pad_id": first, "start_id": first, "end_id": first, "other_end_ids": others}


def _within(content: bytes, vocab_size: int) -> bytes:
    """A tokenizer.json without the control tokens that have no embedding, as Gemma 3 1B's for an image."""
    text, (start, end), tokens = _added_tokens_in(content)
    kept = [token for token in tokens if token["id"] < vocab_size or not token["special"]]
    return content if kept == tokens else (text[:start] + json.dumps(kept) + text[end:]).encode()


def _chat_template(folder: Path) -> str:
    if (folder / _CHAT_TEMPLATE).is_file():
        return read_text(folder / _CHAT_TEMPLATE)
    stated = tokenizer_settings(folder).get("chat_template") or ""
    if isinstance(stated, list):
        return next((each["template"] for each in stated if each["name"] == "default"), "")
    return str(stated)


def _named_tokens(folder: Path) -> dict[str, str]:
    """Such as `bos_token`, which a template may use. Older files hold a record in place of the text."""
    stated = {name: token for name, token in tokenizer_settings(folder).items() if name.endswith("_token")}
    tokens = {name: token["content"] if isinstance(token, dict) else token for name, token in stated.items()}
    return {name: token for name, token in tokens.items() if isinstance(token, str)}
