"""Reading a study's file: sentences, any corpus, or a table whose header names the parts of a contrastive pair."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple
from unicodedata import normalize

from engine.corpora.labels import meaning_of
from engine.corpora.reading import CorpusReport, CorpusSpec, read_column, read_records, refuse_pipes
from engine.corpora.spec import OneSided
from engine.system.errors import Ambiguous, InputError
from engine.text.scripts import squeeze

HEADER_ADVICE = "A study's table names its columns in its first row: source, target, rival, word, other, group."
_ROLES = {
    name: role
    for role, names in {
        "target": "right correct good",
        "rival": "rival wrong incorrect bad contrast contrastive",
        "other": "other second",
        "word": "word words",
        "group": "group",
    }.items()
    for name in names.split()
}
_FILLERS = {"", "source", "target", "translation", "sentence", "text"}


class Case(NamedTuple):
    """One row."""

    line: int
    source: str
    target: str = ""  # the right translation
    rival: str = ""  # a wrong one; or, with a `word`, what stands in that word's place
    word: str = ""  # of the target
    other: str = ""  # a second source, for patching
    group: str = ""


class CaseFile:
    """`roles` are the fields of `Case` that it has a column for. `report` is whole once the cases have been read."""

    def __init__(self, spec: CorpusSpec) -> None:
        self.report = CorpusReport()
        self._spec = spec
        self._columns: dict[str, int] = {}
        self._names: list[str] = []
        self.roles: tuple[str, ...] = ("source", "target")
        refuse_pipes(spec, "a study")
        first_look = CorpusReport()
        with suppress(InputError):  # it is the names that count here, and the real reading fails alike
            try:
                next(read_records(spec.model_copy(update={"header": spec.header is not False}), first_look), None)
            except OneSided:
                self.roles = ("source",)
        if columns := _columns_of(first_look, spec):
            self._columns = columns
            self._names = first_look.choices
            self.roles = tuple(columns)

    def __iter__(self) -> Iterator[Case]:
        if self._columns:
            return self._named()
        return self._sentences() if self.roles == ("source",) else self._pairs()

    def notes(self) -> list[str]:
        """What was skipped or ignored so far."""
        replaced = ("columns", "header") if self._columns else ()
        notes = [note.text for note in self.report.notes if note.kind not in replaced]
        unused = (name for column, name in enumerate(self._names) if column not in self._columns.values())
        ignored = [name for name in unused if not name.isdecimal()]
        return notes + ([f"Ignored the columns: {', '.join(ignored)}."] if ignored else [])

    def _sentences(self) -> Iterator[Case]:
        path = self._spec.files[0]
        is_first = True
        for line, text in read_column(self._spec):
            if not (source := _tidy(text)):
                continue
            if is_first and _is_name(re.split("[,;|]", source)[0]) and self._spec.header is not False:
                if re.search("[,;|]", source):
                    raise InputError(f"{path} starts like a table with commas or semicolons. Rename it to .csv.")
                self.report.note("header", f"Skipped the header on line {line}: {source!r}.")
            else:
                yield Case(line, source)
            is_first = False

    def _pairs(self) -> Iterator[Case]:
        try:
            for record in read_records(self._spec, self.report):
                if "".join([record.source, record.target, *record.cells]).strip():
                    yield Case(record.line, _tidy(record.source), _tidy(record.target))
        except Ambiguous as error:
            if len(self.report.choices) > 2 and error.kind == "undecided columns":
                raise InputError(f"{error} {HEADER_ADVICE}") from error
            raise

    def _named(self) -> Iterator[Case]:
        first_two = tuple(str(column + 1) for column in sorted(self._columns.values())[:2])
        spec = self._spec.model_copy(update={"header": True, "columns": first_two})
        for line, _, _, cells, *_ in read_records(spec, self.report):
            case = Case(line, **{role: _cell(cells, column) for role, column in self._columns.items()})
            if "".join(cells).strip():
                yield case._replace(group=normalize("NFKC", case.group).lower().rstrip("."))


def _columns_of(first_look: CorpusReport, spec: CorpusSpec) -> dict[str, int]:
    """By role. Empty unless the header names something that a plain corpus lacks."""
    names = first_look.choices
    columns: dict[str, int] = {}
    for column, name in enumerate(names):
        if role := _role_of(name):
            if role in columns:
                raise InputError(f"{spec.files[0]} has two columns for the {role}: {names[columns[role]]} and {name}.")
            columns[role] = column
    if not columns:
        return {}
    if spec.columns or spec.languages:
        source, target = first_look.chosen
        return columns | {"source": source, "target": target}
    meanings = {
        column: meaning_of(name)
        for column, name in enumerate(names)
        if column not in columns.values() and _is_name(name) and meaning_of(name) != "metadata"
    }
    for role in ("source", "target"):
        named = [column for column, meaning in meanings.items() if meaning == role]
        unnamed = [column for column, meaning in meanings.items() if meaning not in ("source", "target")]
        if role not in columns and (named or unnamed):
            columns[role] = (named or unnamed)[0]
            del meanings[columns[role]]
    if "source" not in columns:
        raise InputError(f"{spec.files[0]} has no column called source, only: {', '.join(names)}. {HEADER_ADVICE}")
    return columns


def _role_of(name: str) -> str | None:
    words = [word for word in _words(name) if word not in _FILLERS]
    if len(words) == 2 and words[1] == "word":  # "rival word", "right word"
        return {"rival": "rival", "target": "word"}.get(_ROLES.get(words[0], ""))
    return _ROLES.get(words[0]) if len(words) == 1 else None


def _is_name(text: str) -> bool:
    """Whether it could head a column of sentences."""
    return bool(meaning_of(text)) or _words(text) in (["sentence"], ["sentences"], ["text"])


def _words(name: str) -> list[str]:
    return re.split(r'[\s_"-]+', name.strip(' "').casefold())


def _cell(cells: Sequence[str], column: int) -> str:
    return _tidy(cells[column]) if column < len(cells) else ""


def _tidy(text: str) -> str:
    return squeeze(text.lstrip("\ufeff"))
