"""Finding what the memory did to each word's probability, and which entries voted."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch

from engine.memory.entry import Entry
from engine.models.head_switch import HeadSwitch
from engine.search.options import SearchOptions
from engine.system.progress import OnStep
from engine.text.spans import Span
from engine.text.tokens import Tokens, Word, words_of
from engine.translation.knn.votes import Sway, Vote
from engine.translation.knn.voting import mix
from engine.translation.knn_mt import Learner, Lesson, tokens_of

_LEAST_GAIN = 0.05  # in probability; or
_LEAST_FACTOR = 2.0  # times as likely
_LEAST_WEIGHT = 0.05  # of an entry's votes, beside the strongest entry's


class _Ballot(NamedTuple):
    """One stored token."""

    entry: Entry
    span: Span


@torch.inference_mode()
def sways(
    learner: Learner,
    lesson: Lesson,
    source: Tokens,
    target: Tokens,
    options: SearchOptions,
    on_step: OnStep,
) -> list[Sway]:
    """The words of `target` that the lesson made clearly likelier. The pass is the search's own, on the tuned model."""
    model = learner.taught({source.ids: lesson}, on_step)
    ids = torch.tensor([target.ids], device=model.device)
    tap = HeadSwitch(model.config, model.device, options.heads_off) if options.heads_off else None
    (log_probs,), (votes,) = model.polled(torch.tensor([source.ids], device=model.device), ids, tap)
    alone = log_probs.gather(1, ids.T).squeeze(1).tolist()
    favourites = log_probs.argmax(1).tolist()
    mix(log_probs, votes)
    helped = log_probs.gather(1, ids.T).squeeze(1).tolist()
    weights = (votes.weights * (votes.tokens == ids.T)).tolist()  # [target token, voter]
    ballots = list(_ballots(learner, lesson, on_step))

    found = []
    for word in words_of(target):
        with_memory, without_memory = (math.exp(sum(each[i] for i in word.tokens)) for each in (helped, alone))
        if with_memory > min(without_memory + _LEAST_GAIN, without_memory * _LEAST_FACTOR):
            most = max(word.tokens, key=lambda i: helped[i] - alone[i])
            cast = zip(votes.rows[most].tolist(), weights[most], strict=True)
            counted = _counted([(ballots[row], weight) for row, weight in cast if weight > 0])
            favourite = favourites[most]
            instead = "" if favourite == target.ids[most] else _spelled(lesson, favourite)
            found.append(Sway(word.span, with_memory, without_memory, instead, counted))
    return found


def _ballots(learner: Learner, lesson: Lesson, on_step: OnStep) -> Iterator[_Ballot]:
    """In the order of the voters' rows."""
    stored = learner.stored([teacher.example for teacher in lesson.teachers], lesson.direction, on_step)
    for teacher in lesson.teachers:
        words = words_of(tokens_of(teacher.entry, lesson.direction)[1])
        for position in stored[teacher.example].positions.tolist():
            yield _Ballot(teacher.entry, _span_at(position, words))


def _span_at(position: int, words: Sequence[Word]) -> Span:
    """The span of the word that holds this token. Empty for the end token."""
    return next((word.span for word in words if position in word.tokens), (0, 0))


def _counted(cast: list[tuple[_Ballot, float]]) -> tuple[Vote, ...]:
    totals: defaultdict[_Ballot, float] = defaultdict(float)
    for ballot, weight in cast:
        totals[ballot] += weight
    least = _LEAST_WEIGHT * max(totals.values(), default=0)
    votes = (Vote(*ballot, weight) for ballot, weight in totals.items() if weight >= least)
    return tuple(sorted(votes, key=lambda vote: -vote.weight))


def _spelled(lesson: Lesson, token: int) -> str:
    pieces = lesson.direction.tokenizer.target.pieces
    return pieces[token] if token < len(pieces) else ""  # T5 has more logits than pieces
