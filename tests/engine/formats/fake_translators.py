"""Translators that need no model, and an independent reader of HTML."""

import re
from collections import Counter

import html5lib

from engine.formats.base import Target

TAG = re.compile(r"(</?\d+/?>)")
# Much of what is markup somewhere.
AWKWARD = "1. *a* _b_ `c` <b>d</b> &amp; [e](f) ![g](h) [^i] ~~j~~ | \"k\" 'l' \\ $m$ <!-- n --> ]]> #"
TEXT_ATTRIBUTES = ("alt", "title", "aria-label", "placeholder")
NOT_PROSE = ("code", "pre", "script", "style", "math")


def texts(document):
    return [unit.text for unit in document.units()]


def translated(document, translate, language=""):
    """`translate` is a function, or the translations by source text."""
    if isinstance(translate, dict):
        assert set(translate) <= set(texts(document))
        targets = {unit.id: Target(translate[unit.text]) for unit in document.units() if unit.text in translate}
    else:
        targets = {unit.id: Target(translate(unit.text)) for unit in document.units()}
    return document.write(targets, language)


def marked(text):
    return f"Ж{text}Щ"


def without_marks(text):
    return re.sub("[ЖЩ]", "", text)


def unmarked_words(text):
    outer, count = re.subn("Ж[^ЖЩ]*Щ", " ", text)
    return unmarked_words(outer) if count else re.findall(r"[^\W_]+", text)


def scrambler(random):
    """Drops, repeats and misplaces tags, and keeps the words."""

    def scramble(text):
        parts = [word for word in re.split(r"( )", TAG.sub("", text)) if word]
        for tag in TAG.findall(text):
            for _ in range(random.choice((0, 1, 1, 2))):
                parts.insert(random.randint(0, len(parts)), tag)
        return "".join(parts)

    return scramble


class Page:
    """As a browser reads it."""

    def __init__(self, markup):
        self.root = html5lib.parse(markup, namespaceHTMLElements=False)
        self.elements = [each for each in self.root.iter() if isinstance(each.tag, str)]

    def outline(self):
        """Every element, attribute and text in order, without the marks and with spaces made equal."""
        return [
            (each.tag, {key: plain(value) for key, value in sent(each).items()}, plain(each.text), plain(each.tail))
            for each in self.root.iter()
        ]

    def inventory(self):
        return Counter((each.tag, each.get("href"), each.get("src"), each.get("id")) for each in self.elements)

    def prose(self, element=None):
        element = self.root if element is None else element
        if not isinstance(element.tag, str) or element.tag.rpartition("}")[2] in NOT_PROSE:
            return ""
        return (element.text or "") + "".join(self.prose(child) + (child.tail or "") for child in element)

    def attribute_texts(self):
        return [each.get(name) for each in self.elements for name in TEXT_ATTRIBUTES if each.get(name)]

    def letters(self):
        return Counter(filter(str.isalnum, "".join(self.root.itertext())))


def plain(text):
    return re.sub(r"[ \t\r\n]+", " ", without_marks(text or ""))


def sent(element):
    """Its attributes, with the value that a form sends for an option."""
    is_sent = element.tag == "option" and "value" not in element.attrib
    return {**element.attrib, "value": (element.text or "").strip().replace("Ж", "!")} if is_sent else element.attrib
