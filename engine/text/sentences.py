"""Cutting a text into what a model can take, and joining the translations again."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise

from engine.text.languages import language_code
from engine.text.marks import inline_marks, leading_mark
from engine.text.quotations import enclosed_spans
from engine.text.scripts import SET_SOLID, encodable
from engine.text.sentence_ends import CLOSING_TAG, OPENING_TAG, PROTECTED, sentence_ends
from engine.text.spans import Span
from engine.text.tags import MARK
from engine.text.tokens import Tokens

# In characters. A model drops sentences from a longer passage, so that is cut even within a sentence.
_LONGEST_ASIDE = 100
# The same for a passage that opens or closes its sentence, where a cut does less harm.
_LONGEST_QUOTATION = 40

_WORD = re.compile(rf"[^\W\d_]|{PROTECTED}")
_LINE_BREAK = re.compile(r"(?i:<br ?/?>)|\\n")
_BREAK = "\v"  # its marker, which counts as white space
_CLAUSE_ENDS = tuple(",;:.!?，；：。、")


def split_sentences(prose: str, language: str, keep_whole: Sequence[Span] = ()) -> list[Span]:
    """The sentences of one stretch of prose, without list marks and the space around them.

    `keep_whole` are sorted spans that are never cut.
    """
    masked = _with_markers(encodable(prose), keep_whole)
    language = language_code(language)
    spans = []
    start = 0
    for mark_start, mark_end in [*_list_marks(masked), (len(prose), len(prose))]:
        item = masked[start:mark_start]
        for first, last in pairwise([0, *_cuts(item, language), len(item)]):
            if span := _trimmed(masked, start + first, start + last):
                spans.append(_without_speakers_dash(masked, span))
        start = mark_end
    return spans


def _without_speakers_dash(masked: str, sentence: Span) -> Span:
    """A mark after a `<br>` opens a line too, as in a subtitle."""
    start, end = sentence
    mark_end = masked.endswith(_BREAK, 0, start) and leading_mark(masked, start)
    return (mark_end and _trimmed(masked, mark_end, end)) or sentence


def sentence_spans(text: str, language: str = "", split: bool = True) -> Iterator[Span]:
    """Each sentence, with any list mark before it. None crosses a line end; without `split`, a line is one."""
    offset = 0
    for line in text.split("\n"):
        # Only the ends are used, so no character can fall between two sentences.
        ends = [end for _, end in split_sentences(line, language)[:-1]] if split else []
        for start, end in pairwise([0, *ends, len(line)]):
            if span := _trimmed(line, start, end):
                yield offset + span[0], offset + span[1]
        offset += len(line) + 1


def _with_markers(prose: str, keep_whole: Sequence[Span]) -> str:
    """`prose` at the same length, with markers in the protected spans, so that no sentence ends there."""
    parts = []
    position = 0
    for start, end in keep_whole:
        start = max(start, position)
        if start < end:
            parts += [prose[position:start], _marker_for(prose[start:end]) * (end - start)]
            position = end
    return "".join([*parts, prose[position:]])


def _marker_for(protected: str) -> str:
    if _LINE_BREAK.fullmatch(protected):
        return _BREAK
    if protected.startswith("</") or MARK.fullmatch(protected):
        return CLOSING_TAG
    return OPENING_TAG if protected.startswith("<") and protected.endswith(">") else PROTECTED


def _list_marks(prose: str) -> list[Span]:
    marks = inline_marks(prose)
    start = len(prose) - len(prose.lstrip())
    if (not marks or marks[0][0] > start) and (end := leading_mark(prose, start)) and prose[end:].strip():
        return [(start, end), *(mark for mark in marks if mark[0] >= end)]
    return marks


def _cuts(prose: str, language: str) -> list[int]:
    """The ends of sentences, but for those in a short aside or quotation within a longer sentence."""
    ends = list(sentence_ends(prose, language))
    if not ends:
        return []
    within_asides = set()
    for start, end in enclosed_spans(prose, _LONGEST_ASIDE):
        first = bisect_right(ends, start)
        last = bisect_left(ends, end)
        sentence_start = ends[first - 1] if first else 0
        sentence_end = ends[last] if last < len(ends) else len(prose)
        has_words_before = _WORD.search(prose, max(sentence_start, start - 20), start)
        has_words_after = _WORD.search(prose, end, min(sentence_end, end + 20))
        is_short = columns(prose[start:end]) <= _LONGEST_QUOTATION
        if (has_words_before and has_words_after) or (is_short and (has_words_before or has_words_after)):
            within_asides.update(ends[first:last])
    return [end for end in ends if end not in within_asides]


def chunk_spans(tokens: Tokens, limit: int) -> list[Span]:
    """Parts of an over-long sentence, of about `limit` tokens at most: cut after a clause, else a word."""
    text = tokens.text
    spans = [span for span in tokens.spans if span]
    cuts = [0]
    first = 0
    while len(spans) - first > limit:
        ends = range(first + limit, first + limit // 2, -1)
        at_words = [i for i in ends if spans[i][0] > spans[i - 1][1] or text[spans[i - 1][1] - 1] in "，；。、"]
        at_clauses = [i for i in at_words if text[spans[i - 1][1] - 1] in _CLAUSE_ENDS]
        first = (at_clauses or at_words or ends)[0]
        cuts.append(spans[first][0])
    parts = zip(cuts, [*cuts[1:], len(text)], strict=True)
    return [span for start, end in parts if (span := _trimmed(text, start, end))]


def columns(text: str) -> int:
    """The width of `text`, in which a Chinese or Japanese character counts twice."""
    return len(text) if text.isascii() else len(text) + len(SET_SOLID.findall(text))


def _trimmed(text: str, start: int, end: int) -> Span | None:
    part = text[start:end]
    return (end - len(part.lstrip()), start + len(part.rstrip())) if part.strip() else None
