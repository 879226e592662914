"""A document keeps to one kind of apostrophe, whichever a model or a memory prefers."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from engine.text.spans import Edit

STRAIGHT = "'"
CURLY = "’"
_TELLING_TEXTS = 1000
_WITH_APOSTROPHE = re.compile(r"(?<![\w'’])\w++(?:['’][^\W\d_]\w*+)++")


def apostrophe_of(translations: Iterable[str], sources: Iterable[str]) -> str | None:
    """The commoner kind in what people have translated of a document, else in its source. None if neither has any."""
    for texts in (translations, sources):
        text = "".join(islice(texts, _TELLING_TEXTS))
        if STRAIGHT in text or CURLY in text:
            return max(STRAIGHT, CURLY, key=text.count)
    return None


def apostrophe_edits(text: str, source: str, apostrophe: str) -> Iterator[Edit]:
    """A name or a piece of code stays as the source spells it."""
    other = CURLY if apostrophe == STRAIGHT else STRAIGHT
    for word in _WITH_APOSTROPHE.finditer(text) if other in text else ():
        if word[0] not in source:
            yield from (Edit(at, at + 1, apostrophe) for at in range(*word.span()) if text[at] == other)
