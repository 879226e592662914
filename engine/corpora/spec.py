"""What to read from a corpus, and the account of what was read."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple
from unicodedata import normalize

import pydantic

from engine.system.errors import InputError

Pair = tuple[str, str]
Quotes = Literal["csv", "text"]
NoteKind = Literal[
    "direction",
    "columns",
    "title",
    "header",
    "header as pair",
    "quotes",
    "wide rows",
    "unused option",
    "vocabulary",
    "overlap",
]
Doubt = Literal[
    "duplicate", "copy of the source", "swapped languages", "wrong language", "garbled text", "odd length ratio"
]
DRAFT_STATUS = "needs-review"  # marks what nobody has confirmed, in an exported TMX file or table
SAMPLE_SIZE = 200  # records that are looked at to learn a file's layout
MOST_CHOICES = 60
_MOST_DROPPED_LINES = 1000


def composed(text: str) -> str:
    """In NFC, as models read it, and without the byte order mark that files joined with `cat` keep where each began."""
    return normalize("NFC", text.lstrip("\ufeff"))


def options_in_words(options: Mapping[str, object]) -> list[str]:
    """As they are typed: `columns 2,1`."""
    return [f"{name} {','.join(value) if isinstance(value, tuple) else value}" for name, value in options.items()]


def doubts_in_words(
    doubtful: Mapping[Any, int], examples: Mapping[Any, Sequence[Sequence[str]]], dropped: bool
) -> list[str]:
    """A line with the counts, then one for each example. Empty if no pair is doubtful."""
    if not doubtful:
        return []
    counts = ", ".join(f"{count:,} {doubt}" for doubt, count in Counter(doubtful).most_common())
    fate = "They were dropped." if dropped else "They were kept, and `clean=True` drops them."
    shown = (
        f"  {doubt}: {source[:60]!r} → {target[:60]!r}" for doubt, pairs in examples.items() for source, target in pairs
    )
    return [f"Doubtful pairs: {sum(doubtful.values()):,} ({counts}). {fate}", *shown]


class OneSided(InputError):
    """The file has a single column, where pairs were expected."""


class Note(NamedTuple):
    """What a reader guessed or skipped."""

    kind: NoteKind
    text: str


class Record(NamedTuple):
    """A pair as its file has it."""

    line: int  # where it starts
    source: str
    target: str
    cells: Sequence[str] = ()  # a table's whole row, in the order of `CorpusReport.choices`
    # What a memory needs, where the file says it:
    context: str = ""
    language: str = ""  # the target's, in full
    is_draft: bool = False


class CorpusSpec(pydantic.BaseModel, frozen=True, extra="forbid"):
    """One table, workbook, JSON, TMX or zip file, or two line-aligned files. Text may be compressed."""

    files: tuple[Path, ...]
    encoding: str = "utf-8"
    columns: tuple[str, str] | None = None
    """Source and target: one-based numbers, header names or JSON keys, dotted where nested."""
    languages: tuple[str, str] | None = None
    """Source and target. They choose where the file names its languages, and are a label elsewhere."""
    header: bool | None = None
    """Whether a table's first row names its columns; None decides by the names."""
    quotes: Quotes | None = None
    """Whether quotes around a table's cells are a spreadsheet's, or text; None decides by where they stand."""

    def given_options(self) -> dict[str, Any]:
        """All that is set, but for the files."""
        return self.model_dump(exclude={"files"}, exclude_defaults=True)


@dataclass
class CorpusReport:
    """Filled in while a corpus is read. `read` is always `kept` plus all that was dropped."""

    format: str = ""
    read: int = 0
    kept: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    notes: list[Note] = field(default_factory=list)
    languages: tuple[str, str] | None = None
    choices: list[str] = field(default_factory=list)
    """The columns or languages on offer; set even when the reader then refuses to choose."""
    chosen: tuple[int, int] = (0, 1)
    """A table's source and target columns, from 0."""
    dropped_lines: list[tuple[int, str]] = field(default_factory=list)
    """The first of the records that a reader could make no pair of, each with the reason."""

    doubtful: Counter[Doubt] = field(default_factory=Counter)
    """Where the pairs were screened. They are among `kept`, unless the corpus was cleaned."""
    examples: dict[Doubt, list[Pair]] = field(default_factory=dict)

    def note(self, kind: NoteKind, text: str) -> None:
        if Note(kind, text) not in self.notes:  # a test set's source is read beside each file of references
            self.notes.append(Note(kind, text))

    def drop(self, reason: str, line: int | None = None) -> None:
        if line and len(self.dropped_lines) < _MOST_DROPPED_LINES:
            self.dropped_lines.append((line, reason))
        self.read += 1
        self.dropped[reason] += 1

    def summary(self) -> list[str]:
        languages = f", {self.languages[0]} to {self.languages[1]}" if self.languages else ""
        return [
            f"Read {self.read:,} ({self.format}{languages}): {self.kept:,} kept, {self.read - self.kept:,} dropped.",
            *(f"Dropped {count:,}: {reason}." for reason, count in self.dropped.most_common()),
            *(note.text for note in self.notes),
        ]
