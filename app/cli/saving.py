"""What the commands that save a view share: `attention`, `explain` and `study`."""

from pathlib import Path
from typing import TYPE_CHECKING

from app.cli.console import tell
from engine.system.errors import SettingError

if TYPE_CHECKING:
    from engine.text.tokens import Tokens

FIGURES = (".png", ".svg", ".pdf")


def suffix_of(output: Path, *tables: str) -> str:
    """In lower case. It must be a figure's, or one of `tables`."""
    from engine.files.text_files import unpacked_suffix

    suffix = unpacked_suffix(output)
    if suffix not in (*tables, *FIGURES):
        *others, last = *tables, *FIGURES
        raise SettingError(f"Can't tell what to write to {output}. End its name in {', '.join(others)} or {last}.")
    return suffix


def tell_what_was_read(source: "Tokens") -> None:
    if source.model_text:
        tell(f"Note: the model read “{source.model_text}”. With --raw, it reads the text as typed.")
