"""What a study found, and how it is saved. Its rows lie in a temporary database, so memory stays flat. No torch."""

import math
import sqlite3
import weakref
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from engine.files.writing import write_csv
from engine.inspection.origin import Origin, heads_in_words, write_beside
from engine.studies.cases import Case
from engine.studies.intervals import Estimate, Sums, mean_of, share_of
from engine.studies.study import ACCURACY, Measure, Observation, Study
from engine.system.errors import InputError, SettingError
from engine.system.progress import Progress, quietly
from engine.text.html_tables import html_table

_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE cases (number INTEGER PRIMARY KEY, line, source, target, rival, word, other, grouping);
CREATE TABLE problems (line INTEGER, reason, PRIMARY KEY (line, reason));
CREATE TABLE written (model, number, translation, PRIMARY KEY (model, number)) WITHOUT ROWID;
CREATE TABLE readings (model, measure, number, v, w, translation, PRIMARY KEY (model, measure, number)) WITHOUT ROWID;
"""
_SUMS = """
SELECT count(*), sum(v > 0), total(w), total(w * v), total(w * w), total(w * w * v), total(w * w * v * v)
FROM readings WHERE model = ? AND measure = ?
"""
_EVIDENCE = """
SELECT v, coalesce(readings.translation, written.translation, ''), line, source, target, rival, word, other, grouping
FROM readings JOIN cases USING (number) LEFT JOIN written USING (model, number)
WHERE model = ? AND measure = ? ORDER BY {} LIMIT ?
"""
_HEADS_NAMED = 3
_ORDERS = {"line": "number", "highest": "v DESC, number", "lowest": "v, number"}
Order = Literal["highest", "lowest", "line"]
_COLUMNS = ("step", "measure", "unit", "mean", "low", "high", "sentences", "heads")


class Evidence(NamedTuple):
    """One sentence behind a figure."""

    case: Case
    value: float
    translation: str  # the model's own, if the study made one

    @property
    def wording(self) -> str:
        """What was written, or else what was weighed."""
        case = self.case
        if case.rival:
            return f"“{case.word or case.target}”, not “{case.rival}”"
        return case.word or self.translation or case.target


class RefusedLine(NamedTuple):
    line: int
    reason: str

    def __str__(self) -> str:
        return f"Line {self.line:,}: {self.reason}"


class StudyDatabase:
    """One thread fills it. After that any may read it."""

    def __init__(self) -> None:
        self._connection = sqlite3.connect("", check_same_thread=False)  # on the disk, and gone once it is closed
        weakref.finalize(self, self._connection.close)
        self._connection.executescript(_SCHEMA)
        self._tables = 0
        self.size = 0

    def add(self, case: Case) -> None:
        self._connection.execute("INSERT INTO cases VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (self.size, *case))
        self.size += 1

    def cases(self) -> Iterator[tuple[int, Case]]:
        """Each with its number, from 0."""
        rows = self._connection.execute("SELECT * FROM cases ORDER BY number")
        return ((number, Case(*fields)) for number, *fields in rows)

    def refuse(self, line: int, reason: str) -> None:
        self._connection.execute("INSERT OR IGNORE INTO problems VALUES (?, ?)", (line, reason))

    def problems(self, most: int) -> tuple[RefusedLine, ...]:
        rows = self._connection.execute("SELECT * FROM problems ORDER BY line LIMIT ?", (most,))
        return tuple(RefusedLine(*row) for row in rows)

    def count_problems(self) -> int:
        return int(self._connection.execute("SELECT count(*) FROM problems").fetchone()[0])

    def new_table(self) -> "ModelTable":
        self._tables += 1
        return ModelTable(self, self._connection, self._tables)


class ModelTable:
    """What one model gave."""

    def __init__(self, database: StudyDatabase, connection: sqlite3.Connection, number: int) -> None:
        self.database = database
        self._connection = connection
        self._number = number
        self._ids: dict[Measure, int] = {}

    @property
    def measures(self) -> list[Measure]:
        return list(self._ids)

    def record(self, number: int, readings: Mapping[Measure, Observation], translation: str = "") -> None:
        # SQLite stores NaN as NULL, which its sums skip and its count doesn't.
        if any(math.isnan(reading.value * reading.weight) for reading in readings.values()):
            raise InputError("The model's result for it is not a number.")
        rows = [
            (self._number, self._ids.setdefault(measure, len(self._ids)), number, *reading)
            for measure, reading in readings.items()
        ]
        self._connection.executemany("INSERT INTO readings VALUES (?, ?, ?, ?, ?, ?)", rows)
        if translation:
            self._connection.execute("INSERT INTO written VALUES (?, ?, ?)", (self._number, number, translation))

    def estimate(self, measure: Measure) -> Estimate:
        sums = Sums(*self._connection.execute(_SUMS, (self._number, self._ids[measure])).fetchone())
        return share_of(sums.above_zero, sums.sentences) if measure.unit == ACCURACY else mean_of(sums)

    def evidence(self, measure: Measure, order: str, most: int | None) -> Iterator[Evidence]:
        asked = self._number, self._ids[measure], -1 if most is None else most
        rows = self._connection.execute(_EVIDENCE.format(_ORDERS[order]), asked)
        return (Evidence(Case(*fields), value, translation) for value, translation, *fields in rows)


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
        if order not in get_args(Order):
            raise SettingError(f"Unknown order {order!r}. Choose from: {', '.join(get_args(Order))}.")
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

    def summary(self, most_cells: int = 10) -> list[str]:
        """Over a run, the same figures at each step: those that lead at the last."""
        measures = self.outcomes[-1].measures.values()
        cells = [each for each in measures if each.place][:most_cells]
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

    def save_sentences(self, path: Path | str, progress: Progress = quietly) -> None:
        """Each sentence's value for each figure as CSV, with the settings beside it."""
        header = ("step", "measure", "unit", "value", *Case._fields, "translation")
        write_csv(Path(path), header, self._sentence_rows(progress))
        write_beside(Path(path), self.origin)

    def to_json(self) -> dict[str, object]:
        problems = [problem._asdict() for problem in self.problems]
        return {"settings": dict(self.origin), "figures": list(self.records()), "left_out": problems}

    def _repr_html_(self) -> str:
        measures = self.at().measures
        rows = ((name, measures[name].unit.name, *estimate) for name, estimate in self.estimates.items())
        return html_table(self.title, _COLUMNS[1:-1], rows)

    def _sentence_rows(self, progress: Progress) -> Iterator[tuple[object, ...]]:
        figures = [(outcome, measure) for outcome in self.outcomes for measure in outcome.measures.values()]
        for done, (outcome, measure) in enumerate(figures):
            progress("Saving", done, len(figures))
            for case, value, translation in outcome.behind(measure.name, "line"):
                yield outcome.step, measure.name, measure.unit.of_one, value, *case, translation
