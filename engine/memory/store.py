"""A translation memory. The window uses it too, so importing this loads neither torch nor NumPy."""

import copy
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self, Union

from engine.memory import database
from engine.memory.database import OF_LANGUAGES, Database, StoredPair, is_a_database, revision_of
from engine.memory.entry import Entry, Languages
from engine.memory.keys import exact_key, in_nfc, is_same_variety, language_keys, search_form, variety_of
from engine.system.errors import SettingError
from engine.system.progress import Progress, quietly

if TYPE_CHECKING:
    from engine.corpora.spec import CorpusReport, CorpusSpec
    from engine.memory.index import WordIndex
    from engine.memory.matches import Match

_ENTRIES_AT_ONCE = 5000


class Page(NamedTuple):
    entries: list[Entry]  # the latest first
    total: int  # on all pages


class Confirmation(NamedTuple):
    entry: Entry
    is_new: bool  # otherwise the memory had it already
    replaced: list[Entry]
    keys: Languages


class Memory:
    """Pairs by language, in one file that is made if need be. With no `path`, nothing is stored.

    Any threads and processes may use a file at once. Each change is on the disk, whole, when its call returns.
    An entry of another variety of the target language, or of another context, is a close match at most.
    """

    def __init__(self, path: Path | str | None = None, *, read_only: bool = False) -> None:
        self.path = None if path is None else Path(path)
        self._database = Database(self.path, read_only)
        self._indexes: dict[Languages, WordIndex] = {}
        self.context = ""
        self._views = {"": self}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    def copy(self) -> "Memory":
        """The same entries, in a memory that stores nothing."""
        other = Memory()
        self._database.copy_to(other._database)
        return other

    def in_context(self, context: str) -> "Memory":
        """The same memory, as it serves the messages of that context, such as a `msgctxt`."""
        context = in_nfc(context)
        if context not in self._views:
            view = copy.copy(self)
            view.context = context
            self._views.setdefault(context, view)
        return self._views[context]

    def contexts(self) -> frozenset[str]:
        """Those that an entry has."""
        with self._database.reading() as connection:
            found = connection.execute("SELECT DISTINCT context FROM entries WHERE context != ''")
            return frozenset(context for (context,) in found)

    @property
    def revision(self) -> int:
        """Rises with each change, whichever process makes it."""
        with self._database.reading() as connection:
            return revision_of(connection)

    def add(self, source: str, target: str, languages: Languages) -> Entry:
        """Confirms a pair. It replaces the one confirmed for this variety and context, and goes before imports."""
        return self.confirm(source, target, languages).entry

    def confirm(self, source: str, target: str, languages: Languages) -> Confirmation:
        """As `add`, with what `take_back` needs."""
        row = StoredPair.of(source, target, self.context, languages[1])
        with self._database.writing() as connection:
            return _confirm(connection, row, language_keys(languages))

    def take_back(self, confirmation: Confirmation) -> None:
        """Puts back what it replaced, unless its entry has been replaced or deleted since."""
        added, is_new, replaced, keys = confirmation
        with self._database.writing() as connection:
            present = database.translations_of(connection, exact_key(added.source), keys)
            own = [entry for entry in present if entry[1:] == added[1:]]
            if not (is_new and own):
                return
            # No id comes back, so the source's later imports are stored anew too, to keep their precedence.
            later = [each for each in present if not each.confirmed and any(each.id > old.id for old in replaced)]
            _delete(connection, *own, *later)
            for entry in sorted(replaced + later):
                row = StoredPair.of(entry.source, entry.target, entry.context, keys[1])._replace(variety=entry.variety)
                database.insert(connection, [row], keys, entry.confirmed)

    def correct(self, entry: Entry, source: str, target: str, languages: Languages) -> Entry:
        """Confirms a pair in the place of `entry`, even if another window has deleted that meanwhile."""
        row = StoredPair.of(source, target, entry.context, entry.variety or languages[1])
        with self._database.writing() as connection:
            _delete(connection, entry)
            return _confirm(connection, row, language_keys(languages)).entry

    def delete(self, *entries: Entry) -> None:
        with self._database.writing() as connection:
            _delete(connection, *entries)

    def import_corpus(
        self,
        corpus: "CorpusSpec | Path | str",
        languages: Languages | None = None,
        report: "CorpusReport | None" = None,
        progress: Progress = quietly,
    ) -> int:
        """Adds all of it or, if it fails or is cancelled, nothing. Returns how many pairs were new.

        `languages` choose among the file's own, and name those of a file that doesn't.
        """
        from engine.memory.corpus_import import staged

        with staged(corpus, languages, report, progress) as (keys, new), self._database.writing() as connection:
            return database.insert(connection, new, keys, confirmed=False)

    def count(self, languages: Languages) -> int:
        return self.search("", languages, limit=0).total

    def language_pairs(self) -> dict[Languages, int]:
        """Each with its number of entries."""
        with self._database.reading() as connection:
            found = connection.execute("SELECT source_language, target_language, count(*) FROM entries GROUP BY 1, 2")
            return {(source, target): count for source, target, count in found}

    def entries(self, languages: Languages) -> Iterator[Entry]:
        """The oldest first."""
        condition = f"{OF_LANGUAGES} AND id > ? ORDER BY id LIMIT {_ENTRIES_AT_ONCE}"
        last = 0
        while True:
            with self._database.reading() as connection:
                block = database.select(connection, condition, *language_keys(languages), last)
            if not block:
                return
            yield from block
            last = block[-1].id

    def search(self, text: str, languages: Languages, *, offset: int = 0, limit: int = 100) -> Page:
        """The entries that have `text` on either side, in any case. An empty text finds them all."""
        if offset < 0 or limit < 0:
            raise SettingError("A page's offset and limit can't be negative.")
        condition = OF_LANGUAGES
        values = [*language_keys(languages)]
        if wanted := search_form(text):
            condition += " AND instr(folded, ?)"
            values.append(wanted)
        with self._database.reading() as connection:
            (total,) = connection.execute(f"SELECT count(*) FROM entries WHERE {condition}", values).fetchone()
            page = database.select(connection, f"{condition} ORDER BY id DESC LIMIT ? OFFSET ?", *values, limit, offset)
        return Page(page, total)

    def exact(self, source: str, languages: Languages) -> Entry | None:
        """The entry for this very source, with its tags numbered as in `source`."""
        with self._database.reading() as connection:
            found = self._exact(connection, source, languages)
        return found[0].numbered_as(source) if found else None

    def matches(self, source: str, languages: Languages, *, limit: int = 3, least: int = 60) -> "list[Match]":
        """The entries whose sources are closest to `source`, and at least `least` percent alike. The closest first."""
        from engine.memory.matches import closest

        with self._indexed(languages) as (connection, index):
            return closest(connection, index, source, self._exact(connection, source, languages), limit, least)

    def neighbours(self, source: str, languages: Languages) -> tuple[Entry, ...]:
        """The few entries that a model learns from when it translates `source`."""
        from engine.memory.retrieval import retrieve

        with self._indexed(languages) as (connection, index):
            found = retrieve(connection, index, source)
            variety = variety_of(languages[1])
            if all(entry.variety in ("", variety) and not entry.context for entry in found):
                return found
            # Each source teaches by its translation for this variety and context, if it has one.
            fitting = (self._exact(connection, entry.source, languages)[:1] or [entry] for entry in found)
            return tuple(sorted({entry for (entry,) in fitting if is_same_variety(entry.variety, variety)}))

    def _exact(self, connection: sqlite3.Connection, source: str, languages: Languages) -> list[Entry]:
        """The first is the one to use. An entry with no context serves where none has the right one."""
        variety = variety_of(languages[1])
        found = database.translations_of(connection, exact_key(source), language_keys(languages))
        found = [entry for entry in found if is_same_variety(entry.variety, variety)]
        own = [entry for entry in found if entry.context == self.context]
        found = own or [entry for entry in found if not entry.context]
        return sorted(found, key=lambda entry: (not entry.confirmed, entry.variety != variety))

    @contextmanager
    def _indexed(self, languages: Languages) -> "Iterator[tuple[sqlite3.Connection, WordIndex]]":
        from engine.memory.index import WordIndex

        keys = language_keys(languages)
        with self._database.reading() as connection:
            if keys not in self._indexes:
                self._indexes[keys] = WordIndex(keys)
            self._indexes[keys].catch_up(connection)
            yield connection, self._indexes[keys]


