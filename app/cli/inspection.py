"""The commands that look into a model: `attention`, `explain`, `align` and `fill`."""

from collections.abc import Iterable, Iterator
from itertools import repeat, tee
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Context, Option

from app.cli import options
from app.cli.console import as_they_arrive, input_lines, json_line, progress_bar, tell
from app.cli.translator_options import TaskFlags, open_translator
from engine.inspection.why.answers import MOST_STEPS
from engine.system.errors import InputError, SettingError

if TYPE_CHECKING:
    from engine.text.tokens import Tokens
FIGURES = (".png", ".svg", ".pdf")


def attention(
    *,
    context: Context,
    source: Annotated[str, Option("--source", metavar="TEXT", help="One sentence.")],
    output: Annotated[Path, Option("-o", "--output", metavar="FILE", help=".html, .npz, .csv, .png, .svg or .pdf")],
    target: Annotated[
        str | None,
        Option(
            "--target",
            metavar="TEXT",
            help="Its translation; for an encoder, a second sentence. [default: the model's]",
        ),
    ] = None,
    model: options.Model = options.STARTER,
    setup: options.Setup,
    kind: Annotated[
        Literal["cross", "encoder", "decoder"] | None,
        Option("--kind", help="[default: cross, if the model has it]"),
    ] = None,
    layer: Annotated[int | None, Option("--layer", help="From 0. [default: a grid of every head]")] = None,
    head: Annotated[int | None, Option("--head", help="From 0. [default: the layer's mean]")] = None,
    hide_special: Annotated[bool, Option("--hide-special", help="Leave out the task prefix and end token.")] = False,
    merge_words: Annotated[bool, Option("--merge-words", help="Merge pieces into words.")] = False,
    layout: options.FigureLayout,
    raw: options.Raw = False,
    beam: options.Beam = 4,
    alpha: options.Alpha = 0.6,
) -> None:
    """Save a sentence's attention: every head as a web page or .npz, or the chosen ones as CSV or a figure."""
    suffix = suffix_of(output, ".html", ".npz", ".csv")
    if layer is None and (head is not None or suffix == ".csv"):
        raise SettingError("Choose a layer with --layer.")

    from engine.inspection.web_page import Listed, WebPage
    from engine.search.options import SearchOptions
    from engine.translation.inspection import inspect, inspect_reading, web_page

    task_flags = TaskFlags(context, setup, SearchOptions(beam, alpha))
    translator = open_translator(model, setup, raw=raw)
    only_reads = translator.card.config.decoder_only and all(
        each is None for each in (target, setup.to, setup.task, setup.prompt)
    )
    translator = translator if only_reads else task_flags.given_to(translator)
    found = inspect_reading(translator, source) if only_reads else inspect(translator, source, target)
    _tell_what_was_read(found.source, found.target.tokens if found.target else None)
    if suffix == ".html":
        (WebPage([Listed("", None, found)]) if only_reads else web_page(translator, source, target)).save(output)
        return
    shown = found.map(kind or next(iter(found.weights), "cross"), hide_special, merge_words)
    for name, chosen, count in zip(("layer", "head"), (layer, head), shown.weights.shape, strict=False):
        if chosen is not None and not 0 <= chosen < count:
            raise SettingError(f"--{name} must be from 0 to {count - 1} for this model, not {chosen}.")
    if suffix == ".npz":
        found.save(output)
    elif suffix == ".csv" and layer is not None:
        shown.save_csv(output, layer, head)
    else:
        from app import figures

        figure = figures.grid(shown) if layer is None else figures.heatmap(shown, layer, head)
        figure.save(output, *layout)


