"""The model families. Each has one home, which offers its `FAMILY` and doesn't import torch."""

from importlib import import_module

from engine.models.huggingface import Family

_NAMES = "t5", "transformer", "bart", "recurrent", "gpt2", "llama", "hunyuan", "gemma3", "bert"
HOMES = [f"{__name__}.{name}" for name in _NAMES]


def families() -> dict[str, Family]:
    """By the name that a config stores as its `family`."""
    found: list[Family] = [import_module(home).FAMILY for home in HOMES]
    return {family.name: family for family in found}
