"""The last resort, for a candidate that still lacks a term: it takes the place of the words that translate it."""

from engine.glossary.wording import elision_in, is_first_word, wording
from engine.text.check import Check, quoted
from engine.text.spans import Edit
from engine.translation.nbest import NBestList, RestoredHypothesis
from engine.translation.terms.ties import FAINT


def insert_terms(nbest: NBestList, language: str) -> None:
    for restored in nbest.hypotheses:
        _insert(restored, nbest, language)


def _insert(restored: RestoredHypothesis, nbest: NBestList, language: str) -> None:
    draft = restored.draft
    marks = restored.review.marks
    draft.terms = {mark.source_span: mark.target_span for mark in marks if mark.source_span and mark.target_span}
    edits = []
    for fault in restored.review.faults:
        if fault.term and fault.share >= FAINT:
            start = fault.words[0].span[0]
            end = fault.words[-1].span[1]
            start += len(elision_in(draft.text[start:end], language))
            term = wording(fault.term, nbest.source.text, is_first_word(draft.text, start))
            is_shouted = nbest.source.in_capitals and fault.term.entries[0].kind != "keep"
            edits.append(Edit(start, end, term.upper() if is_shouted else term))
            draft.terms[fault.term.span] = start, end
            message = f"{quoted(term)} was put in the place of {quoted(draft.text[start:end])}. Check the grammar."
            draft.notes.append(Check("term", message, fault.term.span, (start, end)))
    draft.edit(edits)
