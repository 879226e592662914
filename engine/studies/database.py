"""A study's rows, and each model's value for each of them. They lie in SQLite, so memory stays flat."""

import math
import sqlite3
import weakref
from collections.abc import Iterator, Mapping
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from engine.files.versions import FORMAT_VERSION, require_database_version
from engine.studies.cases import Case
from engine.studies.intervals import Estimate, Sums, mean_of, share_of
from engine.studies.study import ACCURACY, Measure, Observation
from engine.system.errors import InputError, SettingError

# A reading's v and w are its value and its weight. `written` has the translations that all of a row's measures share.
_SCHEMA = f"""
PRAGMA journal_mode = OFF;
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE cases (number INTEGER PRIMARY KEY, line, source, target, rival, word, other, grouping);
CREATE TABLE problems (line INTEGER, reason, PRIMARY KEY (line, reason));
CREATE TABLE written (model, number, translation, PRIMARY KEY (model, number)) WITHOUT ROWID;
CREATE TABLE readings (model, measure, number, v, w, translation, PRIMARY KEY (model, measure, number)) WITHOUT ROWID;
CREATE TABLE summary (json);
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
Order = Literal["highest", "lowest", "line"]
_ORDERS = {"highest": "v DESC, number", "lowest": "v, number", "line": "number"}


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

    def __init__(self, file: Path | None = None) -> None:
        """A new one or, to be read, the `file` that `copy_to` wrote."""
        self.file = file
        self.size = 0  # the cases that were added
        if file is None:
            self.connection.executescript(_SCHEMA)

    @cached_property
    def connection(self) -> sqlite3.Connection:
        # With no name it lies on the disk, and is gone once it is closed.
        name = f"{self.file.absolute().as_uri()}?mode=ro" if self.file else ""
        connection = sqlite3.connect(name, check_same_thread=False, uri=True)
        weakref.finalize(self, connection.close)
        return connection

    def close(self) -> None:
        if connection := vars(self).pop("connection", None):
            connection.close()

    def add(self, case: Case) -> None:
        self.connection.execute("INSERT INTO cases VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (self.size, *case))
        self.size += 1

    def cases(self) -> Iterator[tuple[int, Case]]:
        """Each with its number, from 0."""
        rows = self.connection.execute("SELECT * FROM cases ORDER BY number")
        return ((number, Case(*fields)) for number, *fields in rows)

    def refuse(self, line: int, reason: str) -> None:
        self.connection.execute("INSERT OR IGNORE INTO problems VALUES (?, ?)", (line, reason))

    def problems(self, most: int) -> tuple[RefusedLine, ...]:
        rows = self.connection.execute("SELECT * FROM problems ORDER BY line LIMIT ?", (most,))
        return tuple(RefusedLine(*row) for row in rows)

    def count_problems(self) -> int:
        return int(self.connection.execute("SELECT count(*) FROM problems").fetchone()[0])

    def copy_to(self, file: Path, summary: str) -> None:
        self.connection.execute("INSERT INTO summary VALUES (?)", (summary,))
        self.connection.commit()
        with closing(sqlite3.connect(file)) as copy:
            self.connection.backup(copy)

    def summary(self) -> str:
        require_database_version(self.connection, "It", FORMAT_VERSION)
        return "".join(text for (text,) in self.connection.execute("SELECT json FROM summary"))


class ModelTable:
    """What one model gave. Each checkpoint of a run has its own `model` number."""

    def __init__(self, database: StudyDatabase, model: int = 0) -> None:
        self.database = database
        self.measures: dict[str, Measure] = {}  # that were recorded
        self._model = model

    def record(self, number: int, observations: Mapping[Measure, Observation], translation: str = "") -> None:
        # SQLite stores NaN as NULL, which its sums skip and its count doesn't.
        if any(math.isnan(each.value * each.weight) for each in observations.values()):
            raise InputError("The model's result for it is not a number.")
        self.measures |= {measure.name: measure for measure in observations}
        rows = [(self._model, measure.name, number, *each) for measure, each in observations.items()]
        connection = self.database.connection
        connection.executemany("INSERT INTO readings VALUES (?, ?, ?, ?, ?, ?)", rows)
        if translation:
            connection.execute("INSERT INTO written VALUES (?, ?, ?)", (self._model, number, translation))

    def estimate(self, measure: Measure) -> Estimate:
        sums = Sums(*self.database.connection.execute(_SUMS, (self._model, measure.name)).fetchone())
        return share_of(sums.above_zero, sums.sentences) if measure.unit == ACCURACY else mean_of(sums)

    def evidence(self, measure: Measure, order: Order, most: int | None) -> Iterator[Evidence]:
        if order not in _ORDERS:
            raise SettingError(f"Unknown order {order!r}. Choose from: {', '.join(_ORDERS)}.")
        return self._select(_EVIDENCE.format(_ORDERS[order]), self._model, measure.name, -1 if most is None else most)

    def _select(self, query: str, *values: object) -> Iterator[Evidence]:
        try:
            for value, translation, *fields in self.database.connection.execute(query, values):
                yield Evidence(Case(*fields), value, translation)
        except sqlite3.Error as error:
            raise InputError(f"The study's sentences can't be read from {self.database.file}: {error}.") from error
