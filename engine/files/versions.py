"""Beamscope's own stores: their format versions, and their JSON."""

import json
import sqlite3
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from engine.files.text_files import read_text
from engine.files.writing import write_file
from engine.system.errors import BeamscopeError, InputError

FORMAT_VERSION = 1
MAX_JSON_CHARS = 50_000_000
Stored = TypeVar("Stored", bound=BaseModel)


def read_json(path: Path, error: type[BeamscopeError]) -> dict[str, Any]:
    try:
        found = json.loads(read_text(path, limit=MAX_JSON_CHARS))
    except json.JSONDecodeError as cause:
        raise error(f"{path} is not valid JSON: {cause}.") from cause
    except (RecursionError, ValueError) as cause:
        raise error(f"{path} is damaged: it is nested too deeply, or has too long a number.") from cause
    except InputError as cause:
        if isinstance(cause.__cause__, UnicodeError):  # its advice to name an encoding doesn't apply
            raise error(f"{path} is damaged: it isn't UTF-8 text.") from cause
        raise error(str(cause)) from cause
    if not isinstance(found, dict):
        raise error(f"{path} should hold a JSON object.")
    return found


def require_version(
    name: Path | str, found: object, newest: int = FORMAT_VERSION, error: type[BeamscopeError] = InputError
) -> None:
    """Refuses what a later Beamscope wrote."""
    if isinstance(found, int) and found > newest:
        raise error(
            f"{name} has format version {found}, and this Beamscope reads up to {newest}. Update Beamscope to open it."
        )


def require_database_version(database: sqlite3.Connection, name: Path | str, newest: int) -> int:
    """Returns the version, so that an older store can be migrated."""
    (found,) = database.execute("PRAGMA user_version").fetchone()
    require_version(name, found, newest)
    return found


def read_stored(path: Path, schema: type[Stored], error: type[BeamscopeError]) -> Stored:
    """The newest version that is read is the default of the schema's `format_version`."""
    found = read_json(path, error)
    declared = schema.model_fields.get("format_version")
    newest = FORMAT_VERSION if declared is None or declared.is_required() else declared.default
    require_version(path, found.get("format_version"), newest, error)
    try:
        return schema.model_validate(found)
    except ValidationError as cause:
        raise error(f"{path} is damaged: {problems(cause)}") from cause


def write_stored(path: Path, value: BaseModel) -> None:
    write_file(path, f"{value.model_dump_json(indent=2)}\n".encode())


def problems(error: ValidationError) -> str:
    """Pydantic's findings in one line, each by its key."""
    lines = []
    for problem in error.errors():
        key = ".".join(map(str, problem["loc"]))
        message = problem["msg"].removeprefix("Value error, ")
        given = "" if isinstance(problem["input"], dict) else f" (got {problem['input']!r})"
        lines.append(f"{key}: {message}{given}" if key else message)
    return "; ".join(lines) + "."
