import pytest

from engine import Translator
from tests.builders import (
    gemma3_config,
    hunyuan_config,
    llama_config,
    recurrent_config,
    t5_config,
    transformer_config,
    write_random_model,
)

CONFIGS = {
    "post-norm": transformer_config(),
    "t5": t5_config(),
    "llama": llama_config(),
    "hunyuan": hunyuan_config(),
    "gemma3": gemma3_config(),
    "bahdanau": recurrent_config(attention="bahdanau"),
}


@pytest.fixture(scope="module", params=CONFIGS)
def model(request, tmp_path_factory):
    folder = write_random_model(tmp_path_factory.mktemp("why") / request.param, CONFIGS[request.param])
    return Translator(folder, device="cpu", precision="float32", raw=True)
