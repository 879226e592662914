"""Input attribution: gradient saliency, integrated gradients (Sundararajan et al., 2017) and occlusion.

ALTI+ has a file of its own.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from engine.inspection.teacher_forcing import Recorder
from engine.inspection.why.alti import alti
from engine.inspection.why.answers import METHODS, MOST_STEPS, Attribution, Method, is_complete
from engine.inspection.why.question import Branch, ProgressHook, Question
from engine.models.tap import Chain, Site, Tap
from engine.models.weights import mean_embedding
from engine.system.errors import SettingError
from engine.system.progress import OnStep, Progress, quietly

# A backward pass covers all of its branch's target. So early rows get a shorter branch, for one more forward pass.
_ROWS_A_BRANCH = 10
_STEPS_A_STRETCH = 8
_INTEGRATING = "Integrating gradients"


def attribute(
    question: Question, method: Method, steps: int | None = None, progress: Progress = quietly
) -> Attribution:
    """`steps` are those of integrated gradients, which otherwise take as many as they need."""
    if method not in METHODS:
        raise SettingError(f"There is no method {method!r}. There are: {', '.join(METHODS)}.")
    if steps is not None and not 1 <= steps <= MOST_STEPS:
        raise SettingError(f"The steps must be from 1 to {MOST_STEPS:,}, not {steps:,}.")
    topic = question.topic
    sources = len(topic.source)
    if method != "integrated":
        measure = {"gradient": gradient_norms, "occlusion": occlusion, "alti": alti}[method]
        values = measure(question, progress).cpu().numpy()
        return Attribution(topic, method, values[:, :sources], values[:, sources:])
    shares, changes, steps = integrated_gradients(question, steps, progress)
    values, change = shares.cpu().numpy(), changes.cpu().numpy()
    return Attribution(topic, method, values[:, :sources], values[:, sources:], change, values.sum(1) - change, steps)


class Embeddings(Tap):
    """Passes the embeddings [copy, token, d_model] of the source, and then of the earlier target, through `change`.

    `change` also gets their columns, which count the source's tokens and then the target's.
    The start token, and the pieces of the word itself, stay as they are.
    """

    def __init__(self, question: Question, change: Callable[[Tensor, slice], Tensor]) -> None:
        topic = question.topic
        self._sources = len(topic.source)
        self._earlier = len(topic.target) if topic.word is None else topic.word.start
        self._change = change

    def wants(self, site: Site, layer: int) -> bool:
        return site.part == "embedding"

    def __call__(self, site: Site, layer: int, x: Tensor) -> Tensor:
        if site.kind == "encoder":
            return self._change(x, slice(0, self._sources))
        count = min(self._earlier, x.shape[1] - 1)
        start, earlier, own = x.split([1, count, x.shape[1] - 1 - count], 1)
        changed = self._change(earlier, slice(self._sources, self._sources + count))
        return torch.cat([start, changed, own], 1)


def columns_of(question: Question) -> int:
    return len(question.topic.source) + len(question.topic.target)


def row_count(question: Question) -> int:
    """One for a word, or else one for each target token."""
    return len(question.topic.target) if question.topic.word is None else 1


def by_row(question: Question, scores: Tensor) -> Tensor:
    """`scores` [copy, pick] as [copy, row]."""
    return scores if question.topic.word is None else scores.sum(1, keepdim=True)


class Baselines(NamedTuple):
    """What stands for no token on each side, [d_model]: the unknown token's embedding, or else the mean of all.

    Zeros won't do. T5 norms an embedding before it reads it, so the whole change would lie in a path's first instant.
    """

    source: Tensor
    target: Tensor


@torch.no_grad()
def baselines_of(question: Question) -> Baselines:
    network = question.network
    unknown_ids = question.tokenizer.source.unknown_id, question.tokenizer.target.unknown_id
    if min(unknown_ids) < 0:  # a vocabulary of bytes, which both sides share
        mean = mean_embedding(network.embedding)
        return Baselines(mean, mean)
    source, inputs = (torch.tensor([[i, i]], device=network.device) for i in unknown_ids)
    sites = Site("encoder", "embedding"), Site("decoder", "embedding")
    recorder = Recorder(sites)
    network.features(source, inputs, recorder)
    return Baselines(*(recorder.recorded(site)[0][0, 1] for site in sites))


def blended(question: Question, baselines: Baselines, factors: Tensor) -> Embeddings:
    """Each embedding goes from blank to itself as its factor [copy, column] goes from 0 to 1."""

    def blend(x: Tensor, columns: slice) -> Tensor:
        return (baselines.target if columns.start else baselines.source).lerp(x, factors[:, columns, None])

    return Embeddings(question, blend)


def gradient_norms(question: Question, progress: Progress) -> Tensor:
    """Gradient saliency (Simonyan et al., 2014). [row, column]: the length of the gradient by each embedding."""
    network = question.network
    with _differentiating(network.device):
        nudges = torch.zeros(1, columns_of(question), network.config.d_model, device=network.device, requires_grad=True)
        tap = Embeddings(question, lambda x, columns: x + nudges[:, columns])
        norms = nudges.new_zeros(row_count(question), columns_of(question))
        of_word = torch.zeros_like(nudges)
        for row, gradient in _gradients(question, tap, nudges, partial(progress, "Taking gradients", 0, 0)):
            if question.topic.word is not None:  # a foil's branch adds to the word's, before the length is taken
                gradient = of_word.add_(gradient)
            norms[row] = gradient[0].norm(dim=1)
    return norms


class _Stretch(NamedTuple):
    """Of the path from the baseline, at 0, to the input, at 1."""

    start: float
    end: float
    shares: Tensor  # [row, column]
    change: Tensor  # [row], which the shares should add up to

    @property
    def error(self) -> Tensor:
        return self.shares.sum(1) - self.change


def integrated_gradients(question: Question, steps: int | None, progress: Progress) -> tuple[Tensor, Tensor, int]:
    """Integrated gradients (Sundararajan et al., 2017): shares [row, column], their right sums [row], and the steps.

    With no number of `steps` the quadrature is adaptive. Two forward passes tell what a stretch of the path should
    add up to, so the stretch that misses most is halved, until the whole is complete within `TOLERANCE`.
    """
    with _differentiating(question.network.device):
        path = partial(_on_the_path, question, baselines_of(question))
    if steps is not None:
        whole = _integrate(question, path, 0, 1, steps, lambda done: progress(_INTEGRATING, done, steps))
        return whole.shares, whole.change, steps
    report = partial(progress, _INTEGRATING, 0, 0)
    stretches: list[_Stretch] = []
    edges = [0, 0.25, 0.5, 0.75, 1]
    while True:
        stretches += [
            _integrate(question, path, *ends, _STEPS_A_STRETCH, lambda _: report()) for ends in pairwise(edges)
        ]
        shares, change = (torch.stack(parts).sum(0) for parts in zip(*(each[2:] for each in stretches), strict=True))
        worst = max(stretches, key=lambda each: each.error.abs().sum().item())
        # The worst stretch counts alone too, since errors that cancel out would pass for convergence.
        error = max((shares.sum(1) - change).abs().sum().item(), worst.error.abs().sum().item())
        taken = len(stretches) * _STEPS_A_STRETCH
        if is_complete(error, change.abs().sum().item()) or taken >= MOST_STEPS:
            return shares, change, taken
        stretches = [each for each in stretches if each is not worst]
        edges = [worst.start, (worst.start + worst.end) / 2, worst.end]


def _integrate(
    question: Question,
    path: Callable[[Tensor], Tap],
    start: float,
    end: float,
    steps: int,
    report: Callable[[int], None],
) -> _Stretch:
    """By Gauss and Legendre's rule. The gradient by an embedding's factor already holds the way that it goes."""
    device = question.network.device
    nodes, weights = np.polynomial.legendre.leggauss(steps)
    with _differentiating(device):
        alphas = torch.tensor(start + (end - start) * (nodes + 1) / 2, dtype=torch.float32, device=device)
        widths = torch.tensor((end - start) * weights / 2, dtype=torch.float32, device=device)
        shares = torch.zeros(row_count(question), columns_of(question), device=device)
        for batch in question.batches(range(steps)):
            factors = alphas[list(batch), None].repeat(1, columns_of(question)).requires_grad_()  # [step, column]
            for row, gradient in _gradients(question, path(factors), factors, partial(report, batch[0])):
                shares[row] += widths[list(batch)] @ gradient
    with torch.inference_mode():
        ends = path(torch.tensor([[end], [start]], dtype=torch.float32, device=device))
        last, first = torch.stack([by_row(question, question.scores(each, ends, 2)) for each in question.branches]).sum(
            0
        )
    return _Stretch(start, end, shares, last - first)


def _on_the_path(question: Question, baselines: Baselines, factors: Tensor) -> Tap:
    """A prompt, language tags and the end token stay whole, so that the model is translating all along the path."""
    topic = question.topic
    is_frame = [span is None for span in (*topic.source.spans, *topic.target.spans)]
    return blended(question, baselines, factors.masked_fill(factors.new_tensor(is_frame).bool(), 1))


def _gradients(question: Question, tap: Tap, leaf: Tensor, report: OnStep) -> Iterator[tuple[int, Tensor]]:
    """Each row, with its gradient by `leaf` [copy, ...], which `tap` brings in. A word's comes once for each branch."""
    for branch in _branches(question):
        features = question.features(branch, Chain(tap, ProgressHook(report)), len(leaf))  # [copy, pick, d_model]
        # A pick depends on its own features alone, so the output layer is differentiated once for all.
        (slopes,) = torch.autograd.grad(question.signed(branch, question.network.output(features)).sum(), features)
        if question.topic.word is not None:
            yield 0, torch.autograd.grad(features, leaf, slopes, retain_graph=True)[0]
        else:
            for place, pick in enumerate(branch.picks):
                yield (
                    pick.position,
                    torch.autograd.grad(features[:, place], leaf, slopes[:, place], retain_graph=True)[0],
                )
        del features  # with its graph, before the next is built


