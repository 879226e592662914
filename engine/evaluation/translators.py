"""A model's part in an evaluation: its languages, its translations, and what is known of its training."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from engine.corpora.languages import even_sample
from engine.corpora.spec import Pair
from engine.evaluation.mismatch import language_scored, require_one_language, source_doubt
from engine.evaluation.overlap import Overlap, training_overlap
from engine.evaluation.record import SystemSetup
from engine.evaluation.search_errors import ErrorCounts, count_search_errors
from engine.evaluation.system import System, SystemScorer
from engine.evaluation.test_sets import TestSet
from engine.memory.entry import Languages, is_too_long
from engine.memory.store import Memory
from engine.search.options import SearchOptions
from engine.store.lineage import base_of, runs_behind
from engine.store.locate import find_local, is_from_hub
from engine.system.errors import BeamscopeError, InputError, ModelError, SettingError
from engine.system.progress import Progress
from engine.text.languages import is_one_language
from engine.translation.results import Translation
from engine.translation.translator import Translator


class ModelOutput(NamedTuple):
    texts: tuple[str, ...]
    seconds: float
    errors: ErrorCounts | None = None
    exact_matches: int | None = None


def for_test_set(translator: Translator, test_set: TestSet, insist: bool = False) -> Translator:
    """Between the languages that the test set names, where the model has them.

    A language that was chosen for the translator stays, unless `insist`.
    """
    card = translator.card
    asked_source, asked_target = translator.settings.asked_languages
    keeps_source = not insist and (asked_source or translator.source_language != card.source_language)
    keeps_target = not insist and (asked_target or translator.language != card.target_language())
    source, target = test_set.languages
    own_source = None if keeps_source or not source else card.find_source(source)
    own_target = None if keeps_target or not target else card.find_target(target)
    return translator.into(own_target or translator.language, source=own_source)


def only_output_tells(translator: Translator) -> bool:
    """Whether its language can be checked only once it has translated."""
    return translator.task != "translate" or not is_one_language(translator.language)


def setup_of(
    translator: Translator,
    test_set: TestSet,
    options: SearchOptions,
    progress: Progress,
    learn: bool = False,
    any_language: bool = False,
) -> SystemSetup:
    """How it is about to translate. One that would write another language than the references' is refused."""
    translator.card.require_decoder()
    if not test_set.has_sources:
        raise InputError(f"{translator.name} has nothing to translate, since the test set has only references.")
    source, target = translator.languages
    if not (any_language or only_output_tells(translator)):

        def sample() -> tuple[str, ...]:
            return _texts(
                _translations(translator, even_sample(test_set.sources), 0, options, translator.name, progress)
            )

        target = language_scored(translator.name, target, translator.card.target_languages, test_set, sample)
    glossary = None if translator.raw else translator.glossary
    return SystemSetup(
        source_language=source or test_set.likely_languages[0],
        target_language=target or test_set.likely_languages[1],
        models=translator.model.names,
        revisions=tuple(filter(None, map(_revision, translator.model.names))),
        task=translator.task,
        prompt=translator.settings.task.prompt,
        search=options,
        precision=translator.model.precision,
        device=translator.model.device.type,
        raw=translator.raw,
        glossary=f"{len(glossary):,} terms, digest {glossary.digest}" if glossary else None,
        memory=_memory_of(translator),
        learn=learn,
    )


def translate_test_set(
    translator: Translator,
    test_set: TestSet,
    options: SearchOptions,
    label: str,
    progress: Progress,
    learn: bool = False,
    count_errors: bool = False,
) -> ModelOutput:
    lines: Iterable[str] = test_set.sources
    if learn:
        translator, lines = learning_in_order(translator, test_set)
    translator.model.clear()  # or sentences from its cache would seem to take no time
    began = time.perf_counter()
    found = _translations(translator, lines, len(test_set), options, label, progress)
    seconds = time.perf_counter() - began
    errors = count_search_errors(translator, found, test_set.references, options, progress) if count_errors else None
    return ModelOutput(_texts(found), seconds, errors, count_exact_matches(translator, found))


def _translations(
    translator: Translator, sources: Iterable[str], count: int, options: SearchOptions, label: str, progress: Progress
) -> list[Translation]:
    def report(_: str, done: float, total: float) -> None:
        progress(f"Translating with {label}", done, total)

    return list(translator.translate_lines(sources, options, split=False, check=False, total=count, progress=report))


def _texts(translations: Iterable[Translation]) -> tuple[str, ...]:
    return tuple(translation.text for translation in translations)


def _revision(model: str) -> str | None:
    """A hub name can come to mean other weights, but its commit can't."""
    folder = None if Path(model).is_absolute() else find_local(model)
    return folder.name if folder and is_from_hub(folder, model) else None


