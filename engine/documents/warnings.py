"""The places of a translated document that a person should look at."""

from collections.abc import Iterator, Mapping, Sequence

from engine.documents.formats.base import Format, Target, Unit
from engine.documents.formats.labels import fits
from engine.text.check import quoted
from engine.text.languages import english_name, language_code
from engine.text.tags import without_tags


def place_of(number: int, text: str) -> str:
    return f"Unit {number} {quoted(without_tags(text))}"


def broken_rules(content: Format, units: Sequence[Unit], targets: Mapping[str, Target]) -> Iterator[str]:
    places = {unit.id: (number, unit.text) for number, unit in enumerate(units, 1)}
    return (f"{place_of(*places[unit_id])}: {message}" for unit_id, message in content.faults(targets))


def mixed_languages(declared: str, language: str, units: Sequence[Unit]) -> Iterator[str]:
    kept = sum(unit.translation is not None for unit in units)
    if kept and language_code(declared) and not fits(declared, language):
        is_variety = language_code(declared) == language_code(language)
        theirs, ours = (each if is_variety else english_name(each) for each in (declared, language))
        yield f"The file's translations ({kept:,}) were kept, but they are into {theirs}, not {ours}."
