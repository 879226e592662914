"""A model whose probabilities are written down, so that the right answer is known."""

import math
import random
from types import SimpleNamespace

import torch

from engine.models.protocol import feed_by_steps

END = "</s>"


class Paths:
    def __init__(self, sources, beams):
        self.rows = [[(source[0],) for _ in range(beams)] for source in sources]

    def select(self, beams, sentences=None):
        rows = self.rows if sentences is None else [self.rows[i] for i in sentences.tolist()]
        self.rows = [[row[i] for i in parents] for row, parents in zip(rows, beams.tolist(), strict=True)]


class Scripted:
    """`rule(first source id, words so far)` gives the next word's probabilities. The end token has id 0."""

    device = torch.device("cpu")
    source_pad_id = 0

    def __init__(self, words, rule):
        self.words = [END, *words]
        self.rule = rule
        self.steps = 0
        self.config = SimpleNamespace(
            max_tokens=512, start_id=0, end_ids=(0,), banned_ids=(), vocab_size=len(self.words), decoder_only=False
        )
        self.config.longest_target = lambda _: self.config.max_tokens

    def start(self, source, beams, steps, off=()):
        return Paths(source.tolist(), beams)

    def step(self, tokens, state):
        self.steps += 1
        state.rows = [
            [(*path, token) for path, token in zip(row, new, strict=True)]
            for row, new in zip(state.rows, tokens.tolist(), strict=True)
        ]
        rules = [[self.rule(path[0], self.spell(path[2:])) for path in row] for row in state.rows]
        return torch.tensor([[[rule.get(w, 0.0) for w in self.words] for rule in row] for row in rules]).log()

    feed = feed_by_steps

    def spell(self, ids):
        return " ".join(self.words[i] for i in ids)


def from_table(table):
    """Whatever the table doesn't continue, ends."""
    words = dict.fromkeys(word for rule in table.values() for word in rule if word != END)
    return Scripted(words, lambda _, said: table.get(said, {END: 1.0}))


def nice_woman():
    return from_table(
        {
            "": {"nice": 0.5, "dog": 0.4, "car": 0.1},
            "nice": {"woman": 0.4, "house": 0.3, "guy": 0.3},
            "dog": {"has": 0.9, "and": 0.05, "runs": 0.05},
        }
    )


def at_random(words="abc"):
    """Each source id has probabilities of its own."""

    def rule(source, said):
        draw = random.Random(f"{source} {said}")
        weights = {word: math.exp(draw.gauss(0, 1.5)) for word in (END, *words)}
        return {word: weight / sum(weights.values()) for word, weight in weights.items()}

    return Scripted(words, rule)
