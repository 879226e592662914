"""Opening any model, from one of our folders or one in Hugging Face's format."""

import pickle
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import torch
from torch import Tensor

from engine.models.config import ModelConfig
from engine.models.huggingface import Config, Importer, Weights, their_names
from engine.models.protocol import Seq2Seq, TextEncoder
from engine.models.weights import StoredWeights, empty_model, restore_model
from engine.store.card import CARD_FILE, WEIGHTS_FILE, ModelCard
from engine.store.folder import LoadedEncoder, LoadedModel, read_tensors, read_tokenizer, reading_vocabulary
from engine.store.huggingface_folder import importer_for, weight_files
from engine.store.locate import ModelName, card_at, held, locate
from engine.system.errors import ModelError
from engine.system.progress import Progress, quietly
from engine.tokenizers.base import Tokenizer
from engine.tokenizers.encoder_only import EncoderTokenizer


def load_model(model: ModelName, progress: Progress = quietly, mapped: bool = False) -> LoadedModel | LoadedEncoder:
    """On the CPU. A `mapped` one leaves its weights in their file, and can't be trained or saved."""
    with held(model):
        folder = locate(model, progress)
        card = card_at(folder)
        progress(f"Loading {card.name}", 0, 0)
        importer = None if (folder / CARD_FILE).is_file() else importer_for(folder, card.name)
        with reading_vocabulary(folder):
            tokenizer = importer.read_tokenizer(folder) if importer else read_tokenizer(folder)
        with _blaming(folder):
            config = _checked_config(card, tokenizer)
        if importer:
            config, weights = import_weights(folder, importer, config)
        else:
            weights = read_tensors(folder / WEIGHTS_FILE)
    with _blaming(folder):
        network = restore_model(config, weights, mapped)
    card = card.model_copy(update={"config": config})
    if isinstance(tokenizer, EncoderTokenizer):
        return LoadedEncoder(card, cast(TextEncoder, network), tokenizer)
    return LoadedModel(card, cast(Seq2Seq, network), tokenizer)


def load_translation_model(model: ModelName) -> LoadedModel:
    loaded = load_model(model)
    loaded.card.require_decoder()
    return cast(LoadedModel, loaded)


@contextmanager
def _blaming(folder: Path) -> Iterator[None]:
    try:
        yield
    except ModelError as cause:
        raise ModelError(f"{folder} is damaged: {str(cause).removesuffix('.')}.") from cause


def _checked_config(card: ModelCard, tokenizer: Tokenizer | EncoderTokenizer) -> ModelConfig:
    """Catches what would otherwise be an index or shape error in mid-sentence."""
    config = card.config
    if isinstance(tokenizer, EncoderTokenizer):
        _require_embeddings(len(tokenizer.pieces), config.vocab_size)
    else:
        config = card.translation_config()
        _require_embeddings(len(tokenizer.target), config.vocab_size)
        _require_embeddings(len(tokenizer.source), config.source_embeddings)
        if lacking := {*card.source_tokens.values(), *card.target_tokens.values()} - tokenizer.source.ids.keys():
            raise ModelError(f"its vocabulary lacks the token {min(lacking)}")
        # A model may have more outputs than pieces, as T5 does.
        banned = sorted({*config.banned_ids, *range(len(tokenizer.target), config.vocab_size)})
        config = config.model_copy(update={"banned_ids": tuple(banned)})
    if config.flaw:
        raise ModelError(config.flaw)
    if not all(0 <= i < config.vocab_size for i in config.special_ids):
        raise ModelError("a special token's id lies outside its vocabulary")
    return config


def _require_embeddings(pieces: int, embeddings: int) -> None:
    if pieces > embeddings:
        raise ModelError(f"it has {embeddings:,} embeddings for a vocabulary of {pieces:,} pieces")


def import_weights(folder: Path, importer: Importer[Config], config: Config) -> tuple[Config, StoredWeights]:
    """The config with what only the weights can tell, and the weights under our own names."""
    stored = _stored(folder, importer, config)
    config = importer.complete(config, stored)
    names = importer.weight_names(config)
    sources = {name: their_names(names, name) for name, _ in empty_model(config).named_parameters()}
    for keys in sources.values():
        if missing := [key for key in keys if key not in stored]:
            raise ModelError(f"The weights in {folder} don't match its config: {missing[0]} is missing.")
        if len({(stored[key].dim(), stored[key].shape[1:]) for key in keys}) > 1:
            raise ModelError(f"The weights in {folder} don't match its config: {keys[0]} has the wrong shape.")
    if extra := _further_layer(importer, config, stored):
        raise ModelError(f"The weights in {folder} don't match its config, which has no place for {extra}.")
    return config, {name: [stored[key] for key in keys] for name, keys in sources.items()}


def _stored(folder: Path, importer: Importer[Config], config: Config) -> Weights:
    files = weight_files(folder)
    if not files:
        raise ModelError(f"{folder} has no weights: neither model.safetensors nor pytorch_model.bin.")
    return importer.tidy(config, {name: tensor for file in files for name, tensor in _read(file).items()})


def _further_layer(importer: Importer[Config], config: Config, stored: Weights) -> str | None:
    """A stored weight of a layer past the config's last. Leaving it out would raise no error, and give nonsense."""
    deeper = config.model_copy(update={key: count + 1 for key, count in config if key.endswith("_layers")})
    known = importer.weight_names(config)
    keys = (f"{theirs[0]}.weight" for ours, theirs in importer.weight_names(deeper).items() if ours not in known)
    return next((key for key in keys if key in stored), None)


def _read(path: Path) -> dict[str, Tensor]:
    if path.suffix == ".safetensors":
        return read_tensors(path)
    try:
        found = torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except pickle.UnpicklingError as cause:
        raise ModelError(
            f"{path} is damaged, or holds a pickled object that could run code. Beamscope reads plain tensors only."
        ) from cause
    except (RuntimeError, EOFError, OSError, ValueError, KeyError, IndexError) as cause:
        raise ModelError(f"{path} is cut off or damaged. Copy or download it again.") from cause
    if not isinstance(found, dict) or not all(isinstance(value, Tensor) for value in found.values()):
        raise ModelError(f"{path} is not a table of weights.")
    return found
