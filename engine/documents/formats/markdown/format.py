"""Markdown: CommonMark, with tables, strikethrough, footnotes and formulas."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from urllib.parse import unquote

from markdown_it.token import Token
from markdown_it.utils import EnvType
from mdit_py_plugins.anchors.index import slugify

from engine.documents.formats.base import Format, Leftover, Target, Unit
from engine.documents.formats.html.flow import TEMPLATE_TAG, Flow, Locate
from engine.documents.formats.markdown.parser import MAX_DEPTH, locator, parser
from engine.documents.formats.markdown.writer import BlockKind, MarkdownWriter, quoted_attribute, quoted_title
from engine.documents.formats.source_text import Encoded, line_spans
from engine.documents.formats.splicing import Splicer, Take, Value, by_line, one_line
from engine.system.errors import InputError
from engine.text.spans import Edit, Span, shifted

# Three dashes with prose after them are a rule, so YAML must start with a key.
_FRONT_MATTER = re.compile(
    r"""---[ \t]*[\r\n]++(?:[ \t]*+(?:\#[^\r\n]*+)?[\r\n]++)*+["']?\w[\w ."'-]*:\s"""
    r".*?(?<=[\r\n])(?:---|\.\.\.)[ \t]*(?![^\r\n])"
    r"|\+\+\+[ \t]*[\r\n].*?(?<=[\r\n])\+\+\+",
    re.DOTALL,
)
_ADDRESS = r"""(?:https?://|www\.)[^\s<>]{0,2000}[^\s<>.,;:!?'")]"""
# Beside template tags and addresses: a wiki's link, a citation, a subscript.
_CODE = rf"(?P<code>{TEMPLATE_TAG}|\[\[[^\[\]]+\]\]|\[@[^\[\]]+\]|(?<=\w)~\w+~|{_ADDRESS})"
# A task's box, an alert's kind, a heading's id, an abbreviation, and the fences and marks of other dialects.
_SIGNS = r"^\[[ xX]\] |^\[![A-Za-z]+\]|\{[#.:][^{}]*\}$|^\*\[[^\]]+\]:|^:::.*|^!!! \w+|^[:~|] |^\[TOC\]$"
_KEPT = re.compile(rf"(?=[{{\[~*:!|]|ht|ww)(?:{_CODE}|(?P<block>{_SIGNS}))")  # a look at their starts is quicker
_KEPT_IN_COLUMNS = re.compile(rf"{_CODE}|(?P<block>{_SIGNS}|  +|\|)")
# The lines of such a paragraph are a table, a verse or a list of another dialect, and aren't joined.
_LAID_OUT = re.compile(r"^ *(?:[|:~] |:::|!!! |\[![A-Za-z]+\]$|[-=+][-=+ ]{4,}$)", re.MULTILINE)
_COLUMN_RULE = re.compile(r" *--+(?: +--+)+ *")  # above or below a table of Pandoc's
# Most blocks hold nothing that could be markup, which the parser is slow to find out.
_PLAIN = re.compile(r"(?!.*(?:www\.|://))[^\W_][^\n\\`*_~\[<&${]*+(?<!\s)")
_BLOCK_KINDS: dict[str, BlockKind] = {"heading_open": "heading", "th_open": "cell", "td_open": "cell"}
_OPENING_QUOTES = {'"': '"', "'": "'", ")": "("}


class Markdown(Format):
    def __init__(self, data: bytes, encoding: str = "utf-8") -> None:
        self._file = Encoded.read(data, encoding)
        self._splicer = Splicer(self._file.text, self._read)

    def _read(self, take: Take) -> None:
        reader = _Reader(self._file.text, take)
        self._leftovers = reader.read().finish()
        self._named_by_text = [*reader.named_by_text, *reader.anchors.of_linked_headings(self._file.text)]

    def units(self) -> list[Unit]:
        return list(self._splicer.units)

    def leftovers(self) -> list[Leftover]:
        return by_line(self._file.text, self._leftovers)

    def write(self, targets: Mapping[str, Target], language: str) -> bytes:
        changes = self._splicer.change_finder(targets)
        text = self._splicer.spliced(targets, [label for span, label in self._named_by_text if changes(span)])
        return self._file.encode(text) if self._file.can_hold(text) else text.encode()


class _Reader:
    def __init__(self, text: str, take: Take) -> None:
        # A link such as [text] finds its address by its text. Once that changes, it must be [translation][text].
        self.named_by_text: list[tuple[Span, Edit]] = []
        self.anchors = Anchors()
        self._text = text
        self._lines = line_spans(text)
        self.flow = Flow(take, quoted_attribute)
        self._environment: EnvType = {}
        self._cell_end = 0
        rules = (number for number, line in enumerate(self._lines) if _COLUMN_RULE.fullmatch(text, *line))
        self._column_rules = set(rules) if "-- " in text else set()

    def read(self) -> Flow:
        front_matter = _FRONT_MATTER.match(self._text)
        skipped = front_matter[0] if front_matter else ""
        body = "\n" * (len(line_spans(skipped)) - 1) + self._text[len(skipped) :]
        block: BlockKind = "paragraph"
        for token in parser().parse(body, self._environment):
            if token.level > MAX_DEPTH:
                raise InputError(f"Its lists and quotes are nested deeper than the limit of {MAX_DEPTH} levels.")
            if token.type == "inline" and token.map:
                self._add_block(token.content, token.map[0], block)
            elif token.type == "html_block" and token.map:
                content = token.content.rstrip("\n")
                self.flow.add_html(content, locator(content, self._text, self._lines, token.map[0]))
                self.flow.add("block", (0, 0))
            block = _BLOCK_KINDS.get(token.type, "paragraph")
        for definition in self._environment.get("references", {}).values():
            first, after = definition["map"]
            self.add_title(definition["title"], (self._lines[first][0], self._lines[after - 1][1]))
        return self.flow

    def _add_block(self, content: str, line: int, block: BlockKind) -> None:
        if block == "cell":
            content = content.replace("|", "\\|")  # as the file has it
            start = self._text.index(content, max(self._cell_end, self._lines[line][0]))
            self._cell_end = start + len(content)
            locate: Locate = partial(shifted, by=start)
        else:
            locate = locator(content, self._text, self._lines, line)
        line_count = content.count("\n") + 1
        writer = MarkdownWriter(self._text, self._environment, block, self._line_starts(content, locate, line, block))
        is_between_rules = not self._column_rules.isdisjoint((line - 1, line + line_count))
        if block != "heading" and not is_between_rules and _PLAIN.fullmatch(content):
            self.flow.add_plain_block(locate((0, len(content))), content, writer)
            return
        tokens = parser().inline.parse(content, parser(), self._environment, [])
        if block == "heading":
            self.anchors.add_heading(tokens, locate((0, len(content))))
        is_laid_out = is_between_rules or _LAID_OUT.search(content)
        # Names that no HTML element has start with a star.
        self.flow.open("*block", (0, 0), "block")
        _Inline(self, content, locate, writer, bool(is_laid_out)).add(tokens, 0)
        self.flow.close("*block", (0, 0))

    def _line_starts(self, content: str, locate: Locate, line: int, block: BlockKind) -> list[int]:
        """Those at which a translation could be taken for the start of a block."""
        first = locate((0, 0))[0]
        line_start = self._lines[line][0]
        if (block == "cell" and first > line_start) or (block == "heading" and "#" in self._text[line_start:first]):
            return []
        if "\n" not in content:
            return [first]
        return [first, *(locate(found.span())[1] for found in re.finditer("\n", content))]

    def add_title(self, title: str, within: Span) -> None:
        """The title is the last thing within that span."""
        end = within[0] + len(self._text[slice(*within)].rstrip())
        quote = _OPENING_QUOTES.get(self._text[end - 1])
        if not (title and quote):
            return
        opened = list(re.compile(rf"(?<=\s){re.escape(quote)}").finditer(self._text, within[0], end - 1))
        if opened:
            self.flow.add_value(Value((opened[-1].start(), end), one_line(title), quoted_title))


class _Inline:
    """Hands one block's inline tokens to the flow, each with its place."""

    def __init__(
        self, reader: _Reader, content: str, locate: Locate, writer: MarkdownWriter, is_laid_out: bool
    ) -> None:
        self._reader = reader
        self._flow = reader.flow
        self._content = content
        self._locate = locate
        self._writer = writer
        self._is_laid_out = is_laid_out
        self._links: list[tuple[Token, int]] = []  # the open ones, each with where its text starts

    def add(self, tokens: Sequence[Token], offset: int) -> None:
        start = offset
        for token in tokens:
            if self._links and self._links[-1][0].markup == "autolink" and token.type == "text":
                continue
            length = 1 if token.type == "link_open" else len(token.content or token.markup)
            end = offset + token.meta["end"] if "end" in token.meta else start + length
            self._add_token(token, start, end)
            start = end

    def _add_token(self, token: Token, start: int, end: int) -> None:
        span = self._locate((start, end))
        match token.type:
            case "text":
                kept = _KEPT_IN_COLUMNS if self._is_laid_out else _KEPT
                self._flow.add_source(token.content, start, self._locate, kept, str, self._writer)
            case "text_special":
                self._flow.add_text(span, token.content, self._writer)
            case "softbreak" if not self._is_laid_out:
                self._flow.add_text(span, " ", self._writer)
            case "softbreak" | "hardbreak":
                self._flow.add("block", span)
            case "em_open" | "strong_open" | "s_open":
                self._flow.open(f"*{token.tag}", span, "pair")
            case "em_close" | "strong_close" | "s_close":
                self._flow.close(f"*{token.tag}", span)
            case "link_open":
                self._links.append((token, end))
                self._flow.open("*link", span, "link")
            case "link_close":
                opening, text_start = self._links.pop()
                if opening.markup != "autolink":
                    self._add_link_end(opening, text_start, start, end)
                self._flow.close("*link", span)
            case "image":
                text_end = start + len("![") + len(token.content)
                self._flow.open("*image", span, "code")
                self.add(token.children or [], start + len("!["))
                self._add_link_end(token, start + len("!["), text_end, end)
                self._flow.close("*image", span)
            case "html_inline":
                self._flow.add_html(token.content, self._locate, start)
            case _:
                self._flow.add("code", span, exclusive=token.type == "footnote_ref")

    def _add_link_end(self, link: Token, text_start: int, text_end: int, end: int) -> None:
        ending = self._content[text_end:end]
        if ending in ("]", "][]"):
            label = Edit(*self._locate((text_end, end)), f"][{one_line(self._content[text_start:text_end])}]")
            self._reader.named_by_text.append((self._locate((text_start, text_end)), label))
        elif ending.startswith("]("):
            self._reader.add_title(str(link.attrs.get("title", "")), self._locate((text_end, end - 1)))


_LINK = re.compile(r"""(?:\]\(\s*<?|\]:\s*<?|href=["']?)#([^\s)>"']+)""")  # inline, by reference, or in HTML
_WORDED = ("text", "text_special", "code_inline")


class Anchors:
    """A heading's anchor is made from its words. Once they are translated, a link needs the old one spelled out."""

    def __init__(self) -> None:
        self._headings: dict[str, Span] = {}
        self._counts = Counter[str]()

    def add_heading(self, tokens: Sequence[Token], span: Span) -> None:
        """It is named as GitHub names it."""
        name = slugify("".join(token.content for token in tokens if token.type in _WORDED))
        earlier = self._counts[name]
        self._counts[name] += 1
        self._headings[f"{name}-{earlier}" if earlier else name] = span

    def of_linked_headings(self, text: str) -> Iterator[tuple[Span, Edit]]:
        """Each heading that `text` links to, with what to add to it if it changes."""
        linked = {unquote(name).lower() for name in _LINK.findall(text)}
        for name, (start, end) in self._headings.items():
            if name in linked:
                yield (start, end), Edit(end, end, f'<a id="{name}"></a>')
