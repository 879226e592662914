"""The editor's two text boxes: `BitextView` shows the work in them, and `EditController` passes keystrokes back."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QFocusEvent

from app.pages.translate.editor.marks import Marks
from app.state.checks import Checks
from app.state.completion import Completion, Suggestion
from app.state.document import DocumentState
from app.widgets.parts import tooltip
from app.widgets.target_pane import TargetPane
from app.widgets.text_pane import Mark, TextPane, background_format, tip_at
from app.widgets.theme import colours, tinted
from engine.documents.inline_tags import missing_tags, tag_around, with_tag_moved
from engine.documents.segments import Segment, TextChange, find_change
from engine.documents.work import SegmentEntry
from engine.text.layout import lay_out
from engine.text.spans import Span, shifted

PENDING = "…"
_FIRST_WORD = re.compile(r"\s*(?:[\u0e00-\u0eff]{1,6}|[\u3040-\u30ff\u3400-\u9fff]{1,2}|\S+)")


class TargetSpan(NamedTuple):
    """Where a segment's translation stands in its box."""

    start: int
    end: int
    is_pending: bool


class _Cursor(NamedTuple):
    id: int  # of its segment
    text: str  # the segment's, as it was shown
    selection: Span  # within that


class BitextView(QObject):
    """It keeps both boxes as the work is. What a person does in them is `EditController`'s to pass on."""

    shown = Signal()

    def __init__(self, document: DocumentState, checks: Checks, source: TextPane, target: TargetPane) -> None:
        super().__init__(source)
        self.document = document
        self.source = source
        self.target = target
        self.is_one_row = False
        self.is_active = False  # it does nothing while the other view is in use
        self.first = 0  # the index of `segments[0]` in the work
        self.segments: Sequence[Segment] = ()
        self.places: list[TargetSpan] = []
        self.text = ""  # of the translation's box, as it was last shown
        self._marks = Marks(document, checks)
        self._shown: dict[TextPane, list[Mark]] = {source: [], target: []}
        source.setUndoRedoEnabled(False)
        for pane in (source, target):
            pane.verticalScrollBar().valueChanged.connect(self.restyle)
            pane.verticalScrollBar().rangeChanged.connect(self.restyle)
            pane.hovered.connect(partial(self._explain, pane))
            pane.undo_requested.connect(document.undo)
            pane.redo_requested.connect(document.redo)
        target.composing_ended.connect(self.show)
        checks.changed.connect(self.restyle)
        document.drafts.changed.connect(self.restyle)
        document.drafts.arrived.connect(self._follow_texts)
        document.editing.rewritten.connect(self._follow_texts)
        document.editing.restructured.connect(self.show)
        document.editing.jumped.connect(self.fetch)
        document.editing.moved.connect(self._follow_cursor)

    @property
    def source_start(self) -> int:
        """Where in the work's text the source box starts."""
        return self.segments[0].start if self.is_one_row and self.segments else 0

    @property
    def selected(self) -> TargetSpan | None:
        own = self.document.editing.index - self.first
        return self.places[own] if 0 <= own < len(self.places) else None

    @property
    def offset(self) -> int:
        """Of the translation's cursor, within the selected segment."""
        place = self.selected
        return min(max(self.target.cursor_index, place.start), place.end) - place.start if place else 0

    def at(self, index: int) -> int:
        """Which of `segments` a character of the translation's box belongs to. Between two, the selected one wins."""
        place = self.selected
        if place and place.start <= index <= place.end:
            return self.document.editing.index - self.first
        return max(0, bisect_right(self.places, index, key=lambda each: each.start) - 1)

    def in_sight(self) -> range:
        """Of `segments`, on either side."""
        first, last = self.source.visible_span()
        start = bisect_left(self.segments, self.source_start + first, key=lambda each: each.end)
        stop = bisect_right(self.segments, self.source_start + last, key=lambda each: each.start)
        return range(start, stop)

    def translated_in_sight(self) -> range:
        first, last = self.target.visible_span()
        start = bisect_left(self.places, first, key=lambda each: each.end)
        return range(start, bisect_right(self.places, last, key=lambda each: each.start))

    def set_active(self, is_active: bool) -> None:
        self.is_active = is_active
        self.fetch()

    def fetch(self) -> None:
        """The source and its cursor too."""
        if not self.is_active:
            return
        work = self.document.work
        segment = self.document.segment
        self.source.make_read_only(self.is_one_row or work.is_document)
        for pane in (self.source, self.target):
            pane.set_has_tags(work.is_document)
        with self.source.quietly():
            self.source.replace_text((segment.source if segment else "") if self.is_one_row else self.document.text)
            self.source.move_cursor(self._source_cursor)
        self.show()

    def show(self) -> None:
        """The translation's cursor keeps its place in the selected segment."""
        if not self.is_active or self.target.is_composing:
            return
        cursor = self._kept_cursor()
        text = self._lay_out()
        if text != self.target.text:
            was_all_selected = bool(self.text) and self.target.text == self.text and self._selects_all(cursor)
            with self.target.quietly():
                self.target.replace_text(text)
                self._restore_cursor(cursor)
                if was_all_selected:  # or what is typed next would be added to the new draft
                    self.target.select((0, len(text)))
        self.text = self.target.text
        self._align_cursors()
        self.restyle()
        self.shown.emit()

    def put_cursor(self, offset: int) -> None:
        """Of the translation, within the selected segment."""
        if place := self.selected:
            with self.target.quietly():
                self.target.move_cursor(min(place.start + offset, place.end))

    def restyle(self) -> None:
        if not self.is_active or self.target.text != self.text:
            return
        self._shown = {self.source: list(self._source_marks()), self.target: list(self._target_marks())}
        for pane, marks in self._shown.items():
            pane.highlight("marks", marks)
        if not self.is_one_row:
            self.document.drafts.set_sight(sorted({*self.in_sight(), *self.translated_in_sight()}))

    @property
    def _source_cursor(self) -> int:
        return self.document.editing.offset if self.is_one_row else self.document.work.position

    def _lay_out(self) -> str:
        work = self.document.work
        self.first = self.document.editing.index if self.is_one_row else 0
        self.segments = work.segments[self.first : self.first + 1] if self.is_one_row else work.segments
        found = [work.text_of(segment) for segment in self.segments]
        texts = [("" if self.is_one_row else PENDING) if each is None else each for each in found]
        if self.is_one_row:
            whole = "".join(texts)
            starts = [0] * len(texts)
        else:
            placed = ((each.start, each.end, text) for each, text in zip(self.segments, texts, strict=True))
            whole, starts = lay_out(work.segmentation.text, work.segmentation.frame, placed)
        self.places = [
            TargetSpan(start, start + len(text), own is None)
            for start, text, own in zip(starts, texts, found, strict=True)
        ]
        return whole

    def _kept_cursor(self) -> _Cursor | None:
        if not self.places:
            return None
        own = self.at(self.target.cursor_index)
        start, end, _ = self.places[own]
        first, last = self.target.selection
        return _Cursor(self.segments[own].id, self.text[start:end], (first - start, last - start))

    def _selects_all(self, kept: _Cursor | None) -> bool:
        """Of the same segments as before, and not of a row that a person's own action has just changed."""
        is_same = kept is not None and any(each.id == kept.id for each in self.segments)
        is_typed_in = self.document.entry is not None and self.is_one_row
        return is_same and not is_typed_in and self.target.selection == (0, len(self.text))

    def _restore_cursor(self, kept: _Cursor | None) -> None:
        """If a person's text changed under it, as by an undo, it goes to the end of that change."""
        place = self.selected
        segment = self.document.segment
        if place is None or segment is None:
            return
        text = self.target.text[place.start : place.end]
        if kept is None or kept.id != segment.id:
            self.put_cursor(0)
        elif kept.text == text:
            with self.target.quietly():
                self.target.select(shifted(kept.selection, place.start))
        elif segment.id in self.document.work.entries:
            self.put_cursor(find_change(kept.text, text, 0).new_end)
        elif kept.text and kept.selection == (0, len(kept.text)):
            self.target.select((place.start, place.end))
        elif kept.selection[0] >= 0 and (words := kept.text[slice(*kept.selection)]) and text.count(words) == 1:
            self.target.select(shifted((0, len(words)), place.start + text.index(words)))
        else:
            self.put_cursor(max(0, kept.selection[0]))

    def _follow_texts(self, ids: set[int]) -> None:
        if not self.is_one_row or any(segment.id in ids for segment in self.segments):
            self.show()

    def _follow_cursor(self) -> None:
        if not self.is_active:
            return
        if self.is_one_row and self.first != self.document.editing.index:
            self.fetch()
        elif not self.document.editing.is_ahead:
            self._align_cursors()
            self.restyle()

    def _align_cursors(self) -> None:
        """Each box's cursor goes to the selected segment, unless it is there."""
        place = self.selected
        if place and not place.start <= self.target.cursor_index <= place.end and not self.target.hasFocus():
            self.put_cursor(0)
        if self.source.cursor_index != self._source_cursor:
            with self.source.quietly():
                self.source.move_cursor(self._source_cursor)

    def _source_marks(self) -> Iterator[Mark]:
        for own in () if self.document.editing.is_ahead else self.in_sight():
            segment = self.segments[own]
            start = segment.start - self.source_start
            if len(self.segments) > 1 and own == self.document.editing.index:
                yield Mark((start, segment.end), background_format(tinted(colours().accent, 0.08)))
            yield from _moved(self._marks.of_source(segment), start)

    def _target_marks(self) -> Iterator[Mark]:
        for own in self.translated_in_sight():
            start, end, _ = self.places[own]
            if not self.is_one_row:
                yield from self._state_marks(own, (start, end))
            yield from _moved(self._marks.of_translation(self.segments[own]), start)

    def _state_marks(self, own: int, span: Span) -> Iterator[Mark]:
        """A row says its state in words. Flowing text has only a tint for it."""
        state = self.document.work.state_of(self.segments[own])
        if state == "confirmed":
            yield Mark(span, background_format(tinted(colours().good, 0.14)), "Confirmed.")
        elif state == "edited":
            yield Mark(
                span, background_format(tinted(colours().series[4], 0.14)), "Edited by you. No model will replace it."
            )
        if len(self.segments) > 1 and own == self.document.editing.index and state == "machine":
            yield Mark(span, background_format(tinted(colours().accent, 0.08)))

    def _explain(self, pane: TextPane, character: int) -> None:
        tip = tip_at(self._shown[pane], character)
        pane.setToolTip(tooltip(tip) if tip else "")


