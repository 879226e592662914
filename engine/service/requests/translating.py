"""Translating, completing and checking text."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from engine.search.options import SearchOptions
from engine.service.job import Request
from engine.service.requests.models import ModelChoice
from engine.text.check import Check
from engine.text.tokens import Prefix

if TYPE_CHECKING:
    from engine.translation.completing import WordChoice
    from engine.translation.knn.votes import Sway
    from engine.translation.results import Sentence, Translation


@dataclass(frozen=True)
class Translated:
    request: "Translate"
    translations: "list[Translation]"  # one for each text
    seconds: float
    slowdown: str | None  # why decoding is slower than the device allows, if it is


@dataclass(frozen=True)
class Translate(Request[Translated]):
    """Each text is one segment: it isn't split, nor checked."""

    model: ModelChoice
    texts: tuple[str, ...]
    options: SearchOptions
    prefix: Prefix = ""


@dataclass(frozen=True)
class Completed:
    request: "Complete"
    rest: str
    is_whole: bool


@dataclass(frozen=True)
class Complete(Request[Completed]):
    """What should follow the typed start of a translation. It reports the first word ahead of the rest."""

    model: ModelChoice
    source: str
    typed: str
    options: SearchOptions


@dataclass(frozen=True)
class WeighedWords:
    request: "WeighWords"
    words: "list[WordChoice]"


@dataclass(frozen=True)
class WeighWords(Request[WeighedWords]):
    """The words that could follow `before` in a translation."""

    model: ModelChoice
    source: str
    before: str
    options: SearchOptions


@dataclass(frozen=True)
class FoundSways:
    request: "FindSways"
    sways: "list[Sway]"


@dataclass(frozen=True)
class FindSways(Request[FoundSways]):
    """The words of a candidate that the memory made likelier."""

    model: ModelChoice
    sentence: "Sentence"
    rank: int
    options: SearchOptions


@dataclass(frozen=True)
class Checked:
    request: "CheckSegments"
    checks: list[tuple[Check, ...]]  # for each subject


@dataclass(frozen=True)
class CheckSegments(Request[Checked]):
    model: ModelChoice
    subjects: "tuple[Translation | tuple[str, str], ...]"  # the model's own, or anyone's as (source, translation)


@dataclass(frozen=True)
class TranslatedFile:
    output: Path
    warnings: list[str]


@dataclass(frozen=True)
class TranslateFile(Request[TranslatedFile]):
    model: ModelChoice
    source: Path
    output: Path
    options: SearchOptions
    encoding: str = "utf-8"
