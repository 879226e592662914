"""One update: gradient accumulation over several passes, in mixed precision, then the optimiser."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from engine.models.encoder_decoder import EncoderDecoder, as_it_is
from engine.models.layers import CPU_NOISE
from engine.models.protocol import Seq2Seq
from engine.runs.events import Warned
from engine.runs.run import Position
from engine.runs.settings import Settings
from engine.system.errors import is_out_of_memory
from engine.system.hardware import has_bfloat16
from engine.system.threads import start_thread_pool
from engine.training.cuda_graph import UpdateGraph, compiled, should_compile
from engine.training.dataset import Batch, BatchStream, PackedPairs, Pairs, batch_size_of, split_batch
from engine.training.distributed import ProcessGroup
from engine.training.lora import Lora
from engine.training.loss import Loss, Objective, Shortlister
from engine.training.optimiser import Optimiser
from engine.training.professor_forcing import ProfessorForcing
from engine.training.schedule import is_shortlisted, swaps_pairs, teacher_forcing_ratio


class Means(NamedTuple):
    """Over some updates."""

    tokens: int  # in all
    loss: float
    accuracy: float
    gradient_norm: float


class _Pass(NamedTuple):
    batch: Batch
    seed: int  # by its place in the run, so that it is the same after a resume and in any process
    progress: float


class Updater:
    """An update never waits for the device. `take_means` does. `warn` is told of a faster way that failed."""

    def __init__(
        self,
        model: Seq2Seq,
        pairs: Pairs,
        settings: Settings,
        group: ProcessGroup,
        warn: Callable[[Warned], None] = lambda _: None,
    ) -> None:
        self._pairs = pairs
        self._settings = settings
        self._group = group
        self._warn = warn
        self.dtype = training_dtype(settings.precision, model, group.device)
        self.packs = _packs(settings, model, group.device)
        # A card takes its whole share at once, and cuts that up only if it runs out of memory.
        self.passes = group.size if _is_card(group.device) else _passes_by_setting(settings, group)
        tokens = math.ceil(settings.batch_tokens / self.passes)
        self._layout = PackedPairs(pairs, tokens) if self.packs else pairs
        self._draw = self._layout.batches if isinstance(self._layout, PackedPairs) else partial(pairs.batches, tokens)
        self.parts = 1  # how many each pass is cut into

        seed_generator(torch.device("cpu"), settings.seed)
        self.professor = self.lora = None
        if settings.professor_forcing:
            self.professor = ProfessorForcing(model.output.in_features, settings.professor_forcing).to(model.device)
        if model.config.decoder_only and settings.lora_rank:
            self.lora = Lora(model, settings.lora_rank, settings.dropout).to(model.device)
        self.optimiser = Optimiser(model, settings, self.dtype == torch.float16, self.professor, self.lora, self.packs)
        group.copy_from_leader(self.optimiser.parameters)
        self._objective = Objective(model, settings.label_smoothing, settings.consistency, self.professor)
        self._shortlister = None
        if settings.shortlist and not self.packs:  # its size differs from pass to pass
            self._shortlister = Shortlister(pairs.target_counts(model.output.out_features), settings.shortlist)

        # A graph reads and writes the same memory each time, so these are only ever changed in place.
        self._a_token = torch.zeros((), device=model.device)  # its weight in the update
        self._sums = torch.zeros(3, device=model.device)  # of the loss, the right tokens and the gradient norms
        self._rows: Tensor | None = None
        self._tokens = self._updates = 0
        self._graph = UpdateGraph(group.device) if self.packs and _is_card(group.device) else None
        # Processes exchange their gradients between the graph and the optimiser's step.
        self._graph_has_step = self.optimiser.is_capturable and group.size == 1
        size = sum(map(torch.numel, self.optimiser.parameters))
        if self._graph and should_compile(settings, size, int(pairs.lengths[:, 1].sum())):
            self._objective.wrap = compiled
        # On a CPU, passes run side by side, on as many threads as share out both the passes and the cores evenly.
        threads = math.gcd(self.passes, torch.get_num_threads())
        is_alone_on_cpu = group.size == 1 and group.device.type == "cpu"
        self._pool = start_thread_pool(threads) if threads > 1 and is_alone_on_cpu else None

    def stream(self, position: Position) -> BatchStream:
        """From `position` on. If that counts other batches, as of another device, from as far in its epoch."""
        settings = self._settings
        stream = BatchStream(self._draw, settings.seed, position.epoch)
        if position.batch:
            tokens = math.ceil(settings.batch_tokens / _passes_by_setting(settings, self._group))
            before = position.batches or len(self._pairs.batches(tokens, (settings.seed, position.epoch)))
            stream.batch = round(position.batch * len(stream) / before)
        return stream

    def update(self, drawn: Sequence[np.ndarray], step: int, rate: float, progress: float = 0) -> None:
        """`drawn` is the next `passes` of the stream: those of all processes."""
        group = self._group
        tokens, own = 0, []
        for index, chosen in enumerate(drawn):
            seed = int(np.random.SeedSequence([self._settings.seed, step, index]).generate_state(1)[0])
            swap = seed % 2 if swaps_pairs(self._settings, progress) else None
            tokens += self._layout.target_tokens(chosen, swap)
            if index % group.size == group.rank:
                own.append(_Pass(self._layout.batch(chosen, swap), seed, progress))
        self._a_token.fill_(1 / tokens)
        self.optimiser.set_rate(rate)
        if self._graph:
            self._update_by_graph(self._graph, *own)
        else:
            self._update_eagerly(own)
        self._tokens += tokens
        self._updates += 1

    def take_means(self) -> Means:
        """Since this was last asked."""
        self._group.sum_in_place([self._sums])
        loss, right, norms = self._sums.tolist()
        tokens = self._tokens
        means = Means(tokens, loss / tokens, right / tokens, norms / self._updates / self._group.size)
        self._sums.zero_()
        self._tokens = self._updates = 0
        return means

    def close(self) -> None:
        CPU_NOISE.set(None)  # or the caller's own dropout would go on drawing from the last pass's generator
        self._graph = None
        if self._pool is not None:
            self._pool.shutdown()

    def _update_by_graph(self, graph: UpdateGraph, one: _Pass) -> None:
        assert isinstance(one.batch, Tensor)
        if self._rows is None:
            self._rows = torch.empty_like(one.batch, device=self._sums.device)
        self._rows.copy_(one.batch.pin_memory() if self._rows.is_cuda else one.batch, non_blocking=True)
        one = one._replace(batch=self._rows)
        if graph.is_captured:
            self._seed(one)
            graph.replay()
            if not self._graph_has_step:
                self._step()
            return
        with graph.warming_up():
            self._update_eagerly([one])
        self.optimiser.zero_grad()  # so that the captured pass makes the gradients anew, and doesn't add to them
        self.optimiser.allow_capture(self._graph_has_step)
        try:
            graph.capture(partial(self._to_capture, one))
        except Exception as error:
            if is_out_of_memory(error) and self.parts < len(self._rows):  # the next update tries again
                self.parts *= 2
            else:
                self._graph = None
                self._say("graph", "The update can't be replayed as a CUDA graph", error)
        self.optimiser.allow_capture(False)

    def _to_capture(self, one: _Pass) -> None:
        self._sums[:2] += self._backward(one)
        if self._graph_has_step:
            self._step()

    def _update_eagerly(self, passes: list[_Pass]) -> None:
        while True:
            self.optimiser.zero_grad()
            try:
                tally = self._on_threads(passes) if self._pool else self._in_turn(passes)
                break
            except Exception as error:
                if is_out_of_memory(error) and self.parts < max(batch_size_of(each.batch) for each in passes):
                    self.parts *= 2
                elif self._objective.wrap is compiled and not is_out_of_memory(error):
                    self._objective.wrap = as_it_is
                    self._say("compiler", "The layers can't be compiled", error)
                else:
                    raise
        self._sums[:2] += tally
        self._step()

    def _step(self) -> None:
        self._group.sum_in_place([each.grad for each in self.optimiser.parameters if each.grad is not None])
        self._sums[2:] += self.optimiser.step().nan_to_num(0, 0)  # an update that overflowed in float16 is skipped

    def _in_turn(self, passes: list[_Pass]) -> Tensor:
        """Adds up the gradients of the passes, one after another. Returns the sum of their tallies."""
        tally = torch.zeros_like(self._sums[:2])
        for one in passes:
            self._seed(one)
            tally += self._backward(one)
        return tally

    def _backward(self, one: _Pass) -> Tensor:
        tally = torch.zeros_like(self._sums[:2])
        for loss in self._losses(one):
            loss.objective.backward()
            tally += loss.tally
        return tally

    def _on_threads(self, passes: list[_Pass]) -> Tensor:
        """Like `_in_turn`, with a pass on each thread."""
        assert self._pool is not None
        parameters = self.optimiser.parameters

        def gradients_of(one: _Pass) -> list[tuple[Tensor, Sequence[Tensor]]]:
            self._seed(one)
            return [(loss.tally, torch.autograd.grad(loss.objective, parameters)) for loss in self._losses(one)]

        total = torch.zeros(2)
        # Summed in the passes' order, whichever ends first, so that rounding is the same in every run.
        for tally, gradients in chain.from_iterable(self._pool.map(gradients_of, passes)):
            total += tally
            for parameter, gradient in zip(parameters, gradients, strict=True):
                parameter.grad = gradient if parameter.grad is None else parameter.grad.add_(gradient)
        return total

    def _seed(self, one: _Pass) -> None:
        CPU_NOISE.set(torch.Generator().manual_seed(one.seed))
        if self._group.device.type != "cpu":
            seed_generator(self._group.device, one.seed)

    def _losses(self, one: _Pass) -> Iterator[Loss]:
        """Of each part of a pass, with its objective as a share of the update's."""
        teacher_forcing = teacher_forcing_ratio(self._settings, one.progress)
        shortlister = self._shortlister if is_shortlisted(one.progress) else None
        for part in split_batch(one.batch, self.parts):
            # Autocast's cache would keep 16-bit weights from before a capture, or from within it.
            with torch.autocast(self._group.device.type, self.dtype, self.dtype != torch.float32, not self.packs):
                loss = self._objective(part, teacher_forcing, shortlister)
            yield loss._replace(objective=self.optimiser.scaler.scale(loss.objective * self._a_token))

    def _say(self, kind: str, problem: str, error: Exception) -> None:
        cause = str(error).strip().partition("\n")[0][:200] or type(error).__name__
        self._warn(Warned(kind=kind, message=f"{problem} ({cause}). Training goes on without that, more slowly."))


