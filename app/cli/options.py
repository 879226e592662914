"""The options that several commands share, alone or in groups."""

import re
from collections.abc import Callable
from functools import wraps
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple, cast

from typer import Option

from engine.system.errors import SettingError
from engine.system.runtime import PRECISIONS

if TYPE_CHECKING:
    from engine.corpora.reading import CorpusSpec
    from engine.models.config import Head

STARTER = "starter"
_MODEL = "A model, checkpoint, run or Hugging Face folder, or a hub name."

Model = Annotated[str, Option("-m", "--model", metavar="MODEL", help=_MODEL)]
Ensemble = Annotated[
    list[str] | None,
    Option("-m", "--model", metavar="MODEL", help=f"{_MODEL} Several make an ensemble. [default: {STARTER}]"),
]
To = Annotated[str | None, Option("--to", metavar="LANG", help="The target language, such as de, de-DE or German.")]
From = Annotated[
    str | None, Option("--from", metavar="LANG", help="The source language, for a model that reads several.")
]
Task = Annotated[
    Literal["translate", "summarise", "free"] | None,
    Option("--task", help="What the model does with each line. [default: translate, if that is what it is for]"),
]
Prompt = Annotated[
    str | None,
    Option("--prompt", metavar="TEMPLATE", help="What the model is given, with {text} for the text. Implies free."),
]
Formality = Annotated[
    Literal["formal", "informal"] | None,
    Option("--formality", help="How to address the reader, for a model whose prompt takes that."),
]
Device = Annotated[str, Option("--device", metavar="DEVICE", help="auto, cpu, cuda, cuda:N or mps.")]
Threads = Annotated[int | None, Option("--threads", min=1, max=512, help="CPU threads. [default: one a core]")]
Precision = Annotated[
    str, Option("--precision", metavar="|".join(PRECISIONS), help="auto gives the model's own answer; int8 is faster.")
]
Raw = Annotated[bool, Option("--raw", help="The model alone: nothing is prepared, restored or checked.")]
GlossaryFile = Annotated[
    Path | None, Option("--glossary", metavar="FILE", help="Terms to use: a table, TBX or a .glossary file.")
]
GlossaryColumns = Annotated[
    str | None, Option("--glossary-columns", metavar="A,B", help="The glossary's source and target columns.")
]
MemoryFile = Annotated[
    list[Path] | None,
    Option(
        "--memory",
        metavar="FILE",
        help="Translations to reuse and learn from: a memory or any corpus. Twice for two line-aligned files.",
    ),
]
MemoryColumns = Annotated[
    str | None, Option("--memory-columns", metavar="A,B", help="The memory's source and target columns.")
]
NoLearning = Annotated[bool, Option("--no-learning", help="Take only exact matches from the memory.")]
Beam = Annotated[int, Option("--beam", metavar="K", help="The beam width. 1 is greedy search.")]
Alpha = Annotated[float, Option("--alpha", metavar="A", help="How strongly scores favour longer translations.")]
LengthRule = Annotated[
    Literal["gnmt", "power"],
    Option("--length-rule", help="log P is divided by ((5 + length) / 6)^alpha (gnmt) or length^alpha (power)."),
]
HeadsOff = Annotated[
    str | None, Option("--heads-off", metavar="HEADS", help="Heads to switch off, such as cross:3:5,encoder:0:1.")
]
Input = Annotated[Path | None, Option("-i", "--input", metavar="FILE", help="[default: standard input]")]
Encoding = Annotated[str, Option("--encoding", metavar="NAME", help="The encoding of files with no byte order mark.")]
Columns = Annotated[
    str | None,
    Option("--columns", metavar="A,B", help="The source and target columns: numbers from 1, or names."),
]
Languages = Annotated[str | None, Option("--languages", metavar="A,B", help="The source and target languages.")]
Header = Annotated[
    bool | None,
    Option("--header/--no-header", show_default=False, help="Whether the first row names the columns."),
]
Quotes = Annotated[
    Literal["csv", "text"] | None,
    Option("--quotes", help="Whether quotes around a table's cells are a spreadsheet's (csv), or part of the text."),
]


class Setup(NamedTuple):
    """What a model is to do, and where it runs."""

    to: To = None
    from_language: From = None
    task: Task = None
    prompt: Prompt = None
    device: Device = "auto"
    threads: Threads = None
    precision: Precision = "auto"


class Aids(NamedTuple):
    glossary: GlossaryFile = None
    glossary_columns: GlossaryColumns = None
    memory: MemoryFile = None
    memory_columns: MemoryColumns = None
    no_learning: NoLearning = False


class Reading(NamedTuple):
    """How a corpus's files are read."""

    encoding: Encoding = "utf-8"
    columns: Columns = None
    languages: Languages = None
    header: Header = None
    quotes: Quotes = None

    def spec(self, files: list[Path]) -> "CorpusSpec":
        from engine.corpora.reading import CorpusSpec, parse_two

        return CorpusSpec(
            files=tuple(files),
            encoding=self.encoding,
            columns=parse_two("--columns", self.columns),
            languages=parse_two("--languages", self.languages),
            header=self.header,
            quotes=self.quotes,
        )


class FigureLayout(NamedTuple):
    """In the order in which a figure's `save` takes them."""

    width: Annotated[float | None, Option("--width", metavar="MM", help="Of a figure. [default: its own]")] = None
    font_size: Annotated[
        float | None, Option("--font-size", metavar="POINTS", help="Of a figure's labels. [default: 9]")
    ] = None
    caption: Annotated[
        bool, Option("--caption/--no-caption", help="The model, sentence and settings under a figure.")
    ] = True


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Shows typer each field of a group above as an option, and gives the command the group as one value."""
    own = signature(command).parameters
    groups = {name: each.annotation for name, each in own.items() if hasattr(each.annotation, "_fields")}

    @wraps(command)
    def run(**given: object) -> None:
        for name, group in groups.items():
            given[name] = group._make(map(given.pop, group._fields))
        command(**given)

    options = (
        each
        for name in own
        for each in (signature(groups[name]).parameters.values() if name in groups else [own[name]])
    )
    run.__signature__ = Signature([each.replace(kind=each.KEYWORD_ONLY) for each in options])  # type: ignore[attr-defined]
    return run


def heads(text: str | None) -> "frozenset[Head]":
    from engine.models.config import Head, Kind

    found = set()
    for name in (text or "").replace(",", " ").split():
        parts = re.fullmatch(r"(cross|encoder|decoder):([0-9]{1,4}):([0-9]{1,4})", name)
        if parts is None:
            raise SettingError(f"--heads-off takes heads as kind:layer:head, such as cross:3:5, not {name!r}.")
        found.add(Head(cast(Kind, parts[1]), int(parts[2]), int(parts[3])))
    return frozenset(found)
