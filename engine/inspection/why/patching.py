"""Activation patching (Vig et al., 2020): one place gets the activations that it has under another source."""

import operator
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import partial

import torch
from torch import Tensor

from engine.inspection.activations import Tapped
from engine.inspection.why.ablation import heads_by_layer
from engine.inspection.why.answers import By, Cell, Patching
from engine.inspection.why.question import Branch, ProgressHook, Question, margin
from engine.models.config import Head, Kind
from engine.models.protocol import State
from engine.models.tap import Chain, Site, Tap
from engine.search.decoder import search
from engine.search.inputs import Input
from engine.search.options import SearchOptions
from engine.search.results import Hypothesis
from engine.system.errors import InputError, SettingError
from engine.system.progress import Progress, quietly
from engine.text.tokens import Tokens

LayerSite = tuple[Site, int]  # with its layer


def site_of(cell: Cell) -> LayerSite:
    return Site(cell.kind, "heads" if cell.by == "head" else "residual"), cell.layer


class ActivationCache(Tap):
    """Keeps the heads' outputs and the residuals of the other source's pass, in the order that they came."""

    def __init__(self) -> None:
        self.visits: dict[LayerSite, list[Tensor]] = defaultdict(list)

    def wants(self, site: Site, layer: int) -> bool:
        return site.part in ("heads", "residual")

    def __call__(self, site: Site, layer: int, x: Tensor) -> Tensor:
        self.visits[site, layer].append(x)
        return x


class Patch(Tap):
    """Gives each copy of a pass the cache's values at its own cells. It serves one pass, or one search."""

    def __init__(
        self, cache: ActivationCache, cells_by_copy: Sequence[Collection[Cell]], counterparts: Sequence[int]
    ) -> None:
        self._cache = cache
        self._copies = len(cells_by_copy)
        self._counterparts = list(counterparts)
        self._cells: dict[LayerSite, list[tuple[int, int]]] = defaultdict(list)
        self._visits: dict[LayerSite, int] = defaultdict(int)
        self.step: int | None = None  # in a search, the target position that all of a step's tokens stand at
        for copy, cells in enumerate(cells_by_copy):
            for cell in cells:
                self._cells[site_of(cell)].append((copy, cell.number))

    def wants(self, site: Site, layer: int) -> bool:
        return (site, layer) in self._cells

    def __call__(self, site: Site, layer: int, x: Tensor) -> Tensor:
        place = site, layer
        given = self._cache.visits[place][self._visits[place]]
        self._visits[place] += 1
        is_patched = self._mask(place, x)
        if site.kind == "encoder":
            given = given[..., self._counterparts, :]
            is_patched = is_patched & (x.new_tensor(self._counterparts) >= 0).unsqueeze(1)
        return torch.where(is_patched, given, x)

    def _mask(self, place: LayerSite, x: Tensor) -> Tensor:
        """[copy, head, 1, 1] for heads, and [copy, token, 1] for a residual."""
        site, _ = place
        is_step = self.step is not None and site == Site("decoder", "residual")
        mask = torch.zeros(self._copies, x.shape[1], dtype=torch.bool)
        for copy, number in self._cells[place]:
            if is_step:
                mask[copy] |= number == self.step
            else:
                mask[copy, number : number + 1] = True  # a shorter branch may lack the token
        return mask.to(x.device).view(*mask.shape, *[1] * (x.dim() - 2))


def counterparts(source: Tokens, other: Tokens) -> list[int]:
    """For each token of `source`, its position in `other`, or -1. Parts that differ are paired from their ends."""
    blocks = SequenceMatcher(None, source.ids, other.ids, autojunk=False).get_opcodes()
    matched = sum(end - start for change, start, end, *_ in blocks if change == "equal")
    # Place by place, unless one change has lengthened what another has shortened, and shifted the tokens between.
    if len(source) == len(other) and sum(map(operator.eq, source.ids, other.ids)) >= matched:
        return list(range(len(source)))
    found = [-1] * len(source)
    for _, start, end, other_start, other_end in blocks:
        count = min(end - start, other_end - other_start)
        found[end - count : end] = range(other_end - count, other_end)
    return found


@torch.inference_mode()
def patch_each(question: Question, other: Tokens, by: By = "head", progress: Progress = quietly) -> Patching:
    """Every cell of the grid, one at a time."""
    if by not in ("head", "token"):
        raise SettingError(f"Patching is by head or by token, not by {by!r}.")
    patcher = Patcher(question, other)
    layers = patcher.cells_by_layer(by)
    total = sum(map(len, layers))
    own = margin(question)
    changes: dict[Cell, float] = {}
    for batch in (batch for cells in layers for batch in question.batches(cells)):
        hook = ProgressHook(partial(progress, "Patching each place", len(changes), total))
        changes.update(zip(batch, (patcher.margins([[cell] for cell in batch], hook) - own).tolist(), strict=True))
    return Patching(question.topic, other, by, own, patcher.other_margin, changes)


@torch.inference_mode()
def patch_spans(
    question: Question, other: Tokens, spans: Mapping[Kind, Sequence[range]], progress: Progress = quietly
) -> Patching:
    """Each layer's tokens, a span at a time. A cell has its span's number, and a span with no token has no cell."""
    patcher = Patcher(question, other)
    layers = [cells[0] for cells in patcher.cells_by_layer("token")]
    own = margin(question)
    changes: dict[Cell, float] = {}
    for done, layer in enumerate(layers):
        hook = ProgressHook(partial(progress, "Patching each place", done, len(layers)))
        numbered = [(number, span) for number, span in enumerate(spans[layer.kind]) if span]
        for batch in question.batches(numbered):
            margins = patcher.margins([[layer._replace(number=token) for token in span] for _, span in batch], hook)
            cells = (layer._replace(number=number) for number, _ in batch)
            changes.update(zip(cells, (margins - own).tolist(), strict=True))
    return Patching(question.topic, other, "token", own, patcher.other_margin, changes)