def explain(
    *,
    context: Context,
    source: Annotated[str, Option("--source", metavar="TEXT", help="One sentence.")],
    method: Annotated[
        Literal["gradient", "integrated", "occlusion", "alti", "lens"],
        Option("--method", help="A method of attribution, or the lens."),
    ],
    output: Annotated[Path, Option("-o", "--output", metavar="FILE", help=".html, .npz, .png, .svg or .pdf")],
    target: Annotated[
        str | None, Option("--target", metavar="TEXT", help="Its translation. [default: the model's]")
    ] = None,
    word: Annotated[
        str | None, Option("--word", metavar="TEXT", help="The word of it to explain. [default: every token]")
    ] = None,
    rival: Annotated[str, Option("--rival", metavar="TEXT", help="Explain why it is that word and not this.")] = "",
    steps: Annotated[
        int | None,
        Option("--steps", min=1, max=MOST_STEPS, help="Of integrated gradients. [default: until they converge]"),
    ] = None,
    merge_words: Annotated[bool, Option("--merge-words", help="In a figure, merge pieces into words.")] = False,
    model: options.Model = options.STARTER,
    setup: options.Setup,
    layout: options.FigureLayout,
    raw: options.Raw = False,
    beam: options.Beam = 4,
    alpha: options.Alpha = 0.6,
) -> None:
    """Save why the model wrote each token, or one word, as a web page, .npz or a figure."""
    suffix = suffix_of(output, ".html", ".npz")
    if rival and word is None:
        raise SettingError("--rival needs a --word to stand against.")

    from engine.inspection.why.answers import Lens
    from engine.search.options import SearchOptions
    from engine.translation.inspection import web_page

    task_flags = TaskFlags(context, setup, SearchOptions(beam, alpha))
    translator = open_translator(model, setup, raw=raw)
    with progress_bar() as progress:
        why = task_flags.given_to(translator).why(source, target, word=word, rival=rival)
        found = why.lens(progress) if method == "lens" else why.attribution(method, steps, progress)
    for warning in why.warnings():
        tell(f"Warning: {warning}")
    _tell_what_was_read(why.topic.source)
    if summary := found.summary if isinstance(found, Lens) else found.completeness:
        tell(summary)
    if suffix == ".npz":
        found.save(output)
    elif suffix == ".html":
        web_page(why.translator, source, target, answers=[found]).save(output)
    else:
        from app import figures

        figures.why(found, by_word=merge_words).save(output, *layout)


def align(
    *,
    model: options.Model = options.STARTER,
    setup: options.Setup,
    source: options.Input = None,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Link the words of `source ||| target` lines: i-j, counting space-separated words from 0."""
    lines, at_once = as_they_arrive(input_lines(source, encoding)[0], source)
    from engine.translation.batch_inspection import align_pairs

    translator = open_translator(model, setup, task=setup.task, prompt=setup.prompt, raw=True)
    _print_each(align_pairs(translator, map(_sides, lines), at_once), source)


def _sides(line: str) -> tuple[str, str]:
    from engine.text.scripts import with_plain_spaces

    source, *targets = with_plain_spaces(line).split("|||")
    if len(targets) != 1 and line.strip():
        raise InputError("It should read `source ||| target`.")
    return source.strip(), "".join(targets).strip()


def _print_each(answers: Iterable[object], source: Path | None) -> None:
    """One for each line of `source`."""
    number = 1
    try:
        for answer in answers:
            print(answer, flush=True)
            number += 1
    except InputError as cause:
        raise InputError(f"{source or 'The input'}, line {number}: {cause}") from cause


def fill(
    model: Annotated[
        str, Option("-m", "--model", metavar="MODEL", help="An encoder, such as FacebookAI/roberta-base.")
    ],
    source: options.Input = None,
    as_json: Annotated[bool, Option("--json", help="One object a line, with the ten likeliest words.")] = False,
    encoding: options.Encoding = "utf-8",
    device: options.Device = "auto",
    threads: options.Threads = None,
) -> None:
    """Put an encoder's likeliest word in the place of each mask: [MASK] or <mask>, as the model has it."""
    lines, at_once = as_they_arrive(input_lines(source, encoding)[0], source)
    from engine.inspection.maps import with_masks_filled
    from engine.translation.batch_inspection import fill_each, mask_token

    translator = open_translator(model, options.Setup(device=device, threads=threads))
    token = mask_token(translator)

    def answers() -> Iterator[str]:
        has_found = False
        asked, shown = tee(lines)
        for masks in fill_each(translator, zip(asked, repeat("")), at_once=at_once):
            has_found |= bool(masks)
            text = with_masks_filled(line := next(shown), masks)
            found = {"source": line, "text": text, "masks": [mask.to_json() for mask in masks]}
            yield json_line(found) if as_json else text
        if not has_found:
            tell(f"Note: no line has this model's mask, {token}.")

    _print_each(answers(), source)


def suffix_of(output: Path, *tables: str) -> str:
    """In lower case. It must be a figure's, or one of `tables`."""
    from engine.files.text_files import unpacked_suffix

    suffix = unpacked_suffix(output)
    if suffix not in (*tables, *FIGURES):
        *others, last = *tables, *FIGURES
        raise SettingError(f"Can't tell what to write to {output}. End its name in {', '.join(others)} or {last}.")
    return suffix


def _tell_what_was_read(source: "Tokens", target: "Tokens | None" = None) -> None:
    from engine.text.tokens import unreadable_warning

    if warning := unreadable_warning([source, *([target] if target else [])]):
        tell(f"Warning: {warning}")
    if source.model_text:
        tell(f"Note: the model read “{source.model_text}”. With --raw, it reads the text as typed.")
