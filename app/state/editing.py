"""The open work as a person changes it: its source, its translations, the selection, and undoing."""

from collections.abc import Hashable
from dataclasses import replace
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from app.preferences import Preferences
from app.state.bridge import Task
from app.state.model import ModelState
from engine.documents.history import UndoHistory, UndoStep, undo_run
from engine.documents.segments import Segment, Segmentation
from engine.documents.work import Entries, SegmentEntry, Work
from engine.files.text_files import MAX_TEXT_CHARS
from engine.service.worker import IOJob
from engine.system.errors import Failure, InputError
from engine.system.progress import Progress, quietly
from engine.text.languages import same_language

if TYPE_CHECKING:
    from engine.documents.outline import Outline

_TOO_LONG = Failure(f"The text is past the limit of {MAX_TEXT_CHARS:,} characters. Use File > Translate a file.")


class Editing(QObject):
    typed = Signal()  # the source's text changed; its segments follow soon
    restructured = Signal()  # the segments are others
    rewritten = Signal(object)  # the ids of the segments whose translation or state changed
    written = Signal(object)  # the ids that a person wrote, confirmed or redid, once the history has the step
    confirming = Signal(object)  # the entries that a person confirms, before they are written
    moved = Signal()  # the cursor is in another place of the source
    jumped = Signal()  # to another work, or by an undo: the views must fetch the text and the cursor

    def __init__(self, model: ModelState, preferences: Preferences) -> None:
        super().__init__(model)
        self._model = model
        self._preferences = preferences
        self.work = Work()
        self.history = UndoHistory()
        self.index = 0  # of the selected segment
        self._ahead: Segmentation | None = None  # follows each keystroke, until the text is split again
        self._rules: tuple[str, bool, bool, bool] | None = None  # those of the last split
        self.splitting = Task["Outline"](model.bridge)
        self.splitting.on_done(self._take)
        model.options_changed.connect(self._follow_rules)

    @property
    def text(self) -> str:
        return self._latest.text

    @property
    def is_ahead(self) -> bool:
        """Whether the segments are still those of an earlier text."""
        return self._ahead is not None

    @property
    def segment(self) -> Segment | None:
        return self.work.segments[self.index] if self.work.segments else None

    @property
    def offset(self) -> int:
        """Of the source's cursor in the selected segment. It may stand before the first, as at a list's bullet."""
        return max(0, self.work.position - self.segment.start) if self.segment else 0

    @property
    def unwraps(self) -> bool:
        """Whether hard-wrapped lines are joined."""
        return self._preferences.unwrap

    @property
    def suits_the_task(self) -> bool:
        """Otherwise the model leaves the work alone: it is a translation, say, and the task is to summarise."""
        return self.work.is_passage == self._model.reads_whole

    @property
    def mixes_languages(self) -> bool:
        """Whether the model writes in another language than the work's translations are in."""
        model = self._model.current
        into = model.choice.language if model and self._model.translates and not self._model.reads_whole else None
        written = self.work.language if self.work.entries and not self.work.is_passage else None
        return bool(into and written and not same_language(into, written))

    @property
    def to_save(self) -> Work:
        """With the last keystrokes, even if they haven't been split yet."""
        return replace(self.work, segmentation=replace(self._ahead, frame=self.text)) if self._ahead else self.work

    def show(self, work: Work, history: UndoHistory) -> None:
        self.splitting.cancel()
        self._ahead = None
        self.work = work
        self.history = history
        self._follow_task()
        self._take_segmentation(work.segmentation)
        self.jumped.emit()
        self._split_soon(work.segmentation)

    def set_text(self, text: str, cursor: int) -> None:
        if text == self.text:
            self.move_to(cursor)
            return
        self.history.note(UndoStep(self._latest, {}, self.work.position), undo_run("source", self.text, text, cursor))
        self.work.position = cursor
        self._split_soon(self._latest.edited(text, cursor))

    def set_unwrapping(self, unwraps: bool) -> None:
        self._preferences.unwrap = unwraps
        self._follow_rules()

    def move_to(self, position: int) -> None:
        if position != self.work.position:
            self.history.end_run()
            self.work.position = position
            self.index = self.work.segmentation.index_at(position)
            self.moved.emit()

    def select(self, index: int) -> None:
        if index != self.index:
            self.move_to(self.work.segments[index].start)

    def type_translation(self, text: str, cursor: int) -> None:
        """Of the selected segment."""
        if segment := self.segment:
            run = undo_run(segment.id, self.work.text_of(segment) or "", text, cursor)
            self.write({segment.id: SegmentEntry(self.work.written_for(segment), text)}, run)

    def write(self, entries: Entries, run: Hashable = None) -> None:
        if all(self.work.entries.get(id) == entry for id, entry in entries.items()):
            return
        if self._model.current and not (self.work.entries and self.work.language):
            self.work.language = self._model.current.choice.language or ""
            self.work.source_language = ""
        if self._model.current and not self.work.source_language:
            self.work.source_language = self._model.current.choice.source or ""
        self.work.is_begun = True
        self.history.note(UndoStep(None, self.work.put(entries), self.work.position), run)
        self.rewritten.emit(set(entries))
        self.written.emit(set(entries))
        if not self.suits_the_task:
            self._follow_rules()

    def confirm(self, entries: Entries) -> None:
        self.confirming.emit(entries)
        if not entries.items() <= self.work.entries.items():
            self.write(entries)
        elif entries:  # the memory may lack them all the same
            if not set(entries) <= {id for step in self.history.past for id in step.entries}:
                self.history.note(UndoStep(None, entries, self.work.position))
            self.written.emit(set(entries))

    def cut(self, text_offset: int) -> None:
        """The selected segment, at the source's cursor. Its translation is cut at `text_offset`."""
        self.catch_up()
        if self.segment:
            self._restructure(*self.work.cutting(self.index, self.offset, text_offset))

    def join(self) -> None:
        self.catch_up()
        if self.segment is None:
            raise InputError("There is no segment to join.")
        self._restructure(*self.work.joining(self.index))

    def undo(self) -> None:
        step = self.history.past.pop()
        for take_back in step.take_back:
            take_back()
        self.history.future.append(self._apply(step))

    def redo(self) -> None:
        step = self.history.future.pop()
        self.history.past.append(self._apply(step))
        if step.segmentation is None:
            self.written.emit(set(step.entries))

    def catch_up(self) -> None:
        """Splits the text now, if that is still to be done."""
        if self._ahead:
            self.splitting.cancel()
            self._take(_outline(self.text, *self._present_rules, quietly))

    @property
    def _latest(self) -> Segmentation:
        return self._ahead or self.work.segmentation

    @property
    def _present_rules(self) -> tuple[str, bool, bool, bool]:
        is_whole = self.work.is_passage or self.work.is_unsplit
        return self._model.source_language, self.unwraps, self._model.translates_raw, is_whole

    def _follow_task(self) -> None:
        if self._model.current and not self.suits_the_task and not self.work.keeps_its_task:
            self.work.is_passage = self._model.reads_whole

    def _follow_rules(self) -> None:
        self._follow_task()
        if self._rules != self._present_rules:
            self._split_soon(self._latest)

    def _restructure(self, segmentation: Segmentation, entries: Entries) -> None:
        self.history.note(UndoStep(self.work.segmentation, self.work.put(entries), self.work.position))
        self._take_segmentation(segmentation)
        self.jumped.emit()

    def _apply(self, step: UndoStep) -> UndoStep:
        """Returns the step that takes it back."""
        self.history.end_run()
        work = self.work
        back = UndoStep(step.segmentation and self._latest, work.put(step.entries), work.position)
        if step.segmentation is None:
            self.rewritten.emit(set(step.entries))
            self.move_to(step.position)
            back = back._replace(position=step.position)
        else:
            work.position = step.position
            restored = replace(step.segmentation, next_id=self._latest.next_id)  # no id is ever given twice
            self._split_soon(restored)
            if work.is_document:
                self._take_segmentation(restored)
        self.jumped.emit()
        return back

    def _split_soon(self, segmentation: Segmentation) -> None:
        if self.work.is_document:  # its segments were settled when it was opened
            return
        self._rules = self._present_rules
        self._ahead = segmentation
        self.typed.emit()
        if len(self.text) > MAX_TEXT_CHARS or not self.text:
            self.splitting.cancel()
            self._take_segmentation(replace(segmentation, segments=(), frame=None))
            if self.text:
                self.splitting.refuse(_TOO_LONG)
        else:
            self.splitting.start(IOJob(_outline, self.text, *self._rules))

    def _take(self, found: "Outline") -> None:
        self._take_segmentation(self._latest.split(found.pieces, found.frame, self.work.sources_written_for()))

    def _take_segmentation(self, segmentation: Segmentation) -> None:
        self._ahead = None
        self.work.segmentation = segmentation
        self.index = segmentation.index_at(self.work.position)
        self.restructured.emit()


def _outline(text: str, language: str, unwrap: bool, raw: bool, is_whole: bool, progress: Progress) -> "Outline":
    from engine.documents.outline import as_one_passage, outline  # here, since the window starts sooner without them

    return as_one_passage(text) if is_whole else outline(text, language, unwrap, raw, progress)
