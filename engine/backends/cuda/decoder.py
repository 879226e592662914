"""The CUDA back end's `Decoder`: continuous batching on the Triton kernels, with the reference search behind it.

A sentence that overflows float16, or doesn't fit the card's memory, goes to the reference search in float32. After any
other failure, all do. Either way the caller gets every result, unless the card itself is lost.
"""

import random
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor
from triton import cdiv, next_power_of_2

from engine.backends.base import FastModel, heads_off
from engine.backends.cuda.batch import BatchShape, DeviceBatch, Processing, results_of
from engine.backends.cuda.capture import Capture, GraphGroup
from engine.backends.cuda.compiler import card_of, require_live_card
from engine.backends.cuda.layers import Weights
from engine.backends.cuda.torch_graphs import triton_failure
from engine.models.config import Head
from engine.models.protocol import Seq2Seq, State
from engine.search.decoder import BatchDecoder, Decoder, Results, search
from engine.search.inputs import Input
from engine.search.knn import NEIGHBOURS
from engine.search.options import Rules, SearchOptions
from engine.search.results import SearchResult
from engine.system.errors import BeamscopeError, Cancelled, is_out_of_memory
from engine.system.progress import OnStep

_STEPS_BETWEEN_LOOKS = 4  # asking the card which sentences have ended stalls it
_MOST_ROWS = 2048
_REFILL_SHARE = 8  # a full batch takes new sentences once one slot in so many is free
_BATCHES_KEPT = 6
_ROUNDING = 32
# How far one sentence's log-probabilities may be from float32's in the self-test: on average, and at most.
# Rounding usually moves them by 0.001, but t5-small magnifies it past these in one random sentence of a hundred.
_MEAN_GAP, _LARGEST_GAP = 0.04, 0.8
_CHECKED = 3  # sentences, of which most must be that near


def memory_of(device: torch.device) -> tuple[int, int]:
    """The bytes that this process could still have, beside whatever else runs on the card, and all that it has."""
    if device.type != "cuda":
        return 2**32, 2**33
    free, total = torch.cuda.mem_get_info(device)
    return free + torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device), total


