"""The lens, the heads' effects and patching."""

from copy import copy, deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch

from engine import Cell, Head, SearchOptions, head_importance, inspect
from engine.inspection.teacher_forcing import Recorder
from engine.inspection.why.patching import Patcher, counterparts, site_of
from engine.models.tap import Chain, HeadAblation
from engine.system.errors import InputError, SettingError
from engine.text.tokens import Tokens
from tests.engine.inspection.why.brute_force import ASKED, OTHER, SOURCE, TARGET, Edit, rows

LONGER = "A red cat runs."
QUICK = SearchOptions(beam=3, extra_length=3)


def test_the_lens_at_the_last_layer_is_the_models_output(model):
    seen = inspect(model, SOURCE, TARGET)
    lens = model.why(SOURCE, TARGET).lens()
    np.testing.assert_allclose(lens.log_probs[-1], seen.target.token_log_probs, atol=1e-4)
    assert lens.best_pieces[-1, :, 0].tolist() == [each[0].piece for each in seen.alternatives]
    assert lens.layers == ((0, 1) if "decoder" in model.card.attention_kinds else (1,))


@pytest.mark.parametrize("asked", ASKED[2:])
@torch.inference_mode()
def test_the_lens_at_a_layer_is_the_model_without_the_later_ones(model, asked):
    why = model.why(SOURCE, TARGET, **asked)
    lens = why.lens()
    if len(lens.layers) > 1:
        why.translator = copy(model)
        why.translator.model = copy(model.model)
        why.translator.model.inference = replace(model.decoding, exact=deepcopy(model.decoding.exact))
        del why.translator.decoding.exact.decoder[1]
    rival = 0 if lens.foil_log_probs is None else lens.foil_log_probs[0].sum()
    assert lens.log_probs[0].sum() - rival == pytest.approx(rows(why).item(), abs=1e-4)


@pytest.mark.parametrize(("word", "layer"), [([0, -9, -1, -1], 2), ([0, 0, 0, 0], 0), ([0, 0, 0, -9], None)])
def test_a_word_overtakes_where_it_leads_to_the_end(model, word, layer):
    lens = model.why(SOURCE, TARGET, word="rennt", rival="a").lens()
    lens = replace(lens, layers=(0, 1, 2, 3), log_probs=np.array([word]).T, foil_log_probs=np.full((4, 1), -5))
    assert lens.overtakes_at == layer
    assert ("overtakes “a” at layer 2" in lens.summary) == (layer == 2)


@pytest.mark.parametrize("asked", ASKED[::3])
@torch.inference_mode()
def test_a_heads_effect_is_the_fall_without_it(model, asked):
    off = frozenset({Head("cross", 0, 0)} if "decoder" in model.card.attention_kinds else ())
    why = model.why(SOURCE, TARGET, options=SearchOptions(heads_off=off), **asked)

    def without(*heads):
        return (
            rows(why, lambda _: HeadAblation(model.decoding.exact.config, model.model.device, [*off, *heads]))
            .sum()
            .item()
        )

    found = why.heads()
    assert found.margin == pytest.approx(without(), abs=1e-4)
    assert found.effects.keys() == head_importance(model, SOURCE, TARGET).keys()
    assert list(found.effects.values()) == sorted(found.effects.values(), reverse=True)
    for head, effect in found.effects.items():
        assert effect == pytest.approx(without() - without(head), abs=1e-4)


def patched_by_hand(why, other, cell, target):
    site, layer = site_of(cell)
    recorder = Recorder([site], [layer])
    why.translator.decoding.exact.forward(torch.tensor([other.ids]), torch.tensor([target]), recorder)
    (given,) = recorder.recorded(site)
    queries = iter(range(len(target)))

    def edit(x):
        x = x.clone()
        is_one_query = x.shape[-2] < given.shape[-2]  # Bahdanau's
        if cell.number < x.shape[1]:
            x[:, cell.number] = given[:, cell.number, next(queries)] if is_one_query else given[:, cell.number]
        return x

    return Edit({(*site, layer): edit})


