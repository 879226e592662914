"""Pairs from two files whose lines translate each other."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, Self

from engine.corpora.labels import language_of
from engine.corpora.rows import refuse_mixed_line_ends
from engine.corpora.spec import SAMPLE_SIZE, CorpusReport, CorpusSpec, Record
from engine.files.streams import is_pipe
from engine.files.text_files import read_lines, unpacked_suffix
from engine.system.errors import Ambiguous, InputError

ALIGNED = "aligned files"  # as a report names their format


class LineCount(NamedTuple):
    total: int
    last_filled: int

    @classmethod
    def of(cls, lines: Iterable[str]) -> Self:
        total = 0
        last_filled = 0
        for total, line in enumerate(lines, 1):
            last_filled = total if line.strip() else last_filled
        return cls(total, last_filled)

    def matches(self, other: Self) -> bool:
        """Blank lines after the last sentence of both shift nothing."""
        return self.total == other.total or self.last_filled == other.last_filled > 0


def read_aligned(spec: CorpusSpec, report: CorpusReport) -> Iterator[Record]:
    source, target = spec.files
    report.format = ALIGNED
    source_count, target_count = (_count_sentences(path, spec.encoding) for path in spec.files)
    if not source_count.matches(target_count):
        raise InputError(
            f"{source} has {source_count.total:,} lines but {target} has {target_count.total:,}. "
            "Line-aligned files need the same number of lines."
        )
    if spec.columns or spec.header:
        report.note("unused option", "Line-aligned files have no columns or header, so those options were not used.")

    source_language, target_language = map(language_by_suffix, spec.files)
    if source_language and target_language and source_language != target_language:
        if spec.languages and tuple(map(language_of, spec.languages)) == (target_language, source_language):
            raise Ambiguous(
                f"`languages={','.join(spec.languages)}` is the reverse of the files' order "
                f"({source.name}, {target.name}). Give the source file first.",
                {
                    f"{source.name} to {target.name}": {"languages": (source_language, target_language)},
                    f"{target.name} to {source.name}": {"files": (target, source)},
                },
            )
        report.languages = spec.languages or (source_language, target_language)

    line = 0
    pairs = zip(read_lines(source, spec.encoding), read_lines(target, spec.encoding), strict=False)
    for line, pair in enumerate(pairs, 1):
        yield Record(line, *pair)
    if line != min(source_count.total, target_count.total):
        raise InputError(f"{source} or {target} changed while it was being read.")


def language_by_suffix(path: Path) -> str | None:
    return language_of(unpacked_suffix(path)[1:])


def _count_sentences(path: Path, encoding: str) -> LineCount:
    if is_pipe(path):
        raise InputError(f"{path} is a pipe or device, but line-aligned files are read twice. Save it first.")
    lines = read_lines(path, encoding)
    head = list(islice(lines, SAMPLE_SIZE))
    if not head:
        raise InputError(f"{path} is empty.")
    refuse_mixed_line_ends(head, path)
    return LineCount.of(chain(head, lines))
