"""The models that a front has open: the one in use, and the last few others."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import torch
from cachetools import LRUCache

from engine.backends.choice import compilation
from engine.models.config import ModelConfig
from engine.service.requests import ModelChoice
from engine.service.worker import IOJob
from engine.store.capacity import Computer, Size, best_fit, this_computer, total_size, weights_need
from engine.store.locate import describe, find_local, held, pinned
from engine.system.errors import ModelError
from engine.system.hardware import choose_device
from engine.system.progress import Progress
from engine.system.runtime import Runtime
from engine.translation.pivot import PIVOT, Pivot
from engine.translation.translator import Translator

_OTHERS_KEPT = 2


@dataclass(frozen=True)
class _Loaded:
    names: tuple[str, ...]
    size: Size
    file_times: dict[Path, int]
    translators: dict[str, Translator]  # by the precision that was asked for; all share the mapped weights


class OpenModels:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self._in_use: _Loaded | None = None  # it stays, even if its folder goes
        self._others: LRUCache[tuple[str, ...], _Loaded] = LRUCache(_OTHERS_KEPT)
        self._sizes: dict[tuple[str, ...], Size] = {}
        self._configs: dict[str, ModelConfig] = {}
        self._awaited: list[tuple[str, ...]] = []  # the names of the model whose kernels the front compiles

    def translator(self, choice: ModelChoice, progress: Progress) -> Translator:
        """The model as it was when it was opened, so that a front's token ids keep their meaning."""
        loaded = self._find(choice.models) or self._latest(choice, progress)
        return self._into(loaded, choice, progress)

    def latest(self, choice: ModelChoice, progress: Progress) -> Translator:
        """The model as it is on the disk now."""
        return self._into(self._latest(choice, progress), choice, progress)

    def use(self, choice: ModelChoice, progress: Progress) -> Translator:
        """Like `latest`, and it becomes the model in use."""
        self._awaited = [choice.models]
        loaded = self._latest(choice, progress)
        self._awaited.append(loaded.names)
        self._others.pop(loaded.names, None)
        if self._in_use and self._in_use.names != loaded.names:
            self._others[self._in_use.names] = self._in_use
        self._in_use = loaded
        return self._into(loaded, choice, progress)

    def compiling(self, choice: ModelChoice) -> IOJob[None] | None:
        """What compiles the kernels, if `choice` waits for them. The models' thread never does, so as to stay free."""
        configs = (self._config_of(name) for name in choice.models)
        work = compilation(self._device, self._wanted_precision(choice), configs)
        return IOJob(work) if work else None

    def close(self, model: str) -> None:
        for names in [names for names in self._others if model in names]:
            del self._others[names]
        if self._in_use and model in self._in_use.names:
            self._in_use = None

    @cached_property
    def computer(self) -> Computer:
        return this_computer(self.runtime.device)

    def fits_only_int8(self, choice: ModelChoice) -> bool:
        fit = best_fit(self._size(choice.models), self.computer)
        return self.runtime.precision in ("auto", "int8") and fit is not None and fit.precision == "int8"

    def _size(self, names: tuple[str, ...]) -> Size:
        if names not in self._sizes:
            self._sizes[names] = total_size(describe(require_local(name)).size for name in names)
        return self._sizes[names]

    def _make_room(self, size: Size, precision: str) -> None:
        """Drops what is packed of the open models, the one in use last, until the new one joins them in half the room.

        Each is opened again if it is asked for.
        """
        on_card = bool(self.computer.card_megabytes)
        opened = [each for each in (*self._others.values(), self._in_use) if each]
        for loaded in opened:
            forms = [(size, precision), *((each.size, form) for each in opened for form in each.translators)]
            taken = sum(weights_need(*form, on_card) for form in forms)
            if taken > (self.computer.card_megabytes or self.computer.megabytes) / 2:
                loaded.translators.clear()

    @cached_property
    def _device(self) -> torch.device:
        return choose_device(self.runtime.device)

    def _config_of(self, name: str) -> ModelConfig:
        """A run's checkpoints share theirs."""
        if name not in self._configs:
            self._configs[name] = describe(require_local(name)).card.config
        return self._configs[name]

    def _wanted_precision(self, choice: ModelChoice) -> str:
        if choice.fast or self.fits_only_int8(choice):
            return "int8"
        return "auto" if self.runtime.precision == "int8" else self.runtime.precision

    def _precision(self, choice: ModelChoice) -> str:
        """A card has kernels for each model, so there any other than the one in use waits for its own."""
        may_stand_in = self._device.type == "cpu" or choice.models in self._awaited
        return "float32" if may_stand_in and self.compiling(choice) else self._wanted_precision(choice)

    def _into(self, loaded: _Loaded, choice: ModelChoice, progress: Progress) -> Translator:
        """A language that the model lacks gives way to its own first one."""
        precision = self._precision(choice)
        translators = loaded.translators
        if precision not in translators:
            self._make_room(loaded.size, precision)
            if translators:
                translators[precision] = next(iter(translators.values())).in_precision(precision, progress)
            else:
                translators[precision] = self._open(loaded.names, precision, progress)
            if self.runtime.precision != "float32" and precision != "float32":
                translators.pop("float32", None)  # it only stood in while the kernels compiled
        translator = translators[precision]
        if choice.via:
            first = self.translator(ModelChoice((choice.via,), PIVOT, fast=choice.fast, source=choice.source), progress)
            translator = Pivot(first, translator.into(translator.card.find_target(choice.language), task="translate"))
        card = translator.card
        target = card.find_target(choice.language) or next(iter(card.prompts))
        return translator.into(
            target,
            source=card.find_source(choice.source),
            task=choice.task.name,
            prompt=choice.task.prompt,
            formality=choice.task.formality if "formality" in choice.task.takes(card, target) else None,
            raw=choice.raw,
            glossary=choice.glossary,
            memory=choice.memory.memory if choice.memory else None,
            learning=choice.memory.learning if choice.memory else None,
        )

    def _open(self, names: tuple[str, ...], precision: str, progress: Progress) -> Translator:
        models = list(map(require_local, names))
        return Translator(models, device=self.runtime.device, precision=precision, progress=progress)

    def _find(self, names: tuple[str, ...]) -> _Loaded | None:
        return self._in_use if self._in_use and self._in_use.names == names else self._others.get(names)

    def _latest(self, choice: ModelChoice, progress: Progress) -> _Loaded:
        with held(*choice.models):
            return self._find_or_load(choice, progress)

    def _find_or_load(self, choice: ModelChoice, progress: Progress) -> _Loaded:
        names = pin(choice).models
        times = _file_times(names)
        for known in (self._in_use, self._others.get(names)):
            # Files that have gone since don't matter, only new or rewritten ones.
            if known and known.names == names and times.items() <= known.file_times.items():
                return known
        self._sizes.pop(names, None)  # its folder may hold another model by now
        for name in names:
            self._configs.pop(name, None)
        precision = self._precision(choice)
        self._make_room(self._size(names), precision)
        loaded = _Loaded(names, self._size(names), times, {precision: self._open(names, precision, progress)})
        self._others[names] = loaded
        return loaded


def pin(choice: ModelChoice) -> ModelChoice:
    """With names that keep their meaning: in place of a run, its best checkpoint of now."""
    return replace(choice, models=tuple(map(pinned, choice.models)))


def require_local(model: str) -> str:
    """The models' thread never downloads, since it would wait there for any other download of the same files."""
    if find_local(model) is None:
        raise ModelError(f"{model} is not on this computer. Download it on the Models page.")
    return model


def _file_times(names: tuple[str, ...]) -> dict[Path, int]:
    """When each file was written. Only folders count: the starter and downloaded models don't change."""
    folders = [Path(name) for name in names if Path(name).is_absolute()]
    return {file: file.lstat().st_mtime_ns for folder in folders for file in folder.glob("*")}
