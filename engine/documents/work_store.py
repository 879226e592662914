"""The saved works: a folder with one SQLite file for each, written a change at a time by one window at a time."""

import hashlib
import json
import os
import sqlite3
import uuid
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from engine.documents.segments import Segment, Segmentation
from engine.documents.work import Draft, Entry, Origin, Work
from engine.system.errors import InputError

SUFFIX = ".beamscope"
FORMAT_VERSION = 1
_TITLE_CHARACTERS = 60
_SCHEMA = (
    "CREATE TABLE parts (name TEXT PRIMARY KEY, value)",
    "CREATE TABLE entries (id INTEGER PRIMARY KEY, value)",
    "CREATE TABLE drafts (id INTEGER PRIMARY KEY, value)",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class InUse(InputError):
    """Another window has the work."""


class About(NamedTuple):
    """Enough to list a work, and to tell which file it is of."""

    title: str
    digest: str
    language: str


class WorkFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = FileLock(path.with_suffix(".lock"), timeout=0, thread_local=False)
        self._database: sqlite3.Connection | None = None
        self._saved: Work | None = None

    @property
    def is_written(self) -> bool:
        return self._saved is not None

    def load(self) -> Work:
        try:
            database = self._connect()
            with _explained(self.path):
                work = _read(database)
        except InputError:
            self.close()
            raise
        self._saved = work.snapshot()
        return work

    def save(self, work: Work) -> None:
        """Writes what has changed, all of it or none. A kill can't undo a save, and a power cut only the last ones."""
        saved = self._saved
        if saved and saved.segmentation is work.segmentation and vars(saved) == vars(work):
            return
        database = self._connect()
        with _explained(self.path), database:
            if saved is None:
                database.execute("PRAGMA journal_mode = WAL")  # it stays in the file, so only our own files get it
            database.execute("BEGIN")
            if saved is None:
                for statement in _SCHEMA:
                    database.execute(statement)
            database.executemany("REPLACE INTO parts VALUES (?, ?)", _changed_parts(work, saved))
            _update(database, "entries", work.entries, saved.entries if saved else {})
            _update(database, "drafts", work.drafts, saved.drafts if saved else {})
        self._saved = work.snapshot()

    def close(self) -> None:
        if self._database:
            self._database.close()
            self._database = None
        self._lock.release(force=True)

    def _connect(self) -> sqlite3.Connection:
        if self._database is None:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            try:
                self._lock.acquire()
            except Timeout:
                raise InUse("That work is open in another Beamscope window.") from None
            with _explained(self.path):
                # It is opened on a thread that may wait, and then belongs to the window's.
                self._database = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
                self._database.execute("PRAGMA synchronous = NORMAL")
        return self._database


def read_about(path: Path) -> About:
    """Also while a window has it."""
    with _looking_at(path) as database:
        _require_version(database)
        return About(*json.loads(database.execute("SELECT value FROM parts WHERE name = 'about'").fetchone()[0]))


def read_work(path: Path) -> Work:
    """To look at, also while a window has it."""
    with _looking_at(path) as database:
        return _read(database)


def title_of(work: Work) -> str:
    if work.origin:
        return Path(work.origin.path).name
    words = " ".join(work.segmentation.text[: 4 * _TITLE_CHARACTERS].split())
    return words if len(words) <= _TITLE_CHARACTERS else f"{words[: _TITLE_CHARACTERS - 1]}…"


class _Newer(Exception):
    pass


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except _Newer as cause:
        raise InputError(
            f"{path} has format version {cause}, and this Beamscope reads up to {FORMAT_VERSION}. "
            "Update Beamscope to open it."
        ) from cause
    except (sqlite3.Error, LookupError, TypeError, ValueError) as cause:
        raise InputError(f"Can't use the saved work {path}: {cause}.") from cause


@contextmanager
def _looking_at(path: Path) -> Iterator[sqlite3.Connection]:
    """All that is read within is of one save. A file that is gone isn't made anew."""
    with _explained(path), closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=rw", uri=True)) as database:
        database.execute("BEGIN")
        yield database


def _require_version(database: sqlite3.Connection) -> None:
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > FORMAT_VERSION:
        raise _Newer(version)


def _read(database: sqlite3.Connection) -> Work:
    _require_version(database)
    parts = dict(database.execute("SELECT name, value FROM parts"))
    text, frame, next_id, rows = json.loads(parts["segmentation"])
    frame = text if frame is True else frame
    origin = json.loads(parts["origin"])
    return Work(
        Segmentation(text, tuple(Segment(*row) for row in rows), frame, next_id),
        {id: Entry(*json.loads(value)) for id, value in database.execute("SELECT id, value FROM entries")},
        {id: Draft(*json.loads(value)) for id, value in database.execute("SELECT id, value FROM drafts")},
        origin and Origin(**origin | {"unit_starts": tuple(origin["unit_starts"])}),
        parts["original"],
        About(*json.loads(parts["about"])).language,
        parts["position"],
        bool(parts.get("is_passage")),
        parts.get("source_language", ""),
    )


def _changed_parts(work: Work, saved: Work | None) -> Iterator[tuple[str, str | bytes | int]]:
    # JSON can hold the lone surrogates of a bad paste, which SQLite's text can't.
    yield "about", json.dumps(About(title_of(work), work.origin.digest if work.origin else "", work.language))
    yield "position", work.position
    yield "is_passage", work.is_passage
    yield "source_language", work.source_language
    if saved is None:
        yield "origin", json.dumps(work.origin and asdict(work.origin))
        yield "original", work.original
    if saved is None or saved.segmentation is not work.segmentation:
        own = work.segmentation
        yield "segmentation", json.dumps([own.text, own.frame == own.text or own.frame, own.next_id, own.segments])


def _update(
    database: sqlite3.Connection, table: str, rows: Mapping[int, Entry | Draft], saved: Mapping[int, Entry | Draft]
) -> None:
    if rows != saved:
        changed = ((id, json.dumps(row)) for id, row in rows.items() if saved.get(id) is not row)
        database.executemany(f"REPLACE INTO {table} VALUES (?, ?)", changed)
        database.executemany(f"DELETE FROM {table} WHERE id = ?", ((id,) for id in saved.keys() - rows.keys()))


class SavedWork(NamedTuple):
    """A work, with the file that keeps it."""

    work: Work
    file: WorkFile


class WorkStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def add(self, work: Work) -> SavedWork:
        """Nothing is written until the first save."""
        family = _family(Path(work.origin.path)) if work.origin else "text"
        return SavedWork(work, WorkFile(self.folder / f"{family}-{uuid.uuid4().hex[:12]}{SUFFIX}"))

    def take(self, path: Path) -> SavedWork:
        if not path.is_file():
            raise InputError(f"The saved work {path} is gone.")
        file = WorkFile(path)
        return SavedWork(file.load(), file)

    def listed(self, of: Path | None = None) -> Iterator[tuple[Path, About]]:
        """The latest first. With `of`, only the works that were opened from that file."""
        paths = self.folder.glob(f"{_family(of) if of else ''}*{SUFFIX}")
        for path in sorted(paths, key=_last_written, reverse=True):
            with suppress(InputError):  # opening it says what is wrong
                yield path, read_about(path)


def _family(source: Path) -> str:
    return hashlib.sha256(os.fsencode(source)).hexdigest()[:12]


def _last_written(path: Path) -> float:
    """SQLite writes to the log beside the file first."""
    times = [0.0]
    for each in (path, path.with_name(f"{path.name}-wal")):
        with suppress(OSError):
            status = each.stat()
            times.append(status.st_mtime if status.st_size else 0.0)
    return max(times)
