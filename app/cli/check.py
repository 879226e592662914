from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from app.cli import options
from app.cli.console import json_line, progress_bar, tell
from app.cli.translator_options import AidFlags, open_translator
from engine.system.errors import InputError
from engine.text.wording import counted

if TYPE_CHECKING:
    from engine.text.check import Check


def check(
    source: Annotated[Path, Option("--source", metavar="FILE", help="The source's lines.")],
    translation: Annotated[Path, Option("--translation", metavar="FILE", help="Their translations, by anyone.")],
    model: Annotated[
        str | None,
        Option("-m", "--model", metavar="MODEL", help="Its attention finds omissions. [default: none]"),
    ] = None,
    to: Annotated[
        str | None, Option("--to", metavar="LANG", help="The translation's language. [default: the model's, or de]")
    ] = None,
    from_language: Annotated[
        str | None, Option("--from", metavar="LANG", help="The source's language. [default: the model's, or en]")
    ] = None,
    glossary: options.GlossaryFile = None,
    glossary_columns: options.GlossaryColumns = None,
    as_json: Annotated[bool, Option("--json", help="One object a line, with its checks.")] = False,
    encoding: options.Encoding = "utf-8",
    quotes: options.Quotes = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    precision: options.Precision = "auto",
) -> None:
    """Find changed numbers, lost negations and placeholders, omissions, slips of typing, and missing terms."""
    from engine.translation.checking.text_checks import with_consistency

    terms = AidFlags(options.Aids(glossary, glossary_columns), encoding, quotes)
    pairs = _read_pairs(source, translation, encoding)
    if model is None:
        found = _without_model(pairs, from_language or "en", to or "de", terms)
    else:
        setup = options.Setup(to, from_language, device=device, threads=threads, precision=precision)
        translator = open_translator(model, setup, task="translate")
        with progress_bar() as progress:
            found = terms.given_to(translator).check_pairs(pairs, progress)
    found = with_consistency(pairs, found)
    for number, checks in enumerate(found, 1):
        if as_json:
            print(json_line({"checks": [each.to_json() for each in checks]}))
        else:
            print("".join(f"{each.on_line(number)}\n" for each in checks), end="")
    if not as_json:
        tell(f"Found something to look at in {sum(map(bool, found)):,} of {counted(len(found), 'line')}.")


def _without_model(pairs: list[tuple[str, str]], source: str, to: str, terms: AidFlags) -> "list[tuple[Check, ...]]":
    """The starter is no help here: on text that is beyond it, its attention finds omissions everywhere."""
    from engine.text.languages import english_name, known_tag, language_code
    from engine.translation.checking.text_checks import check_without_model

    languages = language_code(known_tag(source)), language_code(known_tag(to))
    direction = " into ".join(map(english_name, languages))
    tell(f"Note: checking {direction}. With no model (-m), only large omissions are found.")
    glossary = terms.glossary(languages)
    return [check_without_model(*pair, languages, glossary) for pair in pairs]


def _read_pairs(source: Path, translation: Path, encoding: str) -> list[tuple[str, str]]:
    from engine.corpora.reading import LineCount
    from engine.files.text_files import read_lines

    sources = list(read_lines(source, encoding))
    translations = list(read_lines(translation, encoding))
    if not LineCount.of(sources).matches(LineCount.of(translations)):
        raise InputError(
            f"{source} has {counted(len(sources), 'line')} and {translation} has {len(translations):,}. "
            "Each line must be the translation of the other file's."
        )
    return list(zip(sources, translations, strict=False))
