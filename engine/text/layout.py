"""A text's layout: indentation, marks, tabs, tables and fenced code. It is told from the prose, and put back."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from engine.text.marks import inline_marks, leading_mark
from engine.text.scripts import SET_SOLID
from engine.text.spans import Span

_SPACES = re.compile(r"\s*+")
_QUOTE_MARKS = re.compile(r"(?:\s*+>(?![=\d]))*+\s*+")
_HEADING_MARK = re.compile(r"#{1,6}(?=\s|$)")
_RULE = re.compile(r"[-=_*~#+|:─━═—–\s]*+")
_TAB = re.compile(r"\t")
_CODE_OR_CELL_BORDER = re.compile(r"\\.|`[^`]{1,200}+`|(?P<border>[\t|])")
_FENCE = re.compile(r"(?:[\s>]|[-*+] |\d{1,3}[.)] )*+(?P<fence>`{3,}+|~{3,}+)(?P<info>.*)", re.DOTALL)
_MOST_NESTED_MARKS = 8
_BLANK_LINE = re.compile(r"(?<=\n)[^\S\n]+(?=\n)")
_SPACE_AT_A_LINE_END = re.compile(r"(?<! ) (?=\n)")  # two are a line break in Markdown


@dataclass(frozen=True)
class Margin:
    """What stands before a line's prose."""

    end: int
    quote_depth: int
    is_heading: bool
    # Where the last list mark starts.
    item_mark: int | None


def read_margin(line: str) -> Margin:
    position = _skip(_QUOTE_MARKS, line, 0)
    quote_depth = line.count(">", 0, position)
    is_heading = False
    item_mark = None
    for _ in range(_MOST_NESTED_MARKS):
        if not is_heading and (heading := _HEADING_MARK.match(line, position)):
            is_heading = True
            position = _skip(_SPACES, line, heading.end())
        elif end := leading_mark(line, position):
            item_mark = position
            position = _skip(_QUOTE_MARKS, line, end)
        else:
            break
    return Margin(position, quote_depth, is_heading, item_mark)


def is_rule(text: str) -> bool:
    """Whether `text` only draws a line. A blank one does too."""
    return bool(_RULE.fullmatch(text))


def is_table_row(text: str) -> bool:
    """`text` is without its margin. One bar in a sentence makes no table, unless it has space on both sides."""
    return text.startswith("|") or " | " in text


def prose_spans(line: str) -> list[Span]:
    """The stretches of one line that are to be translated, without the space around them.

    A list that is run into one line keeps its first mark, by which `split_sentences` knows the others.
    """
    margin = read_margin(line)
    end = _heading_end(line, margin.end) if margin.is_heading else len(line)
    spans = []
    for cell_start, cell_end in _cells(line, margin.end, end):
        cell = line[cell_start:cell_end]
        start = cell_end - len(cell.lstrip())
        stop = cell_start + len(cell.rstrip())
        if is_rule(cell):
            continue
        if start == margin.end and margin.item_mark is not None and _opens_inline_list(line[margin.item_mark : stop]):
            start = margin.item_mark
        spans.append((start, stop))
    return spans


def _opens_inline_list(item: str) -> bool:
    marks = inline_marks(item)
    return len(marks) > 1 and marks[0][0] == 0 and "\t" not in item


def _heading_end(line: str, start: int) -> int:
    """Before the closing marks of "## Title ##". The one of "C#" is none."""
    bare = line.rstrip().rstrip("#")
    return max(start, len(bare)) if bare[-1:].isspace() else len(line)


def _cells(line: str, start: int, end: int) -> Iterator[Span]:
    if is_table_row(line[start:end]):
        borders = (found for found in _CODE_OR_CELL_BORDER.finditer(line, start, end) if found["border"])
    else:
        borders = (found for found in _TAB.finditer(line, start, end))
    for border in borders:
        yield start, border.start()
        start = border.end()
    yield start, end


def _skip(pattern: re.Pattern[str], line: str, position: int) -> int:
    found = pattern.match(line, position)
    return found.end() if found else position


def flag_code(lines: Iterable[str]) -> Iterator[tuple[str, bool]]:
    """Each line, with whether it is part of a fenced code block, fences included. An open block runs to the end."""
    fence = ""
    for line in lines:
        found = _FENCE.match(line)
        is_code = bool(fence)
        if found and fence:
            if found["fence"].startswith(fence) and not found["info"].strip():
                fence = ""
        elif found and _opens_code(found["fence"], found["info"]):
            fence = found["fence"]
            is_code = True
        yield line, is_code


def _opens_code(fence: str, info: str) -> bool:
    # "```x```" is code within a line, and a long row of tildes underlines a heading.
    return fence[0] not in info and (fence[0] == "`" or len(fence) <= 4 or bool(info.strip()))


def joint(before: str, after: str) -> str:
    """What stands between two translated sentences of one line."""
    return "" if not before or not after or (SET_SOLID.match(before[-1]) and SET_SOLID.match(after)) else " "


def lay_out(
    source: str, frame: str | None, sentences: Iterable[tuple[int, int, str]], tidies: bool = True
) -> tuple[str, list[int]]:
    """The whole translation, and where each sentence starts in it. Each is given as (start, end, its translation).

    `frame` is the source at the same length, with wrapped lines joined. What lies between its sentences is copied.
    Without it, only the source's line breaks are. `tidies` drops the space on blank lines and at a line's end.
    """
    parts = []
    starts = []
    length = 0
    read = 0
    before = ""
    for start, end, text in sentences:
        copied = _between(source, frame, read, start, tidies)
        gap = copied or joint(before, text)
        if text or copied:  # an empty translation mustn't glue its neighbours together
            before = text
        starts.append(length + len(gap))
        parts += [gap, text]
        length = starts[-1] + len(text)
        read = end
    return "".join(parts) + _between(source, frame, read, len(source), tidies), starts


def _between(source: str, frame: str | None, start: int, end: int, tidies: bool) -> str:
    """Empty for the plain space between two sentences of a line, which depends on the target's script."""
    if frame is None:
        return "\n" * source.count("\n", start, end)
    gap = frame[start:end]
    is_first = start == 0
    is_last = end == len(frame)
    if not (is_first or is_last or gap.strip(" \u00a0\u3000")):
        return ""
    if gap == "\n" or not tidies:
        return gap
    framed = "\n" * is_first + gap + "\n" * is_last
    tidied = _SPACE_AT_A_LINE_END.sub("", _BLANK_LINE.sub("", framed))
    return tidied[is_first : len(tidied) - is_last]
