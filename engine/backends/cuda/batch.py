"""A batch that never leaves the card: all the search's state lies in tensors, and a step is one CUDA graph.

Each sentence has a slot and a clock of its own. The host only fills slots, and reads those whose sentence has ended.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from os.path import commonprefix
from typing import Any, NamedTuple, get_args

import numpy as np
import torch
from torch import Tensor
from triton import cdiv, next_power_of_2

from engine.backends.base import heads_off
from engine.backends.cuda import kernels
from engine.backends.cuda.capture import Capture, Step
from engine.backends.cuda.layers import VOCAB_BLOCK, Card, KVCaches, Launch, Layers, Rows, Weights, launch
from engine.models.config import Kind, Seq2SeqConfig
from engine.search.history import SentenceHistory, Steps
from engine.search.inputs import Input
from engine.search.knn import Datastore, Whitening, interpolate, stack
from engine.search.options import SearchOptions, Stop
from engine.search.processors import LogitsProcessor, Past
from engine.search.results import Hypothesis, SearchResult

_PREFIX = kernels.PREFIX.value
_LEAST_PREFILL_ROWS = 32
_MOST_PREFILL_ROWS = 8192
_PREFILL_NUMBERS = 2**26  # a wide model reads fewer rows at once


class BatchShape(NamedTuple):
    slots: int
    beam: int
    source: int
    steps: int
    states: int = 0  # of each sentence's datastore

    @property
    def tokens(self) -> int:
        """In one slot's KV caches."""
        return self.source + self.beam * self.steps

    def holds(self, other: "BatchShape") -> bool:
        """Whether a slot has room for the other's sentences."""
        return self.source >= other.source and self.steps >= other.steps and self.states >= other.states

    def prefill_rows(self, network: Any) -> int:
        """A power of two. An encoder reads each source whole."""
        config = network.decoder[0].config
        most = min(_MOST_PREFILL_ROWS, next_power_of_2(_PREFILL_NUMBERS // (config.d_ff + 4 * config.d_model)))
        return next_power_of_2(max(self.source, _LEAST_PREFILL_ROWS, min(most, self.slots * self.source)))

    def bytes(self, network: Any) -> int:
        """Roughly what a batch takes, with room for a logits processor's copies."""
        config = network.decoder[0].config
        caches = 4 * config.key_heads * config.d_head * len(network.decoder) * self.tokens
        search = self.beam * (12 * network.config.vocab_size + 160 * self.steps) + 4 * self.states * config.d_model
        rows = max(self.prefill_rows(network), self.slots * self.beam)
        return self.slots * (caches + search) + rows * (26 * config.d_model + 2 * config.d_ff)


class Processing(NamedTuple):
    """What comes between the logits and their ranking. It is built into a batch's graph."""

    options: SearchOptions | None = None  # where they need a `LogitsProcessor`
    whitening: Whitening | None = None  # where sentences have datastores
    has_constraints: bool = False

    @staticmethod
    def of(sentence: Input, options: SearchOptions) -> "Processing":
        own = replace(options, seed=0, heads_off=frozenset()) if LogitsProcessor.is_needed(options) else None
        return Processing(own, sentence.datastore.whitening if sentence.datastore else None, bool(sentence.constraints))


class EndedSentences(NamedTuple):
    """Sentences as they came from the card. `results_of` reads them, which the card needn't wait for."""

    sentences: list[Input]
    hypotheses: np.ndarray  # see the kernel `backtrack`
    histories: list[np.ndarray] | None  # each [step, field, rank], for a trace


class DeviceBatch:
    """Use it in inference mode, and drop it after any error. It is in no cycle of references: see `GraphGroup`."""

    def __init__(
        self,
        network: Any,
        weights: Weights,
        card: Card,
        size: BatchShape,
        processing: Processing,
        capture: Capture | None,
        run: Launch = launch,
    ) -> None:
        self.size = size
        self.processing = processing
        self.running: dict[int, tuple[Input, int]] = {}  # by slot: its sentence, and the `_clock` at which it joined
        self._network = network
        self._config: Seq2SeqConfig = network.config
        self._capture = capture
        self._launch = run
        self._replays: dict[object, Step] = {}
        self._options: SearchOptions | None = None
        self._prompts: dict[int, list[int]] = {}  # whose keys and values each slot still holds
        self._has_strays = False
        self._clock = 0
        self._last_step = 0  # by which every sentence has ended
        slots, beam, source, steps, _ = size
        config, device = network.config, network.device
        rows, room = slots * beam, steps + 1
        self._ranks = 2 * next_power_of_2(beam)
        self._blocks = cdiv(config.vocab_size, VOCAB_BLOCK)
        ints = partial(torch.zeros, dtype=torch.int32, device=device)
        floats = partial(torch.zeros, dtype=torch.float32, device=device)
        halves = partial(torch.empty, dtype=torch.float16, device=device)  # never read before they are written

        self._slots = ints(slots, _PREFIX + room)
        self._beams = ints(len(Rows._fields), slots, beam)
        self._beams[0] = -1
        self._rows = Rows(*self._beams.flatten(1))
        self._prefill_rows = ints(len(Rows._fields), size.prefill_rows(network))
        self._layers = Layers(network, weights, card, max(rows, self._prefill_rows.shape[1]), self._slots, run)
        widths = [2 * layer.config.key_heads * layer.config.d_head for layer in network.decoder]
        self._source_caches = [halves(slots, source, width) for width in widths]
        self._own_caches = [halves(slots, room, beam, width) for width in widths]
        self._ancestors = ints(slots, beam, room)
        self._source_bias = self._position_bias(source, causal=False)
        self._own_bias = self._position_bias(room, causal=True)
        self._off = {kind: ints(*grid) for kind, grid in config.attention_grids.items()}

        self._logits = floats(rows, self._blocks * VOCAB_BLOCK)
        self._maxima, self._log_sums = floats(rows, self._blocks), floats(rows, self._blocks)
        self._top = floats(rows, self._ranks), ints(rows, self._ranks)
        self._totals = floats(slots, beam)
        self._first_totals = torch.tensor([0.0] + [-torch.inf] * (beam - 1), device=device)  # one beam stands for all
        self._history = ints(slots, room, kernels.FIELDS.value, self._ranks)
        self._end_scores, self._end_places = floats(slots, beam), ints(slots, beam)
        self._bans, self._is_end = floats(config.vocab_size), ints(config.vocab_size)
        self._penalties, self._rules = floats(room), ints(3)

        self._is_processed = processing != Processing()
        self._processor = LogitsProcessor(processing.options, config, device) if processing.options else None
        self._log_probs = self._logits.view(slots, beam, -1)[:, :, : config.vocab_size]
        self._log_totals = floats(slots, beam, 1)
        self._no_bans = floats(config.vocab_size)
        self._past: Past | None = None
        self._datastore: Datastore | None = None

    def configure(self, options: SearchOptions, config: Seq2SeqConfig) -> None:
        """Before the first sentence of a request. All of this is data, so the graphs serve any request."""
        if self._has_strays:
            self._beams[0] = -1
            self._has_strays = False
        if options == self._options and config is self._config:
            return
        self._options, self._config = options, config
        self._prompts.clear()  # other heads may be off
        for table in (*self._off.values(), self._bans, self._is_end):
            table.zero_()
        for (kind, layer), heads in heads_off(config, options.heads_off).items():
            self._off[kind][layer].copy_(heads)
        self._bans[self._upload(config.banned_ids)] = -torch.inf
        self._is_end[self._upload(options.end_ids(config))] = 1
        self._penalties.copy_(torch.tensor([options.penalty(max(1, each)) for each in range(len(self._penalties))]))
        rules = options.rules
        wanted = options.n_best if rules.stop == "exact" else options.beam
        self._rules.copy_(torch.tensor([wanted, get_args(Stop).index(rules.stop), rules.unscored]))

    def admit(self, sentences: Sequence[Input], limits: Sequence[int]) -> None:
        """They must fit its size, and its free slots."""
        config, size = self._config, self.size
        free = [slot for slot in range(size.slots) if slot not in self.running][: len(sentences)]
        self.running |= {slot: (each, self._clock) for slot, each in zip(free, sentences, strict=True)}
        self._last_step = max(self._last_step, self._clock + max(limits))
        sources = [list(each.source) for each in sentences]
        firsts = [each.pop() for each in sources] if config.decoder_only else [config.start_id] * len(sources)
        lengths = [len(each) for each in sources]
        fields = np.full((len(free), self._slots.shape[1]), -1, np.int32)
        fields[:, :_PREFIX] = 0
        fields[:, kernels.LENGTH.value], fields[:, kernels.LIMIT.value] = lengths, limits
        for row, (each, limit) in enumerate(zip(sentences, limits, strict=True)):
            if prefix := each.prefix[:limit]:
                fields[row, _PREFIX : _PREFIX + len(prefix)] = prefix
        slots = self._upload(free)
        beams = self._upload([free, lengths if config.decoder_only else [0] * len(free), firsts]).int()
        self._slots.index_copy_(0, slots, torch.from_numpy(fields).to(slots.device))
        self._beams.index_copy_(1, slots, beams.unsqueeze(2).expand(-1, -1, size.beam))
        self._totals.index_copy_(0, slots, self._first_totals.expand(len(free), -1))
        self._end_scores.index_fill_(0, slots, -torch.inf)
        self._ancestors[:, :, 0].index_copy_(0, slots, torch.arange(size.beam).to(beams).expand(len(free), -1))
        self._admit_for_processing(sentences, slots)
        (self._prefill_prompts if config.decoder_only else self._prefill_sources)(dict(zip(free, sources, strict=True)))

    def run(self, most_steps: int) -> None:
        """Queues steps, and doesn't wait for them."""
        for _ in range(min(most_steps, self._last_step - self._clock)):
            if self.processing.has_constraints:  # they are Python, so the step has two graphs
                self._replay("predict", self.predict)
                for slot, (sentence, joined) in self.running.items():
                    sentence.restrict(self._log_probs[slot], self._clock - joined + 1)
                self._replay("choose", self.choose)
            else:
                self._replay("step", self._step)
            self._clock += 1

    def take_ended(self, trace: bool) -> EndedSentences | None:
        """Waits for the card, and frees the slots of the sentences that have ended."""
        owners = self._beams[0].cpu()[:, 0].tolist()
        ended = [slot for slot in self.running if owners[slot] < 0]
        if not ended:
            if self._clock >= self._last_step:
                raise RuntimeError("a sentence outlived its length limit")
            return None
        slots = self._upload(ended)
        hypotheses = self.backtrack(slots).cpu().numpy()
        histories = None
        if trace:
            counts = self._slots[slots, kernels.STEP.value].tolist()
            histories = [own[:count] for own, count in zip(self._history[slots].cpu().numpy(), counts, strict=True)]
        sentences = [self.running.pop(slot)[0] for slot in ended]
        if not self.running:
            self._last_step = self._clock
        return EndedSentences(sentences, hypotheses, histories)

    def abandon(self) -> None:
        """The sentences that are still running. The card hears of it with the next request."""
        self._has_strays |= bool(self.running)
        self.running.clear()
        self._last_step = self._clock

    def _upload(self, numbers: Sequence[Any]) -> Tensor:
        return torch.tensor(numbers, dtype=torch.long, device=self._slots.device)

    def _position_bias(self, length: int, causal: bool) -> Tensor | None:
        bias = None if self._config.decoder_only else self._network.position_bias(length, causal)
        heads = self._network.decoder[0].config.heads
        return None if bias is None else bias.float().expand(1, heads, length, length).contiguous()

    def _admit_for_processing(self, sentences: Sequence[Input], slots: Tensor) -> None:
        size = self.size
        if self._processor and self._options:
            past = Past.of(sentences, self._options, self._config, size.source, size.steps)
            self._past = Past._make(_put(self._past, past, slots, size.slots))
        if self.processing.whitening:
            whitening, *columns = stack([each.datastore for each in sentences], size.states)
            kept = self._datastore and self._datastore[1:]
            self._datastore = Datastore._make([whitening, *_put(kept, columns, slots, size.slots)])

    def _prefill_sources(self, sources: Mapping[int, list[int]]) -> None:
        room = self._prefill_rows.shape[1]
        group: dict[int, list[int]] = {}
        used = 0
        for slot, source in sources.items():
            if used + len(source) > room:
                self._prefill_packed(group, dict.fromkeys(group, 0))
                group, used = {}, 0
            group[slot] = source
            used += len(source)
        self._prefill_packed(group, dict.fromkeys(group, 0))

    def _prefill_prompts(self, prompts: Mapping[int, list[int]]) -> None:
        """Prefix caching: what a slot holds already, or what all the prompts start with, is not read again."""
        known = {slot: _common_length(self._prompts.get(slot, []), prompt) for slot, prompt in prompts.items()}
        shared = _common_length(*prompts.values())
        first = max(known, key=known.__getitem__)
        if others := [slot for slot in prompts if slot != first and known[slot] < shared]:
            self._prefill_packed({first: prompts[first][:shared]}, known)
            places = self._upload(others)
            for cache in self._source_caches:
                start = cache[first, :shared].clone()
                cache[:, :shared].index_copy_(0, places, start.expand(len(others), -1, -1))
            known = {slot: max(count, shared) for slot, count in known.items()}
        self._prefill_packed(prompts, known)
        self._prompts |= prompts

    def _prefill_packed(self, sources: Mapping[int, list[int]], starts: Mapping[int, int]) -> None:
        """Each slot's tokens from its start on, packed, in passes of a few fixed sizes."""
        parts = {slot: source[starts[slot] :] for slot, source in sources.items()}
        counts = np.array([len(part) for part in parts.values()])
        offsets = np.array([starts[slot] for slot in parts]) - (counts.cumsum() - counts)
        tokens = np.array([token for part in parts.values() for token in part], int)
        rows = np.stack([np.repeat(list(parts), counts), np.arange(len(tokens)) + offsets.repeat(counts), tokens])
        room = self._prefill_rows.shape[1]
        for start in range(0, len(tokens), room):
            own = rows[:, start : start + room]
            padded = np.zeros(self._prefill_rows.shape, np.int32)
            padded[0] = -1
            padded[:, : own.shape[1]] = own
            self._prefill_rows.copy_(torch.from_numpy(padded))
            count = next_power_of_2(max(own.shape[1], _LEAST_PREFILL_ROWS))
            self._replay(count, partial(self.prefill, count))

    def _replay(self, name: object, work: Callable[[], None]) -> None:
        """A capture does the work once beforehand, which is this time's."""
        if self._capture is None:
            work()
        elif name in self._replays:
            self._replays[name]()
        else:
            self._replays[name] = self._capture(work)

    # What follows is captured: it waits for nothing, and no shape in it depends on a value.

    def prefill(self, count: int) -> None:
        """The encoder, or a decoder-only model's pass over prompts, on the first `count` of the prefill's rows."""
        network, layers = self._network, self._layers
        rows = Rows(*self._prefill_rows[:, :count])
        if self._config.decoder_only:
            layers.begin(self._embedded(network.embedding, rows, "encoder"))
            for layer, cache, off in zip(network.decoder[:-1], self._source_caches, self._off["encoder"], strict=False):
                layers.self_attention(layer, rows, KVCaches(cache), off)
                layers.feed_forward(layer, rows)
            layers.project(network.decoder[-1], rows, self._source_caches[-1])  # all that is read of the last layer
            return
        layers.begin(self._embedded(network.look_up_source, rows, "encoder"))
        for layer, off in zip(network.encoder, self._off["encoder"], strict=True):
            layers.self_attention(layer, rows, KVCaches(position_bias=self._source_bias), off)
            layers.feed_forward(layer, rows)
        layers.last_norm(network.encoder_norm, rows)
        for layer, cache in zip(network.decoder, self._source_caches, strict=True):
            layers.keep_source(layer, rows, cache)

    def _step(self) -> None:
        self.predict()
        self.choose()

    def predict(self) -> None:
        """Each beam's logits. With any processing they become log-probabilities, in the reference's order."""
        network, layers, rows = self._network, self._layers, self._rows
        layers.begin(self._embedded(network.embedding, rows, "decoder"))
        for number, layer in enumerate(network.decoder):
            sources = self._source_caches[number]
            prompts = sources if self._config.decoder_only else None
            caches = KVCaches(prompts, self._own_caches[number], self._ancestors, self._own_bias)
            layers.self_attention(layer, rows, caches, self._off["decoder"][number])
            if prompts is None:
                layers.cross_attention(layer, rows, sources, self._off["cross"][number])
            layers.feed_forward(layer, rows)
        layers.last_norm(network.decoder_norm, rows)
        bans = self._no_bans if self._is_processed else self._bans
        layers.output(network.output, rows, self._logits, (bans, self._maxima, self._log_sums))
        if not self._is_processed:
            return
        blocks = self._blocks, next_power_of_2(self._blocks)
        self._launch(kernels.log_totals, (len(rows.owners),), self._log_sums, self._log_totals, *blocks, num_warps=4)
        self._log_probs -= self._log_totals
        if self._datastore:
            features = layers.stream[: len(rows.owners)].view(*self._totals.shape, -1)
            interpolate(self._log_probs, features, self._datastore)
        self._log_probs += self._bans
        if self._processor:
            self._processor.restrict(self._log_probs, self._present_past())

    def choose(self) -> None:
        size, rows = self.size, self._rows
        if self._processor and self._processor.picks:
            self._processor.pick(self._log_probs, self._present_past(), None if self._datastore else self._log_totals)
        if self._is_processed:
            torch.amax(self._logits.view(len(rows.owners), -1, VOCAB_BLOCK), 2, out=self._maxima)
        width = self._slots.shape[1]
        self._launch(
            kernels.top_tokens, (len(rows.owners),), self._logits, self._maxima, self._log_sums, rows.owners,
            self._slots, *self._top, width, size.beam, int(self._is_processed),
            self._blocks, next_power_of_2(self._blocks), VOCAB_BLOCK, self._ranks, num_warps=4,
        )  # fmt: skip
        self._launch(
            kernels.advance, (size.slots,), *self._top, *rows, self._totals, self._slots, self._ancestors,
            self._history, self._end_scores, self._end_places, self._is_end, self._penalties, self._rules,
            width, size.beam, size.steps + 1, self._ranks, num_warps=1 if self._ranks <= 16 else 4,
        )  # fmt: skip

    def backtrack(self, slots: Tensor) -> Tensor:
        size = self.size
        out = self._slots.new_zeros(len(slots), size.beam, 2, size.steps + 1)
        self._launch(
            kernels.backtrack, (len(slots),), slots, self._slots, self._history, self._end_scores, self._end_places,
            out, self._slots.shape[1], size.beam, size.steps + 1, self._ranks, num_warps=1,
        )  # fmt: skip
        return out

    def _embedded(self, look_up: Callable[[Tensor], Tensor], rows: Rows, kind: Kind) -> Tensor:
        return self._network.add_positions(look_up(rows.tokens)[None], rows.positions[None], kind)[0]

    def _present_past(self) -> Past:
        assert self._past is not None
        chosen = self._history[:, :-1, kernels.LIVE_TOKENS.value].mT  # [slot, rank, step]
        written = chosen.gather(1, self._ancestors[:, :, 1:].long()).long()
        return self._past._replace(written=written, counts=self._slots[:, kernels.STEP.value, None, None].long())


def _common_length(*prompts: list[int]) -> int:
    return len(commonprefix(prompts))  # noqa: RUF071


def _put(kept: Sequence[Any] | None, new: Sequence[Any], slots: Tensor, count: int) -> list[Tensor]:
    """`kept`, which are made at the first call, with the rows of `new` in these `slots`."""
    kept = kept or [each.new_zeros(count, *each.shape[1:], device=slots.device) for each in new]
    return [table.index_copy_(0, slots, rows.to(slots.device)) for table, rows in zip(kept, new, strict=True)]


def results_of(
    ended: EndedSentences, options: SearchOptions, end_ids: frozenset[int]
) -> Iterator[tuple[Input, SearchResult | None]]:
    """None for a sentence that overflowed. Whole arrays are read at once, since a large batch would wait for this."""
    ids, bits = ended.hypotheses[:, :, 0], ended.hypotheses[:, :, 1].view(np.float32)
    lengths = ids[:, :, -1]
    is_token = np.arange(ids.shape[2]) < lengths[:, :, None]
    all_ids, all_log_probs = tuple(ids[is_token].tolist()), tuple(bits[is_token].tolist())
    penalties = [options.penalty(length) for length in range(lengths.max() + 1)]
    unscored = options.rules.unscored
    end = 0
    for row, own in enumerate(zip(lengths.tolist(), bits[:, :, -1].tolist(), strict=True)):
        best = []
        for length, scored in zip(*own, strict=True):
            if length:
                start, end = end, end + length
                log_probs = all_log_probs[start:end]
                log_prob = scored + sum(log_probs[:unscored])
                cut_off = all_ids[end - 1] not in end_ids
                best.append(Hypothesis(all_ids[start:end], log_probs, log_prob, scored / penalties[length], cut_off))
        best.sort(key=lambda each: -each.score)
        history = ended.histories[row] if ended.histories and best else None
        nodes = () if history is None else SentenceHistory(_steps_of(history, options.beam), options, end_ids).nodes()
        count = options.n_best
        yield ended.sentences[row], SearchResult(tuple(best[:count]), nodes, tuple(best[count:])) if best else None


def _steps_of(history: np.ndarray, beam: int) -> Steps:
    """`history` [step, field, rank] has the fields of `Steps`, in their order."""
    log_probs, own, tokens, parents, finished, live, live_log_probs, _ = history[:, :, : 2 * beam].swapaxes(0, 1)
    floats = [each.view(np.float32) for each in (log_probs, own, live_log_probs)]
    return Steps(floats[0], floats[1], tokens, parents, finished > 0, live[:, :beam], floats[2][:, :beam])
