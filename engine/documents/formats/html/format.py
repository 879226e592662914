"""Web pages."""

import re
from collections.abc import Iterator, Mapping

import webencodings

from engine.documents.formats.base import Format, Leftover, Target, Unit
from engine.documents.formats.html.elements import BLOCKS, HtmlToken, html_tokens
from engine.documents.formats.html.flow import Flow, quoted_value
from engine.documents.formats.source_text import Encoded
from engine.documents.formats.splicing import Splicer, Take, by_line
from engine.text.spans import Edit, Span

_HEAD_BYTES = 2**16  # within which a page's encoding is looked for
_XML_ENCODING = re.compile(r"""<\?xml[^>]*?encoding\s*=\s*["']([\w.:-]+)""")
_CHARSET = re.compile(r"""charset\s*=\s*["']?\s*([\w.:-]+)""", re.IGNORECASE)
_DOCTYPE = re.compile(r"\s*<!doctype[^>]*>", re.IGNORECASE)


class Html(Format):
    def __init__(self, data: bytes, encoding: str = "utf-8") -> None:
        self._file = Encoded.read(data, _declared_encoding(data) or encoding)
        self._firsts: dict[str, HtmlToken] = {}
        self._labelled: dict[int, tuple[Span, str | None]] = {}  # language labels, with a phrase's own language
        self._splicer = Splicer(self._file.text, self._read)

    def _read(self, take: Take) -> None:
        flow = Flow(take, quoted_value, self._note_start)
        flow.add_html(self._file.text, lambda span: span)
        self._leftovers = flow.finish()

    def _note_start(self, tag: HtmlToken, is_translated: bool) -> None:
        if tag.name in ("html", "head"):
            self._firsts.setdefault(tag.name, tag)
        is_meta = tag.attributes.get("http-equiv", "").lower() == "content-language"
        for attribute in ("content",) if is_meta else ("lang", "xml:lang"):
            if is_translated and attribute in tag.attributes and (span := tag.value_span(attribute)):
                self._labelled[span[0]] = span, None if tag.name in BLOCKS else _primary(tag.attributes[attribute])

    def units(self) -> list[Unit]:
        return list(self._splicer.units)

    def leftovers(self) -> list[Leftover]:
        return by_line(self._file.text, self._leftovers)

    def write(self, targets: Mapping[str, Target], language: str) -> bytes:
        labels = list(self._labels(language)) if language else []
        text = self._splicer.spliced(targets, labels)
        if self._keeps_encoding(text):
            return self._file.encode(text)
        return self._splicer.spliced(targets, [*labels, *self._utf8_declarations()]).encode()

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
