"""Finding words in a work, and replacing them in its translations."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from engine.documents.inline_tags import tag_around
from engine.documents.work import Entries, SegmentEntry, Work
from engine.text.spans import Edit, Rewrite, Span


class Hit(NamedTuple):
    """Hits sort in reading order."""

    segment: int  # its index
    in_translation: bool
    span: Span


class TextSearch:
    def __init__(self, work: Work, words: str, match_case: bool) -> None:
        self._work = work
        self._pattern = re.compile(re.escape(words) if words else "(?!)", 0 if match_case else re.IGNORECASE)

    def matches(self) -> Iterator[Hit]:
        for index, segment in enumerate(self._work.segments):
            yield from (Hit(index, False, span) for span in self._spans(segment.source))
            yield from (Hit(index, True, span) for span in self._spans(self._work.text_of(segment) or ""))

    def replacing(self, matches: list[Hit], new: str) -> Entries:
        """The source is never changed."""
        spans: dict[int, list[Span]] = {}
        for match in matches:
            if match.in_translation:
                spans.setdefault(match.segment, []).append(match.span)
        entries = {}
        for index, own in spans.items():
            segment = self._work.segments[index]
            text = Rewrite(self._work.text_or_source(segment), [Edit(*span, new) for span in own]).text
            entries[segment.id] = SegmentEntry(self._work.written_for(segment), text)
        return entries

    def _spans(self, text: str) -> Iterator[Span]:
        for found in self._pattern.finditer(text):
            if not (self._work.is_document and any(tag_around(text, edge) for edge in found.span())):
                yield found.span()
