"""What an export must carry for its numbers to be understood: its model, sentence and settings."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from engine.files.streams import is_stream
from engine.files.writing import write_file
from engine.models.config import Head

Origin = Mapping[str, str]


def heads_in_words(heads: Iterable[Head]) -> str:
    """Each as kind:layer:head."""
    return " ".join(":".join(map(str, head)) for head in sorted(heads))


def write_beside(table: Path, origin: Origin) -> None:
    """For a CSV file, whose layout has no room for it: `head.csv` gets `head.csv.json`."""
    if origin and not is_stream(table):
        text = json.dumps(dict(origin), ensure_ascii=False, indent=2)
        write_file(table.with_name(f"{table.name}.json"), f"{text}\n".encode(errors="replace"))


def caption_lines(origin: Origin) -> list[str]:
    """What may be long has a line of its own, and the settings share the last. Empty ones are left out."""
    said = {name.replace("_", " "): " ".join(value.split()) for name, value in origin.items() if value}
    own_line = [name for name in said if name.endswith(("model", "source", "target", "heads off", "prompt", "note"))]
    settings = ", ".join(f"{name} {value}" for name, value in said.items() if name not in own_line)
    return [f"{name.capitalize()}: {said[name]}" for name in own_line] + [f"Settings: {settings}"] * bool(settings)
