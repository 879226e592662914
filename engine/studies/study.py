"""What a study asks, and the quantities that it measures. No torch."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from engine.corpora.spec import CorpusSpec
from engine.inspection.heads import Pattern
from engine.inspection.origin import heads_in_words
from engine.inspection.why.answers import By
from engine.models.config import Head, Kind
from engine.studies.intervals import Estimate
from engine.system.errors import SettingError

StudyKind = Literal["contrast", "heads", "pattern", "patch", "bleu", "pruning"]
USUAL_CHECKPOINTS = 10
USUAL_RANKING_ROWS = 16
TOKEN_PARTS = ("before", "at", "after")  # the place where the two sources, or the target and its rival, differ


class StudyInfo(NamedTuple):
    title: str
    question: str
    needs: tuple[str, ...]  # the columns that it can't do without, beside the source


KINDS: dict[StudyKind, StudyInfo] = {
    "contrast": StudyInfo("Contrast", "How often does the model prefer the target to its rival?", ("target", "rival")),
    "heads": StudyInfo("Head ranking", "What does the target lose, on average, without each head?", ()),
    "pattern": StudyInfo("Pattern", "Which heads follow a pattern, such as looking at the previous token?", ()),
    "patch": StudyInfo("Patch", "Which places carry the difference between two sources?", ("other",)),
    "bleu": StudyInfo(
        "BLEU with heads off", "What does BLEU lose without the heads that are switched off?", ("target",)
    ),
    "pruning": StudyInfo("Pruning curve", "How does BLEU fall as heads go, the least needed first?", ("target",)),
}


@dataclass(frozen=True)
class Study:
    kind: StudyKind
    file: CorpusSpec | Path | str  # sentences, any corpus, or a table of contrastive pairs
    pattern: Pattern = "previous token"
    by: By = "head"
    prune: Kind | None = None  # the one kind of attention that is pruned; None is all
    ranking_rows: int = USUAL_RANKING_ROWS  # they decide the order of pruning, and aren't scored; at most half
    tokenizer: str = "auto"  # BLEU's
    most_rows: int | None = None
    most_checkpoints: int = USUAL_CHECKPOINTS  # of a run, evenly spread

    def __post_init__(self) -> None:
        for name, value, choices in (
            ("kind of study", self.kind, get_args(StudyKind)),
            ("pattern", self.pattern, get_args(Pattern)),
            ("way to patch", self.by, get_args(By)),
            ("kind of attention", self.prune or "cross", get_args(Kind)),
        ):
            if value not in choices:
                raise SettingError(f"Unknown {name} {value!r}. Choose from: {', '.join(choices)}.")
        for name in ("ranking_rows", "most_rows", "most_checkpoints"):
            count = getattr(self, name)
            if count is not None and count < 1:
                raise SettingError(f"{name} must be at least 1, not {count}.")

    @property
    def corpus(self) -> CorpusSpec:
        return self.file if isinstance(self.file, CorpusSpec) else CorpusSpec(files=(Path(self.file),))

    @property
    def title(self) -> str:
        detail = {"pattern": f": {self.pattern}", "patch": f" by {self.by}"}
        return KINDS[self.kind].title + detail.get(self.kind, "")

    def settings(self) -> dict[str, str]:
        """Those that bear on its kind."""
        own: dict[str, dict[str, str]] = {
            "pattern": {"pattern": self.pattern},
            "patch": {"by": self.by},
            "pruning": {"prune": self.prune or "all", "ranking_rows": str(self.ranking_rows)},
        }
        corpus = self.corpus
        return {
            "study": self.kind,
            **own.get(self.kind, {}),
            "file": ", ".join(path.name for path in corpus.files),
            "columns": ",".join(corpus.columns or corpus.languages or ()),
        }


class Quantity(NamedTuple):
    name: str
    format: str
    of_one: str  # what a single sentence shows
    format_of_one: str

    def interval(self, estimate: Estimate) -> str:
        return "" if math.isnan(estimate.low) else f"{estimate.low:{self.format}} to {estimate.high:{self.format}}"


ACCURACY = Quantity("accuracy", ".1%", "margin", "z.2f")  # the share of margins above 0
MARGIN = Quantity("margin", "z.2f", "margin", "z.2f")
LOG_P = Quantity("log P", "z.2f", "log P", "z.2f")
DIFFERENCE = Quantity("difference", "z.2f", "difference", "z.2f")
FALL = Quantity("fall without it", "z.2f", "fall", "z.2f")
WEIGHT = Quantity("weight", "z.2f", "weight", "z.2f")
BITS = Quantity("bits", "z.2f", "bits", "z.2f")
SHARE = Quantity("share", "z.1%", "share", "z.0%")
BLEU = Quantity("BLEU", "z.1f", "chrF", "z.1f")
BLEU_CHANGE = Quantity("change in BLEU", "z.1f", "change in chrF", "z.1f")


class GridCell(NamedTuple):
    """A cell of a grid."""

    kind: Kind
    layer: int
    column: int  # a head, or one of `TOKEN_PARTS`


@dataclass(frozen=True)
class Measure:
    name: str
    unit: Quantity
    place: GridCell | None = None
    heads: tuple[Head, ...] = ()  # the one that it is about, or those that were off for it


class Observation(NamedTuple):
    value: float
    weight: float = 1.0
    translation: str | None = None  # where each measure has its own


def of_head(head: Head, unit: Quantity) -> Measure:
    return Measure(heads_in_words([head]), unit, GridCell(*head), (head,))
