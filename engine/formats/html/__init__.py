"""Web pages."""

import re
from array import array
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property

import webencodings

from engine.formats.base import Format, Leftover, Target, Unit, is_right_to_left
from engine.formats.html.elements import BLOCKS, ENDS_PARAGRAPH, HtmlToken, html_tokens
from engine.formats.html.flow import Flow, quoted_value
from engine.formats.source_text import Encoded, by_line, edited
from engine.formats.splicing import SPACES, Splicer, Take, one_line
from engine.formats.templates import MASK, mask_templates, masked_syntax
from engine.text.spans import Edit, Span

_HEAD_BYTES = 2**16  # within which a page's encoding is looked for
_XML_ENCODING = re.compile(r"""<\?xml[^>]*?encoding\s*=\s*["']([\w.:-]+)""")
_CHARSET = re.compile(r"""charset\s*=\s*["']?\s*([\w.:-]+)""", re.IGNORECASE)
_TEXT = re.compile("[^<]*")
_DOCTYPE = re.compile(r"\s*<!doctype[^>]*>", re.IGNORECASE)


class Html(Format):
    def __init__(self, data: bytes, encoding: str = "utf-8") -> None:
        self._file = Encoded.read(data, _declared_encoding(data) or encoding)
        self._firsts: dict[str, HtmlToken] = {}
        self._labelled: dict[int, tuple[Span, str | None]] = {}  # language labels, with a phrase's own language
        self._outermost = array("q")  # where a fragment's blocks take an attribute
        self._options: dict[int, Span] = {}  # the text of each that has no value, by where the value would go
        self._masked = mask_templates(self._file.text, is_markdown=False)
        self._splicer = Splicer(self._file.text, self._read)

    def _read(self, take: Take) -> None:
        del self._outermost[:]
        flow = Flow(self._masked, take, quoted_value, self._note_start)
        flow.add_html(self._masked.text, lambda span: span)
        self._leftovers = flow.finish()

    def _note_start(self, tag: HtmlToken, is_translated: bool, depth: int) -> None:
        if tag.name in ("html", "head", "body"):
            self._firsts.setdefault(tag.name, tag)
        elif depth == 1 and tag.name in ENDS_PARAGRAPH and "dir" not in tag.attributes:
            self._outermost.append(tag.name_end)
        if tag.name == "option" and "value" not in tag.attributes:
            self._options[tag.name_end] = _TEXT.match(self._masked.text, tag.span[1]).span()  # type: ignore[union-attr]
        is_meta = tag.attributes.get("http-equiv", "").lower() == "content-language"
        for attribute in ("content",) if is_meta else ("lang", "xml:lang"):
            if is_translated and attribute in tag.attributes and (span := _fixed_value(tag, attribute)):
                self._labelled[span[0]] = span, None if tag.name in BLOCKS else _primary(tag.attributes[attribute])

    def units(self) -> list[Unit]:
        return list(self._splicer.units)

    def leftovers(self) -> list[Leftover]:
        return by_line(self._file.text, self._leftovers)

    def write(self, targets: Mapping[str, Target], language: str) -> bytes:
        labels = [*self._labels(language), *self._directions(language)] if language else []
        labels += self._option_values(targets)
        text = self._splicer.spliced(targets, labels)
        if self._keeps_encoding(text):
            return self._file.encode(text)
        return self._splicer.spliced(targets, [*labels, *self._utf8_declarations()]).encode()

    def is_intact(self, written: bytes) -> bool:
        return _structure(self._file.reread(written)) == self._own_structure

    @cached_property
    def _own_structure(self) -> object:
        return _structure(self._file.text)

    def _option_values(self, targets: Mapping[str, Target]) -> Iterator[Edit]:
        """A form sends the text of an option that has no value, and its server expects the old one."""
        changes = self._splicer.change_finder(targets)
        for at, (start, end) in self._options.items():
            if changes((start, end)):
                quotes = (start + found.start() for found in re.finditer('"', self._masked.text[start:end]))
                value = edited(self._file.text, (Edit(each, each + 1, "&quot;") for each in quotes), start, end)
                yield Edit(at, at, f' value="{one_line(value).strip(SPACES)}"')

    def _directions(self, language: str) -> Iterator[Edit]:
        direction = "rtl" if is_right_to_left(language) else "ltr"
        roots = [self._firsts[name] for name in ("html", "body") if name in self._firsts]
        for root in roots:
            if root.attributes.get("dir", "").lower() in {"ltr", "rtl"} - {direction} and (
                span := root.value_span("dir")
            ):
                yield Edit(*span, f'"{direction}"')
        if direction == "rtl" and not (roots and "dir" in roots[0].attributes):
            yield from (Edit(at, at, ' dir="rtl"') for at in ([roots[0].name_end] if roots else self._outermost))

    def _labels(self, language: str) -> Iterator[Edit]:
        """A phrase that is marked as foreign keeps its label, and so does all that isn't translated."""
        root = self._firsts.get("html")
        own = _primary(root.attributes.get("lang", "")) if root else ""
        if root and not root.value_span("lang"):
            yield Edit(root.name_end, root.name_end, f" lang={quoted_value(language)}")
        yield from (
            Edit(*span, quoted_value(language)) for span, said in self._labelled.values() if said in (None, own)
        )

    def _keeps_encoding(self, text: str) -> bool:
        was_any_encoding = self._file.text.isascii() and not self._file.byte_order_mark
        if was_any_encoding and not text.isascii() and not list(_declarations(self._file.text)):
            return False  # a browser would have to guess
        return self._file.can_hold(text)

    def _utf8_declarations(self) -> list[Edit]:
        if spans := list(_declarations(self._file.text)):
            return [Edit(*span, "utf-8") for span in spans]
        top = self._firsts.get("head") or self._firsts.get("html")
        doctype = _DOCTYPE.match(self._file.text)
        at = top.span[1] if top else doctype.end() if doctype else None
        # A mere fragment gets its encoding from the page that it is put into.
        return [] if at is None else [Edit(at, at, '<meta charset="utf-8"/>')]


def _structure(text: str) -> object:
    """Its tags, but for a declared encoding and an ordinal's raised ending, and its templates' syntax."""
    masked = mask_templates(text, is_markdown=False, judges_bodies=False).text
    tags = (token for token in html_tokens(masked) if token.kind != "text" and token.name not in ("meta", "sup"))
    return Counter((tag.kind, tag.name) for tag in tags), masked_syntax(text, masked)


def _fixed_value(tag: HtmlToken, attribute: str) -> Span | None:
    """None if a template fills it in."""
    return None if MASK.search(tag.attributes[attribute]) else tag.value_span(attribute)


def _primary(language: str) -> str:
    return language.lower().partition("-")[0]


def _declarations(text: str) -> Iterator[Span]:
    """Where the page names its encoding. A browser heeds the first."""
    for token in html_tokens(text[:_HEAD_BYTES]):
        declares = "charset" in token.attributes or token.attributes.get("http-equiv", "").lower() == "content-type"
        found = _CHARSET.search(text, *token.span) if token.name == "meta" and declares else None
        if found:
            yield found.span(1)
    if found := _XML_ENCODING.match(text):
        yield found.span(1)


def _declared_encoding(data: bytes) -> str | None:
    head = data[:_HEAD_BYTES].decode("latin-1")
    for start, end in _declarations(head):
        if known := webencodings.lookup(head[start:end]):
            # A page that could be read this far isn't in UTF-16, whatever it says.
            return "utf-8" if known.name.startswith("utf-16") else head[start:end]
    return None