def _moved(marks: Iterable[Mark], by: int) -> Iterator[Mark]:
    return (mark._replace(span=shifted(mark.span, by)) for mark in marks)


class EditController(QObject):
    refused = Signal(str)

    def __init__(self, bitext: BitextView, completion: Completion) -> None:
        super().__init__(bitext)
        self._bitext = bitext
        self._document = bitext.document
        self._editing = bitext.document.editing
        self._completion = completion
        self._target = bitext.target
        self._cursor = 0  # of the translation's box, after the last keystroke
        bitext.source.changed.connect(self._follow_source)
        bitext.shown.connect(self._show_completion)
        self._target.changed.connect(self._follow_target)
        self._target.completion_taken.connect(self._take_completion)
        self._target.word_taken.connect(self._take_word)
        self._target.completion_dismissed.connect(completion.dismiss)
        completion.changed.connect(self._show_completion)
        self._editing.moved.connect(self._release)
        self._target.installEventFilter(self)

    @property
    def text(self) -> str:
        """Of the selected segment."""
        segment = self._document.segment
        return (self._document.work.text_of(segment) if segment else None) or ""

    def put(self, text: str, cursor: int, completes: bool = False) -> None:
        """As the selected segment's translation."""
        self._editing.type_translation(text, cursor)
        self._bitext.show()
        if self._bitext.selected and self._target.cursor_index != self._bitext.selected.start + cursor:
            self._bitext.put_cursor(cursor)
        self._cursor = self._target.cursor_index
        if completes and text[:cursor].strip():
            self._completion.follow(text[:cursor])
        else:
            self._completion.dismiss()

    def move_tag(self, forward: bool) -> None:
        moved = with_tag_moved(self.text, self._bitext.offset, forward) if self._target.has_tags else None
        if moved:
            self.put(*moved)

    def insert_tag(self) -> None:
        segment = self._document.segment
        missing = missing_tags(segment.source, self.text) if segment and self._target.has_tags else []
        if missing:
            offset = self._bitext.offset
            self.put(self.text[:offset] + missing[0] + self.text[offset:], offset + len(missing[0]), completes=True)
        else:
            self.refused.emit("No tag is missing from this segment.")

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QFocusEvent) and event.lostFocus() and event.reason() != Qt.FocusReason.PopupFocusReason:
            self._release()
        return False

    def _release(self) -> None:
        self._document.drafts.hold(set())

    def _follow_source(self) -> None:
        source = self._bitext.source
        if source.isReadOnly():
            self._editing.move_to(self._bitext.source_start + source.cursor_index)
        else:
            self._editing.set_text(source.text, source.cursor_index)

    def _follow_target(self) -> None:
        bitext = self._bitext
        cursor = self._target.cursor_index
        if self._target.text != bitext.text:
            self._take_change(find_change(bitext.text, self._target.text, cursor))
        elif bitext.places:
            if cursor != self._cursor:
                self._completion.dismiss()
                self._editing.history.end_run()
            self._cursor = cursor
            self._editing.select(bitext.first + bitext.at(cursor))
            touched = (bitext.segments[own].id for own in self._touched(*self._target.selection))
            self._document.drafts.hold(set(touched) - self._document.work.entries.keys())

    def _take_change(self, change: TextChange) -> None:
        """What was typed goes into the first segment that the change touches. What lies between them stays."""
        bitext = self._bitext
        start, end = change[:2]
        new = self._target.text[start : change.new_end]
        if self._target.has_tags and not new:  # a tag goes whole or not at all
            start = (tag_around(bitext.text, start) or (start, start))[0]
            end = (tag_around(bitext.text, end) or (end, end))[1]
        elif self._target.has_tags and start == end and (tag := tag_around(bitext.text, start)):
            start = end = tag[1]  # text was dropped onto it
        touched = self._touched(start, end)
        if not touched:
            self._refuse(start)
            return
        texts = [self._without(own, start, end) for own in touched]
        head, tail = texts[0]
        if len(touched) == 1:
            self._editing.select(bitext.first + touched[0])
            self.put(head + new + tail, len(head + new), completes=True)
            return
        segments = [bitext.segments[own] for own in touched]
        written = [head + new + tail, *map("".join, texts[1:])]
        work = self._document.work
        self._editing.select(bitext.first + touched[0])
        self._editing.write(
            {each.id: SegmentEntry(work.written_for(each), text) for each, text in zip(segments, written, strict=True)}
        )
        bitext.show()
        bitext.put_cursor(len(head + new))

    def _touched(self, start: int, end: int) -> list[int]:
        places = self._bitext.places
        if not places:
            return []
        first = self._bitext.at(start)
        if places[first].start <= start and end <= places[first].end:
            return [first]
        near = range(first, max(first, self._bitext.at(end)) + 1)
        return [own for own in near if places[own].start < end and start < places[own].end]

    def _without(self, own: int, start: int, end: int) -> tuple[str, str]:
        """What is left of a segment's text before and after the span."""
        place = self._bitext.places[own]
        text = "" if place.is_pending else self._bitext.text[place.start : place.end]
        return text[: max(0, start - place.start)], text[max(0, end - place.start) :]

    def _refuse(self, cursor: int) -> None:
        with self._target.quietly():
            self._target.replace_text(self._bitext.text)
            self._target.move_cursor(cursor)
        self._follow_target()
        has_segments = bool(self._bitext.places)
        self.refused.emit(
            "The layout follows the source. Type inside a sentence." if has_segments else "Type the source first."
        )

    def _suggestion(self) -> Suggestion:
        return self._completion.suggestion(self.text[self._bitext.offset :])

    def _show_completion(self) -> None:
        if not self._bitext.is_active or self._target.text != self._bitext.text:
            return
        suggestion = self._suggestion()
        if suggestion.text or self._target.completion:
            self._target.show_completion(*suggestion)
            self._bitext.restyle()

    def _take_completion(self) -> None:
        self._take(self._suggestion())

    def _take_word(self) -> None:
        suggestion = self._suggestion()
        word = _FIRST_WORD.match(suggestion.text)
        self._take(Suggestion(word[0]) if word and suggestion.text[word.end() :].strip() else suggestion)

    def _take(self, suggestion: Suggestion) -> None:
        offset = self._bitext.offset
        head = self.text[:offset] + suggestion.text
        self.put(head + self.text[offset + suggestion.replaces :], len(head), completes=True)
