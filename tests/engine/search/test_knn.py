import math

import pytest
import torch

from engine.models.ensemble import Ensemble
from engine.search.knn import (
    Coefficients,
    Datastore,
    Whitening,
    cosines_of,
    interpolate,
    lookup,
    networks_of,
    read_states,
    stack,
    votes_of,
)
from tests.builders import random_network, recurrent_config, t5_config, transformer_config


def test_whitening_finds_the_neighbours_that_a_loud_direction_hides():
    chance = torch.Generator().manual_seed(0)
    meanings = torch.randn(300, 16, generator=chance)

    def states():
        noisy = meanings.clone()
        noisy[:, 0] = 30 * torch.randn(300, generator=chance)
        return noisy + 100

    stored, asked = states(), states()
    spreads = torch.tensor([30.0, *[1] * 15])

    def found(keys_of):
        return int((cosines_of(keys_of(asked), keys_of(stored)).argmax(1) == torch.arange(300)).sum())

    knowing = found(lambda each: torch.nn.functional.normalize((each - 100) / spreads))
    assert found(torch.nn.functional.normalize) < knowing / 3
    assert found(Whitening(stored)) > 0.9 * knowing


@pytest.mark.parametrize("config", [transformer_config, t5_config, recurrent_config])
@torch.inference_mode()
def test_states_read_in_batches_are_those_that_decoding_meets(config):
    network = random_network(config())
    pairs = [((5, 6, 0), (7, 8, 9, 10, 0)), ((11, 12, 13, 14, 15, 16, 0), (17, 0))]
    found = read_states(network, pairs)
    for place, (source, target) in enumerate(pairs):
        state = network.start(torch.tensor([source]), 1, len(target))
        for step, (fed, wanted) in enumerate(zip((network.config.start_id, *target), target, strict=False)):
            features = network.advance(torch.tensor([[fed]]), state)[0, 0]
            torch.testing.assert_close(found[place].features[step], features, atol=1e-4, rtol=0)
            torch.testing.assert_close(
                found[place].log_probs[step], network.log_probs(features)[wanted], atol=1e-4, rtol=0
            )


def test_an_ensemble_gives_up_its_networks():
    first, second = (random_network(transformer_config(), seed) for seed in range(2))
    assert networks_of(Ensemble([first, second])) == [first, second]


def three_states(floors):
    """Two vote for token 1. The third overruled token 0 to vote for token 2."""
    keys = 2000 * torch.tensor([[1.0, 0], [0, 1], [0.5, 0.75**0.5]])
    columns = [1, 1, 2], [0, math.log(2), -math.log(6) / 2], [0, 0, 4 * math.log(8)], [0, 0, 0], floors
    return Datastore(lambda features: 2000 * features, keys, *map(torch.tensor, columns))


@pytest.mark.parametrize(("floor", "left"), [(-20.0, 1), (math.log(0.5), 1), (0.0, 0.25)])
def test_a_worked_example(floor, left):
    """The strengths' exponentials are 6 × 0.25, 2 × 0.25 and 8 × 0.125. They add up to odds of 3 to 1.

    A greedy token half as likely as its floor leaves a quarter of the vote. The model always keeps a hundredth.
    """
    log_probs = torch.tensor([[[0.5, 0.25, 0.125, 0.125]]]).log()
    by = Coefficients(cosine=math.log(6), likely_now=1, slope=1, offset=0)
    found = lookup(log_probs, torch.tensor([[[1.0, 0]]]), stack([three_states([-20, -20, floor])]))
    totals = torch.zeros(4).index_add(0, found.tokens.flatten(), votes_of(found, by).flatten())
    assert totals.tolist() == pytest.approx([0, 0.99 * 2 / 4, 0.99 * left / 4, 0], abs=1e-3)


def test_the_mixture_adds_up_to_one_and_spares_a_sentence_without_a_datastore():
    before = torch.tensor([[[0.5, 0.25, 0.125, 0.125]]] * 2).log()
    after = before.clone()
    interpolate(after, torch.tensor([[[1.0, 0]]] * 2), stack([three_states([-20.0] * 3), None]))
    assert after[0, 0, 1] > before[0, 0, 1] and after[0].exp().sum() == pytest.approx(1)
    assert torch.equal(after[1], before[1])
