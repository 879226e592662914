"""Writing a model as a Hugging Face folder."""

import json
from pathlib import Path

from engine.files.writing import new_folder
from engine.models.families import families
from engine.models.huggingface import Description
from engine.models.weights import weights_of
from engine.store.card import WEIGHTS_FILE, ModelCard
from engine.store.folder import LoadedEncoder, write_tensors
from engine.store.loading import load_model
from engine.store.locate import ModelName
from engine.system.errors import ModelError


def export(model: ModelName, output: Path | str) -> Path:
    """Writes `model` to the new folder `output`. A Transformer becomes a Marian model."""
    loaded = load_model(model)
    card = loaded.card
    exporter = families()[card.config.family].exporter
    if exporter is None or isinstance(loaded, LoadedEncoder):
        offered = " or ".join(family.config.title for family in families().values() if family.exporter)
        raise ModelError(f"{card.name} is a {card.config.family} model. Only a {offered} can be exported.")
    description = Description(card.config, card.source_language, card.prompts)
    exported = exporter.export(card.name, description, weights_of(loaded.network), loaded.tokenizer)
    with new_folder(Path(output)) as folder:
        write_tensors(folder / WEIGHTS_FILE, exported.weights)
        for name, content in exported.files.items():
            (folder / name).write_bytes(content)
        for name, document in exported.documents.items():
            (folder / name).write_text(json.dumps(document, indent=2), encoding="utf-8")
        (folder / "README.md").write_text(_readme(card), encoding="utf-8")
    return Path(output)


def _readme(card: ModelCard) -> str:
    header = f"---\nlicense: {card.licence}\n---\n\n" if card.licence else ""
    return f"{header}# {card.name}\n\n{card.description}\n"
