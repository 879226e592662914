"""The order that an XLIFF source's codes must keep in a translation."""

import re

from engine.documents.formats.xliff.elements import Element
from engine.documents.formats.xliff.events import ENDS, span_id
from engine.text.tags import TAG


class Order:
    """Codes that say `canReorder="no"` stay in a row behind their first, and a span's end comes after its start."""

    def __init__(self) -> None:
        self._sequences: list[set[str]] = []  # of the codes' numbers
        self._starts: dict[tuple[str, str], int] = {}  # by the name and the id of the code that ends each
        self._spans: list[tuple[int, int]] = []  # those that make no pair of tags, since they overlap another

    def note(self, number: int, code: Element) -> None:
        """Each code of the source, in turn."""
        hint = code.attributes.get("canReorder")
        if hint == "firstNo" or (hint == "no" and not self._sequences):  # the first may be in an earlier segment
            self._sequences.append(set())
        if hint in ("firstNo", "no"):
            self._sequences[-1].add(str(number))
        if code.name in ENDS:
            self._starts[ENDS[code.name], span_id(code)] = number
        elif start := self._starts.get((code.name, span_id(code))):
            self._spans.append((start, number))

    def kept(self, source: str, translation: str) -> str:
        """The translation or, if it breaks the order, its words with the source's tags in the places of its own."""
        if not (self._sequences or self._spans):
            return translation
        tags = list(TAG.finditer(source))
        spellings = dict.fromkeys(tag[0] for tag in tags)
        # A repeated tag will be dropped, and a missing one go to the end.
        placed = list(dict.fromkeys(tag[0] for tag in (*TAG.finditer(translation), *tags) if tag[0] in spellings))
        if self._holds(tags, {spelling: place for place, spelling in enumerate(placed)}):
            return translation
        waiting = iter(spellings)
        return TAG.sub(lambda tag: next(waiting, "") if tag[0] in spellings else tag[0], translation) + "".join(waiting)

    def _holds(self, tags: list[re.Match[str]], places: dict[str, int]) -> bool:
        for numbers in (each for each in self._sequences if len(each) > 1):
            members = [index for index, tag in enumerate(tags) if tag["number"] in numbers]
            row = [places[tag[0]] for tag in tags[members[0] : members[-1] + 1]]
            if row != list(range(row[0], row[0] + len(row))):
                return False
        return all(places.get(f"<{start}/>", -1) < places.get(f"<{end}/>", len(places)) for start, end in self._spans)
