"""Web pages."""

import re
from collections.abc import Iterator, Mapping

import webencodings

from engine.documents.formats.base import Format, Target, Unit
from engine.documents.formats.html.elements import BLOCKS, HtmlToken, html_tokens
from engine.documents.formats.html.flow import Flow, quoted_value
from engine.documents.formats.source_text import Encoded
from engine.documents.formats.splicing import Fixed, Splicer
from engine.text.spans import Span

_HEAD_BYTES = 2**16  # within which a page's encoding is looked for
_XML_ENCODING = re.compile(r"""<\?xml[^>]*?encoding\s*=\s*["']([\w.:-]+)""")
_CHARSET = re.compile(r"""charset\s*=\s*["']?\s*([\w.:-]+)""", re.IGNORECASE)
_DOCTYPE = re.compile(r"\s*<!doctype[^>]*>", re.IGNORECASE)


class Html(Format):
    def __init__(self, data: bytes, encoding: str = "utf-8") -> None:
        self._file = Encoded.read(data, _declared_encoding(data) or encoding)
        flow = Flow(quoted_value)
        flow.add_html(self._file.text, lambda span: span)
        self._splicer = Splicer(self._file.text, flow.finish())
        self._start_tags = flow.start_tags

    def units(self) -> list[Unit]:
        return self._splicer.units()

    def write(self, targets: Mapping[str, Target], language: str) -> bytes:
        labels = list(self._labels(language)) if language else []
        text = self._splicer.spliced(targets, labels)
        if self._keeps_encoding(text):
            return self._file.encode(text)
        return self._splicer.spliced(targets, [*labels, *self._utf8_declarations()]).encode()

    def _labels(self, language: str) -> Iterator[Fixed]:
        """A phrase that is marked as foreign keeps its label, and so does all that isn't translated."""
        root = self._first("html")
        own = _primary(root.attributes.get("lang", "")) if root else ""
        if root and not root.value_span("lang"):
            yield Fixed((root.name_end, root.name_end), f" lang={quoted_value(language)}")
        for tag, is_translated in self._start_tags:
            is_meta = tag.attributes.get("http-equiv", "").lower() == "content-language"
            for attribute in ("content",) if is_meta else ("lang", "xml:lang"):
                span = tag.value_span(attribute) if is_translated and attribute in tag.attributes else None
                if span and (tag.name in BLOCKS or _primary(tag.attributes[attribute]) == own):
                    yield Fixed(span, quoted_value(language))

    def _keeps_encoding(self, text: str) -> bool:
        was_any_encoding = self._file.text.isascii() and not self._file.byte_order_mark
        if was_any_encoding and not text.isascii() and not list(_declarations(self._file.text)):
            return False  # a browser would have to guess
        return self._file.can_hold(text)

    def _utf8_declarations(self) -> list[Fixed]:
        if spans := list(_declarations(self._file.text)):
            return [Fixed(span, "utf-8") for span in spans]
        top = self._first("head") or self._first("html")
        doctype = _DOCTYPE.match(self._file.text)
        at = top.span[1] if top else doctype.end() if doctype else None
        # A mere fragment gets its encoding from the page that it is put into.
        return [] if at is None else [Fixed((at, at), '<meta charset="utf-8"/>')]

    def _first(self, name: str) -> HtmlToken | None:
        return next((tag for tag, _ in self._start_tags if tag.name == name), None)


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
