"""Attention, alignment, the search tree and studies."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from engine.inspection.maps import Attention, InsideHead
from engine.models.config import Head
from engine.search.options import SearchOptions
from engine.service.job import Request
from engine.service.requests.models import ModelChoice
from engine.text.tokens import Prefix, Tokens

if TYPE_CHECKING:
    from engine.inspection.alignment import Alignment
    from engine.inspection.search_tree import SearchTree
    from engine.studies.findings import Findings
    from engine.studies.study import Study
    from engine.translation.preparing.prepare import Prepared

Target = str | tuple[int, ...] | Tokens  # a translation: text, token ids, or a candidate's tokens


@dataclass(frozen=True)
class Inspected:
    request: "Inspect"
    attention: Attention
    aligning_head: Head | None  # the one that shows the alignment best


@dataclass(frozen=True)
class Inspect(Request[Inspected]):
    model: ModelChoice
    source: "str | Prepared"  # text, or what the model read of a sentence
    target: Target | None  # None is the model's own translation
    options: SearchOptions


@dataclass(frozen=True)
class Aligned:
    request: "AlignWords"
    alignment: "Alignment"


@dataclass(frozen=True)
class AlignWords(Request[Aligned]):
    of: Inspect


@dataclass(frozen=True)
class RankedHeads:
    drops: dict[Head, float]  # how far log P falls without each head, the largest drop first


@dataclass(frozen=True)
class RankHeads(Request[RankedHeads]):
    of: Inspect


@dataclass(frozen=True)
class LookedInside:
    request: "LookInside"
    inside: InsideHead


@dataclass(frozen=True)
class LookInside(Request[LookedInside]):
    of: Inspect
    head: Head
    row: int


@dataclass(frozen=True)
class Traced:
    tree: "SearchTree"


@dataclass(frozen=True)
class TraceSearch(Request[Traced]):
    model: ModelChoice
    source: "str | Prepared"
    options: SearchOptions
    prefix: Prefix = ""


@dataclass(frozen=True)
class Studied:
    request: "RunStudy"
    findings: "Findings"


@dataclass(frozen=True)
class RunStudy(Request[Studied]):
    model: ModelChoice
    study: "Study"
    options: SearchOptions
    run: Path | None = None  # whose checkpoints take the model's place