def under(question: Question, other: Tokens) -> Question:
    """The same question, while the model reads `other`."""
    if other.ids == question.topic.source.ids:
        raise InputError("The model reads both sources alike, so there is nothing to patch. Change a word.")
    if not all(question.network.config.fits(len(other), len(branch.target)) for branch in question.branches):
        raise InputError(f"The second source is too long for {question.topic.model} to write these words after it.")
    return replace(question, topic=replace(question.topic, source=other))


class Patcher:
    """One pass under the `other` source, whose values any number of patched passes then take."""

    def __init__(self, question: Question, other: Tokens) -> None:
        self._question = question
        self._counterparts = counterparts(question.topic.source, other)
        self.caches: list[tuple[Branch, ActivationCache]] = [
            (branch, ActivationCache()) for branch in question.branches
        ]
        theirs = under(question, other)
        self.other_margin = sum(theirs.scores(branch, cache).sum().item() for branch, cache in self.caches)

    def cells_by_layer(self, by: By) -> list[list[Cell]]:
        if by == "head":
            return [[Cell(by, *head) for head in heads] for heads in heads_by_layer(self._question)]
        numbers = {
            "encoder": [number for number, theirs in enumerate(self._counterparts) if theirs >= 0],
            "decoder": list(range(self._question.topic.positions.stop)),
        }
        places = ((site.kind, layer) for site, layer in self.caches[0][1].visits if site.part == "residual")
        return [[Cell(by, kind, layer, number) for number in numbers[kind]] for kind, layer in places]

    def margins(self, cells_by_copy: Sequence[Collection[Cell]], tap: Tap) -> Tensor:
        """[copy]: the margin with each copy's cells patched at once."""
        question = self._question
        copies = question.copies_for(len(cells_by_copy))
        scores = [
            question.scores(branch, Chain(Patch(cache, cells_by_copy, self._counterparts), tap), copies)
            for branch, cache in self.caches
        ]
        return torch.cat(scores, 1).sum(1)


@torch.inference_mode()
def search_patched(
    question: Question, other: Tokens, cells: Collection[Cell], options: SearchOptions, progress: Progress = quietly
) -> Hypothesis:
    """The best translation that keeps the target up to the question's word, as the grid does."""
    topic = question.topic
    cache = ActivationCache()
    under(question, other).features(question.branches[0], cache)
    _require_cells(question, cache, cells)
    kept = topic.target.ids[: topic.positions.start]
    sentence = Input(topic.source.ids, kept or question.tokenizer.frame.forced_opening)
    on_step = partial(progress, "Translating with the patch", 0, 0)
    return search(_Patched(question, other, cells), [sentence], options, on_step=on_step)[0].hypotheses[0]


@dataclass
class _BothStates:
    theirs: State
    ours: State
    patch: Patch
    steps: int = 0

    def select(self, beams: Tensor, sentences: Tensor | None = None) -> None:
        self.theirs.select(beams, sentences)
        self.ours.select(beams, sentences)


class _Patched(Tapped):
    """A model for one sentence. The other source's decoder is fed the same tokens, so that it can give its values."""

    def __init__(self, question: Question, other: Tokens, cells: Collection[Cell]) -> None:
        self._question = question
        super().__init__(question.network, Chain())
        self._other = torch.tensor([other.ids], device=question.network.device)
        self._cells = cells
        self._counterparts = counterparts(question.topic.source, other)

    def start(self, source: Tensor, beams: int, steps: int, off: Iterable[Head] = ()) -> _BothStates:
        """The heads that are off are the question's."""
        cache, patch, switch = self._taps()
        theirs = self._network.start_tapped(self._other, beams, steps, Chain(cache, switch))
        return _BothStates(theirs, self._network.start_tapped(source, beams, steps, Chain(patch, switch)), patch)

    def step(self, tokens: Tensor, state: _BothStates) -> Tensor:
        state.patch.step = state.steps
        state.steps += 1
        self._network.advance(tokens, state.theirs)
        return self._network.step(tokens, state.ours)

    def forward(self, source: Tensor, target: Tensor, tap: Tap | None = None) -> Tensor:
        cache, patch, switch = self._taps()
        self._network.forward(self._other, target, Chain(cache, switch))
        return self._network.forward(source, target, Chain(patch, switch, tap or Chain()))

    def _taps(self) -> tuple[ActivationCache, Patch, Tap]:
        cache = ActivationCache()
        return cache, Patch(cache, [self._cells], self._counterparts), self._question.switch()


def _require_cells(question: Question, cache: ActivationCache, cells: Iterable[Cell]) -> None:
    """`cache` has seen a whole pass."""
    topic = question.topic
    for cell in cells:
        visits = cache.visits.get(site_of(cell))
        tokens = topic.source if cell.kind == "encoder" else topic.target
        if not visits or not 0 <= cell.number < (visits[0].shape[1] if cell.by == "head" else len(tokens)):
            raise SettingError(f"{topic.model} has no {cell} to patch.")
