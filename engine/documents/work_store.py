"""The saved works: a folder with one SQLite file for each, written a change at a time by one window at a time."""

import hashlib
import json
import os
import sqlite3
import threading
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from filelock import FileLock, Timeout

from engine.documents.segments import Segment, Segmentation
from engine.documents.work import Draft, Origin, SegmentEntry, UnitInfo, Work
from engine.files.versions import require_database_version
from engine.system.errors import InputError
from engine.system.progress import Progress, quietly
from engine.text.languages import label_fits, language_code

if TYPE_CHECKING:
    from engine.documents.new_work import OpeningOptions

SUFFIX = ".beamscope"
FORMAT_VERSION = 2
_TITLE_CHARACTERS = 60
_COMPARED_WORKS = 200  # the latest, in a search for an earlier version of a file
_LEAST_SHARED = 0.5  # of the shorter text, for two files to be versions of one
_TABLES = "parts", "entries", "drafts"
_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS parts (name TEXT PRIMARY KEY, value)",
    "CREATE TABLE IF NOT EXISTS entries (id INTEGER PRIMARY KEY, value)",
    "CREATE TABLE IF NOT EXISTS drafts (id INTEGER PRIMARY KEY, value)",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class InUse(InputError):
    """Another window has the work."""


class About(NamedTuple):
    """Enough to list a work, and to tell which file it is of."""

    title: str
    digest: str = ""
    language: str = ""
    confirmed: int = 0
    segments: int = 0  # 0 in format version 1
    saved_at: float = 0.0  # these two aren't stored
    problem: str = ""  # why it can't be opened


