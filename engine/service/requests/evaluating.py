"""Scoring models on a test set."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from engine.corpora.spec import CorpusSpec
from engine.search.options import SearchOptions
from engine.service.job import Request
from engine.service.requests.models import ModelChoice

if TYPE_CHECKING:
    from engine.evaluation.report import Evaluation
    from engine.evaluation.report import Sweep as SweepResult


@dataclass(frozen=True)
class Scoring:
    """How a test set is translated and scored."""

    options: SearchOptions
    tokenizer: str = "auto"
    most_sentences: int | None = None
    raw: bool = False
    fast: bool = False
    any_language: bool = False  # even output in another language than the references

    def of(self, model: ModelChoice) -> ModelChoice:
        return replace(model, raw=self.raw, fast=self.fast)


@dataclass(frozen=True)
class Evaluated:
    request: "Evaluate | CompareRun"
    evaluation: "Evaluation"


@dataclass(frozen=True)
class Evaluate(Request[Evaluated]):
    models: tuple[ModelChoice, ...]
    test_set: CorpusSpec  # with no files, if there are only references
    scoring: Scoring
    references: tuple[Path, ...] = ()  # beside those of `test_set`
    outputs: tuple[Path, ...] = ()  # of other systems


@dataclass(frozen=True)
class CompareRun(Request[Evaluated]):
    """A run's last checkpoint, average and ensemble. With no test set, on its validation pairs."""

    run: Path
    test_set: CorpusSpec | None
    scoring: Scoring
    references: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Swept:
    request: "Sweep"
    points: "SweepResult"


@dataclass(frozen=True)
class Sweep(Request[Swept]):
    """Scores one model at several beam widths and alphas."""

    model: ModelChoice
    test_set: CorpusSpec
    scoring: Scoring
    references: tuple[Path, ...] = ()
