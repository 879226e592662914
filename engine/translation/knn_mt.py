"""What one model derives from a memory's entries. All of it is a cache."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import torch
from cachetools import LRUCache
from torch import Tensor

from engine.memory.entry import Entry
from engine.memory.wording import shared_stems
from engine.models.protocol import Model
from engine.search.knn import Whitening, networks_of, read_states, sample_states
from engine.system.progress import OnStep
from engine.text.tokens import Ids, Tokens
from engine.translation.direction import Direction
from engine.translation.knn.voting import LEAST_LOG_PROB, TUNED, Rule, Voters, Voting

_CACHED_KEY_BYTES = 128 * 2**20
_CACHED_ENTRIES = 20_000
_LONGEST_PAIR = 384  # tokens on a side
_CLEAR_LEAD = 0.5  # in log-probability. A beam's own words are seldom further behind the model's favourite


class Example(NamedTuple):
    """An entry as the model reads it."""

    source: Ids
    target: Ids


class Teacher(NamedTuple):
    entry: Entry
    example: Example
    overlap: float  # of its source's words with the sentence's


class Lesson(NamedTuple):
    """All that one sentence learns from. It is a value, and a part of the key under which a search is cached."""

    direction: Direction
    teachers: tuple[Teacher, ...]


class Stored(NamedTuple):
    """An example's target tokens, but for those that the model must not write."""

    keys: Tensor  # [token, d_model], in float16
    tokens: Tensor  # [token]
    log_probs: Tensor  # [token]
    positions: Tensor  # [token], in the target
    favourites: Tensor  # [token], the model's own choice there
    corrections: Tensor  # [token], from 0 to 1: how surely that choice was overruled on purpose


class Learner:
    def __init__(self, model: Model) -> None:
        self.rule = TUNED
        self._networks = networks_of(model)
        self._config = model.config
        self._whitenings: dict[Direction, Whitening] = {}
        self._samplings: dict[Direction, tuple[Iterator[Tensor], list[Tensor]]] = {}  # to come, and so far
        self._examples: LRUCache[tuple[Direction, Entry], Example] = LRUCache(_CACHED_ENTRIES)
        self._stored: LRUCache[tuple[Direction, Example], Stored] = LRUCache(_CACHED_KEY_BYTES, _bytes_of)

    def clear(self) -> None:
        """The whitening stays: it belongs to the model, like its packed weights."""
        self._examples.clear()
        self._stored.clear()

    def lesson(self, sentence: str, neighbours: Iterable[Entry], direction: Direction) -> Lesson | None:
        """None if there is nothing that the model can read."""
        examples = ((entry, self._example(entry, direction)) for entry in neighbours)
        teachers = tuple(
            Teacher(entry, example, shared_stems(sentence, entry.source))
            for entry, example in examples
            if max(map(len, example)) <= _LONGEST_PAIR and self._config.fits(*map(len, example))
        )
        return Lesson(direction, teachers) if teachers else None

    def taught(self, lessons: Mapping[Ids, Lesson], on_step: OnStep) -> Voting:
        """The model for these sources, whose lessons are all of one direction."""
        (direction,) = {lesson.direction for lesson in lessons.values()}
        examples = [teacher.example for lesson in lessons.values() for teacher in lesson.teachers]
        stored = self.stored(examples, direction, on_step)
        voters = {
            source: [voters_of(teacher, stored[teacher.example], self.rule) for teacher in lesson.teachers]
            for source, lesson in lessons.items()
        }
        return Voting(self._networks, self.whitening(direction, on_step), voters, self.rule)

    def whitening(self, direction: Direction, on_step: OnStep) -> Whitening:
        """It takes longer than the pause between two keystrokes, so after a cancel it goes on where it was."""
        while direction not in self._whitenings:
            self._sample_on(direction)
            on_step()
        return self._whitenings[direction]

    @torch.inference_mode()
    def stored(self, examples: Sequence[Example], direction: Direction, on_step: OnStep) -> dict[Example, Stored]:
        network = self._networks[0]
        whitening = self.whitening(direction, on_step)
        found = {each: self._stored[direction, each] for each in examples if (direction, each) in self._stored}
        missing = [each for each in dict.fromkeys(examples) if each not in found]
        # A model that is made to write `<unk>` tends to go on writing it.
        unwanted = {direction.tokenizer.target.unknown_id, *network.config.banned_ids}
        unwanted.update(direction.tokenizer.frame.forced_opening)  # it was no choice, so it teaches nothing
        for place, states in read_states(network, missing, on_step):
            example = missing[place]
            kept = [position for position, token in enumerate(example.target) if token not in unwanted]
            positions = torch.tensor(kept, device=network.device)
            tokens = torch.tensor(example.target, device=network.device)[positions]
            keys = whitening(states.features[positions]).half()
            log_probs = states.log_probs[positions].clamp(min=LEAST_LOG_PROB)
            overruling = states.favourites[positions], corrections(states.leads[positions])
            found[example] = self._stored[direction, example] = Stored(keys, tokens, log_probs, positions, *overruling)
        return found

    def _sample_on(self, direction: Direction) -> None:
        anew = sample_states(self._networks[0], direction.tokenizer, direction.frame())
        steps, found = self._samplings.pop(direction, (anew, []))  # so that a failure starts it anew
        if (states := next(steps, None)) is None:
            self._whitenings[direction] = Whitening(torch.cat(found))
        else:
            self._samplings[direction] = steps, [*found, states]

    def _example(self, entry: Entry, direction: Direction) -> Example:
        if (direction, entry) not in self._examples:
            source, target = tokens_of(entry, direction)
            self._examples[direction, entry] = Example(source.ids, target.ids)
        return self._examples[direction, entry]


def tokens_of(entry: Entry, direction: Direction) -> tuple[Tokens, Tokens]:
    """Prepared as any sentence is: without its tags, and with placeholders for its placeholders."""
    source = direction.prepare(entry.source, may_copy=False)
    return source.tokens, direction.encode_target(entry.target, source)


def voters_of(teacher: Teacher, stored: Stored, rule: Rule) -> Voters:
    standing = rule.likely_then * stored.log_probs + rule.overlap * teacher.overlap
    return Voters(stored.keys, stored.tokens, standing, stored.favourites, stored.corrections * teacher.entry.confirmed)


def corrections(leads: Tensor) -> Tensor:
    """[token]. One word that overrules the model was put there on purpose. Many are just another way to say it."""
    overrules = leads > _CLEAR_LEAD
    runs = overrules[0] + (overrules[1:] & ~overrules[:-1]).sum()
    return overrules / runs.clamp(min=1)


def _bytes_of(stored: Stored) -> int:
    return sum(part.nbytes + 500 for part in stored)  # a tensor's own record is about that large