class WorkFile:
    """`stage` takes a snapshot, and any thread may then `flush` it: the disk is too slow for the window's thread."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = FileLock(path.with_suffix(".lock"), timeout=0, thread_local=False)
        self._turn = threading.Lock()
        self._staged: Work | None = None
        self._saved: Work | None = None
        self._is_outdated = False  # it has an earlier format

    @property
    def is_written(self) -> bool:
        return self._saved is not None

    def load(self) -> Work:
        try:
            self._hold()
            work, version = _read(self.path)
        except InputError:
            self.close()
            raise
        self._staged = self._saved = work.snapshot()
        self._is_outdated = version < FORMAT_VERSION
        return work

    def save(self, work: Work) -> None:
        self.stage(work)
        self.flush()

    def stage(self, work: Work) -> bool:
        """Returns whether anything waits to be written."""
        last = self._staged
        if not (last and last.segmentation is work.segmentation and vars(last) == vars(work)):
            self._staged = work.snapshot()
        return self._staged is not self._saved

    def flush(self) -> None:
        """Writes what has changed, all of it or none. Once it returns, the one file is the whole work."""
        with self._turn:
            work = self._staged
            if work is None or work is self._saved:
                return
            self._hold()
            is_new = not self.path.exists()
            try:
                self._write(work, None if is_new or self._is_outdated else self._saved)
            except InputError:
                if is_new:  # or an empty file would be listed as a damaged work
                    self.path.unlink(missing_ok=True)
                raise
            self._saved = work
            self._is_outdated = False

    def close(self) -> None:
        with self._turn:
            self._staged = self._saved
            self._lock.release(force=True)

    def delete(self) -> None:
        self._hold()
        with self._turn:
            self._staged = self._saved = None
            for ending in ("", "-journal", "-wal", "-shm"):
                Path(f"{self.path}{ending}").unlink(missing_ok=True)
        self.close()
        self.path.with_suffix(".lock").unlink(missing_ok=True)

    def _write(self, work: Work, saved: Work | None) -> None:
        with _explained(self.path), closing(sqlite3.connect(self.path, isolation_level=None)) as database, database:
            if saved is None:
                database.execute("PRAGMA journal_mode = DELETE")  # version 1 kept a log beside the file
            database.execute("BEGIN IMMEDIATE")
            for statement in () if saved else (*_SCHEMA, *(f"DELETE FROM {table}" for table in _TABLES)):
                database.execute(statement)
            database.executemany("REPLACE INTO parts VALUES (?, ?)", _changed_parts(work, saved))
            _update(database, "entries", work.entries, saved.entries if saved else {})
            _update(database, "drafts", work.drafts, saved.drafts if saved else {})

    def _hold(self) -> None:
        if not self._lock.is_locked:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            try:
                self._lock.acquire()
            except Timeout:
                raise InUse("That work is open in another Beamscope window.") from None


class SavedWork(NamedTuple):
    """A work, with the file that keeps it."""

    work: Work
    file: WorkFile


class OpenedFile(NamedTuple):
    work: SavedWork | Path  # a path, if the caller holds that work already
    problems: Sequence[str] = ()  # why earlier works on the file were passed over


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

    def open(
        self, path: Path, reading: "OpeningOptions", held: Collection[Path] = (), progress: Progress = quietly
    ) -> OpenedFile:
        """The earlier work on this very file, in this language. Else a new one, with what its last version had."""
        from engine.documents.new_work import carry_over, new_work  # here, since the window starts sooner without it

        if path.suffix == SUFFIX:
            return OpenedFile(path if path in held else self.take(path))
        path = path.resolve()
        work = new_work(path, reading, progress)
        assert work.origin is not None
        digest = work.origin.digest
        languages = {reading.target_language, work.language or reading.target_language}  # the file may have its own
        earlier = [each for each in self.listed(path) if any(_is_into(each[1].language, one) for one in languages)]
        problems = [about.problem for _, about in earlier if about.problem]
        for saved, about in sorted(earlier, key=lambda each: each[1].digest != digest):
            try:
                if about.digest == digest:
                    return OpenedFile(saved if saved in held else self.take(saved), problems)
                if not about.problem:
                    carry_over(read_work(saved), work)
                    break
            except InUse:
                raise
            except InputError as error:
                problems.append(str(error))
        return OpenedFile(self.add(work), problems)

    def similar(self, work: Work, language: str, progress: Progress = quietly) -> tuple[Path, About] | None:
        """A person's work on a file of another name that has the same bytes, or else mostly the same sentences."""
        assert work.origin is not None
        family = _family(Path(work.origin.path))
        others = [
            (path, about)
            for path, about in self.listed()
            if about.digest
            and about.language
            and _is_into(about.language, work.language or language)
            and family not in path.name
        ]
        digest = work.origin.digest
        others.sort(key=lambda each: each[1].digest != digest)
        own = {each.source for each in work.segments}
        for path, about in others[:_COMPARED_WORKS]:
            progress("Looking for earlier work", 0, 0)
            with suppress(InputError):
                other, _ = _read(path, migrates=False)
                theirs = {each.source for each in other.segments}
                shared, *sizes = (sum(map(len, sources)) for sources in (own & theirs, own, theirs))
                is_of_use = other.is_begun and any(each.source in own for each in other.entries.values())
                if is_of_use and shared >= _LEAST_SHARED * min(sizes):
                    return path, about
        return None

    def listed(self, of: Path | None = None) -> Iterator[tuple[Path, About]]:
        """The latest first, damaged ones too. With `of`, only the works that were opened from that file."""
        times = {path: _last_written(path) for path in self.folder.glob(f"{_family(of) if of else ''}*{SUFFIX}")}
        for path in sorted(times, key=times.__getitem__, reverse=True):
            try:
                with _reading(path) as (database, _):
                    (stored,) = database.execute("SELECT value FROM parts WHERE name = 'about'").fetchone()
                    about = About(*json.loads(stored))
            except InputError as error:
                about = About(path.name, problem=str(error))
            yield path, about._replace(saved_at=times[path])


def read_work(path: Path) -> Work:
    """To look at, also while a window has it."""
    return _read(path)[0]


def title_of(work: Work) -> str:
    if work.origin:
        return Path(work.origin.path).name
    words = " ".join(work.segmentation.text[: 4 * _TITLE_CHARACTERS].split())
    return words if len(words) <= _TITLE_CHARACTERS else f"{words[: _TITLE_CHARACTERS - 1]}…"


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, LookupError, TypeError, ValueError, RecursionError) as cause:
        raise InputError(f"Can't use the saved work {path}: {cause}.") from cause


