"""Reading a corpus, or a translated PO or XLIFF file, for a memory."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path

from engine.corpora.reading import CorpusReport, CorpusSpec, read_pairs, read_records
from engine.corpora.spec import DRAFT_STATUS, Record
from engine.formats import format_name
from engine.formats.messages import without_access_key
from engine.formats.opening import open_document
from engine.memory.database import StoredPair, explaining, is_a_database
from engine.memory.entry import MAX_SIDE_CHARS, Languages, is_too_long
from engine.memory.keys import language_keys
from engine.system.errors import InputError
from engine.system.progress import Progress
from engine.text.languages import english_name, language_code, language_tag, pick_language
from engine.text.scripts import squeeze

_PAIRS_BETWEEN_REPORTS = 1000


@contextmanager
def staged(
    corpus: CorpusSpec | Path | str, languages: Languages | None, report: CorpusReport | None, progress: Progress
) -> Iterator[tuple[Languages, Iterable[Sequence[object]]]]:
    """The corpus's languages and rows. They wait in a scratch database, so that the memory is locked only briefly."""
    spec = corpus if isinstance(corpus, CorpusSpec) else CorpusSpec(files=(Path(corpus),))
    if database := next(filter(is_a_database, spec.files), None):
        raise InputError(f"{database} is a database. If it is a memory, export it as TMX, and import that.")
    report = report or CorpusReport()
    rows = _pairs(_records(spec, languages, report), languages, report)
    with explaining("The import"), closing(sqlite3.connect("")) as scratch:  # SQLite removes it, even after a kill
        scratch.execute(f"CREATE TABLE rows ({', '.join(StoredPair._fields)})")
        while block := list(islice(rows, _PAIRS_BETWEEN_REPORTS)):
            if not (languages or report.languages):
                raise InputError(f"{spec.files[0]} doesn't name its languages. Say which is the source and the target.")
            scratch.executemany(f"INSERT INTO rows VALUES ({', '.join('?' * len(block[0]))})", block)
            progress("Importing the memory", report.read, 0)
        languages = languages or report.languages
        if not (report.kept and languages):
            raise InputError(" ".join([f"{spec.files[0]} has no sentence pair for a memory.", *report.summary()]))
        yield language_keys(languages), _stored(scratch, report.kept, progress)


def pairs_to_import(spec: CorpusSpec, report: CorpusReport) -> Iterator[tuple[str, str]]:
    """For a preview."""
    return ((pair.source, pair.target) for pair in _pairs(_records(spec, None, report), spec.languages, report))


def _as_the_file_names(spec: CorpusSpec, languages: Languages) -> Languages:
    """Plain codes, but pt-BR where that is asked for and a TMX file has pt-PT too."""
    keys = language_keys(languages)
    if not any("-" in language_tag(each) for each in languages) or not spec.files[0].is_file():
        return keys
    glance = CorpusReport()
    with suppress(InputError):  # the real reading says what is wrong
        next(read_pairs(spec.model_copy(update={"languages": keys}), glance), None)
    tags = glance.choices if glance.format == "TMX" else []
    source, target = (_variety(wanted, tags) or key for wanted, key in zip(languages, keys, strict=True))
    return source, target


def _variety(wanted: str, tags: list[str]) -> str | None:
    varieties = [tag for tag in tags if "-" in tag and language_code(tag) == language_code(wanted)]
    return pick_language(wanted, varieties) if "-" in language_tag(wanted) and len(varieties) > 1 else None


def _stored(scratch: sqlite3.Connection, total: int, progress: Progress) -> Iterator[Sequence[object]]:
    for done, row in enumerate(scratch.execute("SELECT * FROM rows ORDER BY rowid")):
        if done % _PAIRS_BETWEEN_REPORTS == 0:
            progress("Storing the pairs", done, total)
        yield row


def _records(spec: CorpusSpec, languages: Languages | None, report: CorpusReport) -> Iterator[Record]:
    if len(spec.files) == 1 and format_name(spec.files[0]) in ("po", "xliff"):
        yield from _of_a_document(spec, spec.languages or languages, report)
        return
    if languages and all(languages) and not spec.languages:
        spec = spec.model_copy(update={"languages": _as_the_file_names(spec, languages)})
    for record in read_records(spec, report, tags=True):
        yield _of_a_table(record, report) if record.cells else record


def _of_a_document(spec: CorpusSpec, languages: Languages | None, report: CorpusReport) -> Iterator[Record]:
    """The units of a PO or XLIFF file, as a corpus's records."""
    path = spec.files[0]
    content = open_document(path, None, spec.encoding).content
    report.format = (format_name(path) or "").upper()
    named = content.source_language, content.language
    report.languages = languages or ((named[0] or "en", named[1]) if named[1] else None)  # gettext's source is English
    for own, wanted in zip(named, languages or named, strict=True):
        if language_code(own) and language_code(wanted) and language_code(own) != language_code(wanted):
            raise InputError(f"{path} has {english_name(own)} where {english_name(wanted)} is wanted.")
    for number, unit in enumerate(content.units(), 1):
        target = unit.translation or ""
        target = without_access_key(target, unit.key_mark) if unit.key_mark else target
        yield Record(number, unit.text, target, (), unit.context, content.language, not unit.confirmed)


def _of_a_table(record: Record, report: CorpusReport) -> Record:
    """As an export wrote it: further columns may give its context, variety and status."""
    cells = {name.strip().lower(): cell.strip() for name, cell in zip(report.choices, record.cells, strict=False)}
    heading = "".join(report.choices[report.chosen[1] :][:1])
    language = cells.get("variety") or (heading if "-" in heading.replace("_", "-") else "")
    is_draft = cells.get("status") == DRAFT_STATUS
    return record._replace(context=cells.get("msgctxt", ""), language=language, is_draft=is_draft)


def _pairs(records: Iterator[Record], languages: Languages | None, report: CorpusReport) -> Iterator[StoredPair]:
    for record in records:
        source, target = squeeze(record.source), squeeze(record.target)
        if not (source and target):
            report.drop("empty target" if source else "empty source" if target else "both sides empty")
        elif record.is_draft:
            report.drop("a draft that nobody has confirmed")
        elif is_too_long(source, target):
            report.drop(f"more than {MAX_SIDE_CHARS:,} characters")
        else:
            report.read += 1
            report.kept += 1
            asked = (languages or report.languages or ("", ""))[1]
            is_named = language_code(record.language) == language_code(asked)
            yield StoredPair.of(source, target, record.context, record.language if is_named else asked)
