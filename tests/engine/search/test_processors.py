import math
from collections import Counter
from dataclasses import replace

import pytest
import torch
import transformers

from engine.backends.choice import accelerate
from engine.search.decoder import search
from engine.search.inputs import Input
from engine.search.options import Rules, SearchOptions
from engine.search.processors import LogitsProcessor, Past
from engine.system.errors import SettingError
from tests.engine.models.examples import build
from tests.engine.search.scripted import at_random, nice_woman

SAMPLING = SearchOptions(4, n_best=4, sample=True, extra_length=4)


@pytest.mark.parametrize(("temperature", "top_k", "top_p"), [(1, 0, 1), (0.5, 0, 1), (2, 5, 1), (1.5, 8, 0.7)])
def test_tokens_are_drawn_as_transformers_would_weigh_them(temperature, top_k, top_p):
    config = build("transformer").config
    options = SearchOptions(1, sample=True, temperature=temperature, top_k=top_k, top_p=top_p)
    own = torch.randn(1, 12, generator=torch.Generator().manual_seed(0)).log_softmax(1)
    scores = transformers.TemperatureLogitsWarper(float(temperature))(None, own)
    scores = transformers.TopPLogitsWarper(top_p)(None, transformers.TopKLogitsWarper(top_k or 12)(None, scores))
    evenly = ((torch.arange(2000) + 1) / 2000).view(-1, 1, 1)
    past = Past.of([Input([1])] * 2000, options, config, 1, 1)._replace(draws=evenly)
    log_probs = own.repeat(2000, 1, 1)
    LogitsProcessor(options, config, own.device).pick(log_probs, past, None)
    is_drawn = log_probs[:, 0].isfinite()
    assert is_drawn.sum(1).eq(1).all() and torch.equal(log_probs[:, 0][is_drawn], own.expand(2000, -1)[is_drawn])
    assert is_drawn.float().mean(0).tolist() == pytest.approx(scores.softmax(1)[0].tolist(), abs=1e-3)
    assert not is_drawn[:, scores[0].isinf()].any()


def test_whole_samples_come_as_often_as_they_are_likely():
    model = nice_woman()
    found = search(model, [[number] for number in range(1, 601)], SearchOptions(sample=True, extra_length=3))
    counts = Counter(model.spell(each.hypotheses[0].ids) for each in found)
    for said, probability in {"dog has </s>": 0.36, "nice woman </s>": 0.2, "car </s>": 0.1}.items():
        assert counts[said] / 600 == pytest.approx(probability, abs=0.05)
    assert {round(math.exp(each.hypotheses[0].log_prob), 2) for each in found} == {0.36, 0.2, 0.15, 0.1, 0.02}


def test_a_sample_depends_on_its_seed_and_on_neither_its_batch_nor_how_many_are_drawn():
    inputs = [Input([i] * (1 + i % 3), (1 + i % 3,) * (i % 3)) for i in range(1, 13)]
    together = search(at_random(), inputs, SAMPLING, trace=True)
    assert together == [search(at_random(), [each], SAMPLING, trace=True)[0] for each in inputs]
    first = search(at_random(), inputs, replace(SAMPLING, n_best=1))
    assert [each.hypotheses for each in first] == [each.hypotheses[:1] for each in together]
    assert search(at_random(), inputs, replace(SAMPLING, n_best=1, seed=1)) != first
    for given, result in zip(inputs, together, strict=True):
        assert all(each.ids[: len(given.prefix)] == given.prefix for each in result.hypotheses)
        ends = {node.ids for node in result.nodes if node.fate != "kept"}
        assert sorted(ends) == sorted(each.ids for each in result.hypotheses)


@pytest.mark.parametrize("narrowing", [{"temperature": 0}, {"top_k": 1}, {"top_p": 1e-6}])
def test_the_narrowest_sampling_is_greedy_search(narrowing):
    sources = [[i] for i in range(1, 9)]
    greedy = search(at_random(), sources, SearchOptions(1, extra_length=4))
    assert search(at_random(), sources, replace(SAMPLING, **narrowing)) == greedy


@pytest.mark.parametrize("name", ["gpt2", "t5"])
@torch.inference_mode()
def test_greedy_search_under_a_penalty_and_rules_is_that_of_transformers_processors(name):
    model = build(name)
    source = [7, 30, 41, 7]
    read = source if model.config.decoder_only else [model.config.start_id]
    written = []
    for _ in range(12):
        logits = model(torch.tensor([source]), torch.tensor([[*written, 1]]))[:, -1]
        logits = transformers.RepetitionPenaltyLogitsProcessor(1.3)(torch.tensor([read + written]), logits)
        logits = transformers.NoRepeatNGramLogitsProcessor(2)(torch.tensor([written], dtype=torch.long), logits)
        logits[:, [*model.config.end_ids, *model.config.banned_ids]] = -math.inf
        written.append(int(logits.argmax()))
    options = SearchOptions(1, rules=Rules(13, 12, 2), repetition_penalty=1.3)
    for each in (model, accelerate(model).model):
        assert list(search(each, [source], options)[0].hypotheses[0].ids) == written
    assert list(search(model, [source], replace(options, repetition_penalty=1))[0].hypotheses[0].ids) != written


def test_a_beam_has_the_log_probabilities_of_its_repeats_multiplied():
    model = at_random()
    for found in search(model, [[1]], SearchOptions(4, 3, n_best=4, extra_length=5, repetition_penalty=2))[
        0
    ].hypotheses:
        for place, token in enumerate(found.ids):
            own = math.log(model.rule(1, model.spell(found.ids[:place]))[model.words[token]])
            factor = 2 if token in (model.config.start_id, *found.ids[:place]) else 1
            assert found.token_log_probs[place] == pytest.approx(factor * own, rel=1e-5)


@pytest.mark.parametrize(
    "wrong", [{"temperature": -1}, {"temperature": math.nan}, {"top_k": -1}, {"top_p": 0}, {"seed": -1}]
)
def test_settings_out_of_range_are_refused(wrong):
    with pytest.raises(SettingError):
        SearchOptions(**wrong)
