"""Reading a test set, and other systems' output for it."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import overload

from engine.corpora.languages import Languages, language_in_name, plain_language
from engine.corpora.reading import ALIGNED, CorpusReport, CorpusSpec, read_pairs, read_records
from engine.corpora.spec import Pair, composed
from engine.evaluation.record import Provenance
from engine.files.streams import STANDARD
from engine.files.text_files import read_lines
from engine.system.errors import InputError
from engine.text.languages import known_tag
from engine.text.wording import counted


@dataclass(frozen=True, repr=False)
class TestSet(Sequence[Pair]):
    """A sequence of (source, first reference). A slice of it keeps the other references, the files and languages."""

    __test__ = False  # or pytest would take it for a user's tests

    sources: tuple[str, ...]  # all blank if it has none
    references: tuple[tuple[str, ...], ...]  # [reference][sentence]
    languages: Languages = ("", "")  # those that it names
    provenance: Provenance = field(default_factory=Provenance)

    @classmethod
    def of(cls, pairs: Sequence[Pair]) -> "TestSet":
        if not pairs:
            raise InputError("The test set is empty.")
        if isinstance(pairs, TestSet):
            return pairs
        sources, references = (tuple(map(composed, side)) for side in zip(*pairs, strict=True))
        return cls(sources, (references,))

    @property
    def has_sources(self) -> bool:
        return any(self.sources)

    @cached_property
    def likely_languages(self) -> Languages:
        """Those that it names, or else those that it is plainly in."""
        source, target = self.languages
        return source or plain_language(self.sources), target or plain_language(self.references[0])

    def labelled(self, source: str | None, target: str | None) -> "TestSet":
        """With these languages in the place of those that it names."""
        for name in filter(None, (source, target)):
            known_tag(name)
        return replace(self, languages=(source or self.languages[0], target or self.languages[1]))

    def described(self) -> Provenance:
        text = json.dumps([self.sources, self.references])
        digest = hashlib.sha256(text.encode()).hexdigest()
        return replace(self.provenance, sentences=len(self), references=len(self.references), sha256=digest)

    def aligned(self, lines: Sequence[str], name: str) -> tuple[str, ...]:
        """Of a system's lines for the whole test set, or for every row of its table, those for these sentences."""
        lines = tuple(map(_stripped, lines))
        origin = self.provenance
        kept = origin.kept_rows or range(len(self))
        rows = origin.rows or len(self)
        # Blank lines after the last sentence shift nothing.
        if not any(lines[rows:]):
            lines = lines[:rows]
        if rows == len(self) and not any(any(side[len(lines) :]) for side in (self.sources, *self.references)):
            lines += ("",) * (rows - len(lines))
        if len(lines) == len(self):
            return lines
        if len(lines) not in (len(kept), rows):
            left_out = f", in {rows:,} rows" if rows != len(kept) else ""
            raise InputError(
                f"{name} has {counted(len(lines), 'line')}, "
                f"but the test set has {counted(len(kept), 'sentence')}{left_out}. "
                "It needs one line for each."
            )
        whole = lines if len(lines) == len(kept) else [lines[row] for row in kept]
        return tuple(whole[place] for place in origin.part or range(len(self)))

    def __len__(self) -> int:
        return len(self.sources)

    @overload
    def __getitem__(self, index: int) -> Pair: ...
    @overload
    def __getitem__(self, index: slice) -> "TestSet": ...
    def __getitem__(self, index: int | slice) -> "Pair | TestSet":
        if not isinstance(index, slice):
            return self.sources[index], self.references[0][index]
        origin = self.provenance
        whole = range(len(self))
        if whole[index] == whole:
            return self
        origin = replace(origin, kept_rows=origin.kept_rows or whole, rows=origin.rows or len(self))
        origin = replace(origin, part=(origin.part or whole)[index])
        return TestSet(self.sources[index], tuple(each[index] for each in self.references), self.languages, origin)

    def __repr__(self) -> str:
        return f"<TestSet: {self.described().in_words()}>"


def read_test_set(
    source: CorpusSpec | Path | str | None, *references: Path | str, report: CorpusReport | None = None
) -> TestSet:
    """A whole corpus, or source lines and files of references. With no source, only finished outputs can be scored.

    Line-aligned files keep their blank lines, since sacreBLEU's own command counts those too.
    """
    report = report or CorpusReport()
    spec = source if isinstance(source, CorpusSpec) else CorpusSpec(files=(Path(source),) if source else ())
    source_file = spec.files[0] if spec.files else None
    reference_files = (*spec.files[1:], *map(Path, references))
    if not (source_file or reference_files):
        raise InputError("Name a test set: a corpus, or a file of references.")
    found = _read_aligned(spec, source_file, reference_files, report) if reference_files else _read_whole(spec, report)
    if not any(map(any, found.references)) or (source_file and not found.has_sources):
        raise InputError(f"{source_file or reference_files[0]} has no sentence pair to score.")
    origin = replace(
        found.provenance,
        source=str(source_file.absolute()) if source_file else None,
        reference_files=tuple(str(each.absolute()) for each in reference_files),
        reading=spec.given_options(),
    )
    return replace(found, provenance=origin)


def _stripped(line: str) -> str:
    return composed(line).strip()


def _read_whole(spec: CorpusSpec, report: CorpusReport) -> TestSet:
    numbered = [(report.read - 1, *pair) for pair in read_pairs(spec, report)]
    if report.format == ALIGNED:  # two files in an archive
        records = read_records(spec, CorpusReport())
        numbered = [(row, _stripped(each.source), _stripped(each.target)) for row, each in enumerate(records)]
        report.kept = report.read
        report.dropped.clear()
    rows, sources, references = zip(*numbered, strict=True) if numbered else ((), (), ())
    path = spec.files[0]
    named = report.languages or (language_in_name(path, 0, sources), language_in_name(path, 1, references))
    return TestSet(sources, (references,), _unless_alike(named), Provenance(rows=report.read, kept_rows=rows))


def _read_aligned(spec: CorpusSpec, source: Path | None, files: Sequence[Path], report: CorpusReport) -> TestSet:
    """Each file is read beside the first, so that the corpus reader holds them to its rules."""
    readings = [
        list(read_records(spec.model_copy(update={"files": (source or files[0], file)}), report)) for file in files
    ]
    count = min(map(len, readings))  # they differ only by blank lines at the end
    readings = [reading[:count] for reading in readings]
    report.read = report.kept = count
    sources = tuple(_stripped(record.source) if source else "" for record in readings[0])
    references = tuple(tuple(_stripped(record.target) for record in reading) for reading in readings)
    in_names = language_in_name(source, 0, sources) if source else "", language_in_name(files[0], 1, references[0])
    languages = spec.languages or _unless_alike(in_names)
    report.languages = languages if all(languages) else None
    return TestSet(sources, references, languages)


def _unless_alike(languages: Languages) -> Languages:
    """One language on both sides is no direction."""
    return ("", "") if languages[0] == languages[1] else languages


@dataclass(frozen=True)
class Output:
    """A line for each sentence of a test set. `evaluate` takes it in the place of a translator."""

    name: str
    lines: Sequence[str] = field(repr=False)
    file: Path | None = None

    @classmethod
    def read(cls, path: Path | str, encoding: str = "utf-8", name: str | None = None) -> "Output":
        lines = tuple(read_lines(Path(path), encoding))
        if Path(path) == STANDARD:
            return cls(name or "standard input", lines)
        return cls(name or str(path), lines, Path(path).absolute())
