"""The one way to read sentence pairs, whatever the format."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, Self

from engine.corpora.archives import corpus_inside
from engine.corpora.json_records import read_json_records
from engine.corpora.labels import language_by_suffix, language_of
from engine.corpora.rows import csv_rows, plain_rows, refuse_mixed_line_ends, split_rows
from engine.corpora.sheets import is_workbook, sheet_rows
from engine.corpora.spec import SAMPLE_SIZE, CorpusReport, CorpusSpec, Pair, Record, composed
from engine.corpora.tables import read_table
from engine.corpora.tmx import read_tmx
from engine.files.archives import WORKBOOK_SUFFIXES, holder_of
from engine.files.streams import is_pipe
from engine.files.text_files import MAX_LINE_CHARS, decode, read_chunks, read_lines, split_lines, unpacked_suffix
from engine.system.errors import Ambiguous, InputError
from engine.text.scripts import squeeze
from engine.text.wording import counted

__all__ = ["CorpusReport", "CorpusSpec", "read_pairs"]  # what nearly every caller needs

_TMX_SUFFIXES = {".tmx", ".xml"}
_JSON_SUFFIXES = {".jsonl", ".ndjson", ".json"}
_WHOLE_CORPUS_SUFFIXES = {".tsv", ".csv", *_TMX_SUFFIXES, *_JSON_SUFFIXES}
_ADVICE_BY_SUFFIX = {
    **dict.fromkeys([".xls", ".xlsb", ".ods", ".numbers"], "is a spreadsheet. Save it as .xlsx or as CSV (UTF-8)"),
    **dict.fromkeys([".tar", ".tgz", ".7z", ".rar"], "is an archive. Unpack it first"),
    **dict.fromkeys([".zip", *WORKBOOK_SUFFIXES], "is packed twice. Unpack it first"),
    **dict.fromkeys(
        [".xlf", ".xliff", ".sdlxliff", ".sdltm", ".parquet", ".arrow", ".docx", ".pdf"],
        "is in a format that Beamscope doesn't read. Export it as TMX, CSV or JSON Lines",
    ),
}
_JSON_START = re.compile(r'(?:\[\s*)?\{\s*"[^\t\r\n]*(?:[\r\n]|$)')
_SECOND_LINE = re.compile(r"\S[ \t]*[\r\n]\s*\S")
ALIGNED = "aligned files"  # as a report names their format


def read_pairs(spec: CorpusSpec, report: CorpusReport | None = None, *, tags: bool = False) -> Iterator[Pair]:
    """Stream the (source, target) pairs of a corpus, and account for every record in `report`.

    With `tags`, TMX's inline codes become a document's numbered tags. Otherwise they are left out.
    """
    report = report or CorpusReport()
    for _, raw_source, raw_target, *_ in _records(spec, report, tags):
        source, target = squeeze(composed(raw_source)), squeeze(composed(raw_target))
        if source and target:
            report.read += 1
            report.kept += 1
            yield source, target
        else:
            report.drop("empty target" if source else "empty source" if target else "both sides empty")


def parse_two(name: str, text: str | None) -> Pair | None:
    """A typed `A,B`, as columns or languages."""
    if not text or not text.strip():
        return None
    parts = [part.strip() for part in text.split(",")]
    if len(parts) != 2 or not all(parts):
        raise InputError(f"{name} takes the source and the target with a comma between, not {text!r}.")
    return parts[0], parts[1]


def read_records(spec: CorpusSpec, report: CorpusReport, tags: bool = False) -> Iterator[Record]:
    """The pairs with their lines, as they are spaced: a side may be empty, and `report` doesn't count them."""
    return (
        each._replace(source=composed(each.source), target=composed(each.target), cells=list(map(composed, each.cells)))
        for each in _records(spec, report, tags)
    )


