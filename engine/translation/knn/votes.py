"""Why a word was chosen, as the window can hold it: without torch."""

from dataclasses import dataclass
from typing import NamedTuple

from engine.memory.entry import Entry
from engine.text.spans import Span


class Vote(NamedTuple):
    entry: Entry
    span: Span  # the word of `entry.target` that voted
    weight: float  # the probability that it gave to the word's most swayed token


@dataclass(frozen=True)
class Sway:
    span: Span  # a word of the candidate's text
    with_memory: float  # its probability, after the words before it
    without_memory: float
    instead: str  # the piece that the model alone prefers at the most swayed token; empty if it is the same
    votes: tuple[Vote, ...]  # the strongest first
