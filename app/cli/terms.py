"""`--glossary`, for the commands that take it."""

from pathlib import Path
from typing import TYPE_CHECKING

from app.cli.console import tell
from app.cli.options import Quotes
from engine.system.errors import InputError, SettingError

if TYPE_CHECKING:
    from engine.glossary.glossary import Glossary
    from engine.translation.translator import Translator


class Terms:
    """The file is read once a model has named its languages. What can be refused sooner is."""

    def __init__(
        self, path: Path | None, columns: str | None, encoding: str, raw: bool = False, quotes: Quotes = None
    ) -> None:
        from engine.files.zips import holder_of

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

    def refuse_as(self, *outputs: Path | None) -> None:
        from engine.files.text_files import refuse_overwriting

        for output in outputs:
            if self._path and output:
                refuse_overwriting(self._path, output)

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
