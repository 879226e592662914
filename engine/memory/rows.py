"""Entries as rows of the database."""

import sqlite3
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from engine.memory.entry import Entry, Languages, require_fit
from engine.memory.wording import exact_key, folded, word_hashes
from engine.text.scripts import encodable

OF_LANGUAGES = "source_language = ? AND target_language = ?"


class Row(NamedTuple):
    """The columns that follow from a pair's text."""

    source: str
    target: str
    source_key: bytes
    target_key: bytes
    words: bytes
    folded: str

    @classmethod
    def of(cls, source: str, target: str) -> "Row":
        source = encodable(source).strip()
        target = encodable(target).strip()
        require_fit(source, target)
        both = f"{folded(source)}\n{folded(target)}"
        # The source comes first in the target's key, since it decides which tag is which.
        return cls(source, target, exact_key(source), exact_key(f"{source} {target}"), word_hashes(source), both)


def insert(connection: sqlite3.Connection, rows: Iterable[Sequence[object]], keys: Languages, confirmed: bool) -> int:
    """Returns how many were new."""
    columns = ", ".join(Row._fields)
    statement = f"INSERT OR IGNORE INTO entries (source_language, target_language, confirmed, {columns}) VALUES "
    values = ((*keys, confirmed, *row) for row in rows)
    return connection.executemany(statement + "(?, ?, ?, ?, ?, ?, ?, ?, ?)", values).rowcount


def select(connection: sqlite3.Connection, condition: str, *values: object) -> list[Entry]:
    """`condition` is SQL of our own. Whatever a user typed goes into `values`."""
    found = connection.execute(f"SELECT id, source, target, confirmed FROM entries WHERE {condition}", values)
    return [Entry(number, source, target, bool(confirmed)) for number, source, target, confirmed in found]


def translations_of(connection: sqlite3.Connection, source_key: bytes, keys: Languages) -> list[Entry]:
    """A source's entries. The first is the one to use: the confirmed one, or else the one imported last."""
    return select(connection, f"source_key = ? AND {OF_LANGUAGES} ORDER BY confirmed DESC, id DESC", source_key, *keys)
