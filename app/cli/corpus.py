from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from app.cli import options
from app.cli.console import tell
from app.exits import as_flags


def corpus(
    files: Annotated[list[Path], Argument(metavar="FILE [FILE]", help="A table, TMX or zip, or two aligned files.")],
    pairs: Annotated[bool, Option("--pairs", help="Print the kept pairs, tab-separated.")] = False,
    encoding: options.Encoding = "utf-8",
    columns: options.Columns = None,
    languages: options.Languages = None,
    header: options.Header = None,
    quotes: options.Quotes = None,
) -> None:
    """Show what is read from a corpus, and what is dropped and why."""
    from engine.corpora.reading import CorpusReport, read_pairs

    report = CorpusReport()
    spec = options.corpus_spec(files, encoding, columns, languages, header, quotes)
    for source, target in read_pairs(spec, report):
        if pairs:
            print(f"{source}\t{target}")
    say = tell if pairs else print  # with --pairs, standard output holds nothing else
    say(as_flags("\n".join(report.summary())))
