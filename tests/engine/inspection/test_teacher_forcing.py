import pytest
import torch
from torch.testing import assert_close

from engine.backends.choice import accelerate
from engine.backends.cuda.torch_graphs import Graphed
from engine.inspection.teacher_forcing import Recorder, cross_weights
from engine.models.ensemble import Ensemble
from engine.models.protocol import pad_batch
from engine.models.tap import Site
from tests.builders import random_network, recurrent_config, t5_config, transformer_config

CONFIGS = {
    "transformer": transformer_config(),
    "t5": t5_config(),
    "luong": recurrent_config(),
    "bahdanau": recurrent_config(attention="bahdanau"),
}
FORMS = {
    "int8": lambda model: accelerate(model, "int8")[0],
    "float16": lambda model: accelerate(model, "float16")[0],
    "bfloat16": lambda model: accelerate(model, "bfloat16")[0],
    "graphed": Graphed,
    "ensemble": lambda model: Ensemble([model, random_network(t5_config(), seed=1)]),
}
PAIRS = [([7, 0], [290, 12, 301, 7, 0]), ([300, 301, 9, 280, 0], [5, 6, 0])]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", CONFIGS)
def test_a_tuned_model_gives_a_padded_batch_the_cross_weights_of_each_pair_alone(name, form):
    model = random_network(CONFIGS[name])
    sources, targets = (pad_batch(side, model.config.pad_id) for side in zip(*PAIRS, strict=True))
    (found,) = cross_weights(FORMS[form](model), sources, targets, [0])
    site = Site("cross", "weights")
    for row, (source, target) in enumerate(PAIRS):
        alone = Recorder([site])
        model(torch.tensor([source]), torch.tensor([target]), alone)
        assert_close(found[row, :, : len(target), : len(source)], alone.recorded(site)[0][0], atol=0.08, rtol=0)


def test_the_pass_ends_at_the_last_layer_that_is_read():
    model = random_network(t5_config(decoder_layers=4))
    model.decoder[2].feed_forward = None  # running it would raise
    source, target = (torch.tensor([side]) for side in PAIRS[0])
    assert [weights.shape for weights in cross_weights(model, source, target, [2, 0])] == [(1, 4, 5, 2)] * 2
