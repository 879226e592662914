"""`--memory`, for the commands that take it."""

from pathlib import Path
from typing import TYPE_CHECKING

from app.cli.console import progress_bar, tell
from app.cli.options import Quotes, corpus_spec
from engine.system.errors import InputError, SettingError, rename_option

if TYPE_CHECKING:
    from engine.memory.store import Memory
    from engine.translation.translator import Translator


class MemoryFiles:
    """They are read once a model has named its languages. What can be refused sooner is."""

    def __init__(
        self, files: list[Path] | None, columns: str | None, encoding: str, raw: bool, quotes: Quotes = None
    ) -> None:
        from engine.files.zips import holder_of

        self._spec = corpus_spec(files or [], encoding, columns, None, None, quotes)
        if columns and not files:
            raise SettingError("--memory-columns chooses a memory's columns. Give --memory too.")
        for path in self._spec.files:
            if not holder_of(path).exists():
                raise InputError(f"{path} doesn't exist.")
        if files and raw:
            tell("Warning: --raw is the model alone, so the memory isn't used.")
        self._read: dict[tuple[str, str], Memory] = {}

    def refuse_as(self, *outputs: Path | None) -> None:
        from engine.files.text_files import refuse_overwriting

        for path in self._spec.files:
            for output in filter(None, outputs):
                refuse_overwriting(path, output)

    def given_to(self, translator: "Translator") -> "Translator":
        if not self._spec.files or translator.raw:
            return translator
        if translator.languages not in self._read:
            self._read[translator.languages] = self._open(translator.languages)
        return translator.into(translator.language, memory=self._read[translator.languages])

    def _open(self, languages: tuple[str, str]) -> "Memory":
        from engine.corpora.spec import CorpusReport
        from engine.memory.opening import open_memory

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
