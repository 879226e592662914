"""A topic put to a model: the passes that score the word and its foil."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self, TypeVar

import torch
from torch import Tensor

from engine.inspection.teacher_forcing import PairPass
from engine.inspection.why.answers import Topic
from engine.models.config import Head
from engine.models.protocol import Seq2Seq
from engine.models.tap import Chain, HeadAblation, Site, Tap
from engine.system.errors import InputError, ModelError
from engine.system.progress import OnStep
from engine.text.tokens import Tokens
from engine.tokenizers.base import Tokenizer

Item = TypeVar("Item")
_TOKENS_AT_ONCE = 512


class Pick(NamedTuple):
    """One log-probability that counts."""

    position: int
    token: int
    sign: int  # -1 for a foil's


class Branch(NamedTuple):
    """One teacher-forced pass. It ends with its last pick, since nothing later bears on that."""

    target: tuple[int, ...]
    picks: tuple[Pick, ...]


@dataclass(frozen=True, eq=False)
class Question:
    """Its margin is log P of the word's pieces, less that of the foil's, both after the words before."""

    topic: Topic
    network: Seq2Seq  # in float32
    tokenizer: Tokenizer

    @classmethod
    def of(
        cls,
        pair: PairPass,
        tokenizer: Tokenizer,
        word: range | None = None,
        foil: Tokens | None = None,
        heads_off: frozenset[Head] = frozenset(),
    ) -> Self:
        """`word` is a run of the target's positions. With none, the question is about the whole target."""
        if not isinstance(pair.model, Seq2Seq):
            raise ModelError(f"{pair.name} is an ensemble, whose members have insides of their own. Choose one.")
        if word is not None and not (word.step == 1 and 0 <= word.start < word.stop <= len(pair.target)):
            raise InputError(f"The word must be a run of the target's {len(pair.target)} tokens, not {word}.")
        if foil is not None:
            _require_foil(pair, word, foil)
        for head in heads_off:
            pair.model.config.require_head(head)
        return cls(Topic(pair.name, pair.source, pair.target, word, foil, heads_off), pair.model, tokenizer)

    @cached_property
    def branches(self) -> tuple[Branch, ...]:
        """The passes that are needed: one, unless the word and the foil both go on after they part."""
        topic = self.topic
        start = topic.positions.start
        own = _branch(topic.target.ids[: topic.positions.stop], start, 1)
        if topic.foil is None:
            return (own,)
        foil = _branch(topic.target.ids[:start] + topic.foil.ids, start, -1)
        shorter, longer = sorted((own.target, foil.target), key=len)
        if shorter[:-1] == longer[: len(shorter) - 1]:
            return (Branch(longer, own.picks + foil.picks),)
        return own, foil

    @property
    def copies_at_once(self) -> int:
        return max(1, _TOKENS_AT_ONCE // (len(self.topic.source) + self.topic.positions.stop))

    def batches(self, items: Sequence[Item]) -> Iterator[Sequence[Item]]:
        """`items` in batches of even size, where each item is to have a copy of the pass."""
        count = -(-len(items) // self.copies_at_once)
        return (items[len(items) * i // count : len(items) * (i + 1) // count] for i in range(count))

    def switch(self) -> HeadAblation:
        return HeadAblation(self.network.config, self.network.device, self.topic.heads_off)

    def features(self, branch: Branch, tap: Tap, copies: int = 1) -> Tensor:
        """The decoder's last states at the picks, [copy, pick, d_model]."""
        network = self.network
        source = torch.tensor([self.topic.source.ids] * copies, device=network.device)
        target = torch.tensor([branch.target] * copies, device=network.device)
        features = network.features(source, network.decoder_inputs(target), Chain(tap, self.switch()))
        return features[:, [pick.position for pick in branch.picks]]

    def signed(self, branch: Branch, features: Tensor) -> Tensor:
        """[..., pick]: each pick's log-probability times its sign, from `features` [..., pick, d_model]."""
        _, tokens, signs = zip(*branch.picks, strict=True)
        log_probs = self.network.output(features).log_softmax(-1)[..., range(len(tokens)), tokens]
        return log_probs * log_probs.new_tensor(signs)

    def scores(self, branch: Branch, tap: Tap, copies: int = 1) -> Tensor:
        """[copy, pick]. The margin is their sum, over all branches."""
        return self.signed(branch, self.features(branch, tap, copies))

    def copies_for(self, rows: int) -> int:
        """How many copies a pass needs, if its tap makes `rows` variants of a tensor by broadcasting."""
        return 1 if self.network.broadcasts else rows


@torch.inference_mode()
def log_probs(question: Question) -> tuple[float, float]:
    """Of the word, and of the foil (0 if there is none)."""
    totals = {1: 0.0, -1: 0.0}
    for branch in question.branches:
        for pick, score in zip(branch.picks, question.scores(branch, Chain())[0].tolist(), strict=True):
            totals[pick.sign] += pick.sign * score
    return totals[1], totals[-1]


def margin(question: Question) -> float:
    word, foil = log_probs(question)
    return word - foil


class ProgressHook(Tap):
    """Beats after each layer, forwards and backwards, so that a long pass can be cancelled and gives way to typing."""

    def __init__(self, report: OnStep) -> None:
        self._report = report

    def wants(self, site: Site, layer: int) -> bool:
        return site.part == "residual"

    def __call__(self, site: Site, layer: int, x: Tensor) -> Tensor:
        self._report()
        if x.requires_grad:
            x.register_hook(self._report_backwards)
        return x

    def _report_backwards(self, gradient: Tensor) -> None:
        self._report()


def _branch(target: tuple[int, ...], start: int, sign: int) -> Branch:
    return Branch(target, tuple(Pick(position, target[position], sign) for position in range(start, len(target))))


def _require_foil(pair: PairPass, word: range | None, foil: Tokens) -> None:
    if word is None:
        raise InputError("A rival needs a word of the translation to stand against.")
    if not foil.ids:
        raise InputError(f"{pair.name} has no pieces for the rival “{foil.text}”.")
    if foil.ids == pair.target.ids[word.start : word.stop]:
        raise InputError(f"{pair.name} spells the rival “{foil.text}” just as it spells the word. Give another.")
    limit = pair.model.config.longest_target(len(pair.source))
    if word.start + len(foil) > limit:
        raise InputError(f"The rival is too long: {pair.name} writes at most {limit:,} tokens here.")
