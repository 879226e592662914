"""Quotations and brackets: which mark closes which."""

import re

from engine.text.spans import Span

# Each opening mark, with those that close it in one language or another.
_CLOSERS = {
    "(": ")",
    "[": "]",
    "{": "}",
    "（": "）",
    "【": "】",
    "「": "」",
    "『": "』",
    "《": "》",
    '"': '"”',
    "'": "'’",
    "“": '”"',
    "‘": "’'",
    "„": '“”"',
    "‚": "‘’",
    "«": "»",
    "»": "«",
    "‹": "›",
    "›": "‹",
}
OPENING_MARKS = "".join(_CLOSERS)
_MARK = re.compile(f"[{re.escape(OPENING_MARKS + ''.join(_CLOSERS.values()))}]")
_SHORTENED_WORD = re.compile(r"\d0s?\b|\d\d\b(?!\S*['’])|(?:em|tis|twas|cause|til|n|s)\b")
_DEEPEST = 4


def enclosed_spans(prose: str, longest: int) -> list[Span]:
    """The quoted and bracketed stretches of at most `longest` characters, marks included, in the order that they end.

    A stray mark pairs with nothing, or with nothing far away.
    """
    spans = []
    opened: list[int] = []
    for found in _MARK.finditer(prose):
        position = found.start()
        opened = [start for start in opened[-_DEEPEST:] if position - start < longest]
        partners = [i for i, start in enumerate(opened) if found[0] in _CLOSERS[prose[start]]]
        if partners and _can_close(prose, position):
            spans.append((opened[partners[-1]], position + 1))
            del opened[partners[-1] :]
        elif found[0] in _CLOSERS and _can_open(prose, position):
            opened.append(position)
    return spans


def _can_open(prose: str, position: int) -> bool:
    mark = prose[position]
    before = prose[position - 1 : position]
    after = prose[position + 1 : position + 2]
    if mark in "'‘" and _SHORTENED_WORD.match(prose[position + 1 : position + 12]):
        return False
    if mark in "\"'“‘»›":
        return not after.isspace() and not _is_spaced_letter(before)
    return True


def _can_close(prose: str, position: int) -> bool:
    if prose[position] not in "\"'’“‘«‹":
        return True
    return not prose[position - 1].isspace() and not _is_spaced_letter(prose[position + 1 : position + 2])


def _is_spaced_letter(character: str) -> bool:
    """Chinese and Japanese set their quote marks between letters."""
    return character.isalnum() and character < "\u3000"