def _is_card(device: torch.device) -> bool:
    return device.type == "cuda"


def _packs(settings: Settings, model: Seq2Seq, device: torch.device) -> bool:
    """A CPU has no launches to save, and is faster on short rows of like lengths."""
    feeds_guesses = settings.teacher_forcing < 1 or settings.teacher_forcing_end not in (None, 1)
    is_wanted = _is_card(device) if settings.packing == "auto" else settings.packing == "on"
    return is_wanted and isinstance(model, EncoderDecoder) and not feeds_guesses


def _passes_by_setting(settings: Settings, group: ProcessGroup) -> int:
    return group.size * math.ceil(settings.batch_tokens / settings.device_tokens / group.size)


def training_dtype(precision: str, model: Seq2Seq, device: torch.device) -> torch.dtype:
    if device.type == "cpu" and _has_layer(model, nn.LSTM):
        return torch.float32  # under autocast, oneDNN's LSTM fails on most CPUs
    dtype = _fastest_safe(model, device) if precision == "auto" else getattr(torch, precision)
    if dtype == torch.bfloat16 and device.type == "cuda" and _has_layer(model, nn.RNNBase):
        # Autocast runs cuDNN's recurrent layers in float16 anyway. Saying so turns on the loss scaling it needs.
        return torch.float16
    return dtype


def _fastest_safe(model: Seq2Seq, device: torch.device) -> torch.dtype:
    if has_bfloat16(device):
        return torch.bfloat16
    if device.type == "cuda" and model.config.float16_safe:
        return torch.float16
    return torch.float32


def _has_layer(model: nn.Module, kind: type[nn.Module]) -> bool:
    return any(isinstance(module, kind) for module in model.modules())


def borrowed_generators(device: torch.device) -> AbstractContextManager[None]:
    """The generators of the CPU and of `device` are put back when the block ends."""
    return torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type)


def seed_generator(device: torch.device, seed: int) -> None:
    """Only that of the device in use. `torch.manual_seed` would seed every card's."""
    if device.type == "cpu":
        torch.default_generator.manual_seed(seed)
    elif device.type == "mps":
        torch.mps.manual_seed(seed)
    else:
        with torch.cuda.device(device):
            torch.cuda.manual_seed(seed)
