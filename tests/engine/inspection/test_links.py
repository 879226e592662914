import numpy as np
import pytest

from engine import Translator
from engine.inspection import links
from engine.inspection.links import read_links
from engine.system.progress import carry_on
from engine.text.tokens import Tokens
from tests.builders import PAIRS, llama_config, write_random_model


@pytest.fixture(scope="module", params=["starter", "decoder-only"])
def reading(request, tmp_path_factory):
    is_starter = request.param == "starter"
    model = "starter" if is_starter else write_random_model(tmp_path_factory.mktemp("llama") / "m", llama_config())
    translator = Translator(model, "de", device="cpu", precision="float32")
    tokenizer = translator.direction.tokenizer
    pairs = [(tokenizer.encode_source(source), tokenizer.encode_target(target)) for source, target in PAIRS]
    source, whole = pairs[0]
    cut_off = Tokens(whole.text, whole.ids[:-1], whole.pieces[:-1], whole.spans[:-1])
    return translator.decoding.fast, [*pairs, (source, cut_off), (source, tokenizer.encode_target(""))]


@pytest.mark.parametrize("heads", [(), ((0, 1), (1, 0))])
def test_a_padded_batch_on_the_device_gives_each_pairs_own_links(reading, heads, monkeypatch):
    model, pairs = reading
    alone = [read_links(model, [pair], heads, carry_on)[0] for pair in pairs]
    monkeypatch.setattr(links, "_pools_on_host", lambda _: False)
    together = read_links(model, pairs, heads, carry_on)
    assert alone[-1] is together[-1] is None
    for found, expected in zip(together[:-1], alone[:-1], strict=True):
        assert (found.source_words, found.target_words) == (expected.source_words, expected.target_words)
        np.testing.assert_allclose(found.weights, expected.weights, atol=1e-5)


def test_a_batch_that_does_not_fit_is_halved(reading, monkeypatch):
    model, pairs = reading
    expected = read_links(model, pairs, (), carry_on)
    whole = links._attention

    def cramped(model, source, *rest):
        if len(source) > 2:
            raise MemoryError
        return whole(model, source, *rest)

    monkeypatch.setattr(links, "_attention", cramped)
    for found, own in zip(read_links(model, pairs, (), carry_on)[:-1], expected, strict=False):
        np.testing.assert_allclose(found.weights, own.weights, atol=1e-5)
