"""Against `transformers`' own model, with plain autograd and with Captum."""

import numpy as np
import pytest
import torch
from captum.attr import IntegratedGradients

from engine import Translator
from tests.engine.peers import open_peer, write_marian

SOURCE = "The doctor is here."
TARGET = "Der Arzt ist"


@pytest.fixture(scope="module", params=["t5", "marian"])
def name(request, tmp_path_factory):
    if request.param == "t5":
        return request.getfixturevalue("t5_small")
    real = request.getfixturevalue("shared_data") / "marian" / "opus-mt-en-mg"
    return str(write_marian(tmp_path_factory.mktemp("marian"), real))


def test_gradients_and_integrated_gradients_agree(name):
    translator = Translator(name, device="cpu", precision="float32", raw=True)
    why = translator.why(SOURCE, TARGET)
    source, target = why.topic.source, why.topic.target
    peer = open_peer(name).eval()
    table = peer.get_input_embeddings().weight.detach()
    position = 2
    ids = torch.tensor([source.ids]), torch.tensor([[peer.config.decoder_start_token_id, *target.ids[:position]]])

    def log_prob(of_source, of_earlier):
        """With these in place of what the peer looks up, first for its encoder and then for its decoder."""
        changes = iter([lambda x: of_source, lambda x: torch.cat([x[:, :1], of_earlier], 1)])
        tables = {peer.get_encoder().embed_tokens, peer.get_decoder().embed_tokens}
        hooks = [each.register_forward_hook(lambda module, given, x: next(changes)(x)) for each in tables]
        source_ids, inputs = (each.expand(len(of_source), -1) for each in ids)
        logits = peer(source_ids, decoder_input_ids=inputs).logits
        for hook in hooks:
            hook.remove()
        return logits[:, -1].log_softmax(-1)[:, target.ids[position]]

    given = tuple(table[list(each)][None].requires_grad_() for each in (source.ids, target.ids[:position]))
    gradients = torch.autograd.grad(log_prob(*given), given)
    found = why.attribution("gradient")
    np.testing.assert_allclose(found.of_source[position], gradients[0][0].norm(dim=1), rtol=1e-3)
    np.testing.assert_allclose(found.of_target[position, :position], gradients[1][0].norm(dim=1), rtol=1e-3)

    blank = table[translator.decoding.tokenizer.target.unknown_id]
    is_frame = torch.tensor([span is None for span in source.spans])[:, None]
    baselines = given[0].detach().where(is_frame, blank), blank.expand_as(given[1])
    shares, error = IntegratedGradients(log_prob).attribute(given, baselines, n_steps=4, return_convergence_delta=True)
    found = why.attribution("integrated", 4)
    np.testing.assert_allclose(found.of_source[position], shares[0][0].sum(1).detach(), atol=1e-3)
    np.testing.assert_allclose(found.of_target[position, :position], shares[1][0].sum(1).detach(), atol=1e-3)
    assert found.error[position] == pytest.approx(error.item(), abs=1e-3)
