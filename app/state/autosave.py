"""Which work is open, and keeping it on the disk as it changes."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from app import places
from app.preferences import Preferences
from app.state.bridge import Task
from app.state.editing import Editing
from app.state.model import ModelState
from engine.documents.segments import Segmentation
from engine.documents.work import History, Work
from engine.documents.work_store import InUse, SavedWork, WorkStore
from engine.service.worker import IOJob
from engine.system.errors import BeamscopeError, failure_of
from engine.system.progress import Progress

_SAVE_MS = 700


@dataclass(eq=False)
class _Open:
    held: SavedWork
    is_example: bool = False  # it is not worth keeping until somebody changes it
    history: History = field(default_factory=History)


class Autosave(QObject):
    """One work is shown. The one before it stays at hand, so that opening another can be undone."""

    changed = Signal()  # another work is shown
    saved = Signal()  # after each try, so that the settings, which name the work, are saved with it
    trouble_changed = Signal(str)  # why saving fails; empty once it works again

    def __init__(self, model: ModelState, editing: Editing, preferences: Preferences) -> None:
        super().__init__(editing)
        self._model = model
        self._editing = editing
        self._preferences = preferences
        self.store = WorkStore(places.work_folder())
        self._shown = _Open(self.store.add(editing.work), history=editing.history)
        self._earlier: list[_Open] = []  # the latest last; more than one only while saving fails
        self._went_back = False
        self._trouble = ""
        self.opening = Task[SavedWork | Path](model.bridge)
        self.opening.on_done(self._take)
        self._timer = QTimer(self, interval=_SAVE_MS)
        self._timer.timeout.connect(self.save)
        self._timer.start()

    @property
    def shows_an_example(self) -> bool:
        return self._shown.is_example

    @property
    def has_another(self) -> bool:
        return bool(self._earlier)

    @property
    def can_go_back(self) -> bool:
        return bool(self._earlier) and not self._went_back

    @property
    def can_go_forward(self) -> bool:
        return bool(self._earlier) and self._went_back and not self._shown.history.future

    def reopen(self) -> str:
        """Shows the work of the last launch. Returns why it can't, if so."""
        preferences = self._preferences
        if preferences.text:  # older settings hold the typed text themselves
            self._show(_Open(self.store.add(Work(Segmentation(preferences.text), position=len(preferences.text)))))
        elif preferences.work:
            try:
                self._show(_Open(self.store.take(self.store.folder / preferences.work)))
            except InUse:
                pass  # a second window starts with a text of its own
            except (BeamscopeError, OSError) as error:
                return failure_of(error).message
        return ""

    def start_anew(self) -> None:
        self._show(_Open(self.store.add(Work())))

    def show_example(self, text: str) -> None:
        self.show_apart(Work(Segmentation(text)))

    def show_apart(self, work: Work) -> None:
        self._show(_Open(self.store.add(work), is_example=True))

    def open_file(self, path: Path) -> None:
        model = self._model.current
        language = model.choice.language if model else self._preferences.language
        reading = self._model.source_language, language or "", self._preferences.encoding, self._editing.unwraps
        self.save()  # so that the store knows of the latest work on this file
        at_hand = {each.held.file.path for each in (self._shown, *self._earlier)}
        self.opening.start(IOJob(partial(_open, self.store, path, reading, at_hand)))

    def swap(self) -> None:
        """Back to the work before, or forward again."""
        went_back = self._went_back
        self._show(self._earlier[-1])
        self._went_back = not went_back

    def save(self) -> None:
        trouble = ""
        for each in (*self._earlier, self._shown):
            try:
                self._save(each)
            except (BeamscopeError, OSError) as error:
                trouble = f"Your work isn't being saved. {failure_of(error).message}"
        if not trouble:
            self._preferences.text = ""
            kept = [each.held.file for each in (*self._earlier, self._shown) if each.held.file.is_written]
            is_own = self._shown.held.file.is_written or self._shown.is_example
            self._preferences.work = kept[-1].path.name if kept and is_own else ""
            while len(self._earlier) > 1:
                self._earlier.pop(0).held.file.close()
        if trouble != self._trouble:
            self._trouble = trouble
            self.trouble_changed.emit(trouble)
        self.saved.emit()

    def close(self) -> None:
        self._timer.stop()
        self.save()
        for each in (*self._earlier, self._shown):
            each.held.file.close()

    def _save(self, each: _Open) -> None:
        work = self._editing.to_save if each is self._shown else each.held.work
        if _is_worth_keeping(each, work):
            each.held.file.save(work)

    def _take(self, opened: SavedWork | Path) -> None:
        if isinstance(opened, Path):
            self._show(next(each for each in (self._shown, *self._earlier) if each.held.file.path == opened))
        else:
            self._show(_Open(opened))
        if origin := self._editing.work.origin:
            self._preferences.note_file(origin.path)

    def _show(self, new: _Open) -> None:
        old = self._shown
        if new is old:
            return
        old.held.work.segmentation = self._editing.to_save.segmentation
        self._earlier = [each for each in self._earlier if each is not new]
        if _is_worth_keeping(old, old.held.work):
            self._earlier.append(old)
        self._shown = new
        self._went_back = False
        self._editing.show(new.held.work, new.history)
        self.changed.emit()


def _is_worth_keeping(each: _Open, work: Work) -> bool:
    if each.held.file.is_written:
        return True
    is_untouched = each.is_example and not each.history.past
    return not is_untouched and bool(work.entries or work.origin or work.segmentation.text)


def _open(
    store: WorkStore, path: Path, reading: tuple[str, str, str, bool], at_hand: set[Path], progress: Progress
) -> SavedWork | Path:
    from engine.documents.new_work import (
        Reading,  # here, since the window starts sooner without it
        start_work,
    )

    found = start_work(store, path, Reading(*reading), progress)
    if isinstance(found, Path):
        return found if found in at_hand else store.take(found)
    progress("Opening", 0, 0)
    with suppress(BeamscopeError, OSError):  # the next save says so
        found.file.save(found.work)  # the first is the largest, and would hold up the window
    return found
