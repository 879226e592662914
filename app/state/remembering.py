"""Confirmed segments on their way into the memory, each under the languages that it was written for."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QObject, Signal

from app.state.document import DocumentState
from app.state.memory import MemoryState
from engine.documents.segments import find_change
from engine.memory.entry import MAX_SIDE_CHARS, Languages, is_too_long

if TYPE_CHECKING:
    from engine.memory.store import Memory


class _Written(NamedTuple):
    text: str
    languages: Languages


class Remembering(QObject):
    refused = Signal(str)

    def __init__(self, document: DocumentState, memory: MemoryState) -> None:
        super().__init__(memory)
        self._document = document
        self._memory = memory
        # By segment id. The model's languages may change between an edit and its confirming.
        self._written: dict[int, _Written] = {}
        self._replaced: dict[tuple[int, str], Languages] = {}  # texts that an undo or a redo may bring back
        document.autosave.changed.connect(self._follow_work)
        document.editing.rewritten.connect(self._follow_writing)

    def remember(self, ids: set[int]) -> None:
        """Those of the segments that are confirmed."""
        work = self._document.work
        if work.is_passage:  # a summary is no translation
            return
        confirmed = {id: entry for id in ids if (entry := work.entries.get(id)) and entry.confirmed}
        pairs = {(entry.source, entry.text, self._languages_of(id)) for id, entry in confirmed.items()}
        for source, target, languages in pairs:
            if is_too_long(source, target):
                self.refused.emit(f"It is confirmed, but a memory takes at most {MAX_SIDE_CHARS:,} characters a side.")
            elif source.strip() and target.strip():
                self._memory.change(partial(_add, source, target, languages))

    def _languages_of(self, id: int) -> Languages:
        return self._written[id].languages if id in self._written else self._present_languages

    @property
    def _present_languages(self) -> Languages:
        """A model with another task may name none."""
        work = self._document.work
        source, target = self._memory.languages
        if self._document.editing.suits_the_task:
            return source, target
        return source or work.source_language, target or work.language

    def _follow_work(self) -> None:
        work = self._document.work
        languages = work.source_language or self._memory.languages[0], work.language
        self._written = {id: _Written(entry.text, languages) for id, entry in work.entries.items() if work.language}
        self._replaced = {}

    def _follow_writing(self, ids: set[int]) -> None:
        """An undo or a redo may bring a confirmed translation back."""
        for id in ids:
            self._note_languages(id)
        self.remember(ids)

    def _note_languages(self, id: int) -> None:
        """A revised text keeps its languages. One that is written anew has the present ones."""
        old = self._written.pop(id, None)
        entry = self._document.work.entries.get(id)
        if old and entry and _is_revision(old.text, entry.text):
            self._written[id] = old._replace(text=entry.text)
            return
        if old and len(old.text) > 1:  # a single letter starts any text
            self._replaced[id, old.text] = old.languages
        if entry:
            self._written[id] = _Written(entry.text, self._replaced.get((id, entry.text), self._present_languages))


def _is_revision(old: str, new: str) -> bool:
    """Whether at least half of the shorter text is in both, and more than a letter."""
    change = find_change(old, new, 0)
    kept = len(old) - (change.old_end - change.start)
    return old == new or (kept > 1 and 2 * kept >= min(len(old), len(new)))


def _add(source: str, target: str, languages: Languages, memory: "Memory") -> None:
    memory.add(source, target, languages)