@pytest.mark.parametrize("by", ["head", "token"])
@torch.inference_mode()
def test_patching_agrees_with_one_pass_for_each_cell(model, by):
    why = model.why(SOURCE, TARGET, **ASKED[3])
    other = model.direction.encode_source(SOURCE.replace(".", "!"))
    found = why.patching(other.text, by)
    assert found.other_margin == pytest.approx(rows(why, source=other).item(), abs=1e-4)
    assert set(found.kinds) == (set(model.card.attention_kinds) if by == "head" else {"encoder", "decoder"})
    for cell, change in found.changes.items():
        expected = rows(why, lambda target, cell=cell: patched_by_hand(why, other, cell, target)) - rows(why)
        assert change == pytest.approx(expected.item(), abs=1e-4)
        assert found.grid(cell.kind)[cell.layer, cell.number] == pytest.approx(found.share(cell))


@pytest.mark.parametrize("text", [LONGER, "A."])
def test_patching_everything_gives_the_other_sources_result(model, text):
    why = model.why(SOURCE, TARGET, options=QUICK)
    other = model.direction.encode_source(text)
    by_token = why.patching(text, "token")
    (margin,) = Patcher(why.question, other).margins([by_token.changes], Chain())
    assert margin.item() == pytest.approx(by_token.other_margin, abs=1e-3)
    cells = list(why.patching(text).changes if "decoder" in model.card.attention_kinds else by_token.changes)
    found = why.translate_patched(text, cells)
    own = inspect(model, text, found.tokens.ids).target.token_log_probs
    np.testing.assert_allclose(found.token_log_probs[: len(why.topic.target)], own[: len(why.topic.target)], atol=1e-4)


@pytest.mark.parametrize("by", ["head", "token"])
@torch.inference_mode()
def test_a_patched_translation_keeps_the_words_before_and_scores_as_the_patched_pass(model, by):
    why = model.why(SOURCE, TARGET, word="Hund", options=QUICK)
    other = model.direction.encode_source(SOURCE.replace(".", "!"))
    grid = why.patching(other.text, by)
    for kind in grid.kinds:
        cell = max((each for each in grid.changes if each.kind == kind), key=lambda each: abs(grid.changes[each]))
        found = why.translate_patched(other.text, cell)
        ids = found.tokens.ids
        assert ids[: why.topic.word.start] == why.topic.target.ids[: why.topic.word.start]
        expected = rows(model.why(SOURCE, ids), lambda target, cell=cell: patched_by_hand(why, other, cell, target))
        np.testing.assert_allclose(found.token_log_probs, expected, atol=1e-4)


def test_sources_of_different_lengths_are_paired_where_they_can_be():
    def pairing(*sides):
        return counterparts(*(Tokens("", ids, (), ()) for ids in sides))

    assert pairing((1, 2, 3), (1, 7, 3)) == [0, 1, 2]
    assert pairing((1, 2, 3), (1, 7, 8, 3)) == [0, 2, 3]
    assert pairing((1, 2, 4, 3), (1, 3)) == [0, -1, -1, 1]
    assert pairing((1, 2, 4, 5, 6, 3), (7, 4, 5, 8, 9, 3)) == [-1, 0, 1, 2, 4, 5]  # as long, but shifted between
    assert pairing((1, 2, 3, 4), (3, 2, 1, 4)) == [0, 1, 2, 3]


def test_what_cannot_be_patched_is_refused(model):
    why = model.why(SOURCE, TARGET, word="Hund")
    for text, message in ((SOURCE, "alike"), (" ", "empty")):
        with pytest.raises(InputError, match=message):
            why.patching(text)
    for cell in (Cell("head", "cross", 9, 0), Cell("head", "cross", 0, 9), Cell("token", "encoder", 1, 99)):
        with pytest.raises(SettingError, match="to patch"):
            why.translate_patched(OTHER, cell)
