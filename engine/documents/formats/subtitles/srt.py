"""SubRip subtitles."""

import re
from collections.abc import Mapping, Sequence

from engine.documents.formats.base import Target
from engine.documents.formats.edits import edited
from engine.documents.formats.subtitles.format import BROKEN_ARROW, FULL_TIME, Subtitles
from engine.system.errors import InputError
from engine.text.spans import Span

_LOOK_ALIKES = str.maketrans("<>{}", "‹›()")


class Srt(Subtitles):
    tag = re.compile(r"</?(?:[bius]|font)(?:\s[^<>]*)?>|\{\\[^{}]*\}|\{/?[biu]\}", re.IGNORECASE)
    broken_timing = re.compile(rf"{BROKEN_ARROW}|{FULL_TIME}-*+$")

    def __init__(self, data: bytes, encoding: str = "utf-8") -> None:
        super().__init__(data, encoding)
        if not self.cues and self.file.text.strip():
            raise InputError("It isn't SRT: no line has a timing such as 00:00:01,000 --> 00:00:02,000.")

    def payload(self, lines: Sequence[Span]) -> list[Span]:
        """Players read on past a blank line, up to the next cue's number."""
        text = self.file.text
        filled = [line for line in lines if text[slice(*line)].strip()]
        is_followed = bool(lines) and lines[-1][1] < len(text)
        # A number with a blank line after it, and none before, is this cue's own text.
        is_own = bool(filled) and filled[-1] != lines[-1] and filled == list(lines[: len(filled)])
        has_number = is_followed and filled and text[slice(*filled[-1])].strip("\ufeff \t").isdigit() and not is_own
        return filled[:-1] if has_number else filled

    def unescaped(self, text: str) -> str:
        return text

    def escaped(self, text: str) -> str:
        """SRT has no escapes, so what would be read as a tag or a timing is respelled."""
        return self.tag.sub(lambda tag: tag[0].translate(_LOOK_ALIKES), re.sub(r"(?<!-)--++>", "→", text))

    def write(self, targets: Mapping[str, Target], language: str) -> bytes:
        text = edited(self.file.text, self.edits(targets))
        # A byte order mark is SRT's only way to name its encoding.
        return self.file.encode(text) if self.file.can_hold(text) else text.encode("utf-8-sig")
