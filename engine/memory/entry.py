"""One pair of a memory."""

from typing import Any, NamedTuple

from engine.system.errors import InputError
from engine.text.tags import renumbered, tag_numbers

Languages = tuple[str, str]  # source and target, however they are spelled: en, en-GB, English
MAX_SIDE_CHARS = 20_000


class Entry(NamedTuple):
    """It never changes: a correction makes a new entry. The later of two has the higher id."""

    id: int
    source: str
    target: str
    confirmed: bool  # a person wrote or approved it here. Otherwise it was imported
    context: str = ""  # tells equal sources apart, as gettext's msgctxt does
    variety: str = ""  # the target's language in full, such as pt-BR. Empty in an entry of format version 1

    def numbered_as(self, sentence: str) -> "Entry":
        """With the tag numbers of `sentence`, if its source has as many. They depend on a sentence's place."""
        own = tag_numbers(self.source)
        wanted = tag_numbers(sentence)
        if len(own) != len(wanted):
            return self
        numbers = dict(zip(own, wanted, strict=True))
        return self._replace(source=renumbered(self.source, numbers), target=renumbered(self.target, numbers))

    def to_json(self) -> dict[str, Any]:
        return self._asdict()


def is_too_long(source: str, target: str) -> bool:
    return max(len(source), len(target)) > MAX_SIDE_CHARS


def require_storable(source: str, target: str) -> None:
    if not (source.strip() and target.strip()):
        raise InputError("A memory's entry needs both a source and a translation.")
    if is_too_long(source, target):
        raise InputError(f"Each side of a memory's entry can have at most {MAX_SIDE_CHARS:,} characters.")
