"""Small models with random weights, built in milliseconds."""

from functools import cache

import torch

from engine.models.families.bart import BartConfig
from engine.models.families.gemma3 import Gemma3Config
from engine.models.families.gpt2 import Gpt2Config
from engine.models.families.hunyuan import HunyuanConfig
from engine.models.families.llama import LlamaConfig
from engine.models.families.recurrent import RecurrentConfig
from engine.models.families.t5 import T5Config
from engine.models.families.transformer import TransformerConfig
from engine.models.weights import new_model, weights_of
from engine.store.card import ModelCard
from engine.store.folder import write_model
from engine.training.prepare import learn_vocabulary

PAIRS = [
    ("A cat sleeps on the red chair.", "Eine Katze schläft auf dem roten Stuhl."),
    ("A dog runs.", "Ein Hund rennt."),
    ("Two girls sing in the park.", "Zwei Mädchen singen im Park."),
    ("Dr. Lee sits by the window.", "Dr. Lee sitzt am Fenster."),
    ("Hi, how are you?", "Hallo, wie geht es dir?"),
    ("The man drives a blue car.", "Der Mann fährt ein blaues Auto."),
    ("Red is a nice colour!", "Rot ist eine schöne Farbe!"),
    ("The woman has a big house.", "Die Frau hat ein großes Haus."),
]


@cache
def tiny_tokenizer(size=400):
    return learn_vocabulary([sentence for pair in PAIRS for sentence in pair], size)


def _common(tokenizer):
    size = len((tokenizer or tiny_tokenizer()).target)
    pad = size - 1
    shape = {"vocab_size": size, "d_model": 32, "encoder_layers": 2, "decoder_layers": 2}
    return shape | {"pad_id": pad, "start_id": pad, "end_id": 0, "banned_ids": (pad,)}


def transformer_config(tokenizer=None, **changes):
    return TransformerConfig(**_common(tokenizer) | {"heads": 4, "d_ff": 48} | changes)


def t5_config(tokenizer=None, **changes):
    return T5Config(**_common(tokenizer) | {"heads": 4, "d_head": 6, "d_ff": 48} | changes)


def bart_config(tokenizer=None, **changes):
    return BartConfig(**_common(tokenizer) | {"heads": 4, "d_ff": 48} | changes)


def gpt2_config(**changes):
    shape = {"encoder_layers": 0, "heads": 4, "d_ff": 48, "activation": "gelu_new"}
    return Gpt2Config(**_common(None) | shape | changes)


def llama_config(**changes):
    shape = {"encoder_layers": 0, "heads": 4, "key_heads": 2, "d_head": 6, "d_ff": 48, "activation": "swish"}
    return LlamaConfig(**_common(None) | shape | changes)


def hunyuan_config(**changes):
    return HunyuanConfig(**llama_config().model_dump(exclude={"family", "query_bias", "qk_norm"}) | changes)


def gemma3_config(**changes):
    own = {"windows": (3, None), "window_rope": {"base": 50}, "query_scale": 0.3, "activation": "gelu_new"}
    return Gemma3Config(**hunyuan_config().model_dump(exclude={"family"}) | own | changes)


def recurrent_config(tokenizer=None, **changes):
    return RecurrentConfig(**_common(tokenizer) | changes)


def random_network(config, seed=0):
    """Biases and norms are random too, so that a test notices when one is left out."""
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(seed)
        network = new_model(config)
        for parameter in network.parameters():
            if parameter.dim() == 1:
                parameter += 0.1 * torch.randn_like(parameter)
    return network.eval().requires_grad_(False)


def write_random_model(folder, config=None, seed=0, tokenizer=None, **card):
    """A model folder, named after its last part. `card` changes fields of its `ModelCard`."""
    config = config or transformer_config(tokenizer)
    card = ModelCard(**{"name": folder.name, "config": config, "source_language": "en", "prompts": {"de": ""}} | card)
    folder.mkdir(parents=True)
    write_model(folder, card, tokenizer or tiny_tokenizer(), weights_of(random_network(config, seed)))
    return folder
