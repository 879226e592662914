"""The glossary that a person keeps for one pair of languages, in a file that several windows may change."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from engine.glossary.glossary import NO_GLOSSARY, Glossary, Languages, codes
from engine.system.errors import InputError

_LOCK_SECONDS = 20
_UNDETERMINED = "und"  # BCP 47's code for a language that isn't known


class KeptGlossary:
    """Any thread may use it."""

    def __init__(self, folder: Path, languages: Languages) -> None:
        self._folder = folder
        self._names = languages
        self._known: tuple[object, Glossary] = None, NO_GLOSSARY

    @cached_property
    def languages(self) -> Languages:
        """Worked out on first use, since the tables of languages are slow to load."""
        return codes(self._names)

    @property
    def path(self) -> Path:
        return self._folder / f"{'-'.join(each or _UNDETERMINED for each in self.languages)}.glossary"

    @property
    def stamp(self) -> object:
        """Differs after each save. None while there is no file."""
        try:
            status = self.path.stat()
        except (FileNotFoundError, NotADirectoryError):
            return None
        return status.st_ino, status.st_mtime_ns, status.st_size

    @property
    def known_stamp(self) -> object:
        """Of the file as it was last read or written here."""
        return self._known[0]

    def read(self) -> Glossary:
        stamp = self.stamp
        if stamp is None or stamp != self.known_stamp:
            self._known = stamp, self._read_whole() if stamp else Glossary((), self.languages)
        return self._known[1]

    def change(self, edit: Callable[[Glossary], Glossary]) -> tuple[Glossary, Glossary]:
        """`edit` gets what the file holds at this moment. Returns that, and what it holds afterwards."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(self.path.with_suffix(".lock"), timeout=_LOCK_SECONDS):
                before = self.read()
                after = edit(before)
                if after.entries != before.entries:
                    after.save(self.path)
                    self._known = self.stamp, after
        except Timeout:
            raise InputError("Another Beamscope window is still saving the glossary. Try again.") from None
        return before, after

    def _read_whole(self) -> Glossary:
        """The next save would drop whatever was left out, so such a file is refused."""
        glossary = Glossary.read(self.path, self.languages)
        if glossary.problems:
            raise InputError(
                f"{self.path} is damaged: {glossary.problems[0].message.removesuffix(' It was left out.')}"
            )
        if glossary.languages != self.languages:
            raise InputError(f"{self.path} holds the glossary of other languages. Move it away, and import it.")
        return glossary
