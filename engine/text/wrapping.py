"""Finding the line breaks that only wrap a paragraph, and joining its lines again."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, zip_longest

from engine.text.function_words import LINKING_WORDS, OPENING_WORDS
from engine.text.layout import Margin, flag_code, is_rule, is_table_row, joint, read_margin
from engine.text.sentences import columns

# Text is wrapped at between these many columns. Narrower text is joined only where a sentence clearly goes on.
_NARROWEST = 36
_WIDEST = 132
# People who wrap by hand break a line earlier than they must.
_FULL_SHARE = 0.85
_MOST_LINES_A_SENTENCE = 8
_MOST_BUFFERED_LINES = 200

_CONTINUING_WORDS = LINKING_WORDS | {"off", "up", "out", "down", "over", "about", "before", "after", "because"}
# Thai and Lao end a sentence with no mark, so a wrapped line can't be told from a whole one.
_WITHOUT_STOPS = re.compile("[\u0e00-\u0eff]")
_NO_FIRST_MARK = re.compile(r"[–—]|\(?(?![1aAiI][.)])\w")
_SENTENCE_END = re.compile(r"[.!?…:。！？：।؟۔։።][\s\"'”’“»«)\]」』）*_]*$")
_FIRST_WORD = re.compile(r"[\"'“‘„«(\[*_`¿¡]{0,4}(\w{0,40})")
_AMOUNT = re.compile(r"[$€£]?\d[\d.,]*+%? [a-z]")
_COLUMN_GAP = re.compile(r"\t|[^\s.!?:] {3}|\.{5}")
_FIELD = re.compile(r"[^\W\d][\w-]{0,20}(?: [\w-]{1,20}){0,2} ?: ")
_ADDRESS = re.compile(r"<?(?:https?://|www\.|[\w.+-]{1,64}@)\S*+")
_CODE = re.compile(
    r"""
      (?:\$|\.\.\.?|//|/\*|\#include|\#define)\s | \#! | \[[^\]]{1,80}\]:\s
    | </?(?:div|p|table|t[rdh]|[uo]l|li|h\d|pre)\b
    | [\w.\[\]]{1,60}\s*+(?:[-+*:]|::)?=\s | [\w.]{1,60}\([^)]{0,200}+\)+[;:]?$
    | (?=.{0,200}+$)(?:.*[{]$ | (?>.*?\w\().*\);$) | [})\]][;,]?$
    | (?:def|class)\s\w+[(:] | import\s[\w.]+$ | from\s[\w.]+\simport\s
    | (?:if|elif|else|for|while|try|except|with)\b(?:.{0,100}[(=_\[].{0,100})?:$
    """,
    re.VERBOSE,
)
_GREETING = re.compile(
    r"(?i)(?:to whom|dear|hi|hello|hey|good (?:morning|afternoon|evening)|sehr geehrter?|lieber?|hallo"
    r"|guten (?:tag|morgen)|ch[eè]re?s?|bonjour|madame|monsieur|hola|estimad[oa])\b.{0,50},"
    r"|(?:\w{1,12} ){0,3}(?:regards|sincerely|faithfully|truly|wishes|thanks|thank you|cheers|best|love|yours"
    r"|grüßen?|gruß|cordialement|saludos),"
)


@dataclass(frozen=True)
class _Line:
    typed: str
    # Where the text starts, after indentation and marks.
    start: int
    text: str
    quote_depth: int
    # In columns, of which a Chinese character takes two.
    indent: int
    width: int
    is_item: bool
    # A heading, a table row, a rule, code or a blank line.
    stands_alone: bool
    ends_sentence: bool
    first_word: str

    @property
    def starts_small(self) -> bool:
        return self.first_word[:2].islower() and self.first_word[0].isalpha()  # "iPhone" can open a sentence

    @property
    def ends_open(self) -> bool:
        """Whether the line stops where no heading and no sentence could."""
        last_word = self.text[-20:].rpartition(" ")[2]
        if len(last_word) > 1 and self.text.isupper():
            last_word = last_word.lower()
        return last_word in LINKING_WORDS or last_word.endswith((",", "，", "、"))

    @property
    def is_set_solid(self) -> bool:
        return columns(self.text[0]) == 2

    @property
    def has_stop(self) -> bool:
        return self.ends_sentence or self.text.endswith(";") or any(stop in self.text for stop in (". ", "; ", "。"))

    @property
    def opens_sentence(self) -> bool:
        return self.first_word != "I" and self.first_word.lower() in OPENING_WORDS

    @property
    def reads_as_prose(self) -> bool:
        """A title, a name and an address have capitals on most of their words."""
        words = self.text.split()
        return 3 * sum(word[0].isalpha() and not word[0].isupper() for word in words) >= len(words)


def join_wrapped(text: str) -> str:
    """`text` at the same length, with spaces for each break that wraps a paragraph and for the margin after it."""
    parts: list[str] = []
    for line, goes_on in _flag_wrapped(text.split("\n")):
        parts.append(" " * (1 + line.start) + line.typed[line.start :] if goes_on else "\n" + line.typed)
    return "".join(parts)[1:]


def unwrap_lines(lines: Iterable[str]) -> Iterator[str]:
    """One line for each paragraph or list item. Every other line stays as it is."""
    parts: list[str] = []
    for line, goes_on in _flag_wrapped(lines):
        if goes_on:
            parts[-1] = parts[-1].rstrip()
            parts += [joint(parts[-1], line.text), line.typed[line.start :]]
            continue
        if parts:
            yield "".join(parts)
        parts = [line.typed]
        if line.stands_alone:
            yield parts.pop()
    if parts:
        yield "".join(parts)


def _flag_wrapped(lines: Iterable[str]) -> Iterator[tuple[_Line, bool]]:
    """Each line, with whether it goes on from the one before."""
    known_width = 0
    for block, is_continued, ending in _blocks(lines):
        if block:
            judged = _Block(block, known_width)
            known_width = judged.width if judged.is_wrapped else known_width
            if not is_continued:
                yield block[0], False
            yield from zip(block[1:], judged.joins(), strict=True)
        yield from ((line, False) for line in ending)


def _blocks(lines: Iterable[str]) -> Iterator[tuple[list[_Line], bool, list[_Line]]]:
    """Runs of lines that could be joined, whether the first was in the last run too, and the lines that end the run."""
    block: list[_Line] = []
    is_continued = False
    for typed, is_code in flag_code(lines):
        margin = read_margin(typed)
        if block and _only_looks_like_item(typed, margin, block):
            margin = replace(margin, end=margin.item_mark or 0, item_mark=None)
        line = _read_line(typed, margin, is_code)
        if line.stands_alone:
            is_underlined = len(block) > is_continued and _underlines(line, block[-1])
            ending = [block.pop(), line] if is_underlined else [line]
            yield block, is_continued, ending
            block = []
            is_continued = False
            continue
        if len(block) == _MOST_BUFFERED_LINES:
            yield block, is_continued, []
            block = block[-1:]
            is_continued = True
        block.append(line)
    yield block, is_continued, []


def _only_looks_like_item(typed: str, margin: Margin, block: list[_Line]) -> bool:
    """Wrapping can put a dash or a number of a sentence at the start of a line."""
    if margin.item_mark is None or not _NO_FIRST_MARK.match(typed, margin.item_mark):
        return False
    last = block[-1]
    is_prose = last.width >= _NARROWEST and (last.starts_small or last.ends_open or last.has_stop)
    return is_prose and not last.ends_sentence and not any(line.is_item for line in block)


def _underlines(rule: _Line, line: _Line) -> bool:
    return bool(rule.text) and is_rule(rule.text) and not line.starts_small and not line.ends_sentence


def _read_line(typed: str, margin: Margin, is_code: bool) -> _Line:
    text = typed[margin.end :].rstrip()
    indent = len(typed[: margin.end].expandtabs())
    is_table = is_table_row(text) or bool(_COLUMN_GAP.search(text))
    is_code = is_code or bool(_CODE.match(text)) or typed.lstrip().startswith(">>> ")
    first_word = _FIRST_WORD.match(text)
    return _Line(
        typed=typed,
        start=margin.end,
        text=text,
        quote_depth=margin.quote_depth,
        indent=indent,
        width=indent + columns(text),
        is_item=margin.item_mark is not None,
        stands_alone=is_code or is_table or margin.is_heading or is_rule(text),
        ends_sentence=bool(_SENTENCE_END.search(text[-8:])),
        first_word=first_word[1] if first_word else "",
    )


class _Block:
    """Neighbouring lines of prose. Each break is judged by the words around it, and by the shape of all the lines."""

    def __init__(self, lines: list[_Line], known_width: int) -> None:
        self._lines = lines
        # A long address can't be wrapped, so it says nothing of the width.
        self.width = max((line.width for line in lines if not _ADDRESS.fullmatch(line.text)), default=0)
        self._fits_earlier_paragraphs = _FULL_SHARE * known_width <= self.width <= known_width + 4
        pairs = [(line, after) for line, after in pairwise(lines) if not after.is_item]
        wraps = sum(self._is_clear_wrap(line, after) for line, after in pairs)
        self.is_wrapped = wraps > 0 and 4 * wraps >= len(pairs) and any(line.has_stop for line in lines)

    def joins(self) -> Iterator[bool]:
        """For each line but the first, whether it goes on from the one before."""
        first = self._lines[0]
        for i, (line, after) in enumerate(pairwise(self._lines), 1):
            goes_on = _may_join(line, after, first) and self._reads_on(line, after, first, self._will_end(i))
            if not goes_on:
                first = after
            yield goes_on

    def _will_end(self, index: int) -> bool:
        """Whether a sentence ends in this line or soon after it. None does in a list of terms."""
        later = self._lines[index : index + _MOST_LINES_A_SENTENCE]
        for line, after in zip_longest(later, later[1:]):
            if line.has_stop:
                return True
            if not after or after.is_item or not (after.starts_small or line.ends_open or self._is_full(line, after)):
                break
        return False

    def _is_full(self, line: _Line, after: _Line) -> bool:
        """Whether the next word would hardly have fitted on the line."""
        word = 2 if after.is_set_solid else len(after.text[:_WIDEST].partition(" ")[0])
        return _NARROWEST <= self.width <= _WIDEST and line.width + 1 + word > _FULL_SHARE * self.width

    def _is_clear_wrap(self, line: _Line, after: _Line) -> bool:
        is_in_sentence = after.starts_small or after.is_set_solid or line.ends_open
        return is_in_sentence and not line.ends_sentence and self._is_full(line, after)

    def _reads_on(self, line: _Line, after: _Line, first: _Line, will_end: bool) -> bool:
        """`first` is the line that opened the paragraph or item."""
        is_full = self._is_full(line, after)
        is_hanging = first.is_item and after.indent == first.indent
        if line.ends_sentence:
            if line.text.endswith(":") and not after.starts_small and not self.is_wrapped:
                return False
            return is_hanging or (is_full and (self.is_wrapped or self._fits_earlier_paragraphs))
        if is_hanging:
            return True
        if after.indent > line.indent and not first.is_item and not self._is_clear_wrap(line, after):
            return False  # a term, and its definition below
        if _FIELD.match(line.text) and _FIELD.match(after.text):
            return line.ends_open
        if is_full and self.is_wrapped:
            return True
        if _ADDRESS.fullmatch(after.text):
            return line.ends_open
        if after.starts_small:
            if first.starts_small and not first.is_item and not line.ends_open:
                return is_full and will_end
            is_linked = line.ends_open or after.first_word in _CONTINUING_WORDS
            return will_end or is_full or (is_linked and (first.is_item or not first.starts_small))
        return will_end and _reads_on_before_capital(line, after, is_full)


def _reads_on_before_capital(line: _Line, after: _Line, is_full: bool) -> bool:
    """Whether `after` opens with a name, a noun or a number of the same sentence."""
    if is_full and (line.ends_open or (line.text.isupper() and after.text.isupper())):
        return True
    if not line.reads_as_prose:
        return False
    if is_full:
        return not after.opens_sentence
    is_label = len(line.text.split()) < 3 and not line.is_set_solid  # "Sign in"
    return not is_label and (line.ends_open or bool(_AMOUNT.match(after.text)))


def _may_join(line: _Line, after: _Line, first: _Line) -> bool:
    if after.is_item or _GREETING.fullmatch(line.text) or _GREETING.fullmatch(after.text):
        return False
    if _WITHOUT_STOPS.match(line.text[-1]):
        return False
    if line.typed.rstrip("\r").endswith(("  ", "\\")) and not after.starts_small:
        return False  # Markdown's way to keep a break
    if after.quote_depth != first.quote_depth:
        return after.quote_depth == 0 and after.starts_small and not line.ends_sentence
    # Only a paragraph's first line is indented differently from the next.
    return line is first or after.indent == line.indent or (after.starts_small and not line.ends_sentence)
