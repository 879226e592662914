"""XML within a document's limits."""

import re
from xml.sax.saxutils import escape

from lxml import etree

from engine.documents.formats.base import MAX_DOCUMENT_BYTES, MAX_NESTING
from engine.files.xml import parse_safely

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def parse_xml(data: bytes) -> etree._Element:
    return parse_safely(data, MAX_DOCUMENT_BYTES, MAX_NESTING)


def xml_text(text: str) -> str:
    """Without the control characters that no XML file can hold."""
    return _NOT_IN_XML.sub("", text)


def xml_content(text: str) -> str:
    """To stand between two tags. A parser would read a bare carriage return as a line feed."""
    return escape(xml_text(text), {"\r": "&#13;"})
