"""One model's quality and time at several beam widths and alphas."""

from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass, fields, replace
from pathlib import Path
from typing import Any

from engine.corpora.spec import Pair
from engine.evaluation.mismatch import require_one_language
from engine.evaluation.record import Provenance, SystemSetup, shared_command, shared_name
from engine.evaluation.report import HTML_SUFFIXES, as_lines, write_json
from engine.evaluation.scores import Scorer
from engine.evaluation.test_sets import TestSet
from engine.evaluation.translators import for_test_set, only_output_tells, setup_of, translate_test_set
from engine.files.text_files import unpacked_suffix
from engine.files.writing import write_csv
from engine.search.options import SearchOptions
from engine.system import VERSION
from engine.system.errors import SettingError
from engine.system.progress import Progress, quietly
from engine.translation.translator import Translator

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


def sweep(
    translator: Translator,
    pairs: Sequence[Pair],
    beams: Sequence[int] = (1, 2, 4, 8, 16),
    alphas: Sequence[float] = (0.0, 0.6, 1.0),
    options: SearchOptions | None = None,
    tokenizer: str = "auto",
    progress: Progress = quietly,
    *,
    any_language: bool = False,
) -> Sweep:
    """Quality and time at each beam width and alpha. Languages are taken and checked as in `evaluate`."""
    test_set = TestSet.of(pairs)
    scorer = Scorer(test_set.references, tokenizer)
    translator = for_test_set(translator, test_set)
    options = translator.settled(options)
    grid = [replace(options, beam=beam, alpha=alpha, n_best=1) for alpha in alphas for beam in beams]
    setup = setup_of(translator, test_set, options, progress, any_language=any_language)
    found = Sweep(translator.name, setup, test_set.described())
    for number, each in enumerate(grid, 1):
        label = f"beam {each.beam}, alpha {each.alpha:g} ({number} of {len(grid)})"
        translated = translate_test_set(translator, test_set, each, label, progress)
        if number == 1 and not any_language and only_output_tells(translator):
            require_one_language(translator.name, translated.texts, test_set)
        scores = scorer.scores(scorer.count(translated.texts))
        found.append(SweepPoint(each.beam, each.alpha, scores.bleu, scores.chrf, translated.seconds))
        found.signatures = {"BLEU": scores.bleu_signature, "chrF": scores.chrf_signature}
    return found
