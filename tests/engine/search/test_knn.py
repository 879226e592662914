import pytest
import torch

from engine.backends.cuda.graphed import Graphed
from engine.models.ensemble import Ensemble
from engine.search.knn import Whitening, nearest, networks_of, read_states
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
        return int((nearest(keys_of(asked), keys_of(stored), 1)[1][:, 0] == torch.arange(300)).sum())

    knowing = found(lambda each: torch.nn.functional.normalize((each - 100) / spreads))
    assert found(torch.nn.functional.normalize) < knowing / 3
    assert found(Whitening(stored)) > 0.9 * knowing


@pytest.mark.parametrize("config", [transformer_config, t5_config, recurrent_config])
@torch.inference_mode()
def test_states_read_in_batches_are_those_that_decoding_meets(config):
    network = random_network(config())
    pairs = [((5, 6, 0), (7, 8, 9, 10, 0)), ((11, 12, 13, 14, 15, 16, 0), (17, 0))]
    found = dict(read_states(network, pairs, lambda: None))
    for place, (source, target) in enumerate(pairs):
        state = network.start(torch.tensor([source]), 1, len(target))
        for step, (fed, wanted) in enumerate(zip((network.config.start_id, *target), target, strict=False)):
            features = network.advance(torch.tensor([[fed]]), state)[0, 0]
            torch.testing.assert_close(found[place].features[step], features, atol=1e-4, rtol=0)
            torch.testing.assert_close(
                found[place].log_probs[step], network.log_probs(features)[wanted], atol=1e-4, rtol=0
            )


def test_graphs_and_ensembles_give_up_their_networks():
    first, second = (random_network(transformer_config(), seed) for seed in range(2))
    assert networks_of(Ensemble([Graphed(first), second])) == [first, second]
