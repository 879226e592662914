"""A document's units or a memory's entries, for other tools: XLIFF 1.2, TMX 1.4 and a table."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count, takewhile
from pathlib import Path
from xml.sax.saxutils import quoteattr

from engine.corpora.spec import DRAFT_STATUS
from engine.files.text_files import unpacked_suffix
from engine.files.writing import refuse_overwriting, write_csv, write_file
from engine.files.xml import xml_content, xml_text
from engine.formats.base import Unit
from engine.formats.codes import Code, Codes
from engine.memory.entry import Entry, Languages
from engine.memory.keys import is_same_variety, language_keys, variety_of
from engine.memory.store import Memory
from engine.system import VERSION
from engine.system.errors import SettingError
from engine.text.tags import TAG, renumbered, tag_numbers, without_tags

_UNKNOWN_LANGUAGE = "und"
_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>'


@dataclass(frozen=True)
class Bilingual:
    name: str  # of the document's file
    source_language: str
    target_language: str
    units: Sequence[Unit]
    has_tags: bool = True  # otherwise `<1>` is text
    varieties: Mapping[str, str] | None = None  # a memory's, by unit id: each entry's own target language


@dataclass(frozen=True)
class _Spelling:
    """How a format writes inline codes. `{}` is the code's number."""

    alone: str
    opening: str
    closing: str

    def of(self, tag: re.Match[str]) -> tuple[str, str]:
        """What stands before and after the code's content."""
        number = tag["number"]
        if tag["alone"]:
            return self.alone.format(number), ""
        return self.opening.format(number), self.closing.format(number)


_IN_XLIFF = _Spelling('<x id="{}"/>', '<g id="{}">', "</g>")
_IN_TMX = _Spelling('<ph x="{}"/>', '<bpt i="{0}" x="{0}"/>', '<ept i="{}"/>')


def export_work(work: Bilingual, path: Path) -> None:
    _exporter(path)(work, path)


def check_export(path: Path, source: Path, output: Path) -> None:
    """Refuses a name that no export has, and that of the document or of its translation."""
    _exporter(path)
    refuse_overwriting(source, path)
    if path.resolve() == output.resolve():
        raise SettingError(f"{path} is the translated document too. Choose another name for the export.")


def _exporter(path: Path) -> Callable[[Bilingual, Path], None]:
    exporters: dict[str, Callable[[Bilingual, Path], None]] = {
        ".xlf": partial(_write_xml, _xliff),
        ".xliff": partial(_write_xml, _xliff),
        ".tmx": partial(_write_xml, _tmx),
        ".csv": partial(_write_table, ","),
        ".tsv": partial(_write_table, "\t"),
    }
    if unpacked_suffix(path) not in exporters:
        raise SettingError(f"Can't export to {path}: its name must end in one of {', '.join(exporters)}.")
    return exporters[unpacked_suffix(path)]


def _write_table(delimiter: str, work: Bilingual, path: Path) -> None:
    header = [work.source_language or "source", work.target_language or "target"]
    plain = without_tags if work.has_tags and work.varieties is None else str
    columns = [[plain(unit.text) for unit in work.units], [plain(unit.translation or "") for unit in work.units]]
    if work.varieties:  # a memory must read back whole
        more = {"msgctxt": [unit.context for unit in work.units], "variety": list(work.varieties.values())}
        for name, cells in more.items():
            if set(cells) != {"" if name == "msgctxt" else work.target_language}:
                header.append(name)
                columns.append(cells)
    if any(unit.translation and not unit.confirmed for unit in work.units):  # else a memory would take the drafts
        header.append("status")
        columns.append([_status(unit) for unit in work.units])
    write_csv(path, header, zip(*columns, strict=True), delimiter)


def _status(unit: Unit) -> str:
    return "confirmed" if unit.confirmed else DRAFT_STATUS


def _write_xml(lines: Callable[[Bilingual], Iterator[str]], work: Bilingual, path: Path) -> None:
    write_file(path, xml_text("\n".join([_DECLARATION, *lines(work), ""])).encode())


def _xliff(work: Bilingual) -> Iterator[str]:
    source, target = _languages(work)
    name = quoteattr(work.name)
    yield '<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">'
    yield f'<file original={name} source-language={source} target-language={target} datatype="plaintext">'
    yield "<body>"
    for unit in work.units:
        yield f'<trans-unit id={quoteattr(unit.id)} xml:space="preserve">'
        yield f"  <source>{_inline(unit.text, unit, work, _IN_XLIFF)}</source>"
        if unit.translation is not None:
            state = "translated" if unit.confirmed else "needs-review-translation"
            yield f'  <target state="{state}">{_inline(unit.translation, unit, work, _IN_XLIFF)}</target>'
        if unit.context:
            context = f'<context context-type="x-gettext-msgctxt">{xml_content(unit.context)}</context>'
            yield f'  <context-group purpose="information">{context}</context-group>'
        yield "</trans-unit>"
    yield "</body></file></xliff>"


