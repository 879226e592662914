from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from app.cli import options
from app.cli.console import progress_bar, tell
from app.exits import as_flags
from app.places import corpora_folder
from engine.system.errors import SettingError

if TYPE_CHECKING:
    from engine.corpora.spec import Pair

Clean = Annotated[
    bool, Option("--clean", help="Drop duplicates, copies, other languages, garbled text and odd length ratios.")
]


def corpus(
    *,
    files: Annotated[
        list[Path] | None, Argument(metavar="[FILE [FILE]]", help="A table, TMX or zip, or two aligned files.")
    ] = None,
    pairs: Annotated[bool, Option("--pairs", help="Print the kept pairs, tab-separated.")] = False,
    clean: Clean = False,
    opus: Annotated[bool, Option("--opus", help="List OPUS's corpora for the --languages.")] = False,
    fetch: Annotated[
        str | None, Option("--fetch", metavar="NAME", help="Download that corpus from OPUS, and print its path.")
    ] = None,
    reading: options.Reading,
) -> None:
    """Show what is read from a corpus, what is dropped and why, and what is doubtful. Or fetch one from OPUS."""
    from engine.corpora.cleaning import screened
    from engine.corpora.spec import CorpusReport, doubts_in_words

    spec = reading.spec(files or [])
    if opus or fetch:
        if files or not spec.languages:
            raise SettingError("--opus and --fetch take --languages A,B, and no file.")
        _from_opus(spec.languages, fetch)
        return
    if not files:
        raise SettingError("Name a corpus's file, or list those of OPUS with --opus --languages A,B.")
    report = CorpusReport()
    for (source, target), doubt in screened(spec, report, clean):
        if pairs and not (clean and doubt):
            print(f"{source}\t{target}")
    say = tell if pairs else print  # with --pairs, standard output holds nothing else
    say(as_flags("\n".join([*report.summary(), *doubts_in_words(report.doubtful, report.examples, clean)])))


def _from_opus(languages: "Pair", wanted: str | None) -> None:
    from engine.corpora.downloads import download_opus, list_opus, opus_licence

    listed = list_opus(languages)
    if wanted is None:
        width = max(len(each.corpus) for each in listed)
        for each in listed:
            pairs = f"{each.alignment_pairs:,}" if each.alignment_pairs else "?"
            print(f"{each.corpus:<{width}}  {pairs:>13} pairs  {each.megabytes:>9,.1f} MB  {each.pair}  {each.version}")
        tell("--fetch NAME shows a corpus's licence, and downloads it.")
        return
    chosen = next((each for each in listed if each.corpus.casefold() == wanted.casefold()), None)
    if chosen is None:
        raise SettingError(f"OPUS has no corpus {wanted!r} for these languages. --opus lists those that it has.")
    tell(f"{chosen.corpus} {chosen.version}, {chosen.megabytes:,.1f} MB. Licence: {opus_licence(chosen)}.")
    with progress_bar() as progress:
        print(download_opus(chosen, languages, corpora_folder() / "opus", progress).files[0])
    tell(f"Train on it with --languages {','.join(languages)}.")
