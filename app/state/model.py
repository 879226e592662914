"""The model in use, and the search's settings."""

import hashlib
from dataclasses import replace
from typing import Any, TypedDict, Unpack

from PySide6.QtCore import QObject, QTimer, Signal

from app.preferences import Preferences
from app.state.bridge import Bridge, Task
from engine.glossary.glossary import NO_GLOSSARY, Glossary
from engine.models.config import Head
from engine.search.options import LengthRule, SearchOptions
from engine.service.requests import BackendState, Load, MemoryChoice, ModelChoice, OpenModel, PrepareBackend
from engine.service.worker import IOJob
from engine.store.capacity import Computer, this_computer
from engine.store.locate import describe
from engine.system.progress import Progress
from engine.translation import tasks

# The user's own prompts, by models, task and the language translated into.
_Prompts = dict[tuple[tuple[str, ...], tasks.TaskName, str], str | None]


class _OptionChanges(TypedDict, total=False):
    beam: int
    alpha: float
    length_rule: LengthRule
    heads_off: frozenset[Head]
    sample: bool
    temperature: float
    top_k: int
    top_p: float
    seed: int
    repetition_penalty: float


class ModelState(QObject):
    # For the other two state objects, to forget the last model before any view hears of the new one.
    replaced = Signal(bool)  # whether both come from the same run, and have the same task
    changed = Signal()
    options_changed = Signal()  # also follows each new model
    loading_ended = Signal()  # with a new model, a failure or a cancel
    tuned = Signal()  # the same model runs in another precision

    def __init__(self, bridge: Bridge, preferences: Preferences) -> None:
        super().__init__(bridge)
        self.bridge = bridge
        self._preferences = preferences
        self.current: OpenModel | None = None
        self.glossary: Glossary | None = NO_GLOSSARY  # None while that of a new pair of languages is read
        self._memory: MemoryChoice | None = None
        self._prompts: _Prompts = {}
        self.options = self._usual_options()
        self.fetching = Task[ModelChoice](bridge)
        self.loading = Task[OpenModel](bridge)
        self.fetching.on_done(self._load)
        self.loading.on_done(self._take)
        # A precision that the command line names counts for more than the last launch's switch.
        self.fast = preferences.fast if bridge.runtime.precision == "auto" else bridge.runtime.precision == "int8"
        self.tuning = Task[BackendState](bridge)
        self.compiling = Task[None](bridge)
        self.tuning.on_done(self._take_tuning)
        self.compiling.on_done(self._tune)
        # Both tasks are idle for a moment between a fetch and its load, so `loading_ended` is decided just after.
        self._after_loading = QTimer(self, singleShot=True)
        self._after_loading.timeout.connect(self._note_loading_ended)
        for task in (self.fetching, self.loading):
            task.busy_changed.connect(self._watch_loading)

    @property
    def busy(self) -> bool:
        return self.fetching.busy or self.loading.busy

    @property
    def computer(self) -> Computer:
        return (self.current and self.current.computer) or this_computer("cpu")

    @property
    def on_gpu(self) -> bool:
        return self.current is not None and self.current.device != "CPU"

    @property
    def translates(self) -> bool:
        return self.current is None or self.current.card.translates

    @property
    def task(self) -> tasks.TaskName:
        return (self.current and self.current.choice.task.name) or "translate"

    @property
    def reads_whole(self) -> bool:
        """Whether its task is another than translation."""
        return self.task != "translate"

    @property
    def raw(self) -> bool:
        """Whether the model is used alone, with nothing prepared, restored or checked."""
        return self._preferences.raw or self.reads_whole

    @property
    def translates_raw(self) -> bool:
        """The switch as it was set, whatever the task."""
        return self._preferences.raw

    @property
    def source_language(self) -> str:
        return (self.current.choice.source if self.current else "") or "en"

    @property
    def prompt_takes(self) -> frozenset[str]:
        """See `TaskChoice.takes`."""
        model = self.current
        return model.choice.task.takes(model.card, model.choice.language or "") if model else frozenset()

    @property
    def fingerprint(self) -> str:
        """Of all that a translation depends on, beside its source. Empty until that is known."""
        if self.current is None or self.glossary is None:
            return ""
        settings = hashlib.sha256(ascii((self.current.choice, self.options)).encode()).hexdigest()[:12]
        return settings + self.glossary.digest

    @property
    def plain_options(self) -> SearchOptions:
        """For files: the best candidate, with every head."""
        return replace(self.options, n_best=1, heads_off=frozenset())

    @property
    def scoring_options(self) -> SearchOptions:
        """For test sets: translation's, whatever the task."""
        return replace(self._usual_options(), n_best=1)

    def open(
        self,
        *models: str,
        language: str | None = None,
        source: str | None = None,
        task: tasks.TaskChoice | None = None,
        via: str | None = None,
    ) -> None:
        """Downloads them if need be. The present model stays in use until the new one is ready.

        `via` first translates into English. It stays with the same `models`, unless it is given as "".
        """
        self.loading.cancel()
        last = self.current.choice if self.current else ModelChoice(())
        if language is None and self.current and not self.current.has_arbitrary_target:
            language = last.language
        if via is None and models == last.models:
            via = last.via
        choice = ModelChoice(
            models, language, fast=self.fast, source=source, task=task or tasks.TaskChoice(), via=via or None
        )
        self.fetching.start(IOJob(_fetch, choice, last, dict(self._prompts)))

    def set_task(self, task: tasks.TaskChoice) -> None:
        if self.current:
            self.open(*self.current.choice.models, task=task)

    def set_language(self, language: str, source: str | None = None) -> None:
        if self.current:
            task = self.as_last_prompted("translate", language)
            self.open(*self.current.choice.models, language=language, source=source, task=task)

    def as_last_prompted(self, name: tasks.TaskName, language: str = "") -> tasks.TaskChoice:
        """With the prompt that the user wrote for the present model and this task, if any."""
        models = self.current.choice.models if self.current else ()
        return tasks.TaskChoice(name, self._prompts.get((models, name, language)), self._preferences.formality)

    def follow(self, task: Task[Any]) -> None:
        """Has `task` forget its last answer with each new model, which may have new weights under the same name."""
        self.replaced.connect(task.cancel)

    @property
    def heads_shown_off(self) -> frozenset[Head]:
        """Under every kind of attention that shows them."""
        config = self.current.card.config if self.current else None
        return frozenset(name for head in self.options.heads_off for name in (config.names_of(head) if config else ()))

    def set_options(self, **changes: Unpack[_OptionChanges]) -> None:
        options = replace(self.options, **changes, n_best=changes.get("beam", self.options.beam))
        if self.current and changes.get("sample") and not self.options.sample and not self.reads_whole:
            usual = tasks.own_sampling(self.task, self.current.card).items()
            untouched = SearchOptions()
            options = replace(options, **{k: v for k, v in usual if getattr(options, k) == getattr(untouched, k)})
        if options != self.options:
            self.options = options
            if not self.reads_whole:
                self._preferences.beam = options.beam
                self._preferences.alpha = options.alpha
                self._preferences.length_rule = options.length_rule
            self.options_changed.emit()

    def set_raw(self, raw: bool) -> None:
        self._preferences.raw = raw
        self._apply_settings()
        self.options_changed.emit()

    def set_fast(self, fast: bool) -> None:
        self.fast = fast
        self._preferences.fast = fast
        self._apply_settings()
        self._tune()
        self.options_changed.emit()

    def set_glossary(self, glossary: Glossary | None) -> None:
        self.glossary = glossary
        self._apply_settings()

    def set_memory(self, memory: MemoryChoice | None) -> None:
        self._memory = memory
        self._apply_settings()

    def switch_heads(self, heads: list[Head]) -> None:
        """Off; or on again, if all of them are off."""
        if self.current:
            heads = [self.current.card.config.names_of(head)[0] for head in heads]
        off = self.options.heads_off
        self.set_options(heads_off=off.difference(heads) if off.issuperset(heads) else off.union(heads))

    def _usual_options(self) -> SearchOptions:
        preferences = self._preferences
        return SearchOptions(preferences.beam, preferences.alpha, preferences.length_rule, preferences.beam)

    def _watch_loading(self) -> None:
        self._after_loading.start(0)

    def _note_loading_ended(self) -> None:
        if not self.busy:
            self.loading_ended.emit()

    def _load(self, choice: ModelChoice) -> None:
        self.loading.start(Load(choice))

    def _apply_settings(self) -> None:
        if model := self.current:
            glossary = self.glossary or NO_GLOSSARY
            choice = replace(model.choice, raw=self.translates_raw, fast=self.fast, glossary=glossary)
            self.current = replace(model, choice=replace(choice, memory=self._memory))

    def _tune(self, _: None = None) -> None:
        if self.current and self.current.card.translates:
            self.tuning.start(PrepareBackend(self.current.choice))
        else:
            self.tuning.cancel()

    def _take_tuning(self, tuning: BackendState) -> None:
        if tuning.compiling and not self.compiling.busy:
            self.compiling.start(tuning.compiling)
        if self.current:
            self.current = replace(self.current, precision=tuning.precision)
            self.tuned.emit()

    def _take(self, model: OpenModel) -> None:
        same_run = self.current is not None and model.run is not None and model.run == self.current.run
        heads_off = self.options.heads_off if same_run else frozenset()  # another model has other heads
        last_task = self.task
        is_same_task = self.current and (self.current.name, self.task) == (model.name, model.choice.task.name)
        self.current = model
        self._apply_settings()
        self._preferences.note_model(model)
        into = "" if self.reads_whole else model.choice.language or ""
        self._prompts[model.choice.models, self.task, into] = model.choice.task.prompt
        if not self.reads_whole:
            self.options = replace(self._usual_options(), **(self.options.sampling if is_same_task else {}))
        elif not is_same_task:
            own = tasks.options_for(self.task, model.card)
            self.options = replace(own, n_best=own.beam)
        self.options = replace(self.options, heads_off=heads_off)
        self.replaced.emit(same_run and self.task == last_task)
        self._tune()  # only now has the last pair's glossary been put away
        self.changed.emit()
        self.options_changed.emit()


def _fetch(choice: ModelChoice, last: ModelChoice, prompts: _Prompts, progress: Progress) -> ModelChoice:
    """The last source language is kept, unless a new model doesn't say which it reads."""
    cards = [describe(model, progress).card for model in (*choice.models, *filter(None, [choice.via]))]
    if choice.task == tasks.TaskChoice():
        name = "translate" if cards[0].prompt_format and choice.language else tasks.usual_task(cards[0])
        usual = tasks.TaskChoice(name, prompts.get((choice.models, name, "")))
        choice = replace(choice, task=last.task if choice.models == last.models else usual)
    if choice.source is None and (cards[0].source_tokens or cards[0].prompt_format or choice.models == last.models):
        return replace(choice, source=last.source)
    return choice
