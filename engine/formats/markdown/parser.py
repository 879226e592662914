"""markdown-it, set up to tell where things are. By itself it only knows the lines of blocks."""

import re
from bisect import bisect_right
from collections.abc import Callable
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.parser_inline import RuleFuncInlineType
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin

from engine.formats.templates import CONTAINER, MASK, STATEMENT
from engine.text.spans import Span

MAX_DEPTH = 50  # quotes and lists within each other, where a list counts twice
# The tokens of these are as long as their content or their markup.
_MEASURABLE_RULES = {"text", "emphasis", "strikethrough"}
_DIRECTIVE = re.compile(
    r"""(?P<indents>(?:!!!|\?\?\?\+?) ?\w|===[!+]* +")|(?P<fence>:::|///)|(?P<definition>[:~] {1,3}(?=\S))"""
    r"|\[![\w-]+\](?![(\[])|\*\[[^\]]+\]:|\[TOC\]\s*$|-+8<-+|(?P<sign>[@%;&^+])(?P=sign){2}|@@|%%"
    rf"|(?:(?=[{STATEMENT}{CONTAINER}]){MASK.pattern}\s*+)++$"
)
_OPTION = re.compile(r"[ \t]*:[\w-]+:|[ \t]+(?:[a-z_]+:(?: [^ \n]+)?\n|- \S+\n)")


@cache
def parser() -> MarkdownIt:
    """CommonMark with tables, strikethrough, footnotes, formulas and directives. `parse` gives the blocks only."""
    markdown = MarkdownIt("commonmark", {"maxNesting": MAX_DEPTH + 2}).enable(["table", "strikethrough"])
    markdown.validateLink = lambda url: True  # type: ignore[method-assign]  # nothing is rendered
    markdown.use(footnote_plugin, inline=False, move_to_end=False, always_match_refs=True)
    markdown.use(dollarmath_plugin, allow_space=False, allow_digits=False, allow_blank_lines=False, double_inline=True)
    interrupted = ["paragraph", "reference", "blockquote", "list"]
    markdown.block.ruler.before("table", "directive", _directive, {"alt": interrupted})
    markdown.core.ruler.enableOnly(["normalize", "block"])
    rules = markdown.inline.ruler
    for name, rule in zip(rules.get_active_rules(), rules.getRules(""), strict=True):
        if name not in _MEASURABLE_RULES:
            rules.at(name, _NotingEnd(rule))
    return markdown


def _directive(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """A line of another dialect is a block of its own. What is indented below some of them is Markdown, not code."""
    start = state.bMarks[line] + state.tShift[line]
    found = None if state.is_code_block(line) else _DIRECTIVE.match(state.src, start, state.eMarks[line])
    if found is None or silent:
        return found is not None
    indent = state.sCount[line]
    if found["definition"]:  # it is as a list's item
        width = len(found[0])
        state.tShift[line] += width
        state.sCount[line] += width
        _parse_indented(state, line, end, indent + width)
        state.tShift[line] -= width
        state.sCount[line] -= width
        return True
    token = state.push("directive", "", 0)
    token.content = state.src[start : state.eMarks[line]].rstrip()
    token.map = [line, line + 1]
    state.line = line + 1
    while found["fence"] and state.line < end and _OPTION.match(state.src, state.bMarks[state.line]):
        state.line += 1
    first = state.skipEmptyLines(state.line)
    if (found["indents"] or found[0][0] == CONTAINER) and first < end and state.sCount[first] > indent:
        indent = min(state.sCount[first], indent + 4)
        outside = (each for each in range(first, end) if state.sCount[each] < indent and not _goes_on(state, each))
        _parse_indented(state, first, next(outside, end), indent)
    return True


def _parse_indented(state: StateBlock, first: int, last: int, indent: int) -> None:
    outer = state.blkIndent, state.lineMax
    state.blkIndent, state.lineMax = indent, last
    state.push("indented_open", "", 1)
    state.md.block.tokenize(state, first, last)
    state.push("indented_close", "", -1)
    state.blkIndent, state.lineMax = outer


def _goes_on(state: StateBlock, line: int) -> bool:
    """A gap, or a sentence that is wrapped without its indentation."""
    first = state.bMarks[line] + state.tShift[line]
    return state.isEmpty(line) or (not state.isEmpty(line - 1) and state.src[first].islower())


class _NotingEnd:
    """An inline rule whose last token gets `meta["end"]`, the position after it."""

    def __init__(self, rule: RuleFuncInlineType) -> None:
        self._rule = rule

    def __call__(self, state: StateInline, silent: bool) -> bool:
        count = len(state.tokens)
        matched = self._rule(state, silent)
        if len(state.tokens) > count:
            state.tokens[-1].meta["end"] = state.pos
        return matched


def locator(content: str, text: str, lines: list[Span], first_line: int) -> Callable[[Span], Span]:
    """Finds in the file a block's content, from whose lines the parser has cut the marks of quotes and lists."""
    if "\n" in content or content[:1] in " \t":
        return _Located(content, text, lines, first_line)
    start = text.rfind(content, *lines[first_line])
    return lambda span: (start + span[0], start + span[1])


class _Located:
    def __init__(self, content: str, text: str, lines: list[Span], first_line: int) -> None:
        self._starts: list[int] = []  # of the content's lines
        self._found: list[tuple[int, int]] = []  # where each line's text is in the file, and the spaces before it
        position = 0
        for number, line in enumerate(content.split("\n"), first_line):
            start, end = lines[min(number, len(lines) - 1)]
            # The parser may have turned a tab of the indentation into spaces.
            bare = line.lstrip(" \t")
            self._starts.append(position)
            self._found.append((text.rfind(bare, start, end) if bare else end, len(line) - len(bare)))
            position += len(line) + 1

    def __call__(self, span: Span) -> Span:
        return self._position(span[0]), self._position(span[1])

    def _position(self, position: int) -> int:
        line = bisect_right(self._starts, position) - 1
        start, indentation = self._found[line]
        return start + max(0, position - self._starts[line] - indentation)
