"""A folder of memories, each a file that bears its name."""

import re
from pathlib import Path

from engine.system.errors import InputError

_SUFFIX = ".db"
_LONGEST_NAME = 60
# What one system or another refuses in a file's name.
_UNFIT = re.compile(r'[\x00-\x1f\\/:*?"<>|]|^\.|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)', re.IGNORECASE)


class MemoryFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def names(self) -> list[str]:
        return sorted((file.stem for file in self.path.glob(f"*{_SUFFIX}")), key=str.casefold)

    def file_of(self, name: str) -> Path:
        return self.path / f"{name}{_SUFFIX}"

    def require_free(self, name: str) -> None:
        if not 0 < len(name) <= _LONGEST_NAME:
            raise InputError(f"A memory's name needs 1 to {_LONGEST_NAME} characters.")
        if _UNFIT.search(name):
            raise InputError(f"“{name}” can't be a file's name. Try another, with none of \\ / : * ? \" < > |")
        if name.casefold() in map(str.casefold, self.names()):
            raise InputError(f"There is a memory named “{name}” already.")
