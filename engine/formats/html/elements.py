"""HTML's tokens with their places, and what the standard says of its elements and attributes."""

import re
from array import array
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Literal, NamedTuple

from turbohtml import Token, TokenType, tokenize

from engine.formats.templates import MASK, STATEMENT
from engine.text.tokens import Span


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


VOID = _names("area base basefont br col embed frame hr img input link meta param source track wbr")
# All others stand within a sentence, as an unknown element does in a browser.
BLOCKS = _names("""
    address article aside base blockquote body button caption center col colgroup dd desc details dialog dir div dl dt
    fieldset figcaption figure footer form frame frameset h1 h2 h3 h4 h5 h6 head header hgroup hr html label legend li
    link main menu meta nav noframes noscript ol optgroup option p pre search section summary table tbody td text
    tfoot th thead title tr ul xmp plaintext
""")
HEADINGS = _names("h1 h2 h3 h4 h5 h6 title *heading")
FORMATTING = _names("a abbr b big cite code del dfn em font i ins mark q s small span strike strong sub sup tt u")
# These are one code in the sentence around them, and what they hold is translated apart.
ISLANDS = _names("audio canvas datalist iframe math object rt script select style svg template textarea video")
CODE = _names("code kbd math pre samp tt var")  # stays, unless it says translate="yes"
NEVER_TEXT = _names("iframe noembed plaintext script style xmp")
KEEPS_LINES = _names("pre textarea")
RAW_TEXT = NEVER_TEXT | {"textarea", "title"}
HIDDEN_MARKUP = _names("noframes noscript")  # a tokenizer gives what they hold as one text

_CELLS = _names("td th caption")
_ROW_GROUPS = _names("thead tbody tfoot colgroup")
# The open elements whose end a start tag implies.
ENDED_BY: Mapping[str, frozenset[str]] = {
    "a": _names("a"),
    "body": _names("head"),
    "li": _names("li"),
    "option": _names("option"),
    "optgroup": _names("option optgroup"),
    "tr": _CELLS | {"tr"},
    **dict.fromkeys(("dt", "dd"), _names("dt dd")),
    **dict.fromkeys(("rt", "rp"), _names("rt rp")),
    **dict.fromkeys(("td", "th"), _CELLS),
    **dict.fromkeys(_ROW_GROUPS, _CELLS | _ROW_GROUPS | {"tr"}),
}
ENDS_PARAGRAPH = BLOCKS - _names("base button desc label link meta noscript optgroup option text title")
SCOPES = _names("button dl menu object ol ruby select svg table template ul")  # no implied end reaches past these

_TEXT_ATTRIBUTES = _names("""
    alt aria-description aria-label aria-placeholder aria-roledescription aria-valuetext placeholder title
""")
_OWN_TEXT_ATTRIBUTE = {"th": "abbr", "table": "summary", "option": "label", "optgroup": "label", "track": "label"}
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_TEXT_METAS = _names("""
    description keywords og:description og:image:alt og:title twitter:description twitter:image:alt twitter:title
""")


def text_attributes(name: str, attributes: Mapping[str, str]) -> Iterator[str]:
    """Those whose values are for people to read."""
    if name == "style" or (name == "link" and "style" in attributes.get("rel", "style")):  # it names a set of styles
        return
    yield from (each for each in attributes if each in _TEXT_ATTRIBUTES or each == _OWN_TEXT_ATTRIBUTE.get(name))
    kind = attributes.get("type", "").lower()
    # A submit button that has a name sends its value to the server.
    if name == "input" and (kind in ("button", "reset") or (kind == "submit" and "name" not in attributes)):
        yield "value"
    if name == "meta" and attributes.get("name", attributes.get("property", "")).lower() in _TEXT_METAS:
        yield "content"


def is_hidden(attributes: Mapping[str, str]) -> bool:
    return "hidden" in attributes or bool(_HIDING_STYLE.search(attributes.get("style", "")))


def translate_mode(attributes: Mapping[str, str]) -> bool | None:
    """None where the element inherits it."""
    if "notranslate" in attributes.get("class", "").split():
        return False
    return {"yes": True, "": True, "no": False}.get(attributes.get("translate", "inherit").lower())


_TAG_NAME = re.compile(rf"<[^\s/>{STATEMENT}]+", re.ASCII)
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
    line_starts = array("q", chain([0], (found.end() for found in re.finditer("\n", text))))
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
    return HtmlToken(kind, span, source, MASK.sub("", token.tag or ""), dict(token.attrs or ()), token.self_closing)
