import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

from app.cli import options
from app.cli.console import as_they_arrive, input_lines, json_line, progress_bar, tell, watched
from app.cli.translator_options import AidFlags, TaskFlags, open_translator
from engine.system.errors import SettingError

if TYPE_CHECKING:
    from engine.translation.translator import Translator

_LINES_JUDGED = 200


def translate(
    *,
    context: Context,
    model: options.Ensemble = None,
    setup: options.Setup,
    via: Annotated[
        str | None,
        Option("--via", metavar="MODEL", help="A model that first translates into English, for -m to go on from."),
    ] = None,
    formality: options.Formality = None,
    source: options.Input = None,
    output: Annotated[
        Path | None,
        Option(
            "-o", "--output", metavar="FILE", help="Compressed if its name ends in .gz. [default: -, standard output]"
        ),
    ] = None,
    format_name: Annotated[
        str | None,
        Option(
            "--format",
            metavar="NAME",
            help="A document's format, such as docx or po, or text. [default: by the extension of -i]",
        ),
    ] = None,
    exports: Annotated[
        list[Path] | None,
        Option("--export", metavar="FILE", help="Also save a document's units as .xlf, .tmx, .csv or .tsv."),
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace an output or an export that a person may have worked on.")
    ] = False,
    beam: Annotated[
        int | None,
        Option("--beam", metavar="K", help="The beam width. 1 is greedy search. [default: 4, or N]"),
    ] = None,
    alpha: options.Alpha = 0.6,
    length_rule: options.LengthRule = "gnmt",
    n_best: Annotated[int, Option("--n-best", metavar="N", help="Candidates for each sentence, in --json.")] = 1,
    max_length: Annotated[
        int | None, Option("--max-length", metavar="N", min=1, help="The most tokens to write. [default: the task's]")
    ] = None,
    sample: Annotated[
        bool | None,
        Option("--sample/--no-sample", help="Draw each token by its probability. [default: no, or the task's]"),
    ] = None,
    temperature: Annotated[
        float, Option("--temperature", metavar="T", help="In sampling: under 1 is safer, over 1 bolder.")
    ] = 1.0,
    top_k: Annotated[int, Option("--top-k", metavar="K", help="Sample from the K likeliest tokens. 0 is all.")] = 0,
    top_p: Annotated[
        float, Option("--top-p", metavar="P", help="Sample from the likeliest tokens that add up to P.")
    ] = 1.0,
    seed: Annotated[int, Option("--seed", metavar="N", help="The same seed draws the same samples.")] = 0,
    repetition_penalty: Annotated[
        float, Option("--repetition-penalty", metavar="R", help="Over 1, a token is less likely to come again.")
    ] = 1.0,
    prefix: Annotated[str, Option("--prefix", metavar="TEXT", help="How each line's translation must start.")] = "",
    no_split: Annotated[bool, Option("--no-split", help="Take each line as one sentence.")] = False,
    unwrap: Annotated[
        bool, Option("--unwrap", help="Join hard-wrapped lines: one line out for each paragraph or list item.")
    ] = False,
    whole: Annotated[
        bool, Option("--whole", help="Take all the input as one text, to summarise or ask about.")
    ] = False,
    raw: options.Raw = False,
    aids: options.Aids,
    as_json: Annotated[bool, Option("--json", help="One object a line, with candidates and scores.")] = False,
    encoding: options.Encoding = "utf-8",
    quotes: options.Quotes = None,
) -> None:
    """Translate a document, or a text: one line out for each line in."""
    from engine.documents.outputs import require_fitting_name, writing_text
    from engine.files.streams import STANDARD, is_standard_output
    from engine.files.writing import refuse_overwriting
    from engine.formats import format_name as format_of
    from engine.formats.opening import chosen_format, require_text
    from engine.search.options import MAX_BEAM, Rules, SearchOptions

    search = SearchOptions(min(max(4, n_best), MAX_BEAM) if beam is None else beam, alpha, length_rule, n_best)
    search = replace(search, sample=bool(sample), temperature=temperature, top_k=top_k, top_p=top_p, seed=seed)
    search = replace(search, repetition_penalty=repetition_penalty)
    task_flags = TaskFlags(context, setup, replace(search, rules=Rules(max_length=max_length)), formality)
    source = None if source == STANDARD else source
    refuse_overwriting(source or STANDARD, output or STANDARD)
    if n_best > 1 and not as_json:
        tell("Warning: plain output has the best candidate only. Add --json to see the others.")
    aid_flags = AidFlags(aids, encoding, quotes, raw)

    def opened(names: str | list[str], **fixed: str) -> "Translator":
        translator = open_translator(names, setup, raw=raw, **fixed)
        translator.card.require_decoder()
        return translator

    def load() -> "Translator":
        names = model or options.STARTER
        if via:
            from engine.translation.pivot import PIVOT, Pivot

            translator: Translator = Pivot(opened(via, to=PIVOT), opened(names, source=PIVOT))
        else:
            translator = opened(names)
        return aid_flags.given_to(task_flags.given_to(translator))

    document_format = chosen_format(source, format_name)
    is_other_task = (setup.prompt or setup.task not in (None, "translate")) and not (output and format_of(output))
    if document_format and not (as_json or no_split or whole or is_other_task):
        if unwrap:
            tell("Warning: --unwrap is for plain text. A document's own paragraphs are used.")
        if document_format == "docx" and is_standard_output(output or STANDARD) and sys.stdout.isatty():
            raise SettingError("A Word document can't be shown in a terminal. Name a file with -o.")
        files = source or STANDARD, output or STANDARD
        _translate_document(load, *files, document_format, encoding, exports or [], prefix, overwrite)
        return
    if exports:
        raise SettingError("--export is for documents. Give -i the extension of one, such as .docx or .po.")
    if source and document_format:
        require_text(source, is_asked=True)
    require_fitting_name(source, output, None)
    lines, total = input_lines(source, encoding, unwrap)
    is_typed = source is None and sys.stdin.isatty()
    is_shown = is_standard_output(output or STANDARD) and sys.stdout.isatty()
    with ExitStack() as stack:
        write_line = stack.enter_context(writing_text(output or STANDARD, overwrite))
        from engine.documents.translating import with_starter_notice
        from engine.translation.plan import with_preceding
        from engine.translation.tasks import source_as_told

        lines, at_once = as_they_arrive(lines, source)
        translator = load()
        if whole:
            lines, total = _as_one_text(lines, translator), 1
        elif not (unwrap or no_split or translator.raw):
            lines = _with_unwrap_hint(lines)
        progress = stack.enter_context(progress_bar(not is_typed and not is_shown))
        lines = lines if translator.raw else watched(lines, source_as_told(translator.card, translator.source_language))
        lines, preceding = (lines, iter(())) if no_split else with_preceding(lines)
        translations = translator.translate_lines(
            lines,
            preceding=preceding,
            split=not no_split,
            prefix=prefix,
            total=total,
            at_once=at_once,
            progress=progress,
        )
        translations = with_starter_notice(translations, translator, lambda notice: tell(f"Warning: {notice}"))
        for number, translation in enumerate(translations, 1):
            for warning in translation.warnings():
                tell(f"Warning, line {number}: {warning}")
            for check in translation.checks():
                tell(check.on_line(number))
            write_line(json_line(translation.to_json()) if as_json else translation.text)


