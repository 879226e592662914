"""Markdown: CommonMark with tables, strikethrough, footnotes and formulas, and the directives of other dialects."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property, partial

from markdown_it.common.utils import normalizeReference
from markdown_it.token import Token
from markdown_it.utils import EnvType

from engine.formats.base import Format, Leftover, Target, Unit
from engine.formats.html.flow import Flow, Locate
from engine.formats.markdown.anchors import Anchors
from engine.formats.markdown.parser import MAX_DEPTH, locator, parser
from engine.formats.markdown.writer import BlockKind, MarkdownWriter, quoted_attribute, quoted_title
from engine.formats.source_text import Encoded, by_line, line_spans
from engine.formats.splicing import Splicer, Take, one_line
from engine.formats.templates import (
    ATTRIBUTES,
    MASK,
    WORD,
    Masked,
    has_phrase,
    mask_templates,
    masked_syntax,
    prose_in,
    reads_as_prose,
)
from engine.system.errors import InputError
from engine.text.spans import Edit, Span, shifted

_ADDRESS = r"""(?:https?://|www\.)[^\s<>]{0,2000}[^\s<>.,;:!?'")]"""
# Beside addresses: a wiki's link, a citation, a subscript.
_CODE = rf"(?P<mask>{MASK.pattern})|(?P<code>\[\[[^\[\]]+\]\]|\[@[^\[\]]+\]|(?<=\w)~\w+~|{_ADDRESS})"
_SIGNS = r"^\[[ xX]\] |^\| "  # a task's box, a line of verse
_KEPT = re.compile(rf"(?=[{WORD}-{ATTRIBUTES}\[~|]|ht|ww)(?:{_CODE}|(?P<block>{_SIGNS}))")  # their starts, for speed
_KEPT_IN_COLUMNS = re.compile(rf"{_CODE}|(?P<block>{_SIGNS}|  +|\|)")
# The lines of such a paragraph are a table, a verse or fields, and aren't joined.
_LAID_OUT = re.compile(
    r"^ *(?:\| |(?:[^|\n]*+\|){2}.*+\n[^|\n]*+\||[-=+][-=+ ]{4,}$|[\w ]{1,20}: .*\n *[\w ]{1,20}: )", re.MULTILINE
)
_WORDLESS_LINE = re.compile(rf"[^\w{WORD}\n]*+(?:\n|\Z)")
# What follows a directive's keyword: in quotes, in brackets, after a bar, or bare.
_TITLE = re.compile(
    r"""(?:!!!|\?\?\?|===)[^"]*+"(?P<quoted>.*)"$|:{3,}+ ?[\w-]++\[(?P<bracketed>.*)\]"""
    r"|/{3,}+[^|]*+\| *+(?P<barred>.+)"
    r"|(?::{3,}+ ?(?:[\w-]++|\{\w+\})|\[![\w-]++\][+-]?|(?:!!!|\?\?\?\+?) [\w-]++(?= [A-Z])|\*\[.*?\]:) ++"
    r"(?P<bare>.+)"
)
# A link such as [text][name] or [name][] that a plugin resolves, and so the file doesn't define.
_NAMED_LINK = re.compile(r"(?<=\])\[([^\[\]^\r\n]++)\]|\[([^\[\]^\r\n]++)\](?=\[\])")
_COLUMN_RULE = re.compile(r" *--+(?: +--+)+ *")  # above or below a table of Pandoc's
# Most blocks hold nothing that could be markup, which the parser is slow to find out.
_PLAIN = re.compile(rf"(?!.*(?:www\.|://))[^\W_][^\n\\`*_~\[<&${{{WORD}-{ATTRIBUTES}]*+(?<!\s)")
_BLOCK_KINDS: dict[str, BlockKind] = {"heading_open": "heading", "th_open": "cell", "td_open": "cell"}
_KEPT_TOKENS = {"link_open", "image", "code_inline", "math_inline", "hardbreak"}
_UNDEFINED = {"href": "", "title": ""}
_OPENING_QUOTES = {'"': '"', "'": "'", ")": "("}


class Markdown(Format):
    def __init__(self, data: bytes, encoding: str = "utf-8") -> None:
        self._file = Encoded.read(data, encoding)
        self._masked = mask_templates(self._file.text, is_markdown=True)
        self._splicer = Splicer(self._file.text, self._read)

    def _read(self, take: Take) -> None:
        reader = _Reader(self._file.text, self._masked, take)
        self._leftovers = reader.read().finish()
        self._named_by_text = reader.named_by_text
        self._anchors = reader.anchors

    def units(self) -> list[Unit]:
        return list(self._splicer.units)

    def leftovers(self) -> list[Leftover]:
        return by_line(self._file.text, self._leftovers)

    def write(self, targets: Mapping[str, Target], language: str) -> bytes:
        changes = self._splicer.change_finder(targets)
        names = (edit for span, edit in (*self._named_by_text, *self._linked_headings) if changes(span))
        text = self._splicer.spliced(targets, names)
        return self._file.encode(text) if self._file.can_hold(text) else text.encode()

    def is_intact(self, written: bytes) -> bool:
        return _structure(self._file.reread(written)) == self._own_structure

    @cached_property
    def _linked_headings(self) -> list[tuple[Span, Edit]]:
        return list(self._anchors.of_linked_headings(self.path))

    @cached_property
    def _own_structure(self) -> object:
        return _structure(self._file.text)


def _blocks(text: str, environment: EnvType) -> list[Token]:
    tokens = parser().parse(text, environment)
    references = environment.setdefault("references", {})
    for found in _NAMED_LINK.finditer(text):
        references.setdefault(normalizeReference(found[1] or found[2]), _UNDEFINED)
    return tokens


def _structure(text: str) -> object:
    """Its blocks in order, each with the markup that a translation must keep, and its templates' syntax."""
    masked = mask_templates(text, is_markdown=True, judges_bodies=False).text
    environment: EnvType = {}
    blocks = []
    for block in _blocks(masked, environment):
        has_markup = block.type == "inline" and not _PLAIN.fullmatch(block.content)
        inline = parser().inline.parse(block.content, parser(), environment, []) if has_markup else []
        kept = (each for each in inline if each.type in _KEPT_TOKENS and each.attrs.get("href") != "")
        blocks.append((block.type, sorted(f"{each.type} {each.attrs.get('href', '')}" for each in kept)))
    return blocks, masked_syntax(text, masked)


class _Reader:
    def __init__(self, original: str, masked: Masked, take: Take) -> None:
        # A link such as [text] finds its address by its text. Once that changes, it must be [translation][text].
        self.named_by_text: list[tuple[Span, Edit]] = []
        self.anchors = Anchors(original, masked.text)
        self.original = original
        self._text = text = masked.text
        self._lines = line_spans(text)
        self.flow = Flow(masked, take, quoted_attribute)
        self.environment: EnvType = {}
        self._cell_end = 0
        rules = (number for number, line in enumerate(self._lines) if _COLUMN_RULE.fullmatch(text, *line))
        self._column_rules = set(rules) if "-- " in text else set()

    def read(self) -> Flow:
        block: BlockKind = "paragraph"
        for token in _blocks(self._text, self.environment):
            if token.level > MAX_DEPTH:
                raise InputError(f"Its lists and quotes are nested deeper than the limit of {MAX_DEPTH} levels.")
            if token.type == "inline" and token.map:
                self._add_block(token.content, token.map[0], block)
            elif token.type == "html_block" and token.map:
                content = token.content.rstrip("\n")
                self.flow.add_html(content, locator(content, self._text, self._lines, token.map[0]))
                self.flow.add("block", (0, 0))
            elif token.type == "directive" and token.map:
                self._add_directive(token.content, token.map[0])
            elif token.map and (token.type == "code_block" or token.info.startswith("{")):
                self._note_prose(token.content, token.map[0])
            # As in ```python title="A first program"
            if token.map and "=" in token.info and (caption := prose_in(token.info)):
                self.flow.leave(self._lines[token.map[0]][0], "syntax", caption)
            block = _BLOCK_KINDS.get(token.type, "paragraph")
        for definition in self.environment["references"].values():
            if definition is not _UNDEFINED:
                first, after = definition["map"]
                self.add_title(definition["title"], (self._lines[first][0], self._lines[after - 1][1]))
        return self.flow

    def _add_directive(self, content: str, line: int) -> None:
        """Its keyword stays, and its title is translated."""
        start = self._text.rfind(content, *self._lines[line])
        if (title := _TITLE.match(content)) and title.lastgroup:
            locate = partial(shifted, by=start + title.start(title.lastgroup))
            writer = MarkdownWriter(self._text, self.environment, "heading", [])
            self._add_inline(title[title.lastgroup], locate, writer, is_laid_out=False)
        elif has_phrase(words := MASK.sub(" ", content)):
            self.flow.leave(start, "syntax", words)

    def _note_prose(self, code: str, line: int) -> None:
        """Another dialect may show as prose what CommonMark takes for code."""
        if any(len(each.split()) > 3 and reads_as_prose(each) for each in code.split("\n\n")):
            self.flow.leave(self._lines[line][0], "code", MASK.sub(" ", code))

    def _add_block(self, content: str, line: int, block: BlockKind) -> None:
        if block == "cell":
            content = content.replace("|", "\\|")  # as the file has it
            start = self._text.index(content, max(self._cell_end, self._lines[line][0]))
            self._cell_end = start + len(content)
            locate: Locate = partial(shifted, by=start)
        else:
            locate = locator(content, self._text, self._lines, line)
        line_count = content.count("\n") + 1
        writer = MarkdownWriter(self._text, self.environment, block, self._line_starts(content, locate, line, block))
        is_between_rules = not self._column_rules.isdisjoint((line - 1, line + line_count))
        if block != "heading" and not is_between_rules and _PLAIN.fullmatch(content):
            self.flow.add_plain_block(locate((0, len(content))), content, writer)
            return
        tokens = self._add_inline(content, locate, writer, is_between_rules or bool(_LAID_OUT.search(content)))
        if block == "heading":
            self.anchors.add_heading(tokens, locate((0, len(content))))

    def _add_inline(self, content: str, locate: Locate, writer: MarkdownWriter, is_laid_out: bool) -> list[Token]:
        tokens = parser().inline.parse(content, parser(), self.environment, [])
        name = f"*{writer.block}"  # names that no HTML element has start with a star
        self.flow.open(name, (0, 0), "block")
        _Inline(self, content, locate, writer, is_laid_out).add(tokens, 0)
        self.flow.close(name, (0, 0))
        return tokens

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
            self.flow.add_value((opened[-1].start(), end), one_line(title), quoted_title, "Attribute: a link's title")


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
                self._writer.bare.update(token.content)
                self._flow.add_source(token.content, start, self._locate, kept, str, self._writer)
            case "text_special":
                self._writer.spellings[token.content] = token.markup
                self._flow.add_text(span, token.content, self._writer)
            case "softbreak" if not self._is_laid_out and self._joins_prose(start, end):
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
                is_name = not opening.attrs["href"] and _is_name(self._content[text_start:start], end - start)
                if opening.markup != "autolink" and not is_name:
                    self._add_link_end(opening, text_start, start, end)
                self._flow.close("*link", span, is_kept=is_name)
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

    def _joins_prose(self, start: int, end: int) -> bool:
        before = self._content.rfind("\n", 0, start) + 1
        return not any(_WORDLESS_LINE.match(self._content, line) for line in (before, end))

    def _add_link_end(self, link: Token, text_start: int, text_end: int, end: int) -> None:
        ending = self._content[text_end:end]
        if ending in ("]", "][]"):
            name = self._content[text_start:text_end]
            name = self._reader.original[slice(*self._locate((text_start, text_end)))] if MASK.search(name) else name
            label = Edit(*self._locate((text_end, end)), f"][{one_line(name)}]")
            self._reader.named_by_text.append((self._locate((text_start, text_end)), label))
        elif ending.startswith("]("):
            self._reader.add_title(str(link.attrs.get("title", "")), self._locate((text_end, end - 1)))


def _is_name(text: str, ending_length: int) -> bool:
    """Of something in a program, as in [house.Door][]."""
    return ending_length <= len("][]") and " " not in text
