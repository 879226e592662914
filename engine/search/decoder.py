"""The seam between the search's callers and the back ends: a `Decoder` admits sentences, runs, and gives up results.

Call `search` or `search_batches`, which use the model's own decoder if it has one, and else the reference search.
"""

from collections.abc import Callable, Generator, Iterable, Sequence, Sized
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Protocol, TypeVar, cast

from engine.models.config import DecoderOnlyConfig
from engine.models.protocol import Model
from engine.search.beam import beam_steps
from engine.search.inputs import Input
from engine.search.options import SearchOptions
from engine.search.ranking import Ranker, best_extensions
from engine.search.results import SearchResult
from engine.system.errors import is_out_of_memory
from engine.system.progress import OnStep, carry_on
from engine.system.threads import run_in_parallel


class _Limits(NamedTuple):
    """Of one batch."""

    beams: int
    tokens: int  # source tokens times beams

    def sentences(self, beam: int, length: int) -> int:
        return min(self.beams, self.tokens // length) // beam


_CPU_LIMITS = _Limits(128, 4096)
_GPU_LIMITS = _Limits(1024, 49152)
_CPU_CACHE_NUMBERS = 160 * 2**20  # in a decoder-only model's KV cache, which could otherwise outgrow its weights
_PAIR_TOKENS_AT_ONCE = 256  # few, since a keystroke waits for the batch in hand
_GPU_PAIR_TOKENS = 8192
_GPU_ATTENTION_WEIGHTS = 2**24

Item = TypeVar("Item")
Results = dict[int, SearchResult]  # by the inputs' ids


class Decoder(Protocol):
    """Continuous batching (Yu et al., 2022): each sentence has its own clock, so one can join while others run."""

    @property
    def is_busy(self) -> bool:
        """Whether any sentence has yet to end."""

    def admit(self, inputs: Sequence[Input]) -> None:
        """Their ids must differ from those not yet collected. They go before any that still wait."""

    def run(self) -> None:
        """Some steps. Between them it calls its `on_step`, which may raise, or search for something else."""

    def collect(self) -> Results:
        """Those that have ended since the last call."""

    def close(self) -> None:
        """Abandons the rest."""


class Backend:
    """A model that may own the search's step. It must find what `beam_search` does."""

    def open_decoder(self, options: SearchOptions, trace: bool, on_step: OnStep) -> Decoder:
        return BatchDecoder(cast(Model, self), options, trace, on_step)


def open_decoder(model: Model, options: SearchOptions, trace: bool = False, on_step: OnStep = carry_on) -> Decoder:
    own = replace(options, beam=1, n_best=1) if options.sample else options
    opener = model.open_decoder if isinstance(model, Backend) else partial(BatchDecoder, model)
    decoder = opener(own, trace, on_step)
    return _Samples(decoder, options.n_best) if own.n_best < options.n_best else decoder


def search_batches(
    model: Model, inputs: Sequence[Input], options: SearchOptions, on_step: OnStep = carry_on, trace: bool = False
) -> Generator[Results, None, None]:
    """The results as they come. `on_step` runs in the calling thread."""
    with closing(open_decoder(model, options, trace, on_step)) as decoder:
        decoder.admit(inputs)
        while decoder.is_busy:
            decoder.run()
            if ended := decoder.collect():
                yield ended


def search(
    model: Model,
    inputs: Sequence[Input | Sequence[int]],
    options: SearchOptions,
    trace: bool = False,
    on_step: OnStep = carry_on,
) -> list[SearchResult]:
    """The n-best of each input, which may be just a source's ids. `on_step` may raise to stop the search."""
    numbered = [replace(each, id=i) if isinstance(each, Input) else Input(each, id=i) for i, each in enumerate(inputs)]
    found: Results = {}
    for ended in search_batches(model, numbered, options, on_step, trace):
        found |= ended
    return [found[number] for number in range(len(inputs))]


class BatchDecoder:
    """The reference search behind the seam: batched by length, a batch on each core, halved if memory runs out."""

    def __init__(
        self,
        model: Model,
        options: SearchOptions,
        trace: bool,
        on_step: OnStep,
        new_ranker: Callable[[], Ranker] = lambda: best_extensions,
    ) -> None:
        self._steps = partial(beam_steps, model, options=options, trace=trace)
        self._new_ranker = new_ranker
        self._on_cpu = model.device.type == "cpu"
        self._usual_room = partial((_CPU_LIMITS if self._on_cpu else _GPU_LIMITS).sentences, options.beam)
        self._options = options
        self._config = model.config
        self._on_step = on_step
        self._admissions: list[Generator[Results, None, None]] = []  # the latest runs, and the others pause
        self._ended: Results = {}

    @property
    def is_busy(self) -> bool:
        return bool(self._admissions)

    def admit(self, inputs: Sequence[Input]) -> None:
        batches = longest_first(inputs, lambda each: len(each.source), self._room)
        # The products of a model whose cache is large divide well between the cores, and one cache is enough.
        is_large = any(self._room(len(each.source)) < self._usual_room(len(each.source)) for each in inputs)
        threads = len(batches) // 2 if self._on_cpu and not is_large else 1
        self._admissions.append(_run_steps(self._search, batches, threads, self._on_step))

    def run(self) -> None:
        for latest in self._admissions[-1:]:
            if (ended := next(latest, None)) is None:
                self._admissions.remove(latest)
            else:
                self._ended |= ended

    def collect(self) -> Results:
        ended, self._ended = self._ended, {}
        return ended

    def close(self) -> None:
        while self._admissions:
            self._admissions.pop().close()

    def _room(self, length: int) -> int:
        """How many sentences of that length make a batch."""
        usual = self._usual_room(length)
        if not (self._on_cpu and isinstance(self._config, DecoderOnlyConfig)):
            return usual
        slots = length + (length + self._options.extra_length) * self._options.beam
        return min(usual, _CPU_CACHE_NUMBERS // (slots * self._config.cache_width))

    def _search(self, batch: list[Input], on_step: OnStep) -> Generator[Results, None, None]:
        try:
            for results in self._steps(batch, on_step=on_step, rank=self._new_ranker()):
                yield {each.id: result for each, result in zip(batch, results, strict=False)}
            return
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error) or len(batch) == 1:
                raise
        yield from self._search(batch[: len(batch) // 2], on_step)
        yield from self._search(batch[len(batch) // 2 :], on_step)


class _Samples:
    """Each sample is a search of its own, so the first few stay the same however many are drawn."""

    def __init__(self, decoder: Decoder, count: int) -> None:
        self._decoder = decoder
        self._count = count
        self._drawn: dict[int, Results] = {}
        self.run = decoder.run
        self.close = decoder.close

    @property
    def is_busy(self) -> bool:
        return self._decoder.is_busy

    def admit(self, inputs: Sequence[Input]) -> None:
        count = self._count
        self._decoder.admit([replace(each, id=each.id * count + i, sample=i) for each in inputs for i in range(count)])

    def collect(self) -> Results:
        """In the order of drawing, and each different sample once."""
        ended = {}
        for number, result in self._decoder.collect().items():
            own = self._drawn.setdefault(number // self._count, {})
            own[number] = result
            if len(own) == self._count:
                samples = [result for _, result in sorted(self._drawn.pop(number // self._count).items())]
                hypotheses = {each.hypotheses[0].ids: each.hypotheses[0] for each in samples}
                nodes = {node.ids: node for each in samples for node in each.nodes}
                by_step = sorted(nodes.values(), key=lambda node: (len(node.ids), -node.log_prob))
                ended[number // self._count] = SearchResult(tuple(hypotheses.values()), tuple(by_step))
        return ended


def _run_steps(
    steps: Callable[[list[Input], OnStep], Iterable[Results]],
    batches: list[list[Input]],
    threads: int,
    on_step: OnStep,
) -> Generator[Results, None, None]:
    """A few steps at a time in this thread, or with several `threads` a batch at a time."""
    if threads < 2:
        return (ended for batch in batches for ended in steps(batch, on_step))

    def whole(batch: list[Input], check: OnStep) -> Results:
        return {number: result for ended in steps(batch, check) for number, result in ended.items()}

    return run_in_parallel(whole, batches, threads, on_step)


def longest_first(items: Iterable[Item], length: Callable[[Item], int], room: Callable[[int], int]) -> list[list[Item]]:
    """Batches of like lengths, each as large as `room` says for its longest. In this order, threads end together."""
    ordered = sorted(items, key=lambda each: -length(each))
    batches = []
    start = 0
    while start < len(ordered):
        size = max(1, room(length(ordered[start])))
        batches.append(ordered[start : start + size])
        start += size
    return batches


def pair_batches(pairs: Sequence[tuple[Sized, Sized]], places: Iterable[int], heads_on_gpu: int = 0) -> list[list[int]]:
    """These `places` in `pairs`, batched for teacher-forced passes. A GPU takes as many as its heads' weights allow."""

    def room(size: int) -> int:
        if not heads_on_gpu:
            return _PAIR_TOKENS_AT_ONCE // size
        return min(_GPU_PAIR_TOKENS // size, _GPU_ATTENTION_WEIGHTS // (heads_on_gpu * size * size))

    return longest_first(places, lambda place: max(map(len, pairs[place])), room)
