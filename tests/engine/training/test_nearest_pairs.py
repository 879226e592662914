import shutil

import pytest
import torch

from engine import Translator, nearest_training_pairs, train
from engine.corpora.toy_language import toy_pairs
from engine.search.knn import Whitening
from engine.system.errors import InputError, ModelError, RunError
from engine.text.tokens import words_of
from tests.engine.training.small_runs import small_run


@pytest.fixture(scope="module")
def run(tmp_path_factory, toy_corpus):
    run = small_run(tmp_path_factory.mktemp("near") / "run", toy_corpus)
    train(run.folder)
    return run


@pytest.fixture(scope="module")
def model(run):
    return Translator(run.folder, device="cpu", precision="float32", raw=True)


def a_training_pair(run):
    held_out = {source for source, _ in run.validation_pairs()}
    return max((pair for pair in toy_pairs(120) if pair[0] not in held_out), key=lambda pair: len(pair[0]))


@pytest.mark.parametrize("most_searched", [5, 1000])
def test_a_training_pair_is_nearest_to_itself_at_the_same_word(run, model, most_searched):
    source, target = a_training_pair(run)
    why = model.why(source, target, word=2)
    found = nearest_training_pairs(why, run, 3, most_searched)
    first = found.pairs[0]
    assert (first.source.text, first.target.text) == (source, target)
    assert first.position == words_of(why.topic.target)[2].tokens[0]
    assert first.cosine == pytest.approx(1, abs=1e-3)
    assert len({pair.row for pair in found.pairs}) == 3
    assert found.searched == min(most_searched, found.total)


@torch.inference_mode()
def test_the_order_is_that_of_one_pass_for_each_pair(run, model):
    why = model.why(*a_training_pair(run)[::-1], word=1)
    pairs = nearest_training_pairs(why, run, 1000).pairs

    def states(source, target):
        return model.decoding.exact.features(
            torch.tensor([source.ids]), model.decoding.exact.decoder_inputs(torch.tensor([target.ids]))
        )[0]

    query = states(why.topic.source, why.topic.target)[why.topic.word.start]
    each = [states(pair.source, pair.target) for pair in pairs]
    whiten = Whitening(torch.cat([*each, query[None]]))
    expected = [torch.cosine_similarity(whiten(own), whiten(query)[None]).max().item() for own in each]
    assert [pair.cosine for pair in pairs] == pytest.approx(sorted(expected, reverse=True), abs=1e-3)


def test_what_cannot_be_searched_is_refused(run, model, tiny_model, tmp_path):
    pair = a_training_pair(run)
    with pytest.raises(InputError, match="Choose a word"):
        nearest_training_pairs(model.why(*pair), run)
    with pytest.raises(ModelError, match="vocabularies differ"):
        nearest_training_pairs(Translator(tiny_model, precision="float32").why(*pair, word=0), run)
    copy = shutil.copytree(run.folder, tmp_path / "copy", ignore=shutil.ignore_patterns("train.ids"))
    with pytest.raises(RunError, match="no longer has"):
        nearest_training_pairs(model.why(*pair, word=0), copy)
