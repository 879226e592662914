"""The glossary as a value. The window imports this file as it starts, so patterns and readers load on first use."""

import hashlib
import warnings
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from engine.glossary.entries import GlossaryEntry, Languages, Ledger, Problem, codes
from engine.system.errors import InputError, SettingError
from engine.text.languages import english_name

if TYPE_CHECKING:
    from engine.glossary.constraints import TermConstraints, TermIndex, TermMark
    from engine.text.check import Check

UNKNOWN = "", ""
_MOST_REPORTED = 50


class Glossary:
    """Never changes, so it can be a key and be shared between threads. An edit gives a new one.

    `problems` are those of the file that it was read from, and `lines` its entries' places there.
    """

    def __init__(
        self,
        entries: Iterable[GlossaryEntry | tuple[str, str]] = (),
        languages: Languages = UNKNOWN,
        problems: Iterable[Problem] = (),
        lines: Mapping[GlossaryEntry, int | None] | None = None,
    ) -> None:
        ledger = Ledger(each if isinstance(each, GlossaryEntry) else GlossaryEntry(*each) for each in entries)
        self._entries = tuple(ledger.entries.values())
        self._languages = codes(languages)
        self.problems = tuple(problems)
        self.lines = lines or {}

    @classmethod
    def read(
        cls,
        path: Path | str,
        languages: Languages = UNKNOWN,
        *,
        encoding: str = "utf-8",
        columns: tuple[str, str] | None = None,
        quotes: Literal["csv", "text"] | None = None,
    ) -> "Glossary":
        """A table, TBX or a `.glossary` file. `languages` choose among those that it names."""
        from engine.corpora.spec import CorpusSpec
        from engine.glossary.files import read_glossary

        spec = CorpusSpec(files=(Path(path),), encoding=encoding, columns=columns, quotes=quotes)
        return cls(*read_glossary(spec, languages))

    def save(self, path: Path | str) -> None:
        """By the extension: `.glossary`, `.tsv`, `.csv` or `.tbx`. Each reads back whole."""
        from engine.glossary.files import write_glossary

        write_glossary(self.entries, self.languages, Path(path))

    @property
    def entries(self) -> tuple[GlossaryEntry, ...]:
        return self._entries

    @property
    def languages(self) -> Languages:
        return self._languages

    @cached_property
    def digest(self) -> str:
        """The same in every process for the same terms, whatever their notes. Empty if there are none."""
        text = "\n".join(f"{entry.source}\t{entry.target}\t{entry.kind}" for entry in self)
        return hashlib.sha256(text.encode()).hexdigest()[:12] if text else ""

    def added(self, *entries: GlossaryEntry) -> "Glossary":
        return Glossary((*self, *entries), self.languages)

    def changed(self, old: GlossaryEntry, new: GlossaryEntry) -> "Glossary":
        if old not in self.entries:
            raise InputError(f"The glossary has no entry that says {old}.")
        return Glossary((new if entry == old else entry for entry in self), self.languages)

    def removed(self, *entries: GlossaryEntry) -> "Glossary":
        gone = set(entries)
        return Glossary((entry for entry in self if entry not in gone), self.languages)

    def report(self) -> list[str]:
        """The first of its problems, a line each."""
        more = len(self.problems) - _MOST_REPORTED
        return [
            *map(str, self.problems[:_MOST_REPORTED]),
            *([f"{more:,} more rows were left out."] if more > 0 else []),
        ]

    def fits(self, languages: Languages) -> bool:
        return all(
            own == other or not (own and other) for own, other in zip(self.languages, codes(languages), strict=True)
        )

    def constraints_for(self, source: str, languages: Languages = UNKNOWN) -> "TermConstraints":
        """What it asks of the translation of one text. Entries that don't concern the text make no difference."""
        return self._index.constraints_for(
            source, (languages[0] or self.languages[0], languages[1] or self.languages[1])
        )

    def marks(self, source: str, target: str, languages: Languages = UNKNOWN) -> "list[TermMark]":
        """Each term of the source with its place in the translation, if it has one; then the forbidden words."""
        return self.constraints_for(source, codes(languages)).marks(source, target)

    def check(self, source: str, target: str, languages: Languages = UNKNOWN) -> "list[Check]":
        return self.constraints_for(source, codes(languages)).checks(source, target)

    @cached_property
    def _index(self) -> "TermIndex":
        from engine.glossary.constraints import TermIndex

        return TermIndex(self.entries)

    @cached_property
    def _hash(self) -> int:
        return hash((self.digest, self.languages))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Glossary) or self._hash != other._hash:
            return False
        return self is other or (self.entries, self.languages) == (other.entries, other.languages)

    def __iter__(self) -> Iterator[GlossaryEntry]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def __repr__(self) -> str:
        return f"<Glossary of {len(self):,} entries>"


def glossary_for(given: Glossary | Path | str, languages: Languages) -> Glossary:
    """A file is read, with a warning for each of its problems. One for other languages is refused."""
    glossary = given if isinstance(given, Glossary) else Glossary.read(given, languages)
    if not glossary.fits(languages):
        own, wanted = (
            " to ".join(english_name(each) or "?" for each in pair) for pair in (glossary.languages, languages)
        )
        raise SettingError(f"The glossary is for {own}, and the translation is {wanted}.")
    if glossary is not given:
        for line in glossary.report():
            warnings.warn(f"{given}: {line}", stacklevel=4)
    return glossary


NO_GLOSSARY = Glossary()
