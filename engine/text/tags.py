"""The numbered tags that stand for a document's inline markup: `<1>bold</1>`, `<2/>`, and `<3></3>` for no word."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import TypeVar

TAG = re.compile(r"<(?P<closes>/)?(?P<number>[0-9]{1,9})(?P<alone>/)?>")
MARK = re.compile(r"<(\w+)>[\W\d]*</\1>")  # a pair with no word in it, which belongs to the word before it
_CODES_BETWEEN_WORDS = re.compile(r"(?<=[\w.,:;!?])(?:<[0-9]{1,9}/>)++(?=\w)")

Key = TypeVar("Key")


def without_tags(text: str) -> str:
    """For reading. A code between two words may be a break, so it leaves a space."""
    return TAG.sub("", _CODES_BETWEEN_WORDS.sub(" ", text))


def tag_numbers(text: str) -> list[str]:
    """Each once, in the order in which they appear."""
    return list(dict.fromkeys(tag["number"] for tag in TAG.finditer(text)))


def renumbered(text: str, numbers: Mapping[str, str]) -> str:
    """Tags that `numbers` doesn't name stay as they are."""
    return TAG.sub(lambda tag: tag[0].replace(tag["number"], numbers.get(tag["number"], tag["number"])), text)


def pair_tags(tags: Iterable[tuple[Key, Hashable, bool]]) -> dict[Key, Key]:
    """The end of each start. A tag is given as itself, its name, and whether it is an end.

    The pairs nest: a start that is still open when one around it ends gets no partner.
    """
    ends = {}
    waiting: list[tuple[Key, Hashable]] = []
    counts = Counter[Hashable]()
    for tag, name, is_end in tags:
        if not is_end:
            waiting.append((tag, name))
            counts[name] += 1
        while is_end and counts[name]:
            start, opened = waiting.pop()
            counts[opened] -= 1
            if opened == name:
                ends[start] = tag
                break
    return ends
