"""A document through a translator."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from engine.documents.exports import Bilingual, check_export, export_work
from engine.documents.finishing import mixed_languages, place_of, written
from engine.documents.outputs import (
    note_as_unedited,
    refuse_replacing,
    require_fitting_name,
    with_earlier_work,
    writing_text,
)
from engine.files.streams import is_pipe
from engine.files.text_files import read_lines
from engine.files.writing import refuse_overwriting, replacing
from engine.formats.base import Target, Unit
from engine.formats.codes import has_words
from engine.formats.opening import Document, chosen_format, naming, open_document
from engine.search.options import SearchOptions
from engine.search.results import Candidate
from engine.store.locate import STARTER_NAME
from engine.system.errors import SettingError
from engine.system.progress import Progress, quietly
from engine.text.identifying import SAMPLE_CHARACTERS, other_language, source_warning
from engine.text.languages import language_tag
from engine.text.layout import flag_code
from engine.text.tags import without_tags
from engine.translation.checking.depth import is_out_of_depth
from engine.translation.plan import with_preceding
from engine.translation.results import Translation
from engine.translation.translator import Translator

_SENTENCES_JUDGED = 200
_BEYOND_THE_STARTER = (
    "This text is beyond the starter model, which only knows short, everyday sentences. Expect mistakes. "
    "google-t5/t5-small is a better one."
)


@dataclass(frozen=True)
class TranslatedDocument:
    warnings: list[str]  # the places to check, each with its unit's number and first words
    _work: Bilingual | None  # a text file has no units
    _files: tuple[Path, Path]  # the source and the output

    def export(self, path: Path | str, *, overwrite: bool = False) -> None:
        """Each unit with its translation, as XLIFF, TMX or a table, by the extension: .xlf, .tmx, .csv or .tsv."""
        if self._work is None:
            raise SettingError("Only a document can be exported, and this was read as plain text.")
        check_export(Path(path), *self._files)
        if not overwrite:
            refuse_replacing(Path(path))
        export_work(self._work, Path(path))
        note_as_unedited(Path(path))


def translate_document(
    translator: Translator,
    source: Path | str,
    output: Path | str,
    options: SearchOptions | None = None,
    *,
    format: str | None = None,
    encoding: str = "utf-8",
    overwrite: bool = False,
    progress: Progress = quietly,
) -> TranslatedDocument:
    """Writes a translated copy, in the source's format: the one of its extension, unless `format` names another.

    An `output` that a person may have worked on is merged if it is a PO file, and else refused, unless `overwrite`.
    """
    source, output = Path(source), Path(output)
    if name := chosen_format(source, format):
        document = open_document(source, name, encoding)
        return translate_opened(translator, document, output, options, overwrite=overwrite, progress=progress)
    refuse_overwriting(source, output)
    require_fitting_name(source, output, None)
    total = 0 if is_pipe(source) else sum(1 for _ in read_lines(source, encoding))
    warnings: list[str] = []
    with writing_text(output, overwrite) as write_line:
        lines, preceding = with_preceding(read_lines(source, encoding))
        translations = translator.translate_lines(lines, options, preceding=preceding, total=total, progress=progress)
        for number, translation in enumerate(with_starter_notice(translations, translator, warnings.append), 1):
            write_line(translation.text)
            warnings += (f"Line {number}: {warning}" for warning in translation.warnings())
            warnings += (check.on_line(number) for check in translation.checks())
    return TranslatedDocument(warnings, None, (source, output))


def with_starter_notice(
    translations: Iterable[Translation], translator: Translator, warn: Callable[[str], None]
) -> Iterator[Translation]:
    """The same translations. It warns once if the first of them are beyond the starter model."""
    rest = iter(translations)
    best: list[Candidate] = []
    for translation in rest if translator.name == STARTER_NAME else ():
        yield translation
        best += (sentence.candidates[0] for sentence in translation.sentences)
        if is_beyond := is_out_of_depth(best):
            warn(_BEYOND_THE_STARTER)
        if is_beyond or len(best) >= _SENTENCES_JUDGED:
            break
    yield from rest


def translate_opened(
    translator: Translator,
    document: Document,
    output: Path,
    options: SearchOptions | None,
    *,
    prefix: str = "",
    overwrite: bool = False,
    progress: Progress = quietly,
) -> TranslatedDocument:
    """Translations that the document has are kept."""
    if translator.task != "translate":
        raise SettingError(
            f"A document can only be translated, and the task is {translator.task}. Read it with `format=text`."
        )
    language = language_tag(translator.language)
    document = with_earlier_work(document, output, overwrite, language)
    units = document.content.units()
    matches = _matches_by_context(translator, units)
    lines = {unit.id: _lines(unit.text) for unit in units if unit.translation is None and unit.id not in matches}
    prose = list(dict.fromkeys(line.prose for each in lines.values() for line in each if line.prose))
    warnings = list(mixed_languages(document.content.language, language, units))
    if not units:
        warnings.append("The document has no text to translate.")
    with replacing(output) as temporary:
        results = translator.translate_lines(
            prose, options, prefix=prefix, preceding=["", *prose], total=len(prose), progress=progress
        )
        results = with_starter_notice(results, translator, warnings.append)
        translations = {line: _Outcome.of(result) for line, result in zip(prose, results, strict=True)}
        # A model takes "Connect Drive" for a name.
        commands = (line.prose for unit in units if unit.key_mark for line in lines.get(unit.id, ()))
        if copied := [line for line in commands if line.istitle() and " " in line and translations[line].text == line]:
            again = translator.translate_lines(map(str.capitalize, copied), options, prefix=prefix)
            translations |= {line: _Outcome.of(result) for line, result in zip(copied, again, strict=True)}
        targets = {unit_id: Target(_joined(each, translations)) for unit_id, each in lines.items()} | matches
        with naming(document.path):
            data, of_file = written(document.content, targets, language)
        temporary.write_bytes(data)
    if not document.is_merged:
        note_as_unedited(output)

    sample = "\n".join(map(without_tags, prose[:SAMPLE_CHARACTERS]))
    if not translator.raw and (found := other_language(sample, translator.source_language)):
        warnings.append(source_warning(found, translator.source_language))
    for number, unit in enumerate(units, 1):
        for line in lines.get(unit.id, ()):
            findings = translations[line.prose].findings if line.prose else ()
            warnings += (place_of(number, line.prose) + finding for finding in findings)
    warnings += of_file
    done = [replace(unit, translation=targets[unit.id].text) if unit.id in targets else unit for unit in units]
    work = Bilingual(document.path.name, language_tag(translator.source_language), language, done)
    return TranslatedDocument(warnings, work, (document.path, output))


def _matches_by_context(translator: Translator, units: Sequence[Unit]) -> dict[str, Target]:
    """The translator sees only texts, so a message's own entry in the memory is looked up here."""
    memory = None if translator.raw else translator.memory
    waiting = (unit for unit in units if unit.context and unit.translation is None)
    found = {
        unit.id: memory.in_context(unit.context).exact(unit.text, translator.languages) for unit in waiting if memory
    }
    return {unit_id: Target(entry.target) for unit_id, entry in found.items() if entry and entry.context}


class _Line(NamedTuple):
    before: str
    prose: str  # empty if the whole line is copied
    after: str


def _lines(text: str) -> list[_Line]:
    """Fenced code is told apart here, so that a fence left open in one unit doesn't swallow the next ones."""
    lines = []
    for line, is_code in flag_code(text.splitlines(keepends=True)):
        if is_code or not has_words(line):
            lines.append(_Line(line, "", ""))
        else:
            lines.append(_Line(*line.partition(line.strip())))
    return lines


class _Outcome(NamedTuple):
    """What is needed of a line's translation. Its tokens and candidates would fill the memory."""

    text: str
    findings: list[str]  # each to follow the name of its place

    @classmethod
    def of(cls, translation: Translation) -> "_Outcome":
        if not translation.text.strip():
            return cls(translation.source, [": The model wrote nothing, so the source was kept."])
        findings = [f": {warning}" for warning in translation.warnings()]
        findings += (f", {check.kind}: {check.message}" for check in translation.checks())
        return cls(translation.text.strip(), findings)


def _joined(lines: Sequence[_Line], translations: dict[str, _Outcome]) -> str:
    return "".join(line.before + (line.prose and translations[line.prose].text) + line.after for line in lines)
