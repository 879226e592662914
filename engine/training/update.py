"""One update: gradient accumulation over several passes, in mixed precision, then the optimiser."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from engine.models.layers import CPU_NOISE
from engine.models.protocol import Seq2Seq
from engine.runs.settings import Settings
from engine.system.errors import is_out_of_memory
from engine.system.hardware import has_bfloat16
from engine.system.threads import start_thread_pool
from engine.training.dataset import Pairs
from engine.training.distributed import ProcessGroup
from engine.training.loss import Objective
from engine.training.optimiser import Optimiser
from engine.training.professor_forcing import ProfessorForcing
from engine.training.shortlist import Shortlister

Losses = Callable[[int], Iterator[Tensor]]  # from a pass's index to the loss of each of its parts


class Updater:
    def __init__(self, model: Seq2Seq, pairs: Pairs, settings: Settings, group: ProcessGroup) -> None:
        self._pairs = pairs
        self._seed = settings.seed
        self._group = group
        self.dtype = training_dtype(settings.precision, model, group.device)
        self.professor = _new_professor(model, settings) if settings.professor_forcing else None
        self.optimiser = Optimiser(model, settings, self.dtype == torch.float16, self.professor)
        self._objective: nn.Module = Objective(model, settings.label_smoothing, self.professor)
        if group.size > 1:
            self._objective = DistributedDataParallel(self._objective)
        self._shortlister = None
        if settings.shortlist:
            self._shortlister = Shortlister(pairs.target_counts(model.output.out_features), settings.shortlist)
        passes_each = math.ceil(settings.batch_tokens / settings.device_tokens / group.size)
        self.passes = group.size * passes_each
        self.tokens_a_pass = math.ceil(settings.batch_tokens / self.passes)
        self.parts = 1  # how many each pass is cut into, after running out of memory
        # On a CPU, passes run side by side, in as many lanes as share out both the passes and the threads evenly.
        lanes = math.gcd(self.passes, torch.get_num_threads())
        self._lanes = start_thread_pool(lanes) if lanes > 1 and group.size == 1 and group.device.type == "cpu" else None

    def update(
        self, batches: list[np.ndarray], step: int, rate: float, teacher_forcing: float, shortlisted: bool = True
    ) -> tuple[Tensor, int]:
        """Returns this process's summed loss, still on the device, and the whole group's target tokens."""
        tokens = sum(int(self._pairs.lengths[rows, 1].sum()) for rows in batches)
        losses = partial(self._losses, batches, step, teacher_forcing, self._shortlister if shortlisted else None)
        add_gradients = self._side_by_side if self._lanes else self._in_turn
        while True:
            self.optimiser.zero_grad()
            try:
                loss = add_gradients(losses, len(batches), tokens)
                break
            except (RuntimeError, MemoryError) as error:
                # A group can't retry: the others are already waiting for these gradients.
                if not is_out_of_memory(error) or self._group.size > 1 or self.parts >= max(map(len, batches)):
                    raise
                self.parts *= 2
        self.optimiser.step(rate)
        return loss, tokens

    def _losses(
        self, batches: list[np.ndarray], step: int, teacher_forcing: float, shortlister: Shortlister | None, index: int
    ) -> Iterator[Tensor]:
        """The loss of each part of pass `index`."""
        device = self._group.device
        # Seeded by its place in the run, so a pass is the same after a resume and on any group.
        seed = int(np.random.SeedSequence([self._seed, step, index]).generate_state(1)[0])
        CPU_NOISE.set(torch.Generator().manual_seed(seed))
        if device.type != "cpu":
            seed_generator(device, seed)
        for rows in filter(len, np.array_split(batches[index], self.parts)):
            with torch.autocast(device.type, self.dtype, enabled=self.dtype != torch.float32):
                loss = self._objective(*self._pairs.tensors(rows), teacher_forcing, shortlister)
            yield loss

    def _in_turn(self, losses: Losses, passes: int, tokens: int) -> Tensor:
        """Adds up the gradients of this process's passes, one after another. Returns their summed loss."""
        group = self._group
        objective = self._objective
        total = torch.zeros((), device=group.device)
        for index in range(group.rank, passes, group.size):
            waits = index + group.size < passes  # the group exchanges gradients after its last pass only
            with objective.no_sync() if waits and isinstance(objective, DistributedDataParallel) else nullcontext():
                for loss in losses(index):
                    # The group averages its gradients, and multiplying by its size makes that a sum.
                    self.optimiser.scaler.scale(loss * (group.size / tokens)).backward()
                    total += loss.detach()
        return total

    def _side_by_side(self, losses: Losses, passes: int, tokens: int) -> Tensor:
        """The same, with a pass in each lane."""
        assert self._lanes is not None
        parameters = list(self._objective.parameters())
        one_pass = partial(self._gradients, parameters, losses, tokens)
        total = torch.zeros(())
        # Summed in the passes' order, whichever ends first, so that rounding is the same in every run.
        for loss, gradients in chain.from_iterable(self._lanes.map(one_pass, range(passes))):
            total += loss
            for parameter, gradient in zip(parameters, gradients, strict=True):
                parameter.grad = gradient if parameter.grad is None else parameter.grad.add_(gradient)
        return total

    def _gradients(
        self, parameters: list[nn.Parameter], losses: Losses, tokens: int, index: int
    ) -> list[tuple[Tensor, Sequence[Tensor]]]:
        """The loss and the gradients of each part of pass `index`. `backward` would add them up in any order."""
        scale = self.optimiser.scaler.scale
        return [(loss.detach(), torch.autograd.grad(scale(loss / tokens), parameters)) for loss in losses(index)]

    def close(self) -> None:
        CPU_NOISE.set(None)  # or the caller's own dropout would go on drawing from the last pass's generator
        if self._lanes is not None:
            self._lanes.shutdown()


def _new_professor(model: Seq2Seq, settings: Settings) -> ProfessorForcing:
    seed_generator(torch.device("cpu"), settings.seed)
    return ProfessorForcing(model.output.in_features, settings.professor_forcing).to(model.device)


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
