"""What a study found, and its exports. No torch."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from engine.files.writing import write_csv
from engine.inspection.origin import Origin, heads_in_words, write_beside
from engine.studies.cases import Case
from engine.studies.database import Evidence, ModelTable, Order, RefusedLine, StudyDatabase
from engine.studies.intervals import Estimate
from engine.studies.study import Measure, Study
from engine.system.errors import SettingError
from engine.text.html_tables import html_table

_HEADS_NAMED = 3
_CELLS_IN_A_SUMMARY = 10
_COLUMNS = ("step", "measure", "unit", "mean", "low", "high", "sentences", "heads")


@dataclass(frozen=True, eq=False)
class Outcome:
    """One model's figures, by name: those of the whole file, then the cells of the grids in the order of their rank."""

    step: int | None  # in a study over a run
    measures: dict[str, Measure]
    estimates: dict[str, Estimate]
    table: ModelTable

    def measure(self, name: str) -> Measure:
        if name not in self.measures:
            raise SettingError(f"The study has no figure called {name!r}. It has: {', '.join([*self.measures][:8])}…")
        return self.measures[name]

    def in_words(self, name: str) -> tuple[str, str]:
        """The mean, and its interval."""
        unit = self.measure(name).unit
        return format(self.estimates[name].mean, unit.format), unit.interval(self.estimates[name])

    def behind(self, name: str, order: Order = "highest", most: int | None = None) -> Iterator[Evidence]:
        """The sentences that a figure comes from, each with its own value."""
        return self.table.evidence(self.measure(name), order, most)


@dataclass(frozen=True, eq=False)
class Findings:
    study: Study
    model: str
    rows: int  # those that were read and had what the study needs
    outcomes: tuple[Outcome, ...]  # one; or one for each checkpoint, the earliest first
    problems: tuple[RefusedLine, ...]  # the first of the rows that were left out
    left_out: int
    notes: tuple[str, ...]
    origin: Origin  # all that the figures depend on
    decoder_only: bool = False
    ended: datetime = field(default_factory=datetime.now)

    @property
    def database(self) -> StudyDatabase:
        return self.outcomes[-1].table.database

    @property
    def estimates(self) -> dict[str, Estimate]:
        """Over a run, the last checkpoint's."""
        return self.outcomes[-1].estimates

    @property
    def is_over_a_run(self) -> bool:
        return self.outcomes[-1].step is not None

    @property
    def title(self) -> str:
        off = self.origin.get("heads_off", "").split()
        without = f" without {', '.join(off) if len(off) <= _HEADS_NAMED else f'{len(off)} heads'}" if off else ""
        return f"{self.study.title}, {self.model}{without}, {self.study.corpus.files[0].name}"

    @property
    def lead(self) -> str:
        """The name of the figure to look at first: the top cell, if there are grids."""
        measures = self.outcomes[-1].measures
        return next((name for name, each in measures.items() if each.place), next(iter(measures)))

    def at(self, step: int | None = None) -> Outcome:
        """With no `step`, the last."""
        found = [outcome for outcome in self.outcomes if step in (None, outcome.step)]
        if not found:
            raise SettingError(f"The study has no step {step}. It has: {self.origin.get('steps', 'none')}.")
        return found[-1]

    def behind(self, name: str, order: Order = "highest", most: int | None = None) -> Iterator[Evidence]:
        """Over a run, at the last checkpoint."""
        return self.outcomes[-1].behind(name, order, most)

    def over_steps(self, name: str) -> dict[int, Estimate]:
        if not any(name in outcome.measures for outcome in self.outcomes):
            self.at().measure(name)  # which refuses it
        return {
            outcome.step: outcome.estimates[name]
            for outcome in self.outcomes
            if outcome.step is not None and name in outcome.estimates
        }

    def warnings(self) -> list[str]:
        more = self.left_out - len(self.problems)
        return [*self.notes, *map(str, self.problems), *([f"{more:,} more rows were left out."] if more else [])]

    def summary(self) -> list[str]:
        """Over a run, the same figures at each step: those that lead at the last."""
        measures = self.outcomes[-1].measures.values()
        cells = [each for each in measures if each.place][:_CELLS_IN_A_SUMMARY]
        shown = [*(each for each in measures if not each.place), *cells]
        width = max(len(each.name) for each in shown)
        lines = [f"{self.title}: means with 95% intervals"]
        for outcome in self.outcomes:
            lines += [] if outcome.step is None else [f"step {outcome.step:,}"]
            for measure in (each for each in shown if each.name in outcome.estimates):
                estimate = outcome.estimates[measure.name]
                mean, interval = outcome.in_words(measure.name)
                lines.append(f"  {measure.name:{width}}  {mean:>7}  {interval:18}  n = {estimate.sentences:,}")
        return lines

    def records(self) -> Iterator[dict[str, object]]:
        """One for each figure of each outcome. An interval that there isn't is None."""
        for outcome in self.outcomes:
            for name, measure in outcome.measures.items():
                numbers = (None if math.isnan(number) else number for number in outcome.estimates[name])
                fields = outcome.step, name, measure.unit.name, *numbers, heads_in_words(measure.heads)
                yield dict(zip(_COLUMNS, fields, strict=True))

    def save(self, path: Path | str) -> None:
        """The figures as CSV, with the settings beside it."""
        write_csv(Path(path), _COLUMNS, (record.values() for record in self.records()))
        write_beside(Path(path), self.origin)

    def save_sentences(self, path: Path | str) -> None:
        """Each sentence's value for each figure as CSV, with the settings beside it."""
        header = ("step", "measure", "unit", "value", *Case._fields, "translation")
        rows = (
            (outcome.step, name, measure.unit.of_one, value, *case, translation)
            for outcome in self.outcomes
            for name, measure in outcome.measures.items()
            for case, value, translation in outcome.behind(name, "line")
        )
        write_csv(Path(path), header, rows)
        write_beside(Path(path), self.origin)

    def to_json(self) -> dict[str, object]:
        problems = [problem._asdict() for problem in self.problems]
        return {"settings": dict(self.origin), "figures": list(self.records()), "left_out": problems}

    def _repr_html_(self) -> str:
        measures = self.at().measures
        rows = ((name, measures[name].unit.name, *estimate) for name, estimate in self.estimates.items())
        return html_table(self.title, _COLUMNS[1:-1], rows)