def _records(spec: CorpusSpec, report: CorpusReport, tags: bool) -> Iterator[Record]:
    spec = _resolved(spec, report)
    report.languages = spec.languages
    if len(spec.files) == 2:
        return read_aligned(spec, report)

    path = spec.files[0]
    suffix = unpacked_suffix(path)
    if is_workbook(path):
        return read_table(sheet_rows(path, report), spec, report)
    if suffix in _TMX_SUFFIXES:
        return read_tmx(spec, report, tags)
    head, pieces = _with_head(path, spec.encoding)
    if suffix in _JSON_SUFFIXES or _JSON_START.match(head):
        return read_json_records(head, pieces, spec, report)
    rows_of = csv_rows if suffix == ".csv" else plain_rows
    return read_table(rows_of(split_lines(pieces, str(path)), spec, report), spec, report)


def read_column(spec: CorpusSpec) -> Iterator[tuple[int, str]]:
    """The texts of a file that has one side only, with their lines."""
    report = CorpusReport()
    path = _resolved(spec, report).files[0]
    if is_workbook(path):
        rows = sheet_rows(path, report)
    else:
        is_csv = unpacked_suffix(path) == ".csv"
        lines = read_lines(path, spec.encoding)
        head = list(islice(lines, SAMPLE_SIZE))
        # Commas are the sentences' own, unless a spreadsheet has declared its separator, or written empty columns.
        if is_csv and head and ("sep=" in head[0][:5] or all(line.rstrip()[-1:] in ",;" for line in head)):
            rows = csv_rows(chain(head, lines), spec, report)
        else:
            rows = split_rows(chain(head, lines), "\t", spec.quotes or ("csv" if is_csv else "text"), path)
    return ((line, composed(" ".join(cells))) for line, cells in rows)


def refuse_pipes(spec: CorpusSpec, reader: str) -> None:
    """For a `reader` that goes through the files more than once."""
    if pipe := next(filter(is_pipe, spec.files), None):
        raise InputError(f"{pipe} is a pipe or device, but {reader} reads its file twice. Save it first.")


def _resolved(spec: CorpusSpec, report: CorpusReport) -> CorpusSpec:
    """With a zip file's corpus in its place. What can be refused by the files' names is."""
    if len(spec.files) not in (1, 2):
        raise InputError(
            "A corpus is one table, JSON, TMX or zip file, or two line-aligned files, "
            f"but {len(spec.files)} files were given."
        )
    if len(spec.files) == 1 and _is_zip(spec.files[0]):
        spec = corpus_inside(spec, report)
    for path in spec.files:
        is_container = is_workbook(path) or _is_zip(path)
        if not is_container and (advice := _ADVICE_BY_SUFFIX.get(unpacked_suffix(path))):
            raise InputError(f"{path} {advice}.")
        if len(spec.files) == 2 and (is_container or unpacked_suffix(path) in _WHOLE_CORPUS_SUFFIXES):
            raise InputError(
                f"{path} is named like a whole corpus, but two files are read as source lines and target lines. "
                "Give it alone or, if it does hold one side, save that as .txt."
            )
    return spec


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and holder_of(path) == path


def _with_head(path: Path, encoding: str) -> tuple[str, Iterator[str]]:
    """The start of the text, as far as into its second line; and the whole text, in pieces."""
    pieces = decode(read_chunks(path), encoding, str(path))
    taken = []
    head = ""
    for piece in pieces:
        taken.append(piece)
        head += piece
        if len(head) > MAX_LINE_CHARS or _SECOND_LINE.search(head):
            break
    if not head:
        raise InputError(f"{path} is empty.")
    return head, chain(taken, pieces)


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
            f"{source} has {counted(source_count.total, 'line')} but {target} has {target_count.total:,}. "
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


def _count_sentences(path: Path, encoding: str) -> LineCount:
    if is_pipe(path):
        raise InputError(f"{path} is a pipe or device, but line-aligned files are read twice. Save it first.")
    lines = read_lines(path, encoding)
    head = list(islice(lines, SAMPLE_SIZE))
    if not head:
        raise InputError(f"{path} is empty.")
    refuse_mixed_line_ends(head, path)
    return LineCount.of(chain(head, lines))
