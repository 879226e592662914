"""Reading a Hugging Face folder without its weights: its family, its card and its files. No code of it is ever run."""

import re
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, NonNegativeFloat, NonNegativeInt, ValidationError

from engine.files.versions import problems, read_json
from engine.models.families import families
from engine.models.huggingface import (
    CONFIG_FILE,
    GENERATION_SETTINGS,
    Importer,
    Json,
    generation_settings,
    tokenizer_settings,
)
from engine.store.card import WEIGHTS_FILE, Generation, ModelCard
from engine.store.prompts import format_key_for
from engine.system.errors import ModelError

WEIGHTS_FILES = WEIGHTS_FILE, "pytorch_model.bin"  # in order of preference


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
    if settings.get("quantization_config"):  # without their scales, its weights would give nonsense
        raise ModelError(f"{name} is stored quantised. Choose its original: Beamscope rounds the weights itself.")
    return found


def read_huggingface_card(folder: Path, name: str) -> ModelCard:
    importer = importer_for(folder, name)
    try:
        settings = read_json(folder / CONFIG_FILE, ModelError)
        found = importer.describe(settings, folder)
        generation, summary = _read_generation(settings, folder, found.config.decoder_only)
        card = ModelCard(name=name, licence=_licence(folder), generation=generation, summary=summary, **vars(found))
        return card.model_copy(update={"prompt_format": format_key_for(name)}) if card.config.decoder_only else card
    except KeyError as cause:
        raise ModelError(f"The files of {name} lack the entry {cause}.") from cause
    except ValidationError as cause:
        raise ModelError(f"{name} has a config that Beamscope can't use: {problems(cause)}") from cause
    except (TypeError, AttributeError, ArithmeticError) as cause:
        raise ModelError(
            f"{name} has a config that Beamscope can't use ({cause}). "
            f"Look in {CONFIG_FILE} for a value of the wrong kind, such as a number in quotes."
        ) from cause


class _StatedGeneration(BaseModel, allow_inf_nan=False):
    """In `transformers`' words. Its lengths count the start token too and, for a decoder-only model, the prompt."""

    prefix: str = ""
    num_beams: NonNegativeInt = 1
    length_penalty: float = 1.0
    early_stopping: bool | Literal["never"] = False
    min_length: NonNegativeInt = 0
    max_length: NonNegativeInt = 0
    min_new_tokens: NonNegativeInt = 0
    max_new_tokens: NonNegativeInt = 0
    forced_eos_token_id: int | list[int] | None = None
    no_repeat_ngram_size: NonNegativeInt = 0
    do_sample: bool = False
    temperature: NonNegativeFloat = 1.0
    top_k: int | None = None
    top_p: NonNegativeFloat = 1.0
    repetition_penalty: NonNegativeFloat = 1.0


def _read_generation(settings: Json, folder: Path, decoder_only: bool) -> tuple[Generation, Generation | None]:
    """For any task and, if the model has such settings, for a summary. `settings` is its config.json."""
    # As in `transformers`, a file of their own replaces all that config.json says of them.
    stated = generation_settings({} if (folder / GENERATION_SETTINGS).is_file() else settings, folder)
    summary = (settings.get("task_specific_params") or {}).get("summarization")
    return _generation(stated, decoder_only), None if summary is None else _generation(stated | summary, decoder_only)


def _generation(settings: Json, decoder_only: bool) -> Generation:
    stated = _StatedGeneration.model_validate({name: value for name, value in settings.items() if value is not None})
    shortest = 0 if decoder_only else stated.min_length
    longest = stated.max_new_tokens or (0 if decoder_only else stated.max_length - 1)
    if stated.forced_eos_token_id is not None:  # it gives the last place to the end token
        longest -= 1
    top_k = 50 * stated.do_sample if stated.top_k is None else stated.top_k
    return Generation(
        prefix=stated.prefix,
        beam=stated.num_beams if stated.num_beams > 1 else None,
        length_penalty=stated.length_penalty,
        early_stopping=stated.early_stopping,
        min_length=stated.min_new_tokens + 1 if stated.min_new_tokens else shortest,
        max_length=longest if longest > 0 else None,
        no_repeat=stated.no_repeat_ngram_size,
        sample=stated.do_sample,
        temperature=stated.temperature,
        top_k=max(top_k, 0),
        top_p=stated.top_p or 1.0,
        repetition_penalty=stated.repetition_penalty or 1.0,
    )


def hub_name_of(home: Path) -> str:
    """Of a model's folder in the hub's cache, such as `models--google-t5--t5-small`."""
    return home.name.removeprefix("models--").replace("--", "/")


def weight_files(folder: Path) -> list[Path]:
    """One file or several shards; safetensors where there is a choice."""
    for name in WEIGHTS_FILES:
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
    settings = (settings.get("text_config") or {}) | settings
    return 16 if (settings.get("dtype") or settings.get("torch_dtype")) in ("float16", "bfloat16") else 32


def _licence(folder: Path) -> str:
    readme = folder / "README.md"
    if not readme.is_file():
        return ""
    found = re.search(r"^license:[ \t]*(\S+)", readme.read_text("utf-8", errors="replace"), re.MULTILINE)
    return found[1].strip("'\"") if found else ""
