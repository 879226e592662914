"""What a sweep found, and its export. Unlike the sweep itself, it needs no torch."""

from dataclasses import asdict, astuple, dataclass, fields, replace
from pathlib import Path
from typing import Any

from engine.evaluation.record import Provenance, SystemSetup, shared_command, shared_name
from engine.evaluation.report import HTML_SUFFIXES, as_lines, write_json
from engine.files.text_files import unpacked_suffix
from engine.files.writing import write_csv
from engine.system import VERSION
from engine.system.errors import SettingError

_VARIED = ("beam", "alpha")


@dataclass(frozen=True)
class SweepPoint:
    beam: int
    alpha: float
    bleu: float
    chrf: float
    seconds: float


class Sweep(list[SweepPoint]):
    """Its points, with what it takes to repeat them."""

    def __init__(self, model: str, setup: SystemSetup, test_set: Provenance) -> None:
        super().__init__()
        self.model = model
        self.setup = setup
        self.test_set = test_set
        self.signatures: dict[str, str] = {}
        self.command: str | None = None  # that it was asked for with

    def record(self) -> dict[str, str]:
        record = {"Test set": self.test_set.in_words(), f"System {self.model}": self.setup.in_words(but=_VARIED)}
        record |= self.signatures | {"Beamscope": VERSION}
        return record | ({"Command": self.command} if self.command else {})

    def summary(self) -> list[str]:
        rows = (f"{p.beam:>4} {p.alpha:>6g} {p.bleu:>7.2f} {p.chrf:>7.2f} {p.seconds:>8.1f}" for p in self)
        return ["beam  alpha    BLEU    chrF  seconds", *rows, *as_lines(self.record()).splitlines()]

    def to_json(self) -> list[dict[str, Any]]:
        """An object for each point."""
        return [self._json_of(point) for point in self]

    def save(self, path: Path | str) -> None:
        """As `.json`, or else as CSV. It names none of the user's folders."""
        require_table(Path(path))
        copy = Sweep(shared_name(self.model), self.setup.shared(), self.test_set.shared())
        copy += self
        copy.signatures, copy.command = self.signatures, shared_command(self.command)
        copy._write(Path(path))

    def _write(self, path: Path) -> None:
        if unpacked_suffix(path) == ".json":
            write_json(path, self.to_json())
            return
        record = " | ".join(as_lines(self.record()).splitlines())
        header = [*(each.name for each in fields(SweepPoint)), "model", "direction", "record"]
        write_csv(path, header, ([*astuple(point), self.model, self.setup.direction, record] for point in self))

    def _json_of(self, point: SweepPoint) -> dict[str, Any]:
        search = self.setup.search and replace(self.setup.search, beam=point.beam, alpha=point.alpha, n_best=1)
        return {
            "model": self.model,
            "direction": self.setup.direction,
            **asdict(point),
            **{f"{score.lower()}_signature": signature for score, signature in self.signatures.items()},
            "setup": replace(self.setup, search=search).to_json(),
            "test_set": self.test_set.to_json(),
            "command": self.command,
        }


def require_table(path: Path) -> None:
    if unpacked_suffix(path) in HTML_SUFFIXES:
        raise SettingError("A sweep is saved as .csv or .json, and has no HTML report.")
