"""The document formats, by name and by extension. Each is imported when first used, so the window starts quickly."""

from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

from engine.files.text_files import unpacked_suffix
from engine.formats.base import Format


class Registered(NamedTuple):
    title: str
    home: str  # module:class, within this package
    extensions: tuple[str, ...]


FORMATS: dict[str, Registered] = {
    "po": Registered("PO", "po:Po", (".po", ".pot")),
    "srt": Registered("SRT", "subtitles:Srt", (".srt",)),
    "vtt": Registered("WebVTT", "subtitles:Vtt", (".vtt", ".webvtt")),
    "xliff": Registered(
        "XLIFF", "xliff:Xliff", (".xlf", ".xliff", ".xlf2", ".xliff2", ".sdlxliff", ".mqxliff", ".mxliff")
    ),
    "docx": Registered("Word", "docx:Docx", (".docx", ".docm", ".dotx", ".dotm")),
    "html": Registered("HTML", "html:Html", (".html", ".htm", ".xhtml")),
    "markdown": Registered("Markdown", "markdown:Markdown", (".md", ".markdown", ".mdown", ".mkd", ".mdx")),
}


def format_name(path: Path) -> str | None:
    """By the file's extension."""
    return next((name for name, each in FORMATS.items() if unpacked_suffix(path) in each.extensions), None)


def format_class(name: str) -> type[Format]:
    return resolve_name(f"{__name__}.{FORMATS[name].home}")
