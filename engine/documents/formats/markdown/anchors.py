"""A heading's anchor is made from its words. Once they are translated, a link to it needs the old one spelled out."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from urllib.parse import unquote

from markdown_it.token import Token
from mdit_py_plugins.anchors.index import slugify

from engine.documents.formats.splicing import Fixed
from engine.text.spans import Span

_LINK = re.compile(r"""(?:\]\(\s*<?|\]:\s*<?|href=["']?)#([^\s)>"']+)""")  # inline, by reference, or in HTML
_WORDED = ("text", "text_special", "code_inline")


class Anchors:
    def __init__(self) -> None:
        self._headings: dict[str, Span] = {}
        self._counts = Counter[str]()

    def add_heading(self, tokens: Sequence[Token], span: Span) -> None:
        """It is named as GitHub names it."""
        name = slugify("".join(token.content for token in tokens if token.type in _WORDED))
        earlier = self._counts[name]
        self._counts[name] += 1
        self._headings[f"{name}-{earlier}" if earlier else name] = span

    def of_linked_headings(self, text: str) -> Iterator[tuple[Span, Fixed]]:
        """Each heading that `text` links to, with what to add to it if it changes."""
        linked = {unquote(name).lower() for name in _LINK.findall(text)}
        for name, (start, end) in self._headings.items():
            if name in linked:
                yield (start, end), Fixed((end, end), f'<a id="{name}"></a>')
