from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from app.cli import options
from app.cli.console import tell
from app.cli.translator_options import AidFlags, open_translator
from app.server import PORT
from engine.system.errors import ModelError

if TYPE_CHECKING:
    from engine.service.worker import Job

_MODELS = "A model to serve. Of several for one pair, the first answers. [default: starter]"
_KEY = "What each request must bring."
_ORIGIN = "A web page or browser extension that may ask, such as https://example.org."


def serve(
    *,
    model: Annotated[list[str] | None, Option("-m", "--model", metavar="MODEL", help=_MODELS)] = None,
    port: Annotated[int, Option("--port", metavar="N", min=0, max=65535, help="0 takes any free port.")] = PORT,
    host: Annotated[str, Option("--host", metavar="ADDRESS", help="Any other than this needs --key.")] = "localhost",
    key: Annotated[str, Option("--key", metavar="KEY", envvar="BEAMSCOPE_SERVER_KEY", help=_KEY)] = "",
    allow_origin: Annotated[list[str] | None, Option("--allow-origin", metavar="ORIGIN", help=_ORIGIN)] = None,
    to: options.To = None,
    source: options.From = None,
    aids: options.Aids,
    encoding: options.Encoding = "utf-8",
    quotes: options.Quotes = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    precision: options.Precision = "auto",
) -> None:
    """Translate for other programs: LibreTranslate, Apertium APy and OPUS-CAT on one port.

    The glossary, and a memory that is a corpus, are for the first model's languages: see --from and --to.
    """
    from app.server.server import Access, Server
    from engine.service.batcher import Batcher, OfferedModel
    from engine.service.passages import translate_passages
    from engine.service.requests import ModelChoice, TranslatePassages
    from engine.service.worker import Worker
    from engine.translation.translator import Translator

    access = Access(port, host, key, tuple(origin.rstrip("/") for origin in allow_origin or ()))
    aid_flags = AidFlags(aids, encoding, quotes)
    translators: dict[tuple[str, ...], Translator] = {}
    offers: list[OfferedModel] = []

    def handle(job: "Job[Any]") -> Any:
        assert isinstance(job.request, TranslatePassages)
        choice = job.request.model
        translator = translators[choice.models].into(choice.language, source=choice.source, glossary=choice.glossary)
        return translate_passages(translator, job.request.passages, job.progress)

    worker = Worker(handle)
    batcher = Batcher(worker, lambda: offers)
    server = Server(batcher, access)  # first, so that a port in use is refused before a model is loaded

    first = None
    for name in dict.fromkeys(model or [options.STARTER]):
        opened = open_translator(name, options.Setup(device=device, threads=threads, precision=precision))
        if first is None:
            opened = first = aid_flags.given_to(opened.into(to, source=source))
        else:  # it takes --from and --to only if it has those languages
            target, own_source = opened.card.find_target(to), opened.card.find_source(source)
            opened = opened.into(target, source=own_source, memory=first.memory, learning=not aids.no_learning)
        translators[name,] = opened
        choice = ModelChoice((name,), opened.language, source=opened.source_language, glossary=first.glossary)
        offers.append(OfferedModel(opened.card, choice))
        if not offers[-1].pairs:
            advice = "Name one with --to." if opened.card.config.decoder_only else "It can't be served."
            raise ModelError(f"{opened.name} names no pair of languages that it translates. {advice}")
    pairs = batcher.pairs()
    named = ", ".join(map(" to ".join, pairs)) if len(pairs) <= 10 else f"{len(pairs):,} pairs of languages"
    tell(f"Serving {named} at {server.url}. Ctrl+C stops it.")
    with suppress(KeyboardInterrupt):
        server.run()
    worker.close(1)
