"""What an evaluation found, and its export as JSON, CSV or HTML, with what it takes to repeat it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from engine.evaluation.differences import Differences, ScoredText, differences
from engine.evaluation.record import (
    Provenance,
    distinct_names,
    shared_command,
    shared_message,
    shared_name,
)
from engine.evaluation.scores import SentenceBleu, fitting_tokenizer, sentence_bleu
from engine.evaluation.system import System, Verdict, verdict
from engine.files.text_files import unpacked_suffix
from engine.files.writing import write_csv, write_file
from engine.system import VERSION
from engine.system.progress import Progress, quietly
from engine.text.html_tables import html_table
from resources import REPORT_TEMPLATE

HTML_SUFFIXES = (".html", ".htm")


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
            sentences = ScoredText(self.sources, self.references, self.tokenizer)
            systems = self.everyone[first], self.everyone[second]
            names = self.names[first], self.names[second]
            self._differences[first, second] = differences(sentences, systems, names, progress)
        return self._differences[first, second]

    def sentence_bleu(self, line: int, system: int = 0) -> SentenceBleu:
        """Of one sentence, from 0, as one of `everyone` translated it."""
        references = [each[line] for each in (self.references, *self.more_references)]
        tokenizer = fitting_tokenizer(self.references) if self.tokenizer == "auto" else self.tokenizer
        return sentence_bleu(self.everyone[system].translations[line], references, tokenizer)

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
        return [_system_json(self, place, sentences) for place in range(len(self.systems))]

    def save(self, path: Path | str) -> None:
        """As a report in `.html`, or every sentence as `.json` or else as CSV. It names none of the user's folders."""

        def shared(systems: tuple[System, ...]) -> tuple[System, ...]:
            return tuple(replace(each, model=shared_name(each.model), setup=each.setup.shared()) for each in systems)

        copy = replace(
            self,
            systems=shared(self.systems),
            bases=shared(self.bases),
            test_set=self.test_set.shared(),
            warnings=tuple(map(shared_message, self.warnings)),
            command=shared_command(self.command),
        )
        for (first, second), found in self._differences.items():
            copy._differences[first, second] = replace(found, first=copy.names[first], second=copy.names[second])
        _save(copy, Path(path))


def _lines_on(system: System) -> list[str]:
    scores = system.scores
    precisions = "/".join(f"{precision:.1f}" for precision in scores.precisions)
    lines = [
        f"BLEU {scores.bleu:.2f}  {precisions}  "
        f"brevity penalty {scores.brevity_penalty:.3f}  length ratio {scores.length_ratio:.3f}  "
        f"{scores.bleu_signature}",
        f"chrF {scores.chrf:.2f}  {scores.chrf_signature}",
        f"95% intervals: BLEU {system.bleu_interval.in_words()}, chrF {system.chrf_interval.in_words()}",
    ]
    if system.exact_matches is not None:
        lines.append(f"{system.exact_matches:,} of {len(system.translations):,} were exact matches in the memory")
    if system.search_errors is not None:
        lines.append(f"{system.search_errors:,} search errors, {system.model_errors:,} model errors")
    return [*lines, system.setup.in_words()]


def _save(evaluation: Evaluation, path: Path) -> None:
    suffix = unpacked_suffix(path)
    if suffix == ".json":
        write_json(path, evaluation.to_json(sentences=True))
    elif suffix in HTML_SUFFIXES:
        _write(path, _html(evaluation))
    else:
        _write_table(evaluation, path)


def write_json(path: Path, value: object) -> None:
    _write(path, json.dumps(value, ensure_ascii=False, indent=2))


def as_lines(record: Mapping[str, str]) -> str:
    return "\n".join(f"{subject}: {text}" for subject, text in record.items())


def _system_json(evaluation: Evaluation, place: int, sentences: bool, with_base: bool = True) -> dict[str, Any]:
    system = evaluation.everyone[place]
    fields = {
        "model": system.model,
        "name": evaluation.names[place],
        "direction": system.setup.direction,
        **asdict(system.scores),
        "bleu_interval": system.bleu_interval,
        "chrf_interval": system.chrf_interval,
        "seconds": system.seconds,
        "by_length": tuple(map(asdict, system.by_length)),
        "search_errors": system.search_errors,
        "model_errors": system.model_errors,
        "p_value": system.p_value,
        "exact_matches": system.exact_matches,
        "trained_on": system.trained_on,
        "setup": system.setup.to_json(),
        "test_set": evaluation.test_set.to_json(),
        "command": evaluation.command,
        "warnings": evaluation.warnings,
    }
    if with_base:
        fields["comparisons"] = [_comparison(evaluation, *pair) for pair in evaluation.pairings() if pair[1] == place]
        fields["base"] = None if system.base is None else _system_json(evaluation, system.base, sentences, False)
    if sentences:
        fields["sentences"] = [
            {
                "source": evaluation.sources[line],
                "reference": evaluation.references[line],
                "more_references": [each[line] for each in evaluation.more_references],
                "text": text,
                "chrf": system.sentence_chrf[line],
            }
            for line, text in enumerate(system.translations)
        ]
    return fields


def _comparison(evaluation: Evaluation, first: int, second: int) -> dict[str, Any]:
    system = evaluation.everyone[second]
    verdict = evaluation.verdict(first, second)
    return {
        "verdict": verdict.text,
        "worse_than_base": verdict.is_setback,
        "p_value": system.p_against(evaluation.everyone[first]),
        **evaluation.differences(first, second).to_json(),
    }


def _write_table(evaluation: Evaluation, path: Path) -> None:
    """The record is the last column's first cell, so that the file stays one plain table."""
    columns: list[tuple[str, Sequence[object]]] = [("source", evaluation.sources), ("reference", evaluation.references)]
    for name, system in zip(evaluation.names, evaluation.everyone, strict=True):
        columns += [(name, system.translations), (f"{name} chrF", [round(chrf, 2) for chrf in system.sentence_chrf])]
    columns += [(f"reference {number}", each) for number, each in enumerate(evaluation.more_references, 2)]
    record = " | ".join([*as_lines(evaluation.record()).splitlines(), *evaluation.warnings])
    columns.append(("record", [record, *[""] * (len(evaluation.sources) - 1)]))
    write_csv(path, [title for title, _ in columns], zip(*(cells for _, cells in columns), strict=True))


def _html(evaluation: Evaluation) -> str:
    import jinja2  # slow to import, and most evaluations are never saved so

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.from_string(REPORT_TEMPLATE.read_text("utf-8")).render(evaluation=evaluation)


def _write(path: Path, text: str) -> None:
    write_file(path, text.encode(errors="backslashreplace"))