class TritonModel(FastModel):
    """Around a `network` that `is_standard`. `fallback` is its form for the reference search, with the same weights."""

    def __init__(
        self, network: Seq2Seq, fallback: Seq2Seq, new_group: Callable[[torch.device, bool], Capture] = GraphGroup
    ) -> None:
        super().__init__(network)
        self.fallback = fallback
        self.overflows = 0  # sentences that the reference search took over
        self._new_group = new_group if self.device.type == "cuda" or new_group is not GraphGroup else None
        self._weights: Weights | None = Weights(network)
        self._idle: list[DeviceBatch] = []  # with their graphs, the latest last
        self._lock = threading.Lock()

    def start(self, source: Tensor, beams: int, steps: int, off: Iterable[Head] = ()) -> State:
        return self.fallback.start(source, beams, steps, off)

    def advance(self, tokens: Tensor, state: Any) -> Tensor:
        return self.fallback.advance(tokens, state)

    def feed(self, tokens: Tensor, state: Any, beams: int) -> Tensor:
        return self.fallback.feed(tokens, state, beams)

    def open_decoder(self, options: SearchOptions, trace: bool, on_step: OnStep) -> Decoder:
        reference = BatchDecoder(self.fallback, options, trace, on_step)
        return reference if self.slowdown else TritonDecoder(self, reference, options, trace, on_step)

    def give_up(self, cause: object) -> None:
        self._weights = None
        self.drop_batches()
        require_live_card(self.device)
        self.slowdown = self.slowdown or triton_failure(cause)

    def lease(self, wanted: BatchShape, processing: Processing) -> DeviceBatch:
        """A batch with room for such sentences, and as many of the `wanted` slots as memory allows."""
        if self._weights is None:
            raise RuntimeError("the kernels were given up")
        with self._lock:
            if batch := self._take_idle(wanted, processing):
                return batch
            # Half is left for inspection, and for a training run that grows.
            free, total = memory_of(self.device)
            budget = min((free + self._idle_bytes()) // 2, total // 4)
            while wanted.slots > 1 and wanted.bytes(self.network) > budget:
                wanted = wanted._replace(slots=wanted.slots // 2)
            if batch := self._take_idle(wanted, processing):
                return batch
            while self._idle and self._idle_bytes() + wanted.bytes(self.network) > budget:
                del self._idle[0]
        capture = self._new_group and self._new_group(self.device, processing.whitening is not None)
        return DeviceBatch(self.network, self._weights, card_of(self.device), wanted, processing, capture)

    def release(self, batch: DeviceBatch) -> None:
        batch.abandon()
        with self._lock:
            self._idle = [*self._idle, batch][-_BATCHES_KEPT:] if self._weights else []

    def drop_batches(self) -> None:
        with self._lock:
            self._idle.clear()

    def _take_idle(self, wanted: BatchShape, processing: Processing) -> DeviceBatch | None:
        for batch in reversed(self._idle):
            if batch.size[:2] == wanted[:2] and batch.processing == processing and batch.size.holds(wanted):
                self._idle.remove(batch)
                return batch
        return None

    def _idle_bytes(self) -> int:
        return sum(batch.size.bytes(self.network) for batch in self._idle)

    @torch.inference_mode()
    def self_test(self, sentences: int = 64, length: int = 40) -> None:
        """Gives the kernels up unless they find what the float32 network does, in a batch and for one sentence.

        The sizes reach a file's largest tile, and attention's second block of keys.
        """
        config = self.config
        length = min(length, config.max_tokens // 2)
        special = {*config.special_ids, self.source_pad_id}
        common = [each for each in range(min(1000, config.vocab_size, config.source_embeddings)) if each not in special]
        draw = random.Random(0)
        sources = [draw.choices(common, k=max(1, length - number % 3)) for number in range(sentences)]
        options = SearchOptions(n_best=4, rules=Rules(max_length=min(6, length)))
        ruled = replace(options, rules=replace(options.rules, min_length=1))  # it bans nothing, but needs a processor
        checked = sources[-_CHECKED:]
        in_batch = search(self, sources, options, trace=True)[-_CHECKED:]
        overflows_in_batch = self.overflows
        alone = [search(self, [each], ruled, trace=True)[0] for each in checked]
        # What overflowed came from the reference, and proves nothing.
        if overflows_in_batch > sentences // 2 or (self.overflows and not overflows_in_batch):
            self.give_up("their results are not numbers")
        for results in () if self.slowdown else (in_batch, alone):
            gaps = map(self._gaps, checked, results)
            off = [each.max() for each in gaps if not (each.mean() < _MEAN_GAP and each.max() < _LARGEST_GAP)]
            if 2 * len(off) > len(checked):
                self.give_up(f"their log-probabilities are off by up to {max(off):.2g}")
        self.overflows = 0
        self.drop_batches()

    def _gaps(self, source: list[int], result: SearchResult) -> Tensor:
        """How far each log-probability of `result` is from the float32 network's."""
        gaps = []
        for hypothesis in result.hypotheses:
            pair = (torch.tensor([each], device=self.device) for each in (source, hypothesis.ids))
            expected = self.network(*pair)[0].log_softmax(1).cpu()  # [step, vocab]
            own = expected[range(len(expected)), hypothesis.ids]
            gaps.append(own - torch.tensor(hypothesis.token_log_probs))
            gaps.append(own.mean(0, keepdim=True) - hypothesis.log_prob / len(own))  # by which beams are ranked
        # Near ties may fall either way, so the first step's ranking is compared by its values.
        firsts = torch.tensor([node.log_prob for node in result.nodes if len(node.ids) == 1])
        expected[0, list(self.config.banned_ids)] = -torch.inf
        gaps.append(expected[0].topk(len(firsts)).values - firsts)
        return torch.cat(gaps).abs()


@dataclass(eq=False)
class _Group:
    """Sentences that share a batch."""

    processing: Processing
    waiting: list[tuple[Input, BatchShape]]  # each with the room that it needs, the next one last
    running: dict[int, tuple[Input, BatchShape]] = field(default_factory=dict)
    batch: DeviceBatch | None = None
    most_slots: int = _MOST_ROWS


class TritonDecoder:
    """A request's own. Another request has another batch, so a typed sentence waits for four of a file's steps."""

    def __init__(
        self, model: TritonModel, reference: Decoder, options: SearchOptions, trace: bool, on_step: OnStep
    ) -> None:
        heads_off(model.config, options.heads_off)  # refuses a head that the model lacks
        self._model = model
        self._reference = reference
        self._options = options
        self._trace = trace
        self._on_step = on_step
        self._end_ids = frozenset(options.end_ids(model.config))
        self._groups: list[_Group] = []  # the last one runs
        self._ended: Results = {}

    @property
    def is_busy(self) -> bool:
        return bool(self._groups) or self._reference.is_busy

    def admit(self, inputs: Sequence[Input]) -> None:
        config, options, pad = self._model.config, self._options, self._model.source_pad_id
        groups: dict[object, _Group] = {}
        for each in sorted(inputs, key=lambda each: len(each.source)):
            limit = options.limit_for(config, len(each.source), len(each.prefix))
            is_known = not each.prefix or 0 <= min(each.prefix) <= max(each.prefix) < config.vocab_size
            is_plain = 0 < len(each.source) <= config.max_tokens and pad not in each.source
            if not (is_plain and is_known and limit > 0):  # the kernels check no bounds, and mask no padding
                self._reference.admit([each])
                continue
            key = each.datastore and each.datastore.whitening, bool(each.constraints)
            if key not in groups:
                groups[key] = _Group(Processing.of(each, options), [])
            states = max(NEIGHBOURS, len(each.datastore.keys)) if each.datastore else 0
            groups[key].waiting.append((each, BatchShape(1, options.beam, len(each.source), limit, states)))
        for group in groups.values():
            batch = self._groups[-1].batch if self._groups else None
            if batch and batch.processing == group.processing and batch.size.holds(_room_for(group.waiting)):
                self._groups[-1].waiting += group.waiting
            else:
                self._groups.append(group)

    def run(self) -> None:
        if self._reference.is_busy or not self._groups:
            self._reference.run()
            return
        self._on_step()
        group = self._groups[-1]
        device = self._model.device
        try:
            with torch.inference_mode(), torch.cuda.device(device) if device.type == "cuda" else nullcontext():
                self._run(group)
            return
        except (BeamscopeError, Cancelled):
            raise
        except Exception as error:
            lacks_memory = is_out_of_memory(error)
            if not lacks_memory:
                self._model.give_up(error)
        # Only now has the error let go of the batch.
        group.waiting += group.running.values()
        group.running.clear()
        self._model.drop_batches()
        if device.type == "cuda" and lacks_memory:
            torch.cuda.empty_cache()
        group.most_slots //= 2
        if not lacks_memory or not group.most_slots:
            self._groups.remove(group)
            self._reference.admit([each for each, _ in group.waiting])

    def collect(self) -> Results:
        ended, self._ended = self._ended, {}
        return ended | self._reference.collect()

    def close(self) -> None:
        with closing(self._reference):
            groups, self._groups = self._groups, []
            for group in groups:
                if group.batch:
                    self._model.release(group.batch)

    def _run(self, group: _Group) -> None:
        """Ends with steps in the card's queue, which works on while the caller uses the results."""
        batch, group.batch = group.batch or self._open(group), None  # after an error, nobody gets it back
        ended = batch.take_ended(self._trace) if batch.running else None
        free = min(batch.size.slots - len(batch.running), len(group.waiting))
        if free and free >= min(len(group.waiting), batch.size.slots // _REFILL_SHARE):
            joining = group.waiting[-free:]
            del group.waiting[-free:]
            group.running |= {each.id: (each, size) for each, size in joining}
            batch.admit([each for each, _ in joining], [size.steps for _, size in joining])
        batch.run(_STEPS_BETWEEN_LOOKS)
        for each, result in results_of(ended, self._options, self._end_ids) if ended else ():
            del group.running[each.id]
            if result is None:
                self._model.overflows += 1
                self._reference.admit([each])  # alone, so that its result still depends on no other
            else:
                self._ended[each.id] = result
        if group.waiting or group.running:
            group.batch = batch
        else:
            self._groups.remove(group)
            self._model.release(batch)

    def _open(self, group: _Group) -> DeviceBatch:
        room = _room_for(group.waiting)
        most = min(group.most_slots, next_power_of_2(_MOST_ROWS // room.beam + 1) // 2)
        group.most_slots = min(next_power_of_2(len(group.waiting)), most)
        source, steps = (cdiv(each, _ROUNDING) * _ROUNDING for each in (room.source, room.steps))
        wanted = BatchShape(group.most_slots, room.beam, source, steps, room.states and next_power_of_2(room.states))
        batch = self._model.lease(wanted, group.processing)
        group.most_slots = batch.size.slots
        if batch.size.slots < wanted.slots:  # short of memory: far shorter sentences get more slots, afterwards
            is_short = [2 * size.tokens <= room.tokens for _, size in group.waiting[: -batch.size.slots]]
            if count := [*is_short, False].index(False):
                self._groups.insert(self._groups.index(group), _Group(group.processing, group.waiting[:count]))
                del group.waiting[:count]
        batch.configure(self._options, self._model.config)
        return batch


def _room_for(sentences: Sequence[tuple[Input, BatchShape]]) -> BatchShape:
    return BatchShape._make(map(max, zip(*(size for _, size in sentences), strict=True)))
