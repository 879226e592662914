"""From a work to what is handed over: its text, its translated document, or an export."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from engine.documents.exports import Bilingual, export_work
from engine.documents.new_work import reread, unit_starts
from engine.documents.outputs import note_as_edited, require_fitting_name
from engine.documents.segments import Segment
from engine.documents.work import Work
from engine.documents.work_store import title_of
from engine.files.writing import refuse_overwriting, write_file
from engine.formats.base import Fault, Format, Target, Unit
from engine.formats.opening import Document, naming
from engine.system.errors import InputError
from engine.text.check import quoted
from engine.text.languages import english_name, label_fits, language_code, language_tag
from engine.text.layout import lay_out
from engine.text.scripts import encodable
from engine.text.tags import without_tags

_LONGEST_START = 2000  # characters, within which a unit's first words are looked for
_MOST_BYTES_TRIED = 20 * 2**20  # in looking for the units that break a file
_LEAST_TRIES = 40
_BROKEN = "Its translation would change the file's structure, so the source was kept."
_LEFTOVERS = {
    "hidden": "Hidden text is in the copy",
    "comment": "A comment is in the copy, untranslated",
    "deletion": "Deleted text is in the copy, untranslated",
    "front matter": "The front matter isn't translated",
    "syntax": "Text within template or other syntax isn't translated",
    "code": "Text that is set as code isn't translated",
    "field": "Text that Word fills in, from a field or a chart's data, isn't translated",
    "credits": "The program asks for a setting or the translators' names here",
    "stray": "Text that an empty line parts from its cue isn't shown by players, and isn't translated",
}


def write_translation(work: Work, path: Path, language: str) -> list[str]:
    """A document in its own format, and a text as UTF-8. What nobody has translated stays as the source has it.

    Returns the places where a translation breaks a rule of the document, such as a limit on its length.
    """
    _protect_source(work, path)
    origin = work.origin
    require_fitting_name(Path(origin.path) if origin else None, path, origin.format if origin else None)
    warnings: list[str] = []
    if work.is_document:
        work, content = _with_content(work)
        with naming(path):
            units = content.units()
            changed = (new for old, new in zip(units, _translated(work, units), strict=True) if new != old)
            targets = {unit.id: Target(unit.translation or "", unit.confirmed) for unit in changed}
            data, warnings = written(content, targets, language_tag(language))
    else:
        text = encodable(work.translation())
        data = (text if text.endswith("\n") else text + "\n").encode()
    write_file(path, data)
    if work.entries:
        note_as_edited(path)
    return warnings


def export(work: Work, path: Path, source_language: str, language: str) -> None:
    """As XLIFF, TMX or a table, by the extension: a document's units, or a text's segments."""
    _protect_source(work, path)
    if work.is_document:
        work, content = _with_content(work)
        units = list(_translated(work, content.units()))
    else:
        units = [
            Unit(str(number), each.source, work.text_of(each), work.state_of(each) == "confirmed")
            for number, each in enumerate(work.segments, 1)
        ]
    name = title_of(work) if work.origin else "text"
    export_work(Bilingual(name, language_tag(source_language), language_tag(language), units, work.is_document), path)


def _protect_source(work: Work, path: Path) -> None:
    if work.origin and Path(work.origin.path).exists():
        refuse_overwriting(Path(work.origin.path), path)


def _with_content(work: Work) -> tuple[Work, Format]:
    """The work follows, if its format finds other units today than when it was saved."""
    origin = work.origin
    assert origin is not None and origin.format is not None
    content = Document.of(Path(origin.path), work.original, origin.format, origin.encoding).content
    return work if unit_starts(content.units()) == origin.unit_starts else reread(work), content


def _translated(work: Work, units: Sequence[Unit]) -> Iterator[Unit]:
    assert work.origin is not None
    members = defaultdict(list)
    for segment in work.segments:
        members[work.unit_of(segment)].append(segment)
    for index, (unit, start) in enumerate(zip(units, work.origin.unit_starts, strict=True)):
        own = members[index]
        if all(work.text_of(segment) is None for segment in own):
            yield unit
        else:
            confirmed = all(work.state_of(each) == "confirmed" for each in own)
            yield replace(unit, translation=_unit_text(work, unit.text, start, own), confirmed=confirmed)


def _unit_text(work: Work, source: str, start: int, segments: Sequence[Segment]) -> str:
    """The space at a unit's edges stays exactly as it is."""
    first = segments[0].start
    inner = source[first - start : segments[-1].end - start]
    placed = ((each.start - first, each.end - first, work.text_or_source(each)) for each in segments)
    text, _ = lay_out(inner, inner, placed, tidies=False)
    return source[: first - start] + text + source[segments[-1].end - start :]


def place_of(number: int, text: str) -> str:
    return f"Unit {number} {quoted(without_tags(text[:_LONGEST_START]))}"


def written(content: Format, targets: Mapping[str, Target], language: str) -> tuple[bytes, list[str]]:
    """The translated file, and the places in it that a person should look at."""
    places = {unit.id: (number, unit.text) for number, unit in enumerate(content.units(), 1)}
    data = content.write(targets, language)
    most_tries = _LEAST_TRIES + _MOST_BYTES_TRIED // (len(data) + 1)
    broken = [] if _is_intact(content, data) else _breaking(content, targets, language, most_tries)
    if broken:
        targets = {unit_id: targets[unit_id] for unit_id in targets.keys() - broken}
        data = content.write(targets, language)
    faults = [*(Fault(unit_id, _BROKEN) for unit_id in broken), *content.faults(targets)]
    warnings = [f"{place_of(*places[unit_id])}: {message}" for unit_id, message in faults]
    warnings += (f"{each.place}: {_LEFTOVERS[each.kind]}: {quoted(each.text)}" for each in content.leftovers())
    return data, warnings


def _is_intact(content: Format, data: bytes) -> bool:
    try:
        return content.is_intact(data)
    except InputError:
        return False


def _breaking(content: Format, targets: Mapping[str, Target], language: str, most_tries: int) -> list[str]:
    """The units whose translations change the file's structure, by bisection. When the tries run out, all suspects."""
    sound: dict[str, Target] = {}
    broken = []
    waiting = [list(targets)]
    tries = count()
    while waiting:
        group = waiting.pop()
        together = sound | {unit_id: targets[unit_id] for unit_id in group}
        if _is_intact(content, content.write(together, language)):
            sound = together
        elif len(group) <= 1 or next(tries) > most_tries:
            broken += group
        else:
            waiting += [group[len(group) // 2 :], group[: len(group) // 2]]
    return broken


def mixed_languages(declared: str, language: str, units: Sequence[Unit]) -> Iterator[str]:
    kept = sum(unit.translation is not None for unit in units)
    if kept and language_code(declared) and not label_fits(declared, language):
        is_variety = language_code(declared) == language_code(language)
        theirs, ours = (each if is_variety else english_name(each) for each in (declared, language))
        yield f"The file's translations ({kept:,}) were kept, but they are into {theirs}, not {ours}."
