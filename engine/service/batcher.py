"""Dynamic batching for a server: what arrives while the model is busy shares its next batch."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from engine.glossary.glossary import NO_GLOSSARY
from engine.service.requests import ModelChoice, Passage, PassageResults, TranslatedPassage, TranslatePassages
from engine.service.worker import Done, Failed, Job, Priority, Report, Worker
from engine.store.card import ModelCard
from engine.system.errors import BeamscopeError, InputError, ModelError, SettingError
from engine.text.languages import is_written_by, language_code, language_tag
from engine.translation.tasks import TaskChoice

MOST_CHARACTERS = 100_000  # in one request
MOST_WAITING = 1_000  # passages, in all requests
MOST_CHARACTERS_WAITING = 1_000_000
_SHORT = 2_000  # characters. A longer request gives way to those that someone waits for
_LINGER_SECONDS = 0.02


class TooLarge(InputError):
    pass


class Busy(BeamscopeError):
    pass


class OfferedModel(NamedTuple):
    """An open model, with the glossary and memory that go with it."""

    card: ModelCard
    choice: ModelChoice

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """Those that it names, as tags."""
        usual_source = "en" if self.card.config.decoder_only else None  # it reads any, but clients want a list
        sources = self.card.source_languages or (self.choice.source or usual_source,)
        targets = self.card.target_languages or (self.choice.language,)
        tags = [[language_tag(each) for each in side if each] for side in (sources, filter(self._translates, targets))]
        return [(source, target) for source in tags[0] for target in tags[1] if source and target and source != target]

    def between(self, source: str, target: str) -> ModelChoice | None:
        own_source, own_target = self.card.find_source(source), self.card.find_target(target)
        if not (own_source and own_target and self._translates(own_target) and is_written_by(target, [own_target])):
            return None
        glossary = self.choice.glossary if self.choice.glossary.fits((own_source, own_target)) else NO_GLOSSARY
        return replace(
            self.choice, source=own_source, language=own_target, glossary=glossary, task=TaskChoice(), raw=False
        )

    def _translates(self, target: str | None) -> bool:
        """Not so an encoder, or a model that only continues a text."""
        return self.card.translates and TaskChoice().name_for(self.card, target or "") == "translate"


class _Waiting(NamedTuple):
    passages: Sequence[Passage]
    characters: int
    results: "asyncio.Future[PassageResults]"  # cancelled if its client has left


class Batcher:
    """Use it from one event loop. `offers` is asked at each request, and the first that fits serves it."""

    def __init__(self, worker: Worker, offers: Callable[[], Sequence[OfferedModel]]) -> None:
        self._worker = worker
        self._offers = offers
        self._queues: dict[tuple[ModelChoice, Priority], asyncio.Queue[_Waiting]] = {}
        self._draining: set[asyncio.Task[None]] = set()  # the loop itself holds tasks only weakly
        self._passages = self._characters = 0

    def pairs(self) -> list[tuple[str, str]]:
        return list(dict.fromkeys(pair for offer in self._offers() for pair in offer.pairs))

    def choose(self, source: str, target: str) -> ModelChoice:
        for offer in self._offers() if language_code(source) and language_code(target) else ():
            if choice := offer.between(source, target):
                return choice
        raise SettingError(f"No open model translates from {source[:40]!r} to {target[:40]!r}.")

    async def translate(self, passages: Sequence[Passage], source: str, target: str) -> list[TranslatedPassage]:
        choice = self.choose(source, target)
        characters = sum(len(each.text) for each in passages)
        if characters > MOST_CHARACTERS or len(passages) > MOST_WAITING:
            raise TooLarge(f"A request may have {MOST_CHARACTERS:,} characters, in {MOST_WAITING:,} texts.")
        if self._passages + len(passages) > MOST_WAITING or self._characters + characters > MOST_CHARACTERS_WAITING:
            raise Busy("Too many texts are waiting. Try again in a moment.")
        waiting = _Waiting(passages, characters, asyncio.get_running_loop().create_future())
        self._queue(choice, Priority.SOON if characters <= _SHORT else Priority.BACKGROUND).put_nowait(waiting)
        self._passages += len(passages)
        self._characters += characters
        results = await waiting.results
        if errors := [each for each in results if isinstance(each, BeamscopeError)]:
            raise errors[0]
        return [each for each in results if isinstance(each, TranslatedPassage)]

    def _queue(self, choice: ModelChoice, priority: Priority) -> asyncio.Queue[_Waiting]:
        if (choice, priority) not in self._queues:
            self._queues[choice, priority] = asyncio.Queue()
            task = asyncio.create_task(self._drain(choice, priority))
            self._draining.add(task)
            task.add_done_callback(self._draining.discard)
        return self._queues[choice, priority]

    async def _drain(self, choice: ModelChoice, priority: Priority) -> None:
        queue = self._queues[choice, priority]
        expected = 0
        while batch := await _gather(queue, expected):
            wanted = [each for each in batch if not each.results.cancelled()]
            passages = tuple(passage for each in wanted for passage in each.passages)
            results = iter(await self._run(TranslatePassages(choice, passages), priority))
            self._passages -= sum(len(each.passages) for each in batch)
            self._characters -= sum(each.characters for each in batch)
            for each in wanted:
                own = list(islice(results, len(each.passages)))
                if not each.results.cancelled():
                    each.results.set_result(own)
            expected = len(wanted) + queue.qsize()
        del self._queues[choice, priority]

    async def _run(self, request: TranslatePassages, priority: Priority) -> PassageResults:
        loop = asyncio.get_running_loop()
        endings: asyncio.Queue[PassageResults] = asyncio.Queue()

        def notify(_: object, report: Report[Any]) -> None:
            if isinstance(report, Failed):
                report = Done([ModelError(report.failure.message)] * len(request.passages))
            if isinstance(report, Done):
                with suppress(RuntimeError):  # the server has stopped meanwhile
                    loop.call_soon_threadsafe(endings.put_nowait, report.result)

        job = Job(request, notify, priority)
        self._worker.submit(job)
        try:
            return await endings.get()
        except asyncio.CancelledError:
            self._worker.cancel(job)
            raise


async def _gather(queue: asyncio.Queue[_Waiting], expected: int) -> list[_Waiting]:
    """Clients that were just answered send their next at once. Without a wait for them, batches stay half as large."""
    batch: list[_Waiting] = []
    with suppress(TimeoutError):
        async with asyncio.timeout(_LINGER_SECONDS):
            while len(batch) < expected:
                batch.append(await queue.get())
    return batch + [queue.get_nowait() for _ in range(queue.qsize())]
