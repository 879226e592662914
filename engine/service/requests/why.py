"""Why a model chose a word."""

from dataclasses import dataclass
from pathlib import Path

from engine.inspection.why.answers import (
    Attribution,
    By,
    Cell,
    HeadEffects,
    Lens,
    Method,
    NearestPairs,
    Patching,
    Topic,
)
from engine.search.candidate import Candidate
from engine.service.job import Request
from engine.service.requests.inspecting import Inspect


@dataclass(frozen=True)
class Choice:
    """Why this word, and not its foil? With no word, it is about every token."""

    of: Inspect
    word: range | None = None
    foil: str = ""

    def of_every_token(self) -> "Choice":
        return Choice(self.of)


@dataclass(frozen=True)
class Odds:
    topic: Topic
    log_prob: float
    foil_log_prob: float


@dataclass(frozen=True)
class WeighChoice(Request[Odds]):
    choice: Choice


@dataclass(frozen=True)
class Attribute(Request[Attribution]):
    choice: Choice
    method: Method
    steps: int


@dataclass(frozen=True)
class ReadLens(Request[Lens]):
    choice: Choice


@dataclass(frozen=True)
class WeighHeads(Request[HeadEffects]):
    choice: Choice


@dataclass(frozen=True)
class PatchEach(Request[Patching]):
    choice: Choice
    other: str
    by: By


@dataclass(frozen=True)
class TranslatePatched(Request[Candidate]):
    of: PatchEach
    cell: Cell


@dataclass(frozen=True)
class FindNearestPairs(Request[NearestPairs]):
    choice: Choice
    run: Path