def _tmx(work: Bilingual) -> Iterator[str]:
    source, target = _languages(work)
    yield '<tmx version="1.4">'
    yield (
        f'<header creationtool="Beamscope" creationtoolversion="{VERSION}" o-tmf="Beamscope" '
        f'segtype="paragraph" adminlang="en" srclang={source} datatype="plaintext"/>'
    )
    yield "<body>"
    for unit in work.units:
        if unit.translation is not None:
            yield "<tu>"
            yield f'  <prop type="x-state">{_status(unit)}</prop>'
            if unit.context:
                yield f'  <prop type="x-msgctxt">{xml_content(unit.context)}</prop>'
            own = quoteattr(work.varieties[unit.id] or _UNKNOWN_LANGUAGE) if work.varieties else target
            yield f"  <tuv xml:lang={source}><seg>{_inline(unit.text, unit, work, _IN_TMX)}</seg></tuv>"
            yield f"  <tuv xml:lang={own}><seg>{_inline(unit.translation, unit, work, _IN_TMX)}</seg></tuv>"
            yield "</tu>"
    yield "</body></tmx>"


def _languages(work: Bilingual) -> tuple[str, str]:
    return quoteattr(work.source_language or _UNKNOWN_LANGUAGE), quoteattr(work.target_language or _UNKNOWN_LANGUAGE)


def _inline(text: str, unit: Unit, work: Bilingual, spelling: _Spelling) -> str:
    """`text` is the unit's own or its translation."""
    codes: Codes[tuple[str, str]] = Codes()
    for tag in TAG.finditer(unit.text) if work.has_tags else ():
        if tag["closes"]:
            codes.close()
        else:
            (codes.add_code if tag["alone"] else codes.open)(spelling.of(tag))
    for tag in _added_tags(unit) if work.has_tags else ():
        codes.add_spare(spelling.of(tag), is_pair=not tag["alone"])
    return _spelled(codes.parse(text))


def _added_tags(unit: Unit) -> Iterator[re.Match[str]]:
    """Those of codes that only the translation has. They count on from the source's."""
    text = unit.translation or ""
    whole = (tag for tag in TAG.finditer(text) if tag["alone"] or f"</{tag['number']}>" in text)
    tags = {int(tag["number"]): tag for tag in whole if not tag["closes"]}
    return (tags[number] for number in takewhile(tags.__contains__, count(len(tag_numbers(unit.text)) + 1)))


def _spelled(nodes: Sequence[str | Code[tuple[str, str]]]) -> str:
    return "".join(
        xml_content(node) if isinstance(node, str) else _spelled(node.children).join(node.markup) for node in nodes
    )


def export_memory(memory: Memory, path: Path | str, languages: Languages) -> None:
    """As TMX, XLIFF or a table, by the extension: .tmx, .xlf, .csv or .tsv. Other varieties are left out."""
    if memory.path:
        refuse_overwriting(memory.path, Path(path))
    # Of a source's translations, an import prefers the last.
    variety = variety_of(languages[1])
    fitting = (entry for entry in memory.entries(languages) if is_same_variety(entry.variety, variety))
    entries = sorted(fitting, key=lambda entry: entry.confirmed)
    source, target = language_keys(languages)
    varieties = {str(entry.id): entry.variety or target for entry in entries}
    name = memory.path.name if memory.path else "memory"
    export_work(Bilingual(name, source, variety or target, list(map(_unit, entries)), True, varieties), Path(path))


def _unit(entry: Entry) -> Unit:
    """A unit's tags count from 1 and are well nested. A sentence cut from a paragraph may hold half of a pair."""
    source = entry.source
    target = entry.target
    if tags := tag_numbers(source):
        numbers = {number: str(place) for place, number in enumerate(tags, 1)}
        source, target = (renumbered(side, numbers) for side in (source, target))
        for number in _unpaired(source):
            source, target = (_standing_alone(side, number) for side in (source, target))
    return Unit(str(entry.id), source, target, confirmed=True, context=entry.context)  # no entry is a draft


def _unpaired(text: str) -> set[str]:
    opened: list[str] = []
    strays = set()
    for tag in TAG.finditer(text):
        if tag["closes"] and opened[-1:] == [tag["number"]]:
            opened.pop()
        elif tag["closes"]:
            strays.add(tag["number"])
        elif not tag["alone"]:
            opened.append(tag["number"])
    return {*opened, *strays}


def _standing_alone(text: str, number: str) -> str:
    return TAG.sub(lambda tag: f"<{number}/>" if tag["number"] == number else tag[0], text)
