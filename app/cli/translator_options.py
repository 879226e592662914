"""The flags that set a translator up: the task and its search, `--glossary` and `--memory`."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer import Context

from app.cli.console import progress_bar, tell
from app.cli.options import Aids, Quotes, Setup
from engine.system.errors import InputError, SettingError, rename_option

if TYPE_CHECKING:
    from engine.glossary.glossary import Glossary
    from engine.memory.store import Memory
    from engine.search.options import SearchOptions
    from engine.store.prompts import Formality
    from engine.translation.translator import Translator

_SEARCH_FLAGS = "beam", "alpha", "length_rule", "sample", "temperature", "top_k", "top_p", "seed", "repetition_penalty"
_IMPLY_SAMPLING = "temperature", "top_k", "top_p"
_AIDS = "glossary", "memory"


def open_translator(model: str | list[str], setup: Setup, **settings: Any) -> "Translator":
    """`settings` are `Translator`'s own, and override the setup's. The task is left to `TaskFlags`."""
    from engine.translation.translator import Translator

    with progress_bar("progress" not in settings) as progress:
        settings = {"to": setup.to, "source": setup.from_language, "progress": progress} | settings
        return Translator(model, device=setup.device, threads=setup.threads, precision=setup.precision, **settings)


class TaskFlags:
    """What can be refused is refused before a model is loaded. `search` has the flags, with translation's defaults."""

    def __init__(
        self, context: Context, setup: Setup, search: "SearchOptions", formality: "Formality | None" = None
    ) -> None:
        from engine.translation.tasks import TaskChoice

        self._task = TaskChoice(setup.task, setup.prompt, formality)
        self._search = search
        self._given = {name for name in (*_SEARCH_FLAGS, *_AIDS) if _is_given(context, name)}
        if "sample" not in self._given and self._given.intersection(_IMPLY_SAMPLING):
            self._search = replace(search, sample=True)
            self._given.add("sample")

    def given_to(self, translator: "Translator") -> "Translator":
        from engine.translation.tasks import own_sampling

        if self._task.name or self._task.prompt is not None:
            translator.card.require_decoder()
        translator = translator.into(
            translator.language, task=self._task.name, prompt=self._task.prompt, formality=self._task.formality
        )
        if translator.task == "translate":
            usual = own_sampling("translate", translator.card) if self._search.sample else {}
            unsaid = {name: value for name, value in usual.items() if name not in self._given}
            return translator.into(translator.language, options=replace(self._search, **unsaid))
        for aid in sorted(self._given.intersection(_AIDS)):
            tell(f"Warning: a {aid} is for translation, so it isn't used for the task {translator.task}.")
        own = translator.options
        changes = {name: getattr(self._search, name) for name in self._given.intersection(_SEARCH_FLAGS)}
        if "beam" in changes:  # who names a width wants a beam search, even of a model that samples
            changes.setdefault("sample", False)
        changes = {"beam": max(own.beam, self._search.n_best), "n_best": self._search.n_best} | changes
        rules = replace(own.rules, max_length=self._search.rules.max_length or own.rules.max_length)
        return translator.into(translator.language, options=replace(own, **changes, rules=rules))


def _is_given(context: Context, name: str) -> bool:
    source = context.get_parameter_source(name)
    return source is not None and source.name == "COMMANDLINE"


class AidFlags:
    """The files are read once a model has named its languages. What can be refused sooner is."""

    def __init__(self, aids: Aids, encoding: str, quotes: Quotes, raw: bool = False) -> None:
        from engine.corpora.reading import CorpusSpec, parse_two
        from engine.files.archives import holder_of

        def spec_of(aid: str, files: list[Path], columns: str | None) -> CorpusSpec:
            if columns and not files:
                raise SettingError(f"--{aid}-columns chooses a {aid}'s columns. Give --{aid} too.")
            for path in files:
                if not holder_of(path).exists():
                    raise InputError(f"{path} doesn't exist.")
            if files and raw:
                tell(f"Warning: --raw is the model alone, so the {aid} isn't used.")
            chosen = parse_two(f"--{aid}-columns", columns)
            return CorpusSpec(files=tuple(files), encoding=encoding, columns=chosen, quotes=quotes)

        self._aids = aids
        self._glossary_spec = spec_of("glossary", [aids.glossary] if aids.glossary else [], aids.glossary_columns)
        self._memory_spec = spec_of("memory", aids.memory or [], aids.memory_columns)
        self.glossary = cache(self._read_glossary)
        self._memory = cache(self._open_memory)

    def given_to(self, translator: "Translator") -> "Translator":
        languages = translator.languages
        return translator.into(
            translator.language,
            glossary=self.glossary(languages),
            memory=self._memory(languages) if self._aids.memory and not translator.raw else None,
            learning=not self._aids.no_learning,
        )

    def _read_glossary(self, languages: tuple[str, str]) -> "Glossary":
        from engine.glossary.glossary import NO_GLOSSARY, Glossary, glossary_for

        path, spec = self._aids.glossary, self._glossary_spec
        if path is None:
            return NO_GLOSSARY
        read = Glossary.read(path, languages, encoding=spec.encoding, columns=spec.columns, quotes=spec.quotes)
        glossary = glossary_for(read, languages)
        for line in read.report():
            tell(f"Warning, {path}: {line}")
        return glossary

    def _open_memory(self, languages: tuple[str, str]) -> "Memory":
        from engine.corpora.spec import CorpusReport
        from engine.memory.store import open_memory

        report = CorpusReport()
        try:
            with progress_bar() as progress:
                memory = open_memory(self._memory_spec, languages, report, progress)
        except InputError as error:
            raise InputError(_with_own_option(str(error))) from error
        name = self._memory_spec.files[0]
        if report.notes or report.dropped:
            tell(f"{name}: " + _with_own_option("\n".join(report.summary())))
        if not memory.count(languages):
            others = ", ".join(map(" to ".join, memory.language_pairs())) or "none at all"
            tell(f"Warning: {name} has no entry from {' to '.join(languages)}. It has {others}.")
        return memory


def _with_own_option(message: str) -> str:
    """The readers' advice names a corpus's option."""
    return rename_option(message, "columns", "memory_columns")
