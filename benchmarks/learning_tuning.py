"""Fitting the coefficients of a memory's votes: `learning.py tune`."""

from typing import NamedTuple

import torch
from learning_sets import (
    NEWS_TUNED_ON,
    T5,
    TICO_TUNED_ON,
    TUNING_CORRECTIONS,
    correction_cases,
    memory_of,
    news,
    read,
    tatoeba,
    tico,
)

import engine
from engine.memory.entry import Entry
from engine.search.knn import TUNED, Coefficients, KnnModel, Neighbours, lookup, stack, votes_of
from engine.translation.knn_mt import Retrieved, tokens_of

# The coefficients that a datastore's weights are a sum over, and its corrections.
WEIGHTS = "likely_then", "overlap", "corrected", "replaced", "finished"
CORRECTED = "corrected_again", "replaced_again"
NOTHING = Coefficients(*[0.0] * len(TUNED))


class Lookups(NamedTuple):
    """At each reference token."""

    found: Neighbours  # each [token, neighbour]
    traits: torch.Tensor  # [token, neighbour, trait], for `WEIGHTS` and then `CORRECTED`
    are_right: torch.Tensor  # [token, neighbour]
    log_probs: torch.Tensor  # [token], without the memory


@torch.inference_mode()
def lookups_of(translator, memory, pair):
    source, target = tokens_of(Entry(0, *pair, True), translator.direction)
    retrieved = [Retrieved(translator.direction, source, memory.neighbours(pair[0], translator.languages))]
    units = (NOTHING._replace(**{name: 1.0}) for name in WEIGHTS + CORRECTED)
    stores = [translator.model.knn.datastores(retrieved, int, unit) for unit in units]
    if stores[0][0] is None or memory.exact(pair[0], translator.languages):
        return []
    ids = torch.tensor([target.ids])
    model = KnnModel(translator.decoding.fast, stores[0])
    log_probs, features, batch = model.without_votes(torch.tensor([source.ids]), ids)
    found = Neighbours(*(each[0] for each in lookup(log_probs, features, batch)))
    columns = [stack(each).weights if at < len(WEIGHTS) else stack(each).corrections for at, each in enumerate(stores)]
    traits = torch.stack([column[0, found.rows] for column in columns], 2)
    return [Lookups(found, traits, found.tokens == ids.T, log_probs[0].gather(1, ids.T)[:, 0])]


def joined(lookups):
    found, *rest = zip(*lookups, strict=True)
    return Lookups(Neighbours(*map(torch.cat, zip(*found, strict=True))), *map(torch.cat, rest))


def domain_lookups(translator, related, unrelated):
    """Of `related`, learned in order; and then of `unrelated`, with that memory."""
    memory = engine.Memory()
    learned = []
    for pair in related:
        learned += lookups_of(translator, memory, pair)
        memory.add(*pair, translator.languages)
    return joined(learned), joined(each for pair in unrelated for each in lookups_of(translator, memory, pair))


def correction_lookups(translator, sources):
    lookups = []
    for confirmed, others, _ in correction_cases(translator, sources, TUNING_CORRECTIONS):
        memory = memory_of([confirmed], translator.languages)
        lookups += (each for pair in others for each in lookups_of(translator, memory, pair))
    return joined(lookups)


def tuning_sets(data):
    """Each with its weight. Doing no harm counts most."""
    t5 = engine.Translator(T5, "fr")
    starter = engine.Translator("starter")
    everyday = read(tatoeba(data))
    captions = read(*(next((data / "multi30k" / "raw").glob(f"val.{language}*")) for language in ("en", "de")))
    health, world = domain_lookups(t5, tico(data)[:TICO_TUNED_ON], news(data)[:NEWS_TUNED_ON])
    pictures, talk = domain_lookups(starter, captions[:600], everyday[::800])
    return {
        "t5-small, TICO-19": (health, 1),
        "t5-small, news": (world, 8),
        "t5-small, corrections": (correction_lookups(t5.into("de"), everyday), 2),
        "starter, captions": (pictures, 0.25),
        "starter, Tatoeba": (talk, 0.5),
        "starter, corrections": (correction_lookups(starter, everyday), 0.5),
    }


def gain(values, lookups):
    """In nats a token."""
    by = Coefficients(*values)
    is_padding = lookups.traits[..., 0] < -1000
    terms = lookups.traits * torch.stack([getattr(by, name) for name in WEIGHTS + CORRECTED])
    weights, corrections = (part.sum(2) for part in terms.split(len(WEIGHTS), 2))
    votes = votes_of(lookups.found._replace(weights=weights.masked_fill(is_padding, -1e4), corrections=corrections), by)
    mixed = lookups.log_probs.exp() * (1 - votes.sum(1)) + (votes * lookups.are_right).sum(1)
    return (mixed.log() - lookups.log_probs).mean()


def fit(sets):
    values = torch.tensor(TUNED, requires_grad=True)
    optimiser = torch.optim.LBFGS([values], max_iter=200, tolerance_change=1e-8, line_search_fn="strong_wolfe")

    def loss():
        optimiser.zero_grad()
        total = -sum(weight * gain(values, lookups) for lookups, weight in sets.values())
        total.backward()
        return total

    optimiser.step(loss)
    print(Coefficients(*(round(value, 2) for value in values.tolist())))
    for name, (own, _) in sets.items():
        print(f"{name}: {gain(values, own):+.4f} nats a token; {gain(torch.tensor(TUNED), own):+.4f} as shipped")


def tune(given):
    fit(tuning_sets(given.data))
