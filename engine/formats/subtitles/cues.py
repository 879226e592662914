"""A cue's lines with their tags, and the sharing of a translated sentence over the lines of its source."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import NamedTuple

import regex

from engine.formats.codes import Code
from engine.text.spans import Span
from engine.text.tags import pair_tags

_TAG_NAME = re.compile(r"<(?P<closes>/)?(?P<name>[A-Za-z]+)")
TIME_TAG = re.compile(r"<[0-9:]+\.[0-9]+>")  # when the next words are sung
# A dash or >> is a new speaker, and dots go on from the last cue.
_MARGIN = re.compile(r"\s*(?:(?:[-–—](?![-\d])|>>+|(?:&gt;){2,}|[♪♫]+)\s*)?(?:(?:\.\.+|…)\s*(?=\w))?")
_NOTES = "♪♫"
_BARE = re.compile(rf"\w.*[^\s{_NOTES}]")


@dataclass(eq=False, slots=True)
class CueToken:
    """A tag, or the text between two."""

    start: int
    end: int
    text: str
    is_tag: bool
    partner: "CueToken | None" = None  # the tag that closes or opens it

    @property
    def opens(self) -> bool:
        return self.partner is not None and self.start < self.partner.start


@dataclass(eq=False, slots=True)
class Line:
    """A line with words. Its lead and trail are spaces, a speaker's dash, and tags around whole lines."""

    cue: int
    lead: str
    pieces: list[CueToken]
    trail: str
    previous_end: int  # of the line before it in the file
    is_inside_tags: bool  # a pair of tags goes on from the line before
    words: str = field(init=False)

    def __post_init__(self) -> None:
        self.words = "".join([piece.text for piece in self.pieces if not piece.is_tag])

    @property
    def span(self) -> Span:
        return self.pieces[0].start, self.pieces[-1].end


def lines_of_cue(text: str, spans: list[Span], cue: int, tag: re.Pattern[str]) -> list[Line]:
    """`spans` are the cue's lines in `text`."""
    rows = [list(_pieces(text, span, tag)) for span in spans]
    frame: set[CueToken] = set()
    if tags := [piece for row in rows for piece in row if piece.is_tag]:
        _find_partners(tags)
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


def _pieces(text: str, span: Span, tag: re.Pattern[str]) -> Iterator[CueToken]:
    position, end = span
    for found in tag.finditer(text, *span):
        if found.start() > position:
            yield CueToken(position, found.start(), text[position : found.start()], False)
        yield CueToken(*found.span(), found[0], True)
        position = found.end()
    if end > position:
        yield CueToken(position, end, text[position:end], False)


def _find_partners(tags: list[CueToken]) -> None:
    """A tag that crosses another pair, or is never closed, gets no partner."""
    named = ((tag, _TAG_NAME.match(tag.text)) for tag in tags)
    for start, end in pair_tags(
        (tag, name["name"].lower(), bool(name["closes"])) for tag, name in named if name
    ).items():
        start.partner, end.partner = end, start


def _edge_tags(row: list[CueToken]) -> list[CueToken]:
    """Those before the line's first word or after its last. A pair around only some words is none."""
    worded = [index for index, piece in enumerate(row) if not piece.is_tag and not _MARGIN.fullmatch(piece.text)]
    edges = row[: worded[0]] + row[worded[-1] + 1 :] if worded else row
    return [piece for piece in edges if piece.is_tag and not TIME_TAG.fullmatch(piece.text)]


def _trimmed(row: list[CueToken], frame: set[CueToken]) -> list[CueToken]:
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
    body = [CueToken(piece.start, piece.end, piece.text, True) if piece in frame else piece for piece in body]
    if not body[0].is_tag and (margin := _MARGIN.match(body[0].text)):
        body[0] = CueToken(body[0].start + margin.end(), body[0].end, body[0].text[margin.end() :], False)
    if not body[-1].is_tag:
        words = body[-1].text.rstrip().rstrip(_NOTES).rstrip()
        body[-1] = CueToken(body[-1].start, body[-1].start + len(words), words, False)
    return body


