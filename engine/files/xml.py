"""Parsing XML that anyone may have written, and writing text as XML."""

import re
from xml.sax.saxutils import escape

from lxml import etree

from engine.system.errors import InputError

MAX_DEPTH = 200

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_FALSELY_UTF_16 = re.compile(rb"<\?xml[^>]*utf-16", re.IGNORECASE)  # real UTF-16 doesn't read as ASCII
_TOO_DEEP = f"Its XML is nested deeper than the limit of {MAX_DEPTH} levels."
_HAS_ENTITIES = "It uses XML entities, which are never fetched or expanded. Replace each with the text it stands for."


def parse_xml(data: bytes) -> etree._Element:
    """The root element. Nothing is fetched and no entity is expanded."""
    parser = etree.XMLParser(resolve_entities=False, no_network=True, load_dtd=False, strip_cdata=False)
    try:
        root = etree.fromstring(data, parser)
    except etree.XMLSyntaxError as error:
        raise InputError(_cause(error, data)) from error
    declarations = root.getroottree().docinfo.internalDTD
    if (declarations is not None and declarations.entities()) or next(root.iter(etree.Entity), None) is not None:
        raise InputError(_HAS_ENTITIES)
    if root.xpath(f"boolean({'/'.join('*' * MAX_DEPTH)})"):
        raise InputError(_TOO_DEEP)
    return root


def _cause(error: etree.XMLSyntaxError, data: bytes) -> str:
    # libxml2 has limits of its own, which a file may reach before ours are looked at.
    if "Excessive depth" in error.msg:
        return _TOO_DEEP
    if "amplification" in error.msg or "entity reference loop" in error.msg:
        return _HAS_ENTITIES
    if error.code == etree.ErrorTypes.ERR_INVALID_ENCODING or _FALSELY_UTF_16.match(data):
        return f"Its bytes aren't in the encoding that it declares, or in UTF-8 if it has none (line {error.lineno:,})."
    return f"It is damaged, cut off or not well-formed XML: {' '.join(error.msg.split())}."


def xml_text(text: str) -> str:
    """Without the control characters that no XML file can hold."""
    return _NOT_IN_XML.sub("", text)


def xml_content(text: str) -> str:
    """To stand between two tags. A parser would read a bare carriage return as a line feed."""
    return escape(xml_text(text), {"\r": "&#13;"})
