"""A document through a translator."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from engine.documents.exports import Bilingual, check_export, export_work
from engine.documents.finishing import broken_rules, mixed_languages, place_of
from engine.documents.formats.base import Target
from engine.documents.formats.codes import has_words
from engine.documents.opening import Document, naming, open_document
from engine.files.text_files import refuse_overwriting, replacing
from engine.search.options import SearchOptions
from engine.system.errors import SettingError
from engine.system.progress import Progress, quietly
from engine.text.identifying import SAMPLE_CHARACTERS, other_language, source_warning
from engine.text.languages import language_tag
from engine.text.layout import flag_code
from engine.text.tags import without_tags
from engine.translation.results import Translation
from engine.translation.translator import Translator


@dataclass(frozen=True)
class TranslatedDocument:
    warnings: list[str]  # the places to check, each with its unit's number and first words
    _work: Bilingual
    _files: tuple[Path, Path]  # the source and the output

    def export(self, path: Path | str) -> None:
        """Each unit with its translation, as XLIFF, TMX or a table, by the extension: .xlf, .tmx, .csv or .tsv."""
        check_export(Path(path), *self._files)
        export_work(self._work, Path(path))


def translate_document(
    translator: Translator,
    source: Path | str,
    output: Path | str,
    options: SearchOptions | None = None,
    *,
    format: str | None = None,
    encoding: str = "utf-8",
    progress: Progress = quietly,
) -> TranslatedDocument:
    """Writes a translated copy, in the source's format: the one of its extension, unless `format` names another."""
    document = open_document(Path(source), format, encoding)
    return translate_opened(translator, document, Path(output), options, progress=progress)


def translate_opened(
    translator: Translator,
    document: Document,
    output: Path,
    options: SearchOptions | None,
    *,
    prefix: str = "",
    progress: Progress = quietly,
) -> TranslatedDocument:
    """Translations that the document has are kept."""
    if translator.task != "translate":
        raise SettingError(
            f"A document can only be translated, and the task is {translator.task}. Give its text as plain text."
        )
    refuse_overwriting(document.path, output)
    language = language_tag(translator.language)
    with naming(document.path):
        units = document.content.units()
    lines = {unit.id: _lines(unit.text) for unit in units if unit.translation is None}
    prose = list(dict.fromkeys(line.prose for each in lines.values() for line in each if line.prose))
    with replacing(output) as temporary:
        results = translator.translate_lines(prose, options, prefix=prefix, total=len(prose), progress=progress)
        translations = {line: _Outcome.of(result) for line, result in zip(prose, results, strict=True)}
        targets = {unit_id: Target(_joined(each, translations)) for unit_id, each in lines.items()}
        with naming(document.path):
            temporary.write_bytes(document.content.write(targets, language))

    warnings = list(mixed_languages(document.content.language, language, units))
    sample = "\n".join(map(without_tags, prose[:SAMPLE_CHARACTERS]))
    if not translator.raw and (found := other_language(sample, translator.source_language)):
        warnings.append(source_warning(found, translator.source_language))
    for number, unit in enumerate(units, 1):
        for line in lines.get(unit.id, ()):
            findings = translations[line.prose].findings if line.prose else ()
            warnings += (place_of(number, line.prose) + finding for finding in findings)
    warnings += broken_rules(document.content, units, targets)
    done = [replace(unit, translation=targets[unit.id].text) if unit.id in targets else unit for unit in units]
    work = Bilingual(document.path.name, language_tag(translator.source_language), language, done)
    return TranslatedDocument(warnings, work, (document.path, output))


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
