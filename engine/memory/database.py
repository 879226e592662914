"""A memory's SQLite file: its tables and rows, its version, and one connection that threads take turns at.

It keeps a rollback journal and no write-ahead log, so that at rest the one file is the whole memory.
"""

import sqlite3
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from engine.memory.entry import Entry, Languages, require_fit
from engine.memory.keys import exact_key, folded, word_hashes
from engine.system.errors import InputError
from engine.text.scripts import encodable

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"Bsmm")
_WAIT_SECONDS = 60  # for another process's write, such as the end of a large import
_SCHEMA = (
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
    """CREATE TABLE entries (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        source_language TEXT NOT NULL,
        target_language TEXT NOT NULL,
        confirmed INTEGER NOT NULL,
        source TEXT NOT NULL,
        target TEXT NOT NULL,
        source_key BLOB NOT NULL,
        target_key BLOB NOT NULL,
        words BLOB NOT NULL,
        folded TEXT NOT NULL,
        UNIQUE (source_key, source_language, target_language, target_key)
    )""",
    "CREATE INDEX in_order ON entries (source_language, target_language)",
    "CREATE TABLE changes (revision INTEGER NOT NULL)",
    "INSERT INTO changes VALUES (0)",
)
_PROBLEMS = {
    sqlite3.SQLITE_NOTADB: "isn't a Beamscope memory. To use a corpus, import it into one",
    sqlite3.SQLITE_CORRUPT: "is damaged. Restore it from a backup",
    sqlite3.SQLITE_BUSY: "is kept busy by another program. Try again when that is done",
    sqlite3.SQLITE_READONLY: "is read-only",
    sqlite3.SQLITE_CANTOPEN: "can't be opened. Check that its folder exists and may be written to",
    sqlite3.SQLITE_FULL: "can't grow, since its disk or that of the temporary files is full. Free some space",
    sqlite3.SQLITE_READONLY_DBMOVED: "was moved or deleted while it was open. Open it again",
    sqlite3.SQLITE_READONLY_DIRECTORY: "can't be changed, since its folder is read-only",
}


class Database:
    """With no `path`, it lasts as long as this object."""

    def __init__(self, path: Path | None, read_only: bool) -> None:
        self._name = str(path or "The memory")
        self._turn = threading.RLock()
        if path and read_only and not path.exists():
            raise InputError(f"{path} doesn't exist.")
        # Even a reader opens it for writing where it may, to roll back what a killed writer left.
        address = path.resolve() if path else ":memory:"
        with explaining(self._name):
            self._connection = sqlite3.connect(address, _WAIT_SECONDS, isolation_level=None, check_same_thread=False)
            self._close = weakref.finalize(self, self._connection.close)
            self._connection.execute(f"PRAGMA query_only = {read_only}")
            self._connection.execute("PRAGMA synchronous = EXTRA")  # else a power cut may undo the last commit
        if not read_only:
            self._create_if_empty()
        self._check_format()

    def close(self) -> None:
        with self._turn:
            self._close()

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """All that is read within is of one revision."""
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """All or nothing. If it changes anything, the revision rises."""
        with self._transaction("BEGIN IMMEDIATE") as connection:
            before = connection.total_changes
            yield connection
            if connection.total_changes != before:
                connection.execute("UPDATE changes SET revision = revision + 1")

    def copy_to(self, other: "Database") -> None:
        with self._turn, explaining(self._name):
            self._connection.backup(other._connection)

    def _create_if_empty(self) -> None:
        with self.reading() as connection:
            if not _is_empty(connection):
                return
        with self._transaction("BEGIN IMMEDIATE") as connection:
            if _is_empty(connection):  # another process may have been first
                for statement in _SCHEMA:
                    connection.execute(statement)

    def _check_format(self) -> None:
        with self.reading() as connection:
            (application,) = connection.execute("PRAGMA application_id").fetchone()
            (version,) = connection.execute("PRAGMA user_version").fetchone()
        if application != _APPLICATION_ID:
            raise InputError(f"{self._name} isn't a Beamscope memory. Export its pairs as TMX, and import those.")
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self._name} has format version {version}, and this Beamscope reads up to {FORMAT_VERSION}. "
                "Update Beamscope to open it."
            )

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        with self._turn, explaining(self._name), self._connection:
            self._connection.execute(begin)
            yield self._connection


@contextmanager
def explaining(name: str) -> Iterator[None]:
    """SQLite's errors, as what is wrong with `name`."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0)  # its low byte is the kind, and the rest the detail
        problem = _PROBLEMS.get(code) or _PROBLEMS.get(code & 0xFF, f"can't be used: {str(error).rstrip('.')}")
        raise InputError(f"{name} {problem}.") from error


def is_a_database(path: Path) -> bool:
    """SQLite is asked, since closing the file by any other means would drop this process's locks on it."""
    if not path.is_file():  # a pipe can be read only once
        return False
    try:
        with closing(sqlite3.connect(path.resolve(), timeout=0)) as connection:
            return bool(connection.execute("PRAGMA page_count").fetchone()[0])
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorcode not in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CANTOPEN)


def revision_of(connection: sqlite3.Connection) -> int:
    return int(connection.execute("SELECT revision FROM changes").fetchone()[0])


def _is_empty(connection: sqlite3.Connection) -> bool:
    return connection.execute("SELECT 1 FROM sqlite_master").fetchone() is None


OF_LANGUAGES = "source_language = ? AND target_language = ?"


class StoredPair(NamedTuple):
    """The columns that follow from a pair's text."""

    source: str
    target: str
    source_key: bytes
    target_key: bytes
    words: bytes
    folded: str

    @classmethod
    def of(cls, source: str, target: str) -> "StoredPair":
        source = encodable(source).strip()
        target = encodable(target).strip()
        require_fit(source, target)
        both = f"{folded(source)}\n{folded(target)}"
        # The source comes first in the target's key, since it decides which tag is which.
        return cls(source, target, exact_key(source), exact_key(f"{source} {target}"), word_hashes(source), both)


def insert(connection: sqlite3.Connection, rows: Iterable[Sequence[object]], keys: Languages, confirmed: bool) -> int:
    """Returns how many were new."""
    columns = ", ".join(StoredPair._fields)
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
