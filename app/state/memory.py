"""The chosen translation memory. Its file may be locked by an import or another window, so I/O jobs do all the work."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QObject, QTimer, Signal

from app import places
from app.preferences import Preferences
from app.state.bridge import Task
from app.state.drafts import Drafts
from app.state.model import ModelState
from engine.memory.entry import Languages
from engine.memory.folder import MemoryFolder
from engine.service.requests import MemoryChoice
from engine.service.worker import IOJob
from engine.system.errors import BeamscopeError, Failure
from engine.system.progress import Progress

if TYPE_CHECKING:  # the window starts sooner without it
    from engine.memory.store import Memory

FIRST_NAME = "My memory"
Change = Callable[["Memory"], object]
_POLL_MS = 1500  # for what other windows and programs change


class _Waiting(NamedTuple):
    file: Path
    change: Change  # it may safely be made twice


class Opened(NamedTuple):
    name: str
    memory: "Memory"
    languages: Languages
    entries: int  # of those languages
    revision: int
    inode: int | None  # another window may delete the file and make one of the same name


class MemoryState(QObject):
    changed = Signal()

    def __init__(self, model: ModelState, drafts: Drafts, preferences: Preferences) -> None:
        super().__init__(model)
        self._model = model
        self.bridge = model.bridge
        self._drafts = drafts
        self._preferences = preferences
        self.folder = MemoryFolder(places.memories_folder())
        self.names = self.folder.names()
        self.opened: Opened | None = None
        self.trouble = ""  # why the memory can't be read or written
        self._choice: MemoryChoice | None = None
        self._changes: list[_Waiting] = []  # yet to be stored, in order
        self._is_due = False  # another round, once this one ends
        self._file_state: object = None
        self.updating = Task[tuple[Opened, list[_Waiting]]](model.bridge)
        self.updating.on_done(self._take)
        self.updating.on_failed(self._fail)
        self.deleting = Task[None](model.bridge)
        self.deleting.busy_changed.connect(self.update)
        self._poll = QTimer(self, interval=_POLL_MS)
        self._poll.timeout.connect(self._look_at_the_file)
        model.loading.busy_changed.connect(self._begin)
        model.changed.connect(self.update)

    @property
    def name(self) -> str:
        """Of the chosen one. With none in the folder, the first is made."""
        chosen = self._preferences.memory
        return chosen if chosen in self.names else next(iter(self.names), FIRST_NAME)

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
        self._preferences.memory = name
        self.update()

    def create(self, name: str) -> None:
        self.folder.require_free(name)
        self.folder.path.mkdir(parents=True, exist_ok=True)
        self.folder.file_of(name).touch()  # an empty file is an empty database
        self.choose(name)

    def delete(self) -> None:
        """The chosen memory's file."""
        file = self.folder.file_of(self.name)
        memory = self.opened.memory if self.opened and self.opened.name == self.name else None
        self._changes = [each for each in self._changes if each.file != file]
        self.updating.cancel()
        self._show(None)
        self.deleting.start(IOJob(partial(_delete, memory, file)))

    def set_learning(self, learning: bool) -> None:
        self._preferences.learning = learning
        self._show(self.opened)

    def change(self, change: Change) -> None:
        self._changes.append(_Waiting(self.folder.file_of(self.name), change))
        self.update()

    def update(self) -> None:
        """Stores what is waiting, and reads how the chosen memory stands."""
        self._is_due = self.updating.busy or self.deleting.busy
        if not self._is_due:
            self.names = self.folder.names()
            self._file_state = self._present_file_state()
            file = self.folder.file_of(self.name)
            self.updating.start(IOJob(partial(_update, self.opened, file, self.languages, list(self._changes))))

    def close(self) -> None:
        """No confirmation is left behind."""
        self._poll.stop()
        self.updating.cancel()
        _store_what_can_be(self._changes)

    def _begin(self) -> None:
        """While the first model loads, so that its first sentence has the memory."""
        if not self._poll.isActive():
            self._poll.start()
            self.update()

    def _present_file_state(self) -> object:
        with suppress(OSError):
            status = self.folder.file_of(self.name).stat()
            return status.st_ino, status.st_mtime_ns, status.st_size, self.folder.names()
        return None

    def _look_at_the_file(self) -> None:
        if self._present_file_state() != self._file_state:
            self.update()

    def _take(self, result: tuple[Opened, list[_Waiting]]) -> None:
        opened, stored = result
        self._changes = [each for each in self._changes if each not in stored]
        self.trouble = ""
        self.names = self.folder.names()
        self._show(opened)
        if self._is_due:
            self.update()

    def _fail(self, failure: Failure) -> None:
        waiting = " What you confirm is kept, and goes into it once it can." * bool(self._changes)
        self.trouble = failure.message + waiting
        self._show(self.opened if self.opened and self.opened.name == self.name else None)
        if self._is_due:
            self.update()

    def _show(self, opened: Opened | None) -> None:
        self.opened = opened
        choice = MemoryChoice(opened.memory, self.learning, opened.revision) if opened and opened.entries else None
        if choice != self._choice:
            self._choice = choice
            self._model.set_memory(choice)
            self._drafts.follow_memory(f"{self.name} {choice.revision} {choice.learning}" if choice else "")
        self.changed.emit()


def _update(
    before: Opened | None, file: Path, languages: Languages, changes: list[_Waiting], progress: Progress
) -> tuple[Opened, list[_Waiting]]:
    """With the changes that were stored. A memory that fails holds up no other."""
    stored = _store_what_can_be([each for each in changes if each.file != file])
    is_open = before and before.name == file.stem and before.inode == _inode(file)
    memory = before.memory if before and is_open else _open(file)
    inode = _inode(file)
    for each in changes:
        if each.file == file:
            each.change(memory)
            stored.append(each)
    revision = memory.revision  # before the count, so that a change in between is noticed later
    return Opened(file.stem, memory, languages, memory.count(languages), revision, inode), stored


def _inode(file: Path) -> int | None:
    with suppress(OSError):
        return file.stat().st_ino
    return None


def _store_what_can_be(changes: list[_Waiting]) -> list[_Waiting]:
    stored = []
    for each in changes:
        with suppress(BeamscopeError, OSError), _open(each.file) as memory:
            each.change(memory)
            stored.append(each)
    return stored


def _open(file: Path) -> "Memory":
    from engine.memory.store import Memory

    file.parent.mkdir(parents=True, exist_ok=True)
    return Memory(file)


def _delete(memory: "Memory | None", file: Path, progress: Progress) -> None:
    if memory:
        memory.close()
    file.unlink(missing_ok=True)
