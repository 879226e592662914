"""How a translation shows what the memory did to it."""

from collections.abc import Iterator

from PySide6.QtGui import QTextCharFormat

from app.state.document import DocumentState
from app.widgets.text_pane import filled
from app.widgets.theme import colours, tinted
from engine.documents.segments import Segment
from engine.text.spans import Span

FROM_MEMORY = "An exact match: this is the memory's translation, as it stands."


def memory_marks(document: DocumentState, segment: Segment, text: str) -> Iterator[tuple[Span, QTextCharFormat, str]]:
    whole = document.drafts.whole(segment)
    if whole and whole.is_from_memory and segment.id not in document.work.entries:
        yield (0, len(text)), filled(tinted(colours().series[3], 0.12)), FROM_MEMORY
    if segment == document.segment and text == document.sways.text:
        for sway in document.sways.found:
            if sway.instead:
                odds = f"from {percent(sway.without_memory)} to {percent(sway.with_memory)}"
                yield sway.span, voted(), f"The memory raised this word {odds}. The Memory tab shows why."


def voted() -> QTextCharFormat:
    return filled(tinted(colours().good, 0.3))


def percent(probability: float) -> str:
    return "<0.1%" if probability < 0.001 else format(probability, ".1%" if probability < 0.1 else ".0%")
