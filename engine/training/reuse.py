"""Prepared data is a cache: a run copies it from a run beside it that prepared the same corpus the same way."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from engine.files.versions import FORMAT_VERSION, read_stored, write_stored
from engine.files.zips import holder_of
from engine.runs.events import CorpusSummary
from engine.runs.run import ORIGIN_FILE, Run, RunConfig
from engine.system.errors import BeamscopeError

_SETTINGS_THAT_SHAPE_DATA = {"vocab_size", "max_tokens", "valid_sources"}


class _Origin(BaseModel):
    format_version: int = FORMAT_VERSION
    fingerprint: str
    summary: CorpusSummary


def fingerprint(config: RunConfig) -> str:
    """Of the files' bytes, their names (which tell format and language), and all that bears on preparing them."""
    shaping = config.settings.model_dump(include=_SETTINGS_THAT_SHAPE_DATA)
    parts: list[object] = [shaping | {"seed": config.settings.split_seed}]  # its name in the first release
    for spec in filter(None, (config.corpus, config.valid)):
        parts.append(spec.model_dump(exclude={"files"}))
        for path in spec.files:
            with holder_of(path).open("rb") as stream:
                parts.append(
                    (
                        path.relative_to(holder_of(path).parent).as_posix(),
                        hashlib.file_digest(stream, "sha256").hexdigest(),
                    )
                )
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def record_origin(data_folder: Path, fingerprint: str, summary: CorpusSummary) -> None:
    write_stored(data_folder / ORIGIN_FILE, _Origin(fingerprint=fingerprint, summary=summary))


def find_prepared(run: Run, fingerprint: str) -> tuple[Run, CorpusSummary] | None:
    """A neighbour of `run` with this data, and the summary of its corpus."""
    for other in map(Run, run.folder.parent.glob("*")):
        with suppress(BeamscopeError, OSError):
            origin = read_stored(other.data_folder / ORIGIN_FILE, _Origin, BeamscopeError)
            if origin.fingerprint == fingerprint:
                return other, origin.summary
    return None
