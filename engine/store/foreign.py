"""Reading a Hugging Face folder's JSON files as a model card. No code of the model is ever run."""

import re
from pathlib import Path

from pydantic import ValidationError

from engine.files.versions import problems, read_json
from engine.models.families import families
from engine.models.foreign import CONFIG_FILE, Importer, tokenizer_settings
from engine.store.card import ModelCard
from engine.store.generation import read_generation
from engine.system.errors import ModelError


def importers() -> list[Importer]:
    return [family.importer for family in families().values() if family.importer]


def importer_for(folder: Path, name: str) -> Importer:
    """Refuses a model that no family imports, or that needs code of its own."""
    settings = read_json(folder / CONFIG_FILE, ModelError)
    architecture = settings.get("model_type")
    found = next((each for each in importers() if architecture in (each.model_type, *each.other_model_types)), None)
    if found is None:
        stated = architecture or settings.get("architectures")
        fault = f"has the unsupported architecture {stated!r}" if stated else f"names no model_type in {CONFIG_FILE}"
        *others, last = (importer.title for importer in importers())
        raise ModelError(f"{name} {fault}. Beamscope opens {', '.join(others)} and {last}.")
    if "auto_map" in settings or "auto_map" in tokenizer_settings(folder):
        raise ModelError(f"{name} asks to run code of its own, which Beamscope never does.")
    return found


def read_foreign_card(folder: Path, name: str) -> ModelCard:
    importer = importer_for(folder, name)
    try:
        settings = read_json(folder / CONFIG_FILE, ModelError)
        found = importer.describe(settings, folder)
        generation, summary = read_generation(settings, folder, found.config.continues)
        return ModelCard(name=name, licence=_licence(folder), generation=generation, summary=summary, **vars(found))
    except KeyError as cause:
        raise ModelError(f"The files of {name} lack the entry {cause}.") from cause
    except ValidationError as cause:
        raise ModelError(f"{name} has a config that Beamscope can't use: {problems(cause)}") from cause
    except (TypeError, AttributeError) as cause:
        raise ModelError(f"{name} has a config that Beamscope can't use: {cause}.") from cause


def weight_files(folder: Path) -> list[Path]:
    """One file or several shards; safetensors where there is a choice."""
    for name in ("model.safetensors", "pytorch_model.bin"):
        if (folder / name).is_file():
            return [folder / name]
        index = folder / f"{name}.index.json"
        if index.is_file():
            shards = set(read_json(index, ModelError).get("weight_map", {}).values())
            return [folder / Path(shard).name for shard in sorted(shards)]
    return []


def stored_bits(folder: Path) -> int:
    """The bits of each weight, as the config states them."""
    config = folder / CONFIG_FILE
    settings = read_json(config, ModelError) if config.is_file() else {}
    return 16 if (settings.get("dtype") or settings.get("torch_dtype")) in ("float16", "bfloat16") else 32


def _licence(folder: Path) -> str:
    readme = folder / "README.md"
    if not readme.is_file():
        return ""
    found = re.search(r"^license:[ \t]*(\S+)", readme.read_text("utf-8", errors="replace"), re.MULTILINE)
    return found[1].strip("'\"") if found else ""