def _with_unwrap_hint(lines: Iterator[str]) -> Iterator[str]:
    """The same lines. The first of them tell whether the text is hard-wrapped."""
    from engine.text.wrapping import unwrap_lines

    sample = []
    for line in islice(lines, _LINES_JUDGED):
        yield line
        sample.append(line)
    if sum(1 for _ in unwrap_lines(sample)) < len(sample):
        tell("Warning: sentences seem to run over several lines, and each line is translated alone. Try --unwrap.")
    yield from lines


def _as_one_text(lines: Iterable[str], translator: "Translator") -> Iterator[str]:
    if translator.task == "translate":
        raise SettingError("--whole is for a summary or a prompt. A translation goes sentence by sentence.")
    return iter(["\n".join(lines).strip()])


def _translate_document(
    load: Callable[[], "Translator"],
    source: Path,
    output: Path,
    format_name: str,
    encoding: str,
    exports: list[Path],
    prefix: str,
    overwrite: bool,
) -> None:
    from engine.documents.exports import check_export
    from engine.documents.outputs import refuse_replacing, with_earlier_work
    from engine.formats.opening import open_document

    # What can be refused is refused before torch and the model are loaded.
    for export in exports:
        check_export(export, source, output)
        if not overwrite:
            refuse_replacing(export)
    document = open_document(source, format_name, encoding)
    with_earlier_work(document, output, overwrite or document.content.can_merge)
    from engine.documents.translating import translate_opened

    translator = load()
    with progress_bar() as progress:
        translated = translate_opened(
            translator, document, output, translator.options, prefix=prefix, overwrite=overwrite, progress=progress
        )
    for warning in translated.warnings:
        tell(warning)
    for export in exports:
        translated.export(export, overwrite=overwrite)
