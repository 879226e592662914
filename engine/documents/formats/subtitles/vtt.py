"""WebVTT subtitles."""

import html
import re
from collections.abc import Mapping, Sequence
from itertools import takewhile

from engine.documents.formats.base import Target
from engine.documents.formats.edits import Edit, edited
from engine.documents.formats.labels import fits
from engine.documents.formats.subtitles.format import BROKEN_ARROW, FULL_TIME, Subtitles
from engine.system.errors import InputError
from engine.text.spans import Span

_HEADER = re.compile(r"\s*WEBVTT\b[^\r\n]*+(?:(?:\r\n|\r|\n)(?![^\r\n]*-->)[^\r\n]++)*+")  # up to a gap or a cue
_LANGUAGE = re.compile(r"(?<=[\r\n])lang(?:uage)?[ \t]*:[ \t]*(?P<tag>[\w-]+)", re.IGNORECASE)
# Ruby says how to read the source's characters. Neither the model nor the translation has a use for it.
_RUBY = re.compile(r"<rt\b[^<>]*>[^<>]*|</?(?:ruby|rt)\b[^<>]*>")


class Vtt(Subtitles):
    tag = re.compile(r"<(?!/?(?:ruby|rt)\b)[/A-Za-z0-9][^<>]*>")
    broken_timing = re.compile(rf"{BROKEN_ARROW}|{FULL_TIME}-++$")  # a time alone may be a cue's id or its text

    def __init__(self, data: bytes, encoding: str = "utf-8") -> None:
        super().__init__(data, encoding)
        header = _HEADER.match(self.file.text)
        if header is None:
            raise InputError("It isn't WebVTT: it doesn't start with WEBVTT.")
        self._label = _LANGUAGE.search(header[0])

    def payload(self, lines: Sequence[Span]) -> list[Span]:
        """After an empty line come comments, and the next cue's id."""
        text = self.file.text
        own = list(takewhile(lambda line: line[0] < line[1], lines))
        # Strictly, a line of spaces is text. As the only gap before the next cue, it was meant to be empty.
        if len(own) == len(lines):
            own[1:] = takewhile(lambda line: text[slice(*line)].strip(), own[1:])
        return own

    def unescaped(self, text: str) -> str:
        return html.unescape(_RUBY.sub("", text))

    def escaped(self, text: str) -> str:
        return html.escape(text, quote=False)

    def write(self, targets: Mapping[str, Target], language: str) -> bytes:
        edits = list(self.edits(targets))
        if self._label and targets and not fits(self._label["tag"], language):
            edits.append(Edit(*self._label.span("tag"), language))
        text = edited(self.file.text, edits)
        return text.encode("utf-8-sig" if self.file.byte_order_mark else "utf-8")  # players read nothing else
