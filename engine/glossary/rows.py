"""From a file's rows to a glossary. A row that can't be used is left out, and reported by its line."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar, cast

from engine.glossary.entries import GlossaryEntry, Kind, Ledger, Problem
from engine.glossary.glossary import Glossary, Languages
from engine.system.errors import InputError

MAX_ROWS = 500_000
Item = TypeVar("Item")


class Row(NamedTuple):
    line: int | None
    source: str
    target: str
    kind: str = "use"
    note: str = ""


def collect(path: Path, rows: Iterable[Row], languages: Languages, known: Sequence[Problem] = ()) -> Glossary:
    """Of two rows that conflict, the first holds. `known` are the problems that the reader found itself."""
    ledger = Ledger()
    lines: dict[GlossaryEntry, int | None] = {}
    problems = list(known)
    for row in limited(path, rows):
        try:
            entry = GlossaryEntry(row.source, row.target, cast(Kind, row.kind), row.note)
        except InputError as error:
            problems.append(Problem(row.line, f"{error} It was left out."))
            continue
        if rival := ledger.add(entry):
            where = f"line {lines[rival]:,}" if lines[rival] else "an earlier entry"
            problems.append(Problem(row.line, f"It says that {entry}, but {where} that {rival}. It was left out."))
        lines.setdefault(entry, row.line)
    problems.sort(key=lambda problem: problem.line or 0)
    return Glossary(ledger.entries.values(), languages, problems, lines)


def limited(path: Path, rows: Iterable[Item]) -> Iterator[Item]:
    for count, row in enumerate(rows, 1):
        if count > MAX_ROWS:
            raise InputError(f"{path} has more than a glossary's limit of {MAX_ROWS:,} entries.")
        yield row
