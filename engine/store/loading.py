"""Opening any model."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

from engine.models.building import restore_model
from engine.models.config import EncoderConfig, ModelConfig
from engine.models.foreign import Config, Importer, Weights
from engine.models.protocol import Network
from engine.store.card import CARD_FILE, WEIGHTS_FILE, ModelCard
from engine.store.folder import LoadedEncoder, LoadedModel, read_tensors, reading_vocabulary
from engine.store.foreign import importer_for
from engine.store.importer import import_weights
from engine.store.locate import ModelName, card_at, held, locate
from engine.system.errors import ModelError
from engine.system.progress import Progress, quietly
from engine.tokenizers.json_tokenizer import load_saved_tokenizer
from engine.tokenizers.readers import Reader
from engine.tokenizers.tokenizer import Tokenizer


def load_model(model: ModelName, progress: Progress = quietly) -> LoadedModel | LoadedEncoder:
    """In float32, on the CPU."""
    with held(model):
        return _load(locate(model, progress), model, progress)


def _load(folder: Path, model: ModelName, progress: Progress) -> LoadedModel | LoadedEncoder:
    card = card_at(folder, model)
    progress(f"Loading {card.name}", 0, 0)
    importer = None if (folder / CARD_FILE).is_file() else importer_for(folder, card.name)
    with reading_vocabulary(folder):
        tokenizer = importer.read_tokenizer(folder) if importer else load_saved_tokenizer(folder)
    if isinstance(tokenizer, Reader):
        return _load_encoder(folder, importer, card, tokenizer)
    return _load_translator(folder, importer, card, tokenizer)


def load_translation_model(model: ModelName, progress: Progress = quietly) -> LoadedModel:
    loaded = load_model(model, progress)
    loaded.card.require_decoder()
    return cast(LoadedModel, loaded)


def _load_translator(folder: Path, importer: Importer | None, card: ModelCard, tokenizer: Tokenizer) -> LoadedModel:
    with _blaming(folder):
        config = card.translation_config()
        _require_embeddings(len(tokenizer.target), config.vocab_size)
        _require_embeddings(len(tokenizer.source), config.source_embeddings)
        _require_sound(config)
        _require_language_tokens(card, tokenizer)
    config, weights = _read_weights(folder, importer, config)
    # A model may have more outputs than pieces, as T5 does.
    banned = sorted({*config.banned_ids, *range(len(tokenizer.target), config.vocab_size)})
    config = config.model_copy(update={"banned_ids": tuple(banned)})
    with _blaming(folder):
        network = restore_model(config, weights)
        _require_all_used(weights, network)
    return LoadedModel(card.model_copy(update={"config": config}), network, tokenizer)


def _load_encoder(folder: Path, importer: Importer | None, card: ModelCard, tokenizer: Reader) -> LoadedEncoder:
    config = cast(EncoderConfig, card.config)
    with _blaming(folder):
        _require_embeddings(tokenizer.size, config.vocab_size)
        _require_sound(config)
    config, weights = _read_weights(folder, importer, config)
    with _blaming(folder):
        network = restore_model(config, weights)
        _require_all_used(weights, network)
    return LoadedEncoder(card.model_copy(update={"config": config}), network, tokenizer)


def _read_weights(folder: Path, importer: Importer | None, config: Config) -> tuple[Config, Weights]:
    if importer:
        return import_weights(folder, importer, config)
    return config, read_tensors(folder / WEIGHTS_FILE)


@contextmanager
def _blaming(folder: Path) -> Iterator[None]:
    """For the checks below, which catch what would otherwise be an index or shape error in mid-sentence."""
    try:
        yield
    except ModelError as cause:
        raise ModelError(f"{folder} is damaged: {str(cause).removesuffix('.')}.") from cause


def _require_embeddings(pieces: int, embeddings: int) -> None:
    if pieces > embeddings:
        raise ModelError(f"it has {embeddings:,} embeddings for a vocabulary of {pieces:,} pieces")


def _require_sound(config: ModelConfig) -> None:
    if config.flaw:
        raise ModelError(config.flaw)
    if not all(0 <= i < config.vocab_size for i in config.special_ids):
        raise ModelError("a special token's id lies outside its vocabulary")


def _require_language_tokens(card: ModelCard, tokenizer: Tokenizer) -> None:
    if lacking := {*card.source_tokens.values(), *card.target_tokens.values()} - tokenizer.source.ids.keys():
        raise ModelError(f"its vocabulary lacks the token {min(lacking)}")


def _require_all_used(weights: Weights, network: Network) -> None:
    if extra := weights.keys() - network.state_dict().keys():
        raise ModelError(f"its config has no place for {min(extra)}")
