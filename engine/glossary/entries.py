"""A glossary's entries, when two of them contradict each other, and how a file's rows become entries."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar, cast, get_args
from unicodedata import normalize

from engine.system.errors import InputError
from engine.text.check import quoted
from engine.text.languages import language_code

Kind = Literal["use", "exact", "keep", "avoid"]
KINDS: tuple[Kind, ...] = get_args(Kind)
MAX_TERM_CHARS = 200
MAX_ROWS = 500_000
Languages = tuple[str, str]  # source and target; one that isn't known is empty
Item = TypeVar("Item")
_NOT_TEXT = re.compile("[\x00-\x08\x0e-\x1b\ud800-\udfff\ufeff\ufffe\uffff]")


@dataclass(frozen=True, slots=True)
class GlossaryEntry:
    """`use`: translate `source` as `target`. `exact`: in just that form. `keep`: never translate `source`.

    `avoid`: never write `target`; with a `source`, only in the sentences that have that term.
    """

    source: str = ""
    target: str = ""
    kind: Kind = "use"
    note: str = ""

    def __post_init__(self) -> None:
        for name in ("source", "target", "note"):
            object.__setattr__(self, name, " ".join(normalize("NFC", _NOT_TEXT.sub("", getattr(self, name))).split()))
        if self.kind not in KINDS:
            raise InputError(f"The kind must be use, exact, keep or avoid, not {quoted(self.kind)}.")
        if self.kind == "keep" and self.target == self.source:
            object.__setattr__(self, "target", "")
        if self.kind == "keep" and self.target:
            raise InputError(f"{quoted(self.source)} is never translated, so it can't have a target.")
        if self.kind != "avoid" and not self.source:
            raise InputError(f"{quoted(self.target)} has no source term." if self.target else "The entry is empty.")
        if self.kind != "keep" and not self.target:
            raise InputError(f"{quoted(self.source)} has no target." if self.source else "The entry is empty.")
        for term in filter(None, (self.source, self.target)):
            if len(term) > MAX_TERM_CHARS:
                raise InputError(f"{quoted(term)} is longer than a term's limit of {MAX_TERM_CHARS} characters.")
            if not any(map(str.isalnum, term)):
                raise InputError(f"{quoted(term)} has no letter or digit.")

    @property
    def wording(self) -> str:
        """What the translation must have or, for `avoid`, must not."""
        return self.target or self.source

    def __str__(self) -> str:
        if self.kind in ("use", "exact"):
            return f"{quoted(self.source)} is to be {'exactly ' * (self.kind == 'exact')}{quoted(self.target)}"
        if self.kind == "keep":
            return f"{quoted(self.source)} is never translated"
        return f"{quoted(self.target)} is never used" + (f" for {quoted(self.source)}" if self.source else "")


class Problem(NamedTuple):
    """A row of a file that was left out or, with no line, a remark on how the file was read."""

    line: int | None
    message: str

    def __str__(self) -> str:
        return self.message if self.line is None else f"Line {self.line:,}: {self.message}"


class Ledger:
    """Collects entries, each once, and tells which earlier one a new one contradicts."""

    def __init__(self, entries: Iterable[GlossaryEntry] = ()) -> None:
        self.entries: dict[tuple[str, str, Kind], GlossaryEntry] = {}
        self._by_source = defaultdict[tuple[str, bool], list[GlossaryEntry]](list)  # and by whether it is kept
        self._by_wording = defaultdict[tuple[str, bool], list[GlossaryEntry]](list)  # and by whether it is avoided
        for entry in entries:
            if conflict := self.add(entry):
                raise InputError(f"Two entries conflict: {entry}, but {conflict}.")

    def add(self, entry: GlossaryEntry) -> GlossaryEntry | None:
        """Returns the entry that keeps it out, if one does."""
        is_avoided = entry.kind == "avoid"
        wording = entry.wording.casefold()
        for other in self._by_wording.get((wording, not is_avoided), ()):
            if not (entry.source and other.source) or entry.source == other.source:
                return other
        if not is_avoided:
            for other in self._by_source.get((entry.source, entry.kind != "keep"), ()):
                if other.wording != entry.wording:
                    return other
        if self.entries.setdefault((entry.source, entry.target, entry.kind), entry) is entry:
            if not is_avoided:
                self._by_source[entry.source, entry.kind == "keep"].append(entry)
            self._by_wording[wording, is_avoided].append(entry)
        return None


class EntryRow(NamedTuple):
    line: int | None
    source: str
    target: str
    kind: str = "use"
    note: str = ""


class Contents(NamedTuple):
    """What a file holds: the arguments of `Glossary`."""

    entries: Iterable[GlossaryEntry]
    languages: Languages
    problems: list[Problem]
    lines: dict[GlossaryEntry, int | None]


def collect(path: Path, rows: Iterable[EntryRow], languages: Languages, known: Sequence[Problem] = ()) -> Contents:
    """A row that can't be used is left out, and reported by its line. Of two rows that conflict, the first holds.

    `known` are the problems that the reader found itself.
    """
    ledger = Ledger()
    lines: dict[GlossaryEntry, int | None] = {}
    problems = list(known)
    for row in limited(path, rows):
        try:
            entry = GlossaryEntry(row.source, row.target, cast(Kind, row.kind), row.note)
        except InputError as error:
            problems.append(Problem(row.line, f"{error} It was left out."))
            continue
        if conflict := ledger.add(entry):
            where = f"line {lines[conflict]:,}" if lines[conflict] else "an earlier entry"
            problems.append(Problem(row.line, f"It says that {entry}, but {where} that {conflict}. It was left out."))
        lines.setdefault(entry, row.line)
    problems.sort(key=lambda problem: problem.line or 0)
    return Contents(ledger.entries.values(), languages, problems, lines)


def limited(path: Path, rows: Iterable[Item]) -> Iterator[Item]:
    for count, row in enumerate(rows, 1):
        if count > MAX_ROWS:
            raise InputError(f"{path} has more than a glossary's limit of {MAX_ROWS:,} entries.")
        yield row


def codes(languages: Languages) -> Languages:
    source, target = (name and language_code(name) for name in languages)
    return source, target
