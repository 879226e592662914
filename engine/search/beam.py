"""Beam search with GNMT's length penalty (Wu et al., 2016) and an exact early stop (Huang et al., 2017).

This is the reference, for any model behind the protocol. Every back end is tested against it.
"""

from collections.abc import Iterator, Sequence
from itertools import takewhile

import numpy as np
import torch
from torch import Tensor

from engine.models.protocol import Model, Seq2Seq, State, pad_batch
from engine.search.history import History, Steps
from engine.search.inputs import Input
from engine.search.knn import KnnModel
from engine.search.options import SearchOptions
from engine.search.processors import LogitsProcessor, Past
from engine.search.ranking import Array, ArrayNamespace, Extensions, Ranker, best_extensions
from engine.search.results import SearchResult
from engine.system.progress import OnStep, carry_on
from engine.text.tokens import Ids

# Asking a GPU which sentences are done stalls it. The steps between two looks can't change a result.
_GPU_STEPS_BETWEEN_LOOKS = 4
_STEPS_A_TURN = 8
_MOST_FORCED_TOKENS = 1024  # of a batch, in one pass: each has a whole distribution


def beam_search(
    model: Model,
    inputs: Sequence[Input | Sequence[int]],
    options: SearchOptions,
    trace: bool = False,
    on_step: OnStep = carry_on,
) -> list[SearchResult]:
    """The n-best of each input, which may be just a source's ids. `on_step` may raise to stop the search."""
    sentences = [each if isinstance(each, Input) else Input(each) for each in inputs]
    return list(beam_steps(model, sentences, options, trace, on_step, best_extensions))[-1]


@torch.inference_mode()
def beam_steps(
    model: Model, sentences: Sequence[Input], options: SearchOptions, trace: bool, on_step: OnStep, rank: Ranker
) -> Iterator[list[SearchResult]]:
    """Yields an empty list every few steps, so that another batch can have a turn, and the results at the end."""
    if any(each.datastore for each in sentences):
        model = KnnModel(model, [each.datastore for each in sentences])
    config = model.config
    device = model.device
    limits = [options.limit_for(config, len(each.source), len(each.prefix)) for each in sentences]
    source = pad_batch((each.source for each in sentences), model.source_pad_id, device)
    state = model.start(source, options.beam, max(limits), options.heads_off)
    xp = ArrayNamespace(device)
    end_ids = options.end_ids(config)
    is_end = np.zeros(config.vocab_size, bool)
    is_end[list(end_ids)] = True
    beams = _Beams(options, limits, config.start_id, is_end, xp)
    history = History(options, frozenset(end_ids), xp)
    banned = xp.array(np.array(config.banned_ids, np.int64))
    is_patient = options.rules.stop == "exact" and not trace  # further steps would change no result
    look_every = 1 if device.type == "cpu" or not is_patient else _GPU_STEPS_BETWEEN_LOOKS

    forced = _forced_steps(sentences, limits, end_ids)
    processor = LogitsProcessor(options, config, device) if LogitsProcessor.is_needed(options) else None
    if processor:
        past = Past._make(each.to(device) for each in Past.of(sentences, options, config, source.shape[1], max(limits)))
    if forced:
        tokens = torch.tensor([(config.start_id, *each.prefix[:forced]) for each in sentences], device=device)
        log_probs = xp.ban(model.feed(tokens[:, :-1], state, options.beam), banned)
        token_log_probs = _forced_log_probs(sentences, log_probs, tokens[:, 1:], options.beam)
        scored = np.where(np.arange(forced) < options.rules.unscored, np.float32(0), token_log_probs)
        totals = scored.cumsum(1)  # in float32 and in order, as steps would add them
        prefixes = tokens[:, 1:].cpu().numpy()
        history.open_with(prefixes, token_log_probs, totals)
        beams.go_on_from(prefixes[:, -1], totals[:, -1])
        if processor:
            past = past.followed_by(tokens[:, None, 1:].expand(-1, options.beam, -1), xp.tensor(beams.parents))

    for length in range(forced + 1, max(limits) + 1):
        if length % _STEPS_A_TURN == 0:
            yield []
        on_step()
        log_probs, log_totals = _step(model, xp.tensor(beams.tokens), state, bool(processor and processor.needs_logits))
        xp.ban(log_probs, banned)
        if processor:
            processor.restrict(log_probs, past)
        for row, index in enumerate(beams.sentences):
            if sentences[index].is_restricted(length):
                sentences[index].restrict(log_probs[row], length)
        if processor and processor.picks:
            processor.pick(log_probs, past, log_totals)
        history.add(beams.sentences, beams.advance(rank(beams.log_probs, log_probs), length))
        kept = None
        if length % look_every == 0 and any(done := beams.done(length).tolist()):
            if all(done):
                break
            kept = xp.tensor(beams.drop(done))
        state.select(xp.tensor(beams.parents), kept)
        if processor:
            past = past.followed_by(xp.tensor(beams.tokens)[:, :, None], xp.tensor(beams.parents), kept)

    yield [each.result(trace) for each in history.by_sentence()]


