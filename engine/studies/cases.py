"""Reading a study's file: sentences, any corpus, or a table whose header names the parts of a contrastive pair."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple
from unicodedata import normalize

from engine.corpora.labels import meaning_of
from engine.corpora.reading import CorpusReport, CorpusSpec, read_column, read_records, refuse_pipes
from engine.corpora.rows import MAX_TITLE_ROWS
from engine.corpora.spec import SAMPLE_SIZE, OneSided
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
_SEPARATOR = re.compile(r"(?<!\d)[,;|](?=\S)")  # in prose a space follows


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
        elif first_look.format.startswith("CSV") and self._is_prose():
            self.report.note("columns", "Read one sentence a line, with its commas. `columns=1,2` reads pairs.")
            self.roles = ("source",)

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

    def _is_prose(self) -> bool:
        """Whether a CSV file has one column. Where a spreadsheet's separator is the semicolon, it quotes no comma."""
        if self._spec.columns or self._spec.languages or self._spec.header:
            return False
        report = CorpusReport()
        with suppress(InputError):
            pairs = len(list(islice(read_records(self._spec, report), SAMPLE_SIZE)))
            if any(note.kind == "header" for note in report.notes):
                return False
            return 2 * report.dropped["too few columns"] > pairs or _heads_sources(next(read_column(self._spec))[1])
        return False

    def _sentences(self) -> Iterator[Case]:
        cases = (Case(line, source) for line, text in read_column(self._spec) if (source := _tidy(text)))
        head = list(islice(cases, MAX_TITLE_ROWS))
        texts = [case.source for case in head]
        body = 0
        if texts and self._spec.header is not False:
            if _are_rows(texts):
                path = self._spec.files[0]
                raise InputError(
                    f"{path} starts like a table with commas or semicolons. Rename it to .csv. "
                    "If it holds one sentence a line, say so with `header=False`."
                )
            is_headed = self._spec.header or (len(texts[0]) > 3 and _is_name(texts[0]))  # "Hi" is also Hindi's code
            body = next((place for place, text in enumerate(texts, 1) if _heads_sources(text)), int(bool(is_headed)))
        for case in head[:body]:
            self.report.note("header", f"Skipped line {case.line}, as a title or header: {case.source[:60]!r}.")
        yield from chain(head[body:], cases)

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
        # The reader wants two columns that every row has.
        wanted = dict.fromkeys([*sorted(self._columns.values()), 0, 1])
        first_two = tuple(str(column + 1) for column in islice(wanted, 2))
        spec = self._spec.model_copy(update={"header": True, "columns": first_two})
        for line, _, _, cells, *_ in read_records(spec, self.report):
            case = Case(line, **{role: _cell(cells, column) for role, column in self._columns.items()})
            if "".join(cells).strip():
                yield case._replace(group=normalize("NFKC", case.group).lower().rstrip("."))


def _columns_of(first_look: CorpusReport, spec: CorpusSpec) -> dict[str, int]:
    """By role. Empty for a plain corpus, which has a source and a target and nothing else that a study uses."""
    names = first_look.choices
    columns: dict[str, int] = {}
    for column, name in enumerate(names):
        if role := _role_of(name):
            if role in columns:
                raise InputError(f"{spec.files[0]} has two columns for the {role}: {names[columns[role]]} and {name}.")
            columns[role] = column
    if not columns:
        texts = [column for column, name in enumerate(names) if meaning_of(name) != "metadata"]
        is_one_sided = len(texts) == 1 and _heads_sources(names[texts[0]]) and not (spec.columns or spec.languages)
        return {"source": texts[0]} if is_one_sided else {}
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
    return bool(meaning_of(text)) or _heads_sources(text)


def _heads_sources(text: str) -> bool:
    return text.strip(' "').casefold() in ("sentence", "sentences", "text") or meaning_of(text) == "source"


def _are_rows(lines: list[str]) -> bool:
    """Whether they are a table's, by a header, or by a separator in each of them."""
    cells = re.split("[,;|]", lines[0])
    is_header = len(cells) > 1 and all(_is_name(cell) or _role_of(cell) for cell in cells)
    return is_header or (len(lines) > 1 and all(map(_SEPARATOR.search, lines)))


def _words(name: str) -> list[str]:
    return re.split(r'[\s_"-]+', name.strip(' "').casefold())


def _cell(cells: Sequence[str], column: int) -> str:
    return _tidy(cells[column]) if column < len(cells) else ""


def _tidy(text: str) -> str:
    return squeeze(text.lstrip("\ufeff"))
