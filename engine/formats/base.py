"""What every document format offers: its translation units, and a copy of the file with their translations.

`codes` numbers inline markup, `source_text` and `splicing` change a text file in place, and `messages` reads the
syntax of a program's messages.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, Self

from engine.text.languages import parts_of

MAX_DOCUMENT_BYTES = 100 * 2**20  # of a file, and of any part unpacked from it
MAX_NESTING = 200  # elements, or inline codes, inside each other
MAX_TAGS = 10_000  # in one unit
RIGHT_TO_LEFT = {"Arab", "Hebr", "Thaa", "Syrc", "Nkoo", "Adlm"}
NO_TAGS: Mapping[int, str] = {}  # shared, since a file may have a million units

LeftoverKind = Literal["hidden", "comment", "deletion", "front matter", "syntax", "code", "field", "credits", "stray"]


@dataclass(frozen=True, slots=True)
class Unit:
    """A paragraph, cell, attribute, group of cues or message.

    Inline markup shows as numbered tags: `<1>bold</1>`, `<2/>`. A line feed is a break that the translation keeps,
    and the lines are translated apart, so a format turns mere wrapping into spaces.
    """

    id: str  # the same each time that the file is opened
    text: str
    translation: str | None = None  # what the file already has
    confirmed: bool = False
    context: str = ""  # tells equal texts apart, as gettext's msgctxt does
    key_mark: str = ""  # _ or &, if it is a menu's or a button's and had an access key. Its capitals make no name
    # For the translator to see:
    notes: tuple[str, ...] = field(default=(), compare=False)  # lines such as "Speaker: Ann"
    is_heading: bool = field(default=False, compare=False)
    tags: Mapping[int, str] = field(default_factory=lambda: NO_TAGS, compare=False)  # what each numbered tag stands for


@dataclass(frozen=True)
class Target:
    """A unit's translation, with the unit's tags."""

    text: str
    confirmed: bool = False


class Fault(NamedTuple):
    """A translation breaks a rule of its file."""

    unit_id: str
    message: str


class Leftover(NamedTuple):
    """Prose that is in the copy as the source has it, or that a reader of the copy doesn't see."""

    kind: LeftoverKind
    place: str  # such as "Line 3"
    text: str


class Format(ABC):
    """One file, opened. A file that can't be used raises InputError; the caller puts the file's name before it."""

    language = ""  # of the translations that it holds, if it is bilingual and says so
    source_language = ""
    can_merge = False
    path: Path | None = None  # of the file, which others beside it may link to

    @abstractmethod
    def __init__(self, data: bytes, encoding: str = "utf-8") -> None:
        """`encoding` is for a text file that doesn't declare its own."""

    @abstractmethod
    def units(self) -> list[Unit]:
        """In reading order."""

    @abstractmethod
    def write(self, targets: Mapping[str, Target], language: str) -> bytes:
        """The file with the translations, by unit id. A unit with no entry stays as it is. May be called again.

        `language` is a tag such as de or pt-BR. If it is empty, the file's language labels stay.
        """

    def faults(self, targets: Mapping[str, Target]) -> Iterator[Fault]:
        """What a person should look at if these are written. Few formats have rules for a translation."""
        return iter(())

    @abstractmethod
    def is_intact(self, written: bytes) -> bool:
        """Whether a copy that `write` made still has this file's structure, when it is parsed again."""

    def leftovers(self) -> list[Leftover]:
        return []

    def merged(self, earlier: Self) -> bytes:
        """This file with the translations of an earlier one, if the format `can_merge`."""
        raise NotImplementedError


def is_right_to_left(language: str) -> bool:
    return parts_of(language).maximize().script in RIGHT_TO_LEFT
