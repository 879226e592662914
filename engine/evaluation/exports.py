"""An evaluation as JSON, as CSV and as a report in HTML. Each holds what it takes to repeat it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from engine.files.text_files import replacing, unpacked_suffix, write_csv
from resources import REPORT_TEMPLATE

if TYPE_CHECKING:
    from engine.evaluation.report import Evaluation

HTML_SUFFIXES = (".html", ".htm")


def save(evaluation: "Evaluation", path: Path) -> None:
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


def system_json(evaluation: "Evaluation", place: int, sentences: bool, with_base: bool = True) -> dict[str, Any]:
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
        fields["base"] = None if system.base is None else system_json(evaluation, system.base, sentences, False)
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


def _comparison(evaluation: "Evaluation", first: int, second: int) -> dict[str, Any]:
    system = evaluation.everyone[second]
    verdict = evaluation.verdict(first, second)
    return {
        "verdict": verdict.text,
        "worse_than_base": verdict.is_setback,
        "p_value": system.p_against(evaluation.everyone[first]),
        **evaluation.differences(first, second).to_json(),
    }


def _write_table(evaluation: "Evaluation", path: Path) -> None:
    """The record is the last column's first cell, so that the file stays one plain table."""
    columns: list[tuple[str, Sequence[object]]] = [("source", evaluation.sources), ("reference", evaluation.references)]
    for name, system in zip(evaluation.names, evaluation.everyone, strict=True):
        columns += [(name, system.translations), (f"{name} chrF", [round(chrf, 2) for chrf in system.sentence_chrf])]
    columns += [(f"reference {number}", each) for number, each in enumerate(evaluation.more_references, 2)]
    record = " | ".join([*as_lines(evaluation.record()).splitlines(), *evaluation.warnings])
    columns.append(("record", [record, *[""] * (len(evaluation.sources) - 1)]))
    write_csv(path, [title for title, _ in columns], zip(*(cells for _, cells in columns), strict=True))


def _html(evaluation: "Evaluation") -> str:
    import jinja2  # slow to import, and most evaluations are never saved so

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.from_string(REPORT_TEMPLATE.read_text("utf-8")).render(evaluation=evaluation)


def _write(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="backslashreplace")
