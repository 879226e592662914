"""The tints, underlines and chips of a segment, and what they say when pointed at."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from PySide6.QtGui import QColor, QTextCharFormat

from app.state.checks import Checks
from app.state.document import DocumentState
from app.widgets.text_pane import Mark, background_format, dotted, inked, underlined
from app.widgets.theme import colours, tinted
from engine.documents.segments import Segment
from engine.glossary.entries import GlossaryEntry
from engine.text.spans import Span, overlap, shifted
from engine.text.tags import TAG

if TYPE_CHECKING:
    from engine.glossary.constraints import TermMark
    from engine.translation.results import Sentence

UNSURE = 0.4  # a word less likely than this is tinted
CHANGED_SOURCE = "Its source has changed since you wrote this. Confirm it once it fits."
_AMBER = "#ffb400"
FROM_MEMORY = "An exact match: this is the memory's translation, as it stands."
_MOST_EXPLAINED = 5


class Marks:
    """Spans are within the segment's source, or within its translation."""

    def __init__(self, document: DocumentState, checks: Checks) -> None:
        self._document = document
        self._checks = checks

    def of_source(self, segment: Segment) -> Iterator[Mark]:
        tags = list(self._chips(segment, segment.source))
        yield from tags
        whole = self._document.drafts.whole(segment)
        for sentence in whole.sentences if whole else ():
            for span, tip in _read_otherwise(sentence):
                span = shifted(span, sentence.start)
                if not any(overlap(tag.span, span) for tag in tags):
                    yield Mark(span, dotted(colours().muted), tip)
        for term in terms_of(segment, self._document, self._checks):
            if term.source_span:
                yield Mark(term.source_span, term_style(term), term_tip(term.entries))
        for check in self._checks.of(segment):
            if check.source_span:
                yield Mark(check.source_span, _check_style(check.kind), check.message)

    def of_translation(self, segment: Segment) -> Iterator[Mark]:
        work = self._document.work
        text = work.text_of(segment) or ""
        if work.has_changed_source(segment):
            yield Mark((0, len(text)), background_format(colours().warning_fill), CHANGED_SOURCE)
        elif not self._document.drafts.is_current(segment):
            yield Mark((0, len(text) or 1), inked(colours().faint), "The model has yet to translate this.")
        terms = [each for each in terms_of(segment, self._document, self._checks) if not each.is_fault]
        spans = [each.target_span for each in terms if each.target_span]
        for mark in self._unsure_words(segment, text):  # a term is the person's choice, however unlikely
            if not any(start < mark.span[1] and mark.span[0] < end for start, end in spans):
                yield mark
        if self._document.drafts.is_match(segment):
            yield Mark((0, len(text)), background_format(tinted(colours().series[3], 0.12)), FROM_MEMORY)
        yield from self._influenced_words(segment, text)
        yield from self._chips(segment, text)
        for span, term in zip(spans, terms, strict=True):
            yield Mark(span, term_style(term), term_tip(term.entries))
        for check in self._checks.of(segment):
            if check.target_span:
                yield Mark(check.target_span, _check_style(check.kind), check.message)

    def _candidates(self, segment: Segment, text: str) -> "Iterator[tuple[Sentence, int, int]]":
        """If `text` is the model's: its sentences, each with the rank of its candidate and its start."""
        document = self._document
        is_selected = segment == document.segment
        whole = document.translation if is_selected else document.drafts.whole(segment)
        if whole is None or document.work.state_of(segment) == "confirmed":
            return
        ranks = {0: document.rank} if is_selected and len(whole.sentences) == 1 and document.rank is not None else {}
        decoded, starts = whole.layout(ranks)
        for index, sentence in enumerate(whole.sentences if decoded == text else ()):
            yield sentence, ranks.get(index, sentence.chosen), starts[index]

    def _unsure_words(self, segment: Segment, text: str) -> Iterator[Mark]:
        for sentence, rank, start in self._candidates(segment, text):
            for span, probability in sentence.candidates[rank].word_probabilities:
                if probability < UNSURE:
                    yield Mark(shifted(span, start), background_format(tinted(_AMBER, 0.5 - 0.6 * probability)))

    def _influenced_words(self, segment: Segment, text: str) -> Iterator[Mark]:
        for sentence, rank, start in self._candidates(segment, text):
            for word in self._document.influence.of(sentence, rank):
                if word.instead:
                    odds = f"from {percent(word.without_memory)} to {percent(word.with_memory)}"
                    yield Mark(shifted(word.span, start), influenced_style(), f"The memory raised this word {odds}.")

    def _chips(self, segment: Segment, text: str) -> Iterator[Mark]:
        for tag in TAG.finditer(text) if self._document.work.is_document else ():
            style = inked(colours().accent)
            style.setBackground(tinted(colours().accent, 0.16))
            meaning = self._document.work.info_of(segment).tags.get(tag["number"], "The document's own markup")
            yield Mark(tag.span(), style, f"{meaning}\nAlt+Left and Alt+Right move it.")


def _check_style(kind: str) -> QTextCharFormat:
    """A doubtful spelling is less grave, and differs in its shape as well as its colour."""
    if kind != "spelling":
        return underlined(colours().error)
    style = underlined(colours().accent)
    style.setUnderlineStyle(QTextCharFormat.UnderlineStyle.DashUnderline)
    return style


def _read_otherwise(sentence: "Sentence") -> Iterator[tuple[Span, str]]:
    """The parts of a sentence that the model doesn't read as they were typed."""
    for span in sentence.source.unreadable:
        yield span, "The model can't read this."
    for placeholder in sentence.prepared.placeholders if sentence.prepared and not sentence.pivot else ():
        yield placeholder.span, f"This is kept as it is. The model reads “{placeholder.word}” in its place."


def influenced_style() -> QTextCharFormat:
    return background_format(tinted(colours().good, 0.3))


def percent(probability: float) -> str:
    return "<0.1%" if probability < 0.001 else format(probability, ".1%" if probability < 0.1 else ".0%")


def terms_of(segment: Segment, document: DocumentState, checks: Checks) -> "list[TermMark]":
    """The checks also read attention, and may know that a word only looks like a term's translation."""
    if not segment.is_prose:
        return []
    marks = document.glossary.marks(segment.source, document.work.text_of(segment) or "")
    missing = {check.source_span for check in checks.of(segment) if check.kind == "term" and not check.target_span}
    return [mark._replace(target_span=None) if mark.source_span in missing else mark for mark in marks]


def term_style(term: "TermMark") -> QTextCharFormat:
    """A missing term leaves its underline to the check."""
    style = inked(colours().term)
    if not term.is_fault:
        style.setUnderlineStyle(QTextCharFormat.UnderlineStyle.SingleUnderline)
        style.setUnderlineColor(QColor(colours().term))
    return style


def term_tip(entries: Iterable[GlossaryEntry]) -> str:
    return "\n".join(f"Glossary: {entry}. {entry.note}".strip() for entry in list(entries)[:_MOST_EXPLAINED])
