from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

from app.cli import options
from app.cli.console import tell
from app.cli.translator_options import GlossaryFlags, MemoryFlags, open_translator
from app.server import PORT
from engine.system.errors import ModelError

if TYPE_CHECKING:
    from engine.service.worker import Job

_MODELS = "A model to serve. Of several for one pair, the first answers. [default: starter]"
_KEY = "What each request must bring."
_ORIGIN = "A web page or browser extension that may ask, such as https://example.org."


def serve(
    context: Context,
    model: Annotated[list[str] | None, Option("-m", "--model", metavar="MODEL", help=_MODELS)] = None,
    port: Annotated[int, Option("--port", metavar="N", min=0, max=65535, help="0 takes any free port.")] = PORT,
    host: Annotated[str, Option("--host", metavar="ADDRESS", help="Any other than this needs --key.")] = "localhost",
    key: Annotated[str, Option("--key", metavar="KEY", envvar="BEAMSCOPE_SERVER_KEY", help=_KEY)] = "",
    allow_origin: Annotated[list[str] | None, Option("--allow-origin", metavar="ORIGIN", help=_ORIGIN)] = None,
    to: options.To = None,
    source: options.From = None,
    glossary: options.GlossaryFile = None,
    glossary_columns: options.GlossaryColumns = None,
    memory: options.MemoryFile = None,
    memory_columns: options.MemoryColumns = None,
    no_learning: options.NoLearning = False,
    encoding: options.Encoding = "utf-8",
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
    terms = GlossaryFlags(glossary, glossary_columns, encoding)
    entries = MemoryFlags(memory, memory_columns, encoding, False)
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

    names = model or [options.STARTER]
    first = None
    for name in names:
        opened = open_translator(context, model=name, to=None)
        first = first or entries.given_to(terms.given_to(opened.into(to, source=source)))
        opened = first if name == names[0] else opened
        translators[name,] = opened.into(opened.language, memory=first.memory, learning=not no_learning)
        choice = ModelChoice((name,), opened.language, source=opened.source_language, glossary=first.glossary)
        offers.append(OfferedModel(opened.card, choice))
        if not offers[-1].pairs:
            raise ModelError(f"{opened.name} names no pair of languages that it translates, so it can't be served.")
    pairs = batcher.pairs()
    named = ", ".join(map(" to ".join, pairs)) if len(pairs) <= 10 else f"{len(pairs):,} pairs of languages"
    tell(f"Serving {named} at {server.url}. Ctrl+C stops it.")
    with suppress(KeyboardInterrupt):
        server.run()
    worker.close(1)
