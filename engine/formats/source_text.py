"""A text file's characters, edits to them, and the way back to the same bytes."""

import codecs
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from engine.files.text_files import decode, find_encoding
from engine.formats.base import Leftover, LeftoverKind
from engine.text.spans import Edit, Span

_BYTE_ORDER_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16le", codecs.BOM_UTF16_BE: "utf-16be"}


@dataclass(frozen=True)
class Encoded:
    text: str  # with its own line ends, and no byte order mark
    encoding: str
    byte_order_mark: bytes = b""

    @classmethod
    def read(cls, data: bytes, encoding: str) -> "Encoded":
        """A byte order mark overrides `encoding`."""
        mark = next((mark for mark in _BYTE_ORDER_MARKS if data.startswith(mark)), b"")
        encoding = _BYTE_ORDER_MARKS.get(mark, encoding)
        text = "".join(decode([data], encoding, "It"))
        return cls(text, encoding, mark)

    def can_hold(self, text: str) -> bool:
        try:
            self.encode(text)
            # The web reads ASCII and Latin-1 as windows-1252, but other programs take the label at its word.
            with suppress(LookupError):
                "".join(set(text) - self._characters).encode(self.encoding)
        except UnicodeEncodeError:
            return False
        return True

    @cached_property
    def _characters(self) -> set[str]:
        return set(self.text)

    def reread(self, written: bytes) -> str:
        """A copy's text. It is in this file's encoding, or else in UTF-8."""
        if b"\0" not in written:  # as UTF-16 has
            with suppress(UnicodeDecodeError):
                return written.decode("utf-8-sig")
        return Encoded.read(written, self.encoding).text

    def decode(self, data: bytes) -> str:
        """Bytes that the text spells out as numbers."""
        return find_encoding(self.encoding).codec_info.decode(data, "replace")[0]

    def encode(self, text: str) -> bytes:
        """In the file's own encoding. Where that can't hold `text`, the format writes UTF-8 and declares so."""
        return self.byte_order_mark + find_encoding(self.encoding).codec_info.encode(text)[0]


LINE_END = re.compile(r"\r\n|\r|\n")


def edited(text: str, edits: Iterable[Edit], start: int = 0, end: int | None = None) -> str:
    """`text[start:end]` with the edits, which don't overlap. Insertions at one place keep their order."""
    pieces = []
    for edit in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [text[start : edit.start], edit.text]
        start = edit.end
    return "".join([*pieces, text[start:end]])


def line_end_of(text: str) -> str:
    found = LINE_END.search(text)
    return found[0] if found else "\n"


def line_spans(text: str) -> list[Span]:
    """Without their line ends."""
    ends = list(LINE_END.finditer(text))
    return list(zip([0, *(end.end() for end in ends)], [*(end.start() for end in ends), len(text)], strict=True))


def by_line(text: str, found: Iterable[tuple[int, LeftoverKind, str]]) -> list[Leftover]:
    """Each is given with its position in `text`."""
    leftovers = []
    line, last = 1, 0
    for position, kind, words in sorted(found):
        line += len(LINE_END.findall(text, last, position))
        last = position
        leftovers.append(Leftover(kind, f"Line {line:,}", words))
    return leftovers