def _branches(question: Question) -> Iterator[Branch]:
    if question.topic.word is not None:
        yield from question.branches
        return
    ((target, picks),) = question.branches
    for end in range(len(target), 0, -_ROWS_A_BRANCH)[::-1]:
        yield Branch(target[:end], picks[max(0, end - _ROWS_A_BRANCH) : end])


@contextmanager
def _differentiating(device: torch.device) -> Iterator[None]:
    """Whatever the caller's mode. Backward passes stay on this thread, where their progress is reported."""
    # cuDNN's recurrent layers have gradients only while they train.
    plain_cells = torch.backends.cudnn.flags(enabled=False) if device.type == "cuda" else nullcontext()
    with torch.inference_mode(False), torch.autograd.set_multithreading_enabled(False), plain_cells:
        yield


@torch.inference_mode()
def occlusion(question: Question, progress: Progress) -> Tensor:
    """Occlusion (Zeiler and Fergus, 2014). [row, column]: how far the row's score falls while that token is blank."""
    topic = question.topic
    device = question.network.device
    columns = columns_of(question)
    earlier = len(topic.target) - 1 if topic.word is None else topic.word.start
    tried = len(topic.source) + earlier
    baselines = baselines_of(question)
    all_but_one = 1 - torch.eye(columns, device=device)
    falls = torch.zeros(columns, row_count(question), device=device)
    for number, branch in enumerate(question.branches):
        whole = by_row(question, question.scores(branch, Chain()))
        for batch in question.batches(range(tried)):
            report = partial(progress, "Blanking each token", number * tried + batch[0], len(question.branches) * tried)
            tap = Chain(blended(question, baselines, all_but_one[list(batch)]), ProgressHook(report))
            falls[list(batch)] += whole - by_row(question, question.scores(branch, tap, len(batch)))
    if topic.word is None:  # a token can't bear on itself or on earlier ones: anything there is rounding
        falls[len(topic.source) :].triu_(1)
    return falls.T
