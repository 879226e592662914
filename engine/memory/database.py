"""A memory's SQLite file: its tables and rows, its version, and one connection that threads take turns at.

It keeps a rollback journal and no write-ahead log, so that at rest the one file is the whole memory.
"""

import sqlite3
import threading
import uuid
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from engine.memory.entry import Entry, Languages, require_storable
from engine.memory.keys import exact_key, in_nfc, language_keys, search_form, variety_of, word_hashes
from engine.system.errors import InputError

FORMAT_VERSION = 2
_APPLICATION_ID = int.from_bytes(b"Bsmm")
_WAIT_SECONDS = 60  # for another process's write, such as the end of a large import
_ENTRIES = (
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
        context TEXT NOT NULL,
        variety TEXT NOT NULL,
        UNIQUE (source_key, source_language, target_language, target_key, context, variety)
    )""",
    "CREATE INDEX in_order ON entries (source_language, target_language)",
    "CREATE INDEX contexts ON entries (context) WHERE context != ''",
)
_SCHEMA = (
    f"PRAGMA application_id = {_APPLICATION_ID}",
    *_ENTRIES,
    "CREATE TABLE changes (revision INTEGER NOT NULL)",
    "INSERT INTO changes VALUES (0)",
)
_FROM_VERSION_1 = (
    "DROP INDEX in_order",
    "ALTER TABLE entries RENAME TO earlier",
    *_ENTRIES,
    "UPDATE sqlite_sequence SET name = 'entries'",  # the id of a deleted entry stays used
    # A few languages went by a model's own code, such as pob for pt-BR. A confirmed pair wins over its double.
    """INSERT OR IGNORE INTO entries SELECT id, key_of(source_language), key_of(target_language), confirmed,
        in_nfc(source), in_nfc(target), source_key, target_key, words, folded, '',
        iif(key_of(target_language) = target_language, '', variety_of(target_language))
        FROM earlier ORDER BY confirmed DESC""",
    "DROP TABLE earlier",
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
        if path and not path.exists():
            if read_only:
                raise InputError(f"{path} doesn't exist.")
            _create(path)
        # Even a reader opens it for writing where it may, to roll back what a killed writer left.
        self._connect(f"{path.resolve().as_uri()}?mode=rw" if path else ":memory:")
        if path is None:
            self._connection.executescript(";".join(_SCHEMA))
        if self._version(path) < FORMAT_VERSION:
            self._migrate(in_place=not read_only)
        self._connection.execute(f"PRAGMA query_only = {read_only}")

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

    def _connect(self, address: str) -> None:
        with explaining(self._name):
            self._connection = sqlite3.connect(
                address, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
            )
            self._close = weakref.finalize(self, self._connection.close)
            self._connection.execute("PRAGMA synchronous = EXTRA")  # else a power cut may undo the last commit

    def _version(self, path: Path | None) -> int:
        with self.reading() as connection:
            (application,) = connection.execute("PRAGMA application_id").fetchone()
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            (page,) = connection.execute("PRAGMA page_size").fetchone()
            size = path.stat().st_size if path else page
        if not size or size % page:  # SQLite would take it for a new one, or fill in zeros
            state = "its end is cut off" if size else "it is empty"
            raise InputError(f"{self._name} is damaged: {state}. Restore it from a backup, or delete it.")
        if application != _APPLICATION_ID:
            raise InputError(f"{self._name} isn't a Beamscope memory. Export its pairs as TMX, and import those.")
        if version > FORMAT_VERSION:
            from engine.files.versions import require_version  # here, since it loads pydantic

            require_version(self._name, version, FORMAT_VERSION)
        return version

    def _migrate(self, in_place: bool) -> None:
        """A file that is only read stays as it is, and a copy of it is migrated."""
        if not in_place:
            with closing(self._connection) as original, explaining(self._name):
                self._connect(":memory:")
                original.backup(self._connection)
        key_of = cache(lambda language: language_keys((language, language))[0])
        for name, function in (("in_nfc", in_nfc), ("key_of", key_of), ("variety_of", variety_of)):
            self._connection.create_function(name, 1, function)
        with self._transaction("BEGIN IMMEDIATE") as connection:
            if connection.execute("PRAGMA user_version").fetchone() == (1,):  # another process may have been first
                for statement in _FROM_VERSION_1:
                    connection.execute(statement)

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


def _create(path: Path) -> None:
    """The file appears whole, so an empty one is known to be damaged. Another process may be first."""
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with explaining(str(path)), closing(sqlite3.connect(temporary)) as connection:
            connection.executescript(";".join(["BEGIN", *_SCHEMA, "COMMIT"]))
        try:
            path.hardlink_to(temporary)  # unlike a rename, it never replaces a file
        except OSError:
            if not path.exists():  # this disk has no links
                temporary.rename(path)
    finally:
        with suppress(OSError):
            temporary.unlink()


OF_LANGUAGES = "source_language = ? AND target_language = ?"


class StoredPair(NamedTuple):
    """An entry's columns, but for its id, its languages and whether it is confirmed."""

    source: str
    target: str
    source_key: bytes
    target_key: bytes
    words: bytes
    folded: str
    context: str
    variety: str

    @classmethod
    def of(cls, source: str, target: str, context: str, language: str) -> "StoredPair":
        source = in_nfc(source).strip()
        target = in_nfc(target).strip()
        require_storable(source, target)
        keys = exact_key(source), exact_key(f"{source} {target}")  # the source decides which tag is which
        both = f"{search_form(source)}\n{search_form(target)}"
        return cls(source, target, *keys, word_hashes(source), both, in_nfc(context), variety_of(language))


def insert(connection: sqlite3.Connection, pairs: Iterable[Sequence[object]], keys: Languages, confirmed: bool) -> int:
    """Returns how many were new. An import doesn't repeat a pair that was stored before varieties were."""
    statement = f"""
        INSERT OR IGNORE INTO entries (source_language, target_language, confirmed, {", ".join(StoredPair._fields)})
        SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11 WHERE ?3 OR NOT EXISTS (
            SELECT 1 FROM entries WHERE (source_key, source_language, target_language, target_key, context, variety)
            = (?6, ?1, ?2, ?7, ?10, '')
        )"""
    return connection.executemany(statement, ((*keys, confirmed, *pair) for pair in pairs)).rowcount


def select(connection: sqlite3.Connection, condition: str, *values: object) -> list[Entry]:
    """`condition` is SQL of our own. Whatever a user typed goes into `values`."""
    found = connection.execute(f"SELECT {', '.join(Entry._fields)} FROM entries WHERE {condition}", values)
    return [Entry(id, source, target, bool(confirmed), *rest) for id, source, target, confirmed, *rest in found]


def translations_of(connection: sqlite3.Connection, source_key: bytes, keys: Languages) -> list[Entry]:
    """A source's entries, of any variety and context: the confirmed ones first, and then the latest."""
    return select(connection, f"source_key = ? AND {OF_LANGUAGES} ORDER BY confirmed DESC, id DESC", source_key, *keys)
