import numpy as np
import pytest
import torch
from torch.autograd.functional import jacobian
from torch.testing import assert_close

from engine import Head, SearchOptions, Translator
from engine.inspection.teacher_forcing import Recorder
from engine.inspection.why.alti import contributions, rolled_out, seen_blocks, seen_by
from engine.inspection.why.answers import METHODS
from engine.models.tap import Site
from engine.system.errors import Cancelled, ModelError, SettingError
from engine.system.progress import quietly
from tests.builders import (
    bart_config,
    gemma3_config,
    gpt2_config,
    llama_config,
    t5_config,
    transformer_config,
    write_random_model,
)
from tests.engine.inspection.why.brute_force import ASKED, SOURCE, TARGET, earlier, embeddings, rows, rows_from

STACKS = {
    "post-norm": transformer_config(),
    "mbart": bart_config(variant="mBART"),
    "t5": t5_config(),
    "llama": llama_config(),
    "gemma3": gemma3_config(),
    "gpt2": gpt2_config(),
}


def both_sides(found, why):
    assert not found.of_target[:, earlier(why) :].any()
    return np.hstack([found.of_source, found.of_target[:, : earlier(why)]])


def unknown(model):
    return model.decoding.exact.embedding.weight[model.decoding.tokenizer.target.unknown_id].detach()