def _memory_of(translator: Translator) -> str | None:
    if translator.memory is None or translator.raw:
        return None
    use = "learned from" if translator.settings.learning else "exact matches only"
    return f"{translator.memory.count(translator.languages):,} entries, {use}"


def learning_in_order(translator: Translator, pairs: Sequence[Pair]) -> tuple[Translator, Iterator[str]]:
    """A translator with a memory of its own, and the lines for its `translate_lines`, with `split` off.

    What a sentence learns from is settled as it is read. So the lines can still be decoded in batches.
    """
    if translator.raw:
        raise SettingError("Raw is the model alone, which learns nothing. Choose one of the two.")
    memory = translator.memory.copy() if translator.memory else Memory()
    learning = translator.into(translator.language, memory=memory)
    return learning, _confirming(pairs, memory, translator.languages)


def count_exact_matches(translator: Translator, translations: Iterable[Translation]) -> int | None:
    """The lines that were taken whole from the memory. None if there is no memory."""
    if translator.memory is None or translator.raw:
        return None
    return sum(line.is_from_memory for line in translations)


def _confirming(pairs: Sequence[Pair], memory: Memory, languages: Languages) -> Iterator[str]:
    for source, reference in pairs:
        yield source
        if source.strip() and reference.strip() and not is_too_long(source, reference):
            memory.add(source, reference, languages)


@dataclass
class ModelEvaluator:
    scorer: SystemScorer
    options: SearchOptions | None
    count_errors: bool
    learn: bool
    any_language: bool
    warnings: list[str] = field(default_factory=list)
    _done: dict[SystemSetup, System] = field(default_factory=dict)  # so that a base is translated with only once
    _bases: set[SystemSetup] = field(default_factory=set)
    _overlaps: dict[Path, Overlap] = field(default_factory=dict)

    def run(self, translator: Translator, with_base: bool) -> tuple[System, System | None]:
        """Its results, and those of the model that it was fine-tuned from."""
        test_set = self.scorer.test_set
        translator = for_test_set(translator, test_set)
        options = translator.settled(self.options)
        setup = self._setup_of(translator, options, self.any_language)
        key = setup.with_models(setup.models)
        if key in self._bases:
            system = replace(self._done[key], model=translator.name)
        else:
            system = self._done[key] = self._try(translator, setup, options)
        if not self.any_language:
            if only_output_tells(translator):
                require_one_language(translator.name, system.translations, test_set)
            if doubt := source_doubt(translator.name, translator.source_language, test_set):
                self.warnings.append(doubt)
        try:
            return system, self._try_base(translator, setup, options) if with_base else None
        except BeamscopeError as error:
            self.warnings.append(f"{translator.name} can't be compared with the model that it started from. {error}")
            return system, None

    def _setup_of(self, translator: Translator, options: SearchOptions, any_language: bool) -> SystemSetup:
        scorer = self.scorer
        return setup_of(translator, scorer.test_set, options, scorer.progress, self.learn, any_language)

    def _try(self, translator: Translator, setup: SystemSetup, options: SearchOptions) -> System:
        scorer = self.scorer
        name = translator.name
        found = translate_test_set(
            translator, scorer.test_set, options, name, scorer.progress, self.learn, self.count_errors
        )
        return replace(
            scorer.score(name, setup, found.texts),
            seconds=found.seconds,
            search_errors=found.errors.search if found.errors else None,
            model_errors=found.errors.model if found.errors else None,
            exact_matches=found.exact_matches,
            trained_on=self._trained_on(setup.models),
        )

    def _try_base(self, translator: Translator, setup: SystemSetup, options: SearchOptions) -> System | None:
        base = base_of(setup.models)
        if base is None:
            return None
        key = setup.with_models((base,))
        if key not in self._done:
            if find_local(base) is None:  # nobody asked for a download
                raise ModelError(f"{base} is not on this computer.")
            earlier = translator.with_weights(base, self.scorer.progress)
            self._done[key] = self._try(earlier, self._setup_of(earlier, options, any_language=True), options)
            self._bases.add(key)
        return self._done[key]

    def _trained_on(self, models: tuple[str, ...]) -> tuple[int, ...]:
        lines = set[int]()
        try:
            for run in runs_behind(models):
                if run.folder not in self._overlaps:
                    self._overlaps[run.folder] = training_overlap(
                        run, self.scorer.test_set.sources, self.scorer.progress
                    )
                    self.warnings.append(self._overlaps[run.folder].warning)
                lines |= self._overlaps[run.folder].lines
        except BeamscopeError as error:  # the model itself is sound, so its scores stand
            self.warnings.append(f"It isn't known whether test sentences were among the training data. {error}")
        return tuple(sorted(lines))
