"""Where Beamscope keeps its own files. `BEAMSCOPE_HOME` moves them all."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from engine.system.errors import InputError
from engine.system.runtime import home

_LONGEST_NAME = 60
# What one system or another refuses in a file's name.
_UNFIT = re.compile(r'[\x00-\x1f\\/:*?"<>|]|^\.|\.$|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)', re.IGNORECASE)


class NamedFiles(NamedTuple):
    """The memories or the glossaries, which a person keeps apart by name, such as one for each client."""

    folder: Path
    noun: str
    suffix: str = ""  # with none, each is a folder
    root_name: str = ""  # of the one that lies in `folder` itself

    def names(self) -> list[str]:
        paths = (each for each in self.folder.glob(f"*{self.suffix}") if self.suffix or each.is_dir())
        found = sorted((each.name.removesuffix(self.suffix) for each in paths), key=str.casefold)
        return [self.root_name, *found] if self.root_name else found

    def path_of(self, name: str) -> Path:
        return self.folder if name == self.root_name else self.folder / f"{name}{self.suffix}"

    def require_free(self, name: str) -> None:
        if not 0 < len(name) <= _LONGEST_NAME:
            raise InputError(f"A {self.noun}'s name needs 1 to {_LONGEST_NAME} characters.")
        if _UNFIT.search(name):
            raise InputError(f"“{name}” can't be a file's name. Try another, with none of \\ / : * ? \" < > |")
        if name.casefold() in map(str.casefold, self.names()):
            raise InputError(f"There is a {self.noun} named “{name}” already.")

    def gone(self, name: str) -> str:
        return f"This work's {self.noun} “{name}” is gone. Choose another, or put it back as {self.path_of(name)}."


def runs_folder() -> Path:
    return home() / "runs"


def corpora_folder() -> Path:
    return home() / "corpora"


def work_folder() -> Path:
    return home() / "work"


def studies_folder() -> Path:
    return home() / "studies"


def memories() -> NamedFiles:
    return NamedFiles(home() / "memories", "memory", ".db")


def glossaries() -> NamedFiles:
    return NamedFiles(home() / "glossaries", "glossary", root_name="My glossary")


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
