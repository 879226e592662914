"""A memory's entries for other tools."""

from pathlib import Path

from engine.documents.exports import Bilingual, export_work
from engine.documents.formats.base import Unit
from engine.files.text_files import refuse_overwriting
from engine.memory.entry import Entry, Languages
from engine.memory.store import Memory
from engine.memory.wording import language_keys
from engine.text.tags import TAG, renumbered, tag_numbers


def export_memory(memory: Memory, path: Path | str, languages: Languages) -> None:
    """As TMX, XLIFF or a table, by the extension: .tmx, .xlf, .csv or .tsv."""
    if memory.path:
        refuse_overwriting(memory.path, Path(path))
    # Of a source's translations, an import prefers the last.
    entries = sorted(memory.entries(languages), key=lambda entry: entry.confirmed)
    name = memory.path.name if memory.path else "memory"
    export_work(Bilingual(name, *language_keys(languages), [_unit(entry) for entry in entries]), Path(path))


def _unit(entry: Entry) -> Unit:
    """A unit's tags count from 1 and are well nested. A sentence cut from a paragraph may hold half of a pair."""
    source = entry.source
    target = entry.target
    if tags := tag_numbers(source):
        numbers = {number: str(place) for place, number in enumerate(tags, 1)}
        source, target = (renumbered(side, numbers) for side in (source, target))
        for number in _unpaired(source):
            source, target = (_standing_alone(side, number) for side in (source, target))
    return Unit(str(entry.id), source, target, entry.confirmed)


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