@pytest.mark.parametrize("asked", ASKED)
def test_gradients_are_plain_autograds(model, asked):
    why = model.why(SOURCE, TARGET, **asked)
    expected = torch.cat(jacobian(lambda *sides: rows_from(why, *sides), embeddings(why)), 1).norm(dim=2)
    with torch.inference_mode():  # as inside another job's search
        found = why.attribution("gradient")
    np.testing.assert_allclose(both_sides(found, why), expected, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("asked", ASKED[::3])
def test_occlusion_is_the_fall_with_each_token_unknown(model, asked):
    why = model.why(SOURCE, TARGET, **asked)
    whole = torch.cat(embeddings(why))
    falls = []
    with torch.no_grad():
        for column in range(len(whole)):
            blanked = whole.clone()
            blanked[column] = unknown(model)
            falls.append(rows(why) - rows_from(why, *blanked.split([len(why.topic.source), earlier(why)])))
    np.testing.assert_allclose(both_sides(why.attribution("occlusion"), why), torch.stack(falls, 1), atol=1e-4)


@pytest.mark.parametrize("asked", ASKED[::3])
def test_integrated_gradients_add_up_to_the_change_from_blank(model, asked):
    why = model.why(SOURCE, TARGET, **asked)
    source, target = embeddings(why)
    source[[span is not None for span in why.topic.source.spans]] = target[:] = unknown(model)
    with torch.no_grad():
        change = (rows(why) - rows_from(why, source, target)).numpy()
    rough, fine = (why.attribution("integrated", steps) for steps in (1, 256))
    np.testing.assert_allclose(fine.change, change, atol=1e-4)
    np.testing.assert_allclose(both_sides(rough, why).sum(1) - change, rough.error, atol=1e-4)
    assert np.abs(fine.error).sum() < 0.05 * np.abs(change).sum()
    assert np.abs(fine.error).sum() < np.abs(rough.error).sum()
    assert fine.completeness.endswith("256 steps")


@pytest.fixture(scope="module", params=STACKS)
def stack(request, tmp_path_factory):
    folder = write_random_model(tmp_path_factory.mktemp("why") / "stack", STACKS[request.param])
    return Translator(folder, device="cpu", precision="float32", raw=True)


@pytest.mark.parametrize("off", [(), (Head("cross", 1, 2), Head("encoder", 0, 0))])
@torch.inference_mode()
def test_altis_contributions_add_up_to_each_layers_output(stack, off):
    question = stack.why(SOURCE, TARGET, options=SearchOptions(heads_off=frozenset(off))).question
    sites = {"encoder": Site("encoder", "residual"), "decoder": Site("cross", "stream")}
    sites["cross"] = Site("decoder", "residual")
    outputs = Recorder(sites.values())
    question.features(question.branches[0], outputs)
    blocks = seen_blocks(question, quietly)
    is_decoder_only = stack.card.config.decoder_only
    assert len(blocks) == (4 if is_decoder_only else 6)
    for block, recorder in blocks:
        kind = block.kinds[-1]
        seen = seen_by(block, recorder)
        vectors, bias = contributions(block, seen, torch.arange(len(seen.stream)))
        total = vectors.sum(1) + bias
        if kind != "decoder":  # the feed-forward block, which works on each token alone, ends the layer
            layer = (
                stack.decoding.exact.encoder
                if kind == "encoder" and not is_decoder_only
                else stack.decoding.exact.decoder
            )[block.layer]
            total = layer.finish("decoder", total, None)
        assert_close(total, outputs.recorded(sites[kind])[block.layer][0], atol=1e-4, rtol=1e-4)
    flow = rolled_out(question, quietly)
    assert (flow >= 0).all()
    assert_close(flow.sum(1), torch.ones(len(flow)))


def test_alti_gives_the_source_nothing_with_cross_attention_off(stack):
    off = frozenset(Head("cross", layer, head) for layer in range(2) for head in range(4))
    assert stack.why(SOURCE, TARGET).attribution("alti").of_source.sum(1).min() > 0
    found = stack.why(SOURCE, TARGET, options=SearchOptions(heads_off=off)).attribution("alti")
    assert not found.of_source[1:].any()  # a decoder-only model's first row stands on its prompt's last token


@pytest.mark.parametrize("method", ["occlusion", "alti"])
def test_a_word_is_the_sum_of_its_pieces(stack, method):
    why = stack.why(SOURCE, TARGET, word="rennt")
    assert len(why.topic.word) > 1
    of_word = why.attribution(method).table(by_word=True)
    whole = stack.why(SOURCE, TARGET).attribution(method).table(by_word=True)
    framed = (
        ("<prompt>", "A", "dog", "runs", ".", "<prompt>")
        if stack.card.config.decoder_only
        else ("A", "dog", "runs", ".", "</s>")
    )
    assert of_word.columns == (*framed, "Ein", "Hund")
    assert of_word.source_columns == len(framed)
    row = whole.values[whole.rows.index("rennt")]
    np.testing.assert_allclose(of_word.values[0], row[: len(framed) + 2], atol=1e-4)
    assert not row[len(framed) + 2 :].any()


@pytest.mark.parametrize("method", METHODS)
def test_each_method_can_be_cancelled_and_leaves_no_gradient_on_the_model(stack, method):
    calls = []

    def progress(*report):
        calls.append(report)
        if len(calls) == (4 if method == "occlusion" else 6):  # for gradients, in the middle of a backward pass
            raise Cancelled

    with pytest.raises(Cancelled):
        stack.why(SOURCE, TARGET).attribution(method, progress=progress)
    assert all(weight.grad is None for weight in stack.decoding.exact.parameters())


def test_other_work_can_run_inside_a_backward_pass(stack):
    outer = stack.why(SOURCE, TARGET, word="Hund", rival="schläft")
    inner = stack.why(SOURCE, TARGET, word="rennt")
    inside = []
    found = outer.attribution("integrated", 2, lambda *_: inside.append(inner.attribution("gradient").of_source))
    np.testing.assert_allclose(found.of_source, outer.attribution("integrated", 2).of_source, atol=1e-6)
    np.testing.assert_allclose(inside, [inner.attribution("gradient").of_source] * len(inside), atol=1e-6)


def test_the_first_word_has_no_earlier_ones(stack):
    for method in METHODS:
        table = stack.why(SOURCE, TARGET, word=0).attribution(method, 2).table()
        assert table.values.shape == (1, table.source_columns)
        assert table.values.any()


def test_what_does_not_apply_is_refused(model):
    why = model.why(SOURCE, TARGET)
    with pytest.raises(SettingError, match="gradient, integrated, occlusion, alti"):
        why.attribution("saliency")
    with pytest.raises(SettingError, match="steps"):
        why.attribution("integrated", 0)
    if "decoder" not in model.card.attention_kinds:
        with pytest.raises(ModelError, match="attention alone"):
            why.attribution("alti")


def test_integrated_gradients_take_steps_until_they_converge(t5_small):
    why = Translator(t5_small, precision="float32").why(
        "The doctor said that she would come late.", "Die Ärztin", word=1
    )
    rough, found = why.attribution("integrated", 2), why.attribution("integrated")
    assert not rough.is_sound and rough.completeness.startswith("Not converged")
    assert found.is_sound and found.steps > 32
    assert found.of_source.sum() + found.of_target.sum() == pytest.approx(found.change[0], rel=0.05)
