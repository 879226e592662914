"""One line of a glossary, and when two of them contradict each other."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args
from unicodedata import normalize

from engine.system.errors import InputError
from engine.text.check import quoted

Kind = Literal["use", "keep", "avoid"]
KINDS: tuple[Kind, ...] = get_args(Kind)
MAX_TERM_CHARS = 200
_NOT_TEXT = re.compile("[\x00-\x08\x0e-\x1b\ud800-\udfff\ufeff\ufffe\uffff]")


@dataclass(frozen=True, slots=True)
class GlossaryEntry:
    """`use`: translate `source` as `target`. `keep`: never translate `source`.

    `avoid`: never write `target`; with a `source`, only in the sentences that have that term.
    """

    source: str = ""
    target: str = ""
    kind: Kind = "use"
    note: str = ""

    def __post_init__(self) -> None:
        for name in ("source", "target", "note"):
            object.__setattr__(self, name, " ".join(normalize("NFC", _NOT_TEXT.sub("", getattr(self, name))).split()))
        if self.kind not in KINDS:
            raise InputError(f"The kind must be use, keep or avoid, not {quoted(self.kind)}.")
        if self.kind == "keep" and self.target == self.source:
            object.__setattr__(self, "target", "")
        if self.kind == "keep" and self.target:
            raise InputError(f"{quoted(self.source)} is never translated, so it can't have a target.")
        if self.kind != "avoid" and not self.source:
            raise InputError(f"{quoted(self.target)} has no source term." if self.target else "The entry is empty.")
        if self.kind != "keep" and not self.target:
            raise InputError(f"{quoted(self.source)} has no target." if self.source else "The entry is empty.")
        for term in filter(None, (self.source, self.target)):
            if len(term) > MAX_TERM_CHARS:
                raise InputError(f"{quoted(term)} is longer than a term's limit of {MAX_TERM_CHARS} characters.")
            if not any(map(str.isalnum, term)):
                raise InputError(f"{quoted(term)} has no letter or digit.")

    @property
    def wording(self) -> str:
        """What the translation must have or, for `avoid`, must not."""
        return self.target or self.source

    def __str__(self) -> str:
        if self.kind == "use":
            return f"{quoted(self.source)} is to be {quoted(self.target)}"
        if self.kind == "keep":
            return f"{quoted(self.source)} is never translated"
        return f"{quoted(self.target)} is never used" + (f" for {quoted(self.source)}" if self.source else "")


class Problem(NamedTuple):
    """A row of a file that was left out or, with no line, a remark on how the file was read."""

    line: int | None
    message: str

    def __str__(self) -> str:
        return self.message if self.line is None else f"Line {self.line:,}: {self.message}"


class Ledger:
    """Collects entries, each once, and tells which earlier one a new one contradicts."""

    def __init__(self, entries: Iterable[GlossaryEntry] = ()) -> None:
        self.entries: dict[tuple[str, str, Kind], GlossaryEntry] = {}
        self._by_source = defaultdict[tuple[str, Kind], list[GlossaryEntry]](list)
        self._by_wording = defaultdict[tuple[str, bool], list[GlossaryEntry]](list)  # and by whether it is avoided
        for entry in entries:
            if rival := self.add(entry):
                raise InputError(f"Two entries conflict: {entry}, but {rival}.")

    def add(self, entry: GlossaryEntry) -> GlossaryEntry | None:
        """Returns the entry that keeps it out, if one does."""
        is_avoided = entry.kind == "avoid"
        wording = entry.wording.casefold()
        for other in self._by_wording.get((wording, not is_avoided), ()):
            if not (entry.source and other.source) or entry.source == other.source:
                return other
        if not is_avoided:
            for other in self._by_source.get((entry.source, "use" if entry.kind == "keep" else "keep"), ()):
                if other.wording != entry.wording:
                    return other
        if self.entries.setdefault((entry.source, entry.target, entry.kind), entry) is entry:
            self._by_source[entry.source, entry.kind].append(entry)
            self._by_wording[wording, is_avoided].append(entry)
        return None
