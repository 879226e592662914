"""The memory's entries that influenced each word of a translation."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from app.pages.translate.editor.marks import influenced_style, percent
from app.state.document import DocumentState
from app.state.memory import MemoryState
from app.state.model import ModelState
from app.widgets.marked_text import CellMark, MarkedRow, MarkedTable
from app.widgets.tables import Column
from engine.text.spans import Span, shifted

if TYPE_CHECKING:
    from engine.translation.results import Influence

_INFLUENCE_COLUMNS = (
    Column("Word", tip="A word of the translation that the memory made clearly likelier."),
    Column("Without", tip="Its probability from the model alone, after the same words."),
    Column("With", tip="Its probability with the memory's votes."),
    Column("Instead of", tip="The piece that the model alone prefers there, if that is another."),
    Column("Voted for by", tip="The stored sentences, the strongest first. Enter opens one in full.", stretches=True),
)
_VOTES_SHOWN = 3
_CHARACTERS_AROUND = 45  # else one long sentence would fill the table


class InfluenceTable(MarkedTable):
    def __init__(self, model: ModelState, document: DocumentState, memory: MemoryState) -> None:
        super().__init__("Influenced words", _INFLUENCE_COLUMNS)
        self._model = model
        self._document = document
        self._memory = memory

    def refresh(self) -> None:
        influence = self._document.influence
        changed_first = sorted(influence.found, key=lambda word: not word.instead)
        self.show_rows(
            [row for word in changed_first for row in influence_rows(word, influence.text)], self._why_empty()
        )

    def _why_empty(self) -> str:
        document = self._document
        if self._model.raw:
            return "The memory isn't used while Raw is on."
        if not self._memory.learning:
            return "Learning is off, so only exact matches are used."
        if document.busy or document.influence.finding.busy:
            return "Working…"
        if document.sentence and document.sentence.exact_match:
            return "This segment is in the memory, so no word had to be chosen."
        if document.sentence and document.rank is None:
            return "This translation is your own."
        if document.sentence and document.sentence.neighbours:
            return "The memory influenced no word of this translation."
        return "Correct a word and confirm it. Where the next sentences follow you, the reason shows here."


def influence_rows(word: "Influence", text: str) -> Iterator[MarkedRow]:
    odds = percent(word.without_memory), percent(word.with_memory)
    about = text[slice(*word.span)], *odds, _as_a_word(word.instead)
    for vote in word.votes[:_VOTES_SHOWN]:
        entry = vote.entry
        target, span = _excerpt(entry.target, vote.span)
        like_place = vote.span[0] * len(entry.source) // len(entry.target)
        source, _ = _excerpt(entry.source, (like_place, like_place))
        yield MarkedRow((*about, f"{target}\n{source}"), [CellMark(4, span, influenced_style)], entry)
        about = "", "", "", ""


def _as_a_word(piece: str) -> str:
    return f"…{piece}" if piece[:1].isalnum() else piece.replace("▁", "")


def _excerpt(text: str, span: Span) -> tuple[str, Span]:
    """The part of `text` around `span`, and the span's place in it."""
    room = 2 * _CHARACTERS_AROUND
    start = max(0, min(span[0] - _CHARACTERS_AROUND, len(text) - room))
    end = max(span[1], start + room)
    opening = "…" * (start > 0)
    shift = len(opening) - start
    return opening + text[start:end] + "…" * (end < len(text)), shifted(span, shift)
