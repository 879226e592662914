"""Text in, scored candidates out."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Self

from engine.glossary.glossary import NO_GLOSSARY, Glossary, glossary_for
from engine.memory.store import MemorySource, open_memory
from engine.search.options import SearchOptions
from engine.store.loading import load_model
from engine.store.locate import STARTER_NAME, ModelName, held, pinned
from engine.store.prompts import Formality
from engine.system.errors import ModelError
from engine.system.hardware import choose_device
from engine.system.progress import Progress, quietly
from engine.system.runtime import Runtime
from engine.system.threads import use_threads
from engine.text.tokens import Prefix
from engine.translation.checking.checker import CHECKING
from engine.translation.inspection import Source, Target, Why, WordName
from engine.translation.pipeline import Pipeline, PipelineSettings, ServedModel
from engine.translation.plan import apostrophe_in, lines_of
from engine.translation.results import Translation
from engine.translation.tasks import TaskChoice, TaskName

LINES_AT_ONCE = 1024


class Translator(Pipeline):
    """A loaded `model`, or an ensemble of several, and frozen `settings`. Use it from one thread at a time.

    A `raw` one is the model alone: nothing is prepared, restored or checked, and no glossary or memory is used.
    `source` is the language to translate from, for a model that reads several.
    Without `learning`, a memory gives only its exact matches.
    `task` is translate, summarise or free, and `prompt` what the model is given, with {text} for the text.
    `formality` is formal or informal, for a model whose prompt takes one.
    Any task but translation is raw, and reads each text whole.
    """

    def __init__(
        self,
        model: ModelName | Sequence[ModelName] = STARTER_NAME,
        to: str | None = None,
        *,
        source: str | None = None,
        task: TaskName | None = None,
        prompt: str | None = None,
        formality: Formality | None = None,
        device: str = "auto",
        threads: int | None = None,
        precision: str = "auto",
        raw: bool = False,
        glossary: Glossary | Path | str | None = None,
        memory: MemorySource | None = None,
        learning: bool = True,
        progress: Progress = quietly,
    ) -> None:
        runtime = Runtime(device, threads, precision)  # refuses a bad setting before anything is loaded
        asked = TaskChoice(task, prompt, formality)
        use_threads(threads)
        served = _load([model] if isinstance(model, str | Path) else model, runtime, progress)
        languages = served.card.pick_source(source), served.card.target_language(to)
        settings = PipelineSettings(
            name=" + ".join(member.card.name for member in served.members),
            languages=languages,
            asked_languages=(source, to),
            task=asked,
            raw=raw,
            glossary=NO_GLOSSARY if glossary is None else glossary_for(glossary, languages),
            memory=None if memory is None else open_memory(memory, languages, progress=progress),
            learning=learning,
        )
        super().__init__(served, settings)

    def translate(
        self,
        text: str,
        options: SearchOptions | None = None,
        *,
        split: bool = True,
        prefix: Prefix = "",
        prefixes: Mapping[str | int, Prefix] | None = None,
        unwrap: bool = False,
        check: bool = True,
        progress: Progress = quietly,
    ) -> Translation:
        """`prefix` starts the first sentence's translation, and `prefixes` those with that text or `start`.

        `unwrap` joins hard-wrapped lines.
        """
        self.card.require_decoder()
        on_step = partial(progress, "Translating", 0, 0)
        plan = self.preprocess(text, on_step, split=split, prefix=prefix, prefixes=prefixes, unwrap=unwrap)
        return self.run([plan], self.settled(options), check, progress)[0]

    def translate_lines(
        self,
        lines: Iterable[str],
        options: SearchOptions | None = None,
        *,
        split: bool = True,
        prefix: Prefix = "",
        preceding: Iterable[str] = (),
        total: int = 0,
        check: bool = True,
        at_once: int | Callable[[], int] = LINES_AT_ONCE,
        progress: Progress = quietly,
    ) -> Iterator[Translation]:
        """One translation a line, as a stream that reads `at_once` lines ahead. `total` is for `progress`.

        A function is asked before each batch. A line meets the memory as it is when the line is read.
        `preceding` has what stands before each line, for a model that takes it. Lines share only their apostrophes.
        """
        options = self.settled(options)
        remaining = zip(lines_of(lines, self.direction, split), chain(preceding, repeat("")), strict=False)
        apostrophe = self.settings.apostrophe
        done = 0
        while True:
            on_step = partial(progress, "Translating", done, total)
            taken = islice(remaining, at_once() if callable(at_once) else at_once)
            block = [
                self.preprocess(line, on_step, split=split, prefix=prefix, is_code=is_code, before=before)
                for (line, is_code), before in taken
            ]
            if not block:
                return
            if apostrophe := apostrophe or apostrophe_in(block):  # the first that is seen holds for the later blocks
                block = [plan.with_apostrophe(apostrophe) for plan in block]
            yield from self.run(block, options, check, _within(progress, done, len(block), total))
            done += len(block)

    def why(
        self,
        source: Source,
        target: Target = None,
        *,
        word: WordName | None = None,
        rival: str = "",
        options: SearchOptions | None = None,
    ) -> Why:
        """The question why it writes `word`, and not `rival`, in `target` or else in its own translation."""
        return Why(self, source, target, word, rival, options)

    def into(
        self,
        language: str | None,
        *,
        source: str | None = None,
        task: TaskName | None = None,
        prompt: str | None = None,
        formality: Formality | None = None,
        options: SearchOptions | None = None,
        raw: bool | None = None,
        glossary: Glossary | Path | str | None = None,
        memory: MemorySource | None = None,
        learning: bool | None = None,
    ) -> Self:
        """The same weights and caches, translating between others of the model's languages, or with other aids.

        What isn't given stays, a glossary only if it is for the new pair. `Glossary()` or `Memory()` takes one away.
        A `task` or a `prompt` replaces both, and the `formality`.
        `options` are then used where a call gives none.
        """
        old = self.settings
        languages = self.card.pick_source(source or self.source_language), self.card.target_language(language)
        asked = old.task if task is None and prompt is None else TaskChoice(task, prompt)
        asked = replace(asked, formality=formality) if formality else asked
        if glossary is None:
            glossary = old.glossary if old.glossary.fits(languages) else NO_GLOSSARY
        else:
            glossary = glossary_for(glossary, languages)
        settings = replace(
            old,
            languages=languages,
            task=asked,
            options=options or (old.options if asked.name_for(self.card, languages[1]) == self.task else None),
            raw=old.raw if raw is None else raw,
            glossary=glossary,
            memory=old.memory if memory is None else open_memory(memory, languages),
            learning=old.learning if learning is None else learning,
        )
        return self._with(self.model, settings)

    def named(self, name: str) -> Self:
        """The same, under another name in reports."""
        return self._with(self.model, replace(self.settings, name=name))

    def with_apostrophe(self, apostrophe: str | None) -> Self:
        """The same, for parts of a document that has this kind. See `typography.apostrophe_of`."""
        return self._with(self.model, replace(self.settings, apostrophe=apostrophe))

    def in_precision(self, precision: str, progress: Progress = quietly) -> Self:
        """The same weights on another back end, with caches of its own."""
        runtime = replace(self.model.runtime, precision=precision)
        return self._with(ServedModel(self.model.members, self.model.names, runtime, progress), self.settings)

    def with_weights(self, model: ModelName, progress: Progress = quietly) -> Self:
        """Another model, such as an earlier checkpoint, with the same languages and settings."""
        served = _load([model], self.model.runtime, progress)
        return self._with(served, replace(self.settings, name=served.card.name)).into(self.language)

    def _with(self, model: ServedModel, settings: PipelineSettings) -> Self:
        translator = type(self).__new__(type(self))  # `__init__` would load the model again
        Pipeline.__init__(translator, model, settings)
        return translator


def _load(names: Sequence[ModelName], runtime: Runtime, progress: Progress) -> ServedModel:
    if not names:
        raise ModelError("Name at least one model.")
    choose_device(runtime.device)  # refuses a missing one before a download
    with held(*names):
        members = [load_model(name, progress, mapped=True) for name in names]
        lasting = tuple(pinned(str(name)) for name in names)
    return ServedModel(members, lasting, runtime, progress)


def _within(progress: Progress, before: int, size: int, total: int) -> Progress:
    """Reports the progress of a block of `size` lines as that of the whole file. Checking begins at the block's end."""
    return lambda activity, done, of: progress(
        activity, before + size * (1 if activity == CHECKING else done / (of or 1)), total
    )