@contextmanager
def _reading(path: Path) -> Iterator[tuple[sqlite3.Connection, int]]:
    """With the format's version. All that is read within is of one save. A file that is gone isn't made anew."""
    with _explained(path), closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=rw", uri=True)) as database:
        database.execute("BEGIN")
        version = require_database_version(database, path, FORMAT_VERSION)
        size = path.stat().st_size
        if not size or size % database.execute("PRAGMA page_size").fetchone()[0]:  # SQLite would fill in zeros
            raise ValueError("its end is cut off")
        yield database, version


def _read(path: Path, migrates: bool = True) -> tuple[Work, int]:
    """With the version of its file."""
    with _reading(path) as (database, version):
        parts, entries, drafts = (dict(database.execute(f"SELECT * FROM {table}")) for table in _TABLES)
    with _explained(path):
        text, frame, next_id, rows = json.loads(parts["segmentation"])
        origin = json.loads(parts["origin"])
        language = About(*json.loads(parts["about"])).language
        memory, glossary = map(str, json.loads(parts.get("resources", '["", ""]')))
        work = Work(
            Segmentation(text, tuple(Segment(*row) for row in rows), text if frame is True else frame, next_id),
            {id: SegmentEntry(*json.loads(value)) for id, value in entries.items()},
            {id: Draft(*json.loads(value)) for id, value in drafts.items()},
            origin and Origin(**origin | {"unit_starts": tuple(origin["unit_starts"])}),
            parts["original"],
            language,
            parts["position"],
            bool(parts.get("is_passage")),
            parts.get("source_language", ""),
            is_begun=bool(parts.get("is_begun", language)),
            memory=memory,
            glossary=glossary,
            units={int(index): UnitInfo(*info) for index, info in json.loads(parts.get("units", "{}")).items()},
        )
    return _from_version_1(work) if version == 1 and migrates else work, version


def _from_version_1(work: Work) -> Work:
    from engine.documents.new_work import reread

    # A draft's two fingerprints were one text.
    work.drafts = {
        id: Draft(each.source, each.text, *each.settings.partition("+")[::2]) for id, each in work.drafts.items()
    }
    return reread(work) if work.is_document else work


def _changed_parts(work: Work, saved: Work | None) -> Iterator[tuple[str, str | bytes | int]]:
    # JSON can hold the lone surrogates of a bad paste, which SQLite's text can't.
    digest = work.origin.digest if work.origin else ""
    yield "about", json.dumps([title_of(work), digest, work.language, work.count_confirmed(), len(work.segments)])
    yield "resources", json.dumps([work.memory, work.glossary])
    yield "position", work.position
    yield "is_begun", work.is_begun
    yield "is_passage", work.is_passage
    yield "source_language", work.source_language
    if saved is None:
        yield "origin", json.dumps(work.origin and asdict(work.origin))
        yield "original", work.original
        yield "units", json.dumps(work.units)
    if saved is None or saved.segmentation is not work.segmentation:
        own = work.segmentation
        yield "segmentation", json.dumps([own.text, own.frame == own.text or own.frame, own.next_id, own.segments])


def _update(
    database: sqlite3.Connection,
    table: str,
    rows: Mapping[int, SegmentEntry | Draft],
    saved: Mapping[int, SegmentEntry | Draft],
) -> None:
    if rows != saved:
        changed = ((id, json.dumps(row)) for id, row in rows.items() if saved.get(id) is not row)
        database.executemany(f"REPLACE INTO {table} VALUES (?, ?)", changed)
        database.executemany(f"DELETE FROM {table} WHERE id = ?", ((id,) for id in saved.keys() - rows.keys()))


def _is_into(language: str, wanted: str) -> bool:
    """Either may be unknown."""
    return not language_code(language) or language == wanted or label_fits(language, wanted)


def _family(source: Path) -> str:
    return hashlib.sha256(os.fsencode(source)).hexdigest()[:12]


def _last_written(path: Path) -> float:
    """Version 1 wrote to a log beside the file first."""
    times = [0.0]
    for each in (path, Path(f"{path}-wal")):
        with suppress(OSError):
            times.append(each.stat().st_mtime)
    return max(times)
