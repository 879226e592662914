"""Where Beamscope keeps its own files. `BEAMSCOPE_HOME` moves them all."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from engine.system.runtime import home


def runs_folder() -> Path:
    return home() / "runs"


def corpora_folder() -> Path:
    return home() / "corpora"


def memories_folder() -> Path:
    return home() / "memories"


def work_folder() -> Path:
    return home() / "work"


def glossaries_folder() -> Path:
    return home() / "glossaries"


def settings_file() -> Path:
    return home() / "settings.json"


def log_file() -> Path:
    return home() / "beamscope.log"


def remember_run(folder: Path) -> None:
    """Notes the run, so that the window lists it. Each run has a file, since several processes may write at once."""
    with suppress(OSError):  # a cluster's home may be read-only, and the run matters more
        _marker(folder).parent.mkdir(parents=True, exist_ok=True)
        _marker(folder).write_bytes(os.fsencode(folder))


def forget_run(folder: Path) -> None:
    _marker(folder).unlink(missing_ok=True)


def known_runs() -> list[Path]:
    """The newest first."""
    found = []
    for marker in (home() / "known-runs").glob("*"):
        with suppress(OSError):
            found.append((marker.stat().st_mtime, Path(os.fsdecode(marker.read_bytes()))))
    return [folder for _, folder in sorted(found, reverse=True)]


def _marker(folder: Path) -> Path:
    return home() / "known-runs" / hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]
