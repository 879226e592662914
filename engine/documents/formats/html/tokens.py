"""HTML's tags and texts with their places, from a tokenizer that follows the standard."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from turbohtml import Token, TokenType, tokenize

from engine.text.spans import Span

_TAG_NAME = re.compile(r"<[^\s/>]+", re.ASCII)
_ATTRIBUTE = re.compile(r"""([^\s/>][^\s/>=]*)(?:\s*=\s*("[^"]*"|'[^']*'|[^\s>]*))?""", re.ASCII)
_Kind = Literal["text", "start", "end", "other"]
_KINDS: dict[TokenType, _Kind] = {TokenType.START_TAG: "start", TokenType.END_TAG: "end"}


class HtmlToken(NamedTuple):
    kind: _Kind
    span: Span
    source: str
    name: str
    attributes: dict[str, str]
    closes_itself: bool

    @property
    def name_end(self) -> int:
        """Of a start tag: where another attribute can go."""
        return self.span[0] + len(_TAG_NAME.findall(self.source)[0])

    def value_span(self, attribute: str) -> Span | None:
        """With its quotes."""
        for found in _ATTRIBUTE.finditer(self.source, self.name_end - self.span[0]):
            if found[1].lower() == attribute:
                return (self.span[0] + found.start(2), self.span[0] + found.end(2)) if found[2] else None
        return None


def html_tokens(text: str, offset: int = 0) -> Iterator[HtmlToken]:
    """Their spans count from `offset`. The last text takes in a tag that is cut off."""
    line_starts = [0, *(found.end() for found in re.finditer("\n", text))]
    previous = None
    start = 0
    # The tokenizer would count CR LF as one character.
    for token in tokenize(text.replace("\r", " "), capture_source=True):
        position = line_starts[token.line - 1] + token.col
        if previous is not None:
            yield _located(previous, text[start:position], offset + start)
        previous = token
        start = position
    if previous is not None:
        yield _located(previous, text[start:], offset + start)


def _located(token: Token, source: str, start: int) -> HtmlToken:
    markup = token.source
    if markup is None:
        return HtmlToken("text", (start, start + len(source)), source, "", {}, False)
    source = source[: len(markup)]
    kind: _Kind = _KINDS.get(token.type, "other")
    span = start, start + len(source)
    return HtmlToken(kind, span, source, token.tag or "", dict(token.attrs or ()), token.self_closing)
