"""A heading's anchor is made from its words. Once they are translated, a link needs the old one spelled out."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from urllib.parse import quote, unquote

from markdown_it.token import Token

from engine.formats import FORMATS
from engine.formats.html.flow import quoted_value
from engine.formats.templates import MASK, STATEMENT
from engine.text.spans import Edit, Span

_MOST_FILES = 10_000  # of any kind, among which those of a site are looked for
_MOST_CHARACTERS = 2**20  # that are read of each
_FRAGMENT = r"""#([^\s()<>"'\]]+)"""
_OWN_LINK = re.compile(rf"""(?:\]\(\s*<?|\]:\s*<?|href=["']?|ref "){_FRAGMENT}""")
# A heading with an id, or Hugo's shortcodes and front matter. Hugo leaves HTML out.
_TAKES_IDS = re.compile(r"^#.*\{#[\w-]+\}|\{\{[<%] *\w|\A\+\+\+", re.MULTILINE)
_OWN_ID = re.compile(r"\{(?=[^{}]*#\w)[^{}]*+\}\Z")
_PLAIN_ID = re.compile(r"[\w-]+")
_WORDED = ("text", "text_special", "code_inline")


class Anchors:
    def __init__(self, text: str, masked: str) -> None:
        self._text = text
        self._masked = masked
        self._headings: dict[str, Span] = {}
        self._counts = Counter[str]()

    def add_heading(self, tokens: Sequence[Token], span: Span) -> None:
        if _OWN_ID.search(self._text, *span):
            return
        key = _key("".join(token.content for token in tokens if token.type in _WORDED))
        self._headings[f"{key}{self._counts[key] or ''}"] = span  # equal headings are numbered from the second
        self._counts[key] += 1

    def of_linked_headings(self, path: Path | None) -> Iterator[tuple[Span, Edit]]:
        """Each heading that this file or another of its site links to, with what to add to it if it changes."""
        fragments = _OWN_LINK.findall(self._text)
        takes_ids = _takes_ids(self._text)
        for found, text in _links_to(path) if path and self._headings else ():
            fragments += found
            takes_ids |= _takes_ids(text)
        named: set[Span] = set()
        for name in sorted(set(map(unquote, fragments))):
            if span := self._headings.get(_key(name)):
                yield span, self._anchor(span, name, as_id=takes_ids and span not in named)
                named.add(span)

    def _anchor(self, heading: Span, name: str, as_id: bool) -> Edit:
        """It goes before a list of attributes, which must end the line."""
        masks = (each for each in MASK.finditer(self._masked, *heading) if each[0][0] == STATEMENT)
        at = next((each.start() - 1 for each in masks if each.end() == heading[1]), heading[1])
        if as_id and at == heading[1] and _PLAIN_ID.fullmatch(name):
            return Edit(at, at, f" {{#{name}}}")
        return Edit(at, at, f"<a id={quoted_value(name)}></a>")


def _takes_ids(text: str) -> bool:
    """Code may only quote such syntax, and GitHub would show an id as text."""
    return bool(_TAKES_IDS.search("".join(re.split("`+", text)[::2])))


def _key(name: str) -> str:
    """Site generators differ in what they make of spaces, signs and accents."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold()))


def _links_to(path: Path) -> Iterator[tuple[list[str], str]]:
    """The fragments that each other file links to, with its text. An index page goes by its folder's name."""
    if not path.is_file():
        return
    path = path.resolve()
    names = "|".join(re.escape(spelled) for name in (path.stem, path.parent.name) for spelled in (name, quote(name)))
    link = re.compile(rf"(?:{names})(?:\.\w+|/)?{_FRAGMENT}")
    for file in filter(_is_markdown, islice(_files_of_site(path), _MOST_FILES)):
        with suppress(OSError), file.open(encoding="utf-8", errors="replace") as opened:
            text = opened.read(_MOST_CHARACTERS)
            if found := link.findall(text):
                yield found, text


def _files_of_site(path: Path) -> Iterator[Path]:
    """The nearest first. A site reaches up as far as each folder has a Markdown file."""
    seen = None
    for top in path.parents:
        if not any(map(_is_markdown, islice(top.glob("*"), _MOST_FILES))):
            return
        for folder, folders, files in os.walk(top):
            folders[:] = (each for each in folders if not each.startswith(".") and Path(folder, each) != seen)
            yield from (Path(folder, each) for each in (*files, *folders))
        seen = top


def _is_markdown(path: Path) -> bool:
    return path.suffix.lower() in FORMATS["markdown"].extensions and path.is_file()
