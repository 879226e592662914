"""A translation as Markdown, in which no text becomes markup and no markup text."""

import re
from dataclasses import dataclass, field
from typing import Literal

from markdown_it.common.utils import normalizeReference
from markdown_it.token import Token
from markdown_it.utils import EnvType

from engine.formats.codes import Parsed
from engine.formats.html.flow import quoted_value
from engine.formats.markdown.parser import parser
from engine.formats.splicing import Copy, Source, marks_of, one_line
from engine.text.spans import Span

BlockKind = Literal["paragraph", "heading", "cell"]

EMPHASES = {"*em": "em", "*strong": "strong", "*s": "s"}  # a pair's name, and the element that means the same
_MARKUP = re.compile(
    r"\[(?!\^)(?P<label>[^\[\]\\`*_<&~$|]*)\](?=[^(\[:])"  # harmless, unless they name a link
    r"|[\\`*\[\]~]|<(?! )|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|(?<![\d])\$(?![\d ])|(?<=[^\s\d])\$"
    r"|(?P<harmless>[<>&{}()_$])"  # unless the source escapes them, as another dialect may need
)
_BLOCK_START = re.compile(r"\d{1,9}(?=[.)](?: |$))|(?=[>|]|(?:#{1,6}|[+:-])(?: |$)|[-=:| ]+$|:::|\[[ xX]\] )")
_HEADING_END = re.compile(r"(?:^|(?<= ))(?=#+$)")
_HTML_BLOCK_START = re.compile(r"<[!?]|<(?:script|style|textarea|iframe|param|track)\b", re.IGNORECASE)
_ADDRESS_END = re.compile(r"(?<![(<\"'=])\b(?:https?://|www\.)[^\s<>()\]]*+\Z")
_GOES_ON = re.compile(r"[-/]?\w")  # as the rest of a bare address would
_LONGEST_ADDRESS = 300
_REACH = 12  # characters of emphasis marks that may stand around a unit


@dataclass(eq=False, slots=True)
class MarkdownWriter:
    text: str  # of the file
    environment: EnvType  # the parser's, with the link definitions
    block: BlockKind
    line_starts: list[int]  # where a block could begin
    bare: set[str] = field(default_factory=set)  # the characters that the block's own text has unescaped
    spellings: dict[str, str] = field(default_factory=dict)  # and those that it has escaped

    def __call__(self, parsed: Parsed[Source], span: Span, copy: Copy) -> str:
        safe = self._joined(parsed, copy, as_elements=True, bare=set())
        # Whether a star opens emphasis depends on its neighbours. Where it wouldn't, HTML says the same.
        plainer = (self._joined(parsed, copy, as_elements=False, bare=bare) for bare in (self.bare, set()))
        fitting = (each for each in plainer if each == safe or self._meaning(each, span) == self._meaning(safe, span))
        written = next(fitting, safe)
        if self.block == "heading":
            written = _HEADING_END.sub(r"\\", written)
        if self.text[span[1] : span[1] + 1] == "[":
            written = _before_link(written)
        if written.endswith("\\") and self.text[span[1] : span[1] + 1] == "|":
            written += " "  # in a table even an escaped backslash hides the bar after it
        return _as_line_start(written) if span[0] in self.line_starts else written

    def _joined(self, parsed: Parsed[Source], copy: Copy, as_elements: bool, bare: set[str]) -> str:
        written = ""
        for each in parsed:
            if isinstance(each, str):
                part = self._escaped(each, bare)
            else:
                opening, closing = map(copy, marks_of(each.markup))
                inner = self._joined(each.children, copy, as_elements, bare)
                element = EMPHASES.get(each.markup.markup.name) if each.markup.children else None
                if element and as_elements:
                    opening = f"<{element}>"
                    closing = f"</{element}>"
                part = _hugging(opening, inner, closing) if element else opening + inner + closing
            written = _followed_by(written, part)
        return written

    def _escaped(self, text: str, bare: set[str]) -> str:
        def escape(found: re.Match[str]) -> str:
            label = found["label"]
            if label is None:
                spelling = self.spellings.get(found[0])
                return spelling or (found[0] if found["harmless"] or found[0] in bare else f"\\{found[0]}")
            is_link = normalizeReference(label) in self.environment["references"]
            label = self._escaped(label, bare)
            return f"\\[{label}\\]" if is_link or "[" in self.spellings else f"[{label}]"

        escaped = _MARKUP.sub(escape, text)
        return escaped.replace("|", "\\|") if self.block == "cell" else escaped

    def _meaning(self, written: str, span: Span) -> str:
        before = self.text[max(0, span[0] - _REACH) : span[0]]
        after = self.text[span[1] : span[1] + _REACH]
        whole = before[len(before.rstrip("*_~")) :] + written + after[: len(after) - len(after.lstrip("*_~"))]
        environment = {"references": self.environment.get("references", {})}
        return "".join(map(_spelling, parser().inline.parse(whole, parser(), environment, [])))


def _spelling(token: Token) -> str:
    """The same for emphasis by marks and by elements."""
    return f"<{'/' * (token.nesting < 0)}{token.tag}>" if token.nesting else token.content


def _hugging(opening: str, inner: str, closing: str) -> str:
    """Emphasis can't begin or end with a space."""
    core = inner.strip()
    lead, _, trail = inner.partition(core) if core else (inner, "", "")
    return lead + opening + core + closing + trail


def _followed_by(written: str, part: str) -> str:
    """Keeps two neighbours from becoming one thing."""
    if part.startswith("["):
        written = _before_link(written)
    if written.endswith("]") and part.startswith(("(", ":")):
        return f"{written}\\{part}"
    if written[-1:] == part[:1] and part.startswith(("`", "$")) and not _is_escaped_at_end(written):
        return f"{written} {part}"
    if _ADDRESS_END.search(written[-_LONGEST_ADDRESS:]) and _GOES_ON.match(part):
        return f"{written} {part}"
    return written + part


def _is_escaped_at_end(written: str) -> bool:
    return (len(written) - 1 - len(written[:-1].rstrip("\\"))) % 2 == 1


def _before_link(written: str) -> str:
    return written[:-1] + "\\!" if written.endswith("!") and not _is_escaped_at_end(written) else written


def _as_line_start(written: str) -> str:
    if _HTML_BLOCK_START.match(written):
        return "&#32;" + written
    found = _BLOCK_START.match(written)
    return f"{found[0]}\\{written[found.end() :]}" if found else written


def quoted_title(text: str) -> str:
    return '"' + re.sub(r'["\\|]|&(?=#?\w+;)', r"\\\g<0>", one_line(text)) + '"'


def quoted_attribute(text: str) -> str:
    """A bar would end a table's cell."""
    return quoted_value(text).replace("|", "&#124;")
