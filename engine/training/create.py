"""Making a run folder, once its corpus, settings and base model are checked; and giving a run a new limit."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

from engine.corpora.languages import languages_in_names, plain_language
from engine.corpora.reading import CorpusReport, CorpusSpec, read_pairs, refuse_pipes
from engine.corpora.spec import Pair
from engine.files.versions import write_stored
from engine.files.writing import new_folder, refuse_existing
from engine.runs.run import OPTIMISER_FILE, RUN_FILE, Run, RunConfig
from engine.store.card import ModelCard
from engine.store.lineage import note_averaged
from engine.store.locate import card_at, held, locate, pinned, run_of
from engine.system.errors import InputError, RunError, SettingError
from engine.system.progress import Progress, quietly
from engine.text.languages import english_name, is_one_language, language_tag, pick_language, same_language
from engine.training.presets import make_settings

_PAIRS_BETWEEN_REPORTS = 5000


@dataclass
class _Corpus:
    """One that has been read through."""

    spec: CorpusSpec
    report: CorpusReport
    first_pairs: list[Pair]

    @cached_property
    def named_languages(self) -> Pair | None:
        return self.report.languages or languages_in_names(self.spec.files, self.first_pairs)

    @cached_property
    def likely_languages(self) -> Pair:
        return self.named_languages or _plain_languages(self.first_pairs)

    def runs_against(self, sources: Sequence[str], targets: Sequence[str]) -> bool:
        """OPUS, shell patterns and most JSON writers put languages in alphabetical order, which is nobody's choice."""
        source, target = self.likely_languages
        is_reversed = source and target and pick_language(source, targets) and pick_language(target, sources)
        return bool(is_reversed) and not pick_language(target, targets)

    @property
    def direction(self) -> str:
        return "from {} to {}".format(*map(english_name, self.likely_languages))


def create_run(folder: Path | str, config: RunConfig, progress: Progress = quietly) -> Run:
    """Checks all that can be checked, and only then makes the folder."""
    return create_runs({Path(folder): config}, progress)[0]


def create_runs(planned: Mapping[Path, RunConfig], progress: Progress = quietly) -> list[Run]:
    """None is made unless all are sound. A corpus that several share is read once."""
    runs = list(map(Run, planned))
    for run in runs:
        _refuse_taken(run)
    check_corpus = cache(partial(_check_corpus, progress))
    configs = [_checked(config, check_corpus, progress) for config in planned.values()]
    for run, config in zip(runs, configs, strict=True):
        with new_folder(run.folder) as temporary:
            base = config.base_model and _lasting_base(config.base_model, run, temporary)
            write_stored(temporary / RUN_FILE, config.model_copy(update={"base_model": base}))
    return runs


def _refuse_taken(run: Run) -> None:
    if run.config_file.exists():
        raise RunError(
            f"The run {run.folder} already exists, and is never overwritten. Resume it, or choose another name."
        )
    refuse_existing(run.folder)


def _checked(config: RunConfig, check_corpus: Callable[[CorpusSpec, int], _Corpus], progress: Progress) -> RunConfig:
    """With its files' full paths."""
    _check_device(config.device)
    corpus = check_corpus(config.corpus, 1 if config.valid else 2)
    if config.valid:
        valid = check_corpus(config.valid, 1)
        if valid.runs_against(*([each] for each in corpus.likely_languages)):
            raise InputError(f"The validation pairs go {valid.direction}, against the corpus. Exchange their sides.")
    family: str = config.settings.family
    if config.base_model:
        base = _card_of(config.base_model, progress)
        base.require_decoder()
        if not (config.corpus.languages or base.config.decoder_only):
            _refuse_reversal(corpus, base)
        card_for_corpus(base, corpus.named_languages, corpus.first_pairs)
        family = base.config.family
        if config.settings.both_directions:
            raise SettingError(
                "both_directions is for a new model, whose two languages share a vocabulary. Set it to 0."
            )
    if config.settings.professor_forcing and family != "recurrent":
        raise SettingError("professor_forcing is for recurrent models. Set it to 0, or choose that family.")
    return config.model_copy(
        update={"corpus": _absolute(config.corpus), "valid": config.valid and _absolute(config.valid)}
    )


def _refuse_reversal(corpus: _Corpus, base: ModelCard) -> None:
    if not corpus.runs_against(base.source_languages, base.target_languages):
        return
    source, target = corpus.likely_languages
    if len(corpus.spec.files) == 2:
        remedy = "Give its files in the other order."
    elif corpus.report.languages:
        remedy = f"`languages={target},{source}` reverses it."
    else:
        remedy = f"`columns={corpus.report.chosen[1] + 1},{corpus.report.chosen[0] + 1}` reverses it."
    if len(base.prompts) == 1:
        remedy += f" `languages={source},{target}` trains on it as it is."
    raise SettingError(f"The corpus goes {corpus.direction}, but {base.name} translates the other way. {remedy}")


