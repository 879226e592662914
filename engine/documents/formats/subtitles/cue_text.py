"""The lines of a subtitle's cue: their words and tags, and the frame that stays around them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from engine.text.spans import Span

_TAG_NAME = re.compile(r"<(?P<closes>/)?(?P<name>[A-Za-z]+)")
TIME_TAG = re.compile(r"<[0-9:]+\.[0-9]+>")  # when the next words are sung
_MARGIN = re.compile(r"\s*(?:(?:[-–—](?![-\d])|>>+|(?:&gt;){2,}|[♪♫]+)\s*)?")  # a dash or >> is a new speaker
_NOTES = "♪♫"
_BARE = re.compile(rf"\w.*[^\s{_NOTES}]")


@dataclass(eq=False, slots=True)
class Piece:
    """A tag, or the text between two."""

    start: int
    end: int
    text: str
    is_tag: bool
    partner: "Piece | None" = None  # the tag that closes or opens it

    @property
    def opens(self) -> bool:
        return self.partner is not None and self.start < self.partner.start


@dataclass(eq=False, slots=True)
class Line:
    """A line with words. Its lead and trail are spaces, a speaker's dash, and tags around whole lines."""

    cue: int
    lead: str
    pieces: list[Piece]
    trail: str
    previous_end: int  # of the line before it in the file
    is_inside_tags: bool  # a pair of tags goes on from the line before
    words: str = field(init=False)

    def __post_init__(self) -> None:
        self.words = "".join([piece.text for piece in self.pieces if not piece.is_tag])

    @property
    def span(self) -> Span:
        return self.pieces[0].start, self.pieces[-1].end


def read_lines(text: str, spans: list[Span], cue: int, tag: re.Pattern[str]) -> list[Line]:
    """`spans` are the cue's lines in `text`."""
    rows = [list(_pieces(text, span, tag)) for span in spans]
    frame: set[Piece] = set()
    if tags := [piece for row in rows for piece in row if piece.is_tag]:
        _pair_tags(tags)
        edges = {piece for row in rows for piece in _edge_tags(row)}
        frame = {piece for piece in edges if piece.partner is None or piece.partner in edges}
    lines = []
    depth = 0
    for (start, end), row in zip(spans, rows, strict=True):
        if body := _trimmed(row, frame):
            previous_end = start - (2 if text.endswith("\r\n", 0, start) else 1)
            lines.append(
                Line(cue, text[start : body[0].start], body, text[body[-1].end : end], previous_end, depth > 0)
            )
            depth += sum(1 if piece.opens else -1 for piece in body if piece.partner)
    return lines


def _pieces(text: str, span: Span, tag: re.Pattern[str]) -> Iterator[Piece]:
    position, end = span
    for found in tag.finditer(text, *span):
        if found.start() > position:
            yield Piece(position, found.start(), text[position : found.start()], False)
        yield Piece(*found.span(), found[0], True)
        position = found.end()
    if end > position:
        yield Piece(position, end, text[position:end], False)


def _pair_tags(tags: list[Piece]) -> None:
    """A tag that crosses another pair, or is never closed, gets no partner."""
    waiting: list[tuple[str, Piece]] = []
    for tag in tags:
        found = _TAG_NAME.match(tag.text)
        if found is None:
            continue
        name = found["name"].lower()
        if not found["closes"]:
            waiting.append((name, tag))
        elif any(name == opened for opened, _ in waiting):
            while waiting[-1][0] != name:
                waiting.pop()
            tag.partner = waiting.pop()[1]
            tag.partner.partner = tag


def _edge_tags(row: list[Piece]) -> list[Piece]:
    """Those before the line's first word or after its last. A pair around only some words is none."""
    worded = [index for index, piece in enumerate(row) if not piece.is_tag and not _MARGIN.fullmatch(piece.text)]
    edges = row[: worded[0]] + row[worded[-1] + 1 :] if worded else row
    return [piece for piece in edges if piece.is_tag and not TIME_TAG.fullmatch(piece.text)]


def _trimmed(row: list[Piece], frame: set[Piece]) -> list[Piece]:
    """The line without its lead and trail."""
    if len(row) == 1 and not row[0].is_tag and _BARE.fullmatch(row[0].text):
        return row
    inner = [
        i for i, piece in enumerate(row) if (piece not in frame if piece.is_tag else not _MARGIN.fullmatch(piece.text))
    ]
    if not inner:
        return []
    body = row[inner[0] : inner[-1] + 1]
    # A tag of the frame may stand inside one that isn't, and then goes along with it, alone.
    body = [Piece(piece.start, piece.end, piece.text, True) if piece in frame else piece for piece in body]
    if not body[0].is_tag and (margin := _MARGIN.match(body[0].text)):
        body[0] = Piece(body[0].start + margin.end(), body[0].end, body[0].text[margin.end() :], False)
    if not body[-1].is_tag:
        words = body[-1].text.rstrip().rstrip(_NOTES).rstrip()
        body[-1] = Piece(body[-1].start, body[-1].start + len(words), words, False)
    return body
