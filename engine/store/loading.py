"""Opening any model."""

from engine.errors import ModelError
from engine.models.config import BertConfig
from engine.models.families import restore_model
from engine.progress import Progress, quietly
from engine.store.card import CARD_FILE, WEIGHTS_FILE
from engine.store.folder import LoadedModel, read_tensors, read_tokenizer
from engine.store.importer import import_tokenizer, import_weights
from engine.store.locate import ModelName, card_at, locate


def load_model(model: ModelName, progress: Progress = quietly) -> LoadedModel:
    """In float32, on the CPU."""
    folder = locate(model, progress)
    card = card_at(folder, model)
    progress(f"Loading {card.name}", 0, 0)
    if (folder / CARD_FILE).is_file():
        config, weights, tokenizer = card.config, read_tensors(folder / WEIGHTS_FILE), read_tokenizer(folder)
    else:
        (config, weights), tokenizer = (
            import_weights(folder, card.config),
            import_tokenizer(folder, card.config),
        )
    if not isinstance(config, BertConfig):
        pieces = len(tokenizer.target)
        if pieces > config.vocab_size:
            raise ModelError(f"{card.name} has {config.vocab_size:,} outputs for a vocabulary of {pieces:,} pieces.")
        # T5 has more outputs than pieces.
        banned = sorted({*config.banned_ids, *range(pieces, config.vocab_size)})
        config = config.model_copy(update={"banned_ids": tuple(banned)})
    try:
        network = restore_model(config, weights)
    except ModelError as cause:
        raise ModelError(f"{folder} is damaged: {cause}.") from cause
    return LoadedModel(card.model_copy(update={"config": config}), network, tokenizer)


def load_translation_model(model: ModelName, progress: Progress = quietly) -> LoadedModel:
    loaded = load_model(model, progress)
    loaded.card.require_decoder()
    return loaded
