"""Finding the translation in a chat model's answer: without its preamble, quote marks or notes.

A mark counts as the model's own only where the source has none to account for it.
"""

import re

from engine.text.check import Check
from engine.text.identifying import other_language
from engine.text.languages import english_name
from engine.text.spans import Span, clipped, shifted
from engine.text.tokens import Tokens

_TRANSLATION = (
    r"translat|übersetz|tradu[ciçzt]|vertal|tłumacz|překlad|перев[оe]д|переклад|翻[译譯訳]|[译譯]文|번역|แปล|ترجم"
)
_TALKS_OF_TRANSLATING = re.compile(_TRANSLATION, re.IGNORECASE)
_COURTESY = re.compile(r"(?:sure|certainly|of course|ok(?:ay)?|absolutely|here(?:'s| is| you go))\b", re.IGNORECASE)
_LINE = re.compile(r"\S(?:[^\n]*\S)?")
_LABEL = re.compile(r"(?P<label>[^:：]{1,160}?)[*_ ]*[:：][*_]*\s*(?=\S)")
_ANNOUNCES = re.compile(r"[:：][*_]*$")
_NOTE = re.compile(
    r"(?<=[.!?。！？\"”“»」*])\s*(?:[(（\[][^()（）]*[)）\]]\.?$|[(（*]*(?:note|explanation|hinweis|anmerkung|remarque|nota|注)\s?[:：])",
    re.IGNORECASE,
)
_LAST_QUOTATION = re.compile(r"[\"“„«「]\s?(?P<quoted>[^\"“”„«»「」]+?)\s?[\"”“»」]\.?$")
_WRAPPERS = (
    ("**", "**"),
    ("`", "`"),
    ("*", "*"),
    ('"', '"'),
    ("'", "'"),
    ("“", "”"),
    ("„", "“"),
    ("«", "»"),
    ("「", "」"),
)
_QUOTE_MARKS = '"“”„«»「」'


def without_chatter(answer: Tokens, lines: str, source: str, language: str, is_begun: bool) -> Tokens:
    """`lines` is the answer's text with its line breaks, and `language` the target's English name.

    One that `is_begun` by a person has no preamble. The tokens that are left out get no span.
    """
    start, end = _translation_in(lines, source, language, is_begun)
    if end - start == len(answer.text):
        return answer
    spans = tuple(
        clipped(shifted(span, -start), end - start) if span and span[0] < end and start < span[1] else None
        for span in answer.spans
    )
    return Tokens(answer.text[start:end], answer.ids, answer.pieces, spans, model_text=answer.text)


def language_checks(answer: str, language: str) -> list[Check]:
    """A chat model may reply to a sentence, in that sentence's language, and not translate it."""
    if found := other_language(answer, language):
        message = f"This seems to be in {english_name(found)}. The model may have replied, and not translated."
        return [Check("untranslated", message, None, (0, len(answer)))]
    return []


def _translation_in(answer: str, source: str, language: str, is_begun: bool) -> Span:
    lines = [line for line in _LINE.finditer(answer) if not line[0].startswith("```") or line[0][3:].count("`")]
    if not lines:
        return 0, len(answer)
    while not is_begun and len(lines) > 1 and _is_preamble(lines[0][0], lines[1][0], source, language):
        del lines[0]
    start, end = lines[0].span()
    if (note := _NOTE.search(answer, start, end)) and _marks(answer[start:end], "(（[:：") > _marks(source, "(（[:："):
        end = note.start()
    again = re.compile(rf"(?<=[.!?:。！？\"”“»」])\s+{re.escape(language)}[:：]").search(answer, start, end)
    if again and language not in source and not _is_label(answer[start : again.start()], source, language):
        end = again.start()  # it repeats the prompt's last label, and starts over
    if is_begun:
        return 0, end
    label = _LABEL.match(answer, start, end)
    if (
        label
        and _marks(answer[start:end], ":：") > _marks(source, ":：")
        and _is_label(label["label"], source, language)
    ):
        start = label.end()
    elif (quotation := _LAST_QUOTATION.search(answer, start, end)) and not _marks(source, _QUOTE_MARKS):
        # The translation of "…" is "…".
        before = answer[start : quotation.start()]
        if (_TALKS_OF_TRANSLATING.search(before) and not _TALKS_OF_TRANSLATING.search(source)) or source in before:
            start, end = quotation.span("quoted")
    return _unwrapped(answer, start, end, source)


def _is_preamble(line: str, following: str, source: str, language: str) -> bool:
    if _ANNOUNCES.search(line):
        return not _ANNOUNCES.search(source) or _is_label(line, source, language)
    if _COURTESY.match(line) and not line.endswith("?"):  # or else it may be the translation
        return language != "English" or bool(_ANNOUNCES.search(following) and _is_label(following, source, language))
    return source in line and (line == source or bool(_LABEL.match(line)))  # it repeats what it was asked


def _is_label(text: str, source: str, language: str) -> bool:
    """Whether it speaks of the job, though the source doesn't."""
    if _TALKS_OF_TRANSLATING.search(text):
        return not _TALKS_OF_TRANSLATING.search(source) or bool(_COURTESY.match(text))
    is_courtesy = language != "English" and bool(_COURTESY.match(text))
    return is_courtesy or text.strip("*_ :").removeprefix("In ") == language


def _unwrapped(answer: str, start: int, end: int, source: str) -> Span:
    """Without the marks around all of it."""
    for opener, closer in _WRAPPERS if source[:1] not in f"{_QUOTE_MARKS}'‘*`" else ():
        text = answer[start:end]
        text = text.removesuffix(".") if text.endswith(f"{closer}.") else text
        inner = text[len(opener) : -len(closer)]
        is_one_pair = closer not in inner or _marks(source, _QUOTE_MARKS) >= inner.count(closer) > 0
        if text.startswith(opener) and text.endswith(closer) and inner.strip() and is_one_pair:
            start += len(opener) + len(inner) - len(inner.lstrip())
            end = start + len(inner.strip())
    return start, end


def _marks(text: str, marks: str) -> int:
    return sum(map(text.count, marks))
