"""A small random model of each variant of each family, and two ways to run one."""

from itertools import product

import torch

from engine.models.ensemble import Ensemble
from engine.models.protocol import pad_batch
from tests.builders import (
    bart_config,
    gemma3_config,
    gpt2_config,
    hunyuan_config,
    llama_config,
    random_network,
    recurrent_config,
    t5_config,
    transformer_config,
)

CONFIGS = {
    "transformer": transformer_config(),
    "pre-norm": transformer_config(pre_norm=True, tied_output=False),
    "t5": t5_config(),
    "t5-gated": t5_config(gated=True, activation="gelu_new", tied_output=False, scale_output=False),
    "bart": bart_config(),
    "mbart": bart_config(variant="mBART", scale_embedding=True, tied_output=False),
    "m2m-100": bart_config(variant="M2M-100", scale_embedding=True, activation="relu"),
    "gpt2": gpt2_config(),
    "llama": llama_config(),
    "qwen": llama_config(key_heads=1, query_bias=True, qk_norm=True, tied_output=False),
    "hunyuan": hunyuan_config(),
    "gemma3": gemma3_config(),
    "one-way": recurrent_config(bidirectional=False, bridge="last", encoder_layers=1, decoder_layers=3),
} | {
    f"{cell}-{bridge}-{attention}": recurrent_config(cell=cell, bridge=bridge, attention=attention)
    for cell, bridge, attention in product(
        ("rnn", "lstm", "gru"), ("last", "transform", "all"), ("none", "bahdanau", "luong")
    )
}
SOURCES = [[7, 0], [*range(260, 340), 0], [300, 301, 9, 280, 0]]
TARGETS = [[290, 12, 301, 7, 0], [5, 6, 0, 8, 9], [310, 311, 312, 313, 0]]


def build(name):
    if name == "ensemble":
        return Ensemble([random_network(CONFIGS[each]) for each in ("transformer", "t5", "lstm-all-bahdanau")])
    return random_network(CONFIGS[name])


def forced(model, sources, targets, tap=None):
    return model.forward(pad_batch(sources, model.source_pad_id), torch.tensor(targets), tap).log_softmax(-1)


def stepped(model, sources, targets):
    state = model.start(pad_batch(sources, model.source_pad_id), 1, len(targets[0]))
    inputs = torch.tensor([[model.config.start_id, *target[:-1]] for target in targets])
    return torch.cat([model.step(column, state).clone() for column in inputs.split(1, 1)], 1)