Tags = tuple[str, str]  # a code's opening and its closing, which is empty if it stands alone

_CUT = regex.compile(
    r"(?<=[^ «]) ++(?=[^!?;:»–—-])"  # French sets marks off by a space, and a leading dash is a new speaker
    r"|(?<=[\p{Han}\p{Hiragana}，。、！？])(?=[\p{Han}\p{Katakana}])"
    r"|(?<=\p{Thai})(?=[เแโใไ])"  # vowels that start a syllable
)
_CLAUSE_ENDS = ",;:.!?…，。、；：！？"
# What a cut gains or loses by its place, as a share of an average part's length.
_AFTER_A_CLAUSE = 0.25
_INSIDE_TAGS = 0.3


class Letter(NamedTuple):
    """A character, or a code with no text in it."""

    text: str
    is_code: bool
    within: tuple[Code[Tags], ...]  # the pairs around it, the outermost first


def letters_of(nodes: Sequence[str | Code[Tags]], within: tuple[Code[Tags], ...] = ()) -> Iterator[Letter]:
    for node in nodes:
        if isinstance(node, str):
            yield from (Letter(character, False, within) for character in node)
        elif any(isinstance(child, Code) or child.strip(" ") for child in node.children):
            yield from letters_of(node.children, (*within, node))
        else:  # a space may be dropped at a cut, and mustn't take its tags along
            yield Letter("".join(node.markup), True, within)
            yield from letters_of(node.children, within)


def shared_out(letters: Sequence[Letter], lengths: Sequence[int]) -> list[Sequence[Letter]]:
    """A part for each length, in proportion. If there are too few words, the last parts are empty."""
    if len(lengths) == 1:
        return [_stripped(letters)]
    places = [index for index, letter in enumerate(letters) if not letter.is_code]
    text = "".join(letters[index].text for index in places)
    cuts = [found.start() for found in _CUT.finditer(text)]
    count = min(len(lengths) - 1, len(cuts))
    chosen = []
    first = 0
    for done, share in enumerate(accumulate(lengths[:count]), 1):
        even = len(text) * share / max(1, sum(lengths))
        choices = range(first, len(cuts) - (count - done))  # each later part needs a word too
        costs = {
            choice: abs(cuts[choice] - even) * len(lengths) / len(text)
            - _AFTER_A_CLAUSE * (text[cuts[choice] - 1] in _CLAUSE_ENDS)
            + _INSIDE_TAGS * bool(letters[places[cuts[choice]]].within)
            for choice in choices
        }
        best = min(costs, key=costs.__getitem__)
        chosen.append(places[cuts[best]])
        first = best + 1
    parts = [_stripped(letters[start:end]) for start, end in pairwise([0, *chosen, len(letters)])]
    return parts + [()] * (len(lengths) - len(parts))


def _stripped(letters: Sequence[Letter]) -> Sequence[Letter]:
    start = 0
    end = len(letters)
    while start < end and letters[start].text == " ":
        start += 1
    while start < end and letters[end - 1].text == " ":
        end -= 1
    return letters[start:end]


def text_and_tags(letters: Sequence[Letter]) -> Iterator[tuple[str, bool]]:
    """Text and tags, each with whether it is a tag. A pair that was cut is closed here, and opens again in the rest."""
    open_pairs: tuple[Code[Tags], ...] = ()
    text = ""
    for letter in [*letters, Letter("", True, ())]:
        if letter.is_code or letter.within is not open_pairs:
            shared = sum(opened is pair for opened, pair in zip(open_pairs, letter.within, strict=False))
            tags = [pair.markup[1] for pair in reversed(open_pairs[shared:])]
            tags += [pair.markup[0] for pair in letter.within[shared:]]
            yield text, False
            yield "".join(tags) + (letter.text if letter.is_code else ""), True
            text = ""
            open_pairs = letter.within
        if not letter.is_code:
            text += letter.text
