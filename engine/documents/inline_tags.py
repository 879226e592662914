"""A document's inline tags in a translation that a person edits."""

import re
from collections import Counter

from engine.text.spans import Span
from engine.text.tags import TAG, pair_tags

_LONGEST_TAG = 12  # characters
_WORD = re.compile(r"<[0-9/]+>|\w+|\S")


def tag_around(text: str, index: int) -> Span | None:
    """The tag that a cursor at `index` would be inside."""
    near = TAG.finditer(text, max(0, index - _LONGEST_TAG), index + _LONGEST_TAG)
    return next((tag.span() for tag in near if tag.start() < index < tag.end()), None)


def missing_tags(source: str, text: str) -> list[str]:
    return list((_counted(source) - _counted(text)).elements())


def tag_problem(source: str, text: str) -> str | None:
    """Why the translation's tags aren't the source's, if they aren't."""
    if "<" not in source:
        return None
    if missing := missing_tags(source, text):
        return f"The tag {missing[0]} is missing."
    if extra := [tag for tag in missing_tags(text, source) if tag in source]:
        return f"The tag {extra[0]} stands twice."
    if (crossed := _crossed(text)) and not _crossed(source):
        return f"The tag {crossed} comes before its start, or inside another pair."
    return None


def with_tag_moved(text: str, cursor: int, forward: bool) -> tuple[str, int] | None:
    """The tag at the cursor, past the next word or back before the last. Also returns the cursor's new place."""
    tag = tag_around(text, cursor - 1) or tag_around(text, cursor + 1)
    if tag is None:
        return None
    spelling = text[slice(*tag)]
    rest = text[: tag[0]] + text[tag[1] :]
    edge = 1 if spelling.startswith("</") else 0  # a closing tag clings to a word's end, and the others to a start
    places = sorted({0, len(rest), *(word.span()[edge] for word in _WORD.finditer(rest))})
    beyond = [place for place in places if (place > tag[0] if forward else place < tag[0])]
    if not beyond:
        return None
    place = beyond[0 if forward else -1]
    return rest[:place] + spelling + rest[place:], place + len(spelling)


def _counted(text: str) -> Counter[str]:
    return Counter(tag[0] for tag in TAG.finditer(text))


def _crossed(text: str) -> str | None:
    """A pair may have its other half in another segment, so only whole pairs count."""
    whole = [tag for tag in TAG.finditer(text) if f"<{tag['number']}>" in text and f"</{tag['number']}>" in text]
    ends = set(pair_tags((tag, tag["number"], bool(tag["closes"])) for tag in whole).values())
    return next((tag[0] for tag in whole if tag["closes"] and tag not in ends), None)
