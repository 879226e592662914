"""A segment's terms as the window shows them."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from PySide6.QtGui import QColor, QTextCharFormat

from app.state.checks import Checks
from app.state.document import DocumentState
from app.widgets.text_pane import inked
from app.widgets.theme import colours
from engine.documents.segments import Segment
from engine.glossary.entries import GlossaryEntry

if TYPE_CHECKING:
    from engine.glossary.demands import Mark

_MOST_EXPLAINED = 5


def terms_of(segment: Segment, document: DocumentState, checks: Checks) -> "list[Mark]":
    """The checks also read attention, and may know that a word only looks like a term's translation."""
    if not segment.is_prose:
        return []
    marks = document.glossary.marks(segment.source, document.work.text_of(segment) or "")
    missing = {check.source_span for check in checks.of(segment) if check.kind == "term" and not check.target_span}
    return [mark._replace(target_span=None) if mark.source_span in missing else mark for mark in marks]


def term_style(term: "Mark") -> QTextCharFormat:
    """A missing term leaves its underline to the check."""
    style = inked(colours().term)
    if not term.is_fault:
        style.setUnderlineStyle(QTextCharFormat.UnderlineStyle.SingleUnderline)
        style.setUnderlineColor(QColor(colours().term))
    return style


def term_tip(entries: Iterable[GlossaryEntry]) -> str:
    return "\n".join(f"Glossary: {entry}. {entry.note}".strip() for entry in list(entries)[:_MOST_EXPLAINED])
