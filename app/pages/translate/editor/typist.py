"""What a person does in a pair of boxes, passed on to the work."""

import re

from PySide6.QtCore import QObject, Signal

from app.pages.translate.editor.sides import Sides
from app.state.completion import Completion, Suggestion
from engine.documents.inline_tags import missing_tags, tag_around, with_tag_moved
from engine.documents.segments import Change, find_change
from engine.documents.work import Entry

_FIRST_WORD = re.compile(r"\s*(?:[\u0e00-\u0eff]{1,6}|[\u3040-\u30ff\u3400-\u9fff]{1,2}|\S+)")


class Typist(QObject):
    refused = Signal(str)

    def __init__(self, sides: Sides, completion: Completion) -> None:
        super().__init__(sides)
        self._sides = sides
        self._document = sides.document
        self._editing = sides.document.editing
        self._completion = completion
        self._target = sides.target
        self._cursor = 0  # of the translation's box, after the last keystroke
        sides.source.changed.connect(self._follow_source)
        sides.shown.connect(self._show_completion)
        self._target.changed.connect(self._follow_target)
        self._target.completion_taken.connect(self._take_completion)
        self._target.word_taken.connect(self._take_word)
        self._target.completion_dismissed.connect(completion.dismiss)
        completion.changed.connect(self._show_completion)

    @property
    def text(self) -> str:
        """Of the selected segment."""
        segment = self._document.segment
        return (self._document.work.text_of(segment) if segment else None) or ""

    def put(self, text: str, cursor: int, completes: bool = False) -> None:
        """As the selected segment's translation."""
        self._editing.type_translation(text, cursor)
        self._sides.show()
        if self._sides.selected and self._target.cursor_index != self._sides.selected.start + cursor:
            self._sides.put_cursor(cursor)
        self._cursor = self._target.cursor_index
        if completes and text[:cursor].strip():
            self._completion.follow(text[:cursor])
        else:
            self._completion.dismiss()

    def move_tag(self, forward: bool) -> None:
        moved = with_tag_moved(self.text, self._sides.offset, forward) if self._target.has_tags else None
        if moved:
            self.put(*moved)

    def insert_tag(self) -> None:
        segment = self._document.segment
        missing = missing_tags(segment.source, self.text) if segment and self._target.has_tags else []
        if missing:
            offset = self._sides.offset
            self.put(self.text[:offset] + missing[0] + self.text[offset:], offset + len(missing[0]), completes=True)
        else:
            self.refused.emit("No tag is missing from this segment.")

    def _follow_source(self) -> None:
        source = self._sides.source
        if source.isReadOnly():
            self._editing.move_to(self._sides.source_start + source.cursor_index)
        else:
            self._editing.set_text(source.text, source.cursor_index)

    def _follow_target(self) -> None:
        sides = self._sides
        cursor = self._target.cursor_index
        if self._target.text != sides.text:
            self._take_change(find_change(sides.text, self._target.text, cursor))
        elif sides.places:
            if cursor != self._cursor:
                self._completion.dismiss()
                self._editing.history.end_run()
            self._cursor = cursor
            self._editing.select(sides.first + sides.at(cursor))

    def _take_change(self, change: Change) -> None:
        """What was typed goes into the first segment that the change touches. What lies between them stays."""
        sides = self._sides
        start, end = change[:2]
        new = self._target.text[start : change.new_end]
        if self._target.has_tags and not new:  # a tag goes whole or not at all
            start = (tag_around(sides.text, start) or (start, start))[0]
            end = (tag_around(sides.text, end) or (end, end))[1]
        elif self._target.has_tags and start == end and (tag := tag_around(sides.text, start)):
            start = end = tag[1]  # text was dropped onto it
        touched = self._touched(start, end)
        if not touched:
            self._refuse(start)
            return
        texts = [self._without(own, start, end) for own in touched]
        head, tail = texts[0]
        if len(touched) == 1:
            self._editing.select(sides.first + touched[0])
            self.put(head + new + tail, len(head + new), completes=True)
            return
        segments = [sides.segments[own] for own in touched]
        written = [head + new + tail, *map("".join, texts[1:])]
        work = self._document.work
        self._editing.select(sides.first + touched[0])
        self._editing.write(
            {each.id: Entry(work.written_for(each), text) for each, text in zip(segments, written, strict=True)}
        )
        sides.show()
        sides.put_cursor(len(head + new))

    def _touched(self, start: int, end: int) -> list[int]:
        places = self._sides.places
        if not places:
            return []
        first = self._sides.at(start)
        if places[first].start <= start and end <= places[first].end:
            return [first]
        near = range(first, max(first, self._sides.at(end)) + 1)
        return [own for own in near if places[own].start < end and start < places[own].end]

    def _without(self, own: int, start: int, end: int) -> tuple[str, str]:
        """What is left of a segment's text before and after the span."""
        place = self._sides.places[own]
        text = "" if place.is_pending else self._sides.text[place.start : place.end]
        return text[: max(0, start - place.start)], text[max(0, end - place.start) :]

    def _refuse(self, cursor: int) -> None:
        with self._target.quietly():
            self._target.replace_text(self._sides.text)
            self._target.move_cursor(cursor)
        self._follow_target()
        has_segments = bool(self._sides.places)
        self.refused.emit(
            "The layout follows the source. Type inside a sentence." if has_segments else "Type the source first."
        )

    def _suggestion(self) -> Suggestion:
        return self._completion.suggestion(self.text[self._sides.offset :])

    def _show_completion(self) -> None:
        if not self._sides.is_active or self._target.text != self._sides.text:
            return
        suggestion = self._suggestion()
        if suggestion.text or self._target.completion:
            self._target.show_completion(*suggestion)
            self._sides.restyle()

    def _take_completion(self) -> None:
        self._take(self._suggestion())

    def _take_word(self) -> None:
        suggestion = self._suggestion()
        word = _FIRST_WORD.match(suggestion.text)
        self._take(Suggestion(word[0]) if word and suggestion.text[word.end() :].strip() else suggestion)

    def _take(self, suggestion: Suggestion) -> None:
        offset = self._sides.offset
        head = self.text[:offset] + suggestion.text
        self.put(head + self.text[offset + suggestion.replaces :], len(head), completes=True)
