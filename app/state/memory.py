"""The work's translation memory. Its file may be locked by an import or another window, so I/O jobs do all the work."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QObject, QTimer, Signal

from app import places
from app.preferences import Preferences
from app.state.autosave import Autosave
from app.state.bridge import Task
from app.state.drafts import Drafts
from app.state.editing import Editing
from app.state.model import ModelState
from engine.documents.history import WrittenLanguages
from engine.documents.work import Entries, Work
from engine.memory.entry import MAX_SIDE_CHARS, Languages, is_too_long
from engine.service.requests import MemoryChoice
from engine.service.worker import IOJob
from engine.system.errors import BeamscopeError, Failure, InputError, failure_of
from engine.system.progress import Progress

if TYPE_CHECKING:  # the window starts sooner without it
    from engine.memory.store import Confirmation, Memory

FIRST_NAME = "My memory"
MemoryChange = Callable[["Memory"], object]  # it may safely be made twice
_POLL_MS = 1500  # for what other windows and programs change, and to try a failed write again


@dataclass
class _Pair:
    """A confirmed segment, on its way into the memory and back out."""

    source: str
    target: str
    languages: Languages
    context: str
    stored: "Confirmation | None" = None

    def store(self, memory: "Memory") -> None:
        self.stored = self.stored or memory.in_context(self.context).confirm(self.source, self.target, self.languages)

    def take_back(self, memory: "Memory") -> None:
        if self.stored:
            memory.take_back(self.stored)


@dataclass(eq=False)
class _QueuedChange:
    name: str  # of its memory
    change: MemoryChange


class OpenMemory(NamedTuple):
    name: str
    memory: "Memory"
    languages: Languages
    entries: int  # of those languages
    contexts: frozenset[str]
    revision: int
    inode: int | None  # another window may delete the file and make one of the same name


class _Updated(NamedTuple):
    opened: OpenMemory | None
    stored: list[_QueuedChange]
    trouble: str


class MemoryState(QObject):
    changed = Signal()
    refused = Signal(str)  # why a confirmed segment isn't stored

    def __init__(
        self, model: ModelState, editing: Editing, autosave: Autosave, drafts: Drafts, preferences: Preferences
    ) -> None:
        super().__init__(model)
        self._model = model
        self.bridge = model.bridge
        self._editing = editing
        self._autosave = autosave
        self._drafts = drafts
        self._preferences = preferences
        self.files = places.memories()
        self.opened: OpenMemory | None = None
        self.trouble = ""  # why the memory can't be read or written
        self._fingerprint: object = None  # of what the model was last given
        self._written = WrittenLanguages(editing.work, "")
        self._changes: list[_QueuedChange] = []  # yet to be stored, in order
        self._is_due = False  # another round, once this one ends
        self._file_state: object = None
        self.updating = Task[_Updated](model.bridge)
        self.updating.on_done(self._take)
        self.updating.on_failed(self._fail)
        self.deleting = Task[None](model.bridge)
        self.deleting.busy_changed.connect(self.update)
        self._poll = QTimer(self, interval=_POLL_MS)
        self._poll.timeout.connect(self._look_at_the_file)
        model.loading.busy_changed.connect(self._begin)
        model.changed.connect(self.update)
        autosave.changing.connect(self._make_way)
        autosave.changed.connect(self._follow_work)
        editing.confirming.connect(self._follow_confirming)
        editing.rewritten.connect(self._follow_writing)
        editing.written.connect(self._remember)

    @property
    def name(self) -> str:
        return self._name_for(self._editing.work)

    @property
    def learning(self) -> bool:
        return self._preferences.learning

    @property
    def languages(self) -> Languages:
        model = self._model.current
        if model and model.card.translates:
            return model.choice.source or "", model.choice.language or ""
        return "en", self._preferences.language or "de"

    def choose(self, name: str) -> None:
        """What waits for a memory that is gone goes into this one."""
        if (old := self.name) not in self.files.names():
            for each in self._changes:
                each.name = name if each.name == old else each.name
        self._autosave.choose("memory", name)
        self._make_way(self._editing.work)
        self.update()

    def create(self, name: str) -> None:
        self.files.require_free(name)
        _open(self.files, name, creates=True).close()
        self.choose(name)

    def delete(self) -> None:
        """The work's memory. No other client's takes its place unasked."""
        name = self.name
        memory = self.opened.memory if self.opened else None
        if name not in self.files.names():
            return
        self._changes = [each for each in self._changes if each.name != name]
        self._preferences.memory = ""
        self._editing.work.memory = name if set(self.files.names()) - {name} else ""
        self.updating.cancel()
        self._show(None)
        self.deleting.start(IOJob(_delete, memory, self.files.path_of(name)))

    def set_learning(self, learning: bool) -> None:
        self._preferences.learning = learning
        self._show(self.opened)

    def change(self, change: MemoryChange) -> None:
        self._changes.append(_QueuedChange(self.name, change))
        self.update()

    def update(self) -> None:
        """Stores what is waiting, and reads how the memory stands."""
        self._is_due = self.updating.busy or self.deleting.busy
        if not self._is_due:
            self._file_state = self._present_file_state()
            asked = self.name, self._is_unnamed, self.languages
            self.updating.start(IOJob(_update, self.files, self.opened, *asked, list(self._changes)))

    def save(self) -> str:
        """The changes that still wait. Returns why that failed, if it did."""
        self.updating.cancel()
        stored, trouble = _store(self.files, self._changes, self._is_unnamed)
        self._drop(stored)
        self._file_state = None
        return trouble and f"What you confirmed isn't in the memory yet. {trouble}"

    def close(self) -> None:
        self._poll.stop()

    @property
    def _is_unnamed(self) -> bool:
        """Then the first memory is made if need be. One that is named and missing is gone."""
        return not (self._editing.work.memory or self._preferences.memory)

    @property
    def _present_languages(self) -> Languages:
        """A model with another task may name none."""
        work = self._editing.work
        source, target = self.languages
        if self._editing.suits_the_task:
            return source, target
        return source or work.source_language, target or work.language

    def _name_for(self, work: Work) -> str:
        return work.memory or self._preferences.memory or FIRST_NAME

    def _begin(self) -> None:
        """While the first model loads, so that its first sentence has the memory."""
        if not self._poll.isActive():
            self._poll.start()
            self.update()

    def _make_way(self, work: Work) -> None:
        """Nothing of one client's memory may reach another's work, even for a moment."""
        if self.opened and self.opened.name != self._name_for(work):
            self.updating.cancel()
            self.opened = self._fingerprint = None
            self._model.set_memory(None)
            self._drafts.await_memory()
            self.changed.emit()

    def _follow_work(self) -> None:
        self._written = WrittenLanguages(self._editing.work, self.languages[0])
        if self._poll.isActive():
            self.update()

    def _follow_confirming(self, entries: Entries) -> None:
        for id, entry in entries.items():
            if entry:
                self._written.confirm(id, entry.text, self._present_languages)

    def _follow_writing(self, ids: set[int]) -> None:
        for id in ids:
            entry = self._editing.work.entries.get(id)
            self._written.note(id, entry.text if entry else None, self._present_languages)

    def _remember(self, ids: set[int]) -> None:
        work = self._editing.work
        confirmed = {id: entry for id in ids if (entry := work.entries.get(id)) and entry.confirmed}
        if work.is_passage or not confirmed:  # a summary is no translation
            return
        pairs = {
            (entry.source, entry.text, self._written.of(each.id), work.info_of(each).context): each.id
            for each in work.segments
            if (entry := confirmed.get(each.id))
        }
        for fields, id in pairs.items():
            pair = _Pair(*fields)
            if is_too_long(pair.source, pair.target):
                self.refused.emit(f"It is confirmed, but a memory takes at most {MAX_SIDE_CHARS:,} characters a side.")
            elif pair.source.strip() and pair.target.strip():
                self.change(pair.store)
                self._editing.history.on_undo(id, partial(self._take_back, pair, self._changes[-1]))

    def _take_back(self, pair: _Pair, storing: _QueuedChange) -> None:
        """From the memory that it went into, even if the work has another by now."""
        if storing in self._changes or storing.name in self.files.names():
            self._changes.append(_QueuedChange(storing.name, pair.take_back))
            self.update()

    def _present_file_state(self) -> object:
        with suppress(OSError):
            status = self.files.path_of(self.name).stat()
            return status.st_ino, status.st_mtime_ns, status.st_size, self.files.names()
        return self.files.names()

    def _look_at_the_file(self) -> None:
        if (self._changes and not self.updating.busy) or self._present_file_state() != self._file_state:
            self.update()

    def _drop(self, stored: list[_QueuedChange]) -> None:
        done = set(stored)
        self._changes = [each for each in self._changes if each not in done]

    def _take(self, updated: _Updated) -> None:
        self._drop(updated.stored)
        waiting = " What you confirm is kept, and goes into it once it can." * bool(self._changes)
        self.trouble = updated.trouble and updated.trouble + waiting
        if updated.opened and updated.opened.name != self.name:  # another work came meanwhile
            self.update()
            return
        if updated.opened:
            self._editing.work.memory = self._preferences.memory = self.name
        self._show(updated.opened)
        if self._is_due:
            self.update()

    def _fail(self, failure: Failure) -> None:
        self._take(_Updated(None, [], failure.message))

    def _show(self, opened: OpenMemory | None) -> None:
        self.opened = opened
        choice = MemoryChoice(opened.memory, self.learning, opened.revision) if opened and opened.entries else None
        if (choice,) != self._fingerprint:
            self._fingerprint = (choice,)
            self._model.set_memory(choice)
            fingerprint = f"{self.name} {choice.revision} {choice.learning}" if choice else ""
            self._drafts.follow_memory(fingerprint, opened.contexts if opened and choice else frozenset())
        self.changed.emit()


def _update(
    files: places.NamedFiles,
    before: OpenMemory | None,
    name: str,
    creates: bool,
    languages: Languages,
    changes: list[_QueuedChange],
    progress: Progress,
) -> _Updated:
    stored, trouble = _store(files, changes, creates)
    try:
        inode = _inode(files.path_of(name))
        is_open = before and (before.name, before.inode) == (name, inode) and files.path_of(name).stat().st_size
        memory = before.memory if before and is_open else _open(files, name, creates)
        revision = memory.revision  # before the count, so that a change in between is noticed later
        facts = memory.count(languages), memory.contexts(), revision, _inode(files.path_of(name))
    except (BeamscopeError, OSError) as error:
        return _Updated(None, stored, failure_of(error).message)
    return _Updated(OpenMemory(name, memory, languages, *facts), stored, trouble)


def _store(files: places.NamedFiles, changes: list[_QueuedChange], creates: bool) -> tuple[list[_QueuedChange], str]:
    """Those that were stored, and why others weren't. A memory that fails holds up no other."""
    stored = []
    trouble = ""
    for name in dict.fromkeys(each.name for each in changes):
        try:
            with _open(files, name, creates and name == FIRST_NAME) as memory:
                for each in (each for each in changes if each.name == name):
                    each.change(memory)
                    stored.append(each)
        except (BeamscopeError, OSError) as error:
            trouble = failure_of(error).message
    return stored, trouble


def _inode(file: Path) -> int | None:
    with suppress(OSError):
        return file.stat().st_ino
    return None


def _open(files: places.NamedFiles, name: str, creates: bool) -> "Memory":
    from engine.memory.store import Memory

    if not (creates or name in files.names()):
        raise InputError(files.gone(name))
    files.folder.mkdir(parents=True, exist_ok=True)
    return Memory(files.path_of(name))


def _delete(memory: "Memory | None", file: Path, progress: Progress) -> None:
    if memory:
        memory.close()
    for each in (file, Path(f"{file}-journal")):  # a journal would be rolled into the next memory of that name
        each.unlink(missing_ok=True)
