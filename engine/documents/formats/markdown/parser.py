"""markdown-it, set up to tell where things are. By itself it only knows the lines of blocks."""

from bisect import bisect_right
from collections.abc import Callable
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.parser_inline import RuleFuncInlineType
from markdown_it.rules_inline import StateInline
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin

from engine.text.spans import Span

MAX_DEPTH = 50  # quotes and lists within each other, where a list counts twice
# The tokens of these are as long as their content or their markup.
_MEASURABLE_RULES = {"text", "emphasis", "strikethrough"}


@cache
def parser() -> MarkdownIt:
    """CommonMark with tables, strikethrough, footnotes and formulas. `parse` gives the blocks only."""
    markdown = MarkdownIt("commonmark", {"maxNesting": MAX_DEPTH + 2}).enable(["table", "strikethrough"])
    markdown.use(footnote_plugin, inline=False, move_to_end=False, always_match_refs=True)
    markdown.use(dollarmath_plugin, allow_space=False, allow_digits=False, allow_blank_lines=False, double_inline=True)
    markdown.core.ruler.enableOnly(["normalize", "block"])
    rules = markdown.inline.ruler
    for name, rule in zip(rules.get_active_rules(), rules.getRules(""), strict=True):
        if name not in _MEASURABLE_RULES:
            rules.at(name, _NotingEnd(rule))
    return markdown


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