def _delete(connection: sqlite3.Connection, *entries: Entry) -> None:
    connection.executemany("DELETE FROM entries WHERE id = ?", [(entry.id,) for entry in entries])


def _confirm(connection: sqlite3.Connection, row: StoredPair, keys: Languages) -> Confirmation:
    # An entry of unknown variety may be another's than pt-PT, so only the plain language replaces it.
    varieties = row.variety, row.variety if "-" in row.variety else ""
    same = f"source_key = ? AND {OF_LANGUAGES} AND context = ? AND variety IN (?, ?) AND (confirmed OR target_key = ?)"
    values = row.source_key, *keys, row.context, *varieties, row.target_key
    replaced = database.select(connection, same, *values)
    for known in replaced:
        if known.confirmed and (known.source, known.target) == (row.source, row.target):
            return Confirmation(known, False, [], keys)
    _delete(connection, *replaced)
    database.insert(connection, [row], keys, confirmed=True)
    return Confirmation(database.select(connection, same, *values)[0], True, replaced, keys)


MemorySource = Union[Memory, "CorpusSpec", Path, str]


def open_memory(
    source: MemorySource, languages: Languages, report: "CorpusReport | None" = None, progress: Progress = quietly
) -> Memory:
    """A file is only read. Of a corpus, the pairs of `languages` are taken."""
    if isinstance(source, Memory):
        return source
    files = (Path(source),) if isinstance(source, Path | str) else source.files
    if len(files) == 1 and is_a_database(files[0]):
        return Memory(files[0], read_only=True)
    memory = Memory()
    memory.import_corpus(source, languages, report, progress)
    return memory
