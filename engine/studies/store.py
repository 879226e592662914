"""Finished studies, kept in a folder as one SQLite file each."""

import json
import secrets
import sqlite3
from contextlib import closing
from dataclasses import fields, replace
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel

from engine.files.writing import replacing
from engine.studies.database import ModelTable, RefusedLine, StudyDatabase
from engine.studies.findings import Findings, Outcome
from engine.studies.intervals import Estimate
from engine.studies.study import Measure, Study
from engine.system.errors import BeamscopeError, InputError


class _Summary(BaseModel):
    """`Findings` without its sentences, which are the rest of the file."""

    study: Study
    model: str
    rows: int
    outcomes: list[tuple[int | None, dict[str, Measure], dict[str, Estimate]]]
    problems: tuple[RefusedLine, ...]
    left_out: int
    notes: tuple[str, ...]
    origin: dict[str, str]
    decoder_only: bool
    ended: datetime


def keep(findings: Findings, folder: Path) -> Findings:
    """The same findings, as read from their new file. If there can be none, they come back with a note."""
    file = folder / f"{findings.ended:%Y%m%d-%H%M%S-%f}-{secrets.token_hex(2)}.db"
    values = {each.name: getattr(findings, each.name) for each in fields(findings)}
    values["outcomes"] = [(each.step, each.measures, each.estimates) for each in findings.outcomes]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(file) as temporary:
            findings.database.copy_to(temporary, json.dumps(_Summary(**values).model_dump(), default=str))
        return _read(file)
    except (BeamscopeError, OSError, sqlite3.Error) as error:
        note = f"This study couldn't be kept, so export it before you close the window. {error}"
        return replace(findings, notes=(note, *findings.notes))


def kept_in(folder: Path) -> tuple[list[Findings], list[str]]:
    """The earliest first, and a message for each file that can't be read."""
    found, problems = [], []
    for file in sorted(folder.glob("[!.]*.db")):
        try:
            found.append(_read(file))
        except InputError as error:
            problems.append(str(error))
    return found, problems


def delete(findings: Findings) -> None:
    if file := findings.database.file:
        findings.database.close()  # Windows deletes no open file
        file.unlink(missing_ok=True)


def _read(file: Path) -> Findings:
    try:
        with closing(StudyDatabase(file)) as database:  # it opens again once its sentences are wanted
            summary = _Summary.model_validate(json.loads(database.summary()))
    except (BeamscopeError, sqlite3.Error, ValueError) as error:
        cause = error if isinstance(error, BeamscopeError) else "It is damaged."
        raise InputError(f"The study in {file} can't be shown. {cause}") from error
    values = dict(summary)
    values["outcomes"] = tuple(Outcome(*each, ModelTable(database, at)) for at, each in enumerate(summary.outcomes))
    return Findings(**values)
