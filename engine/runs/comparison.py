"""Runs side by side: what each was given, where they differ, whether their scores compare, and their ranking."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

from engine.corpora.spec import CorpusSpec, options_in_words
from engine.runs.disk import bytes_on_disk
from engine.runs.events import Ended, last_event
from engine.runs.monitor import RunMonitor
from engine.runs.run import VALID_TEXT_FILE, Run, RunConfig, step_folders
from engine.runs.settings import Settings, unused_settings

_ABOUT_CONFIG = {
    "corpus": "The pairs that it trains on.",
    "validation": "The pairs that score its checkpoints.",
    "starts from": "The model that it fine-tunes.",
    "cleaned": "Whether the corpus's doubtful pairs were dropped.",
    "device": "What it trains on.",
}
NOT_USED = "–"


@dataclass(frozen=True)
class ValidationSet:
    """As hashes, which mean something only within one process."""

    pairs: frozenset[int]
    translated: frozenset[int]  # the pairs behind BLEU
    vocabulary: int


@dataclass(frozen=True)
class RunFacts:
    """All that takes time to read of a run, but for its events."""

    run: Run
    config: RunConfig
    validation: ValidationSet | None  # None until its corpus is prepared
    size: int  # in bytes
    steps: int | None = None  # that it took, if it has finished

    @property
    def settings(self) -> dict[str, str]:
        """As text, by name. Those that have no effect on this run are left out."""
        config = self.config
        given = {
            "corpus": _corpus_in_words(config.corpus),
            "validation": _corpus_in_words(config.valid) if config.valid else "split off the corpus",
            "starts from": config.base_model or "random weights",
            "cleaned": setting_in_words(config.clean),
            "device": config.device,
        }
        unused = unused_settings(config.settings.family, fine_tunes=config.base_model is not None)
        values = config.settings.model_dump(exclude=unused)
        return given | {key: setting_in_words(value) for key, value in values.items()}


def setting_description(key: str) -> str:
    return _ABOUT_CONFIG.get(key) or Settings.model_fields[key].description or ""


def setting_in_words(value: object) -> str:
    """As `--set` takes it."""
    if isinstance(value, float):
        return format(value, ".10g")
    return str(value).lower()


def _corpus_in_words(corpus: CorpusSpec) -> str:
    return "; ".join([", ".join(map(str, corpus.files)), *options_in_words(corpus.given_options())])


def read_facts(run: Run) -> RunFacts:
    config = run.read_config()
    last = last_event(run.events_file)
    steps = (
        max(step_folders(run.checkpoints_folder), default=0)
        if isinstance(last, Ended) and last.state == "finished"
        else None
    )
    return RunFacts(run, config, _validation_set(run, config.settings), bytes_on_disk(run.folder), steps)


def _validation_set(run: Run, settings: Settings) -> ValidationSet | None:
    if not (run.data_folder / VALID_TEXT_FILE).is_file():
        return None
    pairs = [hash(tuple(pair)) for pair in run.validation_pairs()]
    files = sorted([*run.data_folder.glob("*.spm"), *run.data_folder.glob("tokenizer.json")])
    vocabulary = hash(tuple(file.read_bytes() for file in files))
    return ValidationSet(frozenset(pairs), frozenset(pairs[: settings.bleu_pairs]), vocabulary)


def side_by_side(runs: Sequence[RunFacts]) -> dict[str, list[str]]:
    """Each setting that some run uses, with its value in each."""
    settings = [facts.settings for facts in runs]
    keys = [key for key in (*_ABOUT_CONFIG, *Settings.model_fields) if any(key in own for own in settings)]
    return {key: [own.get(key, NOT_USED) for own in settings] for key in keys}


def differing_settings(runs: Sequence[RunFacts]) -> dict[str, list[str]]:
    """The same, for the settings in which two runs that both use them differ."""
    return {key: values for key, values in side_by_side(runs).items() if len({*values} - {NOT_USED}) > 1}


def differences_in_words(differing: Mapping[str, list[str]]) -> str:
    named = [key if key in _ABOUT_CONFIG else f"{key} ({', '.join(values)})" for key, values in differing.items()]
    return f"These runs differ in {'; '.join(named)}." if named else "These runs have the same settings."


def validation_letters(runs: Sequence[RunFacts]) -> list[str]:
    """A letter for each run, which it shares with those whose BLEU is of the same pairs. Empty where none is known."""
    known = list(dict.fromkeys(facts.validation.translated for facts in runs if facts.validation))
    letters = {pairs: ascii_uppercase[i % 26] * (1 + i // 26) for i, pairs in enumerate(known)}
    return [letters[facts.validation.translated] if facts.validation else "" for facts in runs]


def why_incomparable(runs: Sequence[RunFacts]) -> str:
    """Why the first run's scores don't compare with another's. Empty if they do."""
    prepared = [facts for facts in runs if facts.validation]
    reasons = (
        check(prepared[0], other) for check in (_other_pairs, _other_scales, _other_steps) for other in prepared[1:]
    )
    return next(filter(None, reasons), "")


