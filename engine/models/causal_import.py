"""What the decoder-only families share in Hugging Face's form. No torch."""

from abc import abstractmethod
from pathlib import Path
from typing import TypedDict, TypeVar

from engine.files.text_files import read_text
from engine.files.versions import read_json
from engine.models.config import DecoderOnlyConfig
from engine.models.foreign import (
    CONFIG_FILE,
    Description,
    Importer,
    Json,
    Weights,
    generation_settings,
    is_tied,
    tokenizer_settings,
)
from engine.system.errors import ModelError
from engine.tokenizers.causal_tokenizer import CausalTokenizer, Prompting
from engine.tokenizers.chat_template import user_turn
from engine.tokenizers.json_tokenizer import read_json_tokenizer
from engine.tokenizers.json_vocabulary import JSON_TOKENIZER

OUTPUT = "lm_head.weight"
_CHAT_TEMPLATE = "chat_template.jinja"
Config = TypeVar("Config", bound=DecoderOnlyConfig)


class CausalImporter(Importer[Config]):
    vocabulary_files: tuple[str, ...] = (JSON_TOKENIZER, _CHAT_TEMPLATE)
    embedding: str  # its name among the tidied weights

    @abstractmethod
    def read_config(self, settings: Json, folder: Path) -> Config: ...

    def describe(self, settings: Json, folder: Path) -> Description:
        return Description(self.read_config(settings, folder), chats=bool(_chat_template(folder)))

    def read_pieces(self, folder: Path) -> bytes:
        """The content of a tokenizer.json."""
        return read_json_tokenizer(folder)

    def read_tokenizer(self, folder: Path) -> CausalTokenizer:
        template = _chat_template(folder)
        prompting = Prompting(
            end_ids=_end_ids(read_json(folder / CONFIG_FILE, ModelError), folder),
            turn=user_turn(template, _named_tokens(folder)) if template else None,
        )
        return CausalTokenizer.of(self.read_pieces(folder), prompting)

    def complete(self, config: Config, stored: Weights) -> Config:
        return config.model_copy(update={"tied_output": is_tied(stored, self.embedding, OUTPUT)})


class TokenIds(TypedDict):
    pad_id: int
    start_id: int
    end_id: int
    other_end_ids: tuple[int, ...]


def token_ids(settings: Json, folder: Path) -> TokenIds:
    """Such a model never reads its start token or a target's padding, so any id serves for those."""
    first, *others = _end_ids(settings, folder)
    return TokenIds(pad_id=first, start_id=first, end_id=first, other_end_ids=tuple(others))


def _end_ids(settings: Json, folder: Path) -> tuple[int, ...]:
    stated = generation_settings(settings, folder).get("eos_token_id")
    if stated in (None, []):
        raise KeyError("eos_token_id")
    return tuple(stated) if isinstance(stated, list) else (stated,)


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
