"""The work's glossary for the model's languages. It is read and saved off the window's thread, an edit at a time."""

import shutil
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from cachetools import LRUCache
from PySide6.QtCore import QObject, QTimer, Signal

from app import places
from app.preferences import Preferences
from app.state.autosave import Autosave
from app.state.bridge import Task
from app.state.editing import Editing
from app.state.model import ModelState
from engine.documents.work import Work
from engine.glossary.glossary import NO_GLOSSARY, Glossary, Languages
from engine.glossary.store import Change, KeptGlossary, Pair, Update, Updated, refuse_repeating
from engine.service.worker import IOJob
from engine.system.errors import BeamscopeError, Failure, failure_of

if TYPE_CHECKING:
    from engine.glossary.constraints import TermMark

_WATCH_MS = 1000  # for another window's edits
_MARKED_PAIRS = 1000
_LONGEST_MARKED = 3000  # characters. Marks are found on the window's thread


@dataclass(frozen=True)
class _Queued:
    update: Update
    undoes: Change | None = None  # the change that it applies, if it is an undo
    on_done: Callable[[Updated], object] = field(default=lambda updated: None)
    on_failed: Callable[[Failure], object] | None = None  # None for a plain reading


class GlossaryState(QObject):
    changed = Signal(object)  # with the pairs of source and translation that the change doesn't concern
    replaced = Signal()  # by another client's, or that of other languages
    trouble_changed = Signal(str)  # why the glossary can't be read; empty once it can

    def __init__(self, model: ModelState, editing: Editing, autosave: Autosave, preferences: Preferences) -> None:
        super().__init__(editing)
        self._model = model
        self._editing = editing
        self._autosave = autosave
        self._preferences = preferences
        self.files = places.glossaries()
        self.name = ""
        self.languages: Languages | None = None  # as the model names them. None unless it translates
        self.trouble = ""
        self._kept: KeptGlossary | None = None
        self._seen: object = None  # the file's stamp when it was last looked at
        self._queue: deque[_Queued] = deque()
        self._undoing: list[Change] = []
        self._marks: LRUCache[Pair, list[TermMark]] = LRUCache(_MARKED_PAIRS)
        self.updating = Task[Updated](model.bridge)
        self.updating.on_done(self._take)
        self.updating.on_failed(self._fail)
        self._watch = QTimer(self, interval=_WATCH_MS)
        self._watch.timeout.connect(self.look_at_the_file)
        self._watch.start()
        model.replaced.connect(self._follow_work)
        autosave.changing.connect(self._follow)
        self._follow_work()

    @property
    def value(self) -> Glossary:
        return self._model.glossary or NO_GLOSSARY

    @property
    def is_editable(self) -> bool:
        return self._kept is not None and not self.trouble

    @property
    def can_undo(self) -> bool:
        """Not while an edit waits, since that is the one to take back."""
        return bool(self._undoing) and not any(each.on_failed and not each.undoes for each in self._queue)

    def marks(self, source: str, text: str) -> "Sequence[TermMark]":
        if not self.value or self._model.raw or max(len(source), len(text)) > _LONGEST_MARKED:
            return ()
        if (source, text) not in self._marks:
            self._marks[source, text] = self.value.marks(source, text)
        return self._marks[source, text]

    def choose(self, name: str) -> None:
        self._autosave.choose("glossary", name)
        self._follow_work()

    def create(self, name: str) -> None:
        self.files.require_free(name)
        self.files.path_of(name).mkdir(parents=True)
        self.choose(name)

    def delete(self) -> None:
        """The work's glossary, in every language. The work then has none until one is chosen."""
        if self.name in self.files.names()[1:]:
            shutil.rmtree(self.files.path_of(self.name))
            self._preferences.glossary = ""
            self._follow_work()

    def edit(
        self, change: Change, on_done: Callable[[Updated], object], on_failed: Callable[[Failure], object]
    ) -> None:
        if self._kept:
            self._add(_Queued(Update(self._kept, partial(_checked, change)), None, on_done, on_failed))

    def merge(
        self, other: Glossary, on_done: Callable[[Updated], object], on_failed: Callable[[Failure], object]
    ) -> None:
        if self._kept:
            self._add(_Queued(Update(self._kept, imported=other), None, on_done, on_failed))

    def undo(self, on_done: Callable[[Updated], object], on_failed: Callable[[Failure], object]) -> None:
        if self._kept and self.can_undo:
            change = self._undoing.pop()
            self._add(_Queued(Update(self._kept, change.applied_to), change, on_done, on_failed))

    def look_at_the_file(self) -> None:
        with suppress(OSError):  # the next edit says so
            self._follow_work()
            if self._kept and not self._queue and self._kept.stamp != self._seen:
                self._add(_Queued(Update(self._kept)))

    def save(self) -> str:
        """The edits that still wait. Returns why that failed, if it did."""
        try:
            for queued in self._queue:
                if queued.on_failed:
                    queued.update.save()
        except (BeamscopeError, OSError) as error:
            return f"Your glossary's last change isn't saved. {failure_of(error).message}"
        return ""

    def close(self) -> None:
        self._watch.stop()

    def _follow_work(self) -> None:
        self._follow(self._editing.work)

    def _follow(self, work: Work) -> None:
        model = self._model.current
        translates = model and model.card.translates
        languages = (model.choice.source or "", model.choice.language or "") if model and translates else None
        name = work.glossary = work.glossary or self._preferences.glossary or self.files.root_name
        is_there = name in self.files.names()  # a work from elsewhere may name anything, such as ..
        if (languages, name, bool(languages and is_there)) == (self.languages, self.name, bool(self._kept)):
            return
        self.languages, self.name = languages, name
        self._kept = KeptGlossary(self.files.path_of(name), languages) if languages and is_there else None
        self._undoing = []
        self._marks.clear()
        self._set_trouble("" if is_there else self.files.gone(name))
        if self._kept:
            self._preferences.glossary = name
            self._model.set_glossary(None)
            self._add(_Queued(Update(self._kept)))
        else:
            self._use(NO_GLOSSARY, set())
        self.replaced.emit()

    def _add(self, queued: _Queued) -> None:
        self._queue.append(queued)
        self._go_on()

    def _go_on(self) -> None:
        if self._queue and not self.updating.busy:
            work = self._editing.work
            pairs = [each[:2] for each in work.drafts.values()] + [each[:2] for each in work.entries.values()]
            self.updating.start(IOJob(self._queue[0].update.run, self._model.glossary, pairs))

    def _take(self, updated: Updated) -> None:
        queued = self._queue.popleft()
        if queued.update.kept is self._kept:
            self._seen = self._kept.known_stamp
            if any(updated.change) and not queued.undoes:
                self._undoing.append(updated.change.inverse)
            self._set_trouble("")
            self._use(updated.glossary, updated.unconcerned)
        queued.on_done(updated)
        self._go_on()

    def _fail(self, failure: Failure) -> None:
        queued = self._queue.popleft()
        if queued.undoes and queued.update.kept is self._kept:
            self._undoing.append(queued.undoes)
        if queued.on_failed:
            queued.on_failed(failure)
        elif queued.update.kept is self._kept:
            with suppress(OSError):
                self._seen = self._kept.stamp
            self._set_trouble(f"Your glossary can't be read. {failure.message}")
            if self._model.glossary is None:
                self._use(NO_GLOSSARY, set())
        self._go_on()

    def _use(self, glossary: Glossary, unconcerned: set[Pair]) -> None:
        if glossary is not self._model.glossary:
            self._marks.clear()
            self._model.set_glossary(glossary)
            self.changed.emit(unconcerned)

    def _set_trouble(self, trouble: str) -> None:
        if trouble != self.trouble:
            self.trouble = trouble
            self.trouble_changed.emit(trouble)


def _checked(change: Change, glossary: Glossary) -> Glossary:
    refuse_repeating(glossary, change)
    return change.applied_to(glossary)