def _other_pairs(first: RunFacts, second: RunFacts) -> str:
    ours, theirs = first.validation, second.validation
    assert ours and theirs
    if ours.pairs != theirs.pairs:
        return (
            f"{_both(first, second)} are validated on different pairs, so their scores don't compare: one has "
            f"{len(ours.pairs):,}, the other {len(theirs.pairs):,}, and they share {len(ours.pairs & theirs.pairs):,}. "
            "Evaluate both on one test set, or train with the same corpus, split_seed and valid_sources."
        )
    if ours.translated != theirs.translated:
        return (
            f"{_both(first, second)} take BLEU on different parts of their validation pairs, so it doesn't compare. "
            "Train with the same bleu_pairs and split_seed."
        )
    return ""


def _other_scales(first: RunFacts, second: RunFacts) -> str:
    assert first.validation and second.validation
    if first.config.settings.bleu_tokenizer != second.config.settings.bleu_tokenizer:
        return f"{_both(first, second)} differ in bleu_tokenizer, so their BLEU may not compare."
    if first.validation.vocabulary != second.validation.vocabulary:
        return f"{_both(first, second)} have different vocabularies, so their losses don't compare. Their BLEU does."
    return ""


def _other_steps(first: RunFacts, second: RunFacts) -> str:
    minutes = first.config.settings.minutes
    if not (first.steps and second.steps and minutes and minutes == second.config.settings.minutes):
        return ""
    if min(first.steps, second.steps) > 0.95 * max(first.steps, second.steps):
        return ""
    return (
        f"{_both(first, second)} took {first.steps:,} and {second.steps:,} steps in the same time, which may decide "
        "more than their settings. Give both the same steps."
    )


def _both(first: RunFacts, second: RunFacts) -> str:
    return f"{first.run.name} and {second.run.name}"


@dataclass(frozen=True)
class RunResult:
    monitor: RunMonitor
    facts: RunFacts
    validation_set: str  # a letter; only runs that share it compare
    differing: dict[str, str]  # its values of the settings in which the table's runs differ

    def to_json(self) -> dict[str, Any]:
        monitor = self.monitor
        scores = {"step", "loss", "perplexity", "bleu", "bleu_method"}
        return {
            "run": str(monitor.run.folder),
            "state": monitor.state,
            "step": monitor.step,
            "seconds": monitor.seconds,
            "best": monitor.best and monitor.best.model_dump(include=scores),
            "base": monitor.base and monitor.base.model_dump(include=scores),
            "validation_set": self.validation_set,
            "bytes": self.facts.size,
            "differing": self.differing,
            "config": self.facts.config.model_dump(mode="json"),
        }


def ranked(runs: Sequence[tuple[RunMonitor, RunFacts]]) -> list[RunResult]:
    """By their best checkpoints, the best first."""
    runs = sorted(runs, key=lambda run: _merit(run[0]), reverse=True)
    facts = [each for _, each in runs]
    differing = differing_settings(facts)
    letters = validation_letters(facts)
    results = []
    for index, (monitor, own) in enumerate(runs):
        values = {key: column[index] for key, column in differing.items() if column[index] != NOT_USED}
        results.append(RunResult(monitor, own, letters[index], values))
    return results


def bleu_methods(results: Sequence[RunResult]) -> list[str]:
    """How BLEU was taken on each validation set."""
    methods = {
        (each.validation_set, best.bleu_method) for each in results if (best := each.monitor.best) and best.bleu_method
    }
    return [f"BLEU of set {letter}: {method}." for letter, method in sorted(methods)]


def _merit(monitor: RunMonitor) -> tuple[float, float]:
    return monitor.best.merit() if monitor.best else (-math.inf, 0)
