"""Contrastive explanation (Yin and Neubig, 2022): the teacher-forced passes that score a word against its foil."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self, TypeVar

import torch
from torch import Tensor

from engine.inspection.teacher_forcing import PairPass, token_log_probs
from engine.inspection.why.answers import Topic
from engine.models.config import Head
from engine.models.protocol import Model, Seq2Seq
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
    model: Model  # in float32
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
        if word is not None and not (word.step == 1 and 0 <= word.start < word.stop <= len(pair.target)):
            raise InputError(f"The word must be a run of the target's {len(pair.target)} tokens, not {word}.")
        if foil is not None:
            _require_foil(pair, word, foil)
        for head in heads_off:
            pair.model.config.require_head(head)
        topic = Topic(pair.name, pair.source, pair.target, word, foil, heads_off, pair.model.config.decoder_only)
        return cls(topic, pair.model, tokenizer)

    @property
    def network(self) -> Seq2Seq:
        """For the methods that need more than scores."""
        if not isinstance(self.model, Seq2Seq):
            raise ModelError(f"{self.topic.model} is an ensemble, whose members have insides of their own. Choose one.")
        return self.model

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
        return HeadAblation(self.model.config, self.model.device, self.topic.heads_off)

    def features(self, branch: Branch, tap: Tap, copies: int = 1) -> Tensor:
        """The decoder's last states at the picks, [copy, pick, d_model]."""
        network = self.network
        source, target = self._batch(branch, copies)
        features = network.features(source, network.decoder_inputs(target), Chain(tap, self.switch()))
        return features[:, [pick.position for pick in branch.picks]]

    def signed(self, branch: Branch, logits: Tensor) -> Tensor:
        """[..., pick]: each pick's log-probability times its sign, from `logits` [..., pick, vocab]."""
        _, tokens, signs = torch.tensor(branch.picks, device=logits.device).T
        return token_log_probs(logits, tokens) * signs

    def scores(self, branch: Branch, tap: Tap, copies: int = 1) -> Tensor:
        """[copy, pick]. The margin is their sum, over all branches."""
        if isinstance(self.model, Seq2Seq):  # its output layer then runs on the picks alone
            return self.signed(branch, self.model.output(self.features(branch, tap, copies)))
        logits = self.model.forward(*self._batch(branch, copies), Chain(tap, self.switch()))
        return self.signed(branch, logits[:, [pick.position for pick in branch.picks]])

    def copies_for(self, rows: int) -> int:
        """How many copies a pass needs, if its tap makes `rows` variants of a tensor by broadcasting."""
        return 1 if isinstance(self.model, Seq2Seq) and self.model.broadcasts else rows

    def _batch(self, branch: Branch, copies: int) -> tuple[Tensor, Tensor]:
        source, target = ([ids] * copies for ids in (self.topic.source.ids, branch.target))
        return torch.tensor(source, device=self.model.device), torch.tensor(target, device=self.model.device)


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
    """Reports progress after each layer, forwards and backwards, so that a long pass gives way to typing."""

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
