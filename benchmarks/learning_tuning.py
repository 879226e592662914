"""Fitting the weights of a memory's votes: `learning.py tune`."""

from typing import NamedTuple

import torch
from learning_sets import (
    CORRECTIONS,
    NEWS_TUNED_ON,
    T5,
    TICO_TUNED_ON,
    correction_cases,
    memory_of,
    news,
    read,
    tatoeba,
    tico,
)

import engine
from engine.memory.entry import Entry
from engine.search.knn import nearest, networks_of
from engine.translation.knn.voting import LEAST_LOG_PROB, TUNED, VOTERS, Rule, shares
from engine.translation.knn_mt import tokens_of


class Polls(NamedTuple):
    """Of each reference token."""

    traits: torch.Tensor  # [token, voter, trait], in the order of `Rule`
    are_right: torch.Tensor  # [token, voter]
    log_probs: torch.Tensor  # [token], without the memory


@torch.inference_mode()
def polls_of(translator, memory, pair):
    learner = translator.learner
    direction = translator.direction
    lesson = learner.lesson(pair[0], memory.neighbours(pair[0], translator.languages), direction)
    if lesson is None or memory.exact(pair[0], translator.languages):
        return []
    stored = learner.stored([teacher.example for teacher in lesson.teachers], direction, lambda: None)
    parts = [(stored[teacher.example], teacher.overlap) for teacher in lesson.teachers]
    keys = torch.cat([part.keys for part, _ in parts]).float()
    if len(keys) < VOTERS:
        return []
    (network,) = networks_of(translator.fast)
    source, target = (torch.tensor([side.ids]) for side in tokens_of(Entry(0, *pair, True), direction))
    features = network.features(source, network.decoder_inputs(target))[0]
    log_probs = network.log_probs(features)
    cosines, rows = nearest(learner.whitening(direction, lambda: None)(features), keys, VOTERS)
    tokens = torch.cat([part.tokens for part, _ in parts])[rows]
    corrections = torch.cat([part.corrections for part, _ in parts])[rows]
    traits = [
        cosines,
        log_probs.gather(1, tokens).clamp(min=LEAST_LOG_PROB),
        torch.cat([part.log_probs for part, _ in parts])[rows],
        torch.cat([torch.full_like(part.log_probs, overlap) for part, overlap in parts])[rows],
        corrections,
        corrections * log_probs.gather(1, torch.cat([part.favourites for part, _ in parts])[rows]).exp(),
    ]
    return [Polls(torch.stack(traits, 2), tokens == target.T, log_probs.gather(1, target.T)[:, 0])]


def joined(polls):
    return Polls(*map(torch.cat, zip(*polls, strict=True)))


def domain_polls(translator, related, unrelated):
    """Of `related`, learned in order; and then of `unrelated`, with that memory."""
    memory = engine.Memory()
    learned = []
    for pair in related:
        learned += polls_of(translator, memory, pair)
        memory.add(*pair, translator.languages)
    return joined(learned), joined(each for pair in unrelated for each in polls_of(translator, memory, pair))


def correction_polls(translator, sources):
    polls = []
    for confirmed, others, _ in correction_cases(translator, sources, CORRECTIONS[::2]):
        memory = memory_of([confirmed], translator.languages)
        polls += (each for pair in others for each in polls_of(translator, memory, pair))
    return joined(polls)


def tuning_sets(data):
    """Each with its weight. Doing no harm counts most."""
    t5 = engine.Translator(T5, "fr")
    starter = engine.Translator("starter")
    everyday = read(tatoeba(data))
    captions = read(*(next((data / "multi30k" / "raw").glob(f"val.{language}*")) for language in ("en", "de")))
    health, world = domain_polls(t5, tico(data)[:TICO_TUNED_ON], news(data)[:NEWS_TUNED_ON])
    pictures, talk = domain_polls(starter, captions[:600], everyday[::800])
    return {
        "t5-small, TICO-19": (health, 1),
        "t5-small, news": (world, 4),
        "t5-small, corrections": (correction_polls(t5.into("de"), everyday), 0.2),
        "starter, captions": (pictures, 0.25),
        "starter, Tatoeba": (talk, 0.5),
        "starter, corrections": (correction_polls(starter, everyday), 0.05),
    }


def gain(values, polls):
    """In nats a token."""
    weights, log_rest = shares(polls.traits @ values[: polls.traits.shape[2]], Rule(*values))
    mixed = (polls.log_probs + log_rest[:, 0]).exp() + (weights * polls.are_right).sum(1)
    return (mixed.log() - polls.log_probs).mean()


def fit(sets):
    values = torch.tensor(TUNED, requires_grad=True)
    optimiser = torch.optim.LBFGS([values], max_iter=200, tolerance_change=1e-8, line_search_fn="strong_wolfe")

    def loss():
        optimiser.zero_grad()
        total = -sum(weight * gain(values, polls) for polls, weight in sets.values())
        total.backward()
        return total

    optimiser.step(loss)
    print(Rule(*(round(value, 2) for value in values.tolist())))
    for name, (polls, _) in sets.items():
        print(f"{name}: {gain(values, polls):+.4f} nats a token; {gain(torch.tensor(TUNED), polls):+.4f} as shipped")


def tune(data):
    fit(tuning_sets(data))
