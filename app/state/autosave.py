"""Which work is open, and keeping it on the disk as it changes."""

from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from PySide6.QtCore import QObject, QTimer, Signal

from app import places
from app.preferences import Preferences
from app.state.bridge import Task
from app.state.editing import Editing
from app.state.model import ModelState
from engine.documents.history import UndoHistory
from engine.documents.segments import Segmentation
from engine.documents.work import Work
from engine.documents.work_store import About, InUse, OpenedFile, WorkFile, WorkStore, read_work
from engine.service.worker import IOJob
from engine.system.errors import BeamscopeError, failure_of
from engine.system.progress import Progress, quietly

_SAVE_MS = 700
Resource = Literal["memory", "glossary"]


@dataclass(eq=False)
class _OpenWork:
    work: Work
    file: WorkFile
    is_example: bool = False  # it is not worth keeping until somebody changes it
    history: UndoHistory = field(default_factory=UndoHistory)


class Autosave(QObject):
    """One work is shown. The one before it stays at hand, so that opening another can be undone."""

    changing = Signal(object)  # the work that is about to be shown
    changed = Signal()  # another work is shown
    saved = Signal()  # after each try, so that the settings, which name the work, are saved with it
    trouble_changed = Signal(str)  # why saving fails; empty once it works again
    passed_over = Signal(str)  # why an earlier work on the opened file isn't used

    def __init__(self, model: ModelState, editing: Editing, preferences: Preferences) -> None:
        super().__init__(editing)
        self._model = model
        self._editing = editing
        self._preferences = preferences
        self.store = WorkStore(places.work_folder())
        self._shown = _OpenWork(*self.store.add(editing.work), history=editing.history)
        self._earlier: list[_OpenWork] = []  # the latest last; more than two only while saving fails
        self._went_back = False
        self.trouble = ""
        self._before_choice: dict[Resource, str] = {}  # until something is written with the newly chosen one
        self.opening = Task[OpenedFile](model.bridge)
        self.opening.on_done(self._take)
        self.offering = Task[tuple[Path, About] | None](model.bridge)  # a work on a copy or a version of the file
        self.taking_over = Task[Work](model.bridge)
        self.taking_over.on_done(self._carry_over)
        self._writing = Task[str](model.bridge)
        self._writing.on_done(self._note_saved)
        editing.rewritten.connect(self._keep_choices)
        editing.confirming.connect(self._keep_choices)
        self._timer = QTimer(self, interval=_SAVE_MS)
        self._timer.timeout.connect(self._save_soon)
        self._timer.start()

    @property
    def shows_an_example(self) -> bool:
        return self._shown.is_example

    @property
    def own_work(self) -> _OpenWork | None:
        """The latest that is no example, while another is shown."""
        return next((each for each in reversed(self._earlier) if not each.is_example), None)

    @property
    def can_go_back(self) -> bool:
        return bool(self._earlier) and not self._went_back

    @property
    def can_go_forward(self) -> bool:
        return bool(self._earlier) and self._went_back and not self._shown.history.future

    def reopen(self) -> str:
        """Shows the work of the last launch. Returns why it can't, if so."""
        preferences = self._preferences
        if text := preferences.text:  # older settings hold the typed text themselves
            self._show(_OpenWork(*self.store.add(Work(Segmentation(text), position=len(text)))))
        elif preferences.work:
            try:
                self._show(_OpenWork(*self.store.take(self.store.folder / preferences.work)))
            except InUse:
                pass  # a second window starts with a text of its own
            except (BeamscopeError, OSError) as error:
                return failure_of(error).message
        return ""

    def start_anew(self) -> None:
        self._show(_OpenWork(*self.store.add(Work())))

    def show_example(self, text: str) -> None:
        self.show_apart(Work(Segmentation(text)))

    def show_apart(self, work: Work) -> None:
        self._show(_OpenWork(*self.store.add(work), is_example=True))

    def return_to_own_work(self) -> None:
        if own := self.own_work:
            self._show(own)

    def open_file(self, path: Path) -> None:
        reading = self._model.source_language, self._language, self._preferences.encoding, self._editing.unwraps
        self.save()  # so that the store knows of the latest work on this file
        self.opening.start(IOJob(_open, self.store, path, reading, {each.file.path for each in self._at_hand}))

    def accept_offer(self) -> None:
        if offer := self.offering.result:
            self.offering.cancel()
            self.taking_over.start(IOJob(_read, offer[0]))

    def choose(self, resource: Resource, name: str) -> None:
        """For the work that is shown, and for new ones."""
        work = self._editing.work
        if work.is_begun and getattr(work, resource):
            self._before_choice.setdefault(resource, getattr(work, resource))
        setattr(work, resource, name)
        setattr(self._preferences, resource, name)

    def delete(self, path: Path) -> None:
        held = next((each for each in self._at_hand if each.file.path == path), None)
        if held is self._shown:
            self.start_anew()
        (held.file if held else WorkFile(path)).delete()
        self._earlier = [each for each in self._earlier if each is not held]
        self.save()

    def swap(self) -> None:
        """Back to the work before, or forward again."""
        went_back = self._went_back
        self._show(self._earlier[-1])
        self._went_back = not went_back

    def save(self) -> None:
        self._writing.cancel()
        self._note_saved(_write(self._staged(), quietly))

    def save_copies(self, folder: Path) -> None:
        """Of the works that wait to be saved, for when their own disk fails."""
        for file in self._staged():
            work = next(self._as_it_is(each) for each in self._at_hand if each.file is file)
            with closing(WorkStore(folder).add(work).file) as copy:
                copy.save(work)

    def close(self) -> None:
        self._timer.stop()
        self.save()
        for each in self._at_hand:
            each.file.close()

    @property
    def _at_hand(self) -> list[_OpenWork]:
        return [*self._earlier, self._shown]

    @property
    def _language(self) -> str:
        model = self._model.current
        return (model.choice.language if model else self._preferences.language) or ""

    def _as_it_is(self, each: _OpenWork) -> Work:
        return self._editing.to_save if each is self._shown else each.work

    def _staged(self) -> list[WorkFile]:
        """The files that have something to write."""
        works = ((each, self._as_it_is(each)) for each in self._at_hand)
        return [each.file for each, work in works if _is_worth_keeping(each, work) and each.file.stage(work)]

    def _save_soon(self) -> None:
        if self._writing.busy:
            return
        if files := self._staged():
            self._writing.start(IOJob(_write, files))
        else:
            self._note_saved("")

    def _note_saved(self, trouble: str) -> None:
        if not trouble:
            kept = [each.file.path for each in self._at_hand if each.file.is_written]
            last = kept[-1] if kept and (self._shown.file.is_written or self._shown.is_example) else None
            self._preferences.work = (last.name if last.parent == self.store.folder else str(last)) if last else ""
            self._preferences.text = "" if last or not self._editing.text else self._preferences.text
            own = self.own_work if self._shown.is_example else None
            for each in self._earlier[:-1]:
                if each is not own and not each.file.stage(each.work):
                    self._earlier.remove(each)
                    each.file.close()
        if trouble != self.trouble:
            self.trouble = trouble
            self.trouble_changed.emit(trouble)
        self.saved.emit()

    def _keep_choices(self) -> None:
        self._before_choice = {}

    def _take(self, opened: OpenedFile) -> None:
        if isinstance(opened.work, Path):
            self._show(next(each for each in self._at_hand if each.file.path == opened.work))
        else:
            self._show(_OpenWork(*opened.work))
        work = self._editing.work
        if work.origin:
            self._preferences.note_file(work.origin.path)
            if not work.is_begun:
                self.offering.start(IOJob(self.store.similar, work.snapshot(), self._language))
        if opened.problems:
            self.passed_over.emit(f"Your earlier work on this file is kept, but isn't used. {opened.problems[0]}")

    def _carry_over(self, earlier: Work) -> None:
        from engine.documents.new_work import carry_over

        self._editing.catch_up()
        work = self._editing.work.snapshot()
        carry_over(earlier, work)
        self._put_in_place(_OpenWork(work, self._shown.file))

    def _show(self, new: _OpenWork) -> None:
        old = self._shown
        if new is old:
            return
        for resource, name in self._before_choice.items():  # a choice made just before was meant for the new work
            if getattr(new.work, resource) in ("", getattr(old.work, resource)) and not new.is_example:
                setattr(old.work, resource, name)
        old.work.segmentation = self._editing.to_save.segmentation
        self._earlier = [each for each in self._earlier if each is not new]
        if _is_worth_keeping(old, old.work):
            self._earlier.append(old)
        self._went_back = False
        self._put_in_place(new)

    def _put_in_place(self, new: _OpenWork) -> None:
        self._before_choice = {}
        self.offering.cancel()
        self.taking_over.cancel()
        self.changing.emit(new.work)
        self._shown = new
        self._editing.show(new.work, new.history)
        self.changed.emit()


def _is_worth_keeping(each: _OpenWork, work: Work) -> bool:
    if each.file.is_written:
        return True
    is_untouched = each.is_example and not each.history.past
    return not is_untouched and bool(work.entries or work.origin or work.segmentation.text)


def _write(files: list[WorkFile], progress: Progress) -> str:
    """Returns why it failed, if it did. A file that fails holds up no other."""
    trouble = ""
    for file in files:
        try:
            file.flush()
        except (BeamscopeError, OSError) as error:
            trouble = f"Your work isn't being saved. {failure_of(error).message}"
    return trouble


def _read(path: Path, progress: Progress) -> Work:
    return read_work(path)


def _open(
    store: WorkStore, path: Path, reading: tuple[str, str, str, bool], held: set[Path], progress: Progress
) -> OpenedFile:
    from engine.documents.new_work import OpeningOptions  # here, since the window starts sooner without it

    return store.open(path, OpeningOptions(*reading), held, progress)