def _plain_languages(pairs: Sequence[Pair]) -> Pair:
    sources, targets = zip(*pairs, strict=True)
    return plain_language(sources), plain_language(targets)


def _lasting_base(model: str, run: Run, temporary: Path) -> str:
    """A checkpoint of a run that is training is copied, since it may be deleted before the new run reads it."""
    with held(model):
        name = pinned(model)
        source = run_of(name)
        if source is None or not source.is_alive() or Path(name).parent == source.averages_folder:
            return name
        copy = temporary / run.base_folder.name
        shutil.copytree(name, copy, ignore=shutil.ignore_patterns(OPTIMISER_FILE))
        note_averaged(copy, [name])  # as an average of one, it still leads to the run that it comes from
    return str(run.base_folder)


def extend_run(run: Run, limits: Mapping[str, object], device: str = "auto", threads: int | None = None) -> None:
    """Give a run that isn't training new limits (steps, epochs or minutes, from its start), or other hardware."""
    run.require_resumable()
    config = run.read_config()
    _check_device(device)
    changes = {
        "settings": make_settings(config.settings, limits),
        "device": config.device if device == "auto" else device,
        "threads": threads or config.threads,
        "steps_like": () if limits else config.steps_like,
    }
    with run.locked():
        write_stored(run.config_file, config.model_copy(update=changes))


def _check_device(name: str) -> None:
    if name not in ("auto", "cpu"):
        from engine.system.hardware import choose_device  # imports torch

        choose_device(name)


def _absolute(spec: CorpusSpec) -> CorpusSpec:
    return spec.model_copy(update={"files": tuple(path.resolve() for path in spec.files)})


def _check_corpus(progress: Progress, spec: CorpusSpec, least_sources: int) -> _Corpus:
    refuse_pipes(spec, "training")
    report = CorpusReport()
    sources = set[str]()
    first = []
    for count, (source, target) in enumerate(read_pairs(spec, report)):
        if count < _PAIRS_BETWEEN_REPORTS:
            first.append((source, target))
        if count % _PAIRS_BETWEEN_REPORTS == 0:
            progress("Checking the corpus", count, 0)
        if len(sources) < least_sources:
            sources.add(source)
    if not report.kept:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in report.dropped.items())
        dropped = f" (dropped: {reasons})" if reasons else ""
        raise InputError(f"{spec.files[0]} has no usable sentence pair{dropped}.")
    if len(sources) < least_sources:
        raise InputError(f"{spec.files[0]} needs at least two different source sentences, so that one can validate.")
    return _Corpus(spec, report, first)


def card_for_corpus(base: ModelCard, named: Pair | None, pairs: Sequence[Pair]) -> ModelCard:
    """The card with one pair of languages. Where `base` has a choice, the corpus's: as `named`, or by its text."""
    source, target = named or ("", "")
    has_a_choice = base.config.decoder_only or len(base.prompts) > 1
    if has_a_choice and not named:
        source, target = _plain_languages(pairs)
        source, target = base.find_source(source) or "", base.find_target(target) or ""
    if not target and (base.needs_target or base.config.decoder_only):
        raise SettingError(
            f"{base.name} translates into several languages, and the corpus doesn't name its own. "
            "Name them with `languages=…`."
        )
    try:
        target = base.target_language(target if has_a_choice else None)
        source = (
            base.pick_source(source)
            if len(base.source_tokens) > 1
            else base.find_source(source) or base.source_language
        )
    except SettingError as cause:
        raise SettingError(f"{cause} Name one of them with `languages=…`.") from cause
    new_source, new_target = map(_label, (source, target), named or ("", ""))
    changes = {
        "source_language": new_source,
        "prompts": {new_target: base.prompts.get(target, "")},
        "needs_target": False,
        "source_tokens": {new_source: base.source_tokens[source]} if source in base.source_tokens else {},
        "target_tokens": {new_target: base.target_tokens[target]} if target in base.target_tokens else {},
    }
    return base.model_copy(update=changes)


def _label(own: str, named: str) -> str:
    """A model that is fine-tuned on another language takes its name. One for a group of languages keeps the group's."""
    is_other = is_one_language(named) and not same_language(own, named)
    return language_tag(named) if is_other and (not own or is_one_language(own)) else own


def fine_tuning_preset(base_model: str, progress: Progress = quietly) -> str:
    return "lora" if _card_of(base_model, progress).config.decoder_only else "finetune"


def _card_of(model: str, progress: Progress) -> ModelCard:
    with held(model):
        return card_at(locate(model, progress))
