"""Sharing a translated sentence out over the cues and lines that its source had."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import regex

from engine.documents.formats.codes import Code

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


def runs_of(letters: Sequence[Letter]) -> Iterator[tuple[str, bool]]:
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
