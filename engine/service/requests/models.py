"""Choosing, opening and exporting a model."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from engine.glossary.glossary import NO_GLOSSARY, Glossary
from engine.service.job import Errand, Request
from engine.store.card import ModelCard
from engine.translation.tasks import Task

if TYPE_CHECKING:
    from engine.memory.store import Memory


@dataclass(frozen=True)
class MemoryChoice:
    memory: "Memory"
    learning: bool
    revision: int  # so that a request is another one once the memory has changed


@dataclass(frozen=True)
class ModelChoice:
    models: tuple[str, ...]  # several make an ensemble
    language: str | None = None
    raw: bool = False  # the model alone, with nothing prepared or restored
    fast: bool = False  # in int8, on a CPU
    glossary: Glossary = field(default=NO_GLOSSARY, repr=False)
    memory: MemoryChoice | None = field(default=None, repr=False)
    source: str | None = None  # the language to translate from
    task: Task = field(default_factory=Task)


@dataclass(frozen=True)
class OpenModel:
    choice: ModelChoice
    name: str
    card: ModelCard
    device: str
    precision: str
    run: Path | None  # the run that it comes from
    examples: tuple[str, ...]  # that run's validation sources
    has_arbitrary_target: bool = False  # it has many, and none of them was asked for
    mask: str = ""  # the mask token of an encoder that can fill one


@dataclass(frozen=True)
class Load(Request[OpenModel]):
    """Makes it the model in use. It must be on this computer already."""

    model: ModelChoice


@dataclass(frozen=True)
class Tuning:
    precision: str
    compiling: Errand[None] | None  # until this has run, the model makes do with float32


@dataclass(frozen=True)
class Tune(Request[Tuning]):
    """Readies an open model in the precision that it should have by now."""

    model: ModelChoice


@dataclass(frozen=True)
class Export(Request[Path]):
    model: str
    output: Path
