"""How a stored source differs from a sentence, for showing."""

from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from rapidfuzz.distance import LCSseq

from engine.memory.wording import PIECE
from engine.text.spans import Span

_Change = tuple[str, int, int, int, int]  # its kind, and the pieces' range in the old text and in the new


class Tracked(NamedTuple):
    """Two texts as one, the way a word processor tracks changes."""

    text: str
    removed: list[Span]
    added: list[Span]


def tracked(old: str, new: str) -> Tracked:
    """`new`, with the words that only `old` has put in where they stood."""
    sides = [_spaced_pieces(text) for text in (old, new)]
    found = Tracked("", [], [])
    changes = LCSseq.opcodes(*([piece.strip() for piece in side] for side in sides))
    for kind, old_start, old_end, new_start, new_end in _removals_first(changes.as_list()):
        part = "".join(sides[0][old_start:old_end] if kind == "delete" else sides[1][new_start:new_end])
        if found.text[-1:].isalnum() and part[0].isalnum() and " " in old + new:  # both began their sentence
            part = f" {part}"
        text = found.text + part if found.text else part.lstrip()
        if kind != "equal":
            (found.removed if kind == "delete" else found.added).append((len(text) - len(part.lstrip()), len(text)))
        found = found._replace(text=text)
    return found


def _spaced_pieces(text: str) -> list[str]:
    """Each with the space before it."""
    ends = [0, *(piece.end() for piece in PIECE.finditer(text))]
    return [text[start:end] for start, end in pairwise(ends)]


def _removals_first(changes: list[_Change]) -> Iterator[_Change]:
    for _, run in groupby(changes, lambda change: change[0] == "equal"):
        yield from sorted(run)  # "delete" sorts before "insert"