def _forced_steps(sentences: Sequence[Input], limits: Sequence[int], end_ids: Ids) -> int:
    """How many first steps leave no sentence a choice, and end none."""
    lengths = [len(list(takewhile(lambda token: token not in end_ids, each.prefix))) for each in sentences]
    return min(*lengths, min(limits) - 1, _MOST_FORCED_TOKENS // len(sentences))


def _step(model: Model, tokens: Tensor, state: State, needs_logits: bool) -> tuple[Tensor, Tensor | None]:
    """The log-probabilities and, if need be, what was taken off the logits. A mixture has no logits."""
    if not needs_logits or not isinstance(model, Seq2Seq):
        return model.step(tokens, state), None
    features = model.advance(tokens, state)
    log_probs = model.log_probs(features)
    return log_probs, model.output(features).amax(2, keepdim=True) - log_probs.amax(2, keepdim=True)


def _forced_log_probs(sentences: Sequence[Input], log_probs: Tensor, tokens: Tensor, beam: int) -> np.ndarray:
    """Those of `tokens` [sentence, step] in `log_probs` [sentence, step, vocab], under the constraints."""
    for sentence, own in zip(sentences, log_probs, strict=True):
        for length, row in enumerate(own if sentence.constraints else (), 1):
            beams = row.repeat(beam, 1)
            sentence.restrict(beams, length)
            row.copy_(beams[0])
    return log_probs.gather(2, tokens.unsqueeze(2)).squeeze(2).cpu().numpy()


class _Beams:
    """The live hypotheses, and the scores of the best finished ones, of the sentences still open."""

    def __init__(
        self, options: SearchOptions, limits: list[int], start_id: int, is_end: np.ndarray, xp: ArrayNamespace
    ) -> None:
        """`is_end` is [vocab]."""
        self._options = options
        self._is_end = xp.array(is_end)
        self._xp = xp
        count = len(limits)
        beam = options.beam
        self.sentences = list(range(count))
        self.tokens = xp.array(np.full((count, beam), start_id))
        self.parents = xp.array(np.zeros((count, beam), np.int64))  # the beam that each came from
        self.log_probs = xp.array(np.full((count, beam), -np.inf, np.float32))
        self.log_probs[:, 0] = 0  # the beams start alike, so one stands for all
        wanted = options.n_best if options.rules.stop == "exact" else beam
        self._best_scores = xp.array(np.full((count, wanted), -np.inf, np.float32))
        self._limits = xp.array(np.array(limits)[:, None])
        self._last_penalties = xp.array(np.array([options.penalty(limit) for limit in limits], np.float32))
        self._in_beam = xp.array(np.arange(2 * beam) < beam)
        self._rows = xp.array(np.arange(count)[:, None])
        self._first_ranks = np.tile(np.arange(beam), (count, 1))

    def go_on_from(self, tokens: np.ndarray, log_probs: np.ndarray) -> None:
        """After forced steps, with each sentence's last token and its log P so far."""
        self.tokens[:] = self._xp.array(tokens[:, None])
        self.log_probs[:, 0] = self._xp.array(log_probs)

    def advance(self, extensions: Extensions, length: int) -> Steps:
        options = self._options
        library = self._xp.library
        rows = self._rows
        closes = self._is_end[extensions.tokens] | (self._limits <= length)
        if self._xp.in_numpy and not closes.any():  # as in most of one sentence's steps
            return self._go_on_with_the_best(extensions, closes)
        # An ending that the beam itself would have pruned is no finished hypothesis.
        finished = closes & self._in_beam
        new_scores = library.where(finished, extensions.log_probs / options.penalty(length), -np.inf)
        scores = library.concatenate([self._best_scores, new_scores], 1)
        self._best_scores = scores[rows, _best_first(scores, self._best_scores.shape[1])]
        if options.beam == 1:  # greedy search ends with its first ending
            closes = closes | finished[:, :1]
        going_on = library.where(closes, -np.inf, extensions.log_probs)
        live = _best_first(going_on, options.beam)
        self.log_probs = going_on[rows, live]
        self.tokens = extensions.tokens[rows, live]
        self.parents = extensions.parents[rows, live]
        return Steps(*extensions, finished, live, self.log_probs)

    def _go_on_with_the_best(self, extensions: Extensions, none_finished: Array) -> Steps:
        beam = self._options.beam
        self.log_probs = extensions.log_probs[:, :beam]
        self.tokens = extensions.tokens[:, :beam].copy()
        self.parents = extensions.parents[:, :beam].copy()
        return Steps(*extensions, none_finished, self._first_ranks[: len(self.tokens)], self.log_probs)

    def done(self, length: int) -> Array:
        """[sentence]. log P only falls, so the most a live hypothesis can score is at the length limit."""
        stop = self._options.rules.stop
        to_beat = self._best_scores[:, -1]
        penalties = self._last_penalties if stop == "exact" else self._options.penalty(length)
        is_hopeless = ~(self.log_probs[:, 0] / penalties > to_beat)
        return is_hopeless | (to_beat > -np.inf) if stop == "full beam" else is_hopeless

    def drop(self, done: list[bool]) -> Array:
        """Forget the done sentences. The last ones fill their places, so that few move. Returns those kept."""
        count = done.count(False)
        spare = (row for row in range(count, len(done)) if not done[row])
        rows = [next(spare) if done[row] else row for row in range(count)]
        kept = self._xp.array(np.array(rows))
        self.sentences = [self.sentences[row] for row in rows]
        self.tokens = self.tokens[kept]
        self.parents = self.parents[kept]
        self.log_probs = self.log_probs[kept]
        self._best_scores = self._best_scores[kept]
        self._limits = self._limits[kept]
        self._last_penalties = self._last_penalties[kept]
        self._rows = self._rows[:count]
        return kept


def _best_first(scores: Array, count: int) -> Array:
    """The places [sentence, count] of the best `scores`. Of equals, the earlier comes first."""
    return (-scores).argsort(stable=True)[:, :count]
