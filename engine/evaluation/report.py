"""What an evaluation found."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from engine.evaluation import exports
from engine.evaluation.differences import Differences, Sentences, differences
from engine.evaluation.record import Provenance, distinct_names
from engine.evaluation.system import System
from engine.evaluation.verdicts import Verdict, verdict
from engine.system import VERSION
from engine.system.progress import Progress, quietly
from engine.text.html_tables import html_table


@dataclass(frozen=True)
class Evaluation:
    sources: tuple[str, ...]
    references: tuple[str, ...]
    systems: tuple[System, ...]  # those that were asked for
    length_unit: str = "words"  # of the sources; characters, in a script without spaces
    more_references: tuple[tuple[str, ...], ...] = ()  # [reference][sentence]
    bases: tuple[System, ...] = ()  # the models that some of `systems` were fine-tuned from
    test_set: Provenance = field(default_factory=Provenance)
    tokenizer: str = "auto"
    warnings: tuple[str, ...] = ()
    command: str | None = None  # that it was asked for with
    _differences: dict[tuple[int, int], Differences] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    @property
    def everyone(self) -> tuple[System, ...]:
        return self.systems + self.bases

    @cached_property
    def names(self) -> list[str]:
        """One for each of `everyone`, and no two alike."""
        return distinct_names([each.model for each in self.everyone], [each.setup for each in self.everyone])

    def pairings(self) -> list[tuple[int, int]]:
        """Places in `everyone`: the first system with each later one, and each base with its fine-tuned models."""
        tuned = [(system.base, place) for place, system in enumerate(self.systems) if system.base is not None]
        later = [(0, place) for place in range(1, len(self.systems))]
        return [pair for pair in later if pair not in tuned and pair[::-1] not in tuned] + tuned

    def verdict(self, first: int, second: int) -> Verdict:
        """On the second of two of `everyone`."""
        system = self.everyone[second]
        return verdict(system, self.names[second], self.everyone[first], self.names[first], system.base == first)

    def verdicts(self) -> list[str]:
        """Each later system against the first, and each fine-tuned one against its base, in plain words."""
        return [self.verdict(*pair).text for pair in self.pairings()]

    def differences(self, first: int = 0, second: int = 1, progress: Progress = quietly) -> Differences:
        """How two of `everyone` differ."""
        if (first, second) not in self._differences:
            sentences = Sentences(self.sources, self.references, self.tokenizer)
            systems = self.everyone[first], self.everyone[second]
            names = self.names[first], self.names[second]
            self._differences[first, second] = differences(sentences, systems, names, progress)
        return self._differences[first, second]

    def compare(self, progress: Progress = quietly) -> list[Differences]:
        """The differences behind each verdict."""
        return [self.differences(*pair, progress) for pair in self.pairings()]

    def record(self) -> dict[str, str]:
        """All that it takes to repeat it, in words."""
        scores = self.systems[0].scores
        record = [
            ("Test set", self.test_set.in_words()),
            *((f"System {name}", each.setup.in_words()) for name, each in zip(self.names, self.everyone, strict=True)),
            ("BLEU", scores.bleu_signature),
            ("chrF", scores.chrf_signature),
            ("Beamscope", VERSION),
            ("Command", self.command),
        ]
        return {subject: text for subject, text in record if text}

    def summary(self) -> list[str]:
        lines = []
        for name, system in zip(self.names, self.everyone, strict=True):
            lines += [name, *(f"  {line}" for line in _lines_on(system))]
        return [*lines, f"Test set: {self.test_set.in_words()}", *self.verdicts()]

    def _repr_html_(self) -> str:
        rows = [
            (name, each.setup.direction, each.scores.bleu, each.scores.chrf, each.scores.length_ratio)
            for name, each in zip(self.names, self.everyone, strict=True)
        ]
        caption = " ".join([*self.verdicts(), *self.warnings])
        return html_table(caption, ("model", "direction", "BLEU", "chrF", "length ratio"), rows)

    def to_json(self, sentences: bool = False) -> list[dict[str, Any]]:
        """An object for each of `systems`."""
        return [exports.system_json(self, place, sentences) for place in range(len(self.systems))]

    def save(self, path: Path | str) -> None:
        """As a report in `.html`, or every sentence as `.json` or else as CSV."""
        exports.save(self, Path(path))


def _lines_on(system: System) -> list[str]:
    scores = system.scores
    precisions = "/".join(f"{precision:.1f}" for precision in scores.precisions)
    lines = [
        f"BLEU {scores.bleu:.2f}  {precisions}  "
        f"brevity penalty {scores.brevity_penalty:.3f}  length ratio {scores.length_ratio:.3f}  "
        f"{scores.bleu_signature}",
        f"chrF {scores.chrf:.2f}  {scores.chrf_signature}",
    ]
    if system.bleu_interval and system.chrf_interval:
        lines.append(f"95% intervals: BLEU {system.bleu_interval.in_words()}, chrF {system.chrf_interval.in_words()}")
    if system.exact_matches is not None:
        lines.append(f"{system.exact_matches:,} of {len(system.translations):,} were exact matches in the memory")
    if system.search_errors is not None:
        lines.append(f"{system.search_errors:,} search errors, {system.model_errors:,} model errors")
    return [*lines, system.setup.in_words()]
