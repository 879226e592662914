"""The flags that set a translator up: the task and its search, `--glossary` and `--memory`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer import Context

from app.cli.console import progress_bar, tell
from app.cli.options import Quotes, corpus_spec
from engine.system.errors import InputError, SettingError, rename_option

if TYPE_CHECKING:
    from engine.glossary.glossary import Glossary
    from engine.memory.store import Memory
    from engine.search.options import SearchOptions
    from engine.store.prompts import Formality
    from engine.translation.tasks import TaskName
    from engine.translation.translator import Translator

_OPENING_FLAGS = "model", "to", "device", "threads", "precision", "raw"
_SEARCH_FLAGS = "beam", "alpha", "length_rule", "sample", "temperature", "top_k", "top_p", "seed", "repetition_penalty"
_IMPLY_SAMPLING = "temperature", "top_k", "top_p"
_AIDS = "glossary", "memory"


def open_translator(context: Context, **fixed: Any) -> "Translator":
    """With those of the shared flags that the command has. `fixed` holds options that override them."""
    from engine.translation.translator import Translator

    flags = context.params
    given: dict[str, Any] = {name: flags[name] for name in _OPENING_FLAGS if name in flags}
    given |= {"source": flags.get("from_language"), **fixed}
    with progress_bar("progress" not in fixed) as progress:
        return Translator(given.pop("model"), **{"progress": progress, **given})


class TaskFlags:
    """What can be refused is refused before a model is loaded. `search` has the flags, with translation's defaults."""

    def __init__(
        self,
        context: Context,
        task: "TaskName | None",
        prompt: str | None,
        search: "SearchOptions",
        formality: "Formality | None" = None,
    ) -> None:
        from engine.translation.tasks import TaskChoice

        self._task = TaskChoice(task, prompt, formality)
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


class GlossaryFlags:
    """The file is read once a model has named its languages. What can be refused sooner is."""

    def __init__(
        self, path: Path | None, columns: str | None, encoding: str, raw: bool = False, quotes: Quotes = None
    ) -> None:
        from engine.files.archives import holder_of

        if columns and not path:
            raise SettingError("--glossary-columns chooses a glossary's columns. Give --glossary too.")
        if path and not holder_of(path).exists():
            raise InputError(f"{path} doesn't exist.")
        if path and raw:
            tell("Warning: --raw is the model alone, so the glossary isn't used.")
        self._path = path
        self._columns = columns
        self._encoding = encoding
        self._quotes = quotes
        self._read: dict[tuple[str, str], Glossary] = {}

    def given_to(self, translator: "Translator") -> "Translator":
        if self._path is None:
            return translator
        return translator.into(translator.language, glossary=self.read(translator.languages))

    def read(self, languages: tuple[str, str]) -> "Glossary":
        from engine.corpora.reading import parse_two
        from engine.glossary.glossary import NO_GLOSSARY, Glossary, glossary_for

        if self._path and languages not in self._read:
            columns = parse_two("--glossary-columns", self._columns)
            glossary = Glossary.read(
                self._path, languages, encoding=self._encoding, columns=columns, quotes=self._quotes
            )
            self._read[languages] = glossary_for(glossary, languages)
            for line in glossary.report():
                tell(f"Warning, {self._path}: {line}")
        return self._read.get(languages, NO_GLOSSARY)


class MemoryFlags:
    """They are read once a model has named its languages. What can be refused sooner is."""

    def __init__(
        self,
        files: list[Path] | None,
        columns: str | None,
        encoding: str,
        raw: bool,
        quotes: Quotes = None,
        learning: bool = True,
    ) -> None:
        from engine.files.archives import holder_of

        self._learning = learning
        self._spec = corpus_spec(files or [], encoding, columns, None, None, quotes)
        if columns and not files:
            raise SettingError("--memory-columns chooses a memory's columns. Give --memory too.")
        for path in self._spec.files:
            if not holder_of(path).exists():
                raise InputError(f"{path} doesn't exist.")
        if files and raw:
            tell("Warning: --raw is the model alone, so the memory isn't used.")
        self._read: dict[tuple[str, str], Memory] = {}

    def given_to(self, translator: "Translator") -> "Translator":
        if not self._spec.files or translator.raw:
            return translator
        if translator.languages not in self._read:
            self._read[translator.languages] = self._open(translator.languages)
        return translator.into(translator.language, memory=self._read[translator.languages], learning=self._learning)

    def _open(self, languages: tuple[str, str]) -> "Memory":
        from engine.corpora.spec import CorpusReport
        from engine.memory.store import open_memory

        report = CorpusReport()
        try:
            with progress_bar() as progress:
                memory = open_memory(self._spec, languages, report, progress)
        except InputError as error:
            raise InputError(_with_own_option(str(error))) from error
        name = self._spec.files[0]
        if report.notes or report.dropped:
            tell(f"{name}: " + _with_own_option("\n".join(report.summary())))
        if not memory.count(languages):
            others = ", ".join(map(" to ".join, memory.language_pairs())) or "none at all"
            tell(f"Warning: {name} has no entry from {' to '.join(languages)}. It has {others}.")
        return memory


def _with_own_option(message: str) -> str:
    """The readers' advice names a corpus's option."""
    return rename_option(message, "columns", "memory_columns")
